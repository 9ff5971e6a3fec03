// Package saver does all that the daemon does with the archive. It makes a finished run's record of what the cluster still has and
// what package capture has taken, looks for that record before the run is deleted, notes the deletion, and removes old records.
//
// Saving has its own queue and workers and takes no permit from the pacer, so a slow store holds up no deletion.
package saver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/internal/capture"
	"github.com/ttlgc/ttlgc/gc/internal/fresh"
	"github.com/ttlgc/ttlgc/gc/internal/task"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	saveWorkers = 8
	// worthAList is how many records of a namespace must be in question before the store is listed rather than asked for each.
	worthAList = 10
	// podFinishMoves is how far back a Pod's record is looked for. The kubelet's last writes move its finish by seconds.
	podFinishMoves = 24 * time.Hour
)

// Options say where records go, and what they hold.
type Options struct {
	Store *archive.Archive
	draft.Contents
	Keep time.Duration // after which ttlgc removes a record; 0 leaves that to the store
}

// Collaborators are the parts of the daemon that a Saver works with.
type Collaborators struct {
	Client   *informers.Client
	Tracker  *tracker.Tracker
	Reader   *fresh.Reader
	Failures task.Failures
	Clock    clock.PassiveClock
	Logger   *zap.Logger
}

// Saver is safe for concurrent use.
type Saver struct {
	Collaborators
	options    Options
	recorder   *recorder
	capturer   *capture.Capturer
	departures departures
	indexing   indexing
	checked    atomic.Bool // The store has been tried once, which creates a directory.
	deletions  chan *deletionNote
	listing    sync.Map // the namespaces whose records are being listed
	// missedLookupAt is when the store last failed to answer a worker that deletes. It is nil if it never has.
	missedLookupAt atomic.Pointer[time.Time]
}

// New returns a Saver that saves nothing until Run. It must come before the tracker's first feed.
func New(options Options, with Collaborators) *Saver {
	s := &Saver{Collaborators: with, options: options, deletions: make(chan *deletionNote, pendingNotes)}
	s.recorder = newRecorder(with.Client, s.unsavedOrders, with.Logger)
	s.capturer = capture.New(capture.Options{
		Store: options.Store, Contents: options.Contents, Cluster: with.Client, Runs: with.Tracker.Runs, Logger: with.Logger,
	})
	with.Tracker.Runs.SetWitness(departuresWitness{s.capturer, s})
	return s
}

// Run works until ctx ends, and returns when all that it started has stopped.
func (s *Saver) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range noteWorkers {
		running.Go(func() { s.writeDeletionNotes(ctx) })
	}
	for _, run := range []func(context.Context){s.runChecks, s.capturer.Run, s.runDepartures, s.runExpiry, s.runIndexing} {
		running.Go(func() { run(ctx) })
	}
	s.runSaves(ctx)
	running.Wait()
}

func (s *Saver) runSaves(ctx context.Context) {
	queue, workers := s.Tracker.Saves.Queue, task.NewWorkers(saveWorkers)
	defer workers.Wait()
	defer context.AfterFunc(ctx, queue.ShutDown)()
	for timers.Sleep(ctx, s.pauseForStore()) {
		claim := queue.Next()
		if claim == nil {
			return
		}
		workers.Start(claim, func() tracker.Result { return s.save(ctx, claim) })
	}
}

// save is one attempt at one record.
func (s *Saver) save(ctx context.Context, claim *tracker.Claim) tracker.Result {
	run := finishedRun{
		Run: witness.Run{Identity: claim.Save.Identity, Metrics: claim.Metrics}, descendants: claim.Save.Descendants,
		podsWatched: claim.PodsKnown, settledAt: claim.Save.SettledAt, order: claim.Save.Order,
		absent:      claim.Save.Lookup == tracker.Absent && s.Tracker.Saves.StoreFailingSince().IsZero(),
		provisional: claim.Save.Lookup == tracker.Provisional,
		read:        func(ctx context.Context) (*unstructured.Unstructured, error) { return s.readRun(ctx, claim) },
	}
	switch listed, err := s.listRecords(ctx, claim); {
	case errors.Is(err, errNotYet):
		return tracker.Result{SkipNamespace: 100 * time.Millisecond}
	case err != nil && ctx.Err() == nil:
		s.storeFailed(claim.Metrics, err)
		return tracker.Result{Retry: true, Failed: true}
	case listed:
		return tracker.Result{}
	}
	result, err := s.saveRun(ctx, run)
	if _, ofStore := errors.AsType[storeFailure](err); ofStore {
		return tracker.Result{Retry: true, Failed: ctx.Err() == nil}
	}
	if claim.Retried = claim.Save.Failed; err != nil {
		return s.Failures.Retry(ctx, claim, "cannot read what goes into a record, so the object is kept for now", err)
	}
	return result
}

var errNotYet = errors.New("the store is being checked, or another worker is listing the namespace's records")

// listRecords finds out with one list which runs of the claim's namespace an earlier process has saved, if many are in question.
// It reports whether it has listed, which outdates the claim.
func (s *Saver) listRecords(ctx context.Context, claim *tracker.Claim) (listed bool, _ error) {
	id := claim.Save.Identity
	if !s.checked.Load() {
		return false, errNotYet
	}
	if claim.Save.Lookup != tracker.Unknown {
		return false, nil
	}
	if _, busy := s.listing.Load(id.Namespace); busy {
		return false, errNotYet
	}
	if err := s.capturer.Load(ctx); err != nil { // A marker says nothing of a run that still has parts.
		return false, err
	}
	count, oldest := claim.NotLookedUp()
	// Only a list finds the record of a Pod whose finish has moved.
	if count < worthAList && (id.Resource != kinds.PodResource || !claim.Save.Inherited) {
		return false, nil
	}
	if _, busy := s.listing.LoadOrStore(id.Namespace, true); busy {
		return false, errNotYet
	}
	defer s.listing.Delete(id.Namespace)
	return true, claim.MarkExisting(oldest, func(exists func(archive.Key)) error {
		for key, err := range s.options.Store.Written(ctx, id.Scope(), oldest.Add(-podFinishMoves)) {
			if err != nil && !archive.IsNoBucket(err) { // Some stores make the bucket at the first write.
				return err
			}
			exists(key)
		}
		return nil
	})
}

// readRun returns nil if the object is no longer the run that was claimed, or no longer to be saved.
func (s *Saver) readRun(ctx context.Context, claim *tracker.Claim) (*unstructured.Unstructured, error) {
	claimed := claim.Object
	awaitNamespace := s.Reader.StartNamespace(ctx, claimed.Namespace())
	obj, err := s.recorder.get(ctx,
		witness.Reference{API: claim.API, Namespace: claimed.Namespace(), Name: claimed.Name(), UID: claimed.UID()})
	if obj == nil || err != nil {
		return nil, err
	}
	namespace, err := awaitNamespace()
	if err != nil {
		return nil, fmt.Errorf("reading its Namespace: %w", err)
	}
	present := claim.Slim(obj, team.Rules{})
	if !claim.Save.IsRun(present, namespace) || !claim.Judge.NeedsRecord(present, namespace, claim.Save.SelectedBeneath) {
		return nil, nil
	}
	return obj, nil
}

func (s *Saver) unsavedOrders(namespace string) map[types.UID]int64 {
	orders := s.Tracker.Saves.UnsavedOrders(namespace)
	s.capturer.AddOrders(namespace, orders)
	return orders
}
