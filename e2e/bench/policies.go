package main

import (
	"context"
	"fmt"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// The second rule matches every Job, and ranks it twice, which is the costliest case.
const threeRules = `{resources: [jobs], selector: team=ml, ttl: 60d},
  {resources: [jobs], selector: team=data, ttl: 30d, keepLast: 3, keepAtMost: 500, groupBy: app.kubernetes.io/name},
  {resources: ["*"], ttl: 90d}`

var nativeTTL = regexp.MustCompile(`,"ttlSecondsAfterFinished":\d+`)

// policyCost measures the same Jobs without and with a policy in each of their namespaces, and then an edit.
func policyCost(ctx context.Context, b *bench) error {
	jobs, namespaces := b.size(100_000), b.size(1000)
	namespaceOf := func(i int) string { return fmt.Sprint("team-", i%namespaces) }
	options := b.samples.seedAcross("jobs", nativeTTL.ReplaceAll(b.samples.job, nil), jobs, namespaceOf)
	return inArena(ctx, options, false, func(a *arena) (err error) {
		createAll := func(object func(namespace string) *cluster.Object) {
			for i := 0; i < namespaces && err == nil; i++ {
				_, err = a.Create(ctx, object(namespaceOf(i)))
			}
		}
		err = a.InstallPolicies(ctx)
		createAll(func(namespace string) *cluster.Object { return workload.Namespace(namespace, "") })
		w := waiting{a, "jobs.batch", workload.Job("").NativeTTL(0)}
		var without, with footprint
		if err == nil {
			without, err = w.measure(ctx, a.ttlgc())
		}
		createAll(func(namespace string) *cluster.Object { return workload.Policy(namespace, "team", threeRules) })
		if err == nil {
			with, err = w.measure(ctx, a.ttlgc())
		}
		if err != nil {
			return err
		}
		report(0, without.peakMB, "%d Jobs in %d namespaces: peak RSS with a re-list, MB", jobs, namespaces)
		report(0, without.firstDelete, "  start to first delete, s")
		report(0, with.peakMB, "The same with three rules in each namespace, MB")
		report(0, with.firstDelete, "  start to first delete, s")
		return w.timeEdit(ctx, namespaceOf(0), jobs)
	})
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
	patch, _ := edited.MarshalJSON()
	if _, err := w.For(edited).Patch(ctx, edited.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	err = w.awaitDelete(ctx, daemon.Process, job)
	report(0, time.Since(started).Seconds(), "An edit that reads a new label, to its first delete, among %d Jobs, s", jobs)
	return err
}
