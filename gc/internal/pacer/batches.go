package pacer

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
)

// A background delete gives no sign of when its cascade is done, and ttlgc cannot see all dependents.
// So these deletes go in batches. After each, a probe shows how long the garbage collector needs to
// catch up, and the next batch is sized to keep that lag near a target. Sizes are sums of weights.
const (
	firstBatch = 2
	targetLag  = 1400 * time.Millisecond
	// A batch is at most this many times the last, since the garbage collector's burst allowance hides a small one's cost.
	fastestGrowth = 3

	// Deletes cost next to nothing if a batch of cheapBatch is cleared within cheapLag, and hardly later than
	// a much smaller one was. They then go on while probes are out, up to streamingBatch for each.
	cheapBatch     = 100
	cheapLag       = 800 * time.Millisecond
	streamingBatch = 600
	// streamingLag ends that. It is longer than the target because even cheap deletes keep all of the
	// garbage collector's workers waiting for their turn, which costs a probe half a second, three times over.
	streamingLag = 2200 * time.Millisecond

	// After idleReset without a delete, what was learnt may no longer hold.
	idleReset = 10 * time.Second
	// While a probe is out for long, one delete is let through in each of these.
	trickleInterval = 5 * time.Second
	// A probe that takes longer than this shows a garbage collector that is down rather than behind.
	// The very first one has no deletes of ours ahead of it, and gets only trickleInterval.
	longestLag = time.Minute
	// probeRetry spaces probes that fail, and probeRefusedRetry those that RBAC forbids.
	probeRetry        = 5 * time.Second
	probeRefusedRetry = 5 * time.Minute
)

// Probe returns once the garbage collector has worked off all that it was given before the call.
type Probe func(context.Context) error

// batches is guarded by the pacer's lock.
type batches struct {
	size       int
	streaming  bool
	lastBatch  int
	lastLag    time.Duration
	inProgress int // admitted, but not yet swept
	unprobed   int // swept since the last probe began
	full       bool
	lastAdmit  time.Time

	measuring  bool      // false with no probe, and after one that failed
	answered   bool      // true once any probe has come back
	probeSince time.Time // zero while none is out
	lastProbe  time.Time // when the latest began or ended
}

// unmeasured reports whether there is no lag to go by.
func (b *batches) unmeasured() bool {
	limit := longestLag
	if !b.answered {
		limit = trickleInterval
	}
	return !b.measuring || b.probeOutFor() > limit
}

func (b *batches) probeOutFor() time.Duration {
	if b.probeSince.IsZero() {
		return 0
	}
	return time.Since(b.probeSince)
}

// active reports whether background deletes are being held to the lag just now.
func (b *batches) active() bool {
	return b.answered && !b.unmeasured() && time.Since(b.lastProbe) < 2*streamingLag && time.Since(b.lastAdmit) < 2*streamingLag
}

// admits says whether a delete of that weight may start. If not, it closes the batch.
func (b *batches) admits(weight int) bool {
	idle, load := time.Since(b.lastAdmit), b.inProgress+b.unprobed
	switch probing := !b.probeSince.IsZero() && b.answered; {
	case probing && (!b.streaming || b.probeOutFor() > streamingLag):
		return idle >= trickleInterval
	case idle >= idleReset && !probing:
		b.size, b.streaming, b.unprobed, b.full = firstBatch, false, 0, false
		return true
	case load == 0 || load+weight <= b.size:
		return true
	}
	b.full = true
	return idle >= trickleInterval
}

// wantsProbe is true at the very first delete, to learn whether the garbage collector runs at all.
func (b *batches) wantsProbe() bool {
	switch {
	case b.lastAdmit.IsZero():
		return false
	case !b.answered || !b.measuring:
		return time.Since(b.lastAdmit) < idleReset
	case b.streaming:
		return b.unprobed >= cheapBatch || b.full && b.unprobed > 0
	}
	return b.full && b.inProgress == 0 && b.unprobed > 0
}

// resize takes the lag that followed a batch of that weight.
func (b *batches) resize(batch int, lag time.Duration) {
	cheap := batch >= cheapBatch && lag <= cheapLag && 2*batch >= 3*b.lastBatch && lag <= b.lastLag*5/4+50*time.Millisecond
	b.lastBatch, b.lastLag = batch, lag
	switch {
	case batch == 0, b.streaming && lag <= streamingLag:
	case b.streaming:
		b.size, b.streaming = firstBatch, false
	case cheap:
		b.size, b.streaming = streamingBatch, true
	default:
		fitting := int(time.Duration(batch) * targetLag / max(lag, time.Millisecond))
		b.size = max(1, min(fitting, fastestGrowth*batch, streamingBatch))
	}
}

// Run probes whenever background deletes need it, until ctx ends. Without it they go at a flat rate.
func (p *Pacer) Run(ctx context.Context, probe Probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := &p.batches
	b.measuring = true
	var failure apierr.Lasting
	for ctx.Err() == nil {
		if !b.wantsProbe() {
			p.wait(ctx, time.Hour)
			continue
		}
		batch := 0
		if b.answered {
			batch, b.unprobed, b.full = b.unprobed, 0, false
		}
		lag, err := p.timeProbe(ctx, probe)
		if ctx.Err() != nil {
			return
		}
		failure.Log(p.log, "cannot measure the garbage collector's lag, so background deletes go at a flat rate", err)
		b.measuring, b.answered = err == nil, b.answered || err == nil
		if err == nil {
			b.resize(batch, lag)
			p.log.Debug("probed the garbage collector", zap.Int("batch", batch), zap.Duration("lag", lag), zap.Int("next", b.size))
		}
		p.wakeWaiters()
		p.pauseAfter(ctx, err)
	}
}

// timeProbe gives up the lock while the probe is out.
func (p *Pacer) timeProbe(ctx context.Context, probe Probe) (time.Duration, error) {
	b, started := &p.batches, time.Now()
	b.probeSince, b.lastProbe = started, started
	slow := time.AfterFunc(trickleInterval, func() {
		p.log.Warn("the cluster's garbage collector is behind or down, so background deletes are slowed")
	})
	p.mu.Unlock()
	err := probe(ctx)
	p.mu.Lock()
	slow.Stop()
	b.probeSince, b.lastProbe = time.Time{}, time.Now()
	return time.Since(started), err
}

func (p *Pacer) pauseAfter(ctx context.Context, probeErr error) {
	until := time.Now()
	if apierr.IsRefusal(probeErr) {
		until = until.Add(probeRefusedRetry)
	} else if probeErr != nil {
		until = until.Add(probeRetry)
	}
	for time.Now().Before(until) && p.wait(ctx, time.Until(until)) {
	}
}
