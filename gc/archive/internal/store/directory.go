package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// temporaryFolder lies beside the format's, so that no reader comes upon a file that is half written.
	temporaryFolder = ".tmp"
	folderMode      = 0o750
	fileMode        = 0o640
)

// directory is a store in a file system. Each call opens it anew as an os.Root, which no key or link can lead out of.
// So a volume that has gone away is a failure, and is not silently replaced by an empty folder.
type directory struct {
	path     string
	openRoot func(path string) (rootFolder, error)
	patience time.Duration
	// namesAtOnce is how many names a list sorts in memory. For more it reads the folder again.
	namesAtOnce int
	calls       chan struct{} // It holds one token for each call that is in the file system.
	created     atomic.Bool
}

// rootFolder is the part of os.Root that a directory uses.
type rootFolder interface {
	io.Closer
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
	MkdirAll(name string, mode fs.FileMode) error
	Link(from, to string) error
	Rename(from, to string) error
	Remove(name string) error
}

func openDirectory(u *url.URL) (Store, error) {
	if u.Host != "" && u.Host != "localhost" || !path.IsAbs(u.Path) || u.RawQuery != "" {
		return nil, errors.New("a directory is written file:///PATH, with three slashes, an absolute path and no options")
	}
	if runtime.GOOS == "windows" { // The URL is then like file:///C:/archive.
		return newDirectory(filepath.FromSlash(strings.TrimPrefix(u.Path, "/"))), nil
	}
	return newDirectory(u.Path), nil
}

func newDirectory(path string) *directory {
	return &directory{
		path: path, openRoot: func(path string) (rootFolder, error) { return os.OpenRoot(path) },
		patience: storePatience, namesAtOnce: 30_000, calls: make(chan struct{}, callsAtOnce),
	}
}

// within is callVolume for work inside the directory.
func within[T any](ctx context.Context, d *directory, extra time.Duration, work func(rootFolder) (T, error)) (T, error) {
	return callVolume(ctx, d, extra, func() (none T, _ error) {
		root, err := d.openRoot(d.path)
		if err != nil {
			return none, errNoDirectory.with(errors.New(err.Error())) // If wrapped, it would pass for a missing record.
		}
		defer root.Close()
		return work(root)
	})
}

// prepare creates the directory only once. If it goes missing later, so has its volume.
func (d *directory) prepare(ctx context.Context) error {
	if !d.created.Load() {
		if _, err := callVolume(ctx, d, 0, func() (any, error) { return nil, os.MkdirAll(d.path, folderMode) }); err != nil {
			return err
		}
		d.created.Store(true)
	}
	removeAbandoned(ctx, d, temporaryFolder)
	return nil
}

func (d *directory) warnings() []string { return nil }

func (d *directory) Put(ctx context.Context, key string, content *io.SectionReader) error {
	_, err := within(ctx, d, timeFor(content.Size(), slowestUpload), func(root rootFolder) (any, error) {
		return nil, writeWhole(root, key, io.NewSectionReader(content, 0, content.Size()))
	})
	return err
}

// inFolder makes the folder of a key only if a call shows that it is missing, since that walks the whole path.
func inFolder(root rootFolder, key string, call func() error) error {
	if err := call(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := root.MkdirAll(path.Dir(key), folderMode); err != nil {
		return err
	}
	return call()
}

func writeWhole(root rootFolder, key string, content io.Reader) error {
	temporary := temporaryFolder + "/" + rand.Text()
	var out *os.File
	err := inFolder(root, temporary, func() (err error) {
		out, err = root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(temporary) }()
	_, err = io.Copy(out, content)
	if err := cmp.Or(err, out.Sync(), out.Close()); err != nil {
		return err
	}
	// A link never replaces a file. Some network volumes have none, and there two writers can at worst swap whole records.
	if err := inFolder(root, key, func() error { return root.Link(temporary, key) }); err != nil {
		if _, err := root.Lstat(key); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := inFolder(root, key, func() error { return root.Rename(temporary, key) }); errors.Is(err, errors.ErrUnsupported) {
			return errNoRenames.with(err)
		} else if err != nil {
			return err
		}
	}
	if folder, err := root.OpenFile(path.Dir(key), os.O_RDONLY, 0); err == nil {
		_ = folder.Sync() // Not every file system can do this.
		_ = folder.Close()
	}
	return nil
}

func (d *directory) Stat(ctx context.Context, key string) (int64, error) {
	return within(ctx, d, 0, func(root rootFolder) (int64, error) {
		switch info, err := root.Stat(key); {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular():
			return 0, ErrNotFound
		case err != nil:
			return 0, err
		default:
			return info.Size(), nil
		}
	})
}

func (d *directory) Open(ctx context.Context, key string) (File, error) {
	return within(ctx, d, 0, func(root rootFolder) (File, error) {
		info, err := root.Stat(key)
		switch errno, fromSystem := errors.AsType[syscall.Errno](err); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, ErrNotFound
		case fromSystem && errno != syscall.ELOOP: // It may pass, as a stale handle does.
			return nil, err
		case err != nil: // A link leads outside, or in a circle.
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%w: %s is not a plain file", ErrDamaged, key)
		}
		content, err := root.OpenFile(key, os.O_RDONLY, 0)
		if err != nil {
			return nil, err
		}
		return &localFile{ctx, d, content, info.Size()}, nil
	})
}

func (d *directory) Remove(ctx context.Context, key string) error {
	_, err := within(ctx, d, 0, func(root rootFolder) (any, error) { return nil, ignoreMissing(root.Remove(key)) })
	return err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
