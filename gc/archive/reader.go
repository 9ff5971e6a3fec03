package archive

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// opened is one revision of a record.
type opened struct {
	*recordzip.File
	key Key
}

// openRevision opens exactly the one that the key names.
func (a *Archive) openRevision(ctx context.Context, key Key) (*opened, error) {
	file, err := recordzip.Open(ctx, a.store, key.recordPath())
	if err != nil {
		return nil, err
	}
	o := &opened{file, key}
	switch {
	case KeyOf(o.Record.Identity).withRevision(key.revision).recordPath() != key.recordPath():
		err = errors.New("it is the record of another object")
	case len(o.Record.Objects) == 0 || !o.Has(o.Record.Objects[0].File):
		err = errors.New("it has no manifest")
	default:
		return o, nil
	}
	_ = o.Close()
	return nil, o.Damaged(err)
}

// open falls back on the earlier revisions if that of the key is missing or damaged. If they all are, damage is what it reports.
func (a *Archive) open(ctx context.Context, key Key) (*opened, error) {
	failure := ErrNotFound
	for revision := min(key.revision, mostRevisions); revision >= 1; revision-- {
		switch o, err := a.openRevision(ctx, key.withRevision(revision)); {
		case errors.Is(err, ErrDamaged):
			failure = err
		case err == nil && errors.Is(failure, ErrDamaged):
			o.Record.Gaps = append(o.Record.Gaps, "a later revision of the record is damaged, so what only that had is missing")
			return o, nil
		case !errors.Is(err, ErrNotFound):
			return o, err
		}
	}
	return nil, failure
}

func (a *Archive) runOf(ctx context.Context, o *opened) *record.Run {
	run := &record.Run{ID: o.key.id(), Record: o.Record}
	run.Summarize()
	if content, err := a.store.Open(ctx, o.key.deletionPath()); err == nil { // A record is readable without the note.
		defer content.Close()
		var note record.Deletion
		if json.NewDecoder(io.NewSectionReader(content, 0, min(content.Size(), recordzip.LargestJSON))).Decode(&note) == nil {
			run.Deletion = &note
		}
	}
	return run
}

// ResourceOf returns the resource that an ID names. It is shortened if it is very long, and then ends in a hash after a ~.
func ResourceOf(id string) (resource string, valid bool) {
	resource, rest, _ := strings.Cut(id, "_")
	_, valid = parseBaseName(record.Scope{}, resource, rest)
	return resource, valid
}

// Resources lists those of which a scope has records, as ResourceOf gives them.
func (a *Archive) Resources(ctx context.Context, scope record.Scope) ([]string, error) {
	names, err := a.store.Folders(ctx, pathIn(scope, runsFolder))
	return slices.DeleteFunc(names, func(name string) bool { return !segment.IsValid(name) }), err
}

func (a *Archive) keyOfID(ctx context.Context, scope record.Scope, id string) (Key, error) {
	resource, valid := ResourceOf(id)
	if !valid {
		return Key{}, ErrNotFound
	}
	for key, err := range a.byName(ctx, scope, resource, strings.TrimPrefix(id, resource+"_")) {
		if err != nil || key.id() == id {
			return key, err
		}
	}
	return Key{}, ErrNotFound
}

func (a *Archive) openID(ctx context.Context, scope record.Scope, id string) (*opened, error) {
	key, err := a.keyOfID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	return a.open(ctx, key)
}

// Get returns all of a record but its logs and its descendants' manifests.
func (a *Archive) Get(ctx context.Context, scope record.Scope, id string) (*record.Run, error) {
	o, err := a.openID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	if err := o.AddOrigin(); err != nil {
		return nil, err
	}
	run := a.runOf(ctx, o)
	if err := o.Decode(run.Objects[0].File, &run.Manifest); err != nil {
		return nil, o.Damaged(err)
	}
	switch err := o.Decode(recordzip.EventsMember, &run.Events); {
	case errors.Is(err, recordzip.ErrLargeMember):
		run.Gaps = append(run.Gaps, "its Events are too many to show, but `unzip` gives them")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, o.Damaged(err)
	}
	o.KeepContents()
	return run, nil
}
