package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

type amount struct{ Runs, Dependents int }

type tally struct {
	Name string
	amount
	Bytes                   int
	NeverDeleted, Removable amount
}

type clutter struct {
	Daemon                     string
	Total                      tally
	Namespaces, Makers, Labels []tally
	Storage                    struct{ Owned, Mounted []struct{ Name, Run string } }
	Stuck                      struct {
		Unfinished, Terminating []struct{ Name, Cause string }
	}
	Unseen           []string
	PrunedAfterAYear int
	Forecast         struct {
		Basis string
		Days  []struct {
			amount
			StorageBytes int
		}
		Kept    map[string]int
		InGrace int
	}
}

func reportOf(e *harness.Env, line string, more ...string) (found clutter) {
	e.T.Helper()
	e.Must(json.Unmarshal([]byte(e.Kubectl("ttl report -o json "+line, more...).Out), &found))
	return found
}

func runsIn(groups []tally) (text string) {
	for _, g := range groups {
		text += fmt.Sprintf("%s=%d ", g.Name, g.Runs)
	}
	return strings.TrimSpace(text)
}

// reportKnowsTheDaemon needs a daemon that runs, and changes its config.
func reportKnowsTheDaemon(e *harness.Env) {
	e.Namespace("annotated", "")
	e.Create(workload.Job("by-annotation").In("annotated").TTL("7d"))
	e.Create(workload.Job("plain").In("annotated"))
	e.Eventually("the daemon has reported", func() bool { return reportOf(e, "-n annotated").Daemon == "running" })
	e.Equal(1, reportOf(e, "-n annotated").Total.NeverDeleted.Runs)
	// A file changes the forecast, but not what is deleted today.
	tried := reportOf(e, "-n annotated --config", e.File("all.yaml", "config: {rules: [{resources: [jobs], ttl: 1s}]}"))
	e.Equal([]int{1, 1, 2}, []int{tried.Total.NeverDeleted.Runs, tried.Total.Removable.Runs, tried.Forecast.Days[7].Runs})
	e.Contains(e.Kubectl("ttl report -n annotated -o config").ErrOut, "would replace its rules")
	e.Configure("grace: 1d\nrules: [{resources: [jobs], namespaces: [annotated], ttl: 1s}]")
	e.Eventually("the report counts the run in grace", func() bool { return reportOf(e, "-n annotated").Forecast.InGrace == 1 })
	e.Contains(e.Kubectl("ttl report -n annotated -o yaml").Out, "daemon: running\n", "  inGrace: 1\n")
	e.Annotate(harness.ConfigMap(), "hold", "paused")
	paused := reportOf(e, "-n annotated")
	e.Equal("idle 2", fmt.Sprint(paused.Daemon, " ", paused.Total.NeverDeleted.Runs))
}

func createClutter(e *harness.Env) {
	e.Namespace("ci", "labels: {team: build}")
	ago := func(days int) time.Time { return time.Now().Add(-time.Duration(days)*24*time.Hour - time.Hour) }
	job := func(name string, days int) workload.Builder { return workload.Job(name).In("ci").At(ago(days)) }
	pod := func(name string, days int) workload.Builder { return workload.New("Pod", name).In("ci").At(ago(days)) }
	mounting := func(b workload.Builder, claim string) workload.Builder {
		return b.With("spec: {volumes: [{name: a, emptyDir: {}}, {name: b, persistentVolumeClaim: {claimName: %s}}]}", claim)
	}
	for _, old := range e.CreateMany(3, job("build", 40)) {
		e.Create(mounting(pod(old.GetName()+"-pod", 40).OwnedBy(old), "cache"))
	}
	e.Create(mounting(pod("recent-pod", 10).OwnedBy(e.Create(job("recent", 10).Label("team", "data"))), "shared"))
	e.Create(mounting(pod("server", 40).State("running").With("spec: {restartPolicy: Always}"), "shared"))
	e.Create(job("own-field", 0).NativeTTL(100 * 24 * 3600))
	e.Create(job("annotated", 0).TTL("100d"))
	nightly := workload.CronJob("nightly", "", "schedule: '0 0 * * *'")
	nightly.SetNamespace("ci")
	e.Create(job("nightly-1", 40).OwnedBy(e.CreateObject(nightly)))
	pipeline := e.Create(workload.New("PipelineRun", "release").In("ci").At(ago(20)))
	e.Create(pod("step", 20).OwnedBy(e.Create(workload.New("TaskRun", "release-task").In("ci").At(ago(20)).OwnedBy(pipeline))))
	e.Create(workload.New("PipelineRun", "latest").In("ci").At(ago(0)))
	e.Create(workload.VolumeClaim("workspace", "2Gi").In("ci").OwnedBy(pipeline))
	e.Create(workload.VolumeClaim("cache", "10Gi").In("ci"))
	e.Create(workload.VolumeClaim("shared", "1Gi").In("ci"))
	e.Create(pod("first-try", 9).State("failed").OwnedBy(e.Create(job("paused", 9).State("running").With("spec: {suspend: true}"))))
	e.Remove(e.Create(job("leaving", 0).Finalizer("example.com/audit")))
}

func reportsClutter(e *harness.Env) {
	createClutter(e)
	e.Try("delete tektonconfig config") // An earlier subtest may have left a pruner, which would delete the PipelineRuns.
	e.Remove(harness.ConfigMap())
	e.Try("-n ttlgc-system delete configmap ttlgc-status")

	found := reportOf(e, "-n ci --by team --stuck-after 0s")
	e.Equal("absent proposal []", fmt.Sprint(found.Daemon, " ", found.Forecast.Basis, " ", found.Unseen))
	e.Equal([]amount{{10, 6}, {7, 6}, {4, 6}}, []amount{found.Total.amount, found.Total.NeverDeleted, found.Total.Removable})
	e.Equal(true, found.Total.Bytes > 15*300 && found.Total.Bytes < 15*3000)
	e.Equal("build=9 data=1", runsIn(found.Labels))
	e.Equal("build-*=3 release=1 recent=1 annotated=1 cronjob/nightly=1 latest=1 leaving=1 own-field=1", runsIn(found.Makers))
	e.Equal("{[{workspace pipelineruns.tekton.dev/release}] [{cache jobs.batch/build-0}]}", fmt.Sprint(found.Storage))
	e.Equal("{[{paused suspended}] [{leaving finalizer}]}", fmt.Sprint(found.Stuck))
	e.Equal(map[string]int{"keep-last": 3, "terminating": 1}, found.Forecast.Kept)
	e.Equal(2<<30, found.Forecast.Days[0].StorageBytes)

	text := e.Kubectl("ttl report -A --by team")
	e.Contains(text.Out, "ttlgc is not installed.", "\n  kubectl ttl report -A -o config > ttlgc-values.yaml\n")
	e.Equal("", text.ErrOut)
	e.Contains(e.Kubectl("ttl report -n ci -o html").Out, "<!doctype html>", "10 finished runs")
	e.Contains(e.Kubectl("ttl report -n kube-public").Out, "The namespace kube-public has no finished runs.\n")
	e.Try("ttl report -n typo").Fails(1, `"typo" not found`)
	e.Try("ttl report --by a=b").Fails(1, "not the key of a label")
	e.Try("ttl report --stuck-after 7").Fails(1, "--stuck-after")

	planAgreesWithTheProposal(e)
	reportsWhatIsAtRest(e)
	reportsWithFewRights(e)
}

// reportsWhatIsAtRest covers schedulers and workloads that make no Pods for now, and an install in another namespace.
func reportsWhatIsAtRest(e *harness.Env) {
	e.Namespace("resting", "")
	volumes := func(claim string) string {
		return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}]"
	}
	for name, spec := range map[string]string{
		"suspended": "suspend: true, successfulJobsHistoryLimit: 2", "roomy": "successfulJobsHistoryLimit: 1000",
	} {
		cronJob := workload.CronJob(name, "", "schedule: '0 0 * * *', "+spec)
		cronJob.SetNamespace("resting")
		e.CreateMany(3, workload.Job(name).In("resting").OwnedBy(e.CreateObject(cronJob)))
	}
	e.Patch(workload.Parse("{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: resting, name: roomy}}"),
		`{"spec": {"jobTemplate": {"spec": {"template": {"spec":
		{"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "backups"}}]}}}}}}`)
	e.Create(workload.Job("later").In("resting").State("suspended").With("spec: {template: {spec: {%s}}}", volumes("input")))
	e.CreateObject(workload.Parse(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: resting, name: db},
		spec: {replicas: 0, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`))
	for _, claim := range []string{"backups", "input", "data-db-0", "forgotten"} {
		e.Create(workload.VolumeClaim(claim, "1Gi").In("resting"))
		e.Create(workload.New("Pod", claim).In("resting").With("spec: {%s}", volumes(claim)))
	}
	elsewhere := e.CreateObject(workload.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: resting, name: ttlgc-status}}"))
	found := reportOf(e, "-n resting")
	e.Remove(elsewhere)
	e.Equal([]int{10, 4 + 2, 3}, []int{found.Total.Runs, found.Total.NeverDeleted.Runs, found.PrunedAfterAYear})
	e.Equal("[{forgotten pods/forgotten}]", fmt.Sprint(found.Storage.Mounted))
	e.Contains(fmt.Sprint(found.Daemon, found.Unseen), "unknown", "kubectl ttl report -n resting --config-map resting/ttlgc")
}

func planAgreesWithTheProposal(e *harness.Env) {
	values := e.File("values.yaml", e.Kubectl("ttl report -A -o config").Out)
	e.Kubectl("ttl check --strict", values)
	proposed, given := reportOf(e, "-A"), reportOf(e, "-A --config", values)
	e.Equal(fmt.Sprint(proposed.Forecast.Days), fmt.Sprint(given.Forecast.Days))
	var plan struct {
		Deletions []struct{ After time.Time }
	}
	e.Must(json.Unmarshal([]byte(e.Kubectl("ttl plan -o json --config", values).Out), &plan))
	for _, day := range []int{0, 7, 30} {
		planned := 0
		for _, one := range plan.Deletions {
			if time.Until(one.After) <= time.Duration(day)*24*time.Hour {
				planned++
			}
		}
		e.Equal(planned, proposed.Forecast.Days[day].Runs+proposed.Forecast.Days[day].Dependents)
	}
}

func reportsWithFewRights(e *harness.Env) {
	e.Kubectl("-n ttlgc-system delete rolebindings --all") // One lets everyone read the config.
	const head = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {namespace: ci, name: jobs}\n"
	e.CreateObject(workload.Parse(head + "kind: Role\nrules: [{apiGroups: [batch], resources: [jobs], verbs: [list]}]"))
	e.CreateObject(workload.Parse(head + "kind: RoleBinding\nroleRef: {kind: Role, name: jobs}\nsubjects: [{kind: User, name: tenant}]"))
	e.Eventually("the tenant may list Jobs", func() bool { return e.Try("auth can-i -n ci list jobs --as tenant").Status == 0 })
	found := reportOf(e, "-A -n ci --as tenant")
	e.Equal("unknown ci=8", found.Daemon+" "+runsIn(found.Namespaces))
	e.Equal(3, found.Total.Removable.Runs) // The unread Namespace keeps nothing.
	e.Contains(strings.Join(found.Unseen, "\n"), "config could not be read", "covers only the namespace ci", "pods, workflows.argoproj.io",
		"PersistentVolumeClaims could not", "annotations of the namespace ci", "cronjobs.batch (not allowed")

	e.Grant("{kind: User, name: tenant}", "{apiGroups: [''], resources: [namespaces], verbs: [get, list]}")
	e.Equal("ci=8", runsIn(reportOf(e, "-A --as tenant").Namespaces))
	e.Try("ttl report -A --as nobody").Fails(1, "may not list any", "with -n")

	e.CreateObject(workload.Parse(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.ray.io},
		spec: {group: ray.io, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: ci, name: missing}}}`))
	e.Eventually("the report names the broken API", func() bool {
		found = reportOf(e, "-n ci")
		return strings.Contains(strings.Join(found.Unseen, "\n"), "rayjobs.ray.io")
	})
	e.Equal(10, found.Total.Runs)
}
