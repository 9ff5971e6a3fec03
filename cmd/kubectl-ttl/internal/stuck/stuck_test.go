package stuck

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/slim"
)

const (
	old       = `"2030-01-01T00:00:00Z"`
	yesterday = `"2030-01-30T00:00:00Z"`
	active    = "status: {active: 1, startTime: " + old + "}"
	deleted   = "deletionTimestamp: " + old
)

func apiVersionOf(kind string) string {
	return map[string]string{
		"Job": "batch/v1", "Pod": "v1", "PersistentVolumeClaim": "v1", "JobSet": "jobset.x-k8s.io/v1alpha2", "RayJob": "ray.io/v1",
		"RayCluster": "ray.io/v1", "Machine": "a.io/v1", "CronJob": "batch/v1", "Workflow": "argoproj.io/v1alpha1",
		"TaskRun": "tekton.dev/v1", "PyTorchJob": "kubeflow.org/v1", "BroadcastJob": "apps.kruise.io/v1beta1",
		"SparkApplication": "sparkoperator.k8s.io/v1beta2",
	}[kind]
}

// manifest takes "Kind/name", or "Kind/name<Kind/name" with an owner. Each object was created 30 days ago.
func manifest(names, metadata, rest string) string {
	own, owner, _ := strings.Cut(names, "<")
	fields := []string{metadata}
	if kind, name, found := strings.Cut(owner, "/"); found {
		fields = append(fields, fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %[3]s, controller: true, "+
			"blockOwnerDeletion: true}]", apiVersionOf(kind), kind, name))
	}
	kind, name, _ := strings.Cut(own, "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: ci, name: %s, uid: %[3]s, creationTimestamp: %s, %s}, %s}",
		apiVersionOf(kind), kind, name, old, strings.Trim(strings.Join(fields, ","), ","), rest)
}

func waiting(reason, message string) string {
	return fmt.Sprintf("status: {phase: Pending, containerStatuses: [{name: c, image: 'app:1', restartCount: 9, "+
		"state: {waiting: {reason: %s, message: '%s'}}, lastState: {terminated: {exitCode: 3}}}]}", reason, message)
}

func find(t *testing.T, manifests []string) (*Finder, string) {
	t.Helper()
	f, cfg := &Finder{}, config.Default()
	for _, text := range manifests {
		obj := &unstructured.Unstructured{}
		expect.NoError(t, yaml.Unmarshal([]byte(text), obj))
		if kind := cfg.Kinds().ForObject(obj.GroupVersionKind()); kind != nil {
			f.Add(slim.Reduce(cfg, kind, obj), obj)
		} else {
			f.AddClaim(obj)
		}
	}
	found := f.Stuck(time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC), 7*24*time.Hour)
	var lines []string
	for _, o := range slices.Concat(found.Unfinished, found.Terminating) {
		lines = append(lines, strings.TrimSuffix(o.Name+": "+o.Cause+": "+o.Detail, ": "))
	}
	return f, strings.Join(lines, "\n")
}

func TestCauses(t *testing.T) {
	const (
		running   = "spec: {restartPolicy: Never}, status: {phase: Running}"
		complete  = "status: {conditions: [{type: Complete, status: 'True', lastTransitionTime: " + old + "}]}"
		noNode    = "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', message: 0/3 nodes fit.}]}"
		cascading = deleted + ", finalizers: [foregroundDeletion]"
	)
	job := manifest("Job/j", "", active)
	for name, c := range map[string]struct {
		objects []string
		want    string
	}{
		"running":       {[]string{job, manifest("Pod/p<Job/j", "", running)}, "j: running"},
		"of a CronJob":  {[]string{manifest("Job/j<CronJob/c", "", active)}, "j: running"},
		"unschedulable": {[]string{job, manifest("Pod/p<Job/j", "", noNode)}, "j: unschedulable: 0/3 nodes fit (pods/p)"},
		"a bare Pod":    {[]string{manifest("Pod/p", "", waiting("ErrImagePull", ""))}, "p: image pull: cannot pull app:1"},
		"a Secret": {[]string{job, manifest("Pod/p<Job/j", "", waiting("CreateContainerConfigError", `secret "s" not found`))},
			`j: missing config: secret "s" not found (pods/p)`},
		"another fault of its config": {[]string{manifest("Pod/p", "", waiting("CreateContainerConfigError", "runs as root"))},
			"p: not starting: runs as root"},
		"two levels down": {[]string{manifest("JobSet/s", "", "status: {restarts: 0}"), manifest("Job/j<JobSet/s", "", active),
			manifest("Pod/a<Job/j", "", running), manifest("Pod/p<Job/j", "", waiting("CrashLoopBackOff", ""))},
			"s: crash loop: container c has restarted 9 times, and last exited with 3 (pods/p)"},
		"through a RayCluster": {[]string{manifest("RayJob/r", "", "status: {rayClusterName: rc, jobDeploymentStatus: Initializing}"),
			manifest("Pod/p<RayCluster/rc", "", "spec: {restartPolicy: Always}, "+noNode)}, "r: unschedulable: 0/3 nodes fit (pods/p)"},
		"no Pod": {[]string{manifest("Job/j", "", "status: {startTime: "+old+"}")},
			"j: no Pod: none was created, as when a quota or a webhook refuses it; its Events say why"},
		"no status":             {[]string{manifest("Workflow/w", "", "")}, "w: no status: no controller has written its status"},
		"a Pod refutes a guess": {[]string{manifest("Job/j", "", ""), manifest("Pod/p<Job/j", "", running)}, "j: running"},
		"suspended":             {[]string{manifest("PyTorchJob/t", "", "spec: {runPolicy: {suspend: true}}")}, "t: suspended"},
		"Kueue": {[]string{manifest("JobSet/s", "labels: {kueue.x-k8s.io/queue-name: gpu}", "spec: {suspend: true}"),
			manifest("Job/j<JobSet/s", "", "spec: {suspend: true}")}, "s: queued: Kueue has not admitted it from the queue gpu"},
		"a step": {[]string{manifest("Workflow/w", "", "status: {nodes: {a: {type: Suspend, phase: Running, displayName: ask}}}")},
			"w: suspended: it waits at the step ask"},
		"a quota": {[]string{manifest("TaskRun/t", "",
			"status: {conditions: [{type: Succeeded, status: Unknown, reason: ExceededResourceQuota, message: full}]}")},
			"t: no Pod: full"},
		"resumed or restarted": {[]string{
			manifest("Job/j", "", "status: {active: 1, startTime: "+yesterday+"}"), manifest("Pod/p<Job/j", "", running),
			manifest("JobSet/s", "", "status: {conditions: [{type: Suspended, status: 'False', lastTransitionTime: "+yesterday+"}]}"),
			manifest("SparkApplication/a", "", "status: {lastSubmissionAttemptTime: "+yesterday+"}"),
			manifest("Workflow/w", "", "status: {nodes: {a: {type: Suspend, phase: Succeeded, finishedAt: "+yesterday+"}}}")}, ""},
		"beneath a finished owner": {[]string{manifest("Job/j", "", complete), manifest("Pod/p<Job/j", "", running)},
			"p: running"},
		"a service": {[]string{manifest("BroadcastJob/b", "", "spec: {completionPolicy: {type: Never}}")}, ""},
		"a finalizer": {[]string{manifest("Job/j", deleted+", finalizers: [b/b, a/a]", active)},
			"j: finalizer: waits for the finalizers a/a, b/b"},
		"deleted just now": {[]string{manifest("Job/j", `deletionTimestamp: "2030-01-30T23:30:00Z", finalizers: [a/a]`, active)}, ""},
		"a dependent": {[]string{manifest("JobSet/s", cascading, ""), manifest("Job/j<JobSet/s", cascading, complete),
			manifest("Pod/p<Job/j", deleted, running), manifest("PersistentVolumeClaim/c<JobSet/s", deleted+", finalizers: [a/a]", "")},
			"s: dependent: waits for persistentvolumeclaims/c, which waits for the finalizer a/a, and for 1 other dependent"},
		"a dependent that was not seen": {[]string{manifest("Job/j", cascading, complete)},
			"j: dependent: waits for the cluster's garbage collector to remove its dependents (foregroundDeletion)"},
		"its own owner": {[]string{manifest("Job/j<Job/j", "", active)}, "j: running"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 { // The order of the objects does not matter.
				_, got := find(t, c.objects)
				expect.Equal(t, c.want, got)
				slices.Reverse(c.objects)
			}
		})
	}
	t.Run("nothing is kept of the finished or of services", func(t *testing.T) {
		f, _ := find(t, []string{manifest("Job/j", "", complete), manifest("Pod/a<Machine/m", "", running),
			manifest("Pod/b", "", "spec: {restartPolicy: Always}, "+noNode)})
		expect.Equal(t, 0, len(f.objects))
	})
}

func TestObjectsOfRealOperators(t *testing.T) {
	for name, want := range map[string]string{
		"jobset-suspended": "suspended: suspended",
		"jobset-half":      "half: running", "volcano-half": "half: running", "argo-ok": "",
		"volcano-aborted":            "aborted: suspended: it was aborted, and can be resumed",
		"tekton-pipelinerun-pending": "pending: suspended: its spec.status is PipelineRunPending",
	} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("../../../../gc/kinds/testdata/samples/" + name + ".json")
			expect.NoError(t, err)
			_, got := find(t, []string{string(text)})
			expect.Equal(t, want, got)
		})
	}
}
