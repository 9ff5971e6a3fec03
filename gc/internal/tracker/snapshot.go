package tracker

import (
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// Snapshot counts every entry, in slices, for the gauges.
func (t *Tracker) Snapshot() metrics.Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	snapshot := metrics.Snapshot{Leader: t.leader, Paused: t.paused(), DryRun: t.dryRun()}
	for _, kind := range slices.Collect(maps.Values(t.kinds)) { // A kind that is dropped and added meanwhile must not come twice.
		snapshot.Resources = append(snapshot.Resources, kind.snapshot(t.clock.Now()))
	}
	snapshot.InGrace, snapshot.FailingInputs = t.teams.Notices.InGrace(), t.failingInputs()
	if _, found := snapshot.InGrace[""]; !found { // This series is always served, so that the metric exists.
		snapshot.InGrace[""] = 0
	}
	return snapshot
}

func (k *Kind) snapshot(now time.Time) metrics.ResourceSnapshot {
	snapshot := metrics.ResourceSnapshot{Name: k.resource, Ready: k.ready(), Objects: map[metrics.ObjectClass]int{}}
	snapshot.Unfinished = k.unfinished(now)
	for _, state := range []verdict.State{verdict.Scheduled, verdict.Due, verdict.Terminating} {
		snapshot.Objects[metrics.ObjectClass{State: string(state)}] = 0
	}
	type tally struct {
		count  int
		oldest uint32
	}
	uptime := k.tracker.Saves.uptime()
	for namespace, p := range k.partitions {
		tallies := map[unique.Handle[gaugeClass]]*tally{}
		for _, e := range p.entries {
			k.tracker.yield(2 * lookCost)
			if state, needed := k.tracker.Saves.unsaved[namespace][e]; needed {
				snapshot.Unsaved, snapshot.OldestUnsaved = snapshot.Unsaved+1, max(snapshot.OldestUnsaved, uptime-state.since)
			}
			if e.shownAs == (unique.Handle[gaugeClass]{}) {
				continue // It has not been judged yet.
			}
			sum := tallies[e.shownAs]
			if sum == nil {
				sum = &tally{oldest: e.since}
				tallies[e.shownAs] = sum
			}
			sum.count, sum.oldest = sum.count+1, min(sum.oldest, e.since)
		}
		for handle, sum := range tallies {
			class, age := handle.Value(), now.Sub(time.Unix(int64(sum.oldest), 0))
			if class.grace {
				snapshot.InGrace += sum.count
			}
			switch class.state {
			case verdict.Unfinished:
				continue
			case verdict.Due:
				snapshot.OldestDue = max(snapshot.OldestDue, age)
			case verdict.Terminating:
				snapshot.OldestTerminating = max(snapshot.OldestTerminating, age)
			}
			series := metrics.ObjectClass{Namespace: namespace, State: string(class.state), Reason: string(class.reason)}
			snapshot.Objects[series] += sum.count
		}
	}
	return snapshot
}
