package tracker

import (
	"context"

	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Queue gives workers the objects that need one task.
type Queue struct {
	tracker *Tracker
	task    task
	entries *workqueue.Queue[*entry]

	lifetime context.Context
	end      context.CancelFunc
}

func newQueue(t *Tracker, task task, options workqueue.Options[*entry]) *Queue {
	options.Namespace = func(e *entry) string { return e.partition.namespace }
	return queueOver(t, task, workqueue.New(options))
}

func queueOver(t *Tracker, task task, entries *workqueue.Queue[*entry]) *Queue {
	q := &Queue{tracker: t, task: task, entries: entries}
	q.lifetime, q.end = context.WithCancel(context.Background())
	return q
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

// Lifetime ends when the queue is shut down.
func (q *Queue) Lifetime() context.Context { return q.lifetime }

// ShutDown ends every Next, now and later.
func (q *Queue) ShutDown() {
	q.entries.ShutDown()
	q.end()
}

// accepts reports whether e belongs in this queue now.
func (q *Queue) accepts(e *entry, v *verdict.Verdict) (order int64, belongs bool) {
	n := q.task.need(e, *v)
	return n.order, n.queue == q && !n.backingOff && e.claimed&q.task.id() == 0
}

// claim takes the lock. It returns nil if e stopped needing the task after it left the queue, or has yet to wait.
func (q *Queue) claim(e *entry) *Claim {
	t := q.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	var v verdict.Verdict
	if !e.gone && e.partition.synced() && !t.awaitsRank(e) {
		v = t.verdict(e)
	}
	var wait postponement
	_, belongs := q.accepts(e, &v)
	if belongs {
		wait = q.task.notBefore(e)
	}
	if !belongs || wait != (postponement{}) {
		q.entries.Finish(e, false, wait.namespace)
		if wait.object > 0 {
			q.task.backOff(e, wait.object)
		}
		t.review(e)
		return nil
	}
	e.claimed |= q.task.id()
	q.entries.Remove(e) // It may have been added again meanwhile.
	p := e.partition
	c := &Claim{
		Object: e.object, API: p.kind.api, Metrics: p.kind.metrics, Propagation: v.Propagation,
		Judge: t.judge, Rules: t.teams.RulesWithDoubt(p.namespace), Scheduler: e.object.Scheduler(),
		Children: t.index.tree(e.object, 0), PodsKnown: t.coverage.podsKnown(e), Retried: e.writeBackOff().attempts > 0,
		tracker: t, queue: q, entry: e, run: e, feed: p.feed(),
	}
	q.task.begin(c, v)
	c.RuleAPIs = t.teams.APIsFor(p.namespace, c.Scheduler)
	return c
}
