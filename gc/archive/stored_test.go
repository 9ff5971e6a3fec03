package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// withRevisions saves a run so many times, each time with the log of one more Pod.
func withRevisions(t *testing.T, count int) (*Archive, record.Identity) {
	t.Helper()
	a, id := inDirectory(t, t.TempDir()), identity("x")
	id.FinishedAt = time.Now().AddDate(0, -1, 0)
	for i := 1; i <= count; i++ {
		revise(t, a, id, func(d *draft.Draft) { addLog(d, attemptOf(fmt.Sprint("pod-", i), 1, 0), fmt.Sprint(i)) })
	}
	return a, id
}

func replaceFile(t *testing.T, a *Archive, path string, content []byte) {
	t.Helper()
	expect.NoError(t, a.store.Remove(t.Context(), path))
	expect.NoError(t, a.store.Put(t.Context(), path, store.Bytes(content)))
}

// damageMember gives a wrong checksum to the member of a ZIP whose name has a text in it.
func damageMember(t *testing.T, a *Archive, path, text string) {
	t.Helper()
	file, err := a.store.Open(t.Context(), path)
	expect.NoError(t, err)
	defer file.Close()
	whole, err := zip.NewReader(file, file.Size())
	expect.NoError(t, err)
	var content bytes.Buffer
	damaged := zip.NewWriter(&content)
	for _, member := range whole.File {
		if strings.Contains(member.Name, text) {
			member.CRC32++
		}
		expect.NoError(t, damaged.Copy(member))
	}
	expect.NoError(t, damaged.Close())
	replaceFile(t, a, path, content.Bytes())
}

func hasGap(t *testing.T, run *record.Run, text string) {
	t.Helper()
	if !slices.ContainsFunc(run.Gaps, func(gap string) bool { return strings.Contains(gap, text) }) {
		t.Errorf("no gap says %q: %q", text, run.Gaps)
	}
}

// saveNext saves a revision whether or not it is any better.
func saveNext(t *testing.T, a *Archive, id record.Identity, fill func(*draft.Draft)) (Saved, error) {
	t.Helper()
	stored, err := a.Look(t.Context(), KeyOf(id))
	expect.NoError(t, err)
	defer stored.Close()
	d := draftOf(t, id, withLogs)
	expect.NoError(t, stored.AddTo(d))
	fill(d)
	return a.Save(t.Context(), d)
}

func addLate(d *draft.Draft) { addLog(d, attemptOf("late", 1, 0), "late") }

func TestARevisionFollowsTheNewestThoughEarlierOnesHaveExpired(t *testing.T) {
	for _, expired := range [][]int{{1}, {1, 2, 3}, {2}, {2, 3}} {
		a, id := withRevisions(t, 4)
		for _, revision := range expired {
			expect.NoError(t, a.store.Remove(t.Context(), KeyOf(id).withRevision(revision).recordPath()))
		}
		for try, err := 0, ErrOvertaken; errors.Is(err, ErrOvertaken) && try <= len(expired); try++ {
			_, err = saveNext(t, a, id, addLate)
		}
		run, err := a.Get(t.Context(), id.Scope(), IDOf(id))
		expect.NoError(t, err)
		expect.Equal(t, strings.Fields("1 2 3 4 late"), logsOf(t, a, run))
	}
}

func TestADamagedNewestRevisionIsSaidAndReplaced(t *testing.T) {
	a, id := withRevisions(t, 2)
	replaceFile(t, a, KeyOf(id).withRevision(2).recordPath(), nil)
	has := func() bool {
		found, err := a.Has(t.Context(), KeyOf(id))
		expect.NoError(t, err)
		return found
	}
	expect.Equal(t, false, has()) // The cluster may still have what only that revision had.
	run, err := a.Get(t.Context(), id.Scope(), IDOf(id))
	expect.NoError(t, err)
	hasGap(t, run, "damaged")

	run = revise(t, a, id, func(*draft.Draft) {})
	expect.Equal(t, 3, run.Revision)
	hasGap(t, run, "damaged")
	expect.Equal(t, true, has())
	hasGap(t, revise(t, a, id, addLate), "damaged")
}

func TestWhatCannotBeShownIsNoRecord(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	d := draft.New(id, withLogs, noon)
	defer d.Discard()
	if _, err := a.Save(t.Context(), d); err == nil {
		t.Error("a record without the run's manifest was saved")
	}
	part := draft.New(id, withLogs, noon)
	defer part.Discard()
	w, err := part.WritePart()
	expect.NoError(t, err)
	defer w.Close()
	content, err := io.ReadAll(w.Content())
	expect.NoError(t, err)
	replaceFile(t, a, KeyOf(id).recordPath(), content)
	replaceFile(t, a, KeyOf(id).markerPath(), nil)
	found, err := a.Has(t.Context(), KeyOf(id))
	expect.NoError(t, err)
	expect.Equal(t, false, found)
}

func TestARunWhoseOutcomeChangedIsListedOnce(t *testing.T) {
	a, id := withRevisions(t, 1)
	id.Outcome = "failed"
	revise(t, a, id, addLate)
	page, err := a.Find(t.Context(), Query{Scopes: []record.Scope{id.Scope()}, Limit: 9})
	runs := page.Runs
	if expect.NoError(t, err); len(runs) != 1 || runs[0].Outcome != "failed" {
		t.Errorf("found %+v", runs)
	}
}
