package store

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

	"github.com/ttlgc/ttlgc/gc/expect"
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
	passesCheck(t, d)
	putText(t, d, "a/b", "first")
	putText(t, d, "a/b", "second")
	text, err := contentOf(t, d, "a/b")
	expect.NoError(t, err)
	expect.Equal(t, "first", text)

	mountpoint := faultyDirectory(t, faultyRoot{link: syscall.EPERM, rename: syscall.ENOSYS})
	_, err = checkOnce(t, mountpoint)
	expect.Equal(t, string(errNoRenames), Cause(err))
}

func TestAFailureOfTheVolumeIsNoDamage(t *testing.T) {
	_, err := faultyDirectory(t, faultyRoot{stat: syscall.ESTALE}).Open(t.Context(), "a/b")
	if !errors.Is(err, syscall.ESTALE) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrNotFound) {
		t.Errorf("a failed stat: %v", err)
	}
	d := newDirectory(t.TempDir())
	putText(t, d, "a/b", "text")
	f, err := d.Open(t.Context(), "a/b")
	expect.NoError(t, errors.Join(err, f.(*localFile).content.Close()))
	_, err = f.ReadAt(make([]byte, 1), 0)
	if _, marked := errors.AsType[ReadFailure](err); !marked {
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
		_, err := d.Stat(ctx, "a/b")
		expect.Is(t, err, context.DeadlineExceeded)
		expect.Equal(t, time.Second, time.Since(started))

		var callers sync.WaitGroup
		for range callsAtOnce {
			for _, call := range storeCalls(t, d) {
				callers.Go(func() { expect.Is(t, call(), ErrSlow) })
			}
		}
		callers.Wait()
		expect.Equal(t, int32(callsAtOnce), stuck.Load())
		_, err = checkOnce(t, d)
		expect.Is(t, err, ErrSlow)

		close(back)
		synctest.Wait()
		passesCheck(t, d)
	})
}

func TestADirectoryIsCreatedOnlyOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "archive")
	s := newDirectory(path)
	passesCheck(t, s)
	expect.NoError(t, os.RemoveAll(path))
	_, err := checkOnce(t, s)
	expect.Is(t, err, errNoDirectory)
}

func TestTheCheckRemovesWhatACrashHasLeft(t *testing.T) {
	d := newDirectory(t.TempDir())
	longAgo := time.Now().Add(-2 * time.Hour)
	for _, folder := range []string{temporaryFolder, checkFolder} {
		putText(t, d, folder+"/old", "")
		putText(t, d, folder+"/new", "")
		expect.NoError(t, os.Chtimes(filepath.Join(d.path, folder, "old"), longAgo, longAgo))
	}
	passesCheck(t, d)
	filesAre(t, d.path, []string{temporaryFolder + "/new", checkFolder + "/new"})
}

func TestAFolderIsListedInSeveralPasses(t *testing.T) {
	d := newDirectory(t.TempDir())
	var want []string
	for i := range 24 {
		want = append(want, fmt.Sprintf("%02d", i))
		expect.NoError(t, os.WriteFile(filepath.Join(d.path, want[i]), nil, 0o600))
	}
	for _, d.namesAtOnce = range []int{1, 4, 7, 20, 100} {
		var got []string
		for one, err := range d.List(t.Context(), ".", ListOptions{After: "03"}) {
			expect.NoError(t, err)
			got = append(got, one.Name)
		}
		expect.Equal(t, want[4:], got)
	}
}
