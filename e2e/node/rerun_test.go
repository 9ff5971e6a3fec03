package node

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// The script fails until the gate opens, as one would while its database is down. All goes through the archive's API, as a tenant.
func aDeletedJobRunsAgain(n *harness.Node) {
	script := `echo first line; echo "region $REGION"; test -e "/gates/$NAMESPACE" || exit 3; echo "last line of $POD"`
	spec, err := json.Marshal(n.Job("", corev1.RestartPolicyNever, script).Object().Object["spec"])
	n.Must(err)
	withRegion := strings.Replace(string(spec), `"env":[`, `"env":[{"name":"REGION","value":"north"},`, 1)
	due := time.Now().UTC().Add(-2 * time.Minute)
	n.CreateObject(workload.Parse(fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: %s},
  spec: {schedule: "%d %d * * *", timeZone: Etc/UTC,
    jobTemplate: {spec: %s}},
  status: {lastScheduleTime: "%s"}}`, n.Home, due.Minute(), due.Hour(), withRegion, due.Add(-time.Hour).Format(time.RFC3339))))
	pod := n.Ended("nightly-")
	first := workload.Job(pod.OwnerReferences[0].Name).In(n.Home).Object()
	first.SetUID(pod.OwnerReferences[0].UID)
	n.Equal("failed", saved(n, first).Outcome)
	n.Kubectl("delete job " + first.GetName() + " -n " + n.Home) // ttlgc would wait for its minTTL.
	n.Gone(first, harness.AsObject(pod))
	n.OpenGate()

	n.Kubectl("create rolebinding tenant --clusterrole edit --user tenant -n " + n.Home)
	command := "ttl rerun cronjob/nightly --outcome failed --as tenant -o name -n " + n.Home
	n.Eventually("the tenant has its rights", func() bool { return n.Try("auth can-i create jobs --as tenant -n "+n.Home).Status == 0 })
	n.Try(command).Fails(1, "From job.batch/"+first.GetName(), "--set REGION=VALUE")
	result := n.Kubectl(command, "--set", "REGION=south,a=b")
	n.T.Log(result.ErrOut)
	name := strings.TrimSpace(strings.TrimPrefix(result.Out, "job.batch/"))
	again := n.Ended(name)
	n.Equal(corev1.PodSucceeded, again.Status.Phase)

	second := workload.Job(name).In(n.Home).Object()
	second.SetUID(again.OwnerReferences[0].UID)
	r := saved(n, second)
	n.Equal("succeeded", r.Outcome)
	n.Equal(first.GetName(), r.Labels["ttlgc.dev/rerun-of"])
	n.Contains(r.plugin("logs"), "last line of "+again.Name)
	n.Equal("south,a=b", again.Spec.Containers[0].Env[0].Value)
}
