package verdict

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// How waits start and end is tested with the tracker. These tests are about what is stored, and what a reader makes of it.

// These are the limits that the manual states.
const namespacesWithRoom, waitsWithRoom = 5000, 1000

func stored(t *testing.T, h *grace.ChangeLog) (again *grace.ChangeLog) {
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

func jobIn(t *testing.T, config *Judge, namespace string) *slim.Object {
	meta := metadata(t, "")
	meta.Namespace, meta.UID = namespace, types.UID(namespace)
	return slimJob(config, finishedJob(meta, batchv1.JobComplete, noon))
}

// examined is the ChangeLog after a new leader has looked at those Namespaces and Jobs.
func examined(
	config *Judge,
	h *grace.ChangeLog,
	namespaces map[string]*team.Namespace,
	now time.Time,
	jobs ...*slim.Object,
) *grace.ChangeLog {
	e, installed := grace.NewExaminer(), InstalledJudge(config.Config, grace.Installation{ChangeLog: h})
	for _, job := range jobs {
		e.Note(installed.Grace, job, verdictOn(installed, job, namespaces[job.Namespace()], now).ForGrace, now)
	}
	return e.Examine(
		grace.Present{State: installed.Grace, Namespaces: namespaces, Listed: map[string]bool{kinds.JobResource: true}, Now: now},
	)
}

func inGrace(config *Judge, h *grace.ChangeLog, job *slim.Object, ns *team.Namespace, now time.Time) bool {
	return InstalledJudge(
		config.Config,
		grace.Installation{ChangeLog: h},
	).Decide(
		Case{Object: job, Namespace: ns, Now: now},
	).Verdict().Grace
}

func namespacesWithTTL(count int, value string) map[string]*team.Namespace {
	all := map[string]*team.Namespace{}
	for i := range count {
		name := fmt.Sprintf("%05d", i)
		all[name] = team.SlimNamespace(&metav1.ObjectMeta{UID: types.UID(name), Annotations: map[string]string{marks.TTLAnnotation: value}})
	}
	return all
}

func TestAReleasedChangeLogKeepsItsTimes(t *testing.T) {
	config, ns := loadJudge(t, "grace: 24h\n"+rules("ttl: 1d, keepLast: 3")), namespacesWithTTL(1, "30m")
	var released *grace.ChangeLog
	if err := json.Unmarshal(fmt.Appendf(nil, `{"config": {"digest": "cefed5aff82f0e673", "at": 1},
		"namespaces": {"4e1928f56dedc2ca": {"digest": "6c153a791b71498f", "at": %d}}}`, one.Unix()), &released); err != nil {
		t.Fatal(err)
	}
	job, later := jobIn(t, config, "00000"), one.Add(20*time.Hour)
	for name, h := range map[string]*grace.ChangeLog{"as it is": released, "once examined": examined(config, released, ns, later, job)} {
		v := InstalledJudge(
			config.Config,
			grace.Installation{ChangeLog: h},
		).Decide(
			Case{Object: job, Namespace: ns["00000"], Now: later},
		).Verdict()
		if !v.Grace || !v.ExpiresAt.Equal(one.Add(ttl.Day)) {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestWhatAReaderCannotSeeIsNoChange(t *testing.T) {
	config, bare := loadJudge(t, ""), team.SlimNamespace(&metav1.ObjectMeta{UID: "ns"})
	job, short := jobIn(t, config, "ci"), "metadata: {"+annotated("ttl", "5m")+"}"
	log := examined(
		config,
		&grace.ChangeLog{},
		map[string]*team.Namespace{"ci": bare.With(settingsFrom(t, short, "ttl: 7m"))},
		noon.Add(-2*ttl.Day),
	)
	for name, test := range map[string]struct {
		settings team.Rules
		grace    bool
	}{
		"a run that starts":    {settingsFrom(t, short+", status: {active: [{uid: x}]}", "ttl: 7m"), false},
		"hidden from the user": {settingsFrom(t, "", "ttl: 7m").WithHidden(kinds.CronJobResource), false},
		"really gone":          {settingsFrom(t, "", "ttl: 7m"), true},
	} {
		if got := inGrace(config, log, job, bare.With(test.settings), one); got != test.grace {
			t.Errorf("%s: in grace is %t", name, got)
		}
	}
	unread := examined(config, log, map[string]*team.Namespace{"ci": bare.With(settingsFrom(t, short, "unread"))}, noon)
	if inGrace(config, unread, job, bare.With(settingsFrom(t, short, "ttl: 7m")), one) {
		t.Error("policies that were unread for a while count as changed")
	}
}

func TestNamespacesBeyondTheLimitShareAnEntryUntilThereIsRoom(t *testing.T) {
	config, all := loadJudge(t, ""), namespacesWithTTL(namespacesWithRoom+10, "30m")
	const first, nextToLast, last = "00000", "05008", "05009"
	waits := func(h *grace.ChangeLog, name string) bool {
		return inGrace(config, h, jobIn(t, config, name), all[name], one)
	}
	// The Jobs were due at the last leader's time too, so that only a change can explain a wait.
	change := func(h *grace.ChangeLog) *grace.ChangeLog {
		h.ClearedUpTo = 0
		return examined(config, h, all, one, jobIn(t, config, first), jobIn(t, config, nextToLast), jobIn(t, config, last))
	}
	start := examined(config, &grace.ChangeLog{}, all, noon.Add(-2*ttl.Day))
	text, _ := json.Marshal(start)
	if len(start.Namespaces) != namespacesWithRoom || len(text) > 400<<10 || waits(change(stored(t, start)), last) {
		t.Errorf("%d entries in %d bytes, or a change where there is none", len(start.Namespaces), len(text))
	}
	all[last] = namespacesWithTTL(namespacesWithRoom+10, "20m")[last]
	for name, h := range map[string]*grace.ChangeLog{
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
	var jobs []*slim.Object
	for name := range all {
		jobs = append(jobs, jobIn(t, config, name))
	}
	h := stored(t, examined(config, &grace.ChangeLog{}, all, one, jobs...))
	if len(h.Waits) != waitsWithRoom+1 {
		t.Errorf("there are %d waits", len(h.Waits))
	}
	for _, job := range jobs {
		if !inGrace(config, h, job, all[job.Namespace()], one) {
			t.Fatalf("the Job in %s does not wait", job.Namespace())
		}
	}
}

// The Event on its Namespace speaks for a whole backlog, which would otherwise flood the log and the API server.
func TestAnObjectInGraceGetsNoWarningOfItsOwn(t *testing.T) {
	judge := InstalledJudge(mustLoad(t, "maxTTL: 30m"), grace.Installation{})
	job := finishedJob(metadata(t, ""), batchv1.JobComplete, noon)
	job.Spec.TTLSecondsAfterFinished = new(int32(86400))
	if v := verdictOn(judge, slimJob(judge, job), &team.Namespace{}, one); !v.Grace || len(v.Warnings) > 0 {
		t.Errorf("in grace is %t, with the warnings %v", v.Grace, v.Warnings)
	}
}
