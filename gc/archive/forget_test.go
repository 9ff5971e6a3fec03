package archive

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// filesBeneath leaves out the tombstones.
func filesBeneath(t *testing.T, root string) (files []string) {
	t.Helper()
	expect.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(path, tombstonePrefix) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

var ofNightly = Named{"cronjobs.batch", "nightly"}

// saveEveryKindOfFile gives a run some revisions, a scheduler, both notes and a part.
func saveEveryKindOfFile(t *testing.T, a *Archive, id record.Identity, revisions int) {
	t.Helper()
	for revision := 1; revision <= revisions; revision++ {
		madeRun{Identity: id, cronJob: ofNightly.Name}.save(t, a, revision)
	}
	expect.NoError(t, a.NoteDeletion(t.Context(), KeyOf(id), record.Deletion{At: noon}))
	expect.NoError(t, a.store.Put(t.Context(), (&storedRun{key: KeyOf(id)}).notePath(goneExtension), store.Bytes(nil)))
	partOf(t, a, id, "a", withLogs, func(d *draft.Draft) { addLog(d, attemptOf("a", 1, 0), "text") })
}

func forgetRun(t *testing.T, a *Archive, id record.Identity) (Removal, error) {
	return a.Forget(t.Context(), id.Scope(), IDOf(id), ForgetOptions{})
}

func TestForgetTakesAllOfOneObjectAndNothingElse(t *testing.T) {
	for name, change := range map[string]func(*record.Identity){
		"plain":          func(*record.Identity) {},
		"a long name":    func(id *record.Identity) { id.Name = strings.Repeat("n", 200) },
		"cluster-scoped": func(id *record.Identity) { id.Namespace, id.NamespaceUID = "", "" },
	} {
		t.Run(name, func(t *testing.T) {
			root, id := t.TempDir(), identity("x")
			a := inDirectory(t, root)
			id.UID = "12345678-a"
			change(&id)
			for _, differ := range []func(*record.Identity){
				func(other *record.Identity) { other.UID = "87654321" },
				func(other *record.Identity) { other.UID, other.FinishedAt = id.UID+"b", noon.Add(time.Second) },
				func(other *record.Identity) { other.UID, other.Name = "longer", id.Name+"-2" },
				func(other *record.Identity) { other.Namespace, other.NamespaceUID = "ci", "earlier" },
				func(other *record.Identity) { other.Namespace, other.NamespaceUID = "elsewhere", "ns-uid" },
			} {
				other := id
				differ(&other)
				saveEveryKindOfFile(t, a, other, 1)
			}
			others, retried := filesBeneath(t, root), id
			retried.FinishedAt, retried.Outcome = noon.Add(time.Hour), "failed"
			saveEveryKindOfFile(t, a, id, 11)
			saveEveryKindOfFile(t, a, retried, 1)
			expect.NoError(t, os.WriteFile(filepath.Join(root, KeyOf(retried).recordPath()), []byte("damaged"), 0o600))
			all := filesBeneath(t, root)

			want := Removal{UID: id.UID, Parts: 2}
			want.Records = []RemovedRecord{{IDOf(id), noon, 11}, {IDOf(retried), retried.FinishedAt, 1}}
			got, err := a.Forget(t.Context(), id.Scope(), IDOf(id), ForgetOptions{DryRun: true})
			expect.NoError(t, err)
			expect.Equal(t, want, got)
			expect.Equal(t, all, filesBeneath(t, root))
			forgotten, err := a.isForgotten(t.Context(), KeyOf(id))
			expect.NoError(t, err)
			expect.Equal(t, false, forgotten)

			got, err = forgetRun(t, a, retried)
			expect.NoError(t, err)
			want.Begun = true
			expect.Equal(t, want, got)
			expect.Equal(t, others, filesBeneath(t, root))
			_, err = forgetRun(t, a, id)
			expect.Is(t, err, ErrNotFound)
		})
	}
}

func TestForgetARunThatHasOnlyParts(t *testing.T) {
	root, id := t.TempDir(), identity("x")
	a := inDirectory(t, root)
	id.Outcome, id.FinishedAt = "", time.Time{}
	partOf(t, a, id, "a", withLogs, func(*draft.Draft) {})
	otherKind := id
	otherKind.Resource = podResource
	_, err := a.Forget(t.Context(), id.Scope(), IDOf(otherKind), ForgetOptions{UID: id.UID})
	expect.Is(t, err, ErrNotFound)
	_, err = a.Forget(t.Context(), id.Scope(), IDOf(id), ForgetOptions{UID: "another"})
	expect.Is(t, err, ErrNotFound)
	removal, err := a.Forget(t.Context(), id.Scope(), IDOf(id), ForgetOptions{UID: id.UID})
	expect.NoError(t, err)
	expect.Equal(t, 1, removal.Parts)
	expect.Equal(t, []string(nil), filesBeneath(t, root))
}

// The caller may delete Pods, and gives a Job's UID just before that Job gets its first part.
func TestForgetTakesNoPartThatAnotherKindWritesMeanwhile(t *testing.T) {
	root, job := t.TempDir(), identity("x")
	a, pod := inDirectory(t, root), job
	pod.Resource = podResource
	raced := &Archive{store: meddledStore{Store: a.store, put: func(string) error {
		partOf(t, a, job, "a", withLogs, func(*draft.Draft) {})
		return nil
	}}}
	_, err := raced.Forget(t.Context(), job.Scope(), IDOf(pod), ForgetOptions{UID: job.UID})
	expect.Is(t, err, ErrNotFound)
	expect.Equal(t, 1, len(filesBeneath(t, root)))
}

func TestForgetTakesNoStartOfAUIDForTheWhole(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	id.UID = "12345678-a"
	save(t, a, id, nil)
	_, err := a.Forget(t.Context(), id.Scope(), IDOf(id), ForgetOptions{UID: "12345678"})
	expect.Is(t, err, ErrNotFound)
}

type listCounter struct {
	store.Store
	lists *int
}

func (s listCounter) List(ctx context.Context, folder string, options store.ListOptions) iter.Seq2[store.Listed, error] {
	*s.lists++
	return s.Store.List(ctx, folder, options)
}

func TestForgetCostsNoListForEachScheduler(t *testing.T) {
	const schedulers = 40
	root, id, lists := t.TempDir(), identity("x"), 0
	a := inDirectory(t, root)
	for i := range schedulers {
		madeRun{Identity: identity(fmt.Sprint("other-", i)), cronJob: fmt.Sprint("other-", i)}.save(t, a, 1)
	}
	others := filesBeneath(t, root)
	for _, cronJob := range []string{"nightly", strings.Repeat("long", 30)} {
		id.UID += "0"
		madeRun{Identity: id, cronJob: cronJob}.save(t, a, 1)
		lists = 0
		_, err := forgetRun(t, &Archive{store: listCounter{a.store, &lists}}, id)
		expect.NoError(t, err)
		if expect.Equal(t, others, filesBeneath(t, root)); lists >= schedulers {
			t.Errorf("it took %d lists", lists)
		}
	}
}

// yesStore says that it has every file, as a proxy before a store can.
type yesStore struct{ store.Store }

func (yesStore) Stat(context.Context, string) (int64, error) { return 0, nil }

func TestNoRunIsForgottenOnAProxysWord(t *testing.T) {
	a := &Archive{store: yesStore{inDirectory(t, t.TempDir()).store}}
	_, err := a.Save(t.Context(), draftOf(t, identity("x"), withLogs))
	expect.Is(t, err, errNotKept)
}

// foldersOnly stands for rights that name single folders.
type foldersOnly struct{ store.Store }

func (s foldersOnly) Stat(ctx context.Context, key string) (int64, error) {
	if strings.Count(key, "/") < 2 {
		return 0, errBusy
	}
	return s.Store.Stat(ctx, key)
}

func TestTheCheckLooksForATombstone(t *testing.T) {
	_, err := (&Archive{store: foldersOnly{inDirectory(t, t.TempDir()).store}}).Check(t.Context(), CheckOptions{})
	expect.Is(t, err, errBusy)
}

func TestForgetRemovesWhatACrashLeftHalfWritten(t *testing.T) {
	root, id := t.TempDir(), identity("x")
	a, left := inDirectory(t, root), filepath.Join(root, ".tmp", "left")
	save(t, a, id, nil)
	expect.NoError(t, os.WriteFile(left, []byte("the start of a record"), 0o600))
	expect.NoError(t, os.Chtimes(left, time.Time{}, time.Now().Add(-2*time.Hour)))
	_, err := forgetRun(t, a, id)
	expect.NoError(t, err)
	expect.Equal(t, []string(nil), filesBeneath(t, root))
}

// meddledStore calls a function before each write and each erasure, and fails if that does.
type meddledStore struct {
	store.Store
	put, erase func(key string) error
}

func (s meddledStore) Put(ctx context.Context, key string, content *io.SectionReader) error {
	if s.put != nil {
		if err := s.put(key); err != nil {
			return err
		}
	}
	return s.Store.Put(ctx, key, content)
}

func (s meddledStore) Erase(ctx context.Context, key string) error {
	if s.erase != nil {
		if err := s.erase(key); err != nil {
			return err
		}
	}
	return s.Store.Erase(ctx, key)
}

func TestForgetFailsAtEachFileAndIsFinished(t *testing.T) {
	for failing := int32(1); ; failing++ {
		root, id := t.TempDir(), identity("x")
		a := inDirectory(t, root)
		saveEveryKindOfFile(t, a, id, 2)
		_, err := a.Index(t.Context(), id.Scope(), func() bool { return true })
		expect.NoError(t, err)
		var calls atomic.Int32
		removal, err := forgetRun(t, &Archive{store: meddledStore{Store: a.store, erase: func(string) error {
			if calls.Add(1) >= failing {
				return store.ErrLocked
			}
			return nil
		}}}, id)
		if err == nil {
			expect.Equal(t, int32(12), failing) // It has 11 files.
			return
		}
		expect.Is(t, err, store.ErrLocked)
		expect.Equal(t, true, removal.Begun)
		for _, filter := range []Filter{{}, {Resource: id.Resource, Name: id.Name}, {Scheduler: ofNightly}} {
			page, err := a.Find(t.Context(), Query{Filter: filter, Scopes: []record.Scope{id.Scope()}, Limit: 2})
			expect.NoError(t, err)
			expect.Equal(t, 1, len(page.Runs))
		}
		_, err = forgetRun(t, a, id)
		expect.NoError(t, err)
		expect.Equal(t, []string{pathIn(id.Scope(), indexFolder) + "/" + indexedNote}, filesBeneath(t, root))
	}
}

type keepingStore struct{ store.Store }

func (keepingStore) Erase(context.Context, string) error { return nil }

func TestForgetDoesNotBelieveAStoreThatKeepsFiles(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	save(t, a, id, nil)
	_, err := forgetRun(t, &Archive{store: keepingStore{a.store}}, id)
	expect.Is(t, err, store.ErrIgnored)
}

// The run is forgotten just before each of a writer's files in turn.
func TestNoWriterBringsAForgottenRunBack(t *testing.T) {
	id := identity("x")
	for name, write := range map[string]func(*Archive) error{
		"a revision": func(a *Archive) error {
			d := draftOf(t, id, withLogs)
			expect.NoError(t, d.Revise(1, nil, false))
			_, err := a.Save(t.Context(), d)
			return err
		},
		"a part": func(a *Archive) error {
			_, err := a.SavePart(t.Context(), draftOf(t, id, withLogs), "pod", true)
			return err
		},
		"a note": func(a *Archive) error { return a.NoteDeletion(t.Context(), KeyOf(id), record.Deletion{}) },
		"a missing marker": func(a *Archive) error {
			expect.NoError(t, a.store.Remove(t.Context(), KeyOf(id).markerPath()))
			_, err := a.Look(t.Context(), KeyOf(id))
			return err
		},
	} {
		for before := 1; ; before++ {
			root, puts := t.TempDir(), 0
			a := inDirectory(t, root)
			save(t, a, id, nil)
			err := write(&Archive{store: meddledStore{Store: a.store, put: func(string) (err error) {
				if puts++; puts == before {
					_, err = forgetRun(t, a, id)
				}
				return err
			}}})
			if puts < before {
				break
			}
			expect.Is(t, err, ErrForgotten)
			if left := filesBeneath(t, root); len(left) > 0 {
				t.Errorf("%s, before file %d: %v stay", name, before, left)
			}
		}
	}
}

func TestAForgottenRunNeedsNoRecordAndGetsNone(t *testing.T) {
	root, id := t.TempDir(), identity("x")
	a := inDirectory(t, root)
	save(t, a, id, nil)
	zip := filepath.Join(root, KeyOf(id).recordPath())
	content, err := os.ReadFile(zip)
	expect.NoError(t, err)
	_, err = forgetRun(t, a, id)
	expect.NoError(t, err)
	has, err := a.Has(t.Context(), KeyOf(id))
	expect.NoError(t, err)
	expect.Equal(t, true, has)

	retried := id
	retried.FinishedAt = noon.Add(time.Hour)
	_, err = (&Archive{store: meddledStore{Store: a.store, put: func(string) error { return errBusy }}}).
		Save(t.Context(), draftOf(t, retried, withLogs))
	expect.Is(t, err, ErrForgotten)

	expect.NoError(t, os.WriteFile(zip, content, 0o600)) // A writer has crashed before it could look.
	locked := &Archive{store: meddledStore{Store: a.store, erase: func(string) error { return store.ErrLocked }}}
	_, err = locked.Look(t.Context(), KeyOf(id))
	expect.Is(t, err, ErrRemains)
	_, err = a.Look(t.Context(), KeyOf(id))
	expect.Is(t, err, ErrForgotten)
	expect.Equal(t, false, slices.Contains(filesBeneath(t, root), KeyOf(id).recordPath()))
}
