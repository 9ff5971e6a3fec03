package migrate

import (
	"testing"

	"github.com/ttlgc/ttlgc/gc/config"
)

func janitorDeployment(container string) string {
	return "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{image: example.com/kube-janitor:1, " +
		container + "}]}}}}"
}

func TestJanitor(t *testing.T) {
	const allJobs = "rules: [{id: all, resources: [jobs], jmespath: metadata.name, ttl: 1d}]"
	job := func(namespace, metadata, want string) sample {
		return sample{kind: "Job", namespace: namespace, metadata: metadata, want: want}
	}
	runTranslations(t, map[string]translationCase{
		"the first rule decides": {warning: "its defaults are taken", files: []string{`
rules:
  - {id: audit, resources: [jobs], jmespath: "metadata.labels.team == 'audit'", ttl: Forever}
  - {id: previews, resources: [jobs, pods], jmespath: "starts_with(metadata.namespace, 'pr-') && !(metadata.labels.keep)", ttl: 4h}
  - {id: system, resources: [jobs], jmespath: "metadata.namespace == 'kube-system'", ttl: 1h}
  - {id: nightly, resources: [jobs], jmespath: "metadata.ownerReferences[?kind == 'CronJob']", ttl: 90m}
  - {id: done, resources: [jobs], jmespath: "status.succeeded > ` + "`0`" + `", ttl: 2w}`}, samples: []sample{
			job("pr-1", "labels: {team: audit}", "never"), job("pr-1", "", "4h"), job("pr-1", `labels: {keep: ""}`, "4h"),
			job("pr-1", "labels: {keep: x}", "no-ttl"), job("kube-system", "", "no-ttl"),
			job("ci", "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: a, uid: a}]", "1h30m"),
			{kind: "Job", namespace: "ci", status: "succeeded: 1", want: "14d"},
			{kind: "Pod", namespace: "pr-2", want: "4h"}, {kind: "PipelineRun", namespace: "pr-2", want: "no-ttl"},
		}},
		"an annotation comes before the rules": {files: []string{allJobs}, samples: []sample{
			job("ci", "annotations: {janitor/ttl: forever}", "other-cleaner"),
			job("ci", "annotations: {janitor/ttl: 90d}", "other-cleaner"),
			job("ci", "annotations: {janitor/ttl: 5m}", "1d"),
		}},
		"a fault still shields": {gaps: []string{"only fields", "_context", "unknown key grace", `ttl "1mo"`}, files: []string{`
rules:
  - {id: a, resources: [jobs], jmespath: "metadata.namespace == 'a' && keys(spec)", ttl: 30d}
  - {id: short, resources: [jobs], jmespath: _context.unused, ttl: 1h}
  - {id: b, resources: [jobs], jmespath: "metadata.namespace == 'b'", ttl: 1h, grace: 9d}
  - {id: c, resources: [jobs], jmespath: "metadata.namespace == 'c'", ttl: 1mo}`, allJobs}, samples: []sample{
			job("a", "", "never"), job("b", "", "never"), job("c", "", "never"), job("d", "", "1d"),
		}},
		"a shield of everything": {gaps: []string{"only fields", `"all": never applies`}, samples: []sample{job("ci", "", "never")},
			files: []string{"rules: [{id: a, resources: [jobs], jmespath: 'length(metadata.labels)', ttl: 2d}]", allJobs}},
		"a zero keeps": {samples: []sample{job("ci", "labels: {keep: x}", "never"), job("ci", "", "1d")},
			files:   []string{"rules: [{id: a, resources: [jobs], jmespath: metadata.labels.keep, ttl: 0s}]\n---\n" + allJobs},
			warning: "reads one rules file"},
		"the spec and the kind": {files: []string{
			`rules: [{id: a, resources: [jobs, pods], jmespath: "kind == 'Job' && !(spec.template.metadata.labels.app)", ttl: 4d}]`,
		}, samples: []sample{
			job("ci", "", "4d"), {kind: "Pod", namespace: "ci", want: "no-ttl"},
			{kind: "Job", namespace: "ci", spec: "template: {metadata: {labels: {app: a}}}", want: "no-ttl"},
		}},
		"every object": {samples: []sample{job("ci", "", "1d"), {kind: "Pod", namespace: "ci", want: "2d"}}, files: []string{
			"rules: [{id: a, resources: [jobs], jmespath: '@', ttl: 1d}, {id: b, resources: [pods], jmespath: metadata, ttl: 2d}]"}},
		"unfinished work": {gaps: []string{`"stuck": it is for unfinished`, `"any": it is for unfinished`, `"slow": it is for unfinished`},
			files: []string{`
rules:
  - {id: spare, resources: [pods], jmespath: "status.phase == 'Running'", ttl: forever}
  - {id: stuck, resources: [pods], jmespath: "status.phase == 'Failed' || status.phase == 'Pending'", ttl: 1h}
  - {id: any, resources: [pods], jmespath: "contains(['Unknown', 'Failed'], status.phase)", ttl: 1h}
  - {id: done, resources: [pods], jmespath: "status.phase != 'Running' && !(status.phase == 'Pending')", ttl: 2h}
  - {id: slow, resources: [jobs], jmespath: "metadata.labels.ci && status.active", ttl: 1h}`}, samples: []sample{
				{kind: "Pod", namespace: "ci", outcome: "failed", want: "1h"}, {kind: "Pod", namespace: "ci", want: "2h"},
			}},
		"only annotations": {files: []string{"kubejanitor: {rules: []}"}, gaps: []string{"janitor/ttl"},
			samples: []sample{job("ci", "", "no-ttl")}},
		"a tag is no negation": {gaps: []string{"needs quotes"}, samples: []sample{job("ci", "", "no-ttl")},
			files: []string{"rules:\n- id: a\n  resources: [jobs]\n  ttl: 1h\n  jmespath: !metadata.labels metadata.name"}},
		"a test that fails keeps": {samples: []sample{job("ci", "", "error"), job("ci", "labels: {app: web}", "1d")},
			files: []string{`rules: [{id: a, resources: [jobs], jmespath: "starts_with(metadata.labels.app, 'db')", ttl: 9d}]`, allJobs}},
		"what check would warn of": {gaps: []string{"marks the children"}, files: []string{`
rules:
  - {id: a, resources: [pods], jmespath: "metadata.labels.\"job-name\" == 'etl' && metadata.labels.keep != 'x'", ttl: 1h}
  - {id: b, resources: [jobs], jmespath: "ends_with(metadata.namespace, '-system')", ttl: 2h}`}, samples: []sample{
			{kind: "Pod", namespace: "ci", metadata: "labels: {job-name: etl}", want: "1h"}, {kind: "Pod", namespace: "ci", want: "no-ttl"},
			{kind: "Pod", namespace: "ci", metadata: "labels: {job-name: etl, keep: x}", want: "no-ttl"},
			job("mesh-system", "", "2h"), job("kube-system", "", "no-ttl"),
		}},
		"other resources": {gaps: []string{"keep kube-janitor for deployments, Jobs", `that "*" covers`}, files: []string{`
rules:
  - {id: a, resources: [deployments, Jobs], jmespath: metadata.name, ttl: 1h}
  - {id: b, resources: ["*"], jmespath: "metadata.namespace == 'tmp'", ttl: 3d}`},
			samples: []sample{job("ci", "", "no-ttl"), job("tmp", "", "3d"), {kind: "TaskRun", namespace: "tmp", want: "3d"}}},
		"an unknown key beside the rules": {gaps: []string{"unknown key except"}, files: []string{allJobs + "\nexcept: [prod]"},
			samples: []sample{job("prod", "", "no-ttl")}},
		"a ConfigMap and its Deployment": {files: []string{
			"{apiVersion: v1, kind: ServiceAccount}\n---\n{apiVersion: v1, kind: ConfigMap, data: {rules.yaml: '" + allJobs + "'}}\n---\n" +
				janitorDeployment("args: [--interval, '60', --rules-file=/r.yaml], env: [{name: EXCLUDE_NAMESPACES, value: 'prod,bank'}]"),
		}, samples: []sample{job("bank", "", "never"), job("ci", "", "1d"), job("kube-system", "", "1d")}},
		"an unknown flag": {gaps: []string{"unknown flag: --only"}, samples: []sample{job("ci", "", "no-ttl")},
			files: []string{allJobs, janitorDeployment("args: [--rules-file=r, --only=a]")}},
		"flags from elsewhere": {gaps: []string{"is not in the file"}, samples: []sample{job("ci", "", "no-ttl")},
			files: []string{allJobs, janitorDeployment("args: [--rules-file=r], env: [{name: INCLUDE_NAMESPACES, valueFrom: {a: b}}]")}},
		"rules that are not in force": {gaps: []string{"without --rules-file"}, samples: []sample{job("ci", "", "no-ttl")},
			files: []string{allJobs, janitorDeployment("args: [--debug]")}},
		"another clock": {gaps: []string{"--deployment-time-annotation"},
			files:   []string{allJobs, janitorDeployment("args: [--rules-file=r, --deployment-time-annotation=at]")},
			samples: []sample{job("ci", "annotations: {at: x}", "never"), job("ci", "", "1d")}},
		"Helm values": {files: []string{`
kind: CronJob
kubejanitor:
  includeResources: [jobs, pods]
  excludeResources: [pods]
  includeNamespaces: [dev-a, dev-b, qa]
  additionalArgs: [--exclude-namespaces=dev-b]
  rules: [{id: a, resources: ["*"], jmespath: "starts_with(metadata.namespace, 'dev-')", ttl: 1d}]`}, samples: []sample{
			job("dev-a", "", "1d"), job("dev-b", "", "no-ttl"), job("dev-c", "", "no-ttl"), job("qa", "", "no-ttl"),
			{kind: "Pod", namespace: "dev-a", want: "no-ttl"},
		}},
	})
}

func TestADryRunStaysOne(t *testing.T) {
	stdout, _, err := migrateFiles(t, "kubejanitor: {dryRun: true, rules: [{id: a, resources: [jobs], jmespath: metadata.name, ttl: 1d}]}")
	if err != nil {
		t.Fatal(err)
	}
	if cfg, err := config.Load([]byte(stdout)); err != nil || !cfg.DryRun() {
		t.Errorf("got %v, and no dry run in:\n%s", err, stdout)
	}
}
