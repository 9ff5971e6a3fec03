// Package timers has the two kinds of wait that the daemon's packages share.
package timers

import (
	"context"
	"sync"
	"time"
)

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Guarded is a timer whose function runs under its owner's lock, and never after Stop. A time.Timer cannot promise that,
// since its function may already be waiting for the lock. The lock must be held for each method. The zero value is stopped.
type Guarded struct{ timer *time.Timer }

// Start stops the timer if it runs, and has it call expired after the wait.
func (g *Guarded) Start(lock sync.Locker, wait time.Duration, expired func()) {
	g.Stop()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		lock.Lock()
		defer lock.Unlock()
		if g.timer == timer {
			g.timer = nil
			expired()
		}
	})
	g.timer = timer
}

// Stop does nothing to a timer that does not run.
func (g *Guarded) Stop() {
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
}

// Running is false by the time that the timer's function is called.
func (g *Guarded) Running() bool { return g.timer != nil }
