package gc

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// fairQueue is a stock work queue in the order of a roundRobin. It adds the two things that the
// stock one cannot do: take an entry back, and wait although entries are queued.
type fairQueue struct {
	mu      sync.Mutex
	changed sync.Cond
	stock   *workqueue.Typed[*entry]
	order   *roundRobin
	started map[*entry]time.Time
}

func newFairQueue(name string, provider workqueue.MetricsProvider) *fairQueue {
	q := &fairQueue{order: newRoundRobin(), started: map[*entry]time.Time{}}
	q.changed.L = &q.mu
	q.stock = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*entry]{Name: name, MetricsProvider: provider, Queue: q.order})
	return q
}

// Add queues e once. If e is in progress, it is queued when that is done.
func (q *fairQueue) Add(e *entry) {
	q.change(func() { q.stock.Add(e) })
}

// Remove takes e out, if it is waiting.
func (q *fairQueue) Remove(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.order.discardNext(e) { // the stock queue forgets only what it has handed out
		q.stock.Get()
		q.stock.Done(e)
	}
}

// Get waits for an entry whose namespace has its turn.
func (q *fairQueue) Get() (e *entry, shutDown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.stock.ShuttingDown() {
		if q.order.ready() {
			e, _ = q.stock.Get()
			q.started[e] = time.Now()
			return e, false
		}
		q.changed.Wait()
	}
	return nil, true
}

// Done must follow each Get.
func (q *fairQueue) Done(e *entry) {
	q.change(func() {
		q.stock.Done(e)
		q.order.finished(e, time.Since(q.started[e]))
		delete(q.started, e)
	})
}

// ShutDown ends every Get, now and later.
func (q *fairQueue) ShutDown() { q.change(q.stock.ShutDown) }

func (q *fairQueue) change(apply func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	apply()
	q.changed.Broadcast()
}

type workSource[T any] interface {
	Get() (item T, shutDown bool)
	Done(T)
}

// consume works through a queue until it is shut down.
func consume[T any](ctx context.Context, queue workSource[T], work func(context.Context, T)) {
	for {
		item, shutDown := queue.Get()
		if shutDown || ctx.Err() != nil { // a stock queue that is shut down still hands out what it holds
			return
		}
		work(ctx, item)
		queue.Done(item)
	}
}
