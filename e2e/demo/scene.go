package main

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const config = `rules:
  - {name: records, resources: [jobs], namespaces: [data], archive: true}
  - name: ci
    resources: [jobs, pipelineruns]
    namespaces: [ci]
    ttl: 30m,failed=30d
`

// scene names the objects that the demo waits for.
type scene struct {
	expiring        []*cluster.Object
	backlog         []*cluster.Object // These are overdue at the first start.
	running, failed *cluster.Object
	release         *cluster.Object // The typo puts this one at risk.
}

// finishedNow keeps the start of the running Job, which cannot change.
func finishedNow(running *cluster.Object) *cluster.Object {
	start, _, _ := unstructured.NestedString(running.Object, "status", "startTime")
	return workload.Job("").At(time.Now()).With("status: {startTime: %q}", start).Object()
}

// stage creates objects as their controllers would have left them: no kubelet or operator runs here.
func (d *demo) stage(ctx context.Context) (scene, error) {
	_, namespaceErr := d.Create(ctx, workload.Namespace("ci", ""))
	if err := errors.Join(namespaceErr, d.AllowArchiving(ctx), d.InstallPolicies(ctx), d.ConfigureExactly(ctx, config)); err != nil {
		return scene{}, err
	}
	_, err := d.StartKubeGC(ctx, "clusterrole-aggregation")
	create := func(b workload.Builder) *cluster.Object {
		obj := b.Object()
		if err == nil {
			obj, err = d.Create(ctx, obj)
		}
		if err != nil {
			return b.Object()
		}
		return obj
	}
	now := time.Now()
	report := create(workload.Job("report").At(now).TTL("3s"))
	s := scene{
		running: create(workload.Job("still-running").State("running").TTL("2s")),
		failed:  create(workload.Job("failed-import").State("failed").TTL("5s,failed=7d")),
		expiring: []*cluster.Object{
			report,
			create(workload.New("Pod", "report-x7k2p").At(now).OwnedBy(report)),
			create(workload.New("Workflow", "etl").At(now).With("spec: {ttlStrategy: {secondsAfterSuccess: 4}}")),
			create(workload.New("RayJob", "tuning").State("cancelled").At(now).TTL("5s")),
		},
	}
	for _, name := range []string{"ci-build", "ci-lint"} {
		s.backlog = append(s.backlog, create(workload.Job(name).In("ci").At(now.Add(-72*time.Hour))))
	}
	create(workload.Job("no-ttl"))
	create(workload.Job("evidence").State("failed").TTL("1m").Annotate("ttlgc.dev/hold", "incident review"))
	create(workload.Job("typo").TTL("1 month"))
	create(workload.New("VolcanoJob", "paused-training").State("aborted").TTL("0"))
	s.release = create(workload.New("PipelineRun", "release").In("ci").State("failed"))
	return s, err
}
