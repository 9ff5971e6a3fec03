package workqueue

import (
	"container/heap"
	"time"
)

// Delay holds items until a time on the wall clock. It can postpone and remove them, so an edited TTL or a deleted
// object leaves nothing behind. It has no lock of its own.
type Delay[T any] struct {
	waiting, bulk deadlineHeap[T]
	earlier       chan struct{}
}

// Deadline is the part of an item that a Delay writes to. It lies in the item, so that a waiting item costs one
// word of the heap and no map entry. The zero value is that of an item that does not wait.
type Deadline struct {
	// These are the halves of a time in Unix milliseconds. An int64 would pad the struct from 12 bytes to 16.
	high, low uint32
	position  int32 // in its heap, from 1; negative in that of ScheduleInBulk
}

func (d *Deadline) unixMilli() int64 { return int64(d.high)<<32 | int64(d.low) }

// NewDelay returns an empty Delay for items whose Deadline that function finds.
func NewDelay[T any](deadlineOf func(T) *Deadline) *Delay[T] {
	return &Delay[T]{
		waiting: deadlineHeap[T]{deadlineOf: deadlineOf, sign: 1}, bulk: deadlineHeap[T]{deadlineOf: deadlineOf, sign: -1},
		earlier: make(chan struct{}, 1),
	}
}

// Schedule sets the one time at which the item is due. It rounds up to the millisecond, so the item is never early.
func (d *Delay[T]) Schedule(item T, at time.Time) { d.schedule(&d.waiting, item, at) }

// ScheduleInBulk is for a time that very many items may share. Once due, they come after all others that are due.
func (d *Delay[T]) ScheduleInBulk(item T, at time.Time) { d.schedule(&d.bulk, item, at) }

func (d *Delay[T]) schedule(h *deadlineHeap[T], item T, at time.Time) {
	deadline, milli := h.deadlineOf(item), at.Add(time.Millisecond-1).UnixMilli()
	if deadline.position*h.sign < 0 {
		d.Remove(item)
	} else if deadline.position != 0 && deadline.unixMilli() == milli {
		return
	}
	deadline.high, deadline.low = uint32(milli>>32), uint32(milli)
	if deadline.position == 0 {
		heap.Push(h, item)
	} else {
		heap.Fix(h, int(deadline.position*h.sign-1))
	}
	if deadline.position == h.sign {
		select {
		case d.earlier <- struct{}{}:
		default:
		}
	}
}

// ScheduleBy is Schedule, but leaves alone an item that waits for an earlier time.
func (d *Delay[T]) ScheduleBy(item T, latest time.Time) {
	if deadline := d.waiting.deadlineOf(item); deadline.position == 0 || deadline.unixMilli() > latest.UnixMilli() {
		d.Schedule(item, latest)
	}
}

// Remove forgets the item, if it is waiting.
func (d *Delay[T]) Remove(item T) {
	if position := d.waiting.deadlineOf(item).position; position > 0 {
		heap.Remove(&d.waiting, int(position-1))
	} else if position < 0 {
		heap.Remove(&d.bulk, int(-position-1))
	}
}

// IsDue reports whether the item waits for a time that has come. It allows for the rounding of Schedule.
func (d *Delay[T]) IsDue(item T, now time.Time) bool {
	deadline := d.waiting.deadlineOf(item)
	return deadline.position != 0 && deadline.unixMilli() <= now.UnixMilli()+1
}

// PopDue takes out the earliest item whose time has come, if there is one.
func (d *Delay[T]) PopDue(now time.Time) (item T, found bool) {
	for _, h := range [...]*deadlineHeap[T]{&d.waiting, &d.bulk} {
		if h.Len() > 0 && h.at(0).unixMilli() <= now.UnixMilli() {
			return heap.Pop(h).(T), true
		}
	}
	return item, false
}

// UntilNext is the time until the next item is due, but at most limit.
func (d *Delay[T]) UntilNext(now time.Time, limit time.Duration) time.Duration {
	for _, h := range [...]*deadlineHeap[T]{&d.waiting, &d.bulk} {
		if h.Len() > 0 {
			limit = min(limit, time.UnixMilli(h.at(0).unixMilli()).Sub(now))
		}
	}
	return max(0, limit)
}

// Earlier is signalled when an item becomes the first, so that a result of UntilNext may be too long.
func (d *Delay[T]) Earlier() <-chan struct{} { return d.earlier }

// Len is the number of waiting items.
func (d *Delay[T]) Len() int { return d.waiting.Len() + d.bulk.Len() }

type deadlineHeap[T any] struct {
	items      pages[T]
	deadlineOf func(T) *Deadline
	sign       int32 // of the positions
}

func (h *deadlineHeap[T]) at(i int) *Deadline { return h.deadlineOf(*h.items.at(i)) }

func (h *deadlineHeap[T]) Len() int { return h.items.length }

func (h *deadlineHeap[T]) Less(i, j int) bool { return h.at(i).unixMilli() < h.at(j).unixMilli() }

func (h *deadlineHeap[T]) Swap(i, j int) {
	h.items.swap(i, j)
	h.at(i).position, h.at(j).position = h.sign*int32(i+1), h.sign*int32(j+1)
}

func (h *deadlineHeap[T]) Push(item any) {
	h.items.push(item.(T))
	h.at(h.Len() - 1).position = h.sign * int32(h.Len())
}

func (h *deadlineHeap[T]) Pop() any {
	item := h.items.pop()
	h.deadlineOf(item).position = 0
	return item
}
