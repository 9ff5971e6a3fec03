package node

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// The kubelet marks a Pod that it has stopped as Failed or Succeeded, just before the Pod goes. A finalizer draws that moment out.
func deploymentsPodsAreNoRuns(n *harness.Node) {
	deployment := n.CreateObject(workload.Parse(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}, finalizers: [example.com/slow]}, spec: %s}}`,
		n.Home, n.PodSpec(corev1.RestartPolicyAlways, untilStopped))))
	n.Eventually("it has its Pods", func() bool { return len(n.Pods(n.Home, "web-")) == 2 })
	pods := n.Pods(n.Home, "web-")
	for _, pod := range pods {
		n.Printed(pod.Name, firstLine)
	}
	n.Patch(deployment, `{"spec": {"replicas": 0}}`)
	for _, pod := range pods {
		n.Ended(pod.Name)
	}
	// A Pod that is a run ends after them, so by its record they have had their turn.
	saved(n, n.Create(n.Pod("canary", corev1.RestartPolicyNever, failAtOnce))).keeps("canary", failedCode)
	n.Equal([]string{"canary"}, harness.ArchivedNames(n.Env, "-n "+n.Home))
}

// The kubelet goes on changing a Pod's conditions after its end, which must not pass for a second end.
func barePodsEndOnce(n *harness.Node) {
	names := []string{"a", "b", "c", "d", "e"}
	for _, name := range names {
		pod := n.Create(n.Pod(name, corev1.RestartPolicyNever, failAtOnce))
		n.AwaitPod(name, "has been cleaned up after", func(pod *corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodFailed && harness.SandboxIsDown(pod)
		})
		saved(n, pod).keeps(name, failedCode)
	}
	n.Equal(names, slices.Sorted(slices.Values(harness.ArchivedNames(n.Env, "-n "+n.Home))))
}

// Only the last of these lines takes the file over the kubelet's 10 MiB, so the file that follows it stays empty.
func rotatedLog(n *harness.Node) {
	job := n.Create(n.Job("job", corev1.RestartPolicyNever, `yes "$(printf %16000s .)" | head -n 654; `+harness.AtGate))
	pod := n.Started("job-")
	n.Eventually("the kubelet has rotated the log", func() bool {
		rotated, err := filepath.Glob(fmt.Sprintf("/var/log/pods/*_%s/main/0.log.*", pod.UID))
		n.Must(err)
		return len(rotated) > 0
	})
	n.OpenGate()
	n.Ended("job-")
	r := saved(n, job)
	if len(r.Containers) != 1 || r.Containers[0].Log.State != record.Uncertain || r.Containers[0].Log.Why == "" {
		r.failf("want one log, which is uncertain and says why")
	}
	n.Equal(map[record.LogState]int{record.Uncertain: 1}, history(n)[0].Logs)
}

// The run ends while its Pod waits for the next attempt.
func crashLoop(n *harness.Node) {
	workflow := startWorkflow(n)
	n.Create(n.Pod("step", corev1.RestartPolicyOnFailure, failAtOnce).OwnedBy(workflow))
	n.AwaitPod("step", "is in CrashLoopBackOff", func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
		})
	})
	fail(n, workflow)
	r := saved(n, workflow)
	n.Remove(workflow)
	n.Gone(workflow, harness.AsObject(n.Started("step")))
	r.keeps("step", failedCode)
	n.Contains(r.plugin("logs"), "last line of step\n")
	if shown := r.plugin("show"); strings.Contains(shown+r.Members["record.json"], "did not start") {
		r.failf("it is said not to have started:\n%s", shown)
	}
}

// The script overfills its emptyDir. It ends by itself on SIGTERM, so the kubelet's exit code 137 is only a placeholder.
func evictedByTheKubelet(n *harness.Node) {
	job := n.Create(n.Job("job", corev1.RestartPolicyNever, "head -c 2000000 /dev/zero >/scratch/big; "+untilStopped))
	pod := n.Ended("job-")
	n.Equal("Evicted", pod.Status.Reason)
	r := saved(n, job)
	attempts := r.attempts(pod.Name)
	if len(attempts) != 1 || attempts[0].PodReason != "Evicted" || attempts[0].ExitCode != nil && *attempts[0].ExitCode != stoppedCode {
		r.failf("want one attempt, which was evicted, and has its real exit code or none")
	}
	cause := history(n)[0].Cause
	n.Contains(cause, "Evicted")
	shown := r.plugin("show")
	n.Contains(shown, "Evicted", "exceeds the limit")
	if strings.Contains(cause, "137") || strings.Contains(shown, "with 137") {
		r.failf("the exit code 137 is made up, in the cause %q or in:\n%s", cause, shown)
	}
}

// The kubelet stops a sidecar once the main container has ended, and most programs then exit with 143.
func sidecarsEnd(n *harness.Node) {
	const sidecar = `spec: {template: {spec: {initContainers: [{name: proxy, image: %q, restartPolicy: Always,
  args: ["trap 'echo proxy stops; exit 143' TERM; touch /scratch/up; sleep 3600 & wait"],
  volumeMounts: [{name: scratch, mountPath: /scratch}]}]}}}`
	for name, exitCode := range map[string]int32{"good": 0, "bad": failedCode} {
		script := fmt.Sprintf(`until [ -e /scratch/up ]; do sleep 1; done; echo first line; echo "last line of $POD"; exit %d`, exitCode)
		job := n.Create(n.Job(name, corev1.RestartPolicyNever, script).With(sidecar, cluster.ShellImage))
		pod := n.Ended(name)
		r := saved(n, job)
		r.keeps(pod.Name, exitCode)
		i := slices.IndexFunc(r.Containers, func(c record.Container) bool { return c.Name == "proxy" })
		if i < 0 || !r.Containers[i].Sidecar || r.Containers[i].Reason != record.Stopped {
			r.failf("want a sidecar that was stopped")
			continue
		}
		r.has(r.Containers[i], 143, "proxy stops\n")
	}
	for _, run := range history(n) {
		if run.Name == "good" {
			n.Equal(run.Reason, run.Cause)
		} else {
			n.Contains(run.Cause, fmt.Sprint("exit ", failedCode))
		}
	}
}
