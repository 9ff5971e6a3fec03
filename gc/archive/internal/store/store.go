// Package store holds files in a bucket or a directory, checks that it works, and says why it does not.
// It knows nothing of the format of records.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strings"
	"time"
)

var (
	// ErrNotFound says that a file is not in the store.
	ErrNotFound = errors.New("it is not in the archive")
	// ErrFrozen says that a file exists, but that its storage class does not let it be read.
	ErrFrozen = errors.New("it is in a cold storage class, such as Glacier, and must be restored in the bucket before it can be read")
	// ErrDamaged says that something is under a key, but that no later try will read it either.
	ErrDamaged = errors.New("the record is damaged")
)

// Store is a bucket or a directory, which holds files under keys with slashes. The caller must make its keys safe as paths.
// Every call ends with its context, and has a deadline of its own.
type Store interface {
	// Put makes the whole file appear at once. If the key exists, it changes nothing and succeeds.
	Put(ctx context.Context, key string, content *io.SectionReader) error
	// Stat gives the size of a file in bytes, or ErrNotFound.
	Stat(ctx context.Context, key string) (int64, error)
	// Open gives a file that can be read for as long as ctx lasts, or ErrNotFound.
	Open(ctx context.Context, key string) (File, error)
	// List gives the files of one folder in the order of their names.
	List(ctx context.Context, folder string, options ListOptions) iter.Seq2[Listed, error]
	// Folders gives the names of the folders in one.
	Folders(ctx context.Context, folder string) ([]string, error)
	// Remove erases a file. It succeeds if there is none.
	Remove(ctx context.Context, key string) error
	// Erase is Remove, but leaves a file in sight if it could only hide it.
	Erase(ctx context.Context, key string) error
	// MayErase fails if Erase is bound to for one of the files, as far as that can be known. It leaves them as they are.
	MayErase(ctx context.Context, keys []string) error
	// prepare makes the store ready for writing, and removes what a crash has left.
	prepare(ctx context.Context) error
	// warnings says what the calls so far have shown to be amiss, though they worked.
	warnings() []string
}

// File is open for reading, and is not safe for concurrent use. If the store fails a read, the error is a ReadFailure.
type File interface {
	io.ReaderAt
	io.Closer
	// Size is in bytes.
	Size() int64
}

// ReadFailure marks an error that came from the store, and not from what a file holds.
type ReadFailure struct{ error }

func (f ReadFailure) Unwrap() error { return f.error }

// ListOptions narrow a list.
type ListOptions struct {
	Prefix, After string // Both apply to the files' names.
	PageSize      int    // It is a hint, and 0 means the largest.
	WithTimes     bool
	// WithHidden adds the files of which a bucket has only earlier versions. The list is then in no order.
	WithHidden bool
}

// Listed is a file in a list.
type Listed struct {
	Name    string
	Written time.Time // It may be zero, above all unless the list was asked for times.
}

// Bytes makes the content for a Put.
func Bytes(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

const urlForms = "write s3://BUCKET/PREFIX or file:///PATH"

// Open takes s3://bucket/prefix or file:///path. It makes no request. The name is the URL without its options.
func Open(location string) (s Store, name string, _ error) {
	u, err := url.Parse(location)
	switch {
	case err != nil: // Its text would repeat any password.
		return nil, "", errors.New("it is not a URL: " + urlForms)
	case u.User != nil:
		return nil, "", errors.New("the URL holds credentials, which logs would show: use AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Fragment != "":
		return nil, "", errors.New("the URL has a # in it: write that as %23")
	}
	switch u.Scheme {
	case "file":
		s, err = openDirectory(u)
	case "s3":
		s, err = openBucket(u)
	default:
		err = fmt.Errorf("%.100q is neither a bucket nor a directory: %s", strings.Split(location, "?")[0], urlForms)
	}
	if err != nil {
		return nil, "", err
	}
	return s, u.Scheme + "://" + u.Host + u.Path, nil
}
