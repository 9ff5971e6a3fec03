package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// reactor times how soon a daemon follows changes. After a failure its methods do nothing.
type reactor struct {
	*arena
	ctx      context.Context
	err      error
	daemon   *cluster.Daemon
	measures []string
	worst    map[string]time.Duration
}

func reactions(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, false, func(a *arena) error {
		r := &reactor{arena: a, ctx: ctx, worst: map[string]time.Duration{}}
		r.daemon = r.replica()
		rounds := b.size(5)
		for round := range rounds {
			r.round(fmt.Sprint("round-", round))
		}
		for _, measure := range r.measures {
			b.report(0, r.worst[measure].Seconds(), "%s, worst of %d, s", measure, rounds)
		}
		return r.err
	})
}

func (r *reactor) round(name string) {
	r.do(func() error {
		return r.load(r.ctx, name, 1, each(tree{object: ordinaryJob("")}))
	})
	r.time("a Namespace's new default to the delete", func() error {
		return r.Kubectl(r.ctx, "annotate", "namespace", name, "ttlgc.dev/ttl=5m").Run()
	}, r.accepted(workload.Job(runName(0)).In(name)))

	ruled := workload.Job(name).Label("round", name)
	r.create(ruled)
	r.time("a new rule to the delete", func() error {
		return r.Configure(r.ctx, "rules: [{resources: [jobs], ttl: 5m, selector: round="+name+"}]")
	}, r.accepted(ruled))

	r.time("kubectl ttl pause to paused", func() error { return r.Kubectl(r.ctx, "ttl", "pause").Run() }, r.gauge("ttlgc_paused"))
	r.do(func() error { return r.Kubectl(r.ctx, "ttl", "resume").Run() })

	crd, flow := workload.KindOf("Workflow").SmallCRD(), workload.New("Workflow", name).TTL("0").Finalizer("example.com/look")
	r.time("a new CRD to its first delete", func() error {
		r.err = r.InstallCRDs(r.ctx, crd)
		r.create(flow)
		return r.err
	}, r.accepted(flow))
	r.do(func() error {
		return r.Kubectl(r.ctx, "patch", "workflow", name, "--type=merge", `--patch={"metadata": {"finalizers": null}}`).Run()
	})
	r.do(func() error { return r.Kubectl(r.ctx, "delete", "crd", crd.GetName()).Run() })

	for _, handover := range []struct {
		how  string
		stop func(*cluster.Process)
	}{{"SIGTERM", (*cluster.Process).Terminate}, {"kill -9", (*cluster.Process).Kill}} {
		leader := r.daemon
		r.daemon = r.replica()
		leads := r.gauge("ttlgc_leader")
		r.time(handover.how+" to its exit and the standby leading", func() error {
			handover.stop(leader.Process)
			return nil
		}, func() bool { return leader.Exited() && leads() })
	}
}

func (r *reactor) do(step func() error) {
	if r.err == nil {
		r.err = step()
	}
}

func (r *reactor) time(measure string, change func() error, followed func() bool) {
	started := time.Now()
	r.do(change)
	r.do(func() error { return cluster.Poll(r.ctx, time.Minute, followed) })
	if r.err != nil {
		return
	}
	if r.worst[measure] == 0 {
		r.measures = append(r.measures, measure)
	}
	r.worst[measure] = max(r.worst[measure], time.Since(started))
}

func (r *reactor) replica() (daemon *cluster.Daemon) {
	r.do(func() (err error) {
		daemon, err = r.SpawnDaemon(r.asDaemon, nil, cluster.Electing()...)
		return err
	})
	r.do(func() error { return daemon.AwaitReady(r.ctx) })
	return daemon
}

func (r *reactor) create(b workload.Builder) {
	r.do(func() error {
		_, err := r.Create(r.ctx, b.Object())
		return err
	})
}

// accepted relies on there being no garbage collector, so that a deleted object stays terminating.
func (r *reactor) accepted(b workload.Builder) func() bool {
	obj := b.Object()
	return func() bool {
		found, err := r.For(obj).Get(r.ctx, obj.GetName(), metav1.GetOptions{})
		return err == nil && found.GetDeletionTimestamp() != nil
	}
}

func (r *reactor) gauge(name string) func() bool {
	return func() bool {
		scrape, err := r.daemon.Scrape(r.ctx)
		return err == nil && scrape.Sum(name) == 1
	}
}
