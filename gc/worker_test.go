package gc

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Objects in these tests finish at noon, and are judged at one o'clock.
var one = time.Date(2030, 1, 1, 13, 0, 0, 0, time.UTC)

func mustLoad(t *testing.T, body string) *verdict.Judge {
	t.Helper()
	cfg, err := config.Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return verdict.NewJudge(cfg)
}

// The types and statuses of the objects that slim makes.
const (
	finishedJob = `apiVersion: batch/v1, kind: Job,
		status: {conditions: [{type: Complete, status: "True", lastTransitionTime: "2030-01-01T12:00:00Z"}]}`
	runningJob  = `apiVersion: batch/v1, kind: Job`
	finishedPod = `apiVersion: v1, kind: Pod, status: {phase: Succeeded}`
)

// reduce makes the record of an object in the Namespace ci, whose UID and version are 1 unless metadata says otherwise.
func reduce(t *testing.T, cfg *verdict.Judge, body, metadata string) *slim.Object {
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
	return slim.Reduce(cfg.Config, cfg.Kinds().ForObject(obj.GroupVersionKind()), obj)
}

func TestLastCheck(t *testing.T) {
	cfg := mustLoad(t, "rules: [{resources: [jobs], ttl: 1h, keepLast: 1, groupBy: app}]")
	job := func(metadata string) *slim.Object { return reduce(t, cfg, finishedJob, metadata) }
	namespace := func(key, value string) *team.Namespace {
		obj := &unstructured.Unstructured{}
		obj.SetAnnotations(map[string]string{key: value})
		return team.SlimNamespace(obj)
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
		"running again":          {func(in *inputs) { in.fresh.record = reduce(t, cfg, runningJob, "") }, "unfinished"},
		"being deleted":          {func(in *inputs) { in.fresh.record = job("deletionTimestamp: '2030-01-01T12:59:00Z'") }, "terminating"},
		"extended":               {func(in *inputs) { in.fresh.record = job("annotations: {ttlgc.dev/ttl: 2h}") }, "extended"},
		"held":                   {func(in *inputs) { in.fresh.record = job("annotations: {ttlgc.dev/hold: x}") }, "hold"},
		"its Namespace held":     {func(in *inputs) { in.fresh.namespace = namespace(marks.HoldAnnotation, "x") }, "hold"},
		"its Namespace extended": {func(in *inputs) { in.fresh.namespace = namespace(marks.TTLAnnotation, "2h") }, "extended"},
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
			fresh:   reading{record: job(""), namespace: &team.Namespace{}, serverNow: one},
			tracked: tracker.Tracked{Config: cfg, Record: claimed, Groups: cfg.GroupsOf(claimed, &team.Namespace{})},
			now:     one,
		}
		tc.change(&in)
		if v, got := lastCheck(claimed, in.fresh, in.tracked, in.now); got != tc.want || got == "" && v.State != verdict.Due {
			t.Errorf("%s: averted as %q, want %q: %+v", name, got, tc.want, v)
		}
	}
}
