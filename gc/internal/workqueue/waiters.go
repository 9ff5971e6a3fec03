package workqueue

import "slices"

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
	all     []waiter[T]
	placeOf func(T) *Place
}

func (h *waiters[T]) Len() int { return len(h.all) }

func (h *waiters[T]) Less(i, j int) bool {
	a, b := &h.all[i], &h.all[j]
	return a.order < b.order || a.order == b.order && int32(a.arrival-b.arrival) < 0
}

func (h *waiters[T]) Swap(i, j int) {
	h.all[i], h.all[j] = h.all[j], h.all[i]
	h.placeOf(h.all[i].item).position, h.placeOf(h.all[j].item).position = int32(i+1), int32(j+1)
}

func (h *waiters[T]) Push(w any) {
	h.all = append(h.all, w.(waiter[T]))
	h.placeOf(h.all[len(h.all)-1].item).position = int32(len(h.all))
}

// Pop returns nil, since no caller needs the waiter.
func (h *waiters[T]) Pop() any {
	const smallest = 64
	last := len(h.all) - 1
	h.placeOf(h.all[last].item).position = 0
	if h.all = slices.Delete(h.all, last, last+1); cap(h.all) > max(smallest, 4*last) { // A backlog gives its memory back as it drains.
		h.all = slices.Clone(h.all)
	}
	return nil
}
