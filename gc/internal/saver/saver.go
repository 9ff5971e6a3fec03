// Package saver does all that the daemon does with the archive. It reads a finished run from the cluster and saves its record,
// looks for that record before the run is deleted, notes the deletion, and removes old records.
//
// Saving has its own queue and workers and takes no permit from the pacer, so a slow store holds up no deletion.
package saver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/fresh"
	"github.com/ttlgc/ttlgc/gc/internal/task"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	saveWorkers = 8
	// worthAList is how many records of a namespace must be in question before the store is listed rather than asked for each.
	worthAList = 10
	// patienceWithLogs is how long a log may fail to come, as from a Node that is down, before the record goes without it.
	patienceWithLogs  = time.Hour
	lookupTimeout     = 20 * time.Second
	longestStorePause = 5 * time.Second
)

// Options say where records go, and what they hold.
type Options struct {
	Store    *archive.Archive
	Logs     bool
	LogBytes int64 // of each log's end
	KeepEnv  bool
	Keep     time.Duration // after which ttlgc removes a record; 0 leaves that to the store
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
	options   Options
	recorder  *recorder
	deletions chan deletionNote
	listing   sync.Map // the namespaces whose records are being listed
	// missedLookupAt is when the store last failed to answer a worker that deletes. It is nil if it never has.
	missedLookupAt atomic.Pointer[time.Time]
}

// New returns a Saver that saves nothing until Run.
func New(options Options, with Collaborators) *Saver {
	return &Saver{
		Collaborators: with, options: options, recorder: newRecorder(options, with.Client, with.Logger),
		deletions: make(chan deletionNote, pendingNotes),
	}
}

// Run works until ctx ends, and returns when all that it started has stopped.
func (s *Saver) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range noteWorkers {
		running.Go(func() { s.writeDeletionNotes(ctx) })
	}
	running.Go(func() { s.runExpiry(ctx) })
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

// pauseForStore spaces out the attempts while the store fails, since each would read a whole run from the cluster for nothing.
func (s *Saver) pauseForStore() time.Duration {
	since := s.Tracker.Saves.StoreFailingSince()
	if since.IsZero() {
		return 0
	}
	return min(longestStorePause, 100*time.Millisecond+time.Since(since)/4)
}

// save is one attempt at one record.
func (s *Saver) save(ctx context.Context, claim *tracker.Claim) tracker.Result {
	switch found, err := s.lookUpRecord(ctx, claim); {
	case errors.Is(err, errBeingListed):
		return tracker.Result{SkipNamespace: 100 * time.Millisecond}
	case err != nil:
		return s.storeFailed(ctx, claim, err)
	case found:
		return tracker.Result{Saved: true}
	}
	draft, err := s.draftRecord(ctx, claim)
	if err != nil {
		if ctx.Err() == nil {
			claim.Metrics.SavingFailed(metrics.CauseCluster)
		}
		claim.Retried = claim.Save.FailingFor > 0
		return s.Failures.Retry(ctx, claim, "cannot read what goes into a record, so the object is kept for now", err)
	}
	if draft == nil { // The watch will bring the change.
		return tracker.Result{Retry: true}
	}
	defer draft.Discard()
	size, err := s.options.Store.Save(ctx, draft)
	if err != nil {
		return s.storeFailed(ctx, claim, err)
	}
	// Only a write shows that the store works again, since one that is full still answers reads.
	if s.Tracker.Saves.SetStoreFailure("") {
		s.Logger.Info("saving to the archive again")
	}
	var logs []string
	for _, container := range draft.Record().Containers {
		logs = append(logs, string(container.Log.State))
	}
	claim.Metrics.Saved(size, logs)
	s.Logger.Debug("saved", tracker.ObjectFields(claim.Object, zap.Int64("bytes", size))...)
	return tracker.Result{Saved: true}
}

func (s *Saver) storeFailed(ctx context.Context, claim *tracker.Claim, err error) tracker.Result {
	if ctx.Err() != nil {
		return tracker.Result{}
	}
	claim.Metrics.SavingFailed(metrics.CauseStore)
	s.Logger.Debug("cannot save a record", tracker.ObjectFields(claim.Object, zap.Error(err))...)
	if s.Tracker.Saves.SetStoreFailure("it fails") {
		s.Logger.Warn("cannot save to the archive; what needs a record is kept for now",
			zap.Stringer("archive", s.options.Store), zap.Error(err))
	}
	return tracker.Result{Retry: true, Failed: true}
}

var errBeingListed = errors.New("another worker is listing the namespace's records")

// lookUpRecord finds out whether an earlier process has saved the object. After a restart, one list does for a whole namespace.
func (s *Saver) lookUpRecord(ctx context.Context, claim *tracker.Claim) (found bool, _ error) {
	id := claim.Save.Identity
	if claim.Save.Absent && s.Tracker.Saves.StoreFailingSince().IsZero() {
		return false, nil
	}
	if _, busy := s.listing.Load(id.Namespace); busy {
		return false, errBeingListed
	}
	if count, oldest := claim.NotLookedUp(); !claim.Save.Absent && count >= worthAList {
		if _, busy := s.listing.LoadOrStore(id.Namespace, true); busy {
			return false, errBeingListed
		}
		defer s.listing.Delete(id.Namespace)
		return claim.MarkExisting(func(exists func(archive.Key)) error {
			for key, err := range s.options.Store.Written(ctx, id.Scope(), oldest) {
				if err != nil && !archive.IsNoBucket(err) { // Some stores make the bucket at the first write.
					return err
				}
				exists(key)
			}
			return nil
		})
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return s.options.Store.Has(ctx, id.Key())
}

// draftRecord returns nil if the object is no longer the run that was claimed, or no longer to be saved.
func (s *Saver) draftRecord(ctx context.Context, claim *tracker.Claim) (*archive.Draft, error) {
	claimed := claim.Object
	awaitNamespace := s.Reader.StartNamespace(ctx, claimed.Namespace())
	obj, err := s.recorder.get(ctx, reference{api: claim.API, namespace: claimed.Namespace(), name: claimed.Name, uid: claimed.UID})
	if obj == nil || err != nil {
		return nil, err
	}
	namespace, err := awaitNamespace()
	if err != nil {
		return nil, fmt.Errorf("reading its Namespace: %w", err)
	}
	present, now := claim.Slim(obj, team.Rules{}), s.Clock.Now()
	if tracker.IdentityOf(present, namespace) != claim.Save.Identity ||
		!claim.Judge.Decide(verdict.Case{Object: present, Namespace: namespace, Now: now}).Verdict().Archive {
		return nil, nil
	}
	return s.recorder.record(ctx, finishedRun{
		identity: claim.Save.Identity, object: obj, descendants: referencesTo(claim.Children, nil), podsWatched: claim.PodsKnown,
		settledAt: claim.Save.SettledAt, order: claim.Save.Order, unsavedOrders: claim.UnsavedOrders,
		giveUpOnLogs: claim.Save.FailingFor > patienceWithLogs,
	}, now)
}

// referencesTo appends each child before its own, and siblings in the order of their finish.
func referencesTo(children []tracker.Child, all []reference) []reference {
	slices.SortFunc(children, func(a, b tracker.Child) int {
		return cmp.Or(a.Object.FinishedAt().Compare(b.Object.FinishedAt()), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	for _, child := range children {
		o := child.Object
		all = append(all, reference{api: child.API, namespace: o.Namespace(), name: o.Name, uid: o.UID, owner: o.SoleOwner()})
		all = referencesTo(child.Children, all)
	}
	return all
}
