package tracker

import (
	"context"
	"time"

	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Run reviews each entry when its time comes, until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	for ctx.Err() == nil {
		t.lastTick.Store(new(time.Now()))
		timer := t.clock.NewTimer(t.wake())
		select {
		case <-ctx.Done():
		case <-timer.C():
		case <-t.delay.Earlier():
		}
		timer.Stop()
	}
}

// SinceLastTick is how long ago Run last made a round.
func (t *Tracker) SinceLastTick() time.Duration { return time.Since(*t.lastTick.Load()) }

// wake reviews entries whose time has come, and says how long to sleep.
func (t *Tracker) wake() time.Duration {
	const (
		batch = 1000 // This lets workers and feeds at the lock when many deadlines fall together.
		// Timers run on the monotonic clock and deadlines on the wall clock, which can be stepped.
		longestSleep = time.Second
	)
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	for range batch {
		e, due := t.delay.PopDue(now)
		if !due {
			break
		}
		t.review(e)
	}
	t.reporter.renewWarnings(now)
	return t.delay.UntilNext(t.clock.Now(), longestSleep)
}

// review takes the verdict on e again. It must be called whenever anything changes that the verdict rests on.
// It does the same for the Pods whose verdict rests on e, in one step, so that grace sees what a change does to them.
func (t *Tracker) review(e *entry) {
	t.reviewAlone(e)
	for _, pod := range t.podsBeneath(e.object) {
		if beneath := t.index.byUID[pod.UID]; beneath != nil {
			t.reviewAlone(beneath)
		}
	}
}

// reviewAlone leaves e in the queues of the tasks that it needs now, and in the delay until the verdict will change.
func (t *Tracker) reviewAlone(e *entry) {
	if e.gone || !e.partition.synced() {
		t.unschedule(e)
		return
	}
	t.Labels.check(e)
	v := t.Changes.notedVerdict(e)
	t.reporter.report(e, &v)
	if e.progress != nil && t.writeFor(e, &v) == noTask {
		e.progress.writing.reset()
	}
	v.Recheck = ttl.EarlierOf(v.Recheck, t.Saves.note(e, &v))
	for _, queue := range t.queuesOf(e) {
		// An entry is taken out at once, and not left for a worker to drop, since the pacer can hold a queue up for long.
		if order, belongs := queue.accepts(e, &v); belongs {
			queue.entries.AddOrdered(e, order)
		} else {
			queue.entries.Remove(e)
		}
	}
	if v.Recheck.IsZero() {
		t.delay.Remove(e)
	} else {
		t.delay.Schedule(e, v.Recheck)
	}
}

func (t *Tracker) unschedule(e *entry) {
	t.delay.Remove(e)
	for _, queue := range t.queuesOf(e) {
		queue.entries.Remove(e)
	}
}

func (t *Tracker) queuesOf(e *entry) [4]*Queue {
	return [...]*Queue{e.partition.kind.foreground, e.partition.kind.background, t.Patches, t.Saves.Queue}
}

func (t *Tracker) verdict(e *entry) verdict.Verdict {
	whole := t.caseOf(e)
	whole.Cascade, whole.Saving, whole.Suspect = t.cascadeOf(e), t.Saves.stateOf(e), t.Changes.examiner.Suspects(e.partition.namespace)
	whole.Owners = t.ownersOf(e)
	return t.judge.Decide(whole).Verdict()
}

// caseOf leaves out what e owns and what owns it, and what only the daemon knows.
func (t *Tracker) caseOf(e *entry) verdict.Case {
	return verdict.Case{Object: e.object, Namespace: t.teams.Namespace(e.partition.namespace), Rank: e.rank(), Now: t.clock.Now()}
}

func (t *Tracker) cascadeOf(e *entry) verdict.Cascade {
	cascade := t.judge.CascadeOf(e.object, t.index, t.coverage.unfollowedIn(e.partition.namespace))
	if e.selectedBeneath {
		return cascade.WithSelectedDescendant()
	}
	return cascade
}

// reviewPartition settles all ranks first, so that no verdict rests on a group that is half built.
func (t *Tracker) reviewPartition(p *partition) {
	if p.synced() {
		for _, e := range p.entries {
			t.rank(e)
		}
	}
	for _, e := range p.entries {
		t.review(e)
	}
}

func (t *Tracker) reviewPartitions(affected func(*partition) bool) {
	for _, kind := range t.kinds {
		for _, p := range kind.partitions {
			if affected(p) {
				t.reviewPartition(p)
			}
		}
	}
}

func (t *Tracker) reviewAll() {
	t.teams.Notices.ReportAll()
	t.reviewPartitions(func(*partition) bool { return true })
}
