package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// entriesPerCall are read from a folder within one deadline.
const entriesPerCall = 500

// scan calls each for the entries of a folder, in no order. A folder that is missing has none.
func (d *directory) scan(ctx context.Context, folder string, each func(fs.DirEntry)) error {
	opened, err := within(ctx, d, 0, func(root rootFolder) (*os.File, error) {
		if _, err := root.Stat(folder); err != nil { // This also shows that it lies within the root.
			return nil, err
		}
		return os.Open(filepath.Join(d.path, filepath.FromSlash(folder))) // A Root's own ReadDir would stat every entry.
	})
	if err != nil {
		return ignoreMissing(err)
	}
	defer closeSoon(opened)
	for {
		batch, err := callVolume(ctx, d, 0, func() ([]fs.DirEntry, error) { return opened.ReadDir(entriesPerCall) })
		for _, entry := range batch {
			each(entry)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (d *directory) Folders(ctx context.Context, folder string) (names []string, _ error) {
	err := d.scan(ctx, folder, func(entry fs.DirEntry) {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	})
	slices.Sort(names)
	return names, err
}

func (d *directory) List(ctx context.Context, folder string, options ListOptions) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		for after := options.After; ; {
			names, err := d.firstNames(ctx, folder, options.Prefix, after)
			if err != nil {
				yield(Listed{}, err)
				return
			}
			for some := range slices.Chunk(names, entriesPerCall) {
				files, err := d.describe(ctx, folder, some, options.WithTimes)
				if err != nil {
					yield(Listed{}, err)
					return
				}
				for _, one := range files {
					if !yield(one, nil) {
						return
					}
				}
			}
			if len(names) < d.namesAtOnce {
				return
			}
			after = names[len(names)-1]
		}
	}
}

// firstNames returns up to namesAtOnce names of files, sorted.
func (d *directory) firstNames(ctx context.Context, folder, prefix, after string) (names []string, _ error) {
	last := "" // Once it is set, no name beyond it can be among the first.
	trim := func() {
		if slices.Sort(names); len(names) > d.namesAtOnce {
			names = slices.Delete(names, d.namesAtOnce, len(names))
			last = names[len(names)-1]
		}
	}
	err := d.scan(ctx, folder, func(entry fs.DirEntry) {
		if name := entry.Name(); !entry.IsDir() && strings.HasPrefix(name, prefix) && name > after && (last == "" || name < last) {
			if names = append(names, name); len(names) == 2*d.namesAtOnce {
				trim()
			}
		}
	})
	trim()
	return names, err
}

// describe leaves the time zero for a file that has just gone, or that cannot be examined.
func (d *directory) describe(ctx context.Context, folder string, names []string, withTimes bool) ([]Listed, error) {
	return callVolume(ctx, d, 0, func() ([]Listed, error) {
		files := make([]Listed, len(names))
		for i, name := range names {
			if files[i].Name = name; !withTimes {
				continue
			}
			if info, err := os.Lstat(filepath.Join(d.path, filepath.FromSlash(folder), name)); err == nil {
				files[i].Written = info.ModTime()
			}
		}
		return files, nil
	})
}
