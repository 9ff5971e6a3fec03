package node

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

// A kubelet and the API server rewrite much of a Pod that is deleted, and add much to any, which no fixture can be trusted to show.
func failuresAreExplained(n *harness.Node) {
	const never = corev1.RestartPolicyNever
	const limited = `spec: {template: {spec: {automountServiceAccountToken: null,
  containers: [{name: main, image: %q, args: ["true"], resources: {limits: {memory: %s}}}]}}}`
	blocked := n.Create(n.Job("blocked", never, "").
		With("spec: {template: {spec: {containers: [{name: main, image: absent, imagePullPolicy: Never}]}}}"))
	var runs []savedRun
	for _, c := range [][2]string{{"first", "64Mi"}, {"same", "64Mi"}, {"smaller", "32Mi"}} {
		runs = append(runs, saved(n, n.Create(n.Job(c[0], never, "").With(limited, cluster.ShellImage, c[1]))))
	}
	n.Contains(runs[0].plugin("diff", "job/same"), "Both ran the same spec, with the same digests.")
	changed := runs[0].plugin("diff", "job/smaller")
	n.Contains(changed, "limits.memory\n    - 64Mi\n    + 32Mi")
	n.Equal(1, strings.Count(changed, "32Mi"))

	n.Eventually("the kubelet warns of the image", func() bool {
		return strings.Contains(n.Kubectl("get events -n "+n.Home).Out, "is not present")
	})
	n.Patch(blocked, `{"spec": {"activeDeadlineSeconds": 1}}`)
	n.Contains(saved(n, blocked).plugin("show"), "It had not started yet.", `warning was: ErrImageNeverPull: Container image "absent"`)
}
