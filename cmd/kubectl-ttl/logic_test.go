package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// The e2e module runs every command against an API server. These tables cover what the commands work out by themselves.

var testNow = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func newTestInvocation() *invocation {
	s := newInvocation(nil, io.Discard, io.Discard)
	s.now, s.namespaces["ci"], s.served = testNow, &team.Namespace{}, &informers.Served{}
	return s
}

func testJudge(t *testing.T, body string) *judge {
	t.Helper()
	cfg, err := config.Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return newTestInvocation().judge(verdict.NewJudge(cfg))
}

// testJob is a Job in ci that ended an hour ago with that condition, or with "" is running.
func testJob(t *testing.T, j *judge, name, condition, metadata string) found {
	t.Helper()
	obj := &unstructured.Unstructured{}
	text := fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {%s},
		status: {conditions: [{type: %q, status: "True", lastTransitionTime: "2030-01-01T11:00:00Z"}]}}`, metadata, condition)
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	obj.SetName(name)
	obj.SetUID(types.UID(name))
	obj.SetNamespace("ci")
	api := informers.Resource{GroupVersionResource: obj.GroupVersionKind().GroupVersion().WithResource("jobs"), Kind: "Job",
		Namespaced: true}
	return found{target{servedKind: servedKind{definition: j.config.Kinds()[0], api: api}, namespace: "ci", name: name}, obj}
}

func subjectsIn(j *judge, objects ...found) (subjects []*subject) {
	for _, one := range objects {
		subjects = append(subjects, j.subject(one.servedKind, one.obj, true))
	}
	j.rank(subjects, newTestInvocation().namespaces)
	return subjects
}

func ttlOf(value string) string { return fmt.Sprintf("annotations: {ttlgc.dev/ttl: %q}", value) }

func TestSplitArguments(t *testing.T) {
	for line, want := range map[string]string{
		"":              "[] <nil>",
		"job/a wf/b":    "[{job a} {wf b}] <nil>",
		"job a b":       "[{job a} {job b}] <nil>",
		"jobs,wf":       "[{jobs } {wf }] <nil>",
		"jobs,wf a":     "[{jobs a} {wf a}] <nil>",
		"job/a b":       `[] "b" is not KIND/NAME`,
		"job/":          `[] "job/" is not KIND/NAME`,
		"default/job/a": `[] "default/job/a" is not KIND/NAME`,
	} {
		if got := fmt.Sprintln(splitArguments(strings.Fields(line))); got != want+"\n" {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
	if _, err := splitArguments([]string{"job", ""}); err == nil {
		t.Error("an empty name selects every Job")
	}
}

func TestPreviewOfAnEdit(t *testing.T) {
	for name, tc := range map[string]struct {
		config, condition, metadata string
		configUnknown, force        bool
		want                        string
	}{
		"scheduled":          {condition: "Complete", metadata: ttlOf("3h"), want: "scheduled, expires in 120m"},
		"already past":       {condition: "Complete", metadata: ttlOf("30m"), force: true, want: "expired 30m ago"},
		"running":            {metadata: ttlOf("0"), want: "counts from when it finishes"},
		"terminating":        {condition: "Complete", metadata: "deletionTimestamp: '2030-01-01T11:59:00Z'", want: "already being deleted"},
		"no TTL":             {condition: "Complete", want: "kept (no-ttl)"},
		"or a rule unknown":  {condition: "Complete", configUnknown: true, force: true, want: "could not be read"},
		"capped":             {config: "maxTTL: 2h", condition: "Complete", metadata: ttlOf("7d"), want: "maxTTL cuts 7d"},
		"capped in the end":  {config: "maxTTL: 2h", metadata: ttlOf("failed=7d"), want: "maxTTL cuts 7d"},
		"capped to the past": {config: "maxTTL: 5m", condition: "Complete", metadata: ttlOf("7d"), force: true, want: "maxTTL cuts 7d"},
	} {
		j := testJudge(t, tc.config)
		r := j.previewObject(subjectsIn(j, testJob(t, j, "a", tc.condition, tc.metadata))[0], !tc.configUnknown)
		if !strings.Contains(fmt.Sprint(r.text, r.warnings), tc.want) || r.deletesNow != tc.force {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestWhatAnEditPushesOut(t *testing.T) {
	j := testJudge(t, "rules: [{resources: [jobs], ttl: 5m, keepLast: 1}]")
	for _, tc := range []struct{ name, before, after, want string }{
		{"newer", ttlOf("1d"), "", "[job.batch/m]"},
		{"earlier", ttlOf("1d"), "", "[]"},
		{"newer", "", ttlOf("1d"), "[]"},
		{"newer", "", "labels: {a: b}", "[]"},
	} {
		before, after := subjectsIn(j, testJob(t, j, tc.name, "Complete", tc.before)),
			subjectsIn(j, testJob(t, j, tc.name, "Complete", tc.after))
		siblings := subjectsIn(j, testJob(t, j, "m", "Complete", ""), testJob(t, j, "a", "Complete", ""))
		lost := j.pushedOut(before, after, siblings, newTestInvocation().namespaces)
		if got := fmt.Sprint(j.inGroupsOf(after[0], lost)); got != tc.want {
			t.Errorf("%+v: pushes out %s", tc, got)
		}
	}
}

func TestEditsOfChildrenAndOfACronJobsRuns(t *testing.T) {
	const (
		ofJobSet  = "ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set}],"
		ofCronJob = "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: cron}],"
	)
	hold, release := map[string]*string{marks.HoldAnnotation: new("x")}, noHolds()
	for name, tc := range map[string]struct {
		edit                      edit
		condition, metadata, want string
	}{
		"holding a child": {edit{annotations: hold}, "Complete", ofJobSet, "map[ttlgc.dev/hold:x] with 1 owners"},
		"a child's TTL": {edit{annotations: map[string]*string{marks.TTLAnnotation: new("1d")}}, "Complete", ofJobSet,
			"use jobset.jobset.x-k8s.io/set"},
		"releasing a free child": {edit{annotations: release}, "Complete", ofJobSet, "use jobset.jobset.x-k8s.io/set"},
		"releasing a held child": {edit{annotations: release}, "Complete", ofJobSet + "annotations: {ttlgc.dev/hold: x}",
			"map[] with 1 owners"},
		"detaching too soon": {edit{annotations: hold, detach: true}, "", ofCronJob, "still running"},
	} {
		j := testJudge(t, "")
		job := testJob(t, j, "a", tc.condition, tc.metadata)
		_, err := newTestInvocation().prepare(t.Context(), j, tc.edit, []found{job})
		got := fmt.Sprintf("%v with %d owners", job.obj.GetAnnotations(), len(job.obj.GetOwnerReferences()))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestWaitingForAnOutcome(t *testing.T) {
	const waiting = -1
	for _, tc := range []struct {
		goal, events string // each event is a condition, or "running"; a leading - makes it a deletion
		status       int
	}{
		{"finished", "running", waiting},
		{"finished", "running Failed", 0},
		{"succeeded", "running Complete", 0},
		{"succeeded", "running Failed", exitWrongOutcome},
		{"succeeded", "running -Complete", 0},
		{"failed", "running -running", exitDeletedFirst},
		{"deleted", "running Complete", waiting},
		{"deleted", "running -running", 0},
	} {
		j, command := testJudge(t, ""), &waitCommand{invocation: newTestInvocation(), goal: tc.goal, timeout: time.Minute}
		ctx, finish := context.WithCancelCause(t.Context())
		w := newWatcher(command, testJob(t, j, "a", "", "").target, labels.Everything())
		command.finish, command.watchers = finish, []*watcher{w}
		first, rest, _ := strings.Cut(tc.events, " ")
		state, _ := w.stateOf(testJob(t, j, "a", first, "").obj)
		w.replace(map[types.UID]objectState{state.uid: state})
		for event := range strings.FieldsSeq(rest) {
			condition, deleted := strings.CutPrefix(event, "-")
			change := map[bool]watch.EventType{false: watch.Modified, true: watch.Deleted}[deleted]
			w.apply(watch.Event{Type: change, Object: testJob(t, j, "a", condition, "").obj.(*unstructured.Unstructured)})
		}
		status := waiting
		if exit, found := errors.AsType[exitError](context.Cause(ctx)); found {
			status = exit.status
		} else if errors.Is(context.Cause(ctx), errGoalReached) {
			status = 0
		}
		finish(nil)
		if status != tc.status {
			t.Errorf("%+v: status %d", tc, status)
		}
	}
}
