package node

import (
	"fmt"
	"os"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestMain(m *testing.M) { os.Exit(harness.MainInSandbox(m)) }

// The first rule is the manual's own, but for the namespace in which only Jobs are named.
const values = `
archive:
  url: file://%[1]s
  volume: {hostPath: {path: %[1]s}}
  logs: true
  api: {enabled: true, replicas: 1}
config:
  grace: 0
  rules:
    - {name: default, resources: ["*"], ttl: 1d, archive: true, namespaceSelector: "kubernetes.io/metadata.name != jobset"}
    - {name: brief, resources: [jobs], namespaces: [pod-ttl], podTTL: 1m, minTTL: 0s}
    - {name: only-jobs, resources: [jobs], archive: true, namespaces: [jobset]}
`

// The cases share one Node and one installation, which take about 20 seconds to start.
func TestNode(t *testing.T) {
	n := harness.RealNode(t)
	n.InstallCRDs(workload.KindOf("Workflow").SmallCRD(), workload.KindOf("JobSet").SmallCRD())
	n.HelmInstall(fmt.Sprintf(values, n.StorePath())).Succeeds()
	awaitReplicas(n)
	n.Kubectl("wait apiservice/v1.archive.ttlgc.dev --for=condition=Available --timeout=" + harness.Patience.String())

	n.Case("together", func(n *harness.Node) {
		n.ParallelCase("pod-ttl", podsGoBeforeTheirJob)
		n.ParallelCase("sandbox", theSandboxIsSealed)
		n.ParallelCase("image", theImageRunsAsDeployed)
		n.ParallelCase("drain", replicasCanBeDrained)
		n.ParallelCase("out-of-retries", outOfRetries)
		n.ParallelCase("deadline", pastTheDeadline)
		n.ParallelCase("eviction-api", evictedThroughTheAPI)
		n.ParallelCase("earlier-attempts", earlierAttempts)
		n.ParallelCase("success-policy", siblingOfASuccess)
		n.ParallelCase("early-step", earlyStep)
		n.ParallelCase("no-history", cronJobsWithoutHistory)
		n.ParallelCase("rerun", aDeletedJobRunsAgain)
		n.ParallelCase("jobset", jobsUnderAJobSet)
		n.ParallelCase("deployment", deploymentsPodsAreNoRuns)
		n.ParallelCase("bare-pods", barePodsEndOnce)
		n.ParallelCase("rotated", rotatedLog)
		n.ParallelCase("crash-loop", crashLoop)
		n.ParallelCase("kubelet-eviction", evictedByTheKubelet)
		n.ParallelCase("sidecar", sidecarsEnd)
		n.ParallelCase("explained", failuresAreExplained)
	})
	// These two end a replica, so they come last.
	n.Case("failover", acrossAFailover)
	n.Case("shutdown", aReplicaEndsCleanly)
}
