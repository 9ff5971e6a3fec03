package config

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// checkWarnings takes, for each config, a part of its only warning, or "" if it has none.
func checkWarnings(t *testing.T, cases map[string]string) {
	t.Helper()
	for body, want := range cases {
		warnings := mustLoad(t, body).Warnings()
		if len(warnings) != min(1, len(want)) || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%q: got %q, want %q", body, warnings, want)
		}
	}
}

func ruleFor(resources, rest string) string {
	return fmt.Sprintf("rules:\n- {resources: [%s], %s}\n", resources, rest)
}

func TestRulesThatReachNothing(t *testing.T) {
	const excluding = "excludeNamespaces: [ci-*, prod]\n"
	const scans = "kinds: [{resource: scans.example.com, kind: Scan, succeeded: 'true', finishedAt: lastWrite()}]\n"
	checkWarnings(t, map[string]string{
		excluding + rules("ttl: 1d, namespaces: [prod]"):                                  "reaches nothing in prod",
		excluding + rules("ttl: 1d, namespaces: [dev, ci-a-*]"):                           "reaches nothing in ci-a-*",
		excluding + rules("ttl: 1d, namespaces: [c*, prod*]"):                             "",
		excluding + rules("ttl: 1d, namespaceSelector: kubernetes.io/metadata.name=prod"): "reaches nothing in prod",

		rules("ttl: 1d, namespaces: [kube-*]"):                                        "does not reach kube-system",
		rules("ttl: 1d, namespaces: [kube-*, kube-system]"):                           "",
		rules("ttl: 1d, namespaces: ['*']"):                                           "",
		"excludeNamespaces: [kube-system]\n" + rules("ttl: 1d, namespaces: [kube-*]"): "",
		rules("ttl: 1d, namespaceSelector: kubernetes.io/metadata.name=kube-system"):  "only namespaces: [kube-system]",
		"excludeNamespaces: [kube-sstem]":                                             "does not exclude kube-system",
		"excludeNamespaces: [kube-system, kube-flannel, kubeflow, kube-ovn]":          "",
		"excludeNamespaces: [kueue-system, keda-system, kuma-system, kcp-system]":     "",

		ruleFor("pods", "ttl: 1h, selector: job-name"):                              "give a rule for jobs.batch a podTTL",
		ruleFor("pods", "ttl: 1h, selector: '!job-name'"):                           "",
		ruleFor("pods", "archive: true, selector: job-name"):                        "",
		ruleFor("pods, jobs", "ttl: 1h, selector: job-name=a"):                      "",
		"resources: [pods]\n" + ruleFor("pods", "ttl: 1h, selector: job-name"):      "",
		ruleFor("taskruns", "keepAtMost: 3, selector: tekton.dev/pipeline=release"): "write the rule for pipelineruns.tekton.dev",
		rules("ttl: 1h, selector: 'app=a,app=b'"):                                   "write app in (a,b)",
		rules("ttl: 1h, selector: 'app=a,app!=b'"):                                  "",
		rules("ttl: 1h, selector: helm.sh/hook"):                                    "helm.sh/hook is an annotation",
		rules("keepAtMost: 3, groupBy: [app, meta.helm.sh/release-name]"):           "groupBy reads only labels",

		rules("ttl: 1d, podTTL: 1h"):                               "",
		rules("ttl: 1h, podTTL: 1h"):                               "never shorter",
		rules("ttl: 1h, podTTL: failed=2d"):                        "never shorter",
		rules("ttl: 1h, podTTL: '15m,failed=2d'"):                  "",
		rules("ttl: 1h, podTTL: 1d, keepLast: 3"):                  "",
		rules("ttl: 1d, podTTL: never, selector: a", "podTTL: 1h"): "",
		"resources: [jobs]\n" + rules("podTTL: 1h"):                "pods is not watched",
		ruleFor("pods", "podTTL: 1h"):                              "a rule for their owners",
		ruleFor("'*'", "podTTL: 1h"):                               "",
		scans + ruleFor("jobs, scans", "podTTL: 1h"):               "no effect on scans.example.com: its definition does not say",
	})
}

func TestAWaitForThatLooksLikeAMatch(t *testing.T) {
	const stored, advice = `self.metadata.annotations["results.tekton.dev/stored"] == "true"`, "write it under when"
	cases := map[string]string{}
	for source, want := range map[string]string{
		`self.metadata.name.startsWith("sim-")`:                                    advice,
		`self.status.reason == "Evicted"`:                                          advice,
		`self.metadata.ownerReferences.exists(o, o.kind == "CronJob")`:             advice,
		`self.status.containerStatuses.all(c, c.state.terminated.exitCode == 137)`: advice,
		`self.status.conditions.exists(c, c.type == "Failed" && c.reason == "X")`:  advice,
		`condition("Failed")`:                    advice,
		stored + ` && self.metadata.name != "a"`: "`self.metadata.name != \"a\"` does not change",
		stored:                                   "",
		stored + ` || self.metadata.name != "a"`: "",
		`condition("Archived")`:                  "",
		`self.status.conditions.exists(c, c.reason == "Shipped")`: "",
		`!has(self.metadata.finalizers)`:                          "",
	} {
		cases[ruleFor("pods", "waitFor: '"+source+"'")] = want
	}
	checkWarnings(t, cases)
}

func TestAWhenOverAMissingField(t *testing.T) {
	bare := &unstructured.Unstructured{Object: map[string]any{"kind": "Workflow", "status": map[string]any{"phase": "Failed"}}}
	bare.SetName("a")
	configWith := func(when string) string { return ruleFor("wf", "ttl: 1h, when: '"+when+"'") }
	holds := func(source string, obj metav1.Object) bool {
		predicate, err := kinds.CompilePredicate(source)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		result, err := predicate.Holds(kinds.NewObject(obj))
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		return result
	}
	for source, safe := range map[string]string{
		`self.status.reason != "Evicted"`:            `coalesce(self.status.reason) != "Evicted"`,
		`self.metadata.annotations["a/b"] != "true"`: `coalesce(self.metadata.annotations["a/b"]) != "true"`,
		`self.status.reason != self.metadata.name`:   `!coalesce(self.status.reason == self.metadata.name, false)`,
		`!("a" in self.metadata.labels)`:             `!coalesce("a" in self.metadata.labels, false)`,
		`!has(self.metadata.labels.a)`:               `!coalesce(has(self.metadata.labels.a), false)`,
		`!self.metadata.ownerReferences.exists(o, o.kind == "CronJob")`: `!coalesce(` +
			`self.metadata.ownerReferences.exists(o, o.kind == "CronJob"), false)`,

		`!self.metadata.name.startsWith("sim-")`:                      "",
		`self.status.phase != "Succeeded"`:                            "",
		`!has(self.metadata.ownerReferences)`:                         "",
		`!has(self.status.reason) || self.status.reason != "Evicted"`: "",
		`self.metadata.?labels.?a.orValue("") != "b"`:                 "",
		`!condition("Complete")`:                                      "",
	} {
		cases := map[string]string{configWith(source): ""}
		if safe != "" {
			cases[configWith(source)], cases[configWith(safe)] = "write `"+safe+"`", ""
		}
		checkWarnings(t, cases)
		if holds(source, bare) != (safe == "") || safe != "" && !holds(safe, bare) {
			t.Errorf("%s: the warning is not true of an object without the field", source)
		}
	}
	checkWarnings(t, map[string]string{
		rules(`ttl: 1h, when: 'self.status.reason != ""'`):    "",
		rules(`ttl: 1h, when: 'self.spec.backoffLimit == 0'`): "",
	})
}

func TestAPolicysPodTTLIsAboutPods(t *testing.T) {
	const policy = "apiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {name: p}\nspec: {rules: [{resources: [jobs], %s}]}"
	for _, tc := range []struct{ config, rule, want string }{
		{"", "podTTL: 1h", ""},
		{"policyResources: [pods]", "podTTL: 1h", ""},
		{"policyResources: [jobs]", "podTTL: 1h", "only lengthen the life of pods,"},
		{"resources: [jobs]", "podTTL: 1h", "no effect on pods"},
		{"", "ttl: 1h, podTTL: 1d", "never shorter"},
		{"", "ttl: 1h, selector: helm.sh/hook", "is an annotation"},
	} {
		checked, err := mustLoad(t, tc.config).CheckPolicies(fmt.Appendf(nil, policy, tc.rule))
		if err != nil || checked[0].Err != nil {
			t.Fatal(err, checked)
		}
		if got := checked[0].Warnings; len(got) != min(1, len(tc.want)) || !strings.Contains(fmt.Sprint(got), tc.want) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
