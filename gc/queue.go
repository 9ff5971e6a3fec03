package gc

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

// newFairQueue returns a stock work queue that serves namespaces in turn,
// so that one's backlog does not delay another.
func newFairQueue(name string, provider workqueue.MetricsProvider) *workqueue.Typed[*entry] {
	return workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*entry]{
		Name: name, MetricsProvider: provider, Queue: &roundRobin{lanes: map[string][]*entry{}},
	})
}

// roundRobin is the order of a work queue, whose lock guards it.
type roundRobin struct {
	lanes map[string][]*entry // by namespace; none is empty
	turns []string
	size  int
}

func (r *roundRobin) Touch(*entry) {}

func (r *roundRobin) Len() int { return r.size }

func (r *roundRobin) Push(e *entry) {
	namespace := e.shelf.namespace
	if len(r.lanes[namespace]) == 0 {
		r.turns = append(r.turns, namespace)
	}
	r.lanes[namespace] = append(r.lanes[namespace], e)
	r.size++
}

func (r *roundRobin) Pop() *entry {
	namespace := r.turns[0]
	r.turns = r.turns[1:]
	lane := r.lanes[namespace]
	e := lane[0]
	lane[0] = nil
	if len(lane) == 1 {
		delete(r.lanes, namespace)
	} else {
		r.lanes[namespace], r.turns = lane[1:], append(r.turns, namespace)
	}
	r.size--
	return e
}

// consume works through a queue until it is shut down.
func consume[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], work func(context.Context, T)) {
	for {
		item, shutDown := queue.Get()
		if shutDown || ctx.Err() != nil { // a queue that is shut down still hands out what it holds
			return
		}
		work(ctx, item)
		queue.Done(item)
	}
}
