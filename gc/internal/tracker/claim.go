package tracker

import (
	"context"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	firstBackOff = 250 * time.Millisecond
	// LongestBackOff is the longest wait between two attempts that fail.
	LongestBackOff = 2 * time.Minute
)

// Queue gives workers the objects that need one task.
type Queue struct {
	tracker *Tracker
	task    task
	entries *workqueue.Queue[*entry]

	lifetime context.Context
	end      context.CancelFunc
}

func (t *Tracker) newQueue(task task, queueMetrics *workqueue.Metrics, mostPerNamespace int) *Queue {
	q := &Queue{tracker: t, task: task, entries: workqueue.New(workqueue.Options[*entry]{
		Namespace: func(e *entry) string { return e.partition.namespace }, MostAtOnce: mostPerNamespace, Metrics: queueMetrics,
	})}
	q.lifetime, q.end = context.WithCancel(context.Background())
	return q
}

// Lifetime ends when the queue is shut down.
func (q *Queue) Lifetime() context.Context { return q.lifetime }

// ShutDown ends every Next, now and later.
func (q *Queue) ShutDown() {
	q.entries.ShutDown()
	q.end()
}

// Claim is one worker's attempt at one object, with what was true when it was made. Finish must follow.
type Claim struct {
	Record      *slim.Object
	API         informers.Resource
	Metrics     *metrics.Resource
	Propagation metav1.DeletionPropagation
	Patch       verdict.Edit
	Children    []Child
	PodsKnown   bool
	Save        *Save // nil unless the task is to save, or to delete what needs a record
	Retried     bool  // an earlier attempt did not succeed

	queue *Queue
	entry *entry
	feed  *Feed
}

// Next waits for an object that needs the queue's task. It returns nil once the queue is shut down.
func (q *Queue) Next() *Claim {
	for {
		e, shutDown := q.entries.Get()
		if shutDown {
			return nil
		}
		if claim := q.claim(e); claim != nil {
			return claim
		}
	}
}

// claim returns nil if e stopped needing the task after it left the queue.
func (q *Queue) claim(e *entry) *Claim {
	t := q.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	var v verdict.Verdict
	if !e.gone && e.partition.synced() {
		v = t.verdict(e)
	}
	if q.task == saveTask && (!t.needsSaving(e, &v) || !t.maySave(e)) || q.task != saveTask && t.queueFor(e, &v) != q {
		q.entries.Done(e)
		t.review(e)
		return nil
	}
	if q.task == deleteTask && !e.rankTrusted() {
		q.entries.Done(e)
		t.backOff(e, time.Second)
		t.review(e)
		return nil
	}
	var save *Save
	switch {
	case q.task == saveTask:
		if save = q.claimSave(e); save == nil {
			return nil
		}
	case q.task == deleteTask && v.Archive:
		save = &Save{Identity: t.identity(e), Found: e.progress != nil && time.Since(e.progress.recordFoundAt) < confirmationLasts}
	}
	e.claimed |= q.task
	q.entries.Remove(e) // in case it was added again meanwhile
	kind := e.partition.kind
	return &Claim{
		Record: e.record, API: kind.api, Metrics: kind.metrics, Propagation: v.Propagation, Patch: v.Edit,
		Children: t.descendants(e.record, 0), PodsKnown: t.podsKnown(e), Retried: e.progress != nil && e.progress.attempts > 0,
		Save: save, queue: q, entry: e, feed: e.partition.feed(),
	}
}

// rankTrusted is false while the watch may have missed the removal of newer members of e's groups.
func (e *entry) rankTrusted() bool { return e.place == nil || e.partition.feed().caughtUp() }

// Slim reduces a fresh copy of the object in the same way as the tracked one, with the labels that those settings need.
func (c *Claim) Slim(obj metav1.Object, settings team.Rules) *slim.Object {
	return slim.KeepLabels(c.queue.tracker.Config().Config, slim.Reduce(c.feed.config, c.feed.definition, obj), obj, settings)
}

// Warn raises an Event on the object.
func (c *Claim) Warn(warning marks.Warning) {
	t := c.queue.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warn(c.entry, warning)
}

// Result is how an attempt ended. The zero Result asks for no back-off.
type Result struct {
	Retry   bool          // after a back-off that grows with each attempt in a row
	AtLeast time.Duration // of that back-off
	Failed  bool          // the API server refused, or did not answer
	Saved   bool          // the record is in the archive
	// SkipNamespace is how long the queue is to leave out the object's whole namespace.
	SkipNamespace time.Duration
}

// Finish ends the claim. If the object still needs work, it is queued again.
func (c *Claim) Finish(result Result) {
	t, e := c.queue.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	e.claimed &^= c.queue.task
	if result.Failed && c.queue.task == patchTask {
		e.ensureProgress().patchFailed = true
	}
	if c.queue.task == saveTask {
		c.finishSave(result)
	} else if result.Retry && !e.gone {
		t.backOff(e, result.AtLeast)
	}
	c.queue.entries.Finish(e, result.Failed, result.SkipNamespace)
	t.review(e)
}

func (t *Tracker) backOff(e *entry, atLeast time.Duration) {
	p := e.ensureProgress()
	wait := backOffAfter(p.attempts)
	p.attempts++
	t.reviewAfter(e, &p.backOff, max(atLeast, wait+rand.N(wait/4)))
	e.partition.kind.metrics.Retried()
}

func backOffAfter(attempts int) time.Duration {
	return min(LongestBackOff, firstBackOff<<min(attempts, 16))
}

// reviewAfter runs a timer in one of e's fields, and then clears the field and reviews e.
func (t *Tracker) reviewAfter(e *entry, field **time.Timer, wait time.Duration) {
	if *field != nil {
		(*field).Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if *field == timer { // Stop cannot recall a timer that is already waiting for the lock
			*field = nil
			t.review(e)
		}
	})
	*field = timer
}
