package tracker

import (
	"context"
	"time"

	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Run reviews each entry when its time comes, and carries out the passes, until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	for ctx.Err() == nil {
		t.lastTick.Store(new(time.Now()))
		sleep := t.wake()
		if sleep == 0 {
			t.betweenSlices()
			continue
		}
		timer := t.clock.NewTimer(sleep)
		select {
		case <-ctx.Done():
		case <-timer.C():
		case <-t.delay.Earlier():
		case <-t.passRequested:
		}
		timer.Stop()
	}
}

// SinceLastTick is how long ago Run last made a round.
func (t *Tracker) SinceLastTick() time.Duration { return time.Since(*t.lastTick.Load()) }

// wake spends a slice on the entries whose time has come and one on the passes, and says how long to sleep.
func (t *Tracker) wake() time.Duration {
	const longestSleep = time.Second // Timers run on the monotonic clock and deadlines on the wall clock, which can be stepped.
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	for cost := 0; cost < t.slice; {
		e, due := t.delay.PopDue(now)
		if !due {
			break
		}
		cost += forPasses{t}.Review(e, passes.All)
	}
	t.passes.Step(t.slice)
	if t.reporter.renewWarnings(now); !t.passes.Idle() {
		return 0
	}
	return t.delay.UntilNext(t.clock.Now(), longestSleep)
}

// review takes the verdict on e again. It must be called whenever anything changes that the verdict rests on.
// It does the same for the Pods whose verdict rests on e, in one step, so that grace sees what a change does to them.
func (t *Tracker) review(e *entry) {
	t.reviewAlone(e)
	for _, pod := range t.podsBeneath(e.object) {
		if beneath := t.index.byUID.Get(pod.UID()); beneath != nil {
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
	if t.reviews++; t.awaitsRank(e) {
		return
	}
	t.Labels.check(e)
	v := t.Changes.notedVerdict(e)
	e.setHoldable(isHoldable(e, &v))
	t.reporter.report(e, &v)
	if e.progress != nil && t.writeFor(e, &v) == noTask {
		e.progress.writing.reset()
	}
	v.Recheck = ttl.EarlierOf(v.Recheck, t.Saves.note(e, &v))
	t.requeue(e, &v)
	switch {
	case v.Recheck.IsZero():
		t.delay.Remove(e)
	case v.Postponed() && v.Recheck.Equal(v.ExpiresAt): // A wait ends for all its objects at once.
		t.delay.ScheduleInBulk(e, v.Recheck)
	default:
		t.delay.Schedule(e, v.Recheck)
	}
}

// isHoldable is true of what is overdue, parked or to be edited, and of a Pod and a run that a podTTL ties together.
func isHoldable(e *entry, v *verdict.Verdict) bool {
	return v.State == verdict.Due || !v.ForGrace.Since.IsZero() || v.Edit != "" || e.object.Facts().Native.ParkedPresent ||
		v.Run != nil || !v.PodsExpireAt.IsZero()
}

// requeue takes e out of a queue at once, and does not leave it for a worker to drop, since the pacer can hold a queue up for long.
// That comes first, since the two queues for deleting share a place in the entry.
func (t *Tracker) requeue(e *entry, v *verdict.Verdict) {
	queues := t.queuesOf(e)
	var orders [len(queues)]int64
	for i, queue := range queues {
		var belongs bool
		if orders[i], belongs = queue.accepts(e, v); !belongs {
			queue.entries.Remove(e)
			queues[i] = nil
		}
	}
	for i, queue := range queues {
		if queue != nil {
			queue.entries.AddOrdered(e, orders[i])
		}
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
	whole.Cascade, whole.Saving, whole.Suspect = t.cascadeOf(e), t.Saves.stateOf(e), t.Changes.suspects(e.partition.namespace)
	whole.Owners = t.ownersOf(e)
	return t.judge.Decide(whole).Verdict()
}

// caseOf leaves out what e owns and what owns it, and what only the daemon knows.
func (t *Tracker) caseOf(e *entry) verdict.Case {
	return verdict.Case{Object: e.object, Namespace: t.teams.Namespace(e.partition.namespace), Rank: e.rank(), Now: t.clock.Now()}
}

func (t *Tracker) cascadeOf(e *entry) verdict.Cascade {
	cascade := t.judge.CascadeOf(e.object, t.index, t.coverage.unfollowedIn(e.partition.namespace))
	if t.selectedBeneath.Has(e) {
		return cascade.WithSelectedDescendant()
	}
	return cascade
}
