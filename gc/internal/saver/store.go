package saver

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/metrics"
)

const longestStorePause = 5 * time.Second

// runChecks tries the store when this replica takes over, so that a fault shows before any run needs it, and then for as long as it fails.
func (s *Saver) runChecks(ctx context.Context) {
	for checkedIn := 0; timers.Sleep(ctx, 50*time.Millisecond+s.pauseForStore()); {
		term := s.Tracker.Runs.Term()
		// While runs wait, only their records can show that the store works again: it may take the probe and still refuse those.
		if term == 0 || term == checkedIn && (s.Tracker.Saves.StoreFailingSince().IsZero() || s.Tracker.Saves.AnyUnsaved()) {
			continue
		}
		warnings, err := s.options.Store.Check(ctx, archive.CheckOptions{Expires: s.options.Keep > 0})
		if ctx.Err() != nil {
			return
		}
		s.checked.Store(true)
		if err != nil {
			s.storeFailed(nil, err)
			continue
		}
		if s.Tracker.Saves.SetStoreWarnings(warnings); term != checkedIn {
			for _, warning := range warnings {
				s.Logger.Warn("the archive's store works only in part", zap.String("warning", warning))
			}
		}
		if checkedIn = term; !s.Tracker.Saves.AnyUnsaved() {
			s.storeWorks()
		}
	}
}

// pauseForStore spaces out the attempts while the store fails, since each would read a whole run from the cluster for nothing.
func (s *Saver) pauseForStore() time.Duration {
	since := s.Tracker.Saves.StoreFailingSince()
	if since.IsZero() {
		return 0
	}
	return min(longestStorePause, 100*time.Millisecond+time.Since(since)/4)
}

// storeFailed takes the counters of the run's resource, if a run was being saved.
func (s *Saver) storeFailed(counters *metrics.Resource, err error) {
	if counters != nil {
		counters.SavingFailed(metrics.CauseStore)
	}
	s.Logger.Debug("the archive's store has failed", zap.Error(err))
	if s.Tracker.Saves.SetStoreFailure(archive.Cause(err)) {
		s.Logger.Warn("cannot save to the archive; what needs a record is kept for now",
			zap.Stringer("archive", s.options.Store), zap.Error(err))
	}
}

func (s *Saver) storeWorks() {
	if s.Tracker.Saves.SetStoreFailure("") {
		s.Logger.Info("saving to the archive again")
	}
}
