package gc

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/policy"
)

// Objects in these tests finish at noon, and are judged at one o'clock.
var one = time.Date(2030, 1, 1, 13, 0, 0, 0, time.UTC)

func mustLoad(t *testing.T, body string) *policy.Judge {
	t.Helper()
	config, err := policy.Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return policy.NewJudge(config)
}

// The types and statuses of the objects that slim makes.
const (
	finishedJob = `apiVersion: batch/v1, kind: Job,
		status: {conditions: [{type: Complete, status: "True", lastTransitionTime: "2030-01-01T12:00:00Z"}]}`
	runningJob  = `apiVersion: batch/v1, kind: Job`
	finishedPod = `apiVersion: v1, kind: Pod, status: {phase: Succeeded}`
)

// slim makes the record of an object in the Namespace ci, whose UID and version are 1 unless metadata says otherwise.
func slim(t *testing.T, config *policy.Judge, body, metadata string) *policy.Record {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+body+", metadata: {"+metadata+"}}"), obj); err != nil {
		t.Fatal(err)
	}
	obj.SetNamespace("ci")
	if obj.GetUID() == "" {
		obj.SetUID("1")
	}
	if obj.GetResourceVersion() == "" {
		obj.SetResourceVersion("1")
	}
	return config.Slim(config.Kinds().ForObject(obj.GroupVersionKind()), obj)
}

func TestLastCheck(t *testing.T) {
	config := mustLoad(t, "rules: [{resources: [jobs], ttl: 1h, keepLast: 1, groupBy: app}]")
	job := func(metadata string) *policy.Record { return slim(t, config, finishedJob, metadata) }
	namespace := func(key, value string) *policy.Namespace {
		obj := &unstructured.Unstructured{}
		obj.SetAnnotations(map[string]string{key: value})
		return policy.SlimNamespace(obj)
	}
	claimed := job("")
	type inputs struct {
		fresh   reading
		tracked tracker.Tracked
		now     time.Time
	}
	for name, tc := range map[string]struct {
		change func(*inputs)
		want   string
	}{
		"due on the second":      {func(*inputs) {}, ""},
		"gone":                   {func(in *inputs) { in.fresh.record = nil }, "gone"},
		"another of the name":    {func(in *inputs) { in.fresh.record = job("uid: other") }, "replaced"},
		"running again":          {func(in *inputs) { in.fresh.record = slim(t, config, runningJob, "") }, "unfinished"},
		"being deleted":          {func(in *inputs) { in.fresh.record = job("deletionTimestamp: '2030-01-01T12:59:00Z'") }, "terminating"},
		"extended":               {func(in *inputs) { in.fresh.record = job("annotations: {ttlgc.dev/ttl: 2h}") }, "extended"},
		"held":                   {func(in *inputs) { in.fresh.record = job("annotations: {ttlgc.dev/hold: x}") }, "hold"},
		"its Namespace held":     {func(in *inputs) { in.fresh.namespace = namespace(policy.HoldAnnotation, "x") }, "hold"},
		"its Namespace extended": {func(in *inputs) { in.fresh.namespace = namespace(policy.TTLAnnotation, "2h") }, "extended"},
		"its Namespace unread":   {func(in *inputs) { in.fresh.namespace = nil }, "error"},
		"moved up in its group":  {func(in *inputs) { in.tracked.Rank.Newest = true }, "keep-last"},
		"a longer TTL in the config": {func(in *inputs) {
			in.tracked.Config = mustLoad(t, "rules: [{resources: [jobs], ttl: 2h, keepLast: 1, groupBy: app}]")
		}, "extended"},
		"other rules":             {func(in *inputs) { in.tracked.Config = mustLoad(t, "rules: [{resources: [jobs], ttl: 0}]") }, "error"},
		"the server's clock lags": {func(in *inputs) { in.fresh.serverNow = one.Add(-time.Second) }, "clock"},
		"our clock lags":          {func(in *inputs) { in.now = one.Add(-time.Second) }, "extended"},
		"no longer tracked":       {func(in *inputs) { in.tracked.Record = nil }, "conflict"},
		"another version ranked":  {func(in *inputs) { in.tracked.Record = job("resourceVersion: '2'") }, "conflict"},
		"ranked in another group": {func(in *inputs) { in.fresh.record = job("labels: {app: b}") }, "conflict"},
	} {
		in := inputs{
			fresh:   reading{record: job(""), namespace: &policy.Namespace{}, serverNow: one},
			tracked: tracker.Tracked{Config: config, Record: claimed, Groups: config.GroupsOf(claimed, &policy.Namespace{})},
			now:     one,
		}
		tc.change(&in)
		if v, got := lastCheck(claimed, in.fresh, in.tracked, in.now); got != tc.want || got == "" && v.State != policy.Due {
			t.Errorf("%s: averted as %q, want %q: %+v", name, got, tc.want, v)
		}
	}
}
