package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// mostRevisions bounds the search for them, since a store that is broken could claim to have every file.
const mostRevisions = 100

// Stored is what the store has of one run's record. It must be closed.
type Stored struct {
	revisions int     // It counts the damaged ones too.
	newest    *opened // It is the newest that can be read, or nil.
	key       Key     // It is that of newest, or of a revision that is frozen. It is zero if there is neither.
	damaged   bool    // Something that was written cannot be read.
}

// countRevisions asks for each that follows those which are known, until one is missing.
func (a *Archive) countRevisions(ctx context.Context, key Key, known int) (int, error) {
	for ; known < mostRevisions; known++ {
		if _, err := a.store.Stat(ctx, key.withRevision(known+1).recordPath()); errors.Is(err, ErrNotFound) {
			return known, nil
		} else if err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("the store has %d revisions of %s, which is too many", mostRevisions, key.recordPath())
}

// listedRevisions gives the number of the newest, or 0. In a directory that takes a pass over all records of the resource.
func (a *Archive) listedRevisions(ctx context.Context, key Key) (int, error) {
	for found, err := range a.byName(ctx, key.scope, key.resource, key.baseName()) {
		if err != nil || found.uid == key.uid {
			return found.revision, err
		}
	}
	return 0, nil
}

// Look reads the newest revision of a run's record, and writes its marker if a crash came between the two.
// It gives ErrForgotten for one that a failure or a crash has left of a forgotten run.
func (a *Archive) Look(ctx context.Context, key Key) (*Stored, error) {
	const soonestExpiry = time.Hour
	revisions, err := a.countRevisions(ctx, key, 0)
	// A lifecycle rule takes the first revisions before the later ones. A recent run is spared the list.
	if err == nil && revisions == 0 && time.Since(key.FinishedAt()) > soonestExpiry {
		if revisions, err = a.listedRevisions(ctx, key); IsNoBucket(err) {
			err = nil
		}
	}
	if err == nil && revisions > 0 {
		err = a.heedTombstone(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	s := &Stored{revisions: revisions}
	var newest *record.Record
	switch s.newest, err = a.open(ctx, key.withRevision(revisions)); {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged):
		s.damaged = errors.Is(err, ErrDamaged)
		return s, nil
	case errors.Is(err, ErrFrozen):
		s.key = key.withRevision(revisions)
	case err != nil:
		return nil, err
	default:
		if err = cmp.Or(s.newest.AddUnlisted(), s.newest.AddOrigin()); err != nil && !errors.Is(err, ErrDamaged) {
			s.Close()
			return nil, err
		}
		s.key, s.damaged, newest = s.newest.key, err != nil || s.newest.key.revision < revisions, &s.newest.Record
	}
	if _, err = a.store.Stat(ctx, s.key.markerPath()); errors.Is(err, ErrNotFound) {
		err = a.unlessForgotten(ctx, s.key, func() error { return a.mark(ctx, s.key, newest) })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Exists reports whether the run has a record.
func (s *Stored) Exists() bool { return s.key != Key{} }

// MayBeRevised is false for a record that cannot be read back, since a revision must have all that it has, or that has too many.
func (s *Stored) MayBeRevised() bool {
	return !s.Exists() || s.newest != nil && s.revisions < mostRevisions-1
}

// Lacks reports whether the record could gain from the objects that the cluster still has. It takes whether each has finished, by its UID.
func (s *Stored) Lacks(present map[string]bool, logs bool) bool {
	if s.newest == nil || s.damaged {
		return !s.Exists() || s.damaged
	}
	r, known, pods := s.newest.Record, 0, map[string]bool{}
	for _, obj := range r.Objects {
		finished, isPresent := present[obj.UID]
		if finished && obj.Unfinished {
			return true
		}
		if isPresent {
			known++
			pods[obj.Name] = pods[obj.Name] || obj.Resource == podResource
		}
	}
	return known < len(present) || slices.ContainsFunc(r.Containers, func(c record.Container) bool {
		return pods[c.Pod] && (c.IsRunning() || logs && !c.NeverRan() && (!c.Log.HasFile() || c.Log.Open))
	})
}

// AddTo makes a draft the next revision, and adds all that the record has, so that it has no less.
func (s *Stored) AddTo(d *draft.Draft) error {
	if s.newest == nil {
		return d.Revise(s.revisions, nil, s.damaged)
	}
	return d.Revise(s.revisions, s.newest.File, s.damaged)
}

// Close ends the reading.
func (s *Stored) Close() {
	if s.newest != nil {
		_ = s.newest.Close()
	}
}

// Has reports whether a record counts as written: its newest revision can be opened, and has its marker.
// It is also true of a run that has been forgotten, since that needs none.
// It takes few requests, so after a false it is for Look to say what there is.
func (a *Archive) Has(ctx context.Context, key Key) (bool, error) {
	revisions, err := a.countRevisions(ctx, key, 1)
	if err != nil {
		return false, err
	}
	key = key.withRevision(revisions)
	switch o, err := a.openRevision(ctx, key); {
	case err == nil:
		_ = o.Close()
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged):
		return a.isForgotten(ctx, key)
	case !errors.Is(err, ErrFrozen):
		return false, err
	}
	if _, err = a.store.Stat(ctx, key.markerPath()); errors.Is(err, ErrNotFound) {
		return a.isForgotten(ctx, key)
	}
	return err == nil, err
}
