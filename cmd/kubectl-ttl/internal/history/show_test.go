package history

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// pod takes more of its metadata, and containers as "NAME STATE". A name that starts with init is an init container's.
func pod(name, metadata string, containers ...string) string {
	specs, statuses, phase := map[bool]string{}, map[bool]string{}, "Succeeded"
	for _, container := range containers {
		name, state, _ := strings.Cut(container, " ")
		isInit := strings.HasPrefix(name, "init")
		specs[isInit] += fmt.Sprintf("{name: %s, resources: {limits: {memory: 1Gi}}},", name)
		statuses[isInit] += fmt.Sprintf("{name: %s, %s},", name, state)
		if !strings.HasPrefix(state, "state: {terminated: {exitCode: 0") {
			phase = "Failed"
		}
	}
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {nodeName: n1, initContainers: [%s], containers: [%s]},
		status: {phase: %s, initContainerStatuses: [%s], containerStatuses: [%s]}}`,
		name, metadata, specs[true], specs[false], phase, statuses[true], statuses[false])
}

func exit(code, second int) string { return end(code, "Error", second) }

func end(code int, reason string, second int) string {
	return fmt.Sprintf("state: {terminated: {exitCode: %d, reason: %s, finishedAt: T%d}}", code, reason, second)
}

func with(manifest, old, replacement string) string {
	return strings.Replace(manifest, old, replacement, 1)
}

func ownedBy(owner, manifest string) string { return with(manifest, "{", "{owner: "+owner+", ") }

func object(kind, name, metadata, condition string) string {
	group := map[string]string{"Job": "batch", "JobSet": "jobset.x-k8s.io", "PyTorchJob": "kubeflow.org", "TaskRun": "tekton.dev",
		"PipelineRun": "tekton.dev", "SparkApplication": "sparkoperator.k8s.io"}[kind]
	return fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s, %s}, status: {conditions: [{%s}]}}",
		group, kind, name, metadata, condition)
}

func failed(reason string, second int) string {
	return fmt.Sprintf(`type: Failed, status: "True", reason: %s, lastTransitionTime: T%d`, reason, second)
}

func index(n int) string {
	return fmt.Sprintf(`labels: {job-name: run, batch.kubernetes.io/job-completion-index: "%d"}`, n)
}

func workflow(spec, nodes string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: run}, spec: {%s},
		status: {phase: Failed, startedAt: T0, finishedAt: T99,
			nodes: {run: {name: run, type: DAG, phase: Failed, templateName: main}, %s}}}`,
		spec, nodes)
}

func step(id, name string) string {
	return fmt.Sprintf(`annotations: {workflows.argoproj.io/node-id: %s, workflows.argoproj.io/node-name: %q}`, id, name)
}

type story struct {
	manifests []string
	cause     string
	says      []string
}

func jobStories() map[string]story {
	job := object("Job", "run", "", failed("BackoffLimitExceeded", 90))
	late := object("Job", "run", "", failed("DeadlineExceeded", 60))
	const deleted = "deletionTimestamp: T50, deletionGracePeriodSeconds: 30, "
	return map[string]story{
		"an index that a retry made good, and a sibling that was stopped": {[]string{job,
			pod("flaky", index(0), "main "+exit(3, 5)), pod("stopped", deleted+index(1), "main "+exit(1, 21)),
			pod("bad", index(2), "main "+end(137, "OOMKilled", 20)), pod("retry", index(0), "main "+exit(0, 10)),
		}, "exit 137, OOMKilled", []string{"Failed first: index 2, Pod bad, container main, on Node n1.", "exited with 137 (OOMKilled) at",
			"memory limit was 1Gi", "| bad/main#1", "Pod stopped: stopped", "Pod flaky: exit 3, Error, which was made good"}},
		"a success beside a failure makes nothing good": {[]string{job,
			pod("bad", "creationTimestamp: T0, labels: {job-name: run}", "main "+exit(2, 5)),
			pod("good", "creationTimestamp: T0, labels: {job-name: run}", "main "+exit(0, 9)),
		}, "exit 2, Error", []string{"Failed first: Pod bad"}},
		"every try fails": {[]string{job,
			pod("a", "labels: {job-name: run}", "main "+exit(2, 5)), pod("b", "labels: {job-name: run}", "main "+exit(1, 15)),
		}, "exit 2, Error", []string{"Failed first: Pod a", "Pod b: exit 1"}},
		"an init container": {[]string{job, pod("p", "", "init-db "+exit(1, 5), "main state: {waiting: {reason: PodInitializing}}")},
			"exit 1, Error", []string{"Pod p, init container init-db", "| p/init-db#1"}},
		"an eviction": {[]string{job, pod("peer", index(0), "main "+exit(1, 30)),
			with(pod("p", index(1), "main "+end(137, "ContainerStatusUnknown", 0)),
				"phase:", "reason: Evicted, message: low on disk, phase:"),
		}, "Evicted", []string{"Failed first: index 1, Pod p", "The whole Pod was ended: Evicted: low on disk", "!137"}},
		"a Pod that was preempted before it started": {[]string{job, pod("peer", index(0), "main "+exit(1, 30)),
			with(pod("p", index(1), "main state: {waiting: {reason: ContainerCreating}}"), "phase:",
				`conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler, lastTransitionTime: T3}], phase:`),
		}, "PreemptionByScheduler", []string{"Failed first: index 1, Pod p"}},
		"a deadline, whose signal is answered with an error": {[]string{late, pod("p", "", "main "+exit(7, 60))},
			"DeadlineExceeded", []string{"It said: DeadlineExceeded", "Ran out of time: Pod p",
				"told to stop", "| p/main#1", "!Failed first"}},
		"a deadline after a crash": {[]string{late, pod("a", "", "main "+exit(7, 10)), pod("b", "", "main state: {running: {}}")},
			"DeadlineExceeded", []string{"It said: DeadlineExceeded", "Failed first: Pod a"}},
		"an image that cannot be pulled": {[]string{late, pod("peer", "", "main state: {running: {}}"),
			pod("p", "", "main state: {waiting: {reason: ImagePullBackOff, message: no such tag}}"),
		}, "DeadlineExceeded", []string{"Failed first: Pod p", "could not start (ImagePullBackOff)", "no such tag"}},
		"never scheduled": {[]string{late, pod("peer", "", "main state: {running: {}}"),
			`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main}]},
				status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", message: 0/3 nodes have a GPU}]}}`,
		}, "DeadlineExceeded", []string{"Ran out of time: Pod p.", "never scheduled. 0/3 nodes have a GPU"}},
		"no Pod": {[]string{late}, "DeadlineExceeded", []string{"It said: DeadlineExceeded", "shows no Pod of it"}},
		"the last attempt was stopped": {[]string{job, pod("p", deleted,
			"main restartCount: 2, "+exit(143, 21)+", "+with(exit(4, 19), "state", "lastState")),
		}, "exit 4, Error", []string{"Failed first: Pod p, container main, attempt 2", "| p/main#2"}},
	}
}

// These are as a real kubelet and API server leave their Pods. The deletionTimestamp is then that of the deletion's end.
func deletedStories() map[string]story {
	job := object("Job", "run", "", failed("BackoffLimitExceeded", 20))
	late := object("Job", "run", "", failed("DeadlineExceeded", 20))
	const gone = "deletionTimestamp: T25, deletionGracePeriodSeconds: 0, "
	ignoring := with(job, "status:", `spec: {podFailurePolicy: {rules: [{action: Count, onExitCodes: {operator: In, values: [3]}},
		{action: Ignore, onExitCodes: {operator: NotIn, values: [1]}}]}}, status:`)
	return map[string]story{
		"it never started": {[]string{late, pod("peer", gone, "main "+exit(7, 22)),
			pod("p", gone, "main state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown, message: not located}}"),
		}, "DeadlineExceeded", []string{"Ran out of time: Pod p,", "It had not started yet.", "!not located"}},
		"it answers a deadline with 0": {[]string{late, pod("p", gone, "main "+exit(0, 20))},
			"DeadlineExceeded", []string{"Ran out of time: Pod p", "stopped by its Pod's deletion, and exited with 0", "| p/main#1"}},
		"siblings answer with an error": {[]string{job, pod("bad", index(0), "main "+exit(3, 19)),
			pod("quick", gone+index(1), "main "+exit(7, 20)), pod("slow", gone+index(2), "main "+exit(7, 22)),
		}, "exit 3, Error", []string{"Pod bad", "Pod quick: exit 7, Error, as its Pod was being deleted", "Pod slow: stopped"}},
		"the next attempt answers at once": {[]string{job,
			pod("p", gone, "main restartCount: 1, "+exit(7, 20)+", "+with(exit(3, 19), "state", "lastState")),
		}, "exit 3, Error", []string{"Failed first: Pod p, container main, attempt 1"}},
		"an exit that the policy ignores": {[]string{ignoring, pod("a", "", "main "+exit(42, 5)), pod("b", "", "main "+exit(3, 15))},
			"exit 3, Error", []string{"Failed first: Pod b", "Pod a: exit 42, Error, which was made good or tolerated"}},
		"a debugger": {[]string{late, with(with(pod("p", "", "main state: {running: {}}"), "nodeName:",
			"ephemeralContainers: [{name: debug}], nodeName:"),
			"phase:", "ephemeralContainerStatuses: [{name: debug, "+exit(1, 5)+"}], phase:"),
		}, "DeadlineExceeded", []string{"Ran out of time: Pod p, container main"}},
		"a message that is the log": {[]string{job, pod("p", "", "main "+with(exit(1, 5), "reason:", "message: p/main#1, reason:"))},
			"exit 1, Error", []string{"| p/main#1", "!Its status said"}},
	}
}

func operatorStories() map[string]story {
	replica := func(job string, restart int) string {
		return fmt.Sprintf(`labels: {jobset.sigs.k8s.io/replicatedjob-name: %s, jobset.sigs.k8s.io/job-index: "0",
			jobset.sigs.k8s.io/restart-attempt: "%d"}`, job, restart)
	}
	task := func(name string) string {
		return "labels: {tekton.dev/taskRun: x, tekton.dev/pipelineTask: " + name + "}"
	}
	ended := func(reason string, second int) string {
		return fmt.Sprintf("type: Succeeded, status: 'False', reason: %s, message: so it was, lastTransitionTime: T%d", reason, second)
	}
	pipeline := object("PipelineRun", "run", "", ended("Failed", 90))
	role := func(name string) string { return "labels: {training.kubeflow.org/replica-type: " + name + "}" }
	return map[string]story{
		"Argo: a retry, continueOn, and the wait container": {[]string{
			workflow("templates: [{name: main, dag: {tasks: [{name: lint, continueOn: {failed: true}}]}}]", `
				r: {name: run.get, type: Retry, phase: Succeeded, boundaryID: run, children: [r0, l]},
				r0: {name: run.get(0), type: Pod, phase: Failed, boundaryID: run},
				c: {name: run.lint, displayName: lint, type: Pod, phase: Failed, boundaryID: run},
				l: {name: "run.load(1:eu)", type: Pod, phase: Failed, boundaryID: run}`),
			pod("get", step("r0", "run.get(0)"), "main "+exit(3, 5)), pod("lint", step("c", "run.lint"), "main "+exit(4, 6)),
			pod("load", step("l", "run.load(1:eu)"), "wait "+exit(64, 19), "main "+exit(2, 20)),
		}, "exit 2, Error", []string{"Failed first: step load, item 1:eu, Pod load, container main", "| load/main#1"}},
		"Argo: only the wait container": {[]string{
			workflow("", `l: {name: "run[0].load", type: Pod, phase: Error, boundaryID: run, message: no bucket}`),
			pod("load", step("l", "run[0].load"), "wait "+exit(64, 21), "main "+exit(0, 20)),
		}, "exit 64, Error", []string{"step load, Pod load, container wait", "The step said: no bucket"}},
		"Argo: a step that got no Pod": {[]string{
			workflow("", `a: {name: run.a, type: Pod, phase: Error, boundaryID: run, message: over quota, finishedAt: T5},
				b: {name: run.onExit, type: Pod, phase: Failed}`), pod("bye", step("b", "run.onExit"), "main "+exit(1, 20)),
		}, "failed", []string{"Failed first: step a.", "no Pod of it", "over quota"}},
		"Argo: a deadline": {[]string{workflow("activeDeadlineSeconds: 30", `a: {name: run.a, type: Pod, phase: Failed, boundaryID: run}`),
			pod("a", step("a", "run.a"), "main "+exit(143, 33)),
		}, "DeadlineExceeded", []string{"Ran out of time: step a"}},
		"Tekton: skipped steps, and a failure that is ignored": {[]string{pipeline,
			object("TaskRun", "lint", task("lint"), ended("FailureIgnored", 6)),
			object("TaskRun", "build", task("build"), ended("StepFailed", 21)),
			ownedBy("lint", pod("lint-pod", task("lint"), "step-a "+exit(3, 5))),
			ownedBy("build", pod("build-pod", task("build"),
				"step-get "+exit(0, 10), "step-make "+exit(137, 20), "step-push "+exit(1, 20), "sidecar-db "+exit(2, 15))),
		}, "exit 137, Error", []string{"task build, step make, Pod build-pod, container step-make", "The TaskRun said: StepFailed"}},
		"Tekton: a task's timeout": {[]string{pipeline, object("TaskRun", "t", task("test"), ended("TaskRunTimeout", 30)),
			ownedBy("t", pod("t-pod", task("test"), "step-a "+exit(0, 5), "step-b state: {running: {}}", "step-c state: {running: {}}")),
		}, "TaskRunTimeout", []string{"Ran out of time: task test, step b", "| t-pod/step-b#1"}},
		"Tekton: a task that got no Pod": {[]string{pipeline, object("TaskRun", "t", task("test"), ended("CouldntGetTask", 3))},
			"CouldntGetTask", []string{"Failed first: task test, TaskRun t.", "CouldntGetTask: so it was"}},
		"JobSet: the last restart": {[]string{object("JobSet", "run", "", failed("ReachedMaxRestarts", 90)),
			pod("w0", replica("workers", 0), "main "+exit(3, 5)), pod("w1", replica("workers", 1), "main "+exit(143, 20)),
			pod("l1", replica("leader", 1), "main "+exit(2, 20)),
		}, "exit 2, Error", []string{"Failed first: replicated job leader, job 0, Pod l1"}},
		"Kubeflow: a worker that someone deleted": {[]string{object("PyTorchJob", "run", "", failed("PyTorchJobFailed", 90)),
			pod("m", role("master"), "main "+exit(1, 40)),
			pod("w", "deletionTimestamp: T10, deletionGracePeriodSeconds: 0, "+role("worker"), "main "+exit(143, 11)),
		}, "PyTorchJobFailed", []string{"Stopped first: role worker, Pod w", "by its Pod's deletion", "role master, Pod m: exit 1"}},
		"Spark: the driver": {[]string{object("SparkApplication", "run", "", ""),
			pod("d", "labels: {spark-role: driver}", "main "+exit(1, 40)),
			ownedBy("d", pod("e", "labels: {spark-role: executor}", "main "+end(137, "OOMKilled", 10))),
		}, "exit 1, Error", []string{"Failed first: driver, Pod d", "executor, Pod e: exit 137, OOMKilled"}},
	}
}

func run(t *testing.T, store *plugintest.Store, line string) string {
	t.Helper()
	out, err := store.Run(Commands, line)
	if err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + out)
	return out
}

func TestShowLeadsWithTheCause(t *testing.T) {
	for _, stories := range []map[string]story{jobStories(), deletedStories(), operatorStories()} {
		for name, c := range stories {
			t.Run(name, func(t *testing.T) {
				store := plugintest.NewStore(t)
				store.Save("failed", c.manifests...)
				plugintest.Says(t, run(t, store, "show --outcome failed"), append(c.says, "!`history` has")...)
				plugintest.Says(t, run(t, store, "history -o json"), fmt.Sprintf(`"cause": %q`, c.cause))
			})
		}
	}
}

// These are as the real operators wrote them. The records lack their descendants.
func TestShowReadsRealStatuses(t *testing.T) {
	for file, says := range map[string][]string{
		"argo-fail":                      {"Failed first: step a.", "exit code 1", "This goes only by what the record shows"},
		"argo-exit-handler":              {"Failed first: step a."},
		"argo-deadline":                  {"Ran out of time: step a."},
		"argo-terminated-dag":            {"It said: Stopped with strategy", "!Failed first"},
		"argo-invalid":                   {"It said: invalid spec", "no Pod"},
		"tekton-pipelinerun-no-pipeline": {"It said: CouldntGetPipeline", "no Pod"},
	} {
		manifest, err := os.ReadFile(filepath.Join("testdata", file+".json"))
		if err != nil {
			t.Fatal(err)
		}
		store := plugintest.NewStore(t)
		store.Save("failed", string(manifest))
		plugintest.Says(t, run(t, store, "show --outcome failed"), says...)
	}
}

func TestShowGivesTheEndOfAnyLog(t *testing.T) {
	for name, c := range map[string]struct {
		log  string
		says []string
	}{
		"many lines": {"early\n" + strings.Repeat("more\n", 200_000) + "the end\n",
			[]string{"ends with", "| the end\n",
				"`kubectl ttl logs job.batch/run --uid run --pod a -c main -n ci` has the rest", "!early"}},
		"a long line": {"start" + strings.Repeat("é", 5000) + "end",
			[]string{"| starté", "é [...] é", "éend\n", "has the rest"}},
		"control characters": {"1%\r99%\r\n\x1b[31mred\x1b[0m\x1b[2J\n", []string{"| 99%\n", `| red\x1b[2J`}},
		"none":               {"", []string{"Its log is unavailable", "The log of its next try, Pod b, is:", "| b/main#1"}},
	} {
		t.Run(name, func(t *testing.T) {
			store := plugintest.NewStore(t)
			store.Logs = map[string]string{"a": c.log}
			store.Save("failed", object("Job", "run", "", ""), pod("a", "creationTimestamp: T0, "+index(0), "main "+exit(1, 5)),
				pod("b", "creationTimestamp: T6, "+index(0), "main "+exit(1, 9)))
			plugintest.Says(t, run(t, store, "show job/run"), c.says...)
		})
	}
}

func TestShowTellsOfANamedPodAmongMany(t *testing.T) {
	store, manifests := plugintest.NewStore(t), []string{object("Job", "run", "", "")}
	for i := range 300 {
		manifests = append(manifests, pod(fmt.Sprint("p", i), index(i), "main "+exit(i%2, 1000-i)))
	}
	store.Save("failed", manifests...)
	shown := run(t, store, "show pod/p101")
	plugintest.Says(t, shown, "job.batch/run in ci: failed", "run that pods/p101 was part of", "Failed first: index 299",
		"and 148 more: exit 1",
		"In pod/p101: index 101", "| p101/main#1", "is still there is unknown", "Container main of Pod p101", "280 more Pods, of which 150")
	if lines := strings.Count(shown, "\n"); lines > 50 {
		t.Errorf("it has %d lines", lines)
	}
	plugintest.Says(t, run(t, store, "show pod/p100"), "pod/p100 (index 100) succeeded")
}

func TestShowReadsARecordOfTheFirstVersion(t *testing.T) {
	store := plugintest.NewStore(t)
	if err := os.CopyFS(strings.TrimPrefix(store.URL, "file://"), os.DirFS("../../../../gc/archive/testdata/version1")); err != nil {
		t.Fatal(err)
	}
	plugintest.Says(t, run(t, store, "show --outcome failed -n default"), "Failed first: Pod", "exited with", "    | ")
}

func TestShowReadsPackedNodes(t *testing.T) {
	var packed bytes.Buffer
	out := gzip.NewWriter(&packed)
	_, err := out.Write([]byte(`{"a": {"name": "run.load", "type": "Pod", "phase": "Error", "message": "over quota"}}`))
	if err = errors.Join(err, out.Close()); err != nil {
		t.Fatal(err)
	}
	store := plugintest.NewStore(t)
	store.Save("failed", fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: run},
		status: {compressedNodes: %q}}`, base64.StdEncoding.EncodeToString(packed.Bytes())))
	plugintest.Says(t, run(t, store, "show workflow/run"), "Failed first: step load", "over quota")
}

// The first version wrote this record of a real Pod, and kept the eviction only in the manifest.
func TestShowFindsAnEvictionInAnOlderRecord(t *testing.T) {
	store := plugintest.NewStore(t)
	if err := os.CopyFS(strings.TrimPrefix(store.URL, "file://"), os.DirFS("testdata/evicted")); err != nil {
		t.Fatal(err)
	}
	plugintest.Says(t, run(t, store, "show job/job -n evict-kubelet"), "The whole Pod was ended", "Evicted: Usage of EmptyDir")
}

func TestShowTellsWhatTheKubeletSaid(t *testing.T) {
	store := plugintest.NewStore(t)
	event := func(pod, sort, reason, message string) record.Event {
		return record.Event{UID: pod, Type: sort, Reason: reason, Message: message, At: plugintest.Now().Truncate(24 * time.Hour)}
	}
	store.Events = []record.Event{
		event("probed", "Normal", "Killing", "Container main failed liveness probe"),
		event("pulled", "Warning", "Failed", "Cannot pull it: no such tag"), event("pulled", "Warning", "Failed", "Error: ErrImagePull"),
	}
	store.Save("failed", object("Job", "run", "", ""), pod("probed", "", "main "+exit(7, 5)),
		pod("pulled", "", "main "+end(137, "ContainerStatusUnknown", 0)))
	plugintest.Says(t, run(t, store, "show pod/pulled"), "exited with 7", "was stopping it: Container main failed liveness probe",
		"In pod/pulled", "had not started", "last warning was: Failed: Cannot pull it")
}
