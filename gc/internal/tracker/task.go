package tracker

import (
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// task is work that a verdict can ask for: deleting or patching, which are below, or saving, which is in saving.go.
// A Queue runs all three in the same way. The methods expect the tracker's lock.
type task interface {
	id() taskSet
	// need says what the verdict asks of the task. The verdict is passed by value, or it would escape to the heap.
	need(e *entry, v verdict.Verdict) need
	// notBefore is asked as e leaves the queue. It is for waits whose end nothing announces.
	notBefore(e *entry) postponement
	// backOff keeps e out of the queue for at least that long.
	backOff(e *entry, atLeast time.Duration)
	// begin adds what the task's workers need to a new claim, and finish takes their result.
	begin(c *Claim, v verdict.Verdict)
	finish(c *Claim, result Result)
}

// need is zero if the task is not wanted.
type need struct {
	queue      *Queue
	order      int64 // Within a namespace the lowest goes first.
	backingOff bool
}

func (n need) wanted() bool { return n.queue != nil }

// postponement is how long the object, or its whole namespace, has yet to wait. It is zero if the task can start.
type postponement struct{ object, namespace time.Duration }

// taskSet has a bit for each task.
type taskSet uint8

const (
	noTask     taskSet = 0
	deleteTask taskSet = 1 << iota
	patchTask
	saveTask
)

const (
	firstBackOff = 250 * time.Millisecond
	// LongestBackOff is the longest wait between two attempts that fail.
	LongestBackOff = 2 * time.Minute
	// afterAllDeadlines is an order above any time in Unix seconds.
	afterAllDeadlines = 1 << 40
	// patchesPerNamespace may be in progress at once, so that namespaces whose webhooks hang leave workers for the others.
	patchesPerNamespace = 4
)

// backOff keeps an entry out of a queue while its timer runs.
type backOff struct {
	timer    timers.Guarded
	attempts int32 // in a row, without success
	// patchFailed says that one of those attempts was a patch that the API server refused or did not answer.
	patchFailed bool
}

// next counts an attempt, and returns a wait that doubles with each.
func (b *backOff) next() time.Duration {
	wait := min(LongestBackOff, firstBackOff<<min(b.attempts, 16))
	b.attempts++
	return wait
}

func (b *backOff) reset() {
	b.timer.Stop()
	*b = backOff{}
}

// startBackOff runs the timer of one of e's back-offs, and reviews e when that ends.
func (t *Tracker) startBackOff(e *entry, b *backOff, wait time.Duration) {
	b.timer.Start(&t.mu, wait, func() { t.review(e) })
}

// writeFor chooses between deleting and patching, since an object needs at most one of them at a time.
func (t *Tracker) writeFor(e *entry, v *verdict.Verdict) taskSet {
	if !t.mayWrite() || e.deleteAccepted() {
		return noTask
	}
	// A parked TTL goes back before the delete, in case that is refused; but a refused patch must not stop the delete.
	restoreFirst := v.Edit == verdict.Restore && !e.writeBackOff().patchFailed
	switch {
	case t.paused() && v.Edit.Protects():
		return patchTask
	case t.paused():
		return noTask
	case v.Run != nil && t.awaitsRecord(t.index.byUID.Get(v.Run.UID())):
		return noTask
	case v.State == verdict.Due && !restoreFirst && (e.recorded() || !v.Archive):
		return deleteTask
	case (v.Edit == verdict.Attach || v.Edit == verdict.EndHold) && v.Archive && !e.recorded(): // Kubernetes would delete it unsaved.
		return noTask
	case v.Edit != "":
		return patchTask
	}
	return noTask
}

func (t *Tracker) retryWrite(e *entry, atLeast time.Duration) {
	b := &e.ensureProgress().writing
	wait := b.next()
	t.startBackOff(e, b, max(atLeast, wait+rand.N(wait/4)))
	e.partition.kind.metrics.Retried()
}

// deleting is the task for an object that is due.
type deleting struct{ tracker *Tracker }

func (deleting) id() taskSet { return deleteTask }

// need puts the oldest deadline first. Objects that have failed come last, so that they do not starve the rest.
func (d deleting) need(e *entry, v verdict.Verdict) need {
	if d.tracker.writeFor(e, &v) != deleteTask {
		return need{}
	}
	b := e.writeBackOff()
	n := need{queue: e.partition.kind.background, order: v.ExpiresAt.Unix(), backingOff: b.timer.Running()}
	if v.Propagation == metav1.DeletePropagationForeground {
		n.queue = e.partition.kind.foreground
	}
	if b.attempts > 0 {
		n.order = afterAllDeadlines + int64(b.attempts)
	}
	return n
}

func (deleting) notBefore(e *entry) postponement {
	if !e.rankTrusted() {
		return postponement{object: time.Second}
	}
	return postponement{}
}

func (d deleting) backOff(e *entry, atLeast time.Duration) { d.tracker.retryWrite(e, atLeast) }

func (d deleting) begin(c *Claim, v verdict.Verdict) {
	t := d.tracker
	if v.Run != nil {
		c.run, c.owners = t.index.byUID.Get(v.Run.UID()), t.ownersOf(c.entry).Objects()
		c.Scheduler, c.RunMetrics = v.Run.Scheduler(), c.run.partition.kind.metrics
	}
	if v.Archive || v.Run != nil && c.run.saved {
		c.Save = t.Saves.toConfirm(c.run)
	}
}

func (d deleting) finish(c *Claim, result Result) {
	if result.Retry && !c.entry.gone {
		d.backOff(c.entry, result.AtLeast)
	}
}

// patching is the task for an object whose verdict has an Edit.
type patching struct{ tracker *Tracker }

func (patching) id() taskSet { return patchTask }

// need goes in the order in which Kubernetes would otherwise delete. Edits that race nothing, or have failed, come last.
func (p patching) need(e *entry, v verdict.Verdict) need {
	if p.tracker.writeFor(e, &v) != patchTask {
		return need{}
	}
	b := e.writeBackOff()
	parkedJustNow := v.Edit == verdict.Park && e.progress != nil && e.progress.parking.timer.Running()
	n := need{queue: p.tracker.Patches, order: afterAllDeadlines, backingOff: b.timer.Running() || parkedJustNow}
	switch {
	case b.patchFailed:
	case v.Edit == verdict.Park:
		n.order = v.ParkBy.Unix()
	case v.Edit == verdict.Detach:
		n.order = v.FinishedAt.Unix()
	}
	return n
}

func (patching) notBefore(*entry) postponement { return postponement{} }

func (p patching) backOff(e *entry, atLeast time.Duration) { p.tracker.retryWrite(e, atLeast) }

func (p patching) begin(c *Claim, v verdict.Verdict) {
	if c.Edit = v.Edit; v.Archive && c.entry.saved && !v.Edit.Protects() {
		c.Save = p.tracker.Saves.toConfirm(c.entry)
	}
}

func (p patching) finish(c *Claim, result Result) {
	if result.Failed {
		c.entry.ensureProgress().writing.patchFailed = true
	}
	if result.Retry && !c.entry.gone {
		p.backOff(c.entry, result.AtLeast)
	}
}
