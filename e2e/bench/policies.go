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

// bothCounts ranks every Job twice, and makes none due.
const bothCounts = ", keepLast: 3, keepAtMost: 500, groupBy: app.kubernetes.io/name"

// teams is a cluster whose Jobs are spread over many namespaces, and have no TTL of their own.
type teams struct {
	waiting
	jobs, namespaces int
}

func teamName(i int) string { return fmt.Sprint("team-", i) }

func (b *bench) withTeams(ctx context.Context, play func(teams) error) error {
	t := teams{jobs: b.size(100_000), namespaces: b.size(1000)}
	namespaceOf := func(i int) string { return teamName(i % t.namespaces) }
	options := b.samples.seedAcross("jobs", nativeTTL.ReplaceAll(b.samples.job, nil), t.jobs, namespaceOf)
	return b.inArena(ctx, options, false, func(a *arena) error {
		t.waiting = waiting{a, "jobs.batch", workload.Job("").NativeTTL(0)}
		if err := a.InstallPolicies(ctx); err != nil {
			return err
		}
		for i := range t.namespaces {
			if err := a.apply(ctx, workload.Namespace(teamName(i), "")); err != nil {
				return err
			}
		}
		return play(t)
	})
}

func (t teams) setPolicies(ctx context.Context, rules string) error {
	for i := range t.namespaces {
		if err := t.apply(ctx, workload.Policy(teamName(i), "team", rules)); err != nil {
			return err
		}
	}
	return nil
}

// policyCost measures the same Jobs without and with a policy in each of their namespaces, and then an edit.
func policyCost(ctx context.Context, b *bench) error {
	return b.withTeams(ctx, func(t teams) error {
		for _, step := range []struct{ population, rules string }{
			{fmt.Sprintf("%d Jobs in %d namespaces", t.jobs, t.namespaces), ""},
			{"the same with three rules in each namespace", threeRules("")},
			{"the same, ranked by keepLast and by keepAtMost", threeRules(bothCounts)},
		} {
			if step.rules != "" {
				if err := t.setPolicies(ctx, step.rules); err != nil {
					return err
				}
			}
			measured, err := t.measure(ctx, t.ttlgc())
			if err != nil {
				return err
			}
			b.reportFootprint(footprint{}, measured, step.population)
		}
		return t.timeEdit(ctx, teamName(0), t.jobs)
	})
}

// memoryWithAllOn adds the archive to the policies and counts. Each run has an empty archive, so all the Jobs wait for their records,
// and are being saved all the while.
func memoryWithAllOn(ctx context.Context, b *bench) error {
	return b.withTeams(ctx, func(t teams) error {
		a, err := t.withArchive(ctx)
		if err == nil {
			err = t.setPolicies(ctx, threeRules(bothCounts))
		}
		if err == nil {
			err = t.Configure(ctx, archiveRule)
		}
		if err != nil {
			return err
		}
		return b.repeat(func() error { return t.measureAllOn(ctx, a.store.URL(fmt.Sprint("run-", b.runsDone), "")) })
	})
}

func (t teams) measureAllOn(ctx context.Context, archiveURL string) error {
	var daemon *cluster.Daemon
	process, firstDelete, err := t.startUp(ctx, func() (_ *cluster.Process, err error) {
		daemon, err = t.SpawnDaemon(t.asDaemon, cluster.S3Environment(), cluster.ConfigMapFlag, "--archive="+archiveURL, "--archive-logs")
		if err != nil {
			return nil, err
		}
		return daemon.Process, nil
	})
	if err != nil {
		return err
	}
	defer process.Kill()
	if err := t.relist(ctx, process); err != nil {
		return err
	}
	// The peak is read once the daemon is saving again, and shows that the policies and the archive have each taken every Job.
	scrape, err := daemon.Scrape(ctx)
	if err == nil {
		_, err = awaitRecords(ctx, daemon, min(t.jobs, int(scrape.Sum("ttlgc_archive_records_total"))+t.jobs/200), time.Second)
	}
	if err == nil {
		scrape, err = daemon.Scrape(ctx)
	}
	if err != nil {
		return err
	}
	scheduled, saved := scrape.Sum("ttlgc_objects", "state=scheduled"), scrape.Sum("ttlgc_archive_records_total")
	kept, selected := scrape.Sum("ttlgc_objects", "reason=keep-last"), saved+scrape.Sum("ttlgc_archive_unsaved_objects")
	if all := float64(t.jobs); scheduled+kept < all || selected < all*0.99 { // The two metrics of the archive are not read in one step.
		return fmt.Errorf("of %d Jobs, the policies judge %.0f and the archive selects %.0f", t.jobs, scheduled+kept, selected)
	}
	peak, err := process.PeakMB()
	if err == nil {
		t.reportFootprint(footprint{}, footprint{firstDelete, peak}, fmt.Sprintf("%d Jobs with policies, counts and the archive", t.jobs))
	}
	return err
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
	w.report(0, time.Since(started).Seconds(), "An edit that reads a new label, to its first delete, among %d Jobs, s", jobs)
	return err
}
