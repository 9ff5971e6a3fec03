package node

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

func replicas(n *harness.Node) []*corev1.Pod {
	return slices.DeleteFunc(n.Pods(cluster.HomeNamespace, "ttlgc-"), func(pod *corev1.Pod) bool {
		return strings.HasPrefix(pod.Name, "ttlgc-archive-")
	})
}

func urlOf(replica *corev1.Pod) string { return "http://" + replica.Status.PodIP + ":8080" }

// awaitReplicas waits until the kubelet finds both ready, and one leads.
func awaitReplicas(n *harness.Node) (leader *corev1.Pod) {
	n.T.Helper()
	n.Eventually("both replicas are ready", func() bool {
		return len(slices.DeleteFunc(replicas(n), func(pod *corev1.Pod) bool {
			return len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
		})) == 2
	})
	n.Eventually("a replica leads", func() bool {
		for _, pod := range replicas(n) {
			if n.Adopt(&cluster.Daemon{URL: urlOf(pod)}).Metric("ttlgc_leader") == 1 {
				leader = pod
			}
		}
		return leader != nil
	})
	return leader
}

func containerID(replica *corev1.Pod) string {
	return strings.TrimPrefix(replica.Status.ContainerStatuses[0].ContainerID, "containerd://")
}

// The chart's default image is there only if `make image` gave it the chart's version as its tag.
func theImageRunsAsDeployed(n *harness.Node) {
	for _, pod := range replicas(n) {
		container := pod.Spec.Containers[0]
		n.Equal("docker.io/library/"+container.Image, pod.Status.ContainerStatuses[0].Image)
		for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
			_, err := cluster.Fetch(n.Ctx, urlOf(pod)+probe.HTTPGet.Path)
			n.Must(err)
		}
		tasks := n.Exec(n.Cluster.Ctr(n.Ctx, "tasks", "list")).Succeeds().Out
		task := regexp.MustCompile(containerID(pod) + ` +(\d+)`).FindStringSubmatch(tasks)
		if task == nil {
			n.T.Fatalf("%s has no process in:\n%s", pod.Name, tasks)
		}
		n.Contains(string(n.Read("/proc/"+task[1]+"/status")), "Uid:\t65532\t")
	}
	// This log is too long for the daemon to keep in memory, so it needs the image's /tmp.
	job := n.Create(n.Job("job", corev1.RestartPolicyNever, `yes "$(printf %999s .)" | head -n 900; echo done`).TTL("0"))
	pod := n.Started("job-")
	n.Gone(job, harness.AsObject(pod))
	if log := saved(n, job).plugin("logs"); log != strings.Repeat(fmt.Sprintf("%999s\n", "."), 900)+"done\n" {
		n.T.Errorf("the log has %d bytes, and is not what the Job printed", len(log))
	}
	n.Contains(n.Kubectl("logs -n "+cluster.HomeNamespace+" "+awaitReplicas(n).Name).Out, `"msg":"leading"`, `"msg":"deleted"`)
}

func replicasCanBeDrained(n *harness.Node) {
	drained := n.Kubectl("drain " + cluster.NodeName + " --dry-run=server --pod-selector=app.kubernetes.io/instance=ttlgc")
	for _, pod := range replicas(n) {
		n.Contains(drained.Out, pod.Name)
	}
}

// One step's Pod goes before the leader is killed, and the other's while the dead leader still holds the Lease.
func acrossAFailover(n *harness.Node) {
	noPartIsLeft(n) // Each run of the earlier cases has its record by now.
	workflow := startWorkflow(n)
	late := n.Create(n.Pod("late", corev1.RestartPolicyNever, untilStopped).OwnedBy(workflow))
	early := n.Create(n.Pod("early", corev1.RestartPolicyNever, failAtOnce).OwnedBy(workflow))
	n.Printed("late", firstLine)
	n.Ended("early")
	n.Remove(early)
	n.Gone(early)
	n.Eventually("the store has a part of the run", func() bool { return len(parts(n)) > 0 })

	leader := awaitReplicas(n)
	n.Exec(n.Cluster.Ctr(n.Ctx, "tasks", "kill", "--signal=SIGKILL", containerID(leader))).Succeeds()
	n.Eventually("the kubelet has restarted the leader", func() bool {
		return slices.ContainsFunc(replicas(n), func(pod *corev1.Pod) bool {
			return pod.UID == leader.UID && containerID(pod) != containerID(leader) && pod.Status.ContainerStatuses[0].Ready
		})
	})
	n.Remove(late)
	n.Gone(late)
	fail(n, workflow)

	record := saved(n, workflow)
	record.keeps("early", failedCode)
	record.keeps("late", stoppedCode)
	noPartIsLeft(n)
}

func parts(n *harness.Node) []string {
	return slices.DeleteFunc(n.Store.Keys(), func(key string) bool { return !strings.HasPrefix(key, "v1/_parts/") })
}

func noPartIsLeft(n *harness.Node) {
	n.T.Helper()
	if cluster.Poll(n.Ctx, *harness.Patience, func() bool { return len(parts(n)) == 0 }) != nil {
		n.T.Fatalf("these parts have outlasted their runs' saving:\n%s", strings.Join(parts(n), "\n"))
	}
}

func aReplicaEndsCleanly(n *harness.Node) {
	leader := awaitReplicas(n)
	n.Remove(harness.AsObject(leader))
	var phase corev1.PodPhase
	n.Eventually("the leader has ended", func() bool {
		phase = n.Pods(leader.Namespace, leader.Name)[0].Status.Phase
		return phase != corev1.PodRunning
	})
	n.Equal(corev1.PodSucceeded, phase)
	for _, pod := range replicas(n) {
		for _, status := range pod.Status.ContainerStatuses {
			if last := status.LastTerminationState.Terminated; last != nil && fmt.Sprint(last.ExitCode, last.Reason) != "137Error" {
				n.T.Errorf("%s ended by itself, and not by the test's SIGKILL: %+v", pod.Name, last)
			}
		}
	}
}
