package gc

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/policy"
)

// kube-controller-manager finishes every cascade in the cluster on one budget of 40 requests a
// second. These constants keep its queue short; docs/performance.md has the measurements.
const (
	// An owner takes one slot, and more for what its cascade will cost. Pods that ttlgc sweeps
	// are nearly free; a child such as a TaskRun has a cascade of its own.
	podsPerSlot         = 6
	slotsPerChild       = 2
	slotsForUnknownPods = 4
	// blindRate, in deletes a second, is for background cascades that ttlgc cannot see or help with.
	blindRate = 10
	// cascadeTimeout frees the slot of a foreground delete that is taking too long.
	cascadeTimeout = 5 * time.Second
	// finalizerTimeout is shorter: an object that waits for another controller costs the collector nothing.
	finalizerTimeout = time.Second
	// longestHoldOff caps what a Retry-After can ask for.
	longestHoldOff = time.Minute
)

// demand is what one deletion will ask of the cluster's collector.
type demand struct {
	foreground          bool
	pods, otherChildren int
	unknownPods         bool // Pods are not watched, or have not synced yet
	blind               bool // a background cascade that is left to the collector
}

func (d demand) slots() int64 {
	slots := 1 + d.pods/podsPerSlot + d.otherChildren*slotsPerChild
	if d.unknownPods {
		slots += slotsForUnknownPods
	}
	return int64(slots)
}

// pacer admits deletions at a rate that leaves the API server and the cluster's collector room
// for others. Waiters are served in order and each kind has one, so kinds take turns.
type pacer struct {
	clock clock.WithDelayedExecution
	blind *rate.Limiter

	mu        sync.Mutex
	limits    *limits
	notBefore time.Time
}

// limits is replaced whole when the config changes. Slots go back to the one they came from.
type limits struct {
	size     int64
	slots    *semaphore.Weighted
	rate     *rate.Limiter
	obsolete context.Context
	retire   context.CancelFunc
}

func newPacer(clock clock.WithDelayedExecution, config *policy.Config) *pacer {
	p := &pacer{clock: clock, blind: rate.NewLimiter(blindRate, 1)}
	p.configure(config)
	return p
}

func (p *pacer) configure(config *policy.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size, perSecond := int64(config.MaxTerminating()), rate.Limit(config.MaxDeletesPerSecond())
	next := &limits{size: size, slots: semaphore.NewWeighted(size), rate: rate.NewLimiter(perSecond, max(1, int(perSecond/10)))}
	if old := p.limits; old != nil {
		if old.size == size && old.rate.Limit() == perSecond {
			return
		}
		if old.size == size {
			next.slots = old.slots
		}
		old.retire()
	}
	next.obsolete, next.retire = context.WithCancel(context.Background())
	p.limits = next
}

// holdOff admits nothing for a while, because the API server asked for that.
func (p *pacer) holdOff(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(min(d, longestHoldOff)); until.After(p.notBefore) {
		p.notBefore = until
	}
}

// admit waits until a deletion may start. It returns nil if ctx ends first.
func (p *pacer) admit(ctx context.Context, gate *cascadeGate, need demand) *slot {
	for ctx.Err() == nil {
		p.mu.Lock()
		current, holdOff := p.limits, time.Until(p.notBefore)
		p.mu.Unlock()
		if holdOff > 0 {
			sleep(ctx, holdOff)
		} else if admitted := p.admitUnder(ctx, current, gate, need); admitted != nil {
			return admitted
		}
	}
	return nil
}

func (p *pacer) admitUnder(ctx context.Context, current *limits, gate *cascadeGate, need demand) *slot {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(current.obsolete, cancel)()

	s := &slot{clock: p.clock, slots: current.slots, weight: 1}
	if need.foreground {
		s.gate, s.weight = gate, min(current.size, need.slots())
		if !gate.wait(ctx, current.size) {
			return nil
		}
	}
	if need.blind && p.blind.Wait(ctx) != nil || current.slots.Acquire(ctx, s.weight) != nil {
		return nil
	}
	s.gate.started(s.weight)
	if current.rate.Wait(ctx) != nil {
		s.release()
		return nil
	}
	return s
}
