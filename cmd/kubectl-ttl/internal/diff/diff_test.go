package diff

import (
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

// In these manifests, each run has its own RUN, HASH and DAY. RAN stands for the status of a container that ended well.
const (
	ran = `{name: NAME, imageID: "registry/etl@sha256:aaaa", state: {terminated: {exitCode: 0, startedAt: T0, finishedAt: T10}}}`

	job = `{apiVersion: batch/v1, kind: Job,
		metadata: {name: RUN, uid: uid-HASH, labels: {job-name: RUN, team: data}, resourceVersion: "DAY",
			annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: "2030-01-0DAYT02:00:00Z", ttlgc.dev/hold: HASH,
				cronjob.kubernetes.io/instantiate: HASH},
			ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: c, controller: true}]},
		spec: {selector: {matchLabels: {batch.kubernetes.io/controller-uid: uid-HASH}}, backoffLimit: 0,
			template: {metadata: {labels: {controller-uid: uid-HASH}}, spec: {tolerations: [{key: a}, {key: b}], containers: [{name: main,
				image: "etl:v1", args: [--rows, "5"], env: [{name: A, value: one}, {name: B, value: two}],
				resources: {limits: {memory: 1Gi}}}]}}}}
		---
		{apiVersion: v1, kind: Pod, metadata: {name: RUN-HASH, labels: {job-name: RUN}},
			spec: {nodeName: n1, hostname: RUN-0, volumes: [{name: kube-api-access-HASH, projected: {sources: [{configMap: {name: ca}}]}}],
				containers: [{name: main,
				image: "etl:v1", args: [--rows, "5"], env: [{name: A, value: one}, {name: B, value: two}],
				resources: {limits: {memory: 1Gi}}, volumeMounts: [{name: kube-api-access-HASH, mountPath: /var/run/secrets}]}]},
			status: {containerStatuses: [RAN main]}}`

	workflow = `{apiVersion: argoproj.io/v1alpha1, kind: Workflow,
		metadata: {name: RUN, annotations: {workflows.argoproj.io/trace-id: HASH}},
		spec: {workflowTemplateRef: {name: etl}, arguments: {parameters: [{name: region, value: eu}]}},
		status: {storedTemplates: {namespaced/etl/load: {name: load, script: {source: "set -e\nfetch\nload --fast\nreport"}}},
			nodes: {RUN-DAY: {name: "RUN[0].load(0:HASH)", type: Pod,
				inputs: {parameters: [{name: rows, value: "10"}, {name: to, value: s3/RUN}]}}}}}
		---
		{apiVersion: v1, kind: Pod, metadata: {name: RUN-load-DAY, labels: {workflows.argoproj.io/workflow: RUN},
			annotations: {workflows.argoproj.io/node-id: RUN-DAY, workflows.argoproj.io/node-name: "RUN[0].load(0:HASH)"}},
			spec: {nodeName: n1, activeDeadlineSeconds: DAY, volumes: [{name: work, persistentVolumeClaim: {claimName: RUN-work}}],
				containers: [{name: main, image: "etl:v1", command: [argoexec, HASH, --, sh, RUN-load-DAY],
					env: [{name: ARGO_TEMPLATE, value: HASH}]}]},
			status: {containerStatuses: [RAN main]}}`

	pipelineRun = `{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: RUN, annotations: {results.tekton.dev/record: HASH}},
		spec: {pipelineRef: {name: ci}, params: [{name: revision, value: abc}]}, status: {pipelineSpec: {tasks: [{name: build}]}}}
		---
		{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: RUN-build, labels: {tekton.dev/pipelineTask: build}},
			spec: {params: [{name: revision, value: abc}], workspaces: [{name: w, persistentVolumeClaim: {claimName: pvc-012345678DAY}}]},
			status: {taskSpec: {steps: [{name: get, script: git clone}, {name: make, script: make all}]}}}
		---
		{apiVersion: v1, kind: Pod, owner: RUN-build,
			metadata: {name: RUN-build-pod, labels: {tekton.dev/pipelineTask: build, tekton.dev/taskRun: RUN-build}},
			spec: {nodeName: n1, volumes: [{name: tekton-internal-secret-volume-git-HASH, secret: {}}, {name: ws-HASH, emptyDir: {}}],
				containers: [{name: step-make, image: "etl:v1", args: [/tekton/scripts/script-1-HASH]}]},
			status: {containerStatuses: [RAN step-make]}}`

	jobSet = `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: RUN},
		spec: {replicatedJobs: [{name: w, template: {spec: {parallelism: 2}}}]}}
		---
		{apiVersion: batch/v1, kind: Job, metadata: {name: RUN-w-0, labels: {jobset.sigs.k8s.io/replicatedjob-name: w}},
			spec: {parallelism: 2, template: {metadata: {labels: {jobset.sigs.k8s.io/job-key: HASH}}, spec: {subdomain: RUN}}}}
		---
		{apiVersion: v1, kind: Pod, owner: RUN-w-0, metadata: {name: RUN-w-0-0-HASH, labels: {jobset.sigs.k8s.io/replicatedjob-name: w}},
			spec: {nodeName: n1, subdomain: RUN, containers: [{name: main, image: "etl:v1"}]}, status: {containerStatuses: [RAN main]}}`

	spark = `{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: RUN},
		spec: {sparkConf: {spark.sql.shuffle.partitions: "200"}, executor: {memory: 4g}}}
		---
		{apiVersion: v1, kind: Pod, metadata: {name: RUN-driver, labels: {spark-role: driver}},
			spec: {nodeName: n1, volumes: [{name: conf, configMap: {name: spark-drv-0123456789abcdeDAY-conf-map}}],
				containers: [{name: main, image: "etl:v1", env: [{name: SPARK_APPLICATION_ID, value: HASH}],
					volumeMounts: [{name: local, mountPath: /var/data/spark-0123456DAY-0123-0123-0123-0123456789ab}]}]},
			status: {containerStatuses: [RAN main]}}`
)

// save takes pairs of an old text and a new one.
func save(store *plugintest.Store, manifests, outcome, name, day string, edits ...string) {
	for _, container := range []string{"main", "step-make"} {
		manifests = strings.ReplaceAll(manifests, "RAN "+container, strings.Replace(ran, "NAME", container, 1))
	}
	manifests = strings.NewReplacer(edits...).Replace(manifests)
	manifests = strings.NewReplacer("RUN", name, "HASH", "hash"+day, "DAY", day).Replace(manifests)
	store.Save(outcome, strings.Split(manifests, "---")...)
}

const same = "Both ran the same spec, with the same digests."

func TestWhatDiffers(t *testing.T) {
	for name, c := range map[string]struct {
		manifests   string
		edits, says []string
	}{
		"a Job's noise":         {job, nil, []string{same}},
		"a Workflow's noise":    {workflow, nil, []string{same}},
		"a PipelineRun's noise": {pipelineRun, nil, []string{same}},
		"a JobSet's noise":      {jobSet, nil, []string{same}},
		"Spark's noise":         {spark, nil, []string{same}},
		"order that means nothing": {job, []string{"{key: a}, {key: b}", "{key: b}, {key: a}",
			"{name: A, value: one}, {name: B, value: two}", "{name: B, value: two}, {name: A, value: one}"}, []string{same}},
		"a request that follows its limit": {strings.Replace(job, "1Gi}}, volumeMounts", "1Gi}, requests: {memory: 1Gi}}, volumeMounts", 1),
			[]string{"1Gi", "2Gi"}, []string{"limits.memory", "!requests"}},
		"what no record has": {strings.ReplaceAll(job, "args:", "envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}], args:"), nil,
			[]string{"not all of it", "the contents of ConfigMap c, Secret s, which no record has"}},
		"a parked TTL": {strings.Replace(job, "backoffLimit: 0", "ttlSecondsAfterFinished: 60", 1),
			[]string{"ttlSecondsAfterFinished: 60,", "", "ttlgc.dev/hold: HASH", `ttlgc.dev/spec-ttl: "60"`}, []string{same}},
		"the same tag": {job, []string{"aaaa", "bbbb", "exitCode: 0", "exitCode: 137, reason: OOMKilled", "T10", "T70", "n1", "n2"},
			[]string{"container main: the same image etl:v1 has another digest\n    - sha256:aaaa\n    + sha256:bbbb",
				"- exit 0\n    + exit 137 (OOMKilled)", "longest Pod\n    - 10s\n    + 70s", "Nodes\n    - n1\n    + n2"}},
		"a spec, told once": {job, []string{"etl:v1", "etl:v2", `"5"`, `"5 6"`, "1Gi", "2Gi", "two", "three", "team: data", "team: ml"},
			[]string{"labels.team", "[main].args\n    - --rows 5\n    + --rows \"5 6\"", "env[B].value\n    - two\n    + three",
				"image\n    - etl:v1\n    + etl:v2", "limits.memory\n    - 1Gi\n    + 2Gi", "!Pod containers", "!How it went"}},
		"what admission added": {job, []string{"/secrets}]}", "/secrets}]}, {name: proxy, image: mesh}"},
			[]string{"Pod containers[proxy].image\n    - (none)\n    + mesh"}},
		"an argument that is the run's name": {strings.ReplaceAll(job, "--rows", "RUN"), nil, []string{"- one-1 5\n    + two-2 5"}},
		"no digest": {job, []string{"registry/etl@sha256:aaaa", ""},
			[]string{"not all of it", "the digest of container main", "!" + same}},
		"a Workflow": {workflow, []string{"eu", "us", "--fast", "--slow", `"10"`, `"11"`, "exitCode: 0", "exitCode: 1"}, []string{
			"parameters[region].value", "script.source\n    - load --fast\n    + load --slow\n", "step load: parameter rows",
			"step load: container main: exit codes", "!fetch"}},
		"a step that only one has": {workflow, []string{".load(", ".clean("},
			[]string{"step clean, which only the record of (+)", "!" + same}},
		"a PipelineRun": {pipelineRun, []string{"abc", "def", "{name: get, script: git clone}, {name: make, script: make all}",
			"{name: make, script: make test}, {name: get, script: git clone}"}, []string{"spec.params[revision].value",
			"task build: TaskRun taskSpec.steps (order)", "steps[make].script\n    - make all\n    + make test", "!TaskRun params"}},
		"a JobSet": {jobSet, []string{"parallelism: 2", "parallelism: 3", "etl:v1", "etl:v2"},
			[]string{"replicatedJobs[w].template.spec.parallelism", "replicated job w: Pod containers[main].image", "!Job parallelism"}},
		"Spark": {spark, []string{"200", "20", "4g", "2g", "aaaa", "bbbb"},
			[]string{"driver: container main: the same image", "executor.memory", "spark.sql.shuffle.partitions"}},
	} {
		t.Run(name, func(t *testing.T) {
			store := plugintest.NewStore(t)
			store.Contents.Mask.KeepEnv = true
			save(store, c.manifests, "succeeded", "one-1", "1")
			save(store, c.manifests, "failed", "two-2", "2", c.edits...)
			kind := plugintest.Object(t, strings.Split(c.manifests, "---")[0]).GroupVersionKind()
			plugintest.Says(t, run(t, store, "diff "+strings.ToLower(kind.Kind)+"s."+kind.Group+" one-1 two-2"), c.says...)
		})
	}
}

func run(t *testing.T, store *plugintest.Store, line string) string {
	t.Helper()
	out, err := store.Run(Commands, line)
	if err != nil {
		return "error: " + err.Error()
	}
	t.Log("\n" + out)
	return out
}

func TestWhatCannotBeComparedIsTold(t *testing.T) {
	store := plugintest.NewStore(t)
	store.Contents.Mask.KeepEnv = true
	save(store, job, "succeeded", "bare", "1")
	store.Contents.Mask.KeepEnv = false
	save(store, job, "succeeded", "masked", "2")
	save(store, job, "failed", "other", "3", "two", "three")
	save(store, strings.Split(job, "---")[0], "failed", "podless", "4")
	for _, line := range []string{"diff job/masked job/other", "diff job/bare job/other"} {
		plugintest.Says(t, run(t, store, line), "not all of it", "2 masked values: env[A], env[B]", "!"+same)
	}
	plugintest.Says(t, run(t, store, "diff job/podless"), "exit codes, since the record of (+) shows no Pod")
}

func TestWhichRunsAreCompared(t *testing.T) {
	store, alone := plugintest.NewStore(t), []string{"controller: true", "controller: false", "kind: CronJob", "kind: Other"}
	save(store, job, "failed", "n-0", "0")
	save(store, job, "succeeded", "n-1", "1")
	save(store, job, "succeeded", "n-2", "2")
	save(store, job, "failed", "n-3", "3")
	save(store, job, "failed", "n-4", "4")
	save(store, job, "succeeded", "n-5", "5")
	save(store, strings.ReplaceAll(job, "uid-HASH", "DAY-uid"), "succeeded", "twice", "6", alone...)
	save(store, strings.ReplaceAll(job, "uid-HASH", "DAY-uid"), "failed", "twice", "7", alone...)
	save(store, spark, "failed", "pi", "8")
	for line, says := range map[string][]string{
		"cronjob/nightly --outcome failed": {"last success of cronjob.batch/nightly", "- job.batch/n-2@", "+ job.batch/n-4@"},
		"cronjob/nightly":                  {"- job.batch/n-2@", "+ job.batch/n-5@"},
		"pod/n-3-hash3":                    {"- job.batch/n-2@", "+ job.batch/n-3@"},
		"job n-2":                          {"- job.batch/n-1@", "+ job.batch/n-2@"},
		"job/twice":                        {"last success of that name before it, since no scheduler made it", "twice@6", "twice@7"},
		"job/twice job/twice":              {"two newest", "twice@6", "twice@7"},
		"job/twice@7 job/twice@6":          {"- job.batch/twice@7", "+ job.batch/twice@6"},
		"job/n-0":                          {"error", "no earlier success of cronjob.batch/nightly", "Give two runs"},
		"job/twice@7 job/twice":            {"error: both are the same run"},
		"job/n-1 job/n-1":                  {"error", "has 1 record of it"},
		"job/n-1 job/n-2 --uid 1":          {"error", "write KIND/NAME@UID"},
		"job/n-1@":                         {"error", "neither"},
		"job/n-1 job/nope":                 {"error", "no record"},
		"job/n-1 sparkapplication/pi":      {"error", "different kinds"},
		"job a b c":                        {"error: give one run, or two"},
		"job":                              {"error: say which run"},
	} {
		t.Run(line, func(t *testing.T) { plugintest.Says(t, run(t, store, "diff "+line), says...) })
	}
}
