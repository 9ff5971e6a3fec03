package edit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/informers"
)

func TestPreviewOfAnEdit(t *testing.T) {
	for name, tc := range map[string]struct {
		config, condition, metadata string
		configUnknown, force        bool
		want                        string
	}{
		"scheduled":         {condition: "Complete", metadata: plugintest.TTL("3h"), want: "scheduled, expires in 120m"},
		"already past":      {condition: "Complete", metadata: plugintest.TTL("30m"), force: true, want: "expired 30m ago"},
		"running":           {metadata: plugintest.TTL("0"), want: "counts from when it finishes"},
		"terminating":       {condition: "Complete", metadata: "deletionTimestamp: '2030-01-01T11:59:00Z'", want: "already being deleted"},
		"no TTL":            {condition: "Complete", want: "kept (no-ttl)"},
		"or a rule unknown": {condition: "Complete", configUnknown: true, force: true, want: "could not be read"},
		"capped":            {config: "maxTTL: 2h", condition: "Complete", metadata: plugintest.TTL("7d"), want: "maxTTL cuts 7d"},
		"capped in the end": {config: "maxTTL: 2h", metadata: plugintest.TTL("failed=7d"), want: "maxTTL cuts 7d"},
		"capped to the past": {config: "maxTTL: 5m", condition: "Complete", metadata: plugintest.TTL("7d"), force: true,
			want: "maxTTL cuts 7d"},
	} {
		f := plugintest.New(t, tc.config)
		r := previewObject(f.Eval, f.Subjects(f.Job("a", tc.condition, tc.metadata))[0], !tc.configUnknown)
		if !strings.Contains(fmt.Sprint(r.text, r.warnings), tc.want) || r.deletesNow != tc.force {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestWhatAnEditPushesOut(t *testing.T) {
	f := plugintest.New(t, "rules: [{resources: [jobs], ttl: 5m, keepLast: 1}]")
	for _, tc := range []struct{ name, before, after, want string }{
		{"newer", plugintest.TTL("1d"), "", "[job.batch/m]"},
		{"earlier", plugintest.TTL("1d"), "", "[]"},
		{"newer", "", plugintest.TTL("1d"), "[]"},
		{"newer", "", "labels: {a: b}", "[]"},
	} {
		before, after := f.Subjects(f.Job(tc.name, "Complete", tc.before)),
			f.Subjects(f.Job(tc.name, "Complete", tc.after))
		siblings := f.Subjects(f.Job("m", "Complete", ""), f.Job("a", "Complete", ""))
		lost := findPushedOut(f.Eval, before, after, siblings, f.Snapshot.Namespaces)
		if got := fmt.Sprint(inGroupsOf(f.Eval, after[0], lost)); got != tc.want {
			t.Errorf("%+v: pushes out %s", tc, got)
		}
	}
}

func TestAnEditSaysThatPodsGo(t *testing.T) {
	f := plugintest.New(t, "rules: [{resources: [jobs], ttl: 7d, podTTL: 5m}]")
	pods := cluster.ServedKind{Definition: f.Eval.Judge.Kinds().Of("pods")[0], API: informers.NamespacedResource("pods", "v1", "Pod")}
	f.Eval.Reduce(pods, plugintest.Object(t, `{apiVersion: v1, kind: Pod, status: {phase: Succeeded}, metadata: {name: p, namespace: ci,
		ownerReferences: [{apiVersion: batch/v1, kind: Job, name: a, uid: a, controller: true}]}}`), false)
	for metadata, want := range map[string]bool{"annotations: {ttlgc.dev/hold: x}": true, plugintest.TTL("never"): true, "": false} {
		before, after := f.Subjects(f.Job("a", "Complete", metadata))[0], f.Subjects(f.Job("a", "Complete", ""))[0]
		var r result
		if previewPods(f.Eval, &r, before, after); r.deletesNow != want || strings.Contains(r.text, "its Pods at once") != want {
			t.Errorf("after the removal of %q: %+v", metadata, r)
		}
	}
}
