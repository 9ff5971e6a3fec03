package workqueue

import (
	"container/list"
	"time"
)

// Turns alone are not fair: a namespace whose requests hang, as behind a webhook that is down,
// would gain a worker at each turn until it had them all. So it has to earn its concurrency.
const (
	// firstWindow is how many of a namespace's items may be in progress at first.
	// It is two so that one item that hangs does not stop its neighbours.
	firstWindow = 2
	// An item that is done within promptWork widens the window by one. A slower one resets it.
	promptWork = 2 * time.Second
)

// Where a whole namespace refuses, each item's own back-off still adds up to a flood of requests.
const (
	toleratedFailures = 3 // in a row
	firstBackOff      = 250 * time.Millisecond
	// longestBackOff is short, since only some of the namespace's items may be failing.
	longestBackOff = 2 * time.Second
	// failureMemory is how long an idle backlog is kept after a failure.
	failureMemory = 10 * time.Second
)

// backlog is the items of one namespace. The queue's lock guards it.
type backlog[T comparable] struct {
	namespace          string
	waiting            waiters[T]
	inProgress, window int
	turn               *list.Element // nil while it may not start an item
	failures           int           // in a row
	lastFailure        time.Time
	notBefore          time.Time
	nextReview         *time.Timer
}

func (q *Queue[T]) backlogOf(item T) *backlog[T] {
	namespace := q.options.Namespace(item)
	if q.backlogs[namespace] == nil {
		q.backlogs[namespace] = &backlog[T]{
			namespace: namespace, waiting: waiters[T]{placeOf: q.placeOf}, window: min(firstWindow, q.options.MostAtOnce),
		}
	}
	return q.backlogs[namespace]
}

func (b *backlog[T]) finished(took time.Duration, failed bool, widest int) {
	b.inProgress--
	if failed {
		b.failures, b.lastFailure = b.failures+1, time.Now()
	} else {
		b.failures = 0
	}
	switch excess := b.failures - toleratedFailures; {
	case excess > 0:
		b.window = 1
		b.skip(min(longestBackOff, firstBackOff<<min(excess-1, 8)))
	case took > promptWork:
		b.window = min(firstWindow, widest)
	case !failed:
		b.window = min(b.window+1, widest)
	}
}

func (b *backlog[T]) skip(d time.Duration) {
	if until := time.Now().Add(d); until.After(b.notBefore) {
		b.notBefore = until
	}
}

// review gives a backlog its place in the turns or takes it away, and forgets a backlog that is idle.
func (q *Queue[T]) review(b *backlog[T]) {
	wait := time.Until(b.notBefore)
	switch mayStart := b.waiting.Len() > 0 && b.inProgress < b.window && wait <= 0; {
	case mayStart && b.turn == nil:
		b.turn = q.turns.PushBack(b)
		q.changed.Broadcast()
	case !mayStart && b.turn != nil:
		q.turns.Remove(b.turn)
		b.turn = nil
	}
	idle := b.waiting.Len() == 0 && b.inProgress == 0
	if idle && b.failures > 0 {
		wait = max(wait, failureMemory-time.Since(b.lastFailure))
	}
	switch {
	case wait > 0:
		q.reviewAfter(b, wait)
	case idle:
		delete(q.backlogs, b.namespace)
	}
}

func (q *Queue[T]) reviewAfter(b *backlog[T], wait time.Duration) {
	if b.nextReview != nil {
		b.nextReview.Reset(wait)
		return
	}
	b.nextReview = time.AfterFunc(wait, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.backlogs[b.namespace] == b {
			q.review(b)
		}
	})
}
