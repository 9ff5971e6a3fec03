package policy

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// How waits start and end is tested with the tracker. These tests are about what is stored, and what a reader makes of it.

// These are the limits that the manual states.
const namespacesWithRoom, waitsWithRoom = 5000, 1000

func stored(t *testing.T, h *History) (again *History) {
	t.Helper()
	text, err := json.Marshal(h)
	if err == nil {
		err = json.Unmarshal(text, &again)
	}
	if err != nil {
		t.Fatal(err)
	}
	return again
}

func jobIn(t *testing.T, config *Judge, namespace string) *Record {
	meta := metadata(t, "")
	meta.Namespace, meta.UID = namespace, types.UID(namespace)
	return slimJob(config, finishedJob(meta, batchv1.JobComplete, noon))
}

// examined is the History after a new leader has looked at those Namespaces and Jobs.
func examined(config *Judge, h *History, namespaces map[string]*Namespace, now time.Time, jobs ...*Record) *History {
	e, installed := NewExaminer(), InstalledJudge(config.Config, Installation{History: h})
	for _, job := range jobs {
		e.Note(installed.Grace, job, verdictOn(installed, job, namespaces[job.Namespace()], now).ForGrace, now)
	}
	return e.Examine(Present{State: installed.Grace, Namespaces: namespaces, Listed: map[string]bool{jobResource: true}, Now: now})
}

func inGrace(config *Judge, h *History, job *Record, ns *Namespace, now time.Time) bool {
	return InstalledJudge(config.Config, Installation{History: h}).Decide(Case{Record: job, Namespace: ns, Now: now}).Verdict().Grace
}

func namespacesWithTTL(count int, ttl string) map[string]*Namespace {
	all := map[string]*Namespace{}
	for i := range count {
		name := fmt.Sprintf("%05d", i)
		all[name] = SlimNamespace(&metav1.ObjectMeta{UID: types.UID(name), Annotations: map[string]string{TTLAnnotation: ttl}})
	}
	return all
}

func TestAReleasedHistoryKeepsItsTimes(t *testing.T) {
	config, ns := loadJudge(t, "grace: 24h\n"+rules("ttl: 1d, keepLast: 3")), namespacesWithTTL(1, "30m")
	var released *History
	if err := json.Unmarshal(fmt.Appendf(nil, `{"config": {"digest": "cefed5aff82f0e673", "at": 1},
		"namespaces": {"4e1928f56dedc2ca": {"digest": "6c153a791b71498f", "at": %d}}}`, one.Unix()), &released); err != nil {
		t.Fatal(err)
	}
	job, later := jobIn(t, config, "00000"), one.Add(20*time.Hour)
	for name, h := range map[string]*History{"as it is": released, "once examined": examined(config, released, ns, later, job)} {
		v := InstalledJudge(config.Config, Installation{History: h}).Decide(Case{Record: job, Namespace: ns["00000"], Now: later}).Verdict()
		if !v.Grace || !v.ExpiresAt.Equal(one.Add(day)) {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestWhatAReaderCannotSeeIsNoChange(t *testing.T) {
	config, bare := loadJudge(t, ""), SlimNamespace(&metav1.ObjectMeta{UID: "ns"})
	job, short := jobIn(t, config, "ci"), "metadata: {"+annotated("ttl", "5m")+"}"
	history := examined(config, &History{}, map[string]*Namespace{"ci": bare.With(settingsFrom(t, short, "ttl: 7m"))}, noon.Add(-2*day))
	for name, test := range map[string]struct {
		settings Settings
		grace    bool
	}{
		"a run that starts":    {settingsFrom(t, short+", status: {active: [{uid: x}]}", "ttl: 7m"), false},
		"hidden from the user": {settingsFrom(t, "", "ttl: 7m").WithHidden(cronJobResource), false},
		"really gone":          {settingsFrom(t, "", "ttl: 7m"), true},
	} {
		if got := inGrace(config, history, job, bare.With(test.settings), one); got != test.grace {
			t.Errorf("%s: in grace is %t", name, got)
		}
	}
	unread := examined(config, history, map[string]*Namespace{"ci": bare.With(settingsFrom(t, short, "unread"))}, noon)
	if inGrace(config, unread, job, bare.With(settingsFrom(t, short, "ttl: 7m")), one) {
		t.Error("policies that were unread for a while count as changed")
	}
}

func TestAnApprovalLaterThanItsOwnWriteNeverCounts(t *testing.T) {
	meta := metadata(t, annotated("approved", timestamp(one.Add(2*time.Hour)))+
		`managedFields: [{time: "2030-01-01T13:00:00Z", fieldsV1: {"f:metadata": {"f:annotations": {"f:ttlgc.dev/approved": {}}}}}]`)
	if upTo := readApproval(&meta).upTo; upTo != 0 {
		t.Errorf("it approves up to %d", upTo)
	}
}

func TestNamespacesBeyondTheLimitShareAnEntryUntilThereIsRoom(t *testing.T) {
	config, all := loadJudge(t, ""), namespacesWithTTL(namespacesWithRoom+10, "30m")
	const first, nextToLast, last = "00000", "05008", "05009"
	waits := func(h *History, name string) bool {
		return inGrace(config, h, jobIn(t, config, name), all[name], one)
	}
	// The Jobs were due at the last leader's time too, so that only a change can explain a wait.
	change := func(h *History) *History {
		h.ClearedUpTo = 0
		return examined(config, h, all, one, jobIn(t, config, first), jobIn(t, config, nextToLast), jobIn(t, config, last))
	}
	start := examined(config, &History{}, all, noon.Add(-2*day))
	text, _ := json.Marshal(start)
	if len(start.Namespaces) != namespacesWithRoom || len(text) > 400<<10 || waits(change(stored(t, start)), last) {
		t.Errorf("%d entries in %d bytes, or a change where there is none", len(start.Namespaces), len(text))
	}
	all[last] = namespacesWithTTL(namespacesWithRoom+10, "20m")[last]
	for name, h := range map[string]*History{
		"not yet observed": start, "observed": change(start), "after a restart": change(stored(t, start)),
	} {
		if !waits(h, last) || waits(h, first) || waits(h, nextToLast) != (name != "not yet observed") {
			t.Errorf("%s: in grace are %t, %t and %t", name, waits(h, first), waits(h, nextToLast), waits(h, last))
		}
	}
	for i := range 10 {
		delete(all, fmt.Sprintf("%05d", 100+i))
	}
	if h := change(start); h.Rest.Digest != "" || len(h.Namespaces) != namespacesWithRoom || !waits(h, last) || waits(h, nextToLast) {
		t.Errorf("with room for all, %d have entries and the rest is %+v", len(h.Namespaces), h.Rest)
	}
}

func TestWaitsBeyondTheLimitsWiden(t *testing.T) {
	config, all := loadJudge(t, ""), namespacesWithTTL(waitsWithRoom+5, "30m")
	var jobs []*Record
	for name := range all {
		jobs = append(jobs, jobIn(t, config, name))
	}
	h := stored(t, examined(config, &History{}, all, one, jobs...))
	if len(h.Waits) != waitsWithRoom+1 {
		t.Errorf("there are %d waits", len(h.Waits))
	}
	for _, job := range jobs {
		if !inGrace(config, h, job, all[job.Namespace()], one) {
			t.Fatalf("the Job in %s does not wait", job.Namespace())
		}
	}
}

func TestOneNamespaceTakesFewWaits(t *testing.T) {
	waits := Waits{}.filtered(nil)
	for i := range 2 * mostWaitsInNamespace {
		waits.open("ns", Origin{Rule: fmt.Sprint(i)}.key(), Wait{Namespace: 1})
	}
	if waits.count != mostWaitsInNamespace+1 || waits.of("ns", Origin{Rule: "39"}).latest() != 1 ||
		waits.of("other", Origin{}).latest() != 0 {
		t.Errorf("one namespace has taken %d waits", waits.count)
	}
}
