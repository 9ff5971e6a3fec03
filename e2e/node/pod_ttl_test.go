package node

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/e2e/harness"
)

// The real Job controller sees the Pod go, and must neither make another nor change its mind.
func podsGoBeforeTheirJob(n *harness.Node) {
	job := n.Create(n.Job("brief", corev1.RestartPolicyNever, `echo "last line of $POD"`))
	pod := n.Ended("brief-")
	r, finished := saved(n, job), n.Get(job)
	n.Gone(harness.AsObject(pod))
	n.Equal(true, time.Since(r.FinishedAt) >= time.Minute)

	// Its controller has dealt with the deletion by the time that it has run a later Job.
	saved(n, n.Create(n.Job("later", corev1.RestartPolicyNever, "true")))
	n.Equal(finished.Object["status"], n.Get(job).Object["status"])
	n.Equal(1, len(n.Pods(n.Home, "brief-")))
	n.Contains(r.plugin("logs"), "last line of "+pod.Name)
}
