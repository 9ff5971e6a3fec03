package tracker

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/verdict"
)

// task is what a verdict asks of this replica right now. Several form a set.
type task uint8

const (
	noTask     task = 0
	deleteTask task = 1 << iota
	patchTask
	saveTask
)

func (t *Tracker) verdict(e *entry) verdict.Verdict {
	whole := t.caseOf(e)
	whole.Cascade, whole.Saving, whole.Suspect = t.cascadeOf(e), t.savingOf(e), t.grace.examiner.Suspects(e.partition.namespace)
	return t.config.Decide(whole).Verdict()
}

// caseOf leaves out what e owns, and what only the daemon knows.
func (t *Tracker) caseOf(e *entry) verdict.Case {
	return verdict.Case{Object: e.record, Namespace: t.namespace(e.partition.namespace), Rank: e.rank(), Now: t.clock.Now()}
}

// review takes the verdict on e again. It is called whenever anything changes that the verdict rests on.
func (t *Tracker) review(e *entry) {
	if e.gone || !e.partition.synced() {
		t.unschedule(e)
		return
	}
	if t.lacksLabels(e) {
		t.unlabelled.Add(e.partition)
	}
	v := t.notedVerdict(e)
	t.report(e, &v)
	t.enqueue(e, &v)
	t.reviewSaving(e, &v)
	if v.Recheck.IsZero() {
		t.delay.Remove(e)
	} else {
		t.delay.Schedule(e, v.Recheck)
	}
}

func (t *Tracker) unschedule(e *entry) {
	t.delay.Remove(e)
	t.dequeue(e, nil)
	t.saves.entries.Remove(e)
}

func (t *Tracker) taskFor(e *entry, v *verdict.Verdict) task {
	if !t.leader || t.dryRun() || e.deleteAccepted() {
		return noTask
	}
	// A parked TTL goes back before the delete, in case that is refused; but a refused patch must not stop the delete.
	restoreFirst := v.Edit == verdict.Restore && (e.progress == nil || !e.progress.patchFailed)
	switch {
	case t.paused() && v.Edit.Protects():
		return patchTask
	case t.paused():
		return noTask
	case v.State == verdict.Due && !restoreFirst && (e.saved || !v.Archive):
		return deleteTask
	case (v.Edit == verdict.Attach || v.Edit == verdict.EndHold) && v.Archive && !e.saved: // Kubernetes would delete it
		return noTask
	case v.Edit != "":
		return patchTask
	}
	return noTask
}

// queueFor returns the queue that e belongs in now, or nil.
func (t *Tracker) queueFor(e *entry, v *verdict.Verdict) *Queue {
	switch wanted := t.taskFor(e, v); {
	case wanted == noTask, e.claimed&wanted != 0, e.backingOff():
		return nil
	case wanted == deleteTask && v.Propagation == metav1.DeletePropagationForeground:
		return e.partition.kind.foreground
	case wanted == deleteTask:
		return e.partition.kind.background
	case v.Edit == verdict.Park && e.progress != nil && e.progress.parkBackOff != nil:
		return nil
	}
	return t.patches
}

// enqueue leaves e in the one queue that it belongs in.
func (t *Tracker) enqueue(e *entry, v *verdict.Verdict) {
	if p := e.progress; p != nil && t.taskFor(e, v) == noTask {
		p.attempts, p.patchFailed = 0, false
		e.endBackOff()
	}
	queue := t.queueFor(e, v)
	t.dequeue(e, queue)
	if queue != nil {
		queue.entries.AddOrdered(e, t.urgency(e, v))
	}
}

// urgency orders the queued entries of one namespace, the lowest first. Deletes go oldest deadline
// first, and parking goes in the order in which Kubernetes would otherwise delete.
func (t *Tracker) urgency(e *entry, v *verdict.Verdict) int64 {
	const afterAllDeadlines = 1 << 40 // Unix seconds
	switch p := e.progress; {
	case t.taskFor(e, v) == deleteTask && p != nil && p.attempts > 0: // so that refused objects do not starve the rest
		return afterAllDeadlines + int64(p.attempts)
	case t.taskFor(e, v) == deleteTask:
		return v.ExpiresAt.Unix()
	case v.Edit == verdict.Park && (p == nil || !p.patchFailed):
		return v.ParkBy.Unix()
	case v.Edit == verdict.Detach && (p == nil || !p.patchFailed):
		return v.FinishedAt.Unix()
	}
	return afterAllDeadlines
}

// dequeue does not leave it to a worker to drop e, since the pacer can hold a queue up for long.
func (t *Tracker) dequeue(e *entry, except *Queue) {
	kind := e.partition.kind
	for _, queue := range [...]*Queue{kind.foreground, kind.background, t.patches} {
		if queue != except {
			queue.entries.Remove(e)
		}
	}
}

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

// wake reviews entries whose time has come, and says how long to sleep.
func (t *Tracker) wake() time.Duration {
	const (
		batch = 1000 // lets workers and feeds at the lock when many deadlines fall together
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
	if now.Sub(t.warningsRenewed).Abs() >= time.Minute {
		t.renewWarnings(now)
	}
	return t.delay.UntilNext(t.clock.Now(), longestSleep)
}

// SinceLastTick is how long ago Run last made a round.
func (t *Tracker) SinceLastTick() time.Duration { return time.Since(*t.lastTick.Load()) }
