package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// waiting is a seeded population with nothing due.
type waiting struct {
	*arena
	resource string           // as ttlgc names it
	due      workload.Builder // an object of the same kind that is due
}

type footprint struct{ firstDelete, peakMB float64 }

func memory(ctx context.Context, b *bench) error {
	for _, jobs := range slices.Compact([]int{0, b.size(10_000), b.size(100_000)}) {
		err := b.inArena(ctx, b.samples.seed("jobs", b.samples.job, jobs), false, func(a *arena) (err error) {
			w := waiting{a, "jobs.batch", workload.Job("").NativeTTL(0)}
			var peer footprint
			if !b.noPeer {
				if peer, err = w.measure(ctx, a.kubernetes); err != nil {
					return err
				}
			}
			if err := w.reportFootprints(ctx, peer, fmt.Sprintf("%d Jobs", jobs)); err != nil || jobs < b.size(100_000) {
				return err
			}
			if err := a.reportPlugin(ctx, jobs); err != nil {
				return err
			}
			if err := a.Configure(ctx, allDue); err != nil {
				return err
			}
			return a.reportAllDue(ctx, jobs, "workqueue_adds_total", "queued")
		})
		if err != nil {
			return err
		}
	}
	return memoryInGrace(ctx, b)
}

// allDue is a config under which every seeded Job is overdue.
const allDue = "maxTTL: 1s"

// memoryInGrace measures a first start with the default grace, so it needs a cluster that no daemon has run on.
func memoryInGrace(ctx context.Context, b *bench) error {
	jobs := b.size(100_000)
	return b.inArena(ctx, b.samples.seed("jobs", b.samples.job, jobs), false, func(a *arena) error {
		w := waiting{a, "jobs.batch", workload.Job("").NativeTTL(0)}
		if _, err := w.createDue(ctx); err != nil { // This waits for the server's cache.
			return err
		}
		if err := a.ConfigureExactly(ctx, allDue); err != nil {
			return err
		}
		return a.reportAllDue(ctx, jobs, "ttlgc_objects_in_grace", "in grace")
	})
}

func podMemory(ctx context.Context, b *bench) error {
	pods := b.size(50_000)
	return b.inArena(ctx, b.samples.seed("pods", b.samples.pod, pods), false, func(a *arena) error {
		return waiting{a, "pods", workload.New("Pod", "").TTL("0")}.reportFootprints(ctx, footprint{},
			fmt.Sprintf("%d Pods, each of another Job", pods))
	})
}

func workflowMemory(ctx context.Context, b *bench) error {
	for _, nodes := range []int{1, 100} {
		err := b.withWorkflows(ctx, nodes, func(w waiting, population string) error {
			ours, err := w.measure(ctx, w.ttlgc())
			if err == nil {
				b.reportFootprint(footprint{}, ours, population)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// workflowStartUp compares the default with the faster of the two ways to list. ttlgc cannot be made to stream Workflows,
// so that way is given the least that it could take.
func workflowStartUp(ctx context.Context, b *bench) error {
	return b.withWorkflows(ctx, 100, func(w waiting, population string) error {
		return b.repeat(func() error {
			streaming, err := w.timeReading(ctx, "/apis/argoproj.io/v1alpha1/workflows")
			if err != nil {
				return err
			}
			var took [2]float64
			for i, start := range []contender{w.ttlgc(cluster.PagedLists), w.ttlgc()} {
				var process *cluster.Process
				if process, took[i], err = w.startUp(ctx, start); err != nil {
					return err
				}
				process.Kill()
			}
			b.report(0, streaming.Seconds(), "%s: merely reading their streaming list, s", population)
			b.report(0, took[0], "  start to first delete with every list in pages, s")
			b.report(min(streaming.Seconds(), took[0]), took[1], "  start to first delete by default, beside the faster of those, s")
			return nil
		})
	})
}

func (b *bench) withWorkflows(ctx context.Context, nodes int, play func(w waiting, population string) error) error {
	sample, err := b.samples.workflow(nodes)
	if err != nil {
		return err
	}
	count := b.size(10_000)
	return b.inArena(ctx, b.samples.seed("argoproj.io/workflows", sample, count), false, func(a *arena) error {
		if err := a.InstallCRDs(ctx, workload.KindOf("Workflow").SmallCRD()); err != nil {
			return err
		}
		return play(waiting{a, "workflows.argoproj.io", workload.New("Workflow", "").TTL("0")},
			fmt.Sprintf("%d Workflows of %.0f KB", count, float64(len(sample))/1000))
	})
}

// timeReading reads a streaming list up to its closing bookmark, and decodes nothing.
func (w waiting) timeReading(ctx context.Context, path string) (time.Duration, error) {
	due, err := w.createDue(ctx) // This waits for the server's cache.
	if err == nil {
		err = w.For(due).Delete(ctx, due.GetName(), metav1.DeleteOptions{})
	}
	if err != nil {
		return 0, err
	}
	started := time.Now()
	stream, err := w.REST.Get().AbsPath(path).SetHeader("Accept-Encoding", "identity").
		Param("watch", "true").Param("sendInitialEvents", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan)).Stream(ctx)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	events := bufio.NewScanner(stream)
	events.Buffer(make([]byte, 1<<20), 1<<20)
	for events.Scan() {
		if bytes.HasPrefix(events.Bytes(), []byte(`{"type":"BOOKMARK"`)) {
			return time.Since(started), nil
		}
	}
	return 0, fmt.Errorf("the streaming list did not end: %w", cmp.Or(events.Err(), io.EOF))
}

func (w waiting) reportFootprints(ctx context.Context, peer footprint, population string) error {
	for _, path := range []struct {
		name  string
		start contender
	}{{"streaming", w.ttlgc()}, {"paged", w.ttlgc(cluster.PagedLists)}} {
		ours, err := w.measure(ctx, path.start)
		if err != nil {
			return err
		}
		w.reportFootprint(peer, ours, population+", "+path.name)
	}
	return nil
}

func (t *table) reportFootprint(peer, ours footprint, population string) {
	t.report(peer.peakMB, ours.peakMB, "%s: peak RSS with a re-list, MB", population)
	t.report(peer.firstDelete, ours.firstDelete, "  start to first delete, s")
}

// startUp returns a running contender, and the seconds that it took until its first delete.
func (w waiting) startUp(ctx context.Context, start contender) (*cluster.Process, float64, error) {
	sentinel, err := w.createDue(ctx)
	if err != nil {
		return nil, 0, err
	}
	started := time.Now()
	process, err := start()
	if err != nil {
		return nil, 0, err
	}
	if err := w.awaitDelete(ctx, process, sentinel); err != nil {
		process.Kill()
		return nil, 0, err
	}
	return process, time.Since(started).Seconds(), nil
}

// measure starts a contender, has it list again, and ends it.
func (w waiting) measure(ctx context.Context, start contender) (result footprint, err error) {
	var process *cluster.Process
	if process, result.firstDelete, err = w.startUp(ctx, start); err != nil {
		return result, err
	}
	defer process.Kill()
	if err = w.relist(ctx, process); err == nil {
		result.peakMB, err = process.PeakMB()
	}
	return result, err
}

// relist restarts the API server, which makes a contender list again, and waits for its next delete.
func (w waiting) relist(ctx context.Context, process *cluster.Process) error {
	// A write that the contender's watch does not carry leaves its resourceVersion too old for the new server.
	if _, err := w.Create(ctx, workload.Namespace("later-"+rand.String(8), "")); err != nil {
		return err
	}
	w.KillAPIServer()
	if err := w.StartAPIServer(ctx); err != nil {
		return err
	}
	sentinel, err := w.createDue(ctx)
	if err != nil {
		return err
	}
	if err := w.awaitDelete(ctx, process, sentinel); err != nil {
		return err
	}
	if syncs := strings.Count(process.Log(), `"synced","resource":"`+w.resource+`"`); syncs == 1 {
		return errors.New("ttlgc did not list again")
	}
	return nil
}

// createDue first waits for the server's watch cache, so that no contender is charged for filling it.
func (w waiting) createDue(ctx context.Context) (*cluster.Object, error) {
	obj := w.due.Object()
	obj.SetName("sentinel-" + rand.String(8))
	err := cluster.Poll(ctx, patience, func() bool {
		watcher, err := w.For(obj).Watch(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=none"})
		if err == nil {
			watcher.Stop()
		}
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	return w.Create(ctx, obj)
}

func (w waiting) awaitDelete(ctx context.Context, process *cluster.Process, obj *cluster.Object) error {
	return process.Await(ctx, func() bool {
		found, err := w.For(obj).Get(ctx, obj.GetName(), metav1.GetOptions{})
		return err == nil && found.GetDeletionTimestamp() != nil || err != nil && !w.Exists(ctx, obj)
	})
}

// reportAllDue measures a daemon that finds the whole population overdue, until the metric shows all of it in that state.
func (a *arena) reportAllDue(ctx context.Context, jobs int, metric, state string) error {
	daemon, err := a.SpawnDaemon(a.asDaemon, nil, cluster.ConfigMapFlag)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	if err := daemon.AwaitReady(ctx); err != nil {
		return err
	}
	err = daemon.Await(ctx, func() bool {
		scrape, err := daemon.Scrape(ctx)
		return err == nil && scrape.Sum(metric) >= float64(jobs)
	})
	if err != nil {
		return err
	}
	peak, err := daemon.PeakMB()
	if err == nil {
		a.report(0, peak, "%d Jobs, all due: peak RSS once they are %s, MB", jobs, state)
	}
	return err
}

func (a *arena) reportPlugin(ctx context.Context, jobs int) error {
	// With -o config, report judges by its proposal, as it does where ttlgc is not installed.
	for _, line := range []string{"list -A", "report -A", "report -A -o config"} {
		command, started := a.Command(ctx, cluster.Tool("E2E_BIN", "kubectl-ttl"), strings.Fields(line)...), time.Now()
		command.Stderr = os.Stderr
		if err := command.Run(); err != nil {
			return err
		}
		a.report(0, time.Since(started).Seconds(), "kubectl ttl %s over %d Jobs, s", line, jobs)
		a.report(0, float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "  its peak RSS, MB")
	}
	return nil
}
