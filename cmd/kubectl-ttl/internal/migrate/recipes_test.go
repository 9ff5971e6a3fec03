package migrate

import (
	"os"
	"regexp"
	"testing"
)

// Each config on the page about migrating does what the page says. A config is known by the name of its first rule.
func TestRecipesOfTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	ownedBy := func(kind string) string {
		apiVersion := map[string]string{"CronJob": "batch/v1", "Job": "batch/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1"}[kind]
		return "ownerReferences: [{apiVersion: " + apiVersion + ", kind: " + kind + ", name: o, uid: o, controller: true}]"
	}
	pod := func(outcome, metadata, status, want string) sample {
		return sample{kind: "Pod", namespace: "ci", outcome: outcome, metadata: metadata, status: status, want: want}
	}
	ended := func(state string) string {
		return `containerStatuses: [{state: {waiting: {}}}, {state: {terminated: {finishedAt: "2030-01-01T10:00:00Z", ` + state + "}}}]"
	}
	pushed := func(repository, name, want string) sample {
		const prefix = "pipelinesascode.tekton.dev/"
		return runWith("annotations: {"+prefix+`max-keep-runs: "2"}, `+
			"labels: {"+prefix+"repository: "+repository+", "+prefix+"original-prname: "+name+"}", want)
	}
	workflow := func(outcome, spec, want string) sample {
		return sample{kind: "Workflow", namespace: "ci", outcome: outcome, spec: spec, want: want,
			metadata: `labels: {workflows.argoproj.io/completed: "true"}`}
	}
	stepOf := func(name, want string) sample {
		return pod("", "ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Workflow, controller: true, "+
			"name: "+name+", uid: "+name+"}]", "", want)
	}
	recipes := map[string][]sample{
		"jobs": {{kind: "Job", namespace: "ci", want: "1h"}, {kind: "Job", namespace: "ci", outcome: "failed", want: "7d"},
			{kind: "Job", namespace: "ci", spec: "ttlSecondsAfterFinished: 86400", want: "1d"}},
		"workflows": {workflow("", "", "1d"), workflow("failed", "", "7d"),
			workflow("", "ttlStrategy: {secondsAfterSuccess: 7200}", "2h"),
			stepOf("run-0", "8m"), // This Pod ended 3 minutes before its Workflow.
			stepOf("run-1", "child")},
		"failed-pods": {
			pod("failed", ownedBy("ReplicaSet"), "reason: NodeAffinity", "1h"), pod("failed", "", ended("reason: OOMKilled"), "1h"),
			pod("failed", "", ended("exitCode: 42"), "1h"), pod("failed", "", ended("exitCode: 1"), "no-ttl"),
			pod("failed", "", "", "no-ttl"),
			pod("", "", "", "1d"), pod("failed", ownedBy("Job"), "reason: NodeAffinity", "child"),
			pod("failed", ownedBy("StatefulSet"), "reason: NodeAffinity", "owned"),
		},
		"keep-2": {pushed("shop", "push", "no-ttl"), pushed("shop", "push", "no-ttl"), pushed("shop", "push", "surplus"),
			pushed("blog", "push", "no-ttl"), pushed("shop", "lint", "no-ttl"),
			runWith("", "no-ttl"), runWith("", "no-ttl"), runWith("", "no-ttl")},
		"standalone-jobs": {
			{kind: "Job", namespace: "ci", want: "15m"}, {kind: "Job", namespace: "ci", outcome: "failed", want: "no-ttl"},
			{kind: "Job", namespace: "ci", metadata: ownedBy("CronJob"), want: "no-ttl"},
			pod("failed", ownedBy("ReplicaSet"), "reason: Evicted", "15m"), pod("failed", ownedBy("ReplicaSet"), "", "no-ttl"),
			pod("", "", "", "1h"),
		},
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(rules:\n  - name: ([-\\w]+).*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) != len(recipes) {
		t.Errorf("the page has %d configs, and %d are tested", len(blocks), len(recipes))
	}
	for _, block := range blocks {
		t.Run(block[2], func(t *testing.T) {
			if len(recipes[block[2]]) == 0 {
				t.Fatal("it has no samples")
			}
			judgeSamples(t, configHeader+block[1], recipes[block[2]])
		})
	}
}
