package verdict

import "testing"

// checkMarks takes the metadata of Jobs that a rule makes due, and whether the gitops guard keeps each.
func checkMarks(t *testing.T, guarded map[string]bool) {
	t.Helper()
	scenarios := map[string]scenario{}
	for job, kept := range guarded {
		scenarios[job] = scenario{config: rules("ttl: 1h"), job: job, want: map[bool]string{true: "gitops", false: "due"}[kept] + " 1h r1"}
	}
	run(t, scenarios)
}

func TestMarksOfAResourceSet(t *testing.T) {
	const label = "labels: {resourceset.fluxcd.controlplane.io/name: apps},"
	checkMarks(t, map[string]bool{
		label: true,
		label + annotated("helm.sh/hook", "pre-upgrade"):                            true,
		label + "managedFields: [{manager: flux-operator}], generateName: x-":       true,
		label + "managedFields: [{manager: keda}], generateName: x-":                false,
		label + "managedFields: [{manager: k3s}]," + ownedBy("batch/v1", "CronJob"): false,
	})
}

func TestMarksOfKapp(t *testing.T) {
	const key, own, label = "kapp.k14s.io/identity", "v1;ci/batch/Job/x;batch/v1", "labels: {kapp.k14s.io/app: '1'},"
	checkMarks(t, map[string]bool{
		label + annotated(key, own):                          true,
		annotated(key, own) + ownedBy("batch/v1", "CronJob"): true,
		annotated(key, own, "helm.sh/hook", "pre-upgrade"):   true,
		annotated(key, "v2;a later form"):                    true,

		label: false,
		label + annotated(key, "v1;ci/keda.sh/ScaledJob/x;keda.sh/v1alpha1"): false,
		label + annotated(key, "v1;ci/batch/Job/original;batch/v1"):          false,
		annotated(key, "v2;a later form") + "generateName: x-":               false,
	})
}

func TestMarksOfKluctl(t *testing.T) {
	const label, hook, deletion = "labels: {kluctl.io/discriminator: prod},", "kluctl.io/hook", "kluctl.io/hook-delete-policy"
	checkMarks(t, map[string]bool{
		label: true,
		annotated("kluctl.io/deployment-item-dir", "db"): true,
		label + ownedBy("batch/v1", "CronJob"):           false,
		label + "generateName: x-":                       false,

		label + annotated(hook, "pre-deploy"):                                                false,
		label + annotated(hook, "pre-deploy-initial,post-deploy-upgrade"):                    false,
		label + annotated("helm.sh/hook", "pre-install,pre-upgrade"):                         false,
		label + annotated(hook, "post-deploy", deletion, "hook-failed,before-hook-creation"): false,
		label + annotated(hook, "post-deploy", deletion, "hook-failed"):                      true,
		label + annotated(hook, "post-deploy", "helm.sh/hook-delete-policy", "hook-failed"):  true,
		label + annotated(hook, "pre-deploy-initial"):                                        true,
		label + annotated("helm.sh/hook", "post-install"):                                    true,
		label + annotated("argocd.argoproj.io/hook", "PreSync"):                              true,
		"labels: {argocd.argoproj.io/instance: shop}," + annotated(hook, "pre-deploy"):       true,
	})
}
