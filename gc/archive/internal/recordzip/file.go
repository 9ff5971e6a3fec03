// Package recordzip opens the ZIP of a record or of a part, and reads its members within bounds, since it trusts nothing in the file.
package recordzip

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive/budget"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// LargestJSON bounds what is decoded of one member, in bytes, since a ZIP can claim any size.
const LargestJSON = 16 << 20

// ErrLargeMember says that a member of JSON is over that bound.
var ErrLargeMember = fmt.Errorf("it is over %d MiB", LargestJSON>>20)

// File is a record's ZIP, or a part's. Members are only ever looked up by name, and never unpacked.
type File struct {
	content store.File
	path    string
	members map[string]*zip.File
	Record  record.Record

	share                      *budget.Share // It is nil outside a Budget.
	directoryRoom, contentRoom *budget.Lease
}

// Damaged blames the file for an error from reading it, unless it was the store that failed.
func (f *File) Damaged(err error) error {
	if failure, found := errors.AsType[store.ReadFailure](err); found {
		return failure.Unwrap()
	}
	return fmt.Errorf("%w: %s: %w", store.ErrDamaged, f.path, err)
}

// Open reads the table of contents and record.json, within the Budget of ctx if that has one. The File must be closed.
func Open(ctx context.Context, from store.Store, path string) (*File, error) {
	content, err := from.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	f := &File{content: content, path: path}
	directory, err := f.readDirectory(ctx)
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	f.members = make(map[string]*zip.File, len(directory.File))
	for _, member := range directory.File {
		f.members[member.Name] = member
	}
	err = f.Decode(RecordMember, &f.Record)
	if err == nil && f.Record.FormatVersion != record.FormatVersion {
		err = fmt.Errorf("it is in version %d of the format, and this program reads version %d",
			f.Record.FormatVersion, record.FormatVersion)
	}
	if err != nil {
		_ = f.Close()
		return nil, f.Damaged(err)
	}
	return f, nil
}

func (f *File) member(name string) (io.ReadCloser, error) {
	if member := f.members[name]; member != nil {
		return member.Open()
	}
	return nil, fmt.Errorf("its member %.300q: %w", name, fs.ErrNotExist)
}

// withJSON opens a member of JSON for use. The ZIP's reader fails for one that is longer than it claims.
func (f *File) withJSON(name string, use func(member io.Reader, size int) error) error {
	member, err := f.member(name)
	if err != nil {
		return err
	}
	defer member.Close()
	if size := f.members[name].UncompressedSize64; size > LargestJSON {
		err = ErrLargeMember
	} else {
		err = use(member, int(size))
	}
	if err != nil {
		return fmt.Errorf("its member %.300q: %w", name, err)
	}
	return nil
}

// ReadJSON gives a whole member of JSON.
func (f *File) ReadJSON(name string) ([]byte, error) {
	var text bytes.Buffer
	err := f.withJSON(name, func(member io.Reader, size int) error {
		text.Grow(size + bytes.MinRead)
		_, err := text.ReadFrom(member)
		return err
	})
	return text.Bytes(), err
}

// Decode does as encoding/json, but does not hold the text, which is larger than what it says.
func (f *File) Decode(name string, into any) error {
	return f.withJSON(name, func(member io.Reader, _ int) error {
		return jsonv2.UnmarshalRead(member, into, jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
	})
}

// AddUnlisted makes the record's lists whole.
func (f *File) AddUnlisted() error {
	var size uint64
	for number := 1; f.members[UnlistedMember(number)] != nil; number++ {
		if size += f.members[UnlistedMember(number)].UncompressedSize64; f.share != nil && size > largestUnlisted {
			return budget.ErrTooLarge
		}
		var more Unlisted
		if err := f.Decode(UnlistedMember(number), &more); err != nil {
			return f.Damaged(err)
		}
		f.Record.Objects, f.Record.Containers = append(f.Record.Objects, more.Objects...), append(f.Record.Containers, more.Containers...)
	}
	return nil
}

// AddOrigin completes a record that has its labels and its scheduler only in the manifest.
func (f *File) AddOrigin() error {
	if f.Record.Labels != nil {
		return nil
	}
	var manifest metav1.PartialObjectMetadata
	if err := f.Decode(f.Record.Objects[0].File, &manifest); err != nil {
		return f.Damaged(err)
	}
	f.Record.ReadOrigin(&manifest)
	return nil
}

// Has reports whether there is a member of that name.
func (f *File) Has(name string) bool { return f.members[name] != nil }
