package draft

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

// The tests that follow a draft through a store and back, over several revisions, are in the package archive.

func newDraft(t *testing.T) *Draft {
	d := New(record.Identity{Resource: jobResource, UID: "run", Outcome: "succeeded"}, Contents{Logs: true, LogBytes: 1 << 20}, time.Now())
	t.Cleanup(d.Discard)
	return d
}

func draftOfRun(t *testing.T) *Draft {
	d, run := newDraft(t), &unstructured.Unstructured{}
	run.SetUID("run")
	d.AddObject(jobResource, run, true)
	return d
}

func podWith(t *testing.T, name, status string) *unstructured.Unstructured {
	pod := &unstructured.Unstructured{}
	expect.NoError(t, utilyaml.Unmarshal(fmt.Appendf(nil, `---
{kind: Pod, metadata: {name: %s, uid: %[1]s}, spec: {nodeName: node, containers: [{name: main}]},
  status: {containerStatuses: [{name: main, %s}]}}`, name, status), &pod.Object))
	return pod
}

// addLines adds a Pod's first attempt with so many empty lines.
func addLines(d *Draft, pod string, count int, isRunning bool) {
	c := record.Container{Pod: pod, PodUID: pod, Name: "main", Attempt: 1, ExitCode: new(int32), Log: record.Log{State: record.Complete}}
	if isRunning {
		c.ExitCode, c.Reason, c.Log = nil, "Running", record.Log{State: record.Truncated, Open: true}
	}
	end := scratch.NewTail(TailLimit(d.LogBytes()), nil)
	defer end.Close()
	_, _ = end.Write([]byte(strings.Repeat("\n", count)))
	d.AddAttempt(c, end)
}

func recordOf(t *testing.T, d *Draft) record.Record {
	w, err := d.Write()
	expect.NoError(t, err)
	defer w.Close()
	return w.Record
}

func partOf(t *testing.T, d *Draft) *recordzip.File {
	w, err := d.WritePart()
	expect.NoError(t, err)
	defer w.Close()
	folder, _, err := store.Open("file://" + t.TempDir())
	expect.NoError(t, err)
	expect.NoError(t, folder.Put(t.Context(), "parts/part.zip", w.Content()))
	part, err := recordzip.Open(t.Context(), folder, "parts/part.zip")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = part.Close() })
	return part
}

func TestALogThatIsReadAgainKeepsItsShare(t *testing.T) {
	d := draftOfRun(t)
	addLines(d, "a", 50_000, true)
	d.attempts.room = 0
	addLines(d, "a", 60_000, false)
	if kept := recordOf(t, d).Containers[0].Log.Bytes; kept != 50_000 {
		t.Errorf("it keeps %d bytes", kept)
	}
}

func TestOnlyLogsThatMayComeShareTheRoom(t *testing.T) {
	d, pods := draftOfRun(t), []string{"a", "b"}
	d.AddObject(podResource, podWith(t, "idle", "state: {waiting: {}}"), false)
	for _, pod := range pods {
		d.AddObject(podResource, podWith(t, pod, "state: {terminated: {exitCode: 0}}"), true)
	}
	d.attempts.room = 20_000
	expect.NoError(t, d.AddParts(pods, func(yield func(*recordzip.File, error) bool) {
		for _, pod := range pods {
			part := newDraft(t)
			if addLines(part, pod, 10_000, false); !yield(partOf(t, part), nil) {
				return
			}
		}
	}))
	if all := recordOf(t, d).Containers; all[1].Log.State != record.Complete || all[2].Log.State != record.Complete {
		t.Errorf("got %+v", all)
	}
}

func TestEachLogOfUnnumberedAttemptsFindsItsOwn(t *testing.T) {
	const failed, unknown = "{terminated: {exitCode: 1}}", "{terminated: {exitCode: 137, reason: ContainerStatusUnknown}}"
	type list = []record.Container
	listed := func(file string, exitCode int32) record.Container {
		log := record.Log{State: record.Complete, File: file}
		return record.Container{Pod: "a", Name: "main", Previous: file == "previous", ExitCode: &exitCode, Log: log}
	}
	for status, tc := range map[string]struct {
		listed list
		want   string
	}{
		"state: " + failed + ", lastState: " + failed:  {list{listed("previous", 1), listed("last", 1)}, "1:previous 2:last "},
		"state: " + unknown:                            {list{listed("last", 137)}, "1:last "},
		"state: " + unknown + ", lastState: " + failed: {list{listed("previous", 1), listed("last", 137)}, "2:previous 3:last "},
		"state: " + failed + ", lastState: " + unknown: {list{listed("previous", 137), listed("last", 1)}, "1:previous 2:last "},
	} {
		got := map[int]string{}
		for _, c := range withLogsOf(tc.listed, attemptsIn(podWith(t, "a", "restartCount: 1, "+status))) {
			got[c.Attempt] = fmt.Sprint(c.Attempt, ":", c.Log.File, " ")
		}
		if all := got[1] + got[2] + got[3]; all != tc.want {
			t.Errorf("%s: got %q, want %q", status, all, tc.want)
		}
	}
}

func TestADeepManifestIsNotIndented(t *testing.T) {
	var nested any
	for range 5000 {
		nested = []any{nested}
	}
	d := draftOfRun(t)
	d.AddObject("things.example.com", &unstructured.Unstructured{Object: map[string]any{"spec": nested}}, true)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	recordOf(t, d)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > recordzip.LargestJSON {
		t.Errorf("10 kB of JSON took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}
