package saver

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/capture"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/metrics"
)

// provisionalAfter is how long a record waits for a log that does not come. It is then written without, and bettered later.
// The object is kept meanwhile.
const provisionalAfter = 10 * time.Second

// finishedRun is one that is to be recorded.
type finishedRun struct {
	witness.Run
	descendants []witness.Reference // each after one of its owners
	podsWatched bool
	// read gives the run's own object, or nil if it is no longer this run, or no longer to be saved.
	read func(context.Context) (*unstructured.Unstructured, error)
	// settledAt and order say which scan of the namespace will do: see scan.go.
	settledAt time.Time
	order     int64
	// absent says that the store is known to have no record, and provisional that it has one that waits for a log.
	absent, provisional bool
	departed            bool
}

// storeFailure is an error of the store, as opposed to one of the cluster.
type storeFailure struct{ error }

func (f storeFailure) Unwrap() error { return f.error }

// saveRun is one attempt at a run's record, or at a better revision of it. It has counted the error that it returns.
func (s *Saver) saveRun(ctx context.Context, run finishedRun) (tracker.Result, error) {
	result, err := s.attempt(ctx, run)
	_, ofStore := errors.AsType[storeFailure](err)
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, errNoLastState):
	case errors.Is(err, archive.ErrForgotten):
		s.capturer.Forgotten(run.Identity, err)
		return tracker.Result{Saved: true}, nil
	case errors.Is(err, archive.ErrOvertaken):
		return tracker.Result{Retry: true}, nil
	case ofStore:
		s.storeFailed(run.Metrics, err)
	default:
		run.Metrics.SavingFailed(metrics.CauseCluster)
	}
	return result, err
}

func (s *Saver) attempt(ctx context.Context, run finishedRun) (tracker.Result, error) {
	if waited, reading := s.capturer.Reading(run.UID()); reading && (run.provisional || s.isWorthAwaiting(run, waited)) {
		return awaitLogs(waited, run.provisional), nil
	}
	stored := &archive.Stored{}
	err := s.capturer.Load(ctx)
	if err == nil && !run.absent {
		stored, err = s.options.Store.Look(ctx, archive.KeyOf(run.Identity))
	}
	if err != nil {
		return tracker.Result{}, storeFailure{err}
	}
	defer stored.Close()
	if !stored.MayBeRevised() || !stored.Lacks(run.present(), s.options.Logs) && !s.capturer.Has(run.UID()) {
		return tracker.Result{Saved: true}, nil
	}
	obj, err := run.read(ctx)
	if errors.Is(err, errNoLastState) && stored.Exists() {
		return tracker.Result{Saved: true}, nil
	}
	if obj == nil || err != nil { // The watch will bring the change.
		return tracker.Result{Retry: true}, err
	}
	d := draft.New(run.Identity, s.options.Contents, s.Clock.Now())
	defer d.Discard()
	receipt, allTried, err := s.fill(ctx, d, run, obj, stored)
	if err != nil {
		return tracker.Result{}, err
	}
	waited, reading := s.capturer.Reading(run.UID())
	if !allTried || reading && s.isWorthAwaiting(run, waited) || !reading && s.capturer.Outdates(receipt) {
		return awaitLogs(waited, false), nil
	}
	lacking := false
	if d.Improves() {
		if lacking, err = s.write(ctx, d, run); err != nil {
			return tracker.Result{}, storeFailure{err}
		}
	}
	if s.capturer.Recorded(receipt); reading {
		return awaitLogs(waited, true), nil
	}
	return tracker.Result{Saved: true, Lacking: lacking}, nil
}

// isWorthAwaiting takes how long a run's logs have been being read. In a burst, a record without them would only add to the load.
func (s *Saver) isWorthAwaiting(run finishedRun, waited time.Duration) bool {
	return waited < provisionalAfter || !s.capturer.Struggles(run.UID())
}

// awaitLogs only bounds the wait, since the end of the reading has the run queued again.
func awaitLogs(waited time.Duration, saved bool) tracker.Result {
	return tracker.Result{Saved: saved, Retry: true, AtLeast: min(time.Minute, waited/2)}
}

// present says of each object that the tracker knows whether it has finished, by its UID.
func (run finishedRun) present() map[string]bool {
	present := map[string]bool{}
	if run.Identity.Resource == kinds.PodResource && !run.departed {
		present[run.Identity.UID] = true
	}
	for _, ref := range run.descendants {
		present[string(ref.UID)] = ref.Finished
	}
	return present
}

// fill asks the kubelets last, and so only for what no other source has. It reports false if some log could not even be tried.
func (s *Saver) fill(ctx context.Context, d *draft.Draft, run finishedRun, obj *unstructured.Unstructured,
	stored *archive.Stored) (receipt capture.Receipt, allTried bool, _ error) {
	read, err := s.recorder.addObjects(ctx, d, run, obj)
	if err != nil {
		return receipt, false, err
	}
	if err = stored.AddTo(d); err == nil {
		receipt, err = s.capturer.AddTo(ctx, d, run.UID())
	}
	if err != nil {
		return receipt, false, storeFailure{err}
	}
	read.finish(d)
	allTried, err = s.capturer.AddLogs(ctx, d, run.Run, read.pods, func() error { return s.recorder.limiter.Wait(ctx) })
	return receipt, allTried, err
}

// write reports whether the record lacks a log that may yet be had.
func (s *Saver) write(ctx context.Context, d *draft.Draft, run finishedRun) (lacking bool, _ error) {
	saved, err := s.options.Store.Save(ctx, d)
	if err != nil {
		return false, err
	}
	s.storeWorks() // Only a write shows that, since a store that is full still answers reads.
	s.indexing.ask(saved.Scope())
	var logs []string
	for _, container := range saved.Containers {
		logs = append(logs, string(container.Log.State))
	}
	run.Metrics.Saved(saved.Bytes, logs)
	run.Metrics.LostPods(saved.LostPods)
	s.Logger.Debug("saved", fieldsOf(saved.Identity, zap.Int("revision", max(1, saved.Revision)), zap.Int64("bytes", saved.Bytes))...)
	return slices.ContainsFunc(saved.Containers, capture.MayYetBeHad), nil
}

func fieldsOf(id record.Identity, more ...zap.Field) []zap.Field {
	return append([]zap.Field{
		zap.String("resource", id.Resource), zap.String("namespace", id.Namespace), zap.String("name", id.Name), zap.String("uid", id.UID),
	}, more...)
}
