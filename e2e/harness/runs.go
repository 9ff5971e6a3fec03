package harness

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// Archiving returns a prepared Env with a Node, and a daemon's rights for logs and Events.
func Archiving(t *testing.T, crds ...*cluster.Object) (*Env, *Kubelet) {
	t.Helper()
	e := Bare(t).Prepare(crds...)
	e.Must(e.Cluster.AllowArchiving(e.Ctx))
	return e, StartKubelet(e)
}

const node = "node"

// Kubelet serves two lines for each container, unless ByPod has a func(http.ResponseWriter) under the name of its Pod.
type Kubelet struct{ ByPod sync.Map }

// StartKubelet creates the one Node.
func StartKubelet(e *Env) *Kubelet {
	k := &Kubelet{}
	e.Must(e.Cluster.StartKubelet(e.Ctx, node, func(w http.ResponseWriter, r cluster.LogRequest) {
		if serve, special := k.ByPod.Load(r.Pod); special {
			serve.(func(http.ResponseWriter))(w)
		} else {
			fmt.Fprintf(w, "first line\noutput of %s/%s, previous: %t\n", r.Pod, r.Container, r.Previous)
		}
	}))
	return k
}

// PodOnNode describes a Pod whose log comes from the Kubelet.
func PodOnNode(name string) workload.Builder { return workload.New("Pod", name).OnNode(node) }

// FinishWithPods starts a run, gives it Pods, and then lets it finish as it was described.
func FinishWithPods(e *Env, b workload.Builder, pods ...workload.Builder) *cluster.Object {
	e.T.Helper()
	finished := b.FixedStart().Object()
	run := e.Create(b.State("running").FixedStart())
	for _, pod := range pods {
		e.Create(pod.In(run.GetNamespace()).OwnedBy(run))
	}
	e.SetStatus(run, finished)
	return run
}

// EventfulJob makes a failed Job with all that a record can hold, and a TTL that has passed.
func EventfulJob(e *Env, namespace, name string) *cluster.Object {
	e.T.Helper()
	b := workload.Job(name).In(namespace).TTL("0").FixedStart().
		With("spec: {template: {spec: {containers: [{name: main, image: job-image, env: [{name: PASSWORD, value: hunter2}]}]}}}").
		Annotate("kubectl.kubernetes.io/last-applied-configuration", "hunter2")
	job := e.Create(b.State("running"))
	pod := e.Create(PodOnNode(name + "-pod").In(namespace).State("failed").OwnedBy(job).With(busyPod))
	createWarning(e, job, "BackoffLimitExceeded", "it gave up \x1b[2J")
	createWarning(e, pod, "Pulled", "the image is there")
	e.SetStatus(job, b.State("failed").Object())
	return job
}

const busyPod = `
spec:
  initContainers: [{name: setup, image: i}]
  containers:
    - {name: main, image: i, env: [{name: PASSWORD, value: hunter2}, {name: KEY, valueFrom: {secretKeyRef: {name: db, key: k}}}]}
    - {name: never, image: i}
status:
  initContainerStatuses: [{name: setup, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0}}}]
  containerStatuses:
    - {name: main, image: i, imageID: i, ready: false, restartCount: 1, lastState: {terminated: {exitCode: 1, reason: Error}},
       state: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: $END}}}
    - {name: never, image: i, imageID: i, ready: false, restartCount: 0, state: {waiting: {reason: ErrImagePull}}}`

func createWarning(e *Env, about *cluster.Object, reason, message string) {
	e.T.Helper()
	e.CreateObject(workload.Parse(fmt.Sprintf(`
apiVersion: v1
kind: Event
metadata: {generateName: event-, namespace: %s}
involvedObject: {kind: %s, namespace: %[1]s, name: %[3]s, uid: %[4]s}
type: Warning
reason: %[5]s
message: %[6]q`, about.GetNamespace(), about.GetKind(), about.GetName(), about.GetUID(), reason, message)))
}
