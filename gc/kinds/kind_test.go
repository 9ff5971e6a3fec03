package kinds

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// In these tests $1, $2 and $3 are times an hour apart. The e2e module covers each kind's states.
var hours = strings.NewReplacer("$1", `"2030-01-01T01:00:00Z"`, "$2", `"2030-01-01T02:00:00Z"`, "$3", `"2030-01-01T03:00:00Z"`)

func hour(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte(hours.Replace(text)), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

// forms returns an object in each way that it can be decoded.
func forms(t *testing.T, obj *unstructured.Unstructured) []metav1.Object {
	t.Helper()
	typed := map[string]metav1.Object{"batch/v1": &batchv1.Job{}, "v1": &corev1.Pod{}}[obj.GetAPIVersion()]
	if typed == nil {
		return []metav1.Object{obj}
	}
	text, err := obj.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, typed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return []metav1.Object{obj, typed}
}

func TestFinishTimesAndNativeTTLs(t *testing.T) {
	const (
		pod      = "apiVersion: v1\nkind: Pod\nmetadata: {managedFields: [{time: $1}, {time: $3}]}\n"
		workflow = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {labels: {workflows.argoproj.io/completed: 'true'}}\n"
		strategy = "spec: {ttlStrategy: {secondsAfterSuccess: 1, secondsAfterFailure: 2, secondsAfterCompletion: 3}}\n"
		spark    = "apiVersion: sparkoperator.k8s.io/v1beta2\nkind: SparkApplication\nmetadata: {managedFields: [{time: $3}]}\n"
		kubeflow = "status: {completionTime: $1, conditions: [{type: Succeeded, status: 'True', lastTransitionTime: $2}]}\n"
	)
	ttl := func(outcome Outcome, seconds int64) Status {
		return Status{Outcome: outcome, FinishedAt: hour(1), TTLSeconds: seconds, HasTTL: true}
	}
	const apacheSpark = `apiVersion: spark.apache.org/v1
kind: SparkApplication
status:
  currentState: {currentStateSummary: ResourceReleased, lastTransitionTime: $1}
  stateTransitionHistory: {"0": {currentStateSummary: Failed}, "1": {currentStateSummary: ResourceReleased}}
`
	const invalidRayJob = `apiVersion: ray.io/v1
kind: RayJob
metadata: {managedFields: [{time: $1}, {time: $2, subresource: status}, {time: $3}]}
status: {jobDeploymentStatus: ValidationFailed`
	const buildRun = `apiVersion: shipwright.io/v1beta1
kind: BuildRun
status: {completionTime: $1, conditions: [{type: Succeeded, status: "False"}], buildSpec: {retention: {ttlAfterFailed: 1h}}}
`
	for name, tc := range map[string]struct {
		object string
		want   Status
	}{
		"a Job ends at its terminal condition": {`{apiVersion: batch/v1, kind: Job, spec: {ttlSecondsAfterFinished: 0},
			status: {conditions: [{type: Complete, status: 'False', lastTransitionTime: $3},
			{type: Failed, status: 'True', lastTransitionTime: $1}]}}`, ttl(Failed, 0)},
		"a running Job still shows its TTL": {"{apiVersion: batch/v1, kind: Job, spec: {ttlSecondsAfterFinished: 5}}",
			Status{TTLSeconds: 5, HasTTL: true}},
		"a Pod ends with its last container": {pod + `status: {phase: Succeeded,
  containerStatuses: [{state: {terminated: {finishedAt: $1}}}],
  initContainerStatuses: [{state: {terminated: {finishedAt: $2}}}]}`, Status{Outcome: Succeeded, FinishedAt: hour(2)}},
		"a Pod with a container that has no " +
			"end": {pod + `status: {phase: Failed, containerStatuses: [{state: {terminated: {finishedAt: $1}}}, {state: {running: {}}}]}`,
			Status{Outcome: Failed, FinishedAt: hour(3)}},
		"the epoch is no " +
			"time": {pod + `status: {phase: Failed, containerStatuses: [{state: {terminated: {finishedAt: "1970-01-01T00:00:00Z"}}}]}`,
			Status{Outcome: Failed, FinishedAt: hour(3)}},
		"creation time is never used": {"{apiVersion: v1, kind: Pod, metadata: {creationTimestamp: $1}, status: {phase: Failed}}",
			Status{Outcome: Failed}},
		"Argo after success":              {workflow + strategy + "status: {phase: Succeeded, finishedAt: $1}", ttl(Succeeded, 1)},
		"Argo after failure":              {workflow + strategy + "status: {phase: Failed, finishedAt: $1}", ttl(Failed, 2)},
		"Argo's Error is not its failure": {workflow + strategy + "status: {phase: Error, finishedAt: $1}", ttl(Failed, 3)},
		"Argo's stored template": {workflow + "status: {phase: Failed, finishedAt: $1, " +
			"storedWorkflowTemplateSpec: {ttlStrategy: {secondsAfterCompletion: 9}}}", ttl(Failed, 9)},
		"Argo does not mix strategies": {workflow + "spec: {ttlStrategy: {secondsAfterSuccess: 1}}\n" +
			"status: {phase: Failed, finishedAt: $1, storedWorkflowTemplateSpec: {ttlStrategy: {secondsAfterFailure: 9}}}",
			Status{Outcome: Failed, FinishedAt: hour(1)}},
		"Spark's negative TTL is at once": {spark + "spec: {timeToLiveSeconds: -1}\nstatus: {terminationTime: " +
			"$1, applicationState: {state: FAILED}}", ttl(Failed, 0)},
		"Spark's last write": {spark + "status: {terminationTime: null, applicationState: {state: FAILED}}",
			Status{Outcome: Failed, FinishedAt: hour(3)}},
		"Kubeflow v1": {kubeflow + "apiVersion: kubeflow.org/v1\nkind: MPIJob\nspec: " +
			"{runPolicy: {ttlSecondsAfterFinished: 7}}", ttl(Succeeded, 7)},
		"suspended Kubeflow v1": {kubeflow + "apiVersion: kubeflow.org/v1\nkind: TFJob\nspec: {runPolicy: " +
			"{suspend: true, ttlSecondsAfterFinished: 7}}",
			Status{Outcome: Succeeded, FinishedAt: hour(1)}},
		"MPIJob v2beta1's field is the launcher's": {kubeflow + "apiVersion: kubeflow.org/v2beta1\nkind: " +
			"MPIJob\nspec: {runPolicy: {ttlSecondsAfterFinished: 7}}",
			Status{Outcome: Succeeded, FinishedAt: hour(1)}},
		"Apache Spark's milliseconds round up": {apacheSpark + "spec: {applicationTolerations: {ttlAfterStopMillis: 6001}}",
			ttl(Failed, 7)},
		"Apache Spark's default is no TTL": {apacheSpark + "spec: {applicationTolerations: {ttlAfterStopMillis: -1}}",
			Status{Outcome: Failed, FinishedAt: hour(1)}},
		"Apache Spark's 0 is a TTL": {apacheSpark + "spec: {applicationTolerations: {ttlAfterStopMillis: 0}}", ttl(Failed, 0)},
		"Apache Spark's end stays when its resources are released later": {`{apiVersion: spark.apache.org/v1, kind: SparkApplication,
			status: {currentState: {currentStateSummary: ResourceReleased, lastTransitionTime: $3}, stateTransitionHistory: {
			"8": {currentStateSummary: Succeeded}, "9": {currentStateSummary: TerminatedWithoutReleaseResources, lastTransitionTime: $1},
			"10": {currentStateSummary: ResourceReleased, lastTransitionTime: $3}}}}`, Status{Outcome: Succeeded, FinishedAt: hour(1)}},
		"an invalid RayJob ends when its status says so": {invalidRayJob + "}", Status{Outcome: Failed, FinishedAt: hour(2)}},
		"an invalid RayJob may still run on its cluster": {invalidRayJob + ", rayClusterName: c, jobStatus: RUNNING}",
			Status{Outcome: Failed, FinishedAt: hour(2), Waiting: true}},
		"a RayJob that turns invalid after its end": {invalidRayJob + ", rayClusterName: c, jobStatus: SUCCEEDED, endTime: $1}",
			Status{Outcome: Succeeded, FinishedAt: hour(1)}},
		"a stopped RayJob that turns invalid": {invalidRayJob + ", rayClusterName: c, jobStatus: STOPPED, endTime: $1}",
			Status{Outcome: Cancelled, FinishedAt: hour(1)}},
		"a RayJob that ended before there was an endTime has no finish time": {
			strings.Replace(invalidRayJob, "ValidationFailed", "Failed", 1) + ", rayClusterName: c}", Status{Outcome: Failed}},
		"a BuildRun's retention beats its Build's": {buildRun + "spec: {retention: {ttlAfterFailed: 1m30s}}", ttl(Failed, 90)},
		"a BuildRun takes its Build's retention":   {buildRun + "spec: {retention: {ttlAfterSucceeded: 1s}}", ttl(Failed, 3600)},
		"RayJob's field is the cluster's": {"{apiVersion: ray.io/v1, kind: RayJob, spec: {ttlSecondsAfterFinished: " +
			"0}, status: {jobDeploymentStatus: Failed, endTime: $1}}",
			Status{Outcome: Failed, FinishedAt: hour(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			obj := parse(t, tc.object)
			for _, form := range forms(t, obj) {
				got, err := append(BuiltIn(), Optional()...).ForObject(obj.GroupVersionKind()).Evaluate(NewObject(form))
				if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
					t.Errorf("as %T: error %v, -want +got:\n%s", form, err, diff)
				}
			}
		})
	}
}

func TestWhosePodsStay(t *testing.T) {
	var staying []string
	for _, kind := range append(BuiltIn(), Optional()...) {
		if kind.DisposablePods == (kind.podsStay != "") {
			t.Errorf("%s needs either disposablePods or podsStay", kind.Resource)
		}
		if why := kind.WhyPodsStay(); why != "" {
			staying = append(staying, kind.Resource+": "+why)
		}
	}
	if len(staying) != 1 || !strings.HasPrefix(staying[0], "buildruns.shipwright.io: it is not known") {
		t.Errorf("the Pods that stay are those of %q", staying)
	}
	// A user's definition that replaces one of ours must give its own word.
	own := BuiltIn()[0].Definition
	own.DisposablePods = false
	if why := Compile(own, func(_ string, err error) { t.Error(err) }).WhyPodsStay(); !strings.Contains(why, "disposablePods: true") {
		t.Errorf("got %q", why)
	}
}

func TestMalformedStatusesAreErrors(t *testing.T) {
	for conditions, cause := range map[string]string{
		"[{type: Complete, status: 'True', lastTransitionTime: " +
			"'2030-01-01 10:00'}]": `finishedAt: "2030-01-01 10:00" is not an RFC 3339 time`,
		"[{type: Complete, status: True, lastTransitionTime: $1}]": "is not a string",
	} {
		_, err := BuiltIn()[0].Evaluate(NewObject(parse(t, "{apiVersion: batch/v1, kind: Job, status: {conditions: "+conditions+"}}")))
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error about %q", conditions, err, cause)
		}
	}
}

func TestPredicates(t *testing.T) {
	job := parse(t, "{apiVersion: batch/v1, kind: Job, metadata: {labels: {a: b}}, status: {failed: 2}, "+
		"spec: {parallelism: 1, template: {spec: {containers: [{name: main}]}}}}")
	for source, want := range map[string]string{
		`self.metadata.labels["a"] == "b" && self.status.failed > 1.5`: "true",
		`self.metadata.annotations["x"] != "y"`:                        "false",
		`!(self.status.missing == 1)`:                                  "false",
		`self.status.missing == 1 || self.status.failed == 2`:          "true",
		`coalesce(self.status.missing, "", 3) == 3`:                    "true",
		`self.status.conditions[0].type == "x"`:                        "false",
		`self.spec.parallelism == 1 && self.kind == "Job"`:             "true",
		`self.status.failed`:                                           "must give true or false",
		`self.status.failed.startsWith("x")`:                           "no such overload",
		`latest(self.metadata.labels.a) == null`:                       "not an RFC 3339 time",
		`cel.bind(l, "0123456789012345678901234567890123456789".split(""), l.all(a, l.all(b, l.all(c, a + b + c != ""))))`: "cost limit",
	} {
		t.Run(source, func(t *testing.T) {
			predicate, err := CompilePredicate(source)
			if err != nil {
				t.Fatal(err)
			}
			for _, form := range forms(t, job) {
				holds, err := predicate.Holds(NewObject(form))
				got := map[bool]string{true: "true", false: "false"}[holds]
				if err != nil && !holds {
					got = err.Error()
				}
				if !strings.Contains(got, want) || err != nil && want == "false" {
					t.Errorf("as %T: got %s, want %s", form, got, want)
				}
			}
		})
	}
}

func TestResolve(t *testing.T) {
	catalog := append(BuiltIn(), &Kind{Definition: Definition{Resource: "workflows.example.com", Kind: "Workflow"}})
	for typed, want := range map[string]string{
		"jobs": "jobs.batch", "Job": "jobs.batch", "job.batch": "jobs.batch", "JOBS.V1.BATCH": "jobs.batch", "po": "pods",
		"job.batch.volcano.sh": "jobs.batch.volcano.sh", "vcjob": "jobs.batch.volcano.sh", "MPIJob": "mpijobs.kubeflow.org",
		"workflow":       `"workflow" is ambiguous: write one of workflows.argoproj.io, workflows.example.com`,
		"piplineruns":    `unknown resource "piplineruns": did you mean pipelineruns.tekton.dev?`,
		"rayjobs.ray.ai": `unknown resource "rayjobs.ray.ai": did you mean rayjobs.ray.io?`,
	} {
		got, err := catalog.Resolve(typed)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("Resolve(%q) = %s, want %s", typed, got, want)
		}
	}
}

func TestChoose(t *testing.T) {
	for _, tc := range []struct{ resource, served, want string }{
		{"pipelineruns.tekton.dev", "v1beta1 v1", "v1"},
		{"pipelineruns.tekton.dev", "v3 v2", "v3"},
		{"pipelineruns.tekton.dev", "", ""},
		{"mpijobs.kubeflow.org", "v1", "v1"},
		{"mpijobs.kubeflow.org", "v3", ""},
	} {
		if kind, got := BuiltIn().Choose(tc.resource, strings.Fields(tc.served)); got != tc.want || (kind == nil) != (tc.want == "") {
			t.Errorf("Choose(%s, %s) = %q, want %q", tc.resource, tc.served, got, tc.want)
		}
	}
}

func TestPathsOfExpressions(t *testing.T) {
	for source, want := range map[string]string{
		`self.status.phase == "Done"`:                          "[[status phase]]",
		`has(self.spec.a.b) && self.?spec.?c.orValue(false)`:   "[[spec a b] [spec c]]",
		`self["status"][?"a-b"].hasValue()`:                    "[[status a-b]]",
		`self.status.nodes[self.metadata.name].phase == "x"`:   "[[status nodes] [metadata name]]",
		`self.status.steps[0].done`:                            "[[status steps]]",
		`self.status.steps.exists(s, s.name == self.spec.end)`: "[[status steps] [spec end]]",
		`cel.bind(s, self.status, s.phase == "Done")`:          "[[status]]",
		`"spec" in self`:    "[[]]",
		`condition("Done")`: "[]",
	} {
		predicate, err := CompilePredicate(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(predicate.Paths()); got != want {
			t.Errorf("%s reads %s, want %s", source, got, want)
		}
	}
}

func TestWhichPredicatesReadTheStatus(t *testing.T) {
	for source, want := range map[string]bool{
		`self.metadata.name == "status" && has(self.spec.status)`: false,
		`self.?status.?reason.hasValue()`:                         true,
		`"spec" in self`:                                          true,
		`condition("Done")`:                                       true,
		`conditionTime("A", "B") != null`:                         true,
		`lastWrite() != null`:                                     true,
	} {
		if predicate, err := CompilePredicate(source); err != nil || predicate.ReadsStatus() != want {
			t.Errorf("%s: want %v, error %v", source, want, err)
		}
	}
}
