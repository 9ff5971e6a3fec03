package plugin

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// tick is how long the test may take. Each time in the scene is an odd number of ticks from its start, so that no age in whole hours
// changes for that long. The grace is such a number too.
const tick = 30 * time.Minute

const sceneConfig = `grace: 12h30m
rules:
  - {name: jobs, resources: [jobs], ttl: "7d,failed=30d"}
  - {name: workflows, resources: [workflows], ttl: 14d}`

// The daemon counts these in the scene, under sceneConfig.
const overdueRuns, stuckRuns = 3, 2

// scene is the small cluster and archive that the golden files show.
type scene struct {
	*harness.Env
	start time.Time
	store harness.Store
}

func newScene(e *harness.Env) scene {
	s := scene{Env: e, start: time.Now().Truncate(time.Minute), store: harness.DirectoryStore(e)}
	e.InstallCRDs(workload.KindOf("Workflow").SmallCRD())
	s.createBuilds()
	s.createAnalytics()
	return s
}

func (s scene) ago(days int) time.Time { return s.start.Add(-time.Duration(days)*24*time.Hour - tick) }

func (s scene) run(kind, namespace, name string, daysAgo int) workload.Builder {
	return workload.New(kind, name).In(namespace).At(s.ago(daysAgo))
}

func (s scene) createBuilds() {
	s.Namespace("ci", "labels: {team: platform}")
	job := func(name string, daysAgo int) workload.Builder { return s.run("Job", "ci", name, daysAgo) }
	build := func(name, state string, daysAgo int) *cluster.Object {
		run := s.Create(job(name, daysAgo).State(state))
		s.Create(s.run("Pod", "ci", name+"-x7k2p", daysAgo).State(state).OwnedBy(run).
			With("spec: {volumes: [{name: cache, persistentVolumeClaim: {claimName: build-cache}}]}"))
		return run
	}
	s.Create(workload.VolumeClaim("build-cache", "50Gi").In("ci"))
	s.Create(workload.VolumeClaim("build-2f8b6-work", "10Gi").In("ci").OwnedBy(build("build-2f8b6", "succeeded", 45)))
	oldest := build("build-5d2x9", "failed", 100)
	s.Annotate(oldest, "ignore-guards", "volumes")
	s.Create(workload.VolumeClaim("build-5d2x9-work", "20Gi").In("ci").OwnedBy(oldest))
	build("build-6b4z8", "succeeded", 5)
	build("build-7c9d4", "succeeded", 2)
	s.Create(job("release-notes", 20).Annotate("janitor/ttl", "forever"))

	stuck := s.Create(job("deploy-preview", 12).State("running"))
	s.Create(s.run("Pod", "ci", "deploy-preview-b4n8q", 12).State("running").OwnedBy(stuck).With(`status: {phase: Pending,
  containerStatuses: [{name: main, image: example.com/task, state: {waiting: {reason: ImagePullBackOff}}}]}`))
	s.Remove(s.Create(job("smoke-test", 3).Finalizer("example.com/backup")))
}

func (s scene) createAnalytics() {
	s.Namespace("analytics", "labels: {team: data}")
	job := func(name string, daysAgo int) workload.Builder { return s.run("Job", "analytics", name, daysAgo) }
	export := workload.CronJob("export", "", `schedule: "@daily"`)
	export.SetNamespace("analytics")
	export = s.CreateObject(export)
	s.Create(job("export-29101", 1).OwnedBy(export))
	s.Create(job("evidence", 40).State("failed").Annotate("ttlgc.dev/hold", "incident review"))
	s.Create(job("reindex", 9).State("running").With("spec: {suspend: true}"))
	s.Create(s.run("Workflow", "analytics", "train-model-k4w9d", 60))
	s.Create(s.run("Workflow", "analytics", "train-model-q8m5t", 21).State("failed"))
	s.Create(s.run("Workflow", "analytics", "train-model-z2h7c", 4))

	s.seed(job("backfill", 15), "succeeded", "1f0c22ab", "export:1.4", 15, 0)
	s.seed(job("export-29099", 3).OwnedBy(export), "succeeded", "5b7e90d2", "export:1.4", 3, 0)
	s.seed(job("export-29100", 2).OwnedBy(export), "failed", "9d41e7c3", "export:1.5", 2, 3)
}

// seed writes the record of a Job with one Pod, neither of which is in the cluster.
func (s scene) seed(job workload.Builder, outcome, uid, image string, daysAgo, exitCode int) {
	const spec = "spec: {containers: [{name: main, image: 'example.com/%s'}]}"
	run := job.State(outcome).With("metadata: {creationTimestamp: $START}").With("spec: {template: {"+spec+"}}", image).Object()
	run.SetUID(types.UID(uid + "-0000-0000-0000-000000000001"))
	reason := map[string]string{"succeeded": "Completed", "failed": "Error"}[outcome]
	pod := s.run("Pod", "analytics", run.GetName()+"-x7k2p", daysAgo).State(outcome).OwnedBy(run).OnNode("node-1").
		With(spec, image).Exited(exitCode, reason).Object()
	pod.SetUID(types.UID(uid + "-0000-0000-0000-000000000002"))
	s.store.Seed(s.IdentityOf(run, outcome, s.ago(daysAgo)), run, pod)
}
