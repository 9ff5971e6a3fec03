package gc

import (
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"
)

// slot is one deletion's share of maxTerminating.
type slot struct {
	clock  clock.WithDelayedExecution
	slots  *semaphore.Weighted
	gate   *cascadeGate // nil for a background delete
	weight int64

	mu       sync.Mutex
	released bool
	timeout  clock.Timer
}

// release frees the slot, if it is still held.
func (s *slot) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return
	}
	s.released = true
	if s.timeout != nil {
		s.timeout.Stop()
	}
	s.slots.Release(s.weight)
	s.gate.ended(s.weight)
}

// hold keeps the slot until the object is gone or the timeout passes. If a finalizer is known
// to be in the way, a timeout says nothing about the cluster's collector.
func (s *slot) hold(awaitsFinalizer bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if awaitsFinalizer {
		s.timeout = s.clock.AfterFunc(finalizerTimeout, s.release)
		return
	}
	s.timeout = s.clock.AfterFunc(cascadeTimeout, func() {
		s.gate.timedOut(s.weight) // first, or the freed slot would be taken before the gate knows
		s.release()
	})
}

// complete is for an object that is gone, even after its timeout.
func (s *slot) complete() {
	s.gate.completed()
	s.release()
}
