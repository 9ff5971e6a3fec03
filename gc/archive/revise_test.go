package archive

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// podWith gives a Pod with one container, whose UID is as attemptOf has it.
func podWith(t *testing.T, name, status string) *unstructured.Unstructured {
	return manifestOf(t, fmt.Sprintf(`{kind: Pod, metadata: {name: %s, uid: uid-%[1]s}, spec: {nodeName: node, containers: [{name: main}]},
		status: {containerStatuses: [{name: main, %s}]}}`, name, status))
}

const endedWell = "state: {terminated: {exitCode: 0}}"

func stillOpen(pod string) Container {
	return Container{Pod: pod, PodUID: "uid-" + pod, Name: "main", Attempt: 1, Reason: stillRunning, Log: Log{State: Truncated, Open: true}}
}

func partOf(t *testing.T, a *Archive, id Identity, pod string, contents Contents, fill func(*Draft)) Part {
	t.Helper()
	draft := NewDraft(id, contents, noon)
	defer draft.Discard()
	fill(draft)
	part, err := a.SavePart(t.Context(), draft, "uid-"+pod, true)
	check(t, err)
	return part
}

func TestOneDamagedMemberCostsARevisionNoOther(t *testing.T) {
	for member, want := range map[string][]string{"pods/a.json": {"a", "b"}, "logs/a/": {damagedLog, "b"}} {
		a, id := inDirectory(t, t.TempDir()), identity("x")
		revise(t, a, id, func(d *Draft) {
			for _, pod := range []string{"a", "b"} {
				d.AddObject(podResource, podWith(t, pod, endedWell), true)
				addLog(d, attemptOf(pod, 1, 0), pod)
			}
			d.AddEvents([]Event{{Reason: "Early", At: noon}})
		})
		damageMember(t, a, id.Key().recordPath(), member)
		run := revise(t, a, id, func(*Draft) {})
		equal(t, want, logsOf(t, a, run))
		equal(t, 1, len(run.Events))
		hasGap(t, run, "damaged")
	}
}

func TestADamagedPartReplacesNoLogAndStaysAGap(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *Draft) { addLog(d, stillOpen("a"), "half") })
	part := partOf(t, a, id, "a", withLogs, func(d *Draft) { addLog(d, attemptOf("a", 1, 0), "half, and the rest") })
	damageMember(t, a, part.path(), "logs/")
	run := revise(t, a, id, func(d *Draft) { check(t, a.AddParts(t.Context(), d, []Part{part})) })
	equal(t, []string{"half"}, logsOf(t, a, run))
	hasGap(t, run, "could not be read back")
	hasGap(t, revise(t, a, id, addLate), "could not be read back")
}

func TestALostPodIsCountedOnce(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	for _, pod := range []string{"a", "b"} {
		saved, err := saveNext(t, a, id, func(d *Draft) { d.AddObject(podResource, podWith(t, pod, endedWell), true) })
		check(t, err)
		equal(t, 1, saved.LostPods)
	}
}

func TestARotationBetweenTwoReadsLosesNeither(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *Draft) { addLog(d, stillOpen("a"), "all that came first\n") })
	run := revise(t, a, id, func(d *Draft) { addLog(d, attemptOf("a", 1, 0), "the end\n") })
	equal(t, []string{"all that came first\nthe end\n"}, logsOf(t, a, run))
	equal(t, Uncertain, run.Containers[0].Log.State)
}

func TestMaskingNeitherCutsNorRepeatsAStoredLog(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *Draft) {
		addLog(d, attemptOf("a", 1, 0), "it used x7Qp2z\n")
		addLog(d, stillOpen("b"), "password=k9Zr4w\n")
	})
	run := revise(t, a, id, func(d *Draft) {
		d.Masker().Learn(map[string]any{"password": "x7Qp2z"}) // Its mask is longer.
		addLog(d, attemptOf("b", 1, 0), "password=k9Zr4w\n")
	})
	equal(t, []string{"it used (masked)\n", "password=(masked)\n"}, logsOf(t, a, run))
	equal(t, map[LogState]int{Complete: 2}, run.Logs)
}

func TestCuttingAPartsLogLeavesNoHalfSecret(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	const secret = "k9Zr4wx7Qp2zLm3v"
	part := partOf(t, a, id, "a", Contents{Logs: true, LogBytes: 1 << 20}, func(d *Draft) {
		addLog(d, attemptOf("a", 1, 0), strings.Repeat("\n", 9000)+secret+strings.Repeat("\n", 990))
	})
	run := revise(t, a, id, func(d *Draft) {
		d.Masker().Learn(map[string]any{"password": secret})
		check(t, a.AddParts(t.Context(), d, []Part{part}))
	})
	equal(t, "(masked)", strings.TrimSpace(logsOf(t, a, run)[0]))
	equal(t, Truncated, run.Containers[0].Log.State)
}

func TestALogThatIsReadAgainKeepsItsShare(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	draft := draftOf(t, id, Contents{Logs: true, LogBytes: 1 << 20})
	addLog(draft, stillOpen("a"), strings.Repeat("\n", 50_000))
	draft.attempts.room = 0
	addLog(draft, attemptOf("a", 1, 0), strings.Repeat("\n", 60_000))
	saved, err := a.Save(t.Context(), draft)
	check(t, err)
	equal(t, int64(50_000), saved.Containers[0].Log.Bytes)
}

func TestOnlyLogsThatMayComeShareTheRoom(t *testing.T) {
	a, id, contents := inDirectory(t, t.TempDir()), identity("x"), Contents{Logs: true, LogBytes: 1 << 20}
	draft, text := draftOf(t, id, contents), strings.Repeat("\n", 10_000)
	draft.AddObject(podResource, podWith(t, "idle", "state: {waiting: {}}"), false)
	var parts []Part
	for _, pod := range []string{"a", "b"} {
		draft.AddObject(podResource, podWith(t, pod, endedWell), true)
		parts = append(parts, partOf(t, a, id, pod, contents, func(d *Draft) { addLog(d, attemptOf(pod, 1, 0), text) }))
	}
	draft.attempts.room = 20_000
	check(t, a.AddParts(t.Context(), draft, parts))
	saved, err := a.Save(t.Context(), draft)
	check(t, err)
	equal(t, []LogState{Complete, Complete}, []LogState{saved.Containers[1].Log.State, saved.Containers[2].Log.State})
}

func TestARevisionHasTheLatestReasonForAMissingLog(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	for _, why := range []string{logsAreOff, "its Node is gone"} {
		run := revise(t, a, id, func(d *Draft) {
			c := attemptOf("a", 1, 0)
			c.Log = Log{State: Unavailable, Why: why}
			d.AddAttempt(c, nil)
			addLog(d, attemptOf(why, 1, 0), "news")
		})
		equal(t, why, run.Containers[0].Log.Why)
	}
}

// A kubelet that has lost its count shows an earlier end, and no restart.
func TestAnAttemptBeforeTheFirstStays(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *Draft) { addLog(d, attemptOf("a", 0, 1), "uncounted") })
	equal(t, []string{"uncounted", "late"}, logsOf(t, a, revise(t, a, id, addLate)))
}

func TestEachLogOfUnnumberedAttemptsFindsItsOwn(t *testing.T) {
	const failed, unknown = "{terminated: {exitCode: 1}}", "{terminated: {exitCode: 137, reason: ContainerStatusUnknown}}"
	listed := func(file string, exitCode int32) Container {
		return Container{Pod: "a", Name: "main", Previous: file == "previous", ExitCode: &exitCode, Log: Log{State: Complete, File: file}}
	}
	for status, tc := range map[string]struct {
		listed []Container
		want   string
	}{
		"state: " + failed + ", lastState: " + failed:  {[]Container{listed("previous", 1), listed("last", 1)}, "1:previous 2:last "},
		"state: " + unknown:                            {[]Container{listed("last", 137)}, "1:last "},
		"state: " + unknown + ", lastState: " + failed: {[]Container{listed("previous", 1), listed("last", 137)}, "2:previous 3:last "},
		"state: " + failed + ", lastState: " + unknown: {[]Container{listed("previous", 137), listed("last", 1)}, "1:previous 2:last "},
	} {
		got := map[int]string{}
		for _, c := range withLogsOf(tc.listed, attemptsIn(podWith(t, "a", "restartCount: 1, "+status))) {
			got[c.Attempt] = fmt.Sprint(c.Attempt, ":", c.Log.File, " ")
		}
		equal(t, tc.want, got[1]+got[2]+got[3])
	}
}

func TestARevisionHasWhatWasTooMuchToList(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	const count = 110
	revise(t, a, id, func(d *Draft) {
		for i := range count {
			c := attemptOf(fmt.Sprint("pod-", i), 1, 0)
			c.Node = strings.Repeat("n", roomForContainers/100)
			addLog(d, c, "text")
		}
	})
	hasGap(t, revise(t, a, id, addLate), "too many to list")
	o, err := a.openRevision(t.Context(), id.Key().withRevision(2))
	check(t, err)
	defer o.Close()
	logs := 0
	for name := range o.members {
		logs += strings.Count(name, ".log")
	}
	equal(t, count+1, logs)
}

func TestADeepManifestIsNotIndented(t *testing.T) {
	var nested any
	for range 5000 {
		nested = []any{nested}
	}
	a, draft := inDirectory(t, t.TempDir()), draftOf(t, identity("x"), withLogs)
	draft.AddObject("things.example.com", &unstructured.Unstructured{Object: map[string]any{"spec": nested}}, true)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := a.Save(t.Context(), draft)
	check(t, err)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > largestJSON {
		t.Errorf("10 kB of JSON took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func TestNothingBeneathAnOwnerThatOptsOutComesFromAPart(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	partUnder := func(pod, owner string) Part {
		return partOf(t, a, id, pod, withLogs, func(d *Draft) {
			obj := podWith(t, pod, endedWell)
			obj.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID("uid-" + owner)}})
			d.AddObject(podResource, obj, true)
			addLog(d, attemptOf(pod, 1, 0), pod)
		})
	}
	parts := []Part{partUnder("grandchild", "child"), partUnder("child", "private"), partUnder("other", "x")}
	fill := func(d *Draft) {
		d.LeaveOut(podResource, podWith(t, "private", endedWell))
		check(t, a.AddParts(t.Context(), d, parts))
		d.AddEvents([]Event{{UID: "uid-grandchild"}})
	}
	run := revise(t, a, id, fill)
	equal(t, []string{"other"}, logsOf(t, a, run))
	equal(t, []int{2, 0}, []int{len(run.Objects), len(run.Events)})
	equal(t, run, revise(t, a, id, fill))
}
