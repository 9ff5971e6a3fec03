package archive

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// endedPod gives one whose only container has ended well, and whose UID is as attemptOf has it.
func endedPod(t *testing.T, name string) *unstructured.Unstructured {
	return manifestOf(t, fmt.Sprintf(`{kind: Pod, metadata: {name: %s, uid: uid-%[1]s}, spec: {nodeName: node, containers: [{name: main}]},
		status: {containerStatuses: [{name: main, state: {terminated: {exitCode: 0}}}]}}`, name))
}

func stillOpen(pod string) record.Container {
	log := record.Log{State: record.Truncated, Open: true}
	return record.Container{Pod: pod, PodUID: "uid-" + pod, Name: "main", Attempt: 1, Reason: "Running", Log: log}
}

func partOf(t *testing.T, a *Archive, id record.Identity, pod string, contents draft.Contents, fill func(*draft.Draft)) Part {
	t.Helper()
	d := draft.New(id, contents, noon)
	defer d.Discard()
	fill(d)
	part, err := a.SavePart(t.Context(), d, "uid-"+pod, true)
	expect.NoError(t, err)
	return part
}

func TestOneDamagedMemberCostsARevisionNoOther(t *testing.T) {
	for member, want := range map[string][]string{"pods/a.json": {"a", "b"}, "logs/a/": {"its file in the archive was damaged", "b"}} {
		a, id := inDirectory(t, t.TempDir()), identity("x")
		revise(t, a, id, func(d *draft.Draft) {
			for _, pod := range []string{"a", "b"} {
				d.AddObject(podResource, endedPod(t, pod), true)
				addLog(d, attemptOf(pod, 1, 0), pod)
			}
			d.AddEvents([]record.Event{{Reason: "Early", At: noon}})
		})
		damageMember(t, a, KeyOf(id).recordPath(), member)
		run := revise(t, a, id, func(*draft.Draft) {})
		expect.Equal(t, want, logsOf(t, a, run))
		expect.Equal(t, 1, len(run.Events))
		hasGap(t, run, "damaged")
	}
}

func TestADamagedPartReplacesNoLogAndStaysAGap(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *draft.Draft) { addLog(d, stillOpen("a"), "half") })
	part := partOf(t, a, id, "a", withLogs, func(d *draft.Draft) { addLog(d, attemptOf("a", 1, 0), "half, and the rest") })
	damageMember(t, a, part.path(), "logs/")
	run := revise(t, a, id, func(d *draft.Draft) { expect.NoError(t, a.AddParts(t.Context(), d, []Part{part})) })
	expect.Equal(t, []string{"half"}, logsOf(t, a, run))
	hasGap(t, run, "could not be read back")
	hasGap(t, revise(t, a, id, addLate), "could not be read back")
}

func TestALostPodIsCountedOnce(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	for _, pod := range []string{"a", "b"} {
		saved, err := saveNext(t, a, id, func(d *draft.Draft) { d.AddObject(podResource, endedPod(t, pod), true) })
		expect.NoError(t, err)
		expect.Equal(t, 1, saved.LostPods)
	}
}

func TestARotationBetweenTwoReadsLosesNeither(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *draft.Draft) { addLog(d, stillOpen("a"), "all that came first\n") })
	run := revise(t, a, id, func(d *draft.Draft) { addLog(d, attemptOf("a", 1, 0), "the end\n") })
	expect.Equal(t, []string{"all that came first\nthe end\n"}, logsOf(t, a, run))
	expect.Equal(t, record.Uncertain, run.Containers[0].Log.State)
}

func TestMaskingNeitherCutsNorRepeatsAStoredLog(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *draft.Draft) {
		addLog(d, attemptOf("a", 1, 0), "it used x7Qp2z\n")
		addLog(d, stillOpen("b"), "password=k9Zr4w\n")
	})
	run := revise(t, a, id, func(d *draft.Draft) {
		d.Masker().Learn(map[string]any{"password": "x7Qp2z"}) // Its mask is longer.
		addLog(d, attemptOf("b", 1, 0), "password=k9Zr4w\n")
	})
	expect.Equal(t, []string{"it used (masked)\n", "password=(masked)\n"}, logsOf(t, a, run))
	expect.Equal(t, map[record.LogState]int{record.Complete: 2}, run.Logs)
}

func TestCuttingAPartsLogLeavesNoHalfSecret(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	const secret = "k9Zr4wx7Qp2zLm3v"
	part := partOf(t, a, id, "a", draft.Contents{Logs: true, LogBytes: 1 << 20}, func(d *draft.Draft) {
		addLog(d, attemptOf("a", 1, 0), strings.Repeat("\n", 9000)+secret+strings.Repeat("\n", 990))
	})
	run := revise(t, a, id, func(d *draft.Draft) {
		d.Masker().Learn(map[string]any{"password": secret})
		expect.NoError(t, a.AddParts(t.Context(), d, []Part{part}))
	})
	expect.Equal(t, "(masked)", strings.TrimSpace(logsOf(t, a, run)[0]))
	expect.Equal(t, record.Truncated, run.Containers[0].Log.State)
}

func TestARevisionHasTheLatestReasonForAMissingLog(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	for _, why := range []string{record.LogsAreOff, "its Node is gone"} {
		run := revise(t, a, id, func(d *draft.Draft) {
			c := attemptOf("a", 1, 0)
			c.Log = record.Log{State: record.Unavailable, Why: why}
			d.AddAttempt(c, nil)
			addLog(d, attemptOf(why, 1, 0), "news")
		})
		expect.Equal(t, why, run.Containers[0].Log.Why)
	}
}

// A kubelet that has lost its count shows an earlier end, and no restart.
func TestAnAttemptBeforeTheFirstStays(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	revise(t, a, id, func(d *draft.Draft) { addLog(d, attemptOf("a", 0, 1), "uncounted") })
	expect.Equal(t, []string{"uncounted", "late"}, logsOf(t, a, revise(t, a, id, addLate)))
}

func TestARevisionHasWhatWasTooMuchToList(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	const count = 110 // The list of containers has room for 11 MiB, which is 100 of these.
	revise(t, a, id, func(d *draft.Draft) {
		for i := range count {
			c := attemptOf(fmt.Sprint("pod-", i), 1, 0)
			c.Node = strings.Repeat("n", (11<<20)/100)
			addLog(d, c, "text")
		}
	})
	hasGap(t, revise(t, a, id, addLate), "too many to list")
	logs := 0
	for _, member := range membersOf(t, a, KeyOf(id).withRevision(2)) {
		logs += strings.Count(member.Name, ".log")
	}
	expect.Equal(t, count+1, logs)
}

func TestNothingBeneathAnOwnerThatOptsOutComesFromAPart(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	partUnder := func(pod, owner string) Part {
		return partOf(t, a, id, pod, withLogs, func(d *draft.Draft) {
			obj := endedPod(t, pod)
			obj.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID("uid-" + owner)}})
			d.AddObject(podResource, obj, true)
			addLog(d, attemptOf(pod, 1, 0), pod)
		})
	}
	parts := []Part{partUnder("grandchild", "child"), partUnder("child", "private"), partUnder("other", "x")}
	fill := func(d *draft.Draft) {
		d.LeaveOut(podResource, endedPod(t, "private"))
		expect.NoError(t, a.AddParts(t.Context(), d, parts))
		d.AddEvents([]record.Event{{UID: "uid-grandchild"}})
	}
	run := revise(t, a, id, fill)
	expect.Equal(t, []string{"other"}, logsOf(t, a, run))
	expect.Equal(t, []int{2, 0}, []int{len(run.Objects), len(run.Events)})
	expect.Equal(t, run, revise(t, a, id, fill))
}
