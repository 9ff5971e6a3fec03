package pacer

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/internal/timers"
)

// A deletion counts against the limits for at most so long in each of its stages.
const (
	// A DELETE that has no answer yet, as behind a webhook that hangs, costs the garbage collector nothing.
	answerTimeout = time.Second
	// Nor does an object that waits for another controller's finalizer.
	finalizerTimeout = time.Second
	// A cascade that takes longer than this is stuck.
	cascadeTimeout = 4 * time.Second
)

// Permit allows one deletion. The pacer's lock guards it.
type Permit struct {
	pacer    *Pacer
	need     Demand
	slots    int // 0 unless the object will be seen terminating
	charged  bool
	slowed   *stuckNamespace // set while its slots are charged to such a namespace
	inBatch  bool            // counts as in progress there
	accepted bool
	timeout  timers.Guarded
}

func (p *Permit) start() {
	p.chargeSlots()
	p.releaseAfter(answerTimeout, false)
}

// Accepted says that the API server took the delete. Swept and End must follow.
// If a dependent has a finalizer, the object's staying says nothing about the garbage collector.
func (p *Permit) Accepted(dependentHasFinalizer bool) {
	p.pacer.mu.Lock()
	defer p.pacer.mu.Unlock()
	p.accepted = true
	p.chargeSlots() // After a late answer the slots are charged again, even beyond the limit.
	if p.need.Foreground && !dependentHasFinalizer {
		p.releaseAfter(cascadeTimeout, true)
	} else {
		p.releaseAfter(finalizerTimeout, false)
	}
}

// ReleaseIfUnused gives back a permit whose delete was not accepted.
func (p *Permit) ReleaseIfUnused() {
	p.pacer.mu.Lock()
	defer p.pacer.mu.Unlock()
	if !p.accepted {
		p.release()
	}
}

// Swept says that the rest of the cascade is up to the garbage collector.
func (p *Permit) Swept() {
	p.pacer.mu.Lock()
	defer p.pacer.mu.Unlock()
	if !p.need.Foreground {
		p.pacer.batches.unprobed += p.need.weight()
		p.release()
	}
}

// End is for an object that is gone, even after its timeout, or that is no longer followed.
func (p *Permit) End() {
	p.pacer.mu.Lock()
	defer p.pacer.mu.Unlock()
	if p.need.Foreground {
		p.release()
		p.pacer.stuck.ended(p.need)
	}
}

func (p *Permit) chargeSlots() {
	if !p.charged && p.slots > 0 {
		p.charged = true
		p.pacer.slotsUsed += p.slots
		p.slowed = p.pacer.stuck.started(p.need, p.slots)
	}
}

func (p *Permit) leaveBatch() {
	if p.inBatch {
		p.inBatch = false
		p.pacer.batches.inProgress -= p.need.weight()
	}
}

func (p *Permit) release() {
	p.timeout.Stop()
	if p.charged {
		p.charged = false
		p.pacer.slotsUsed -= p.slots
		p.pacer.stuck.freed(p.slowed, p.slots)
	}
	p.leaveBatch()
	p.pacer.wakeWaiters()
}

func (p *Permit) releaseAfter(limit time.Duration, thenStuck bool) {
	p.timeout.Start(&p.pacer.mu, limit, func() {
		if thenStuck {
			p.pacer.stuck.timedOut(p.need, p.slots)
		}
		p.release()
	})
}
