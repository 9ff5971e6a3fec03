package verdict

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
)

const helmRelease = "meta.helm.sh/release-name"

func TestHelmGuardsAgainstDefaultsOnly(t *testing.T) {
	released, rule := annotated(helmRelease, "shop"), rules("ttl: 1h")
	run(t, map[string]scenario{
		"a rule":             {config: rule, job: released, want: "helm 1h r1"},
		"a Namespace":        {namespace: annotated("ttl", "1h"), job: released, want: "helm 1h namespace"},
		"its own annotation": {job: annotated(helmRelease, "shop", "ttl", "1h"), want: "due 1h object"},
		"its own field":      {job: released, native: new(int32(5)), want: "due 5s spec"},
		"lifted":             {config: rule, job: annotated(helmRelease, "shop", "ignore-guards", "helm"), want: "due 1h r1"},
		"lifted with gitops": {config: rules("ttl: 1h, ignoreGuards: [gitops]"), job: released, want: "due 1h r1"},
		"but not the converse": {config: rules("ttl: 1h, ignoreGuards: [helm]"),
			job: released + "labels: {helm.toolkit.fluxcd.io/name: h}", want: "gitops 1h r1"},
	})
}

func TestMarksThatRunsInherit(t *testing.T) {
	config := "gitopsLabels: [example.com/app]\n" + rules("ttl: 1h")
	scenarios := map[string]scenario{}
	for _, mark := range []struct{ reason, key, value, labels string }{
		{"helm", helmRelease, "shop", ""},
		{"gitops", "objectset.rio.cattle.io/id", "default-shop", ""},
		{"gitops", "configmanagement.gke.io/managed", "enabled", ""},
		{"gitops", "configsync.gke.io/resource-id", "batch_job_ci_x", ""},
		{"gitops", "example.com/note", "", "labels: {argocd.argoproj.io/instance: shop},"},
		{"gitops", "example.com/note", "", "labels: {example.com/app: shop},"},
	} {
		marked := func(more ...string) string { return annotated(append(more, mark.key, mark.value)...) + mark.labels }
		scenarios[marked()] = scenario{config: config, job: marked(), want: mark.reason + " 1h r1"}
		for _, job := range []string{
			marked("helm.sh/hook", "test"), marked("argocd.argoproj.io/hook", "PreSync"),
			marked() + "generateName: x-", marked() + ownedBy("batch/v1", "CronJob"),
		} {
			scenarios[job] = scenario{config: config, job: job, want: "due 1h r1"}
		}
	}
	const flux, karmada = "labels: {kustomize.toolkit.fluxcd.io/name: k},", "labels: {karmada.io/managed: 'true'},"
	writtenBy := func(manager string) string {
		return fmt.Sprintf("managedFields: [{manager: k3s}, {manager: %s}],", manager)
	}
	for job, want := range map[string]string{
		annotated("configmanagement.gke.io/managed", "enabled", "configsync.gke.io/resource-id", "batch_cronjob_ci_x"): "due",
		annotated("configmanagement.gke.io/managed", "disabled", "configsync.gke.io/resource-id", "batch_job_ci_x"):    "due",

		flux + writtenBy("keda") + ownedBy("keda.sh/v1alpha1", "ScaledJob"):            "due",
		flux + writtenBy("controller") + "generateName: x-":                            "due",
		flux + writtenBy("velero-server"):                                              "gitops",
		flux + "generateName: x-":                                                      "gitops",
		flux + writtenBy("kustomize-controller") + "generateName: x-":                  "gitops",
		flux + writtenBy("helm-controller") + ownedBy("keda.sh/v1alpha1", "ScaledJob"): "gitops",

		karmada + ownedBy("batch/v1", "CronJob"): "due",
		karmada + "generateName: x-":             "replica",
	} {
		scenarios[job] = scenario{config: config, job: job, want: want + " 1h r1"}
	}
	run(t, scenarios)
}

func TestParkingAndGuards(t *testing.T) {
	const flux = "labels: {kustomize.toolkit.fluxcd.io/name: k},"
	five, longer := new(int32(5)), annotated("ttl", "2h")
	run(t, map[string]scenario{
		"guarded, and parked": {job: longer + flux, native: five, want: "gitops 2h object park TTLGuarded"},
		"also while it runs": {job: longer + flux, native: five, condition: batchv1.JobSuspended,
			want: "unfinished park"},
		"and as a child": {job: longer + ownedBy("jobset.x-k8s.io/v1alpha2", "JobSet"), native: five,
			want: "child 2h object park"},
		"a rule lifts the guard": {
			config: rules("ignoreGuards: [gitops]"), job: longer + flux, native: five, condition: batchv1.JobSuspended,
			want: "unfinished park",
		},
		"a gate that may open":      {config: rules("waitFor: 'false'"), job: longer, native: five, want: "gate 2h object park"},
		"a hold still parks":        {job: annotated("hold", "x") + flux, native: five, want: "hold 5s spec park"},
		"and so does never":         {job: annotated("ttl", "never") + flux, native: five, want: "never never object park"},
		"parked, it stays its time": {job: annotated("ttl", "2h", "spec-ttl", "5") + flux, want: "gitops 2h object TTLGuarded"},
		"and then goes back":        {job: annotated("ttl", "1h", "spec-ttl", "5") + flux, want: "gitops 1h object restore TTLGuarded"},
		"a hold parks again": {job: annotated("hold", "x", "spec-ttl", "5"), native: five,
			want: "hold 5s spec park OverrideIneffective"},
	})
}
