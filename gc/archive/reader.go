package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

// largestJSON bounds what is decoded of one member, in bytes, since a ZIP can claim any size.
const largestJSON = 16 << 20

var errTooLarge = fmt.Errorf("it is over %d MiB", largestJSON>>20)

// opened is a record's ZIP, or a part's. Members are only ever looked up by name, and never unpacked.
type opened struct {
	store.File
	key     Key
	path    string
	members map[string]*zip.File
	record  Record

	share                      *Share // It is nil outside a Budget.
	directoryRoom, contentRoom *lease
}

func (o *opened) damaged(err error) error {
	if failure, found := errors.AsType[store.ReadFailure](err); found {
		return failure.Unwrap()
	}
	return fmt.Errorf("%w: %s: %w", ErrDamaged, o.path, err)
}

// openZIP opens a record or a part.
func (a *Archive) openZIP(ctx context.Context, path string) (*opened, error) {
	content, err := a.store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	o := &opened{File: content, path: path}
	directory, err := o.readDirectory(ctx)
	if err != nil {
		_ = o.Close()
		return nil, err
	}
	o.members = make(map[string]*zip.File, len(directory.File))
	for _, member := range directory.File {
		o.members[member.Name] = member
	}
	err = o.decode(recordMember, &o.record)
	if err == nil && o.record.FormatVersion != formatVersion {
		err = fmt.Errorf("it is in version %d of the format, and this program reads version %d", o.record.FormatVersion, formatVersion)
	}
	if err != nil {
		_ = o.Close()
		return nil, o.damaged(err)
	}
	return o, nil
}

// openRevision opens exactly the one that the key names.
func (a *Archive) openRevision(ctx context.Context, key Key) (*opened, error) {
	o, err := a.openZIP(ctx, key.recordPath())
	if err != nil {
		return nil, err
	}
	switch o.key = key; {
	case o.record.Key().withRevision(key.revision).recordPath() != o.path:
		err = errors.New("it is the record of another object")
	case len(o.record.Objects) == 0 || o.members[o.record.Objects[0].File] == nil:
		err = errors.New("it has no manifest")
	default:
		return o, nil
	}
	_ = o.Close()
	return nil, o.damaged(err)
}

// open falls back on the earlier revisions if that of the key is missing or damaged. If they all are, damage is what it reports.
func (a *Archive) open(ctx context.Context, key Key) (*opened, error) {
	failure := ErrNotFound
	for revision := min(key.revision, mostRevisions); revision >= 1; revision-- {
		switch o, err := a.openRevision(ctx, key.withRevision(revision)); {
		case errors.Is(err, ErrDamaged):
			failure = err
		case err == nil && errors.Is(failure, ErrDamaged):
			o.record.Gaps = append(o.record.Gaps, "a later revision of the record is damaged, so what only that had is missing")
			return o, nil
		case !errors.Is(err, ErrNotFound):
			return o, err
		}
	}
	return nil, failure
}

func (o *opened) member(name string) (io.ReadCloser, error) {
	if member := o.members[name]; member != nil {
		return member.Open()
	}
	return nil, fmt.Errorf("its member %.300q: %w", name, fs.ErrNotExist)
}

// withJSON opens a member of JSON for use. The ZIP's reader fails for one that is longer than it claims.
func (o *opened) withJSON(name string, use func(member io.Reader, size int) error) error {
	member, err := o.member(name)
	if err != nil {
		return err
	}
	defer member.Close()
	if size := o.members[name].UncompressedSize64; size > largestJSON {
		err = errTooLarge
	} else {
		err = use(member, int(size))
	}
	if err != nil {
		return fmt.Errorf("its member %.300q: %w", name, err)
	}
	return nil
}

// read gives a whole member of JSON.
func (o *opened) read(name string) ([]byte, error) {
	var text bytes.Buffer
	err := o.withJSON(name, func(member io.Reader, size int) error {
		text.Grow(size + bytes.MinRead)
		_, err := text.ReadFrom(member)
		return err
	})
	return text.Bytes(), err
}

// decode does as encoding/json, but does not hold the text, which is larger than what it says.
func (o *opened) decode(name string, into any) error {
	return o.withJSON(name, func(member io.Reader, _ int) error {
		return jsonv2.UnmarshalRead(member, into, jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
	})
}

// addUnlisted makes the record's lists whole.
func (o *opened) addUnlisted() error {
	var size uint64
	for number := 1; o.members[unlistedMember(number)] != nil; number++ {
		if size += o.members[unlistedMember(number)].UncompressedSize64; o.share != nil && size > largestUnlisted {
			return ErrTooLarge
		}
		var more unlisted
		if err := o.decode(unlistedMember(number), &more); err != nil {
			return o.damaged(err)
		}
		o.record.Objects, o.record.Containers = append(o.record.Objects, more.Objects...), append(o.record.Containers, more.Containers...)
	}
	return nil
}

func (a *Archive) runOf(ctx context.Context, o *opened) *Run {
	run := &Run{ID: o.key.id(), Record: o.record}
	run.summarize()
	if content, err := a.store.Open(ctx, o.key.deletionPath()); err == nil { // A record is readable without the note.
		defer content.Close()
		var note Deletion
		if json.NewDecoder(io.NewSectionReader(content, 0, min(content.Size(), largestJSON))).Decode(&note) == nil {
			run.Deletion = &note
		}
	}
	return run
}

// ResourceOf returns the resource that an ID names. It is shortened if it is very long, and then ends in a hash after a ~.
func ResourceOf(id string) (resource string, valid bool) {
	resource, rest, _ := strings.Cut(id, "_")
	_, valid = parseBaseName(Scope{}, resource, rest)
	return resource, valid
}

// Resources lists those of which a scope has records, as ResourceOf gives them.
func (a *Archive) Resources(ctx context.Context, scope Scope) ([]string, error) {
	names, err := a.store.Folders(ctx, scope.path(runsFolder))
	return slices.DeleteFunc(names, func(name string) bool { return !isSegment(name) }), err
}

func (a *Archive) keyOfID(ctx context.Context, scope Scope, id string) (Key, error) {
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

func (a *Archive) openID(ctx context.Context, scope Scope, id string) (*opened, error) {
	key, err := a.keyOfID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	return a.open(ctx, key)
}

// Get returns all of a record but its logs and its descendants' manifests.
func (a *Archive) Get(ctx context.Context, scope Scope, id string) (*Run, error) {
	o, err := a.openID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	if err := o.addOrigin(); err != nil {
		return nil, err
	}
	run := a.runOf(ctx, o)
	if err := o.decode(run.Objects[0].File, &run.Manifest); err != nil {
		return nil, o.damaged(err)
	}
	switch err := o.decode(eventsMember, &run.Events); {
	case errors.Is(err, errTooLarge):
		run.Gaps = append(run.Gaps, "its Events are too many to show, but `unzip` gives them")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, o.damaged(err)
	}
	o.keepContents()
	return run, nil
}
