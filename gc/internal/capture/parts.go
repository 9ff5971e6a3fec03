package capture

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
)

const (
	surveyInterval = 10 * time.Minute
	// A part that no run claims is removed once it is so old. One of a Namespace that is not this cluster's gets longer,
	// in case another cluster writes under the same prefix.
	unclaimedFor = 10 * time.Minute
	foreignFor   = 7 * 24 * time.Hour
	// mostRemovals may wait. A survey finds the others.
	mostRemovals = 20_000
	storeWorkers = 4
)

// partIndex knows the parts of the runs that have yet to be saved, so that a record costs no list of the store. It removes the others.
type partIndex struct {
	Options
	isActive func(run types.UID) bool
	removals chan *archive.Part

	loading  sync.Mutex
	loadedIn int // the term

	mu sync.Mutex // Nothing else is taken under it.
	// Each part is in both.
	byRun, byObject partsBy
	// removalFailure is logged once.
	removalFailure apierr.Lasting
}

func newPartIndex(options Options, isActive func(types.UID) bool) *partIndex {
	return &partIndex{
		Options: options, isActive: isActive, removals: make(chan *archive.Part, mostRemovals), byRun: partsBy{}, byObject: partsBy{},
	}
}

// partsBy has a set of parts for each UID that has any.
type partsBy map[types.UID]map[archive.Part]bool

func (p partsBy) add(uid string, part archive.Part) {
	if p[types.UID(uid)] == nil {
		p[types.UID(uid)] = map[archive.Part]bool{}
	}
	p[types.UID(uid)][part] = true
}

func (p partsBy) remove(uid string, part archive.Part) {
	if delete(p[types.UID(uid)], part); len(p[types.UID(uid)]) == 0 {
		delete(p, types.UID(uid))
	}
}

func (x *partIndex) has(run types.UID) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.byRun[run]) > 0
}

func (x *partIndex) of(run types.UID) []archive.Part {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.byRun[run]))
}

func (x *partIndex) ofObject(object types.UID) []archive.Part {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.byObject[object]))
}

// add reports whether any of them is new.
func (x *partIndex) add(parts ...archive.Part) (news bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, part := range parts {
		news = news || !x.byRun[types.UID(part.RunUID)][part]
		x.byRun.add(part.RunUID, part)
		x.byObject.add(part.ObjectUID, part)
	}
	return news
}

// remove takes parts out of the index at once, and out of the store soon if this replica leads. It never waits.
func (x *partIndex) remove(parts ...archive.Part) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, part := range parts {
		x.byRun.remove(part.RunUID, part)
		x.byObject.remove(part.ObjectUID, part)
		select {
		case x.removals <- &part:
		default:
		}
	}
}

func (x *partIndex) addOrders(orders map[types.UID]int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for run, parts := range x.byRun {
		if order, unsaved := orders[run]; unsaved {
			for part := range parts {
				orders[types.UID(part.ObjectUID)] = order
			}
		}
	}
}

// closedObjects gives the UIDs of those that have their last part.
func (x *partIndex) closedObjects() map[types.UID]bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	closed := map[types.UID]bool{}
	for _, parts := range x.byRun {
		for part := range parts {
			if part.Last {
				closed[types.UID(part.ObjectUID)] = true
			}
		}
	}
	return closed
}

// run removes parts, and surveys the store while this replica leads, until ctx ends.
func (x *partIndex) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for range storeWorkers {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case part := <-x.removals:
					if x.Runs.Term() != 0 {
						_ = x.removeFromStore(ctx, *part)
					}
				case <-ctx.Done():
				}
			}
		})
	}
	var failure apierr.Lasting
	for surveyed := (time.Time{}); ctx.Err() == nil; wait(ctx, nil, time.Second) {
		if time.Since(surveyed) > surveyInterval && x.Runs.MayDelete() && x.Runs.Synced() && x.load(ctx) == nil {
			surveyed = time.Now()
			if err := x.survey(ctx, true); ctx.Err() == nil {
				failure.Log(x.Logger, "cannot look for parts that no run claims", err)
			}
		}
	}
}

func (x *partIndex) removeFromStore(ctx context.Context, part archive.Part) error {
	err := x.Store.RemovePart(ctx, part)
	if x.mu.Lock(); ctx.Err() == nil && (err == nil || !x.removalFailure.Failing()) { // Each error names another file.
		x.removalFailure.Log(x.Logger, "cannot remove the parts that records were made of, so they take room in the store", err)
	}
	x.mu.Unlock()
	return err
}

// load surveys the store once in each term.
func (x *partIndex) load(ctx context.Context) error {
	x.loading.Lock()
	defer x.loading.Unlock()
	term := x.Runs.Term()
	if term == x.loadedIn || term == 0 {
		return nil
	}
	x.mu.Lock()
	clear(x.byRun) // Another leader may have used them meanwhile.
	clear(x.byObject)
	x.mu.Unlock()
	err := x.survey(ctx, false)
	if err == nil {
		x.loadedIn = term
	}
	return err
}

// survey adds the parts that other processes have written to the index. With clean, it removes those that no run claims.
func (x *partIndex) survey(ctx context.Context, clean bool) error {
	namespaces, err := x.Store.NamespacesWithParts(ctx)
	if err != nil && !archive.IsNoBucket(err) { // Some stores make the bucket at the first write.
		return err
	}
	var surveying errgroup.Group
	surveying.SetLimit(2 * storeWorkers)
	for _, namespace := range namespaces {
		surveying.Go(func() error {
			var ofRun []archive.Part // A list gives the parts of one run together.
			for part, err := range x.Store.Parts(ctx, namespace) {
				if err != nil {
					return err
				}
				if len(ofRun) > 0 && part.RunUID != ofRun[0].RunUID {
					x.review(ctx, ofRun, clean)
					ofRun = nil
				}
				ofRun = append(ofRun, part)
			}
			if len(ofRun) > 0 {
				x.review(ctx, ofRun, clean)
			}
			return nil
		})
	}
	return surveying.Wait()
}

// review takes all the parts that the store has of one run.
func (x *partIndex) review(ctx context.Context, parts []archive.Part, clean bool) {
	run := types.UID(parts[0].RunUID)
	age := time.Since(slices.MaxFunc(parts, func(a, b archive.Part) int { return a.Written.Compare(b.Written) }).Written)
	switch claim := x.Runs.ClaimOn(parts[0].Scope, run); {
	case claim == witness.OutOfScope:
	case claim == witness.MayBeClaimed || x.isActive(run):
		// This process may be about to add or remove a recent one itself.
		found := slices.DeleteFunc(parts, func(part archive.Part) bool { return clean && time.Since(part.Written) < time.Minute })
		if x.add(found...) {
			x.Runs.Captured(run)
		}
	case clean && x.Runs.MayDelete() && (claim == witness.Unclaimed && age > unclaimedFor || age > foreignFor):
		x.discard(ctx, parts)
	}
}

// discard counts a run that went while no replica saw it go, and so has no record.
func (x *partIndex) discard(ctx context.Context, parts []archive.Part) {
	resource, recorded, unread := x.Store.HasRecordFor(ctx, parts[0])
	if x.removeFromStore(ctx, parts[0]) != nil {
		return
	}
	x.remove(parts...)
	if unread == nil && !recorded && x.Runs.Lost(resource, types.UID(parts[0].RunUID)) {
		x.Logger.Warn("a run went before its record was saved, so what was captured of it is removed",
			zap.String("resource", resource), zap.String("namespace", parts[0].Namespace), zap.String("uid", parts[0].RunUID))
	}
}
