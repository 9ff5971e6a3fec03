package workqueue

// Place is where an item waits in a Queue. The zero value is that of an item that does not wait.
type Place struct{ position int32 } // in its backlog's heap, from 1

// waiter is a waiting item. A backlog can have one for every object, so it is kept small.
type waiter[T comparable] struct {
	item  T
	order int64
	// These two wrap around, so only differences count.
	addedAt uint32 // in milliseconds
	arrival uint32
}

// waiters is a heap with the next item on top.
type waiters[T comparable] struct {
	pages[waiter[T]]
	placeOf func(T) *Place
}

func (h *waiters[T]) Len() int { return h.length }

func (h *waiters[T]) Less(i, j int) bool {
	a, b := h.at(i), h.at(j)
	return a.order < b.order || a.order == b.order && int32(a.arrival-b.arrival) < 0
}

func (h *waiters[T]) Swap(i, j int) {
	h.swap(i, j)
	h.placeOf(h.at(i).item).position, h.placeOf(h.at(j).item).position = int32(i+1), int32(j+1)
}

func (h *waiters[T]) Push(w any) {
	h.push(w.(waiter[T]))
	h.placeOf(h.at(h.length - 1).item).position = int32(h.length)
}

// Pop returns nil, since no caller needs the waiter.
func (h *waiters[T]) Pop() any {
	h.placeOf(h.pop().item).position = 0
	return nil
}
