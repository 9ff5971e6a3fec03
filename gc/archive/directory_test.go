package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// faultyRoot fails the calls that have an error here.
type faultyRoot struct {
	rootFolder
	stat, link, rename error
}

func (f faultyRoot) Stat(name string) (fs.FileInfo, error) {
	if f.stat != nil {
		return nil, f.stat
	}
	return f.rootFolder.Stat(name)
}

func (f faultyRoot) Link(from, to string) error {
	if f.link != nil {
		return f.link
	}
	return f.rootFolder.Link(from, to)
}

func (f faultyRoot) Rename(from, to string) error {
	if f.rename != nil {
		return f.rename
	}
	return f.rootFolder.Rename(from, to)
}

func faultyDirectory(t *testing.T, faults faultyRoot) *directory {
	d := newDirectory(t.TempDir())
	d.openRoot = func(path string) (rootFolder, error) {
		root, err := os.OpenRoot(path)
		return faultyRoot{root, faults.stat, faults.link, faults.rename}, err
	}
	return d
}

func TestVolumesWithoutLinks(t *testing.T) {
	d := faultyDirectory(t, faultyRoot{link: syscall.EPERM})
	passesCheck(t, &Archive{store: d})
	putText(t, d, "a/b", "first")
	putText(t, d, "a/b", "second")
	text, err := contentOf(t, d, "a/b")
	check(t, err)
	equal(t, "first", text)

	mountpoint := &Archive{store: faultyDirectory(t, faultyRoot{link: syscall.EPERM, rename: syscall.ENOSYS})}
	_, err = mountpoint.Check(t.Context(), CheckOptions{})
	equal(t, string(errNoRenames), Cause(err))
}

func TestAFailureOfTheVolumeIsNoDamage(t *testing.T) {
	_, err := faultyDirectory(t, faultyRoot{stat: syscall.ESTALE}).open(t.Context(), "a/b")
	if !errors.Is(err, syscall.ESTALE) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrNotFound) {
		t.Errorf("a failed stat: %v", err)
	}
	d := newDirectory(t.TempDir())
	putText(t, d, "a/b", "text")
	f, err := d.open(t.Context(), "a/b")
	check(t, errors.Join(err, f.(*localFile).content.Close()))
	_, err = f.ReadAt(make([]byte, 1), 0)
	if _, marked := errors.AsType[storeFailure](err); !marked {
		t.Errorf("a failed read: %v", err)
	}
}

func TestAVolumeThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, back := newDirectory(t.TempDir()), make(chan struct{})
		var stuck atomic.Int32
		d.openRoot = func(path string) (rootFolder, error) {
			stuck.Add(1)
			<-back
			return os.OpenRoot(path)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		started := time.Now()
		_, err := d.stat(ctx, "a/b")
		is(t, err, context.DeadlineExceeded)
		equal(t, time.Second, time.Since(started))

		var callers sync.WaitGroup
		for range callsAtOnce {
			for _, call := range storeCalls(t, d) {
				callers.Go(func() { is(t, call(), errSlow) })
			}
		}
		callers.Wait()
		equal(t, int32(callsAtOnce), stuck.Load())
		_, err = (&Archive{store: d}).Check(t.Context(), CheckOptions{})
		is(t, err, errSlow)

		close(back)
		synctest.Wait()
		passesCheck(t, &Archive{store: d})
	})
}

func TestADirectoryIsCreatedOnlyOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "archive")
	a := &Archive{store: newDirectory(path)}
	passesCheck(t, a)
	check(t, os.RemoveAll(path))
	_, err := a.Check(t.Context(), CheckOptions{})
	is(t, err, errNoDirectory)
}

func TestTheCheckRemovesWhatACrashHasLeft(t *testing.T) {
	d := newDirectory(t.TempDir())
	longAgo := time.Now().Add(-2 * time.Hour)
	for _, folder := range []string{temporaryFolder, checkFolder} {
		putText(t, d, folder+"/old", "")
		putText(t, d, folder+"/new", "")
		check(t, os.Chtimes(filepath.Join(d.path, folder, "old"), longAgo, longAgo))
	}
	passesCheck(t, &Archive{store: d})
	filesAre(t, d.path, []string{temporaryFolder + "/new", checkFolder + "/new"})
}

func TestAFolderIsListedInSeveralPasses(t *testing.T) {
	d := newDirectory(t.TempDir())
	var want []string
	for i := range 24 {
		want = append(want, fmt.Sprintf("%02d", i))
		check(t, os.WriteFile(filepath.Join(d.path, want[i]), nil, 0o600))
	}
	for _, d.namesAtOnce = range []int{1, 4, 7, 20, 100} {
		var got []string
		for one, err := range d.list(t.Context(), ".", listOptions{after: "03"}) {
			check(t, err)
			got = append(got, one.name)
		}
		equal(t, want[4:], got)
	}
}
