package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	// temporaryFolder lies beside the format's, so that no reader comes upon a file that is half written.
	temporaryFolder = ".tmp"
	folderMode      = 0o750
	fileMode        = 0o640
)

// directory is the path of a store. Each call opens it anew as an os.Root, which no key or link can lead out of.
// So a volume that has gone away is a failure, and is not silently replaced by an empty folder.
type directory string

func openDirectory(u *url.URL) (store, error) {
	if u.Host != "" && u.Host != "localhost" || !path.IsAbs(u.Path) || u.RawQuery != "" {
		return nil, errors.New("a directory is written file:///PATH, with three slashes, an absolute path and no options")
	}
	if runtime.GOOS == "windows" { // The URL is then like file:///C:/archive.
		return directory(filepath.FromSlash(strings.TrimPrefix(u.Path, "/"))), nil
	}
	return directory(u.Path), nil
}

func (d directory) within(work func(*os.Root) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return fmt.Errorf("the archive's directory: %s", err.Error()) // If wrapped, it would pass for a missing record.
	}
	defer root.Close()
	return work(root)
}

func (d directory) tidy() error {
	const abandonedAfter = time.Hour // Another replica may be writing a newer one.
	if err := os.MkdirAll(string(d), folderMode); err != nil {
		return err
	}
	for one, err := range d.list(context.Background(), temporaryFolder, listOptions{withTimes: true}) {
		if err == nil && time.Since(one.written) > abandonedAfter {
			err = d.remove(context.Background(), temporaryFolder+"/"+one.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d directory) put(_ context.Context, key string, content *io.SectionReader) error {
	return d.within(func(root *os.Root) error {
		if err := cmp.Or(root.MkdirAll(path.Dir(key), folderMode), root.MkdirAll(temporaryFolder, folderMode)); err != nil {
			return err
		}
		temporary := temporaryFolder + "/" + rand.Text()
		out, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		if err != nil {
			return err
		}
		defer func() { _ = root.Remove(temporary) }()
		_, err = io.Copy(out, content)
		if err := cmp.Or(err, out.Sync(), out.Close()); err != nil {
			return err
		}
		// A link never replaces a file. Some network volumes have none, and there two writers can at worst swap whole records.
		if err := root.Link(temporary, key); err != nil {
			if _, err := root.Lstat(key); err == nil {
				return nil
			}
			if err := root.Rename(temporary, key); err != nil {
				return err
			}
		}
		if folder, err := root.Open(path.Dir(key)); err == nil {
			_ = folder.Sync() // Not every file system can do this.
			_ = folder.Close()
		}
		return nil
	})
}

func (d directory) stat(_ context.Context, key string) (size int64, _ error) {
	err := d.within(func(root *os.Root) error {
		info, err := root.Stat(key)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular():
			return ErrNotFound
		case err == nil:
			size = info.Size()
		}
		return err
	})
	return size, err
}

type localFile struct {
	*os.File
	length int64
}

func (f localFile) size() int64 { return f.length }

func (d directory) open(_ context.Context, key string) (opened file, _ error) {
	err := d.within(func(root *os.Root) error {
		info, err := root.Stat(key)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return ErrNotFound
		case err != nil: // One cause is a link that leads outside.
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		case !info.Mode().IsRegular():
			return fmt.Errorf("%w: %s is not a plain file", ErrDamaged, key)
		}
		content, err := root.Open(key)
		opened = localFile{content, info.Size()}
		return err
	})
	return opened, err
}

// entries returns the entries of a folder that pass a test, sorted by name. A folder that is missing has none.
func (d directory) entries(folder string, keep func(fs.DirEntry) bool) (names []string, _ error) {
	err := d.within(func(root *os.Root) error {
		if _, err := root.Stat(folder); err != nil { // This also shows that it lies within the root.
			return ignoreMissing(err)
		}
		// A Root's own ReadDir would stat every entry.
		opened, err := os.Open(filepath.Join(string(d), filepath.FromSlash(folder)))
		if err != nil {
			return err
		}
		defer opened.Close()
		for {
			batch, err := opened.ReadDir(1000)
			for _, entry := range batch {
				if keep(entry) {
					names = append(names, entry.Name())
				}
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	slices.Sort(names)
	return names, err
}

func (d directory) list(ctx context.Context, folder string, options listOptions) iter.Seq2[listed, error] {
	return func(yield func(listed, error) bool) {
		names, err := d.entries(folder, func(entry fs.DirEntry) bool {
			return !entry.IsDir() && strings.HasPrefix(entry.Name(), options.prefix) && entry.Name() > options.after
		})
		for _, name := range names {
			one := listed{name: name}
			if options.withTimes {
				if info, err := os.Lstat(filepath.Join(string(d), filepath.FromSlash(folder), name)); err == nil {
					one.written = info.ModTime()
				}
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				break
			}
			if !yield(one, nil) {
				return
			}
		}
		if err != nil {
			yield(listed{}, err)
		}
	}
}

func (d directory) folders(_ context.Context, folder string) ([]string, error) {
	return d.entries(folder, fs.DirEntry.IsDir)
}

func (d directory) remove(_ context.Context, key string) error {
	return d.within(func(root *os.Root) error { return ignoreMissing(root.Remove(key)) })
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
