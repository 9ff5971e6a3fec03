package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	// jobControllerDelay is how long Kubernetes' Job controller gathers changes of Pods before it updates their Job.
	jobControllerDelay = time.Second
	// kubeletDelay is about how long a deleted Pod and its log outlast its container.
	kubeletDelay = time.Second
)

// liveJob is a running Job and its one Pod.
type liveJob struct{ job, pod *cluster.Object }

func podInState(phase corev1.PodPhase, name, state string) workload.Builder {
	return ordinaryPod(name).At(time.Now()).With(`status: {phase: %s, containerStatuses: [{name: main, image: i, imageID: i,
  containerID: "containerd://%s", ready: false, restartCount: 0, state: %s}]}`, phase, name, state)
}

func (a *archiveArena) startJobs(ctx context.Context, namespace, node string, count int) ([]liveJob, error) {
	if _, err := a.Create(ctx, workload.Namespace(namespace, "")); err != nil {
		return nil, err
	}
	jobs := make([]liveJob, count)
	var loading errgroup.Group
	loading.SetLimit(4)
	for i := range jobs {
		loading.Go(func() (err error) {
			j, name := &jobs[i], fmt.Sprint(namespace, "-", i)
			if j.job, err = a.Create(ctx, ordinaryJob(name).In(namespace).FixedStart().State("running").Object()); err == nil {
				pod := podInState(corev1.PodRunning, name, "{running: {startedAt: $START}}")
				j.pod, err = a.Create(ctx, pod.In(namespace).OnNode(node).OwnedBy(j.job).Object())
			}
			return err
		})
	}
	return jobs, loading.Wait()
}

func (a *archiveArena) endPod(ctx context.Context, j liveJob, phase corev1.PodPhase, exitCode int) error {
	state := fmt.Sprintf(`{terminated: {exitCode: %d, containerID: "containerd://%s", startedAt: $START, finishedAt: $END}}`,
		exitCode, j.pod.GetName())
	_, err := a.SetStatus(ctx, j.pod, podInState(phase, j.pod.GetName(), state).Object())
	return err
}

func (a *archiveArena) endJob(ctx context.Context, j liveJob, state string) error {
	time.Sleep(jobControllerDelay)
	_, err := a.SetStatus(ctx, j.job, workload.Job("").FixedStart().State(state).At(time.Now()).Object())
	return err
}

// inWaves does first for a few Jobs at a time, as fast as the API server allows. What then follows for a Job holds up no other.
func inWaves(jobs []liveJob, first, then func(liveJob) error) error {
	var starting, following errgroup.Group
	starting.SetLimit(8)
	for _, j := range jobs {
		starting.Go(func() error {
			err := first(j)
			if err == nil {
				following.Go(func() error { return then(j) })
			}
			return err
		})
	}
	return errors.Join(starting.Wait(), following.Wait())
}

// saveLive times Jobs that finish while the daemon watches, from the first Pod's end to the last record.
func (a *archiveArena) saveLive(ctx context.Context, count int) error {
	daemon, err := a.start(ctx, true)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	jobs, err := a.startJobs(ctx, "live", "node", count)
	if err == nil {
		_, err = awaitAllSaved(ctx, daemon)
	}
	if err != nil {
		return err
	}
	started := time.Now()
	err = inWaves(jobs, func(j liveJob) error { return a.endPod(ctx, j, corev1.PodSucceeded, 0) },
		func(j liveJob) error { return a.endJob(ctx, j, "succeeded") })
	if err == nil {
		_, err = awaitRecords(ctx, daemon, count, 200*time.Millisecond)
	}
	if err == nil { // Revisions count as records too.
		_, err = awaitAllSaved(ctx, daemon)
	}
	if err != nil {
		return err
	}
	a.report(0, float64(count)/time.Since(started).Seconds(), "one-Pod Jobs saved per second that finish while it runs (%d)", count)
	peak, err := daemon.PeakMB()
	a.report(0, peak, "  peak RSS, MB")
	return err
}

// stoppingNode stands in for a kubelet whose containers are being stopped. Each has printed all but its last line.
type stoppingNode struct {
	whole   []byte
	printed int      // in bytes
	stopped sync.Map // By a Pod's name, it has a channel that is closed when the container ends.
}

func (n *stoppingNode) end(pod string) chan struct{} {
	end, _ := n.stopped.LoadOrStore(pod, make(chan struct{}))
	return end.(chan struct{})
}

// serve lets an open stream run to its end. Once the Pod is gone, the API server refuses new ones.
func (n *stoppingNode) serve(w http.ResponseWriter, r cluster.LogRequest) {
	select {
	case <-n.end(r.Pod):
		r.Answer(w, n.whole)
		return
	default:
		r.Answer(w, n.whole[:n.printed])
	}
	if r.Follow {
		select {
		case <-n.end(r.Pod):
			r.Answer(w, n.whole[n.printed:])
		case <-r.Abandoned:
		}
	}
}

// archiveBurst deletes the running Pods of many Jobs at once. Half of them stop soon, which leaves little time to ask for their logs.
// The others take their whole grace period, which keeps the most streams open.
func archiveBurst(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, false, func(plain *arena) error {
		a, err := plain.withArchive(ctx)
		if err != nil {
			return err
		}
		return a.deleteAtOnce(ctx, b.size(500), []stopping{{"quick", time.Second}, {"slow", time.Duration(b.size(30)) * time.Second}})
	})
}

// stopping is a namespace, and how long its containers take to end.
type stopping struct {
	namespace string
	takes     time.Duration
}

func (a *archiveArena) deleteAtOnce(ctx context.Context, each int, groups []stopping) error {
	node := &stoppingNode{whole: randomLog(1 << 20)}
	node.printed = bytes.LastIndexByte(node.whole[:len(node.whole)-1], '\n') + 1
	limit, err := chartMemoryLimit()
	if err = errors.Join(err, a.StartKubelet(ctx, "stopping", node.serve)); err != nil {
		return err
	}
	daemon, err := a.start(ctx, true, fmt.Sprint("GOMEMLIMIT=", limit*8/10)) // In a container, it would work that out itself.
	if err != nil {
		return err
	}
	defer daemon.Kill()
	jobs := make([][]liveJob, len(groups))
	for i, group := range groups {
		if jobs[i], err = a.startJobs(ctx, group.namespace, "stopping", each); err != nil {
			return err
		}
	}
	var deleting errgroup.Group
	for i, group := range groups {
		deleting.Go(func() error { return a.stop(ctx, node, jobs[i], group.takes) })
	}
	if err = deleting.Wait(); err == nil {
		_, err = awaitRecords(ctx, daemon, each*len(groups), 200*time.Millisecond)
	}
	if err != nil {
		return err
	}
	peak, err := daemon.PeakMB()
	a.report(float64(limit)/1e6, peak, "%d Pods with 1 MiB logs deleted at once: the chart's limit and peak RSS, MB", each*len(groups))
	for _, group := range groups {
		err = errors.Join(err, a.reportKept(ctx, group, each))
	}
	return err
}

// stop deletes the Jobs' Pods, and then does the parts of the kubelet and the Job controller.
func (a *archiveArena) stop(ctx context.Context, node *stoppingNode, jobs []liveJob, takes time.Duration) error {
	remove := func(j liveJob, options metav1.DeleteOptions) error {
		return a.For(j.pod).Delete(ctx, j.pod.GetName(), options)
	}
	return inWaves(jobs, func(j liveJob) error { return remove(j, metav1.DeleteOptions{}) }, func(j liveJob) error {
		time.Sleep(takes)
		close(node.end(j.pod.GetName()))
		err := a.endPod(ctx, j, corev1.PodFailed, 143)
		if err == nil {
			time.Sleep(kubeletDelay)
			err = remove(j, *metav1.NewDeleteOptions(0))
		}
		if err == nil {
			err = a.endJob(ctx, j, "failed")
		}
		return err
	})
}

func (a *archiveArena) reportKept(ctx context.Context, group stopping, pods int) error {
	command := a.Kubectl(ctx, "ttl", "history", "--limit=0", "--output=json", "--namespace="+group.namespace, "--archive="+a.url)
	command.Stderr = os.Stderr
	output, err := command.Output()
	var history struct{ Items []record.Run }
	if err == nil {
		err = json.Unmarshal(output, &history)
	}
	if err != nil {
		return err
	}
	var complete, partial int
	for _, run := range history.Items {
		complete += run.Logs[record.Complete]
		partial += run.Logs[record.Uncertain] + run.Logs[record.Truncated]
	}
	a.report(0, float64(complete+partial), "  logs kept, of %d Pods that stop after %s", pods, group.takes)
	a.report(0, float64(complete), "    of those, known to be complete")
	return nil
}

// chartMemoryLimit is the daemon's, in bytes.
func chartMemoryLimit() (int64, error) {
	text, err := os.ReadFile(cluster.Tool("E2E_ROOT", "deploy", "helm", "ttlgc", "values.yaml"))
	var values struct{ Resources corev1.ResourceRequirements }
	if err == nil {
		err = yaml.Unmarshal(text, &values)
	}
	return values.Resources.Limits.Memory().Value(), err
}
