package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

type drained struct {
	runsPerSecond float64
	// These are the times of the slowest unrelated cascades, in seconds.
	backgroundStall, foregroundStall float64
	usage                            usage
}

func (t *table) reportStalls(peer, ours drained) {
	t.report(peer.backgroundStall, ours.backgroundStall, "  longest unrelated cascade, as kubectl deletes (background), s")
	t.report(peer.foregroundStall, ours.foregroundStall, "  longest unrelated cascade, --cascade=foreground, s")
}

func drainOnePod(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, true, func(a *arena) error {
		peer, err := b.compareDrains(ctx, a, b.size(200), b.size(400), 1, "one-Pod Jobs gone per second, foreground")
		if err != nil {
			return err
		}
		return b.drainInBackground(ctx, a, peer)
	})
}

// drainInBackground has a foreground drain for its peer, since Kubernetes' controller has no other.
func (b *bench) drainInBackground(ctx context.Context, a *arena, peer drained) (err error) {
	jobs := b.size(4000)
	var bare drained
	if !b.noPeer {
		if bare, err = a.drain(ctx, a.bareClient(ctx, "bare", jobs), "bare", jobs, jobOf(1)); err != nil {
			return err
		}
	}
	if err := a.Configure(ctx, "propagation: Background"); err != nil {
		return err
	}
	ours, err := a.drain(ctx, stoppable(a.ttlgc()), "background", jobs, jobOf(1))
	if err == nil {
		b.report(peer.runsPerSecond, ours.runsPerSecond, "one-Pod Jobs gone per second, ttlgc in background (%d)", jobs)
		b.report(bare.runsPerSecond, ours.runsPerSecond, "the same beside a bare client that sends the same requests")
		b.reportStalls(bare, ours)
		b.reportUsage(bare.usage, ours.usage)
	}
	return err
}

func drainTenPods(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, true, func(a *arena) error {
		_, err := b.compareDrains(ctx, a, b.size(150), b.size(150), 10, "ten-Pod Jobs, Pods gone per second, foreground")
		return err
	})
}

func (b *bench) compareDrains(ctx context.Context, a *arena, peerJobs, jobs, podsEach int,
	measure string) (peer drained, err error) {
	if !b.noPeer {
		if peer, err = a.drain(ctx, stoppable(a.kubernetes), "kubernetes", peerJobs, jobOf(podsEach)); err != nil {
			return peer, err
		}
	}
	if err := a.Configure(ctx, fmt.Sprint("maxTerminating: ", b.slots)); err != nil {
		return peer, err
	}
	ours, err := a.drain(ctx, stoppable(a.ttlgc()), "ttlgc", jobs, jobOf(podsEach))
	if err == nil {
		b.report(peer.runsPerSecond*float64(podsEach), ours.runsPerSecond*float64(podsEach), "%s (%d; %d Jobs)", measure, peerJobs, jobs)
		b.reportStalls(peer, ours)
	}
	return peer, err
}

// drainer starts deleting a backlog.
type drainer func() (stop func(), err error)

func stoppable(start contender) drainer {
	return func() (func(), error) {
		process, err := start()
		return func() { process.Kill() }, err
	}
}

// drain times a backlog from the first accepted delete until the last object of the last run is gone.
func (a *arena) drain(ctx context.Context, start drainer, namespace string, runs int, shape tree) (drained, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := a.loadCopies(ctx, namespace, runs, shape); err != nil {
		return drained{}, err
	}
	if err := a.awaitCollector(ctx, shape); err != nil {
		return drained{}, err
	}
	time.Sleep(500 * time.Millisecond) // The garbage collector's burst allowance fills up again meanwhile.
	o, err := a.observe(ctx, namespace, shape)
	if err != nil {
		return drained{}, err
	}
	used := a.meter()
	stop, err := start()
	if err != nil {
		return drained{}, err
	}
	defer stop()

	// The probes are few, since each takes from the garbage collector's budget too.
	total := runs * shape.size()
	marks := []int{total / 20, total / 4, total / 2, total * 3 / 4}
	var probing errgroup.Group
	probe := func(propagation metav1.DeletionPropagation) []time.Duration {
		stalls := make([]time.Duration, len(marks))
		for i, mark := range marks {
			probing.Go(func() (err error) {
				if err = o.await(ctx, func() bool { return o.gone > mark }); err == nil {
					stalls[i], err = a.TimeCascade(ctx, propagation)
				}
				return err
			})
		}
		return stalls
	}
	background, foreground := probe(metav1.DeletePropagationBackground), probe(metav1.DeletePropagationForeground)
	var took time.Duration
	probing.Go(func() error {
		return o.await(ctx, func() bool {
			took = o.lastGone.Sub(o.first)
			return o.gone == total
		})
	})
	if err := probing.Wait(); err != nil {
		return drained{}, err
	}
	result := drained{float64(runs) / took.Seconds(), slices.Max(background).Seconds(), slices.Max(foreground).Seconds(), used(runs)}
	// Whoever comes next must not find the garbage collector still busy.
	_, err = a.TimeCascade(ctx, metav1.DeletePropagationBackground)
	return result, err
}
