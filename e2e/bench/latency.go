package main

import (
	"context"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

func latency(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, true, func(a *arena) (err error) {
		jobs := b.size(200)
		peer := make([]float64, jobs)
		if !b.noPeer {
			if peer, err = a.delays(ctx, a.kubernetes, "kubernetes", jobs); err != nil {
				return err
			}
		}
		ours, err := a.delays(ctx, a.ttlgc(), "ttlgc", jobs)
		if err != nil {
			return err
		}
		for _, percentile := range []float64{50, 99} {
			rank := int(math.Ceil(percentile/100*float64(jobs))) - 1
			b.report(peer[rank]*1000, ours[rank]*1000, "deadline to delete accepted, quiet cluster, p%.0f of %d, ms", percentile, jobs)
		}
		return nil
	})
}

// delays lets two Jobs expire each second, and returns how late each was deleted, in seconds and sorted.
func (a *arena) delays(ctx context.Context, start contender, namespace string, jobs int) ([]float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const lead = 6 // seconds, for loading and for the contender's start
	finished := time.Now().Truncate(time.Second)
	ttl := func(i int) int { return lead + i/2 }
	err := a.load(ctx, namespace, jobs, func(i int) tree { return tree{object: ordinaryJob("").At(finished).NativeTTL(ttl(i))} })
	if err != nil {
		return nil, err
	}
	o, err := a.observe(ctx, namespace, jobOf(0))
	if err != nil {
		return nil, err
	}
	process, err := start()
	if err != nil {
		return nil, err
	}
	defer process.Kill()
	var delays []float64
	err = o.await(ctx, func() bool {
		for i := 0; o.gone == jobs && i < jobs; i++ {
			delays = append(delays, o.accepted[runName(i)].Sub(finished).Seconds()-float64(ttl(i)))
		}
		return o.gone == jobs
	})
	slices.Sort(delays)
	return delays, err
}

func fairness(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, true, func(a *arena) (err error) {
		// Kubernetes' controller would need eight minutes for the larger backlog.
		theirs, ours := b.size(300), b.size(5000)
		var peer float64
		if !b.noPeer {
			if peer, err = a.behindBacklog(ctx, a.kubernetes, "kubernetes", theirs); err != nil {
				return err
			}
			// This lets the garbage collector finish what it was given.
			if _, err := a.TimeCascade(ctx, metav1.DeletePropagationForeground); err != nil {
				return err
			}
		}
		wait, err := a.behindBacklog(ctx, a.ttlgc(), "ttlgc", ours)
		if err == nil {
			b.report(peer, wait, "the same behind another namespace's backlog (%d; for ttlgc %d), s", theirs, ours)
		}
		return err
	})
}

func (a *arena) behindBacklog(ctx context.Context, start contender, prefix string, backlog int) (float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := a.load(ctx, prefix+"-busy", backlog, each(jobOf(0))); err != nil {
		return 0, err
	}
	busy, err := a.observe(ctx, prefix+"-busy", jobOf(0))
	if err != nil {
		return 0, err
	}
	quiet, err := a.observe(ctx, prefix+"-quiet", jobOf(0))
	if err != nil {
		return 0, err
	}
	process, err := start()
	if err != nil {
		return 0, err
	}
	defer process.Kill()
	if err := busy.await(ctx, func() bool { return !busy.first.IsZero() }); err != nil {
		return 0, err
	}
	const ttl = 3 // seconds
	finished := time.Now().Truncate(time.Second)
	if err := a.load(ctx, prefix+"-quiet", 1, each(tree{object: ordinaryJob("").At(finished).NativeTTL(ttl)})); err != nil {
		return 0, err
	}
	var wait float64
	err = quiet.await(ctx, func() bool {
		wait = quiet.first.Sub(finished).Seconds() - ttl
		return !quiet.first.IsZero()
	})
	return wait, err
}

// idle counts the requests of a daemon that has nothing due.
func idle(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, false, func(a *arena) error {
		waiting := owning(ordinaryJob("").NativeTTL(monthSeconds), 1, finishedPod())
		if err := a.load(ctx, "waiting", b.size(200), each(waiting)); err != nil {
			return err
		}
		proxy, err := a.StartProxy()
		if err != nil {
			return err
		}
		defer proxy.Close()
		daemon, err := a.SpawnDaemon(proxy.Route(a.asDaemon), nil, cluster.Electing()...)
		if err != nil {
			return err
		}
		defer daemon.Kill()
		if err := daemon.AwaitReady(ctx); err != nil {
			return err
		}
		window, before := time.Duration(b.size(45))*time.Second, len(proxy.Requests())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(window):
		}
		counts := map[string]float64{}
		for _, request := range proxy.Requests()[before:] {
			switch {
			case request.Query.Has("watch"):
				counts["watches"]++
			case request.IsDiscovery():
				counts["discovery"]++
			case request.Path == "/apis/coordination.k8s.io/v1/namespaces/"+cluster.HomeNamespace+"/leases/ttlgc":
				counts["the Lease"]++
			default:
				counts["anything else"]++
			}
		}
		for _, class := range []string{"watches", "discovery", "the Lease", "anything else"} {
			b.report(0, counts[class]/window.Seconds(), "requests per second while nothing is due: %s", class)
		}
		return nil
	})
}
