package gc

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// This file has all that the daemon does with the archive's store besides saving: it follows its health,
// looks for a record before a delete, notes the delete, and removes old records.

const (
	longestStorePause = 5 * time.Second
	// A worker that deletes waits only so long for the store. After a miss, none asks it for a while.
	quickLookup     = time.Second
	slowStoreMemory = 5 * time.Second
	pendingNotes    = 2000
	noteWorkers     = 2
)

// storeHealth goes by writes, since a store that is full still answers reads.
type storeHealth struct {
	mu        sync.Mutex
	since     time.Time // zero while it works
	slowUntil time.Time
}

func (h *storeHealth) failing() bool { return h.pause() > 0 }

// pause is how long to wait before the next attempt to save.
func (h *storeHealth) pause() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.since.IsZero() {
		return 0
	}
	return min(longestStorePause, 100*time.Millisecond+time.Since(h.since)/4)
}

// storeAnswered takes the result of an attempt to save.
func (c *Collector) storeAnswered(err error) {
	h := &c.saver.health
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err != nil && h.since.IsZero():
		h.since = time.Now()
		c.log.Warn("cannot save to the archive; what needs a record is kept for now",
			zap.Stringer("archive", c.saver.Store), zap.Error(err))
	case err == nil && !h.since.IsZero():
		h.since = time.Time{}
		c.log.Info("saving to the archive again")
	default:
		return
	}
	c.tracker.SetStoreFailing(err != nil)
}

func (c *Collector) storeFailed(ctx context.Context, claim *tracker.Claim, err error) tracker.Result {
	if ctx.Err() != nil {
		return tracker.Result{}
	}
	claim.Metrics.SavingFailed(metrics.CauseStore)
	c.log.Debug("cannot save a record", tracker.ObjectFields(claim.Record, zap.Error(err))...)
	c.storeAnswered(err)
	return tracker.Result{Retry: true, Failed: true}
}

// awaitsSlowStore is true if a due object's record would have to be looked for in a store that has just failed to answer.
func (c *Collector) awaitsSlowStore(claim *tracker.Claim) bool {
	if claim.Save == nil || claim.Save.Found {
		return false
	}
	c.saver.health.mu.Lock()
	defer c.saver.health.mu.Unlock()
	return time.Now().Before(c.saver.health.slowUntil)
}

// recordExists is true for an object that needs none. A failure counts as no: the workers that save
// then look again, so that a store in trouble holds up no other deletion.
func (c *Collector) recordExists(ctx context.Context, claim *tracker.Claim) bool {
	if claim.Save == nil || claim.Save.Found {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, quickLookup)
	defer cancel()
	found, err := c.saver.Store.Has(ctx, claim.Save.Identity.Key())
	if err != nil {
		c.saver.health.mu.Lock()
		defer c.saver.health.mu.Unlock()
		c.saver.health.slowUntil = time.Now().Add(slowStoreMemory)
	}
	return found
}

type deletionNote struct {
	key  archive.Key
	note archive.Deletion
}

// noteDeletion never waits. A note that finds no room, or fails, is dropped.
func (c *Collector) noteDeletion(claim *tracker.Claim, v *verdict.Verdict) {
	if claim.Save == nil {
		return
	}
	note := archive.Deletion{
		At: c.options.Clock.Now().UTC().Truncate(time.Second), TTL: v.TTL.String(), Source: string(v.Source),
		Rule: v.Rule, CappedBy: tracker.CappedBy(v),
	}
	select {
	case c.saver.deletions <- deletionNote{claim.Save.Identity.Key(), note}:
	default:
	}
}

func (c *Collector) runDeletionNotes(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case one := <-c.saver.deletions:
			if err := c.saver.Store.NoteDeletion(ctx, one.key, one.note); err != nil {
				c.log.Debug("cannot note a deletion in the archive", zap.Error(err))
			}
		}
	}
}

// runRecordExpiry removes expired records, ten times within their life and at least hourly.
func (c *Collector) runRecordExpiry(ctx context.Context) {
	keep := c.saver.Keep
	var failure apierr.Lasting
	for wait := time.Second; sleep(ctx, wait); {
		if wait = time.Second; !c.tracker.MayExpireRecords() {
			continue
		}
		var unread error
		stopped := false // for the whole round, or a record could go while its marker stays
		removed, err := c.saver.Store.Expire(ctx, c.options.Clock.Now().Add(-keep), func() bool {
			if !stopped { // a silent watch would not show the stop button
				_, unread = c.startSettingsRead(ctx)()
				stopped = unread != nil || !c.tracker.MayExpireRecords()
			}
			return !stopped
		})
		if wait = min(time.Hour, max(time.Second, keep/10)); stopped {
			wait = min(wait, time.Minute)
		}
		if ctx.Err() == nil {
			failure.Log(c.log, "cannot remove expired records", errors.Join(err, unread))
		}
		if removed > 0 {
			c.log.Info("removed expired records", zap.Int("records", removed))
		}
	}
}
