package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// world is a directory and the cluster that its records are of. Rounds remove what is from before noon.
type world struct {
	*Archive
	t                 *testing.T
	root              string
	existing          []string // UIDs of objects
	absent, uncovered []string // names of namespaces
	doubt             error
	asked             []Subject
}

var (
	longAgo   = noon.Add(-time.Hour)
	afternoon = noon.Add(time.Hour)
)

func newWorld(t *testing.T) *world {
	root := t.TempDir()
	return &world{Archive: inDirectory(t, root), t: t, root: root}
}

func (w *world) Covers(namespace string) bool { return !slices.Contains(w.uncovered, namespace) }

func (w *world) HasNamespace(_ context.Context, scope record.Scope) (bool, error) {
	return !slices.Contains(w.absent, scope.Namespace), nil
}

func (w *world) HasObject(_ context.Context, object Subject) (bool, error) {
	w.asked = append(w.asked, object)
	return slices.Contains(w.existing, object.UID), w.doubt
}

// write makes empty files, or dates those that are there, and returns their keys.
func (w *world) write(at time.Time, keys ...string) []string {
	w.t.Helper()
	for _, key := range keys {
		expect.NoError(w.t, w.store.Put(w.t.Context(), key, store.Bytes(nil)))
		expect.NoError(w.t, os.Chtimes(filepath.Join(w.root, key), at, at))
	}
	return keys
}

func (w *world) record(key Key, at time.Time) []string {
	return w.write(at, key.markerPath(), key.recordPath())
}

func (w *world) deleted(key Key, at time.Time) []string {
	return append(w.record(key, at), w.write(at, key.deletionPath())...)
}

func (w *world) round(wantRemoved int, wantLeft ...[]string) {
	w.t.Helper()
	expired, err := w.Expire(w.t.Context(), noon, w, always)
	expect.NoError(w.t, err)
	expect.Equal(w.t, wantRemoved, expired.Records)
	filesAre(w.t, w.root, slices.Concat(wantLeft...))
}

func filesAre(t *testing.T, root string, want []string) {
	t.Helper()
	var got []string
	expect.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, path)
		}
		return err
	}))
	expect.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

func always() bool { return true }

func keyIn(namespace, name string) Key {
	id := identity(name)
	id.Namespace = namespace
	return KeyOf(id)
}

func gonePath(key Key) string { return (&storedRun{key: key}).notePath(goneExtension) }

func TestExpiryCountsFromTheLaterOfWriteAndDeletion(t *testing.T) {
	w := newWorld(t)
	w.deleted(keyIn("ci", "old"), noon.Add(-time.Second))
	w.deleted(keyIn("", "cluster-scoped"), longAgo)
	late, revised, whole := keyIn("ci", "deleted-late"), keyIn("ci", "revised-late"), keyIn("ci", "revised")
	w.deleted(whole, longAgo)
	for revision := 2; revision <= 11; revision++ {
		w.record(whole.withRevision(revision), longAgo)
	}
	w.round(3, w.deleted(keyIn("ci", "just-in-time"), noon), w.record(late, longAgo), w.write(afternoon, late.deletionPath()),
		w.deleted(revised, longAgo), w.record(revised.withRevision(2), afternoon))
}

func TestARecordStaysWhileItsObjectMayExist(t *testing.T) {
	w := newWorld(t)
	held, terminating := keyIn("ci", "held"), keyIn("ci", "terminating")
	w.existing = []string{held.uid, terminating.uid}
	ofHeld, ofTerminating := w.record(held, longAgo), w.deleted(terminating, longAgo)
	w.round(0, ofHeld, ofTerminating)

	w.existing, w.doubt = nil, errors.New("the watch is down")
	w.round(0, ofHeld, ofTerminating)

	w.doubt = nil
	w.round(1, ofHeld, []string{gonePath(held)})
	w.round(0, ofHeld, w.write(afternoon, gonePath(held)))

	w.write(longAgo, gonePath(held))
	w.existing = []string{held.uid}
	w.round(0, ofHeld)

	w.write(longAgo, gonePath(held))
	w.existing = nil
	w.round(1)
}

func TestAShortenedNameIsReadFromTheRecord(t *testing.T) {
	w := newWorld(t)
	readable, damaged := identity(strings.Repeat("a", 200)), identity(strings.Repeat("b", 200))
	readable.UID, damaged.UID = "a", "b"
	save(t, w.Archive, readable, nil)
	w.record(KeyOf(damaged), longAgo)
	_, err := w.Expire(t.Context(), noon, w, always)
	expect.NoError(t, err)
	expect.Equal(t, []Subject{{"jobs.batch", "ci", "a", readable.Name, false}, {"jobs.batch", "ci", "b", "", false}}, w.asked)
}

func TestExpiryLeavesWhatIsNotItsOwn(t *testing.T) {
	w := newWorld(t)
	w.uncovered = []string{"theirs"}
	key := keyIn("ci", "old")
	w.deleted(key, longAgo)
	records := pathIn(key.scope, runsFolder) + "/jobs.batch/"
	w.round(1, w.deleted(keyIn("theirs", "old"), longAgo), w.write(longAgo, formatFolder+"/README",
		pathIn(key.scope, byTimeFolder)+"/notes",
		records+"backup.zip", key.recordPath()+".bak", records+key.baseName(), records+key.baseName()+".json"))
}

func TestANamespaceThatIsNotInTheCluster(t *testing.T) {
	w := newWorld(t)
	w.absent = []string{"ci"}
	key := keyIn("ci", "old")
	note := pathIn(key.scope, deletedFolder) + "/" + namespaceGone
	old := slices.Concat(w.deleted(key, longAgo), w.record(keyIn("ci", "never-noted"), longAgo))
	w.round(0, old, []string{note})
	w.round(0, old, w.write(afternoon, note))

	// Another cluster has it, as a write shows, and its daemon takes the note back.
	recent := w.record(keyIn("ci", "recent"), afternoon)
	w.round(0, old, recent, w.write(longAgo, note))
	w.absent, w.existing = nil, []string{key.uid, "uid-never-noted", "uid-recent"}
	w.round(0, old, recent)

	w.absent = []string{"ci"}
	w.write(longAgo, append(recent, note)...)
	w.round(3)
	w.round(0)
}

func TestMarkersAndNotesWithoutARecordGo(t *testing.T) {
	w := newWorld(t)
	old, recent := keyIn("ci", "old"), keyIn("ci", "recent")
	w.write(longAgo, old.markerPath(), old.deletionPath(), gonePath(old))
	w.round(0, w.write(afternoon, recent.markerPath(), recent.deletionPath()))
}

func TestARoundThatIsStoppedIsFinishedByTheNext(t *testing.T) {
	key := keyIn("ci", "old")
	second := key.withRevision(2)
	order := []string{key.markerPath(), second.markerPath(), key.recordPath(), second.recordPath(), key.deletionPath()}
	for allowed := range order {
		w, asked := newWorld(t), 0
		w.write(longAgo, order...)
		first, err := w.Expire(t.Context(), noon, w, func() bool {
			asked++
			return asked != allowed+1
		})
		expect.NoError(t, err)
		filesAre(t, w.root, order[allowed:])
		w.round(1 - first.Records)
	}
}

var errBusy = errors.New("the store is busy")

// failingStore fails to remove the files, and to list the folders, that have a text in their keys.
type failingStore struct {
	store.Store
	text string
	err  error
}

func (s failingStore) Remove(ctx context.Context, key string) error {
	if strings.Contains(key, s.text) {
		return s.err
	}
	return s.Store.Remove(ctx, key)
}

func (s failingStore) List(ctx context.Context, folder string, options store.ListOptions) iter.Seq2[store.Listed, error] {
	if strings.Contains(folder, s.text) {
		return func(yield func(store.Listed, error) bool) { yield(store.Listed{}, s.err) }
	}
	return s.Store.List(ctx, folder, options)
}

func TestAFailureKeepsOnlyWhatItConcerns(t *testing.T) {
	stuck := keyIn("a", "stuck")
	for name, tc := range map[string]struct {
		failingStore
		neighbourStays bool
	}{
		"a locked marker":      {failingStore{text: stuck.markerName(), err: store.ErrLocked}, false},
		"a failed removal":     {failingStore{text: stuck.markerName(), err: errBusy}, true},
		"no list of the notes": {failingStore{text: pathIn(stuck.scope, deletedFolder) + "/", err: errBusy}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			left := w.deleted(stuck, longAgo)
			if neighbour := w.deleted(keyIn("a", "then"), longAgo); tc.neighbourStays {
				left = append(left, neighbour...)
			}
			w.deleted(keyIn("b", "elsewhere"), longAgo)
			tc.Store = w.store
			w.store = tc.failingStore
			_, err := w.Expire(t.Context(), noon, w, always)
			expect.Is(t, err, tc.err)
			filesAre(t, w.root, left)
		})
	}
}

type fullStore struct{ store.Store }

func (fullStore) Put(context.Context, string, *io.SectionReader) error { return store.ErrFull }

func TestAFullStoreIsStillCleared(t *testing.T) {
	w := newWorld(t)
	left := w.record(keyIn("ci", "never-noted"), longAgo)
	w.deleted(keyIn("ci", "old"), longAgo)
	w.store = fullStore{w.store}
	_, err := w.Expire(t.Context(), noon, w, always)
	expect.Is(t, err, store.ErrFull)
	filesAre(t, w.root, left)
}

func TestRunsAreRemovedInBatches(t *testing.T) {
	w := newWorld(t)
	for i := range 5 {
		w.deleted(keyIn("ci", fmt.Sprint("old-", i)), longAgo)
	}
	kept := w.deleted(keyIn("ci", "old-2-not"), afternoon)
	expired, err := (&expiry{archive: w.Archive, cluster: w, proceed: always, before: noon, batchSize: 2}).run(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, 5, expired.Records)
	filesAre(t, w.root, kept)
}

// hugeStore makes up the lists of a million deleted runs, of which every fiftieth is old. It notes the peak of the live heap.
type hugeStore struct {
	store.Store
	peak uint64
}

func (*hugeStore) Folders(_ context.Context, folder string) ([]string, error) {
	return [][]string{{"ci"}, {"ns-uid"}, nil, {"jobs.batch"}}[strings.Count(folder, "/")], nil
}

func (*hugeStore) Remove(context.Context, string) error { return nil }

func (s *hugeStore) List(_ context.Context, folder string, options store.ListOptions) iter.Seq2[store.Listed, error] {
	return func(yield func(store.Listed, error) bool) {
		for i := 0; i < 1_000_000 && options.Prefix == ""; i++ {
			key := Key{resource: "jobs.batch", name: fmt.Sprintf("job-%07d", i), uid: strings.Repeat("u", 36), outcome: "failed"}
			one := store.Listed{Name: key.markerName(), Written: afternoon}
			if strings.Contains(folder, "/"+runsFolder+"/") {
				one.Name = key.baseName() + ".zip"
			} else if strings.Contains(folder, "/"+deletedFolder+"/") {
				one.Name = key.baseName() + ".json"
			}
			if i%50 == 0 {
				one.Written = longAgo
			}
			if i%100_000 == 99_999 {
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				s.peak = max(s.peak, memory.HeapAlloc)
			}
			if !yield(one, nil) {
				return
			}
		}
	}
}

func BenchmarkExpiryOfAMillionRecords(b *testing.B) {
	s := &hugeStore{}
	for b.Loop() {
		if expired, err := (&Archive{store: s}).Expire(b.Context(), noon, &world{}, always); err != nil || expired.Records != 20_000 {
			b.Fatal(expired, err)
		}
	}
	b.ReportMetric(float64(s.peak)/(1<<20), "peak-MiB")
}
