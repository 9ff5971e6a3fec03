// Package archive is the format of a deleted job's record, and the stores that hold it: a bucket or a directory.
// It knows nothing of the cluster. docs/archive-format.md describes the format.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strings"
	"sync"
	"time"
)

// ErrNotFound says that a record, or a part of one, is not in the store.
var ErrNotFound = errors.New("it is not in the archive")

// ErrFrozen says that a record exists, but that its storage class does not let it be read.
var ErrFrozen = errors.New("it is in a cold storage class, such as Glacier, and must be restored in the bucket before it can be read")

// store is a bucket or a directory, which holds files under keys with slashes. No key comes from outside this package.
// Every call ends with its context, and has a deadline of its own.
type store interface {
	// put makes the whole file appear at once. If the key exists, it changes nothing and succeeds.
	put(ctx context.Context, key string, content *io.SectionReader) error
	// stat gives the size of a file in bytes, or ErrNotFound.
	stat(ctx context.Context, key string) (int64, error)
	open(ctx context.Context, key string) (file, error)
	// list gives the files of one folder in the order of their names, and folders gives the folders in it.
	list(ctx context.Context, folder string, options listOptions) iter.Seq2[listed, error]
	folders(ctx context.Context, folder string) ([]string, error)
	// remove erases a file. It succeeds if there is none.
	remove(ctx context.Context, key string) error
	// prepare makes the store ready for writing, and removes what a crash has left.
	prepare(ctx context.Context) error
	// warnings says what the calls so far have shown to be amiss, though they worked.
	warnings() []string
}

type file interface {
	io.ReaderAt
	io.Closer
	size() int64
}

type listOptions struct {
	prefix, after string // Both apply to the files' names.
	pageSize      int    // It is a hint, and 0 means the largest.
	withTimes     bool
}

type listed struct {
	name    string
	written time.Time
}

// Archive reads and writes the records in one store. It is safe for concurrent use.
type Archive struct {
	store store
	name  string

	checking sync.Mutex
	probe    string // It names the file of a check that has not yet passed.
}

const urlForms = "write s3://BUCKET/PREFIX or file:///PATH"

// Open takes s3://bucket/prefix or file:///path. It makes no request, so a store that is down stops nothing from starting.
func Open(location string) (*Archive, error) {
	u, err := url.Parse(location)
	switch {
	case err != nil: // Its text would repeat any password.
		return nil, errors.New("it is not a URL: " + urlForms)
	case u.User != nil:
		return nil, errors.New("the URL holds credentials, which logs would show: use AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Fragment != "":
		return nil, errors.New("the URL has a # in it: write that as %23")
	}
	a := &Archive{name: u.Scheme + "://" + u.Host + u.Path}
	switch u.Scheme {
	case "file":
		a.store, err = openDirectory(u)
	case "s3":
		a.store, err = openBucket(u)
	default:
		err = fmt.Errorf("%.100q is neither a bucket nor a directory: %s", strings.Split(location, "?")[0], urlForms)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// String is the URL without its options.
func (a *Archive) String() string { return a.name }
