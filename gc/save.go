package gc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/recorder"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// Saving has its own queue and workers, and takes no permit from the pacer.
const (
	saveWorkers = 8
	// worthAList is how many records of a namespace must be in question before the store is listed rather than asked for each.
	worthAList = 10
	// patienceWithLogs is how long a log may fail to come, as from a Node that is down, before the record goes without it.
	patienceWithLogs = time.Hour
	lookupTimeout    = 20 * time.Second
)

// ArchiveOptions say where records go, and what they hold.
type ArchiveOptions struct {
	Store    *archive.Archive
	Logs     bool
	LogBytes int64 // of each log's end
	KeepEnv  bool
	Keep     time.Duration // after which ttlgc removes a record; 0 leaves that to the store
}

// saver is the state of that task.
type saver struct {
	ArchiveOptions
	recorder  *recorder.Recorder
	health    storeHealth
	deletions chan deletionNote
	listing   sync.Map // the namespaces whose records are being listed
}

func newSaver(options Options) *saver {
	if options.Archive == nil {
		return nil
	}
	a := *options.Archive
	content := recorder.Options{Logs: a.Logs, LogBytes: a.LogBytes, KeepEnv: a.KeepEnv}
	return &saver{
		ArchiveOptions: a, recorder: recorder.New(content, options.Client, options.Logger),
		deletions: make(chan deletionNote, pendingNotes),
	}
}

func (c *Collector) runSaves(ctx context.Context) {
	queue, workers := c.tracker.Saves(), semaphore.NewWeighted(saveWorkers)
	defer context.AfterFunc(ctx, queue.ShutDown)()
	// While the store fails, attempts are spaced out, since each would read a whole run from the cluster for nothing.
	for sleep(ctx, c.saver.health.pause()) {
		claim := queue.Next()
		if claim == nil {
			return
		}
		c.startWorker(ctx, workers, claim, func() tracker.Result { return c.save(ctx, claim) })
	}
}

// save is one attempt at one record.
func (c *Collector) save(ctx context.Context, claim *tracker.Claim) tracker.Result {
	switch found, err := c.lookUpRecord(ctx, claim); {
	case errors.Is(err, errBeingListed):
		return tracker.Result{SkipNamespace: 100 * time.Millisecond}
	case err != nil:
		return c.storeFailed(ctx, claim, err)
	case found:
		return tracker.Result{Saved: true}
	}
	draft, err := c.draftRecord(ctx, claim)
	if err != nil {
		if ctx.Err() == nil {
			claim.Metrics.SavingFailed(metrics.CauseCluster)
		}
		claim.Retried = claim.Save.FailingFor > 0
		return c.failed(ctx, claim, "cannot read what goes into a record, so the object is kept for now", err)
	}
	if draft == nil { // the watch will bring the change
		return tracker.Result{Retry: true}
	}
	defer draft.Discard()
	size, err := c.saver.Store.Save(ctx, draft)
	if err != nil {
		return c.storeFailed(ctx, claim, err)
	}
	c.storeAnswered(nil)
	var logs []string
	for _, container := range draft.Record().Containers {
		logs = append(logs, string(container.Log.State))
	}
	claim.Metrics.Saved(size, logs)
	c.log.Debug("saved", tracker.ObjectFields(claim.Record, zap.Int64("bytes", size))...)
	return tracker.Result{Saved: true}
}

var errBeingListed = errors.New("another worker is listing the namespace's records")

// lookUpRecord finds out whether an earlier process has saved the object. After a restart, one list does for a whole namespace.
func (c *Collector) lookUpRecord(ctx context.Context, claim *tracker.Claim) (found bool, _ error) {
	id := claim.Save.Identity
	if claim.Save.Absent && !c.saver.health.failing() {
		return false, nil
	}
	if _, busy := c.saver.listing.Load(id.Namespace); busy {
		return false, errBeingListed
	}
	if count, oldest := claim.Unchecked(); !claim.Save.Absent && count >= worthAList {
		if _, busy := c.saver.listing.LoadOrStore(id.Namespace, true); busy {
			return false, errBeingListed
		}
		defer c.saver.listing.Delete(id.Namespace)
		return claim.Learn(func(learn func(archive.Key)) error {
			for key, err := range c.saver.Store.Written(ctx, id.Scope(), oldest) {
				if err != nil && !archive.IsNoBucket(err) { // some stores make it at the first write
					return err
				}
				learn(key)
			}
			return nil
		})
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return c.saver.Store.Has(ctx, id.Key())
}

// draftRecord returns nil if the object is no longer the run that was claimed, or no longer to be saved.
func (c *Collector) draftRecord(ctx context.Context, claim *tracker.Claim) (*archive.Draft, error) {
	record := claim.Record
	readNamespace := c.startNamespaceRead(ctx, record.Namespace())
	obj, err := c.saver.recorder.Get(ctx,
		recorder.Reference{API: claim.API, Namespace: record.Namespace(), Name: record.Name, UID: record.UID})
	if obj == nil || err != nil {
		return nil, err
	}
	namespace, err := readNamespace()
	if err != nil {
		return nil, fmt.Errorf("reading its Namespace: %w", err)
	}
	fresh, now := claim.Slim(obj, team.Rules{}), c.options.Clock.Now()
	if tracker.IdentityOf(fresh, namespace) != claim.Save.Identity ||
		!c.tracker.Config().Decide(verdict.Case{Object: fresh, Namespace: namespace, Now: now}).Verdict().Archive {
		return nil, nil
	}
	return c.saver.recorder.Record(ctx, recorder.Run{
		Identity: claim.Save.Identity, Object: obj, Descendants: referencesTo(claim.Children, nil), PodsWatched: claim.PodsKnown,
		SettledAt: claim.Save.SettledAt, Order: claim.Save.Order, Awaited: claim.Awaited,
		GiveUpOnLogs: claim.Save.FailingFor > patienceWithLogs,
	}, now)
}

// referencesTo appends each child before its own, and siblings in the order of their finish.
func referencesTo(children []tracker.Child, all []recorder.Reference) []recorder.Reference {
	slices.SortFunc(children, func(a, b tracker.Child) int {
		return cmp.Or(a.Record.FinishedAt().Compare(b.Record.FinishedAt()), cmp.Compare(a.Record.Name, b.Record.Name))
	})
	for _, child := range children {
		r := child.Record
		all = append(all, recorder.Reference{API: child.API, Namespace: r.Namespace(), Name: r.Name, UID: r.UID, Owner: r.SoleOwner()})
		all = referencesTo(child.Children, all)
	}
	return all
}
