package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

// mostRevisions bounds the search for them, since a store that is broken could claim to have every file.
const mostRevisions = 100

// ErrOvertaken says that another writer has saved that revision first. The caller must look at it, and may then try the next.
var ErrOvertaken = errors.New("another writer has saved the record meanwhile")

var errNotKept = errors.New("the store accepted a file, but does not have it as it was written; is a proxy in the way?")

// Saved is a record that the store has confirmed.
type Saved struct {
	Record
	Bytes int64
	// LostPods counts those that the record lacks, or whose log went with them.
	LostPods int
}

// Save writes the record and then its marker.
func (a *Archive) Save(ctx context.Context, d *Draft) (Saved, error) {
	w, err := d.write(false)
	if err != nil {
		return Saved{}, err
	}
	defer w.out.Close()
	key := d.record.Key().withRevision(max(1, d.record.Revision))
	err = a.putConfirmed(ctx, key.recordPath(), w.out.Section(0, w.out.Size()))
	if errors.Is(err, errNotKept) {
		if other, unread := a.openRevision(ctx, key); unread == nil {
			_, err = other.Close(), ErrOvertaken
		}
	}
	if err == nil {
		err = a.putConfirmed(ctx, key.markerPath(), store.Bytes(nil))
	}
	return Saved{d.record, w.out.Size(), w.lostPods}, err
}

// putConfirmed asks the store for the file's size afterwards, since a success may come from a proxy, or from a file that was there before.
func (a *Archive) putConfirmed(ctx context.Context, key string, content *io.SectionReader) error {
	if err := a.store.Put(ctx, key, content); err != nil {
		return err
	}
	size, err := a.store.Stat(ctx, key)
	if errors.Is(err, ErrNotFound) || err == nil && size != content.Size() {
		return errNotKept
	}
	return err
}

// Stored is what the store has of one run's record. It must be closed.
type Stored struct {
	revisions int     // It counts the damaged ones too.
	newest    *opened // It is the newest that can be read, or nil.
	key       Key     // It is that of newest, or of a revision that is frozen. It is zero if there is neither.
}

// Look reads the newest revision of a run's record, and writes its marker if a crash came between the two.
func (a *Archive) Look(ctx context.Context, key Key) (*Stored, error) {
	s := &Stored{}
	for ; ; s.revisions++ {
		if s.revisions == mostRevisions {
			return nil, fmt.Errorf("the store has %d revisions of %s, which is too many", mostRevisions, key.recordPath())
		}
		if _, err := a.store.Stat(ctx, key.withRevision(s.revisions+1).recordPath()); errors.Is(err, ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	var err error
	switch s.newest, err = a.open(ctx, key.withRevision(s.revisions)); {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged):
		return s, nil
	case errors.Is(err, ErrFrozen):
		s.key = key.withRevision(s.revisions)
	case err != nil:
		return nil, err
	default:
		s.key = s.newest.key
	}
	if _, err = a.store.Stat(ctx, s.key.markerPath()); errors.Is(err, ErrNotFound) {
		err = a.putConfirmed(ctx, s.key.markerPath(), store.Bytes(nil))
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
	if s.newest == nil {
		return !s.Exists()
	}
	r, known, pods := s.newest.record, 0, map[string]bool{}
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
	return known < len(present) || slices.ContainsFunc(r.Containers, func(c Container) bool {
		return pods[c.Pod] && (c.IsRunning() || logs && !c.NeverRan() && (!c.Log.hasFile() || c.Log.Open))
	})
}

// Close ends the reading.
func (s *Stored) Close() {
	if s.newest != nil {
		_ = s.newest.Close()
	}
}

// Has reports whether a record counts as written: some revision can be opened, and has its marker.
func (a *Archive) Has(ctx context.Context, key Key) (bool, error) {
	for revision := 1; revision <= mostRevisions; revision++ {
		o, err := a.openRevision(ctx, key.withRevision(revision))
		switch {
		case errors.Is(err, ErrNotFound):
			return false, nil
		case errors.Is(err, ErrDamaged):
			continue
		case err == nil:
			_ = o.Close()
		case !errors.Is(err, ErrFrozen):
			return false, err
		}
		if _, err := a.store.Stat(ctx, key.withRevision(revision).markerPath()); !errors.Is(err, ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}

// NoteDeletion writes a note beside a record. If there is one already, that stays.
func (a *Archive) NoteDeletion(ctx context.Context, key Key, note Deletion) error {
	text, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return a.store.Put(ctx, key.deletionPath(), store.Bytes(append(text, '\n')))
}
