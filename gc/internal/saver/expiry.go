package saver

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
)

// runExpiry removes old records until ctx ends, if the options ask for that.
func (s *Saver) runExpiry(ctx context.Context) {
	if s.options.Keep <= 0 {
		return
	}
	old := expiry{
		keep: s.options.Keep, readStopButton: s.Reader.RefreshConfig, clock: s.Clock, log: s.Logger,
		mayDelete: func() bool { return s.Tracker.MayDelete() && s.Tracker.Synced() == nil },
		expire: func(ctx context.Context, before time.Time, mayRemove func() bool) (archive.Expired, error) {
			return s.options.Store.Expire(ctx, before, newPresence(s.Tracker, s.Client), mayRemove)
		},
	}
	old.run(ctx)
}

// expiry removes old records, under the same conditions as objects are deleted.
type expiry struct {
	keep           time.Duration
	expire         func(ctx context.Context, before time.Time, mayRemove func() bool) (archive.Expired, error)
	mayDelete      func() bool
	readStopButton func(context.Context) error
	clock          clock.PassiveClock
	log            *zap.Logger

	failure, doubt apierr.Lasting
}

// run makes ten rounds within the life of a record, and at least one an hour, until ctx ends.
func (e *expiry) run(ctx context.Context) {
	for wait := time.Second; timers.Sleep(ctx, wait); {
		if wait = time.Second; !e.mayDelete() {
			continue
		}
		wait = min(time.Hour, max(time.Second, e.keep/10))
		if stopped := e.round(ctx); stopped {
			wait = min(wait, time.Minute)
		}
	}
}

// round stays stopped once it has been, or a record could go while its marker stays.
func (e *expiry) round(ctx context.Context) (stopped bool) {
	var unread error
	expired, err := e.expire(ctx, e.clock.Now().Add(-e.keep), func() bool {
		if !stopped {
			unread = e.readStopButton(ctx) // A silent watch would not show it.
			stopped = unread != nil || !e.mayDelete()
		}
		return !stopped
	})
	if ctx.Err() == nil {
		e.failure.Log(e.log, "cannot remove expired records", errors.Join(err, unread))
		e.doubt.Log(e.log.With(zap.Int("records", expired.Doubts)), "records are kept, since their objects may still exist", expired.Doubt)
	}
	if expired.Records > 0 {
		e.log.Info("removed expired records", zap.Int("records", expired.Records))
	}
	return stopped
}
