package informers

import (
	"errors"
	"sync"
	"time"
)

// reopenGrace is how long a watch that was cut may be closed before that counts as a failure.
// Reopening takes milliseconds.
const reopenGrace = 500 * time.Millisecond

var errWatchEnded = errors.New("the watch was interrupted")

// health passes on changes in a watch's health, one at a time.
type health struct {
	report func(error)

	mu      sync.Mutex
	healthy bool
	closed  bool
	grace   *time.Timer // It runs while a healthy watch is being reopened.
}

func (h *health) up() { h.set(nil) }

func (h *health) down(cause error) { h.set(cause) }

func (h *health) set(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.setLocked(err)
}

func (h *health) setLocked(err error) {
	h.stopGrace()
	if h.closed || err == nil && h.healthy {
		return
	}
	h.healthy = err == nil
	h.report(err)
}

func (h *health) downUnlessUpWithin(limit time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.healthy || h.closed || h.grace != nil {
		return
	}
	var grace *time.Timer
	grace = time.AfterFunc(limit, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.grace == grace { // Stop cannot recall a timer that is already waiting for the lock.
			h.setLocked(errWatchEnded)
		}
	})
	h.grace = grace
}

func (h *health) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.stopGrace()
}

func (h *health) stopGrace() {
	if h.grace != nil {
		h.grace.Stop()
		h.grace = nil
	}
}
