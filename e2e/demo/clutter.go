package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const day = 24 * time.Hour

// series is some runs that one team has made at a steady pace, up to today.
type series struct {
	namespace, kind, name string
	runs                  int
	every                 time.Duration
	// schedule is that of the CronJob that makes the runs, if one does.
	schedule string
	// The runs all end in this state, if it is set. Otherwise most succeed.
	state string
	// ttlSeconds is the Jobs' ttlSecondsAfterFinished, if it is set.
	ttlSeconds int
	// parts are the kinds of a run's dependents, each of which owns the next.
	parts []string
	// Each run owns a claim of this size, if it is set.
	claim string
}

func clutter() []series {
	pod := []string{"Pod"}
	return []series{
		{namespace: "payments", kind: "Job", name: "invoice-export", runs: 60, every: day, schedule: "0 3 * * *", parts: pod},
		{namespace: "payments", kind: "Job", name: "db-migrate", runs: 22, every: 16 * day, parts: pod},
		{namespace: "storefront", kind: "PipelineRun", name: "build", runs: 72, every: 41 * time.Hour, parts: []string{"TaskRun", "Pod"}},
		{namespace: "storefront", kind: "Pod", name: "image-resizer", runs: 14, every: 3 * day, state: "evicted"},
		{namespace: "analytics", kind: "Workflow", name: "clickstream", runs: 48, every: 4 * day, parts: pod},
		{namespace: "analytics", kind: "Job", name: "sync", runs: 18, every: 5 * time.Hour, ttlSeconds: 604800, parts: pod},
		{namespace: "search", kind: "Job", name: "reindex", runs: 30, every: 7 * day, schedule: "0 1 * * 0", parts: pod},
		{namespace: "research", kind: "Workflow", name: "train-ranker", runs: 9, every: 19 * day, parts: pod, claim: "200Gi"},
		{namespace: "platform", kind: "Job", name: "node-audit", runs: 12, every: 30 * day},
	}
}

// pileUp leaves what a year without a cleaner does. No rule of the demo reaches these namespaces, so the rest of its story stays short.
func (d *demo) pileUp(ctx context.Context) error {
	var crds []*cluster.Object
	for _, id := range []string{"Workflow", "PipelineRun", "TaskRun", "VolcanoJob", "RayJob"} {
		crds = append(crds, workload.KindOf(id).SmallCRD())
	}
	if err := d.InstallCRDs(ctx, crds...); err != nil {
		return err
	}
	made := map[string]bool{}
	for _, s := range clutter() {
		if !made[s.namespace] {
			made[s.namespace] = true
			if _, err := d.Create(ctx, workload.Namespace(s.namespace, "labels: {team: "+s.namespace+"}")); err != nil {
				return err
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range clutter() {
		group.Go(func() error { return d.runSeries(ctx, s) })
	}
	group.Go(func() error { return d.abandon(ctx) })
	return group.Wait()
}

func (d *demo) runSeries(ctx context.Context, s series) (err error) {
	var cronJob *cluster.Object
	if s.schedule != "" {
		spec := fmt.Sprintf("schedule: %q, successfulJobsHistoryLimit: 100, failedJobsHistoryLimit: 100", s.schedule)
		cronJob = workload.CronJob(s.name, "", spec)
		cronJob.SetNamespace(s.namespace)
		if cronJob, err = d.Create(ctx, cronJob); err != nil {
			return err
		}
	}
	for i := 0; i < s.runs && err == nil; i++ {
		err = d.runOnce(ctx, s, i, cronJob)
	}
	return err
}

// runOnce makes the run that so many others have followed.
func (d *demo) runOnce(ctx context.Context, s series, later int, cronJob *cluster.Object) error {
	end, state := time.Now().Add(-2*time.Hour-time.Duration(later)*s.every), "succeeded"
	if s.state != "" {
		state = s.state
	} else if later%8 == 5 {
		state = "failed"
	}
	// An odd factor scatters the numbers, and never makes two the same.
	name := fmt.Sprintf("%s-%05x", s.name, (later+s.runs)*0x9e377%(1<<20))
	if cronJob != nil {
		name = fmt.Sprint(s.name, "-", end.Unix()/60)
	}
	object := func(kind string) workload.Builder {
		return workload.New(kind, name).In(s.namespace).State(state).At(end)
	}
	run := object(s.kind).With("metadata: {generateName: %s-}", s.name)
	if cronJob != nil {
		run = run.OwnedBy(cronJob)
	}
	if state == "evicted" {
		run = run.Exited(137, "Error")
	}
	if s.ttlSeconds > 0 {
		run = run.NativeTTL(s.ttlSeconds)
	}
	owner, err := d.Create(ctx, run.Object())
	if err == nil && s.claim != "" {
		_, err = d.Create(ctx, boundClaim(name+"-checkpoints", s.claim).In(s.namespace).OwnedBy(owner).Object())
	}
	for _, kind := range s.parts {
		if err == nil {
			owner, err = d.Create(ctx, object(kind).OwnedBy(owner).Object())
		}
	}
	return err
}

// abandon leaves work that will never finish, and a claim that only a finished Pod mounts.
func (d *demo) abandon(ctx context.Context) error {
	ago := func(days time.Duration) time.Time { return time.Now().Add(-days * day) }
	waiting, err := d.Create(ctx, workload.Job("fine-tune").In("research").State("running").At(ago(12)).Object())
	if err != nil {
		return err
	}
	for _, b := range []workload.Builder{
		workload.New("Pod", "fine-tune-m4x9t").In("research").OwnedBy(waiting).At(ago(12)).
			With(`status: {phase: Pending, containerStatuses: null,
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, lastTransitionTime: $START,
    message: "0/14 nodes are available: 14 Insufficient nvidia.com/gpu."}]}`),
		workload.Job("ledger-backfill").In("payments").State("suspended").At(ago(47)),
		boundClaim("index-snapshot", "500Gi").In("search"),
		workload.New("Pod", "index-restore").In("search").At(ago(130)).
			With("spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: index-snapshot}}]}"),
	} {
		if _, err := d.Create(ctx, b.Object()); err != nil {
			return err
		}
	}
	return nil
}

func boundClaim(name, size string) workload.Builder {
	return workload.VolumeClaim(name, size).With("status: {phase: Bound, capacity: {storage: %s}}", size)
}
