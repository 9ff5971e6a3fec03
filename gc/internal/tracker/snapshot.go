package tracker

import (
	"maps"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// Snapshot counts every entry, for the gauges. It walks, in slices, only where it has to find the oldest of some.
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
	for namespace, p := range k.partitions {
		k.tracker.yield(verdictCost)
		for shown, count := range p.shown {
			class := shown.unpacked()
			if class.grace {
				snapshot.InGrace += count
			}
			if class.state != verdict.Unfinished {
				series := metrics.ObjectClass{Namespace: namespace, State: string(class.state), Reason: string(class.reason)}
				snapshot.Objects[series] += count
			}
		}
		p.addAges(&snapshot, now)
		p.addUnsaved(&snapshot)
	}
	return snapshot
}

func (p *partition) addAges(snapshot *metrics.ResourceSnapshot, now time.Time) {
	if !p.shows(verdict.Due, verdict.Terminating) {
		return
	}
	for _, e := range p.entries.All() {
		switch age := now.Sub(time.Unix(int64(e.since), 0)); e.shownAs.unpacked().state {
		case verdict.Due:
			snapshot.OldestDue = max(snapshot.OldestDue, age)
		case verdict.Terminating:
			snapshot.OldestTerminating = max(snapshot.OldestTerminating, age)
		}
		p.kind.tracker.yield(lookCost)
	}
}

func (p *partition) addUnsaved(snapshot *metrics.ResourceSnapshot) {
	t := p.kind.tracker
	uptime := t.Saves.uptime()
	for e, state := range t.Saves.unsaved[p.namespace] {
		if e.partition == p {
			snapshot.Unsaved, snapshot.OldestUnsaved = snapshot.Unsaved+1, max(snapshot.OldestUnsaved, uptime-state.since)
		}
		t.yield(lookCost)
	}
}
