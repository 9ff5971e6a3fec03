package archive

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

func attemptOf(pod string, number int, exitCode int32) record.Container {
	return record.Container{Pod: pod, PodUID: "uid-" + pod, Name: "main", Attempt: number, ExitCode: &exitCode}
}

// revise saves the next revision, if that is any better, and returns the newest as readers get it.
func revise(t *testing.T, a *Archive, id record.Identity, fill func(*draft.Draft)) *record.Run {
	t.Helper()
	stored, err := a.Look(t.Context(), KeyOf(id))
	expect.NoError(t, err)
	defer stored.Close()
	d := draftOf(t, id, withLogs)
	expect.NoError(t, stored.AddTo(d))
	if fill(d); d.Improves() {
		_, err = a.Save(t.Context(), d)
		expect.NoError(t, err)
	}
	run, err := a.Get(t.Context(), id.Scope(), IDOf(id))
	expect.NoError(t, err)
	return run
}

func logsOf(t *testing.T, a *Archive, run *record.Run) (logs []string) {
	t.Helper()
	for i, c := range run.Containers {
		text := c.Log.Why
		if c.Log.File != "" {
			var err error
			text, err = logOf(t, a, run, i)
			expect.NoError(t, err)
		}
		logs = append(logs, text)
	}
	return logs
}

func TestARevisionNeverHasLess(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	running := stillOpen("b")
	revise(t, a, id, func(d *draft.Draft) {
		addLog(d, attemptOf("a", 1, 0), "all of a")
		addLog(d, running, "half")
		d.AddEvents([]record.Event{{Reason: "Early", At: noon}})
	})
	run := revise(t, a, id, func(d *draft.Draft) {
		gone := attemptOf("a", 1, 0)
		gone.Log = record.Log{State: record.Unavailable, Why: record.PodWasGone}
		d.AddAttempt(gone, nil)
		addLog(d, attemptOf("b", 1, 2), "half, and the rest")
		d.AddEvents([]record.Event{{Reason: "Late", At: noon.Add(time.Hour)}})
	})
	expect.Equal(t, []string{"all of a", "half, and the rest"}, logsOf(t, a, run))
	expect.Equal(t, "2 2 exit 2", fmt.Sprint(run.Revision, len(run.Events), " ", run.Containers[1].Failure()))
	same := revise(t, a, id, func(d *draft.Draft) {
		addLog(d, attemptOf("a", 1, 0), "all of a")
		addLog(d, attemptOf("b", 1, 2), "")
	})
	expect.Equal(t, run, same)
}

func TestTheFirstAndTheLastAttemptsAreKept(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	run := revise(t, a, id, func(d *draft.Draft) {
		for number := 14; number >= 1; number-- {
			addLog(d, attemptOf("p", number, 1), fmt.Sprint(number))
		}
	})
	expect.Equal(t, strings.Fields("1 6 7 8 9 10 11 12 13 14"), logsOf(t, a, run))
	expect.Equal(t, 9, slices.IndexFunc(run.Containers, func(c record.Container) bool { return !c.Previous }))
	expect.Equal(t, "logs/p/main.previous.log", run.Containers[8].Log.File)
	if gaps := fmt.Sprint(run.Gaps); !strings.Contains(gaps, "lacks 4 earlier attempts") {
		t.Error(gaps)
	}
}

func TestPodsOfOneNameKeepTheirOwnLogs(t *testing.T) {
	a := inDirectory(t, t.TempDir())
	run := revise(t, a, identity("x"), func(d *draft.Draft) {
		for _, uid := range []string{"first", "second"} {
			c := attemptOf("worker-0", 1, 1)
			c.PodUID = uid
			addLog(d, c, uid)
		}
	})
	expect.Equal(t, []string{"first", "second"}, logsOf(t, a, run))
	expect.Equal(t, []bool{true, false}, []bool{run.Containers[0].Previous, run.Containers[1].Previous})
}

func TestEventsOfAnySizeCanBeReadBack(t *testing.T) {
	events := []record.Event{{Type: "Warning", Reason: "Oldest", At: noon.Add(-time.Hour)}}
	for i := range 3000 { // Each of these characters takes six in JSON.
		events = append(events, record.Event{Type: "Normal", Reason: fmt.Sprint(i), Message: strings.Repeat("<", 1000), At: noon})
	}
	run := revise(t, inDirectory(t, t.TempDir()), identity("x"), func(d *draft.Draft) { d.AddEvents(events) })
	if len(run.Events) < 2000 || run.Events[0].Reason != "Oldest" || !strings.Contains(fmt.Sprint(run.Gaps), "Events were left out") {
		t.Errorf("it has %d Events, and the gaps %q", len(run.Events), run.Gaps)
	}
}

// copyOf lets a test write beside stored files, which must never be changed or made again.
func copyOf(t *testing.T, testdata string) (*Archive, *record.Run) {
	t.Helper()
	folder := t.TempDir()
	expect.NoError(t, os.CopyFS(folder, os.DirFS(testdata)))
	a := inDirectory(t, folder)
	scopes, err := a.Scopes(t.Context(), "default")
	expect.NoError(t, err)
	page, err := a.Find(t.Context(), Query{Scopes: scopes, Limit: 10})
	runs := page.Runs
	if expect.NoError(t, err); len(runs) != 1 {
		t.Fatalf("found %+v", runs)
	}
	run, err := a.Get(t.Context(), scopes[0], runs[0].ID)
	expect.NoError(t, err)
	return a, run
}

func TestARecordWithoutNumberedAttemptsIsRevisedWhole(t *testing.T) {
	a, before := copyOf(t, "testdata/version1")
	logs := logsOf(t, a, before)
	after := revise(t, a, before.Identity, func(d *draft.Draft) { addLog(d, attemptOf("late", 1, 0), "late") })
	expect.Equal(t, append([]string{"late"}, logs...), logsOf(t, a, after))
	expect.Equal(t, before.Events, after.Events)
	expect.Equal(t, []int{2, 1, 2}, []int{after.Revision, after.Containers[2].Attempt, after.Containers[3].Attempt})
}

func TestRevisionsAndPartsStillOpen(t *testing.T) {
	a, run := copyOf(t, "testdata/version1-revised")
	expect.Equal(t, "late 2 4", fmt.Sprint(run.Name, " ", run.Revision, len(run.Objects)))
	expect.Equal(t, []string{
		"first line\noutput of late/main, previous: false\n", "first line\noutput of punctual/main, previous: false\n",
	}, logsOf(t, a, run))
	var parts []Part
	for part, err := range a.Parts(t.Context(), "default") {
		expect.NoError(t, err)
		parts = append(parts, part)
	}
	run = revise(t, a, identity("train"), func(d *draft.Draft) { expect.NoError(t, a.AddParts(t.Context(), d, parts)) })
	expect.Equal(t, []string{"first line\noutput of unseen/main, previous: false\n", "it used (masked)\n"},
		slices.Sorted(slices.Values(logsOf(t, a, run))))
}
