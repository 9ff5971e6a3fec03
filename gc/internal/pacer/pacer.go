// Package pacer gives permits for deletions, at a rate that leaves the API server and the
// cluster's garbage collector room for others. It knows what a deletion costs, but no object.
package pacer

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	// unmeasuredRate, in deletes a second, is for background cascades while the lag cannot be measured.
	unmeasuredRate = 10
	// longestThrottle caps what a Retry-After can ask for.
	longestThrottle = time.Minute
	// A wave of deletions starts once the last has given back three fifths of the slots, or has had this long to do so.
	longestWave = 1500 * time.Millisecond
)

// Pacer keeps the garbage collector's queue short: kube-controller-manager finishes every cascade
// in the cluster on one budget, by default of 40 requests a second. A deletion counts against
// that queue, by its weight, until its cascade is known to be done. In the foreground that is when
// the object is gone, and in the background when a probe that followed it has come back.
//
// Waiters are served in order. Each kind has one, so kinds take turns.
type Pacer struct {
	log        *zap.Logger
	unmeasured *rate.Limiter

	mu        sync.Mutex
	rate      *rate.Limiter
	notBefore time.Time
	slots     int // maxTerminating
	slotsUsed int
	stuck     *stuckCascades
	batches   batches
	forSlots  line
	forBatch  line
	changed   chan struct{} // closed and replaced whenever a waiter may be able to go on
}

// line is the permits that wait for one thing, the first in front.
type line []*Permit

// Limits are the config's maxTerminating and maxDeletesPerSecond.
type Limits struct {
	Terminating int
	PerSecond   float64
}

// New returns a Pacer that measures nothing until Run.
func New(limits Limits, log *zap.Logger) *Pacer {
	p := &Pacer{log: log, unmeasured: rate.NewLimiter(unmeasuredRate, 1), stuck: newStuckCascades(log), changed: make(chan struct{})}
	p.Configure(limits)
	return p
}

// Configure applies new limits, to those that are waiting too.
func (p *Pacer) Configure(limits Limits) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots = limits.Terminating
	if perSecond := rate.Limit(limits.PerSecond); p.rate == nil || p.rate.Limit() != perSecond {
		p.rate = rate.NewLimiter(perSecond, max(1, int(perSecond/10)))
	}
	p.wakeWaiters()
}

// Throttle admits nothing for a while, because the API server asked for that.
func (p *Pacer) Throttle(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(min(d, longestThrottle)); until.After(p.notBefore) {
		p.notBefore = until
	}
}

// Admit waits until a deletion may start. It returns nil if ctx ends first, and also at once
// for a namespace whose cascades are stuck, so that the caller can turn to another.
func (p *Pacer) Admit(ctx context.Context, need Demand) *Permit {
	p.mu.Lock()
	defer p.mu.Unlock()
	if need.Foreground && !p.stuck.allows(need, p.slots) {
		return nil
	}
	permit := &Permit{pacer: p, need: need}
	if !p.awaitRate(ctx) || !need.Foreground && !p.awaitBatch(ctx, permit) || need.takesSlots() && !p.awaitSlots(ctx, permit) {
		permit.leaveBatch()
		return nil
	}
	permit.start()
	return permit
}

// awaitRate waits out a Retry-After, and then for a turn under maxDeletesPerSecond.
func (p *Pacer) awaitRate(ctx context.Context) bool {
	limiter := p.rate
	turn := time.Now().Add(limiter.Reserve().Delay())
	for p.rate == limiter {
		left := max(time.Until(turn), time.Until(p.notBefore))
		if left <= 0 {
			return ctx.Err() == nil
		}
		if !p.wait(ctx, left) {
			return false
		}
	}
	return p.awaitRate(ctx) // The rate has changed meanwhile.
}

func (p *Pacer) awaitSlots(ctx context.Context, permit *Permit) bool {
	var waveEnded time.Time // It stays zero unless this permit is to start the next wave.
	return p.awaitTurn(ctx, &p.forSlots, permit, func() bool {
		limit := p.slots
		if p.batches.active() { // The lag that foreground deletes cause would otherwise leave background ones no room.
			limit = max(1, limit/2)
		}
		permit.slots = min(limit, permit.need.weight())
		fits := p.slotsUsed+permit.slots <= limit
		if !fits && waveEnded.IsZero() && permit.need.goesInWaves() {
			waveEnded = time.Now()
		}
		return fits && (time.Since(waveEnded) >= longestWave || p.slotsUsed-p.stuck.inFlight <= limit*2/5)
	})
}

func (p *Pacer) awaitBatch(ctx context.Context, permit *Permit) bool {
	b, need := &p.batches, permit.need
	admitted := p.awaitTurn(ctx, &p.forBatch, permit, func() bool {
		wasFull := b.full
		if b.unmeasured() || b.admits(need.weight()) {
			return true
		}
		if b.full != wasFull {
			p.wakeWaiters() // the probe may be due
		}
		return false
	})
	if !admitted {
		return false
	}
	b.lastAdmit, b.inProgress, permit.inBatch = time.Now(), b.inProgress+need.weight(), true
	if b.unmeasured() && (!need.OnlyPods || need.UnknownPods) {
		p.mu.Unlock()
		defer p.mu.Lock()
		return p.unmeasured.Wait(ctx) == nil
	}
	return true
}

// awaitTurn returns once the permit is first in line and fits, or with false when ctx ends.
func (p *Pacer) awaitTurn(ctx context.Context, waiting *line, permit *Permit, fits func() bool) bool {
	const recheck = 250 * time.Millisecond // what fits also depends on the time
	*waiting = append(*waiting, permit)
	defer func() {
		*waiting = slices.DeleteFunc(*waiting, func(other *Permit) bool { return other == permit })
		p.wakeWaiters()
	}()
	for (*waiting)[0] != permit || !fits() {
		if !p.wait(ctx, recheck) {
			return false
		}
	}
	return true
}

// wait gives up the lock until something changes or limit passes. It returns false if ctx ended.
func (p *Pacer) wait(ctx context.Context, limit time.Duration) bool {
	changed, timer := p.changed, time.NewTimer(limit)
	defer timer.Stop()
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-ctx.Done():
		return false
	case <-changed:
	case <-timer.C:
	}
	return true
}

func (p *Pacer) wakeWaiters() {
	close(p.changed)
	p.changed = make(chan struct{})
}
