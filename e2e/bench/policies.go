package main

import (
	"context"
	"fmt"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// threeRules takes further keys for the second rule, which is the one that matches every Job.
func threeRules(counts string) string {
	return `{resources: [jobs], selector: team=ml, ttl: 60d}, {resources: [jobs], selector: team=data, ttl: 30d` + counts + `},
  {resources: ["*"], ttl: 90d}`
}

var nativeTTL = regexp.MustCompile(`,"ttlSecondsAfterFinished":\d+`)

// policyCost measures the same Jobs without and with a policy in each of their namespaces, and then an edit.
func policyCost(ctx context.Context, b *bench) error {
	jobs, namespaces := b.size(100_000), b.size(1000)
	namespaceOf := func(i int) string { return fmt.Sprint("team-", i%namespaces) }
	options := b.samples.seedAcross("jobs", nativeTTL.ReplaceAll(b.samples.job, nil), jobs, namespaceOf)
	return inArena(ctx, options, false, func(a *arena) error {
		if err := a.InstallPolicies(ctx); err != nil {
			return err
		}
		w := waiting{a, "jobs.batch", workload.Job("").NativeTTL(0)}
		for _, step := range []struct {
			measure string
			object  func(namespace string) *cluster.Object
		}{
			{fmt.Sprintf("%d Jobs in %d namespaces: peak RSS with a re-list", jobs, namespaces),
				func(namespace string) *cluster.Object { return workload.Namespace(namespace, "") }},
			{"the same with three rules in each namespace",
				func(namespace string) *cluster.Object { return workload.Policy(namespace, "team", threeRules("")) }},
			{"the same, and each Job is ranked by keepLast and by keepAtMost", func(namespace string) *cluster.Object {
				return workload.Policy(namespace, "team", threeRules(", keepLast: 3, keepAtMost: 500, groupBy: app.kubernetes.io/name"))
			}},
		} {
			for i := range namespaces {
				if err := a.apply(ctx, step.object(namespaceOf(i))); err != nil {
					return err
				}
			}
			measured, err := w.measure(ctx, a.ttlgc())
			if err != nil {
				return err
			}
			report(0, measured.peakMB, "%s, MB", step.measure)
			report(0, measured.firstDelete, "  start to first delete, s")
		}
		return w.timeEdit(ctx, namespaceOf(0), jobs)
	})
}

func (a *arena) apply(ctx context.Context, obj *cluster.Object) error {
	_, err := a.For(obj).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "bench"})
	return err
}

// timeEdit adds a policy that goes by a new label, so that its namespace has to be read again.
func (w waiting) timeEdit(ctx context.Context, namespace string, jobs int) error {
	job, err := w.Create(ctx, workload.Job("edited").In(namespace).Label("new", "x").At(time.Now().AddDate(0, 0, -40)).Object())
	if err != nil {
		return err
	}
	daemon, err := w.SpawnDaemon(w.asDaemon, nil, cluster.ConfigMapFlag)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	if err := daemon.AwaitReady(ctx); err != nil {
		return err
	}
	edited := workload.Policy(namespace, "team", "{resources: [jobs], selector: new, ttl: 1h}")
	started := time.Now()
	if err := w.apply(ctx, edited); err != nil {
		return err
	}
	err = w.awaitDelete(ctx, daemon.Process, job)
	report(0, time.Since(started).Seconds(), "An edit that reads a new label, to its first delete, among %d Jobs, s", jobs)
	return err
}
