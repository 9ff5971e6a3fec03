package archive

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// ErrOvertaken says that another writer has saved that revision, or a later one. The caller must look at it, and may then try the next.
var ErrOvertaken = errors.New("another writer has saved the record meanwhile")

var errNotKept = errors.New("the store accepted a file, but does not have it as it was written; is a proxy in the way?")

// Saved is a record that the store has confirmed.
type Saved struct {
	record.Record
	Bytes int64
	// LostPods counts those that the record lacks, or whose log went with them, beyond the count of the revisions before.
	LostPods int
}

// Save writes the record, and then marks it. Like each other write, it can give ErrForgotten.
func (a *Archive) Save(ctx context.Context, d *draft.Draft) (Saved, error) {
	w, err := d.Write()
	if err != nil {
		return Saved{}, err
	}
	defer w.Close()
	key := KeyOf(w.Record.Identity).withRevision(max(1, w.Record.Revision))
	err = a.unlessForgotten(ctx, key, func() error { return a.putRevision(ctx, key, w) })
	return Saved{w.Record, w.Content().Size(), w.LostPods}, err
}

func (a *Archive) putRevision(ctx context.Context, key Key, w *draft.Written) error {
	err := a.putConfirmed(ctx, key.recordPath(), w.Content())
	if errors.Is(err, errNotKept) {
		if other, unread := a.openRevision(ctx, key); unread == nil {
			_, err = other.Close(), ErrOvertaken
		}
	}
	if err == nil {
		err = a.mark(ctx, key, &w.Whole)
	}
	if err == nil && key.revision > 1 { // If someone has removed a revision, this one fills the hole, and readers would never take it.
		var newest int
		if newest, err = a.listedRevisions(ctx, key); err == nil && newest > key.revision {
			err = ErrOvertaken
		}
	}
	return err
}

// mark writes the marker last, so that a record which counts as written is in the index too. The record is nil if it cannot be read.
func (a *Archive) mark(ctx context.Context, key Key, r *record.Record) error {
	if r != nil {
		if err := a.writeIndex(ctx, key, r); err != nil {
			return err
		}
	}
	return a.putConfirmed(ctx, key.markerPath(), store.Bytes(nil))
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

// NoteDeletion writes a note beside a record. If there is one already, that stays.
func (a *Archive) NoteDeletion(ctx context.Context, key Key, note record.Deletion) error {
	text, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return a.unlessForgotten(ctx, key, func() error { return a.store.Put(ctx, key.deletionPath(), store.Bytes(append(text, '\n'))) })
}
