package verdict

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// slimText reduces an object that is given as YAML, in the Namespace ci.
func slimText(t *testing.T, config *Judge, format string, args ...any) (*slim.Object, string) {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), obj); err != nil {
		t.Fatal(err)
	}
	obj.SetNamespace("ci")
	kind := config.Kinds().ForObject(obj.GroupVersionKind())
	record := slim.Reduce(config.Config, kind, obj)
	return record, strings.Join(
		config.Decide(Case{Object: record, Namespace: &team.Namespace{}, Now: one}).Explainer().Explanation(kind),
		"\n",
	)
}

const finishedPod = `{apiVersion: v1, kind: Pod, metadata: {%s},
  status: {phase: Succeeded, containerStatuses: [{state: {terminated: {finishedAt: "2030-01-01T11:59:00Z"}}}]}}`

func TestAChildsTTLCannotOutliveItsOwner(t *testing.T) {
	config := defaultJudge()
	for _, tc := range []struct {
		child, owner string
		native       *int32
		warned       bool
	}{
		{annotated("hold", "x"), annotated("ttl", "7d"), nil, false},
		{annotated("ttl", "8d"), annotated("ttl", "7d"), nil, true},
		{annotated("Hold", "x"), annotated("ttl", "7d"), nil, false},
		{annotated("ttl", "never"), annotated("hold-until", "2031-01-01", "ttl", "0"), nil, true},
		{annotated("ttl", "1d"), "labels: {helm.toolkit.fluxcd.io/name: h}", new(int32(9000)), true},
		{annotated("ttl", "7d"), annotated("ttl", "7d"), nil, false}, // as Tekton copies it
		{annotated("hold", "x"), annotated("hold", "x"), new(int32(5)), false},
		{annotated("hold", "x"), "", nil, false},
		{annotated("hold-until", "2020-01-01"), annotated("ttl", "0"), nil, false},
	} {
		child, _ := slimText(t, config, finishedPod, tc.child+ownedBy("batch/v1", "Job"))
		job := finishedJob(metadata(t, tc.owner), batchv1.JobComplete, noon)
		job.Spec.TTLSecondsAfterFinished = tc.native
		owner := config.Decide(Case{Object: slimJob(config, job), Namespace: &team.Namespace{}, Now: one})
		warning, warned := config.Decide(Case{Object: child, Namespace: &team.Namespace{}, Now: one}).OwnerWarning(owner)
		if warned != tc.warned || warned && !strings.Contains(warning.Message, "kubectl ttl hold -n ci jobs.batch/x") {
			t.Errorf("%s under %s: warned %t: %s", tc.child, tc.owner, warned, warning)
		}
	}
	_, explanation := slimText(t, config, finishedPod, annotated("ttl", "1d")+ownedBy("batch/v1", "Job"))
	for _, want := range []string{"cannot keep it", "a minute after its Node"} {
		if !strings.Contains(explanation, want) {
			t.Errorf("want %q in:\n%s", want, explanation)
		}
	}
}

func TestARuleLiftsChildForPodsOfPods(t *testing.T) {
	lifting := loadJudge(t, "rules: [{resources: ['*'], ttl: 5m, ignoreGuards: [child]}]")
	for _, tc := range []struct {
		config *Judge
		fields string
		want   Reason
	}{
		{lifting, ownedBy("v1", "Pod"), ""},
		{lifting, ownedBy("batch/v1", "Job"), ReasonChild},
		{lifting, "ownerReferences: [{apiVersion: v1, kind: Pod}, {apiVersion: apps/v1, kind: ReplicaSet}]", ReasonChild},
		{lifting, "ownerReferences: [{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication}, " +
			"{apiVersion: v1, kind: Pod, controller: true}]", ""},
		{defaultJudge(), annotated("ttl", "0", "ignore-guards", "child") + ownedBy("v1", "Pod"), ReasonChild},
	} {
		record, explanation := slimText(t, tc.config, finishedPod, tc.fields)
		if got := verdictOn(tc.config, record, &team.Namespace{}, one).Reason; got != tc.want {
			t.Errorf("%s: kept as %q, want %q:\n%s", tc.fields, got, tc.want, explanation)
		}
	}
	scenario{config: "rules: [{name: r, resources: ['*'], ttl: 5m, ignoreGuards: [child]}]",
		job: ownedBy("v1", "Pod"), want: "child 5m r"}.check(t)
}

func TestAnOperatorsOwnCleanup(t *testing.T) {
	const (
		jobSet = `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {%s},
			spec: {replicatedJobs: [{}, {template: {spec: {%s}}}]}}`
		rayJob = `{apiVersion: ray.io/v1, kind: RayJob, metadata: {%s}, spec: {deletionStrategy: {%s}},
  status: {jobDeploymentStatus: Failed, endTime: "2030-01-01T12:00:00Z"}}`
	)
	held := annotated("hold", "x")
	for _, tc := range []struct{ format, fields, spec, want string }{
		{jobSet, held, "ttlSecondsAfterFinished: 60", ""},
		{jobSet, annotated("ttl", "failed=1d"), "ttlSecondsAfterFinished: 60", "own ttlSecondsAfterFinished"},
		{jobSet, annotated("ttl", "1m"), "ttlSecondsAfterFinished: 60", ""},
		{jobSet, held, "", ""},
		{rayJob, held, "onFailure: {policy: DeleteSelf}", "DeleteSelf"},
		{rayJob, annotated("ttl", "1d"), "deletionRules: [{policy: DeleteSelf, condition: {jobDeploymentStatus: Failed, ttlSeconds: 60}}]",
			"DeleteSelf"},
		{rayJob, held, "onSuccess: {policy: DeleteSelf}, onFailure: {policy: DeleteCluster}", ""},
		{rayJob, held, "deletionRules: [{policy: DeleteSelf, condition: {jobStatus: SUCCEEDED}}]", ""},
		{rayJob, "", "onFailure: {policy: DeleteSelf}", ""},
	} {
		record, explanation := slimText(t, defaultJudge(), tc.format, tc.fields, tc.spec)
		warnings := verdictOn(defaultJudge(), record, &team.Namespace{}, one).Warnings
		told := record.NeedsTracking() && strings.Contains(fmt.Sprint(warnings), tc.want) && strings.Contains(explanation, tc.want)
		if tc.want == "" && len(warnings) > 0 || tc.want != "" && !told {
			t.Errorf("%s with %s: %q\n%s", tc.fields, tc.spec, warnings, explanation)
		}
	}
}
