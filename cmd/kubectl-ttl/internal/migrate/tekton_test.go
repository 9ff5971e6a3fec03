package migrate

import (
	"fmt"
	"testing"
)

func tektonConfig(spec string) string {
	return "{apiVersion: operator.tekton.dev/v1alpha1, kind: TektonConfig, spec: {" + spec + "}}"
}

func pipelineRun(namespace, outcome, want string) sample {
	return sample{kind: "PipelineRun", namespace: namespace, outcome: outcome, want: want}
}

func runWith(metadata, want string) sample {
	return sample{kind: "PipelineRun", namespace: "ci", metadata: metadata, want: want}
}

func TestScheduledPruner(t *testing.T) {
	pruner := func(keys string) string { return tektonConfig("pruner: {schedule: '0 8 * * *', " + keys + "}") }
	namespace := func(name string, pairs ...string) string {
		text := "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", annotations: {"
		for i := 0; i < len(pairs); i += 2 {
			text += fmt.Sprintf("%s%s: %q, ", pruneAnnotationPrefix, pairs[i], pairs[i+1])
		}
		return text + "}}}"
	}
	of := func(pipeline, spec, want string) sample {
		s := runWith("labels: {tekton.dev/pipeline: "+pipeline+"}", want)
		s.spec = spec
		return s
	}
	const ref = "pipelineRef: {name: a}"
	nothing := []sample{pipelineRun("ci", "", "no-ttl"), pipelineRun("ci", "", "no-ttl")}
	byDefault := []sample{{kind: "TaskRun", namespace: "ci", want: "no-ttl"}}
	for range defaultKeep {
		byDefault = append(byDefault, pipelineRun("ci", "", "never"))
	}
	runTranslations(t, map[string]translationCase{
		"the defaults": {files: []string{pruner("")}, warning: "no Namespace is in the files",
			samples: append(byDefault, pipelineRun("ci", "", "surplus"))},
		"keep": {files: []string{pruner("keep: 1")}, samples: []sample{
			pipelineRun("ci", "", "never"), pipelineRun("ci", "failed", "never"), pipelineRun("ci", "", "surplus"),
			pipelineRun("qa", "", "never"),
		}},
		"each kind is counted apart": {files: []string{pruner("keep: 1, resources: [pr, tr]")}, samples: []sample{
			pipelineRun("ci", "", "never"), {kind: "TaskRun", namespace: "ci", want: "never"},
			{kind: "TaskRun", namespace: "ci", want: "child",
				metadata: "ownerReferences: [{apiVersion: tekton.dev/v1, kind: PipelineRun, name: run-0, uid: run-0, controller: true}]"},
			{kind: "TaskRun", namespace: "ci", want: "surplus"},
		}},
		"keep-since is in minutes": {files: []string{pruner("keep-since: 90, resources: [PipelineRun, taskrun]")}, samples: []sample{
			pipelineRun("ci", "", "1h30m"), {kind: "TaskRun", namespace: "ci", want: "1h30m"},
			pipelineRun("openshift-x", "", "never"), pipelineRun("kube-system", "", "never"),
		}},
		"both must let a run go": {files: []string{pruner("keep: 1, keep-since: 600")},
			samples: []sample{pipelineRun("ci", "", "keep-last"), pipelineRun("ci", "", "10h")}},
		"per Pipeline": {files: []string{pruner("keep: 1, prune-per-resource: true")}, gaps: []string{"spared"}, samples: []sample{
			of("a", ref, "never"), of("b", ref, "never"), of("a", ref, "surplus"), of("a", "pipelineSpec: {}", "no-ttl"),
		}},
		"0 turns it off": {files: []string{pruner("keep: 0")}, samples: nothing},
		"disabled":       {files: []string{pruner("keep: 1, disabled: true")}, samples: nothing},
		"no schedule":    {files: []string{tektonConfig("pruner: {keep: 1}")}, samples: nothing},
		"an unknown key": {files: []string{pruner("keep: 1, keepSince: 60")}, gaps: []string{"unknown key keepSince"}, samples: nothing},
		"Namespaces override it": {gaps: []string{`"many" is not a whole number`, "spared"}, files: []string{
			pruner("keep-since: 60"), namespace("plain"), namespace("skip", "skip", "True"), namespace("slow", "keep-since", "1440"),
			namespace("count", "keep", "1", "strategy", "keep"), namespace("tasks", "resources", "tr"), namespace("bad", "keep", "many"),
			namespace("each", "prune-per-resource", "true"),
		}, samples: []sample{
			pipelineRun("plain", "", "1h"), pipelineRun("skip", "", "never"), pipelineRun("slow", "", "1d"),
			pipelineRun("bad", "", "never"),
			pipelineRun("count", "", "never"), pipelineRun("count", "", "surplus"), pipelineRun("each", "", "never"),
			pipelineRun("tasks", "", "never"), {kind: "TaskRun", namespace: "tasks", want: "1h"},
		}},
		"a Namespace's own schedule": {files: []string{tektonConfig("pruner: {keep-since: 60}"), namespace("qa", "schedule", "@daily")},
			samples: []sample{pipelineRun("qa", "", "1h"), pipelineRun("ci", "", "no-ttl")}},
		"beside kube-janitor": {samples: []sample{pipelineRun("ci", "", "1h"), {kind: "Job", namespace: "openshift-x", want: "1d"}},
			files: []string{"rules: [{id: pruner-system, resources: [jobs], jmespath: metadata.name, ttl: 1d}]", pruner("keep-since: 60")}},
	})
}

func TestEventPruner(t *testing.T) {
	global := func(keys string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, data: {global-config: %q}}", "{"+keys+"}")
	}
	own := func(namespace, keys string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {ns-config: %q}}",
			namespaceConfigMap, namespace, "{"+keys+"}")
	}
	const hour, byNamespace = "ttlSecondsAfterFinished: 3600", "enforcedConfigLevel: namespace, ttlSecondsAfterFinished: 3600"
	runTranslations(t, map[string]translationCase{
		"either limit deletes": {files: []string{global(hour + ", historyLimit: 2, successfulHistoryLimit: 1")}, samples: []sample{
			pipelineRun("ci", "", "1h"), pipelineRun("ci", "", "surplus"), pipelineRun("ci", "cancelled", "1h"),
			pipelineRun("ci", "failed", "1h"), pipelineRun("ci", "failed", "1h"), pipelineRun("ci", "failed", "surplus"),
			{kind: "TaskRun", namespace: "ci", want: "1h"}, pipelineRun("tekton-pipelines", "", "never"),
		}},
		"0 and -1": {files: []string{global("ttlSecondsAfterFinished: -1, successfulHistoryLimit: 0, failedHistoryLimit: -1")},
			samples: []sample{pipelineRun("ci", "", "2m"), pipelineRun("ci", "failed", "never")}},
		"in a TektonConfig": {samples: []sample{pipelineRun("ci", "", "1h")}, files: []string{
			tektonConfig("pruner: {disabled: true}, tektonpruner: {disabled: false, options: {}, global-config: {" + hour + "}}"),
			global(hour)}},
		"off by default": {gaps: []string{"disabled: false"}, samples: []sample{pipelineRun("ci", "", "no-ttl")},
			files: []string{tektonConfig("tektonpruner: {global-config: {" + hour + "}}")}},
		"the global level ignores namespaces": {samples: []sample{pipelineRun("ci", "", "1h")},
			files: []string{global(hour + ", enforcedConfigLevel: global, namespaces: {ci: {ttlSecondsAfterFinished: 600}}")}},
		"a listed namespace inherits nothing": {warning: "none is in the files",
			files: []string{global(byNamespace + ", historyLimit: 1, " +
				"namespaces: {a: {historyLimit: 2}, b: {ttlSecondsAfterFinished: 600}}")},
			samples: []sample{pipelineRun("a", "", "never"), pipelineRun("a", "", "never"),
				pipelineRun("b", "", "10m"), pipelineRun("b", "", "10m")}},
		"a namespace's ConfigMap": {files: []string{global(byNamespace), own("ci", `successfulHistoryLimit: 2, pipelineRuns: [
			{selector: [{matchLabels: {env: prod}, matchAnnotations: {audit: "yes"}}, {matchLabels: {env: bank}}],
			 ttlSecondsAfterFinished: 86400},
			{selector: [{matchLabels: {env: prod}}], failedHistoryLimit: 9},
			{name: release, ttlSecondsAfterFinished: -1, historyLimit: 1}]`)}, samples: []sample{
			runWith(`labels: {env: prod}, annotations: {audit: "yes"}`, "1d"), runWith("labels: {env: bank}", "1d"),
			runWith("labels: {env: prod}", "1h"),
			runWith("annotations: {pruner.tekton.dev/resourceNameLabelKey: app}", "never"),
			runWith("labels: {env: bank, tekton.dev/pipeline: release}", "never"),
			runWith("labels: {tekton.dev/pipeline: release}", "never"),
			runWith("labels: {tekton.dev/pipeline: release}", "surplus"),
			runWith("", "1h"), runWith("", "1h"), runWith("", "surplus"),
			{kind: "TaskRun", namespace: "ci", metadata: "labels: {env: bank}", want: "1h"},
		}},
		"the resource level reads the global config's entries": {
			files:   []string{global(hour + ", namespaces: {ci: {pipelineRuns: [{name: a, ttlSecondsAfterFinished: 600}]}}")},
			samples: []sample{runWith("labels: {tekton.dev/pipeline: a}", "10m"), runWith("", "never")}},
		"doubt in a namespace keeps it": {
			gaps: []string{"unknown key ttl", "unknown key matchExpressions", "only with enforcedConfigLevel"},
			files: []string{global(byNamespace + ", namespaces: {c: {enforcedConfigLevel: resource, " + hour + "}}"), own("a", "ttl: 9d"),
				own("b", "pipelineRuns: [{selector: [{matchExpressions: []}], ttlSecondsAfterFinished: 1}]"), own("c", hour)},
			samples: []sample{pipelineRun("a", "", "never"), pipelineRun("b", "", "never"),
				pipelineRun("c", "", "never"), pipelineRun("d", "", "1h")}},
		"doubt at the top keeps all": {gaps: []string{"unknown key pipelineRuns"}, files: []string{global(hour + ", pipelineRuns: []")},
			samples: []sample{pipelineRun("ci", "", "no-ttl")}},
		"a pattern keeps": {gaps: []string{"takes no patterns"},
			files:   []string{global(hour + ", namespaces: {prod-*: {ttlSecondsAfterFinished: 604800}}")},
			samples: []sample{pipelineRun("prod-a", "", "never"), pipelineRun("ci", "", "1h")}},
		"a key without a value": {files: []string{global("namespaces: {ci: {PipelineRuns: null, TaskRuns: null, " + hour + "}}")},
			samples: []sample{pipelineRun("ci", "", "1h"), pipelineRun("qa", "", "no-ttl")}},
		"a namespace that may have a ConfigMap": {warning: "none is in the files", samples: []sample{pipelineRun("ci", "", "1h")},
			files: []string{global("enforcedConfigLevel: global, namespaces: {ci: {" + byNamespace + "}}")}},
		"no limits": {files: []string{global("enforcedConfigLevel: global")}, warning: "no rule deletes"},
		"a namespace's ConfigMap alone": {gaps: []string{globalConfigMap}, files: []string{own("ci", hour)},
			samples: []sample{pipelineRun("ci", "", "no-ttl")}},
	})
}
