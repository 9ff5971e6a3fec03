package edit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func TestEditsOfChildrenAndOfACronJobsRuns(t *testing.T) {
	const (
		ofJobSet  = "ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set}],"
		ofCronJob = "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: cron}],"
	)
	hold, release := map[string]*string{marks.HoldAnnotation: new("x")}, noHolds()
	for name, tc := range map[string]struct {
		change                    annotationChange
		condition, metadata, want string
	}{
		"holding a child": {annotationChange{annotations: hold}, "Complete", ofJobSet, "map[ttlgc.dev/hold:x] with 1 owners"},
		"a child's TTL": {annotationChange{annotations: map[string]*string{marks.TTLAnnotation: new("1d")}}, "Complete", ofJobSet,
			"use jobset.jobset.x-k8s.io/set"},
		"releasing a free child": {annotationChange{annotations: release}, "Complete", ofJobSet, "use jobset.jobset.x-k8s.io/set"},
		"releasing a held child": {annotationChange{annotations: release}, "Complete", ofJobSet + "annotations: {ttlgc.dev/hold: x}",
			"map[] with 1 owners"},
		"detaching too soon": {annotationChange{annotations: hold, detach: true}, "", ofCronJob, "still running"},
		"detaching an app's run": {annotationChange{annotations: hold, detach: true}, "Complete",
			ofCronJob + "labels: {app.kubernetes.io/instance: x}", "Argo CD would prune"},
		"detaching what is being deleted": {annotationChange{annotations: hold, detach: true}, "Complete",
			ofCronJob + "deletionTimestamp: '2030-01-01T11:59:00Z'", "map[ttlgc.dev/hold:x] with 1 owners"},
	} {
		f := plugintest.New(t, "")
		job := f.Job("a", tc.condition, tc.metadata)
		e := &editor{streams: f.Streams, conn: f.Conn, snap: f.Snapshot, eval: f.Eval, change: tc.change}
		_, err := e.prepare(t.Context(), []cluster.Fetched{job})
		got := fmt.Sprintf("%v with %d owners", job.Object.GetAnnotations(), len(job.Object.GetOwnerReferences()))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
