package plugin

import (
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/harness"
)

// findsStuckWork needs a daemon that watches the namespace default.
func findsStuckWork(e *harness.Env, d *harness.Daemon) {
	const pod = "restartPolicy: Never, containers: [{name: c, image: 'app:1'}]"
	setStatus := func(target, status string) {
		e.Kubectl("patch --subresource=status --type=merge", target, "-p", `{"status": `+status+"}")
	}
	uid := e.Kubectl("create -o jsonpath={.metadata.uid} -f",
		e.File("job.yaml", "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: stuck}, spec: {template: {spec: {"+pod+"}}}}")).Out
	setStatus("job/stuck", `{"active": 1, "startTime": "`+time.Now().Add(-10*24*time.Hour).UTC().Format(time.RFC3339)+`"}`)
	e.Kubectl("create -f", e.File("pod.yaml", "---\n{apiVersion: v1, kind: Pod, metadata: {name: stuck-1, finalizers: [example.com/keep], "+
		"ownerReferences: [{apiVersion: batch/v1, kind: Job, name: stuck, uid: "+uid+", blockOwnerDeletion: true}]}, spec: {"+pod+"}}"))
	setStatus("pod/stuck-1",
		`{"containerStatuses": [{"name": "c", "image": "app:1", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}`)
	e.Contains(e.Kubectl("ttl explain job/stuck").Out, "unfinished for 10d (image pull)", "cannot pull app:1 (pods/stuck-1)")
	d.Exceeds(0, "ttlgc_stuck_runs")
	e.Eventually("status counts it", func() bool { return strings.Contains(e.Try("ttl status").Out, "1 run unfinished for 10d") })

	e.Kubectl("delete job/stuck pod/stuck-1 --cascade=foreground --wait=false")
	e.Contains(e.Kubectl("ttl explain job/stuck").Out, "waits for pods/stuck-1, which waits for the finalizer example.com/keep")

	e.Try("ttl status --config-map elsewhere/ttlgc").Fails(1, "installed elsewhere", "--config-map ttlgc-system/ttlgc")
	e.Try("ttl list cm").Fails(1, "ttlgc does not watch configmaps")
	e.Try("ttl list Deployment.apps").Fails(1, "ttlgc does not watch deployments.apps")
}

func saysNotInstalled(e *harness.Env) {
	const both = "configmaps ttlgc ttlgc-status -n ttlgc-system"
	saved := e.File("installed.yaml", e.Kubectl("get -o yaml "+both).Out)
	e.Kubectl("delete " + both)
	e.Try("ttl status").Fails(1, "not installed in this cluster", "kubectl ttl report -A")
	e.Try("ttl status --config-map kube-public/ttlgc").Fails(1, "not installed in this cluster")
	e.Kubectl("create -f", saved)
	e.Try("ttl status --config-map kube-public/ttlgc --as nobody").Fails(1, "ask your administrator")
}
