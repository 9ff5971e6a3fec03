package census

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// counted is an object for a census. Its UID is its name.
type counted struct {
	resource string
	obj      *unstructured.Unstructured
	optedOut bool
}

func countedObject(t *testing.T, resource, kind, name, status string, owners ...string) counted {
	obj := &unstructured.Unstructured{}
	expect.NoError(t, utilyaml.Unmarshal([]byte("status: "+status), &obj.Object))
	obj.SetKind(kind)
	obj.SetName(name)
	obj.SetUID(types.UID(name))
	for _, owner := range owners {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{UID: types.UID(owner)}))
	}
	return counted{resource: resource, obj: obj}
}

func gzipInBase64(t *testing.T, text string) string {
	var data bytes.Buffer
	out := gzip.NewWriter(&data)
	_, err := out.Write([]byte(text))
	expect.NoError(t, errors.Join(err, out.Close()))
	return base64.StdEncoding.EncodeToString(data.Bytes())
}

func gapsOf(objects []counted) ([]string, int) {
	var c Census
	for _, o := range objects {
		if o.optedOut {
			c.AddOptedOut(o.resource, o.obj)
		} else {
			c.Add(o.resource, o.obj)
		}
	}
	return c.Gaps()
}

func TestCensus(t *testing.T) {
	run := func(resource, status string) counted {
		return countedObject(t, resource, "Run", "run", status, "a-scheduler")
	}
	job := func(name, status, owner string) counted {
		return countedObject(t, "jobs.batch", "Job", name, status, owner)
	}
	pod := func(name string, owners ...string) counted {
		return countedObject(t, "pods", "Pod", name, "{}", owners...)
	}
	step := func(id string) counted {
		p := pod("pod-of-"+id, "run")
		p.obj.SetAnnotations(map[string]string{argo.NodeID: id})
		return p
	}
	out := func(c counted) counted { return counted{c.resource, c.obj, true} }
	sample := func(resource, file string) counted {
		text, err := os.ReadFile("../../../kinds/testdata/samples/" + file + ".json")
		expect.NoError(t, err)
		obj := &unstructured.Unstructured{}
		expect.NoError(t, obj.UnmarshalJSON(text))
		obj.SetUID("run")
		return counted{resource: resource, obj: obj}
	}
	const (
		workflows, sparks, jobSets = "workflows.argoproj.io", "sparkapplications.sparkoperator.k8s.io", "jobsets.jobset.x-k8s.io"
		spark                      = "{driverInfo: {podName: driver}, executorState: {e1: FAILED, e2: COMPLETED}}"
		mpi                        = "{replicaStatuses: {Launcher: {failed: 2}, Worker: {active: 1}}}"
		nodes                      = `{"a": {"type": "Pod", "phase": "Succeeded"}, "b": {"type": "Pod", "phase": "Failed"},
 "dag": {"type": "DAG"}, "skipped": {"type": "Pod", "phase": "Skipped"}, "omitted": {"type": "Pod", "phase": "Omitted"},
 "cached": {"type": "Pod", "phase": "Succeeded", "memoizationStatus": {"hit": true}},
 "refused": {"type": "Pod", "phase": "Error", "message": "pods is forbidden"}}`
	)
	for name, test := range map[string]struct {
		objects []counted
		want    string
		pods    int
	}{
		"nothing":   {},
		"whole Job": {objects: []counted{run("jobs.batch", "{succeeded: 1, failed: 1}"), pod("a", "run"), out(pod("b", "run"))}},
		"Job": {
			[]counted{run("jobs.batch", "{succeeded: 1, failed: 2}"), pod("a", "group", "run")}, "2 of its 3 Pods were gone already", 2,
		},
		"whole JobSet": {objects: []counted{
			sample(jobSets, "jobset-retried"), job("x", "{succeeded: 1}", "run"), pod("a", "x"), out(job("w", "{succeeded: 1}", "run")),
		}},
		"JobSet": {
			[]counted{sample(jobSets, "jobset-ok"), job("x", "{succeeded: 1}", "run"), job("w", "{failed: 1}", "run"),
				pod("a", "x"), pod("b", "x")},
			"1 of its 3 Jobs were gone already; 1 of the 1 Pods of Job w were gone already", 1,
		},
		"TrainJob, with each loss said once": {[]counted{
			run("trainjobs.trainer.kubeflow.org", "{jobsStatus: [{failed: 1}]}"),
			countedObject(t, jobSets, "JobSet", "set", "{replicatedJobsStatus: [{failed: 1}]}", "run"),
		}, "1 of the 1 Jobs of JobSet set were gone already", 0},
		"MPIJob, with each loss said once": {
			[]counted{run("mpijobs.kubeflow.org", mpi), job("launcher", "{failed: 2}", "run"), pod("a", "launcher")},
			"1 of its 3 Pods were gone already; 1 of the 2 Pods of Job launcher were gone already", 2,
		},
		"MPIJob whose launcher opts out": {
			objects: []counted{run("mpijobs.kubeflow.org", mpi), out(job("l", "{}", "run")), pod("w", "run")},
		},
		"Volcano": {
			[]counted{sample("jobs.batch.volcano.sh", "volcano-half"), pod("a", "run")}, "2 of its 3 Pods were gone already", 2,
		},
		"Volcano, which counts only the Pods that are left": {
			[]counted{run("jobs.batch.volcano.sh", "{state: {phase: Completed}}")},
			"Run run no longer counts its Pods, so some may be missing", 0,
		},
		"Kruise": {
			[]counted{run("broadcastjobs.apps.kruise.io", "{desired: 9, failed: 1}")}, "1 of its 1 Pods were gone already", 1,
		},
		"whole Workflow": {objects: []counted{run(workflows, "{nodes: "+nodes+"}"), step("a"), out(step("b"))}},
		"Workflow": {
			[]counted{run(workflows, "{nodes: "+nodes+"}"), step("b")}, "1 of its 2 Pods were gone already: a", 1,
		},
		"packed Workflow": {
			[]counted{run(workflows, "{compressedNodes: "+gzipInBase64(t, nodes)+"}"), step("a")},
			"1 of its 2 Pods were gone already: b", 1,
		},
		"offloaded Workflow": {
			[]counted{run(workflows, "{offloadNodeStatusVersion: v1}")},
			"the steps of Run run could not be read, so some of its Pods may be missing", 0,
		},
		"PipelineRun": {[]counted{
			sample("pipelineruns.tekton.dev", "tekton-pipelinerun-ok"),
			countedObject(t, "taskruns.tekton.dev", "TaskRun", "ok-a", "{podName: p}", "run"),
		}, "1 of its 2 TaskRuns were gone already: ok-b; 1 of the 1 Pods of TaskRun ok-a were gone already: p", 1},
		"TaskRun": {
			[]counted{sample("taskruns.tekton.dev", "tekton-taskrun-retried"), pod("t-retried-pod-retry1", "run")},
			"1 of its 2 Pods were gone already: t-retried-pod", 1,
		},
		"Spark": {
			[]counted{run(sparks, spark), pod("e1", "driver")}, "2 of its 3 Pods were gone already: driver, e2", 2,
		},
		"Spark whose driver opts out":  {objects: []counted{run(sparks, spark), out(pod("driver", "run"))}},
		"Spark that was not submitted": {objects: []counted{run(sparks, "{driverInfo: {podName: driver}, submissionAttempts: 1}")}},
		"RayJob": {
			[]counted{run("rayjobs.ray.io", "{failed: 1, rayClusterStatus: {head: {podName: head}}}")},
			"the Pods of the Ray cluster of Run run are not in the record", 0,
		},
		"a ring of owners": {
			[]counted{job("a", "{failed: 2}", "b"), job("b", "{}", "a"), pod("p", "a")}, "1 of its 2 Pods were gone already", 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				sentences, pods := gapsOf(test.objects)
				expect.Equal(t, test.want, strings.Join(sentences, "; "))
				expect.Equal(t, test.pods, pods)
				slices.Reverse(test.objects)
			}
		})
	}
}

func TestACensusSaysLittleHoweverMuchIsMissing(t *testing.T) {
	var references []string
	var objects []counted
	for i := range 200 {
		references = append(references, fmt.Sprintf("{kind: TaskRun, name: t%03d}", i))
		if i >= 100 {
			objects = append(objects, countedObject(t, "taskruns.tekton.dev", "TaskRun", fmt.Sprint("t", i),
				"{podName: "+strings.Repeat("p", 5000)+"}", "run"))
		}
	}
	sentences, pods := gapsOf(append(objects,
		countedObject(t, "pipelineruns.tekton.dev", "PipelineRun", "run", "{childReferences: ["+strings.Join(references, ",")+"]}")))
	expect.Equal(t, 100, pods)
	expect.Equal(t, mostSentences, len(sentences))
	expect.Equal(t, "100 of its 200 TaskRuns were gone already: t000, t001, t002 and 97 more", sentences[0])
	expect.Equal(t, "92 more of its descendants lack some of theirs; in all, 100 Pods were gone already", sentences[len(sentences)-1])
	expect.Equal(t, true, len(strings.Join(sentences, "")) < 4000)
}
