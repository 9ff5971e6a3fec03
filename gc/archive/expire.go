package archive

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Cluster answers for the objects that records are of. An error is doubt, which keeps.
type Cluster interface {
	// Covers is false for a namespace that the daemon leaves alone, since another may be in charge there.
	Covers(namespace string) bool
	// HasNamespace reports whether that very Namespace is in the cluster.
	HasNamespace(ctx context.Context, scope record.Scope) (bool, error)
	// HasObject reports whether an object still exists, in a Namespace that does.
	HasObject(ctx context.Context, object Subject) (bool, error)
}

// Subject is the object that a record is of.
type Subject struct {
	Resource, Namespace, UID string
	Name                     string // It is empty if it was too long for the key, and the record cannot be read.
	Noted                    bool   // The store has a note that it was deleted, or was found gone.
}

// Expired is what one round has done.
type Expired struct {
	Records int
	// Doubts counts the records and Namespaces that stay because there was no answer about them, and Doubt is the first cause.
	Doubts int
	Doubt  error
}

// Expire removes each record whose object is gone, and which was both written and noted as gone before a time.
// It notes the objects that it finds gone, and touches only files whose names are of the format.
// It calls proceed before each change, and stops at the first false.
// A failure in one place does not stop it elsewhere, and it returns the first.
func (a *Archive) Expire(ctx context.Context, before time.Time, cluster Cluster, proceed func() bool) (Expired, error) {
	e := &expiry{archive: a, cluster: cluster, proceed: proceed, before: before, batchSize: 20_000}
	return e.run(ctx)
}

var errExpiryStopped = errors.New("the caller has stopped the expiry")

// expiry is the state of one call of Expire.
type expiry struct {
	archive *Archive
	cluster Cluster
	proceed func() bool
	before  time.Time
	// batchSize is how many runs are removed together. Each batch costs a list of the markers.
	batchSize int

	seen    seenRecords
	result  Expired
	failure error
}

func (e *expiry) run(ctx context.Context) (Expired, error) {
	const failuresInARow = 5 // So many show that the whole store fails.
	e.seen.seed = maphash.MakeSeed()
	namespaces, err := e.archive.Namespaces(ctx)
	e.failure = err
	failures := 0
	for _, namespace := range namespaces {
		switch err := e.clearNamespace(ctx, namespace); {
		case errors.Is(err, errExpiryStopped):
			return e.result, e.failure
		case err == nil:
			failures = 0
		default:
			e.failure = cmp.Or(e.failure, err)
			if failures++; failures == failuresInARow {
				return e.result, e.failure
			}
		}
	}
	return e.result, e.failure
}

func (e *expiry) clearNamespace(ctx context.Context, namespace string) error {
	if !e.cluster.Covers(namespace) {
		return nil
	}
	scopes, failure := e.archive.Scopes(ctx, namespace)
	for _, scope := range scopes {
		err := e.clearScope(ctx, scope)
		if errors.Is(err, errExpiryStopped) || errors.Is(err, store.ErrSlow) {
			return err
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// clearScope treats a Namespace that is not in the cluster as one object, since it may be another cluster's under the same prefix.
// Its records go together, once nothing has been written there for the whole time. A daemon that has it takes the note back.
func (e *expiry) clearScope(ctx context.Context, scope record.Scope) error {
	present, err := e.cluster.HasNamespace(ctx, scope)
	if err != nil {
		e.doubt(err)
		return nil
	}
	note := pathIn(scope, deletedFolder) + "/" + namespaceGone
	notedAt, noted, err := e.namespaceNote(ctx, scope)
	switch {
	case err != nil:
		return err
	case present && noted:
		if _, err := e.remove(ctx, scope, note); err != nil {
			return err
		}
		fallthrough
	case present:
		return (&scopeExpiry{expiry: e, scope: scope}).run(ctx)
	case !noted:
		if used, err := e.hasFile(ctx, scope, func(time.Time) bool { return true }); !used || err != nil {
			return err // A directory keeps the folders of a Namespace that has been cleared.
		}
		return e.noteGone(ctx, scope, note)
	case !e.isOld(notedAt):
		return nil
	}
	if used, err := e.hasFile(ctx, scope, func(written time.Time) bool { return !e.isOld(written) }); used || err != nil {
		return err
	}
	all := &scopeExpiry{expiry: e, scope: scope, namespaceGone: true}
	if err := all.run(ctx); err != nil || all.incomplete {
		return err
	}
	_, err = e.remove(ctx, scope, note)
	return err
}

func (e *expiry) namespaceNote(ctx context.Context, scope record.Scope) (written time.Time, found bool, _ error) {
	options := store.ListOptions{Prefix: namespaceGone, WithTimes: true}
	for one, err := range e.archive.store.List(ctx, pathIn(scope, deletedFolder), options) {
		if err != nil || one.Name == namespaceGone {
			return one.Written, err == nil, err
		}
	}
	return time.Time{}, false, nil
}

// hasFile reports whether a scope has a file of a record whose time passes a test.
func (e *expiry) hasFile(ctx context.Context, scope record.Scope, passes func(written time.Time) bool) (bool, error) {
	for marker, err := range e.archive.store.List(ctx, pathIn(scope, byTimeFolder), store.ListOptions{WithTimes: true}) {
		if _, ours := parseMarker(scope, marker.Name); err != nil || ours && passes(marker.Written) {
			return err == nil, err
		}
	}
	for run, err := range e.archive.storedRuns(ctx, scope) {
		if err != nil || passes(run.written) {
			return err == nil, err
		}
	}
	return false, nil
}

// isOld is false for a time that is unknown.
func (e *expiry) isOld(written time.Time) bool { return !written.IsZero() && written.Before(e.before) }

func (e *expiry) doubt(err error) {
	e.result.Doubts++
	e.result.Doubt = cmp.Or(e.result.Doubt, err)
}

func (e *expiry) mayChange(scope record.Scope) error {
	if !e.proceed() || !e.cluster.Covers(scope.Namespace) { // The config may have changed within the round.
		return errExpiryStopped
	}
	return nil
}

// noteGone writes an empty file, whose time then counts as that of the deletion.
func (e *expiry) noteGone(ctx context.Context, scope record.Scope, key string) error {
	if err := e.mayChange(scope); err != nil {
		return err
	}
	err := e.archive.store.Put(ctx, key, store.Bytes(nil))
	if errors.Is(err, store.ErrFull) { // The round goes on, since it may make room.
		e.failure = cmp.Or(e.failure, err)
		return nil
	}
	return err
}

// remove returns no error for a refusal, which may hold for that file alone.
func (e *expiry) remove(ctx context.Context, scope record.Scope, key string) (removed bool, _ error) {
	if err := e.mayChange(scope); err != nil {
		return false, err
	}
	err := e.archive.store.Remove(ctx, key)
	if store.IsRefusal(err) {
		e.failure = cmp.Or(e.failure, err)
		return errors.Is(err, store.ErrNotErased), nil
	}
	return err == nil, err
}
