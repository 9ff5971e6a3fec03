package deleting

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestTheLastEditWins(t *testing.T) {
	e := harness.New(t, "Workflow")
	d := e.Daemon()
	var replacement *cluster.Object
	for _, tc := range []struct {
		name, kind string
		afterGet   string // the reason if the fresh read sees the edit
		meddle     func(obj *cluster.Object)
	}{
		{"extended", "Job", "extended", func(obj *cluster.Object) { e.Annotate(obj, "ttl", "1d") }},
		{"held", "Job", "hold", func(obj *cluster.Object) { e.Annotate(obj, "hold", "wait") }},
		{"replaced", "Job", "replaced", func(obj *cluster.Object) {
			e.Remove(obj)
			replacement = e.Create(workload.Job(obj.GetName()).State("running").TTL("0"))
		}},
		{"retried", "Workflow", "unfinished", func(obj *cluster.Object) {
			e.Patch(obj, `{"metadata": {"labels": null}, "status": {"phase": "Running", "finishedAt": null}}`)
		}},
	} {
		for method, reason := range map[string]string{http.MethodGet: tc.afterGet, http.MethodDelete: "conflict"} {
			name := tc.name + "-before-" + strings.ToLower(method)
			e.Run(name, func() {
				before := d.Metric(harness.Averted, "reason="+reason)
				survivor := harness.HoldRequest(e, method, workload.New(tc.kind, name).State("failed").TTL("0"), func(obj *cluster.Object) {
					tc.meddle(obj)
				})
				if tc.name == "replaced" {
					survivor = replacement
				}
				d.Reaches(before+1, harness.Averted, "reason="+reason)
				e.Spared(survivor)
			})
		}
	}
	e.Run("an edit that changes nothing only delays it", func() {
		e.Gone(harness.HoldRequest(e, http.MethodDelete, workload.Job("relabelled").TTL("0"), func(obj *cluster.Object) {
			e.Patch(obj, `{"metadata": {"labels": {"a": "b"}}}`)
		}))
	})
	e.Run("the stop button beats a read that is under way", func() {
		job := harness.HoldRequest(e, http.MethodGet, workload.Job("paused").TTL("0"), func(*cluster.Object) {
			e.Annotate(harness.ConfigMap(), "hold", "stop")
			d.Reaches(1, "ttlgc_paused")
		})
		d.Reaches(0, "workqueue_unfinished_work_seconds")
		e.Create(workload.Job("also-paused").At(time.Now()).TTL("2s"))
		d.Reaches(2, harness.Objects, "state=due")
		e.Untouched(job)
	})
	if failed := d.Metric(harness.Failures); failed != 0 {
		t.Errorf("%d attempts count as errors", failed)
	}
}
