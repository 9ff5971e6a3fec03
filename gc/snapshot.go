package gc

import (
	"time"
	"unique"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/policy"
	"github.com/ttlgc/ttlgc/metrics"
)

func vocabulary() metrics.Vocabulary {
	return metrics.Vocabulary{
		Outcomes: asStrings(kinds.Outcomes()),
		Sources:  asStrings(policy.Sources()),
		AvertedReasons: append(asStrings(policy.Reasons()),
			avertedGone, avertedReplaced, avertedUnfinished, avertedTerminating, avertedExtended, avertedClock, avertedConflict),
		ErrorCodes: []string{"400", "403", "422", "429", "500", "503", codeTimeout, codeOther},
	}
}

func asStrings[T ~string](values []T) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}

// snapshot takes the lock and counts every entry.
func (t *tracker) snapshot() metrics.Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	snapshot := metrics.Snapshot{Leader: t.leader, Paused: t.paused, DryRun: t.dryRun()}
	for _, kind := range t.kinds {
		snapshot.Resources = append(snapshot.Resources, kind.snapshot(t.clock.Now()))
	}
	return snapshot
}

func (k *watchedKind) snapshot(now time.Time) metrics.ResourceSnapshot {
	snapshot := metrics.ResourceSnapshot{Name: k.resource, Ready: len(k.feeds) > 0, Objects: map[metrics.Standing]int{}}
	for _, f := range k.feeds {
		snapshot.Ready = snapshot.Ready && f.up()
	}
	for _, state := range []policy.State{policy.Scheduled, policy.Due, policy.Terminating} {
		snapshot.Objects[metrics.Standing{State: string(state)}] = 0
	}
	type tally struct {
		count  int
		oldest int64
	}
	for namespace, s := range k.shelves {
		tallies := map[unique.Handle[standing]]*tally{}
		for _, e := range s.entries {
			if e.standing == (unique.Handle[standing]{}) {
				continue // not judged yet
			}
			sum := tallies[e.standing]
			if sum == nil {
				sum = &tally{oldest: e.since}
				tallies[e.standing] = sum
			}
			sum.count, sum.oldest = sum.count+1, min(sum.oldest, e.since)
		}
		for handle, sum := range tallies {
			class, age := handle.Value(), now.Sub(time.Unix(sum.oldest, 0))
			switch class.state {
			case policy.Unfinished:
				continue
			case policy.Due:
				snapshot.OldestDue = max(snapshot.OldestDue, age)
			case policy.Terminating:
				snapshot.OldestTerminating = max(snapshot.OldestTerminating, age)
			}
			snapshot.Objects[metrics.Standing{Namespace: namespace, State: string(class.state), Reason: string(class.reason)}] += sum.count
		}
	}
	return snapshot
}
