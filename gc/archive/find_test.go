package archive

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

const cronJobs = "cronjobs.batch"

// madeRun is what a test knows of a record.
type madeRun struct {
	record.Identity
	labels       map[string]string
	cronJob, pod string
}

func (r madeRun) save(t *testing.T, a *Archive, revision int) {
	t.Helper()
	obj, pod, d := &unstructured.Unstructured{}, &unstructured.Unstructured{}, draft.New(r.Identity, draft.Contents{}, noon)
	defer d.Discard()
	obj.SetName(r.Name)
	obj.SetUID(types.UID(r.UID))
	obj.SetLabels(r.labels)
	if r.cronJob != "" {
		obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "CronJob", Name: r.cronJob}})
	}
	d.AddObject(r.Resource, obj, true)
	if r.pod != "" {
		pod.SetName(r.pod)
		pod.SetUID("of-the-pod")
		d.AddObject(podResource, pod, true)
	}
	expect.NoError(t, d.Revise(revision-1, nil, false))
	_, err := a.Save(t.Context(), d)
	expect.NoError(t, err)
}

// isSelectedBy shares no code with the search.
func (r madeRun) isSelectedBy(f Filter) bool {
	like := func(pattern, name string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched || pattern == ""
	}
	return like(f.Resource, r.Resource) && like(f.Name, r.Name) && like(f.Outcome, r.Outcome) &&
		!r.FinishedAt.Before(f.Since) && (f.Before.IsZero() || r.FinishedAt.Before(f.Before)) && f.Labels.Matches(labels.Set(r.labels)) &&
		(f.Scheduler.Resource == "" || r.cronJob != "" && r.Resource == jobResource && like(f.Scheduler.Name, r.cronJob)) &&
		(f.Descendant.Resource == "" || r.pod != "" && like(f.Descendant.Name, r.pod))
}

// unindex leaves a run as an older release would have written it.
func unindex(t *testing.T, a *Archive, key Key) {
	t.Helper()
	files, err := a.indexFilesOf(t.Context(), key)
	expect.NoError(t, err)
	for _, file := range files {
		expect.NoError(t, a.store.Remove(t.Context(), file))
	}
}

func findAll(t *testing.T, a *Archive, query Query) (found []record.Identity, warnings []string) {
	t.Helper()
	for more := true; more; more = query.After != "" {
		page, err := a.Find(t.Context(), query)
		if expect.NoError(t, err); len(page.Runs) > query.Limit || page.Next != "" && query.Patience == 0 && len(page.Runs) < query.Limit {
			t.Fatalf("%+v: a page of %d", query, len(page.Runs))
		}
		for _, run := range page.Runs {
			found = append(found, run.Identity)
		}
		query.After, warnings = page.Next, append(warnings, page.Warnings...)
	}
	return found, warnings
}

func TestPagesAgreeWithSorting(t *testing.T) {
	a, random := inDirectory(t, t.TempDir()), rand.New(rand.NewPCG(31, 32))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	hour := func(most int) time.Time { return noon.Add(time.Duration(random.IntN(most)) * time.Hour) }
	long, scopes := strings.Repeat("x", 120), []record.Scope{{Namespace: "a", UID: "uid"}, {Namespace: "a-b", UID: "uid"}}
	var all []madeRun
	for i := range 70 {
		run := madeRun{record.Identity{
			Resource: pick(podResource, jobResource, jobResource), Namespace: pick("a", "a-b"), NamespaceUID: "uid",
			Name: pick("x", "x-1", "x.y", "y", long+"a", long+"b"), UID: fmt.Sprint("u", i),
			Outcome: pick("succeeded", "failed"), FinishedAt: hour(8),
		}, map[string]string{pick("team", "app"): pick("a", "b", "")}, pick("", "night", "nightly"), pick("", "p", "p-1", "q")}
		for revision := range 1 + i%3*(i%5) {
			run.save(t, a, revision+1)
		}
		if all = append(all, run); i%3 == 0 {
			unindex(t, a, KeyOf(run.Identity))
		}
	}
	expect.NoError(t, a.store.Remove(t.Context(), KeyOf(all[0].Identity).recordPath())) // It has expired, but its marker has not yet.
	all = all[1:]
	slices.SortFunc(all, func(a, b madeRun) int {
		return strings.Compare(KeyOf(a.Identity).position(), KeyOf(b.Identity).position())
	})
	for round := range 200 {
		if round == 100 {
			for _, scope := range scopes {
				_, err := a.Index(t.Context(), scope, always)
				expect.NoError(t, err)
			}
		}
		filter := Filter{Resource: pick("", podResource, jobResource), Outcome: pick("", "", "failed"), Since: hour(3)}
		filter.Labels, _ = labels.Parse(pick("", "", "", "team=a", "team", "!team", "app in (a,b)", "team!=a", "team=,!app"))
		switch pick("", "name", "scheduler", "descendant") {
		case "name":
			filter.Resource, filter.Name = jobResource, pick("x", "x*", "x-*", "*", long+"a", long+"*", long+"b*")
		case "scheduler":
			filter.Scheduler = Named{cronJobs, pick("", "night", "nightly", "night*", "day")}
		case "descendant":
			filter.Descendant = Named{podResource, pick("p", "p*", "q", "x")}
		}
		if random.IntN(2) == 0 {
			filter.Before = hour(6).Add(3 * time.Hour)
		}
		var want []record.Identity
		for _, run := range all {
			if run.isSelectedBy(filter) {
				want = append(want, run.Identity)
			}
		}
		got, _ := findAll(t, a, Query{Filter: filter, Scopes: scopes, Limit: 1 + random.IntN(9), Patience: time.Duration(random.IntN(2))})
		if !slices.Equal(want, got) {
			t.Fatalf("round %d, %+v:\ngot  %v\nwant %v", round, filter, got, want)
		}
	}
}

// countingStore counts the records that are opened, and the lists.
type countingStore struct {
	store.Store
	opened, listed atomic.Int64
}

func (s *countingStore) List(ctx context.Context, folder string, options store.ListOptions) iter.Seq2[store.Listed, error] {
	s.listed.Add(1)
	return s.Store.List(ctx, folder, options)
}

func (s *countingStore) Open(ctx context.Context, key string) (store.File, error) {
	if strings.HasSuffix(key, ".zip") {
		s.opened.Add(1)
	}
	return s.Store.Open(ctx, key)
}

func numberedRuns(t *testing.T, a *Archive, count int) (all []madeRun) {
	t.Helper()
	for i := range count {
		n := fmt.Sprint(i)
		run := madeRun{identity("run-" + n), map[string]string{"n": n}, "cron-" + n, "pod-" + n}
		run.FinishedAt = noon.Add(time.Duration(i/3) * time.Second)
		run.save(t, a, 1)
		all = append(all, run)
	}
	return all
}

func TestTheIndexSparesOpeningRecords(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	all, counting := numberedRuns(t, a, 30), &countingStore{Store: a.store}
	scope := all[0].Scope()
	a.store = counting
	opens := func(want int64) {
		t.Helper()
		for _, filter := range []Filter{
			{Labels: labels.Set{"n": "7"}.AsSelector()}, {Scheduler: Named{cronJobs, "cron-7"}}, {Descendant: Named{podResource, "pod-7"}},
		} {
			counting.opened.Store(0)
			found, _ := findAll(t, a, Query{Filter: filter, Scopes: []record.Scope{scope}, Limit: 50})
			expect.Equal(t, []record.Identity{all[7].Identity}, found)
			expect.Equal(t, want, counting.opened.Load())
		}
	}
	index := func(want int) {
		t.Helper()
		added, err := a.Index(t.Context(), scope, always)
		expect.NoError(t, err)
		expect.Equal(t, want, added)
	}
	opens(1)
	for _, run := range all[5:10] {
		unindex(t, a, KeyOf(run.Identity))
	}
	opens(5)
	index(5)
	index(0)
	opens(1)

	// After a rollback, an older release adds records to an index that calls itself complete.
	all[7].FinishedAt, all[7].UID, all[7].cronJob = afternoon, "later", "cron-8"
	all[7].save(t, a, 1)
	unindex(t, a, KeyOf(all[7].Identity))
	found, _ := findAll(t, a, Query{Filter: Filter{Scheduler: Named{cronJobs, "cron-8"}}, Scopes: []record.Scope{scope}, Limit: 50})
	expect.Equal(t, []record.Identity{all[7].Identity, all[8].Identity}, found)
}

func TestARecordThatCannotBeReadIsNotPassedOverInSilence(t *testing.T) {
	root := t.TempDir()
	a := inDirectory(t, root)
	all := numberedRuns(t, a, 3)
	query := Query{Scopes: []record.Scope{all[0].Scope()}, Limit: 9}
	_, err := a.Index(t.Context(), all[0].Scope(), always)
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(filepath.Join(root, KeyOf(all[1].Identity).recordPath()), []byte("no ZIP"), 0o600))

	query.Filter = Filter{Scheduler: Named{cronJobs, "cron-1"}}
	found, _ := findAll(t, a, query)
	expect.Equal(t, []record.Identity{all[1].Identity}, found)

	query.Filter = Filter{Labels: labels.Set{"n": "1"}.AsSelector()}
	found, warnings := findAll(t, a, query)
	if len(found) > 0 || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "jobs.batch/run-1 may match too") {
		t.Errorf("got %v and %q", found, warnings)
	}
}

// Even the place where a page ends would show which run had such a Pod.
func TestADescendantIsFoundOnlyByThoseWhoMaySeeIt(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	page, err := a.Find(t.Context(), Query{
		Filter: Filter{Descendant: Named{podResource, "pod-*"}}, Scopes: []record.Scope{numberedRuns(t, a, 3)[0].Scope()}, Limit: 1,
		Patience: time.Nanosecond, Visible: func(_, resource string) bool { return resource != podResource },
	})
	expect.NoError(t, err)
	expect.Equal(t, Page{}, page)
}

func TestASchedulersRunsAreAllFoundWhileTheIndexCatchesUp(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	all := numberedRuns(t, a, 9)
	scope := all[0].Scope()
	_, err := a.Index(t.Context(), scope, always)
	expect.NoError(t, err)
	for _, run := range all[:6] { // An older release wrote these during a rollback, and today's has saved the others since.
		unindex(t, a, KeyOf(run.Identity))
	}
	findsAll := func() bool {
		found, _ := findAll(t, a, Query{Filter: Filter{Scheduler: Named{Resource: cronJobs}}, Scopes: []record.Scope{scope}, Limit: 50})
		expect.Equal(t, len(all), len(found))
		return true
	}
	added, err := a.Index(t.Context(), scope, findsAll)
	expect.NoError(t, err)
	expect.Equal(t, 6, added)
}

func TestARunThatTwoSchedulersHaveOwnedComesOnce(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	run := numberedRuns(t, a, 1)[0]
	run.cronJob = "another"
	run.save(t, a, 2)
	_, err := a.Index(t.Context(), run.Scope(), always)
	expect.NoError(t, err)
	query := Query{Filter: Filter{Scheduler: Named{Resource: cronJobs}}, Scopes: []record.Scope{run.Scope()}, Limit: 9}
	page, err := a.Find(t.Context(), query)
	if expect.NoError(t, err); len(page.Runs) != 1 || page.Runs[0].Revision != 2 {
		t.Errorf("got %+v", page.Runs)
	}
}

func TestAReleasedRecordIsFoundByWhatItsManifestSays(t *testing.T) {
	a := inDirectory(t, "testdata/version1")
	scopes, err := a.Scopes(t.Context(), "default")
	expect.NoError(t, err)
	for want, filters := range [][]Filter{
		{{Labels: labels.Set{"job-name": "daily"}.AsSelector()}, {Scheduler: Named{cronJobs, "nightly"}}},
		{{Labels: labels.Set{"job-name": "nightly"}.AsSelector()}, {Descendant: Named{podResource, "nightly-pod"}}},
	} {
		for _, filter := range filters {
			found, _ := findAll(t, a, Query{Filter: filter, Scopes: scopes, Limit: 9})
			expect.Equal(t, want, len(found))
		}
	}
}

func TestARevisionKeepsTheSchedulerOfARunThatWasOrphaned(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	run := numberedRuns(t, a, 1)[0]
	stored, err := a.Look(t.Context(), KeyOf(run.Identity))
	expect.NoError(t, err)
	defer stored.Close()
	save(t, a, run.Identity, func(d *draft.Draft) { expect.NoError(t, stored.AddTo(d)) })
	revised, err := a.Get(t.Context(), run.Scope(), IDOf(run.Identity))
	expect.NoError(t, err)
	expect.Equal(t, []any{2, &record.Scheduler{Resource: cronJobs, Kind: "CronJob", Name: "cron-0"}},
		[]any{revised.Revision, revised.Scheduler})
}

// Entries are stored, so the same words must give the same name for good.
func TestAnIndexEntryIsAsTheManualSays(t *testing.T) {
	id := identity("a")
	entry := indexEntryOf(KeyOf(id), &record.Record{
		Identity: id, Labels: map[string]string{"team": "data"}, Scheduler: &record.Scheduler{Resource: cronJobs, Name: "nightly"},
		Objects: []record.Object{{Resource: jobResource, Name: "a", UID: id.UID}, {Resource: podResource, Name: "a-1"}},
	})
	expect.Equal(t, "251508801599_uid-a_1_aiuaeabmkkeyiarq_ocaaeaeriiaabiaa", entry.name())
	expect.Equal(t, "by-scheduler/cronjobs.batch_nightly", schedulerFolder(cronJobs, "nightly"))
	longestUID := segment.UID(strings.Repeat("u", 255))
	longest := indexEntry{indexKey{0, longestUID, mostRevisions}, make(bloom, largestBloom), make(bloom, largestBloom)}
	if len(longest.name()) > 255 {
		t.Errorf("a name can have %d bytes", len(longest.name()))
	}
}

func TestExpiryTakesTheIndexWithTheRecords(t *testing.T) {
	w := newWorld(t)
	all := numberedRuns(t, w.Archive, 3)
	deleted, removedByAnother, kept := all[0], all[1], all[2]
	deleted.save(t, w.Archive, 2)
	_, err := w.Index(t.Context(), kept.Scope(), always)
	expect.NoError(t, err)
	w.write(longAgo, KeyOf(deleted.Identity).deletionPath())
	expect.NoError(t, w.store.Remove(t.Context(), KeyOf(removedByAnother.Identity).recordPath()))
	dateAll := func() {
		expect.NoError(t, fs.WalkDir(os.DirFS(w.root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				w.write(longAgo, path)
			}
			return err
		}))
	}
	dateAll()
	ofKept, err := w.indexFilesOf(t.Context(), KeyOf(kept.Identity))
	expect.NoError(t, err)
	expect.Equal(t, 2, len(ofKept))
	w.existing = []string{kept.UID}
	w.round(1, ofKept, w.record(KeyOf(kept.Identity), longAgo), []string{pathIn(kept.Scope(), indexFolder) + "/" + indexedNote})

	w.absent = []string{kept.Namespace}
	w.write(longAgo, pathIn(kept.Scope(), deletedFolder)+"/"+namespaceGone)
	w.round(1)
}

func TestAPageOfLargeRunsEndsEarly(t *testing.T) {
	a, many := inDirectory(t, t.TempDir()), map[string]string{}
	for i := range 3000 {
		many[fmt.Sprint("label-", i)] = ""
	}
	const count = 40
	for i := range count {
		madeRun{Identity: identity(fmt.Sprint("run-", i)), labels: many}.save(t, a, 1)
	}
	query := Query{Scopes: []record.Scope{identity("").Scope()}, Limit: 500, Patience: time.Hour}
	page, err := a.Find(t.Context(), query)
	if expect.NoError(t, err); len(page.Runs) == count {
		t.Error("one page has them all")
	}
	found, _ := findAll(t, a, query)
	expect.Equal(t, count, len(found))
}

// The lists by name and by time give way to each other, and a round ends among records that do not match.
func TestALongSearchGoesOnWhereItStopped(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	old := numberedRuns(t, a, 1)[0]
	a.store = paddedStore{a.store, mostPassedOver + mostByName}
	for _, filter := range []Filter{
		{Resource: jobResource, Name: "run-*", Outcome: "succeeded"}, {Outcome: "succeeded", Labels: labels.Set{"n": "0"}.AsSelector()},
	} {
		query := Query{Filter: filter, Scopes: []record.Scope{old.Scope()}, Limit: 5, Patience: time.Nanosecond}
		first, err := a.Find(t.Context(), query)
		if expect.NoError(t, err); len(first.Runs) > 0 || first.Next == "" {
			t.Errorf("%+v: the first page is %+v", filter, first)
		}
		if strings.Contains(first.Next, "run-") { // The reader may have no right to see that run.
			t.Errorf("%+v: it goes on at %s", filter, first.Next)
		}
		found, _ := findAll(t, a, query)
		expect.Equal(t, []record.Identity{old.Identity}, found)
	}
}

// paddedStore lists so many newer runs that have failed before those that it has.
type paddedStore struct {
	store.Store
	count int
}

func (s paddedStore) List(ctx context.Context, folder string, options store.ListOptions) iter.Seq2[store.Listed, error] {
	return func(yield func(store.Listed, error) bool) {
		id := identity("run-")
		id.Outcome = "failed"
		for i := s.count; i > 0 && !strings.HasSuffix(folder, indexFolder); i-- {
			id.FinishedAt = afternoon.Add(time.Duration(i) * time.Second)
			name := KeyOf(id).baseName() + ".zip"
			if strings.HasSuffix(folder, byTimeFolder) {
				name = KeyOf(id).markerName()
			}
			if name > options.After && !yield(store.Listed{Name: name}, nil) {
				return
			}
		}
		s.Store.List(ctx, folder, options)(yield)
	}
}
