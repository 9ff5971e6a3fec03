package sweep

import (
	"cmp"
	"testing"

	"github.com/ttlgc/ttlgc/gc/internal/fixtures"
	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
)

func TestChooseToSweep(t *testing.T) {
	const terminating = "deletionTimestamp: '2030-01-01T12:59:00Z',"
	all, none := pacer.Dependents{SweptPods: 2, SweptOthers: 1}, pacer.Dependents{Left: 3}
	// Each case is a Job that owns two Pods, the second of them an ordinary one.
	for name, tc := range map[string]struct {
		config, job, jobMetadata, pod, podMetadata string
		want                                       pacer.Dependents
	}{
		"all finished":              {want: all},
		"a hold that has ended":     {jobMetadata: "annotations: {ttlgc.dev/hold-until: '2020-01-01'}", want: all},
		"a Job on its way out":      {jobMetadata: terminating + "finalizers: [foregroundDeletion]", want: all},
		"a held Job":                {jobMetadata: "annotations: {ttlgc.dev/hold: x}", want: none},
		"held by a label":           {jobMetadata: "labels: {ttlgc.dev/hold: x}", want: none},
		"a Job with a finalizer":    {jobMetadata: "finalizers: [example.com/x]", want: none},
		"which it is waiting for":   {jobMetadata: terminating + "finalizers: [example.com/x]", want: none},
		"a Job that orphans":        {jobMetadata: "finalizers: [orphan]", want: none},
		"a running Job":             {job: fixtures.RunningJob, want: none},
		"an excluded Namespace":     {config: "excludeNamespaces: [ci]", want: none},
		"a held Pod":                {podMetadata: "annotations: {ttlgc.dev/hold: x}"},
		"a Pod with a finalizer":    {podMetadata: "finalizers: [example.com/x]"},
		"a running Pod":             {pod: "apiVersion: v1, kind: Pod, status: {phase: Running}"},
		"a Pod that is terminating": {podMetadata: terminating},
		"a mirror Pod":              {podMetadata: "annotations: {kubernetes.io/config.mirror: x}"},
	} {
		judge, want := fixtures.Judge(t, tc.config), cmp.Or(tc.want, pacer.Dependents{SweptPods: 1, SweptOthers: 1, Left: 1})
		child := func(body, metadata string, children ...tracker.Child) tracker.Child {
			return tracker.Child{Object: fixtures.Reduce(t, judge, body, metadata), Children: children}
		}
		job := child(cmp.Or(tc.job, fixtures.FinishedJob), tc.jobMetadata,
			child(cmp.Or(tc.pod, fixtures.FinishedPod), tc.podMetadata), child(fixtures.FinishedPod, ""))
		swept, got := chooseToSweep(judge, []tracker.Child{job}, fixtures.OneOClock())
		if got != want || len(swept) != want.SweptOthers || len(swept) > 0 && len(swept[0].Children) != want.SweptPods {
			t.Errorf("%s: counted %+v, want %+v; sweeps %v", name, got, want, swept)
		}
	}
}
