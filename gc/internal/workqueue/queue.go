package workqueue

import (
	"container/heap"
	"container/list"
	"math"
	"sync"
	"time"
)

// Options describe a Queue.
type Options[T comparable] struct {
	Namespace func(T) string
	// MostAtOnce caps the items of one namespace that are in progress. Zero means no cap.
	MostAtOnce int
	Metrics    *Metrics // may be nil, or shared by several queues
	// Place finds a part of the item that only the queue writes to, which spares each waiting item a map entry. It may be nil.
	Place func(T) *Place
}

// Queue serves namespaces in turn, so that one's backlog or trouble does not delay another. It can therefore make a
// worker wait although items are queued. As in client-go, an item waits at most once, and one that is added while
// in progress waits again when it is done. A Queue is safe for concurrent use.
type Queue[T comparable] struct {
	options Options[T]
	created time.Time

	mu         *sync.Mutex
	changed    sync.Cond
	backlogs   map[string]*backlog[T] // by namespace
	turns      list.List              // of the backlogs that may start an item
	places     map[T]*Place           // of the waiting items, unless they have their own
	waiting    int
	inProgress map[T]*work
	added      uint32
	shutDown   bool
}

// work is an item between Get and Done.
type work struct {
	started    time.Time
	again      bool
	orderAgain int64
}

// New returns an empty queue.
func New[T comparable](options Options[T]) *Queue[T] { return newQueue(options, &sync.Mutex{}) }

// Sibling returns an empty queue with the same options, and so the same Place in each item.
// An item must be removed from either before it is added to the other.
func (q *Queue[T]) Sibling() *Queue[T] { return newQueue(q.options, q.mu) }

func newQueue[T comparable](options Options[T], mu *sync.Mutex) *Queue[T] {
	if options.MostAtOnce == 0 {
		options.MostAtOnce = math.MaxInt
	}
	q := &Queue[T]{
		options: options, created: time.Now(), mu: mu,
		backlogs: map[string]*backlog[T]{}, places: map[T]*Place{}, inProgress: map[T]*work{},
	}
	q.changed.L = mu
	return q
}

// Add is AddOrdered with the order 0.
func (q *Queue[T]) Add(item T) { q.AddOrdered(item, 0) }

// AddOrdered queues an item, or moves it. Within a namespace the lowest order goes first,
// and among equals the first to come.
func (q *Queue[T]) AddOrdered(item T, order int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(item, order)
}

func (q *Queue[T]) add(item T, order int64) {
	if q.shutDown {
		return
	}
	if current := q.inProgress[item]; current != nil {
		current.again, current.orderAgain = true, order
		return
	}
	if b, index, found := q.find(item); found {
		if b.waiting.at(index).order != order {
			b.waiting.at(index).order = order
			heap.Fix(&b.waiting, index)
		}
		return
	}
	if q.options.Place == nil {
		q.places[item] = &Place{}
	}
	b := q.backlogOf(item)
	q.added++
	q.waiting++
	heap.Push(&b.waiting, waiter[T]{item: item, order: order, arrival: q.added, addedAt: q.milliseconds()})
	q.options.Metrics.added()
	q.review(b)
}

func (q *Queue[T]) milliseconds() uint32 { return uint32(time.Since(q.created).Milliseconds()) }

func (q *Queue[T]) placeOf(item T) *Place {
	if q.options.Place != nil {
		return q.options.Place(item)
	}
	return q.places[item]
}

// find returns false for an item that does not wait, or that waits in a sibling.
func (q *Queue[T]) find(item T) (b *backlog[T], index int, found bool) {
	place := q.placeOf(item)
	if place == nil || place.position == 0 {
		return nil, 0, false
	}
	b, index = q.backlogs[q.options.Namespace(item)], int(place.position-1)
	return b, index, b != nil && index < b.waiting.Len() && b.waiting.at(index).item == item
}

// Remove takes back an Add.
func (q *Queue[T]) Remove(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if current := q.inProgress[item]; current != nil {
		current.again = false
	}
	if b, index, found := q.find(item); found {
		q.takeOut(b, index)
		q.review(b)
	}
}

func (q *Queue[T]) takeOut(b *backlog[T], index int) {
	item := b.waiting.at(index).item
	heap.Remove(&b.waiting, index)
	delete(q.places, item)
	q.waiting--
	q.options.Metrics.left()
}

// Get waits for an item whose namespace has its turn. After ShutDown it gives none.
func (q *Queue[T]) Get() (item T, shutDown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.turns.Len() == 0 && !q.shutDown {
		q.changed.Wait()
	}
	if q.shutDown {
		return item, true
	}
	b := q.turns.Front().Value.(*backlog[T])
	q.turns.MoveToBack(b.turn)
	w := *b.waiting.at(0)
	q.takeOut(b, 0)
	b.inProgress++
	q.review(b)
	current := &work{started: time.Now()}
	q.inProgress[w.item] = current
	q.options.Metrics.started(current, time.Duration(q.milliseconds()-w.addedAt)*time.Millisecond)
	return w.item, false
}

// Done is Finish for an item that went well.
func (q *Queue[T]) Done(item T) { q.Finish(item, false, 0) }

// Finish or Done must follow each Get. The item's namespace gets no turn for the duration of skip,
// and backs off as a whole if its items keep failing.
func (q *Queue[T]) Finish(item T, failed bool, skip time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	current := q.inProgress[item]
	delete(q.inProgress, item)
	q.options.Metrics.finished(current)
	b := q.backlogOf(item)
	b.finished(time.Since(current.started), failed, q.options.MostAtOnce)
	b.skip(skip)
	if current.again {
		q.add(item, current.orderAgain)
	}
	q.review(b)
}

// Len is the number of waiting items.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting
}

// LenOf is the number of waiting items of one namespace.
func (q *Queue[T]) LenOf(namespace string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b := q.backlogs[namespace]; b != nil {
		return b.waiting.Len()
	}
	return 0
}

// ShutDown ends every Get, now and later.
func (q *Queue[T]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shutDown = true
	q.changed.Broadcast()
}
