package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// removalRevision starts watching an object, and returns the function that says at which revision it went.
func (e *env) removalRevision(obj *object) func() int {
	e.t.Helper()
	watcher, err := e.For(obj).Watch(e.ctx,
		metav1.ListOptions{FieldSelector: "metadata.name=" + obj.GetName(), ResourceVersion: obj.GetResourceVersion()})
	e.must(err)
	return func() int {
		defer watcher.Stop()
		e.gone(obj)
		for event := range watcher.ResultChan() {
			if event.Type == watch.Deleted {
				revision, err := strconv.Atoi(event.Object.(*object).GetResourceVersion())
				e.must(err)
				return revision
			}
		}
		e.t.Fatal("the watch ended")
		return 0
	}
}

func TestDependents(t *testing.T) {
	e := newEnv(t)
	d := e.daemon()
	pod := func(name string, owners ...*object) *object {
		return e.create(workload.New("Pod", name).OwnedBy(owners...))
	}
	deletedByDaemon := func(obj *object) bool {
		return len(e.requests(func(r cluster.Request) bool {
			return r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/pods/"+obj.GetName())
		})) > 0
	}

	e.run("a Job's Pods go with it, and first", func(e *env) {
		job, other := e.create(workload.Job("job")), e.create(workload.Job("other"))
		finished, shared := pod("finished", job), pod("shared", job, other)
		running := e.create(workload.New("Pod", "running").State("running").OwnedBy(job))
		e.reaches(d, 2, objects, "resource=pods", "reason=child")
		revisions := []func() int{e.removalRevision(job), e.removalRevision(finished), e.removalRevision(running)}
		e.annotate(job, "ttl", "0")
		if owner, first, second := revisions[0](), revisions[1](), revisions[2](); first > owner || second > owner {
			e.t.Errorf("the Job went at revision %d, its Pods at %d and %d", owner, first, second)
		}
		e.untouched(shared, other)
		if deletedByDaemon(running) || deletedByDaemon(shared) {
			e.t.Error("the daemon swept a Pod that is not plainly the Job's finished own")
		}
		e.reaches(d, 1, deletions)
		e.reaches(d, 1, "ttlgc_removal_duration_seconds")
		e.reaches(d, 1, "ttlgc_deletion_delay_seconds")
		e.contains(d.Log(), `"msg":"deleted","resource":"jobs.batch","namespace":"default","name":"job"`,
			`"source":"object"`, `"propagation":"Foreground"`)
		e.remove(shared)
	})

	e.collector.Kill() // from here on, a Pod that goes was swept
	e.run("another controller's finalizer keeps the Pods until it is done", func(e *env) {
		job := e.create(workload.Job("finalized").Finalizer("example.com/archive"))
		needed := pod("needed", job)
		e.reaches(d, 1, objects, "resource=pods", "reason=child")
		e.annotate(job, "ttl", "0")
		e.terminating(job)
		e.reaches(d, 1, objects, ofJobs, "state=terminating")
		e.exceeds(d, 1, "ttlgc_oldest_terminating_seconds")
		if finalizers := e.get(job).GetFinalizers(); len(finalizers) != 1 {
			e.t.Errorf("finalizers: %v", finalizers)
		}
		e.untouched(needed)
		e.patch(job, `{"metadata": {"finalizers": null}}`)
		e.gone(job, needed)
		e.reaches(d, 2, deletions)
	})
	e.run("in the background", func(e *env) {
		e.configure("propagation: Background")
		e.logs(d, "config reloaded")
		job := e.create(workload.Job("background"))
		swept := pod("swept", job)
		e.reaches(d, 1, objects, "resource=pods", "reason=child")
		e.annotate(job, "ttl", "0")
		e.gone(job, swept)
	})
}

func TestAnnotationsAndGuards(t *testing.T) {
	e := newEnv(t, "Workflow", "PipelineRun", "TaskRun", "JobSet")
	d := e.daemon("--log-level=debug") // no config

	e.run("kubectl annotate shortens, extends and cancels", func(e *env) {
		e.annotate(e.namespace("edits", ""), "hold", "so that no edit comes too late")
		due := func(name, ttl string) *object { return e.create(workload.Job(name).In("edits").TTL(ttl)) }
		shortened, extended, cancelled, never := due("shortened", "1d"), due("extended", "0"), due("cancelled", "0"), due("never", "0")
		e.kubectl("-n edits annotate --overwrite job shortened ttlgc.dev/ttl=30m")
		e.kubectl("-n edits annotate --overwrite job extended ttlgc.dev/ttl=2h")
		e.kubectl("-n edits annotate job cancelled ttlgc.dev/ttl-")
		e.kubectl("-n edits annotate --overwrite job never ttlgc.dev/ttl=never")
		e.kubectl("annotate namespace edits ttlgc.dev/hold-")
		e.gone(shortened)
		e.reaches(d, 1, objects, "state=scheduled")
		e.reaches(d, 1, objects, "reason=no-ttl")
		e.reaches(d, 1, objects, "reason=never")
		e.untouched(extended, cancelled, never)
	})
	e.run("the kinds' own fields", func(e *env) {
		later := e.create(workload.Job("later").NativeTTL(7200))
		e.gone(e.create(workload.Job("native").NativeTTL(60)),
			e.create(workload.New("Workflow", "native").With("spec: {ttlStrategy: {secondsAfterSuccess: 1}}")))
		e.reaches(d, 2, deletions, "source=spec")
		e.untouched(later)
	})
	e.run("a finish time in the future waits", func(e *env) {
		tomorrow := e.create(workload.Job("tomorrow").At(time.Now().Add(24 * time.Hour)).TTL("0"))
		end := time.Now().Add(3 * time.Second).Truncate(time.Second)
		e.gone(e.create(workload.Job("soon").At(end).TTL("0")))
		if early := time.Until(end); early > 0 {
			e.t.Errorf("deleted %s before it finished", early)
		}
		e.untouched(tomorrow)
	})
	e.run("guards", func(e *env) {
		pipeline := e.create(workload.New("PipelineRun", "pipeline").State("running").TTL("0"))
		flow := e.createObject(workload.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: flow, namespace: default}}"))
		due := func(name string) workload.Builder { return workload.Job(name).TTL("0") }
		guarded := map[string][]*object{
			"child": {e.create(workload.New("TaskRun", "inherited").TTL("0").OwnedBy(pipeline))},
			"replica": {
				e.create(workload.New("Workflow", "propagated").TTL("0").Label("karmada.io/managed",
					"true").Annotate("resourcetemplate.karmada.io/uid", "u")),
				e.create(due("worker-copy").Label("kueue.x-k8s.io/multikueue-origin", "manager")),
			},
			"gate":  {e.create(due("orphaning").Finalizer("orphan"))},
			"owned": {e.create(due("owned").OwnedBy(flow))},
			"gitops": {
				e.create(due("argo").Annotate("argocd.argoproj.io/tracking-id", "app:batch/Job:default/argo")),
				e.create(due("flux").Label("kustomize.toolkit.fluxcd.io/name", "apps")),
			},
		}
		e.gone(e.create(due("scheduled").OwnedBy(e.cronJob())),
			e.create(due("hook").Label("helm.toolkit.fluxcd.io/name", "x").Annotate("helm.sh/hook", "test")))
		for reason, kept := range guarded {
			e.reaches(d, len(kept), objects, "reason="+reason)
			e.untouched(kept...)
			for _, obj := range kept {
				if reason == "owned" || reason == "gitops" {
					e.contains(e.warnings(obj, "TTLGuarded")[0].Message, "ttlgc.dev/ignore-guards="+reason)
				}
				e.annotate(obj, "ignore-guards", "owned,gitops")
			}
		}
		e.gone(append(guarded["owned"], guarded["gitops"]...)...)
		e.canary()
		e.untouched(append(guarded["replica"], guarded["child"][0], guarded["gate"][0])...)
	})
	e.run("a bad value raises one Event, and a restart collects what came due", func(e *env) {
		bad := e.create(workload.New("Workflow", "bad").TTL("1 month").With("spec: {ttlStrategy: {secondsAfterCompletion: 0}}"))
		e.contains(e.warnings(bad, "InvalidTTL")[0].Message, `"1 month"`, "months vary in length")
		e.warnings(bad, "OverrideIneffective")
		e.patch(bad, `{"metadata": {"labels": {"edited": "yes"}}}`)
		d.Terminate()
		if status := d.ExitCode(); status != 0 || !strings.Contains(d.Log(), `"msg":"stopped"`) {
			e.t.Errorf("exit status %d after SIGTERM", status)
		}
		meanwhile := e.create(workload.Job("meanwhile").TTL("1m"))
		e.daemon()
		e.gone(meanwhile)
		e.warnings(e.create(workload.Job("also-bad").TTL("-5m")), "InvalidTTL") // Events go out in order
		if events := e.warnings(bad, "InvalidTTL"); len(events) != 1 || events[0].Count != 1 {
			e.t.Errorf("events: %+v", events)
		}
		e.untouched(bad)
	})
}

func (e *env) cronJob() *object {
	e.t.Helper()
	return e.createObject(e.cronJobManifest("cron-"+rand.String(6), "", `schedule: "@daily"`))
}

func TestADryRunWritesNothing(t *testing.T) {
	e := newEnv(t)
	all := []*object{
		e.create(workload.Job("due").TTL("0")), e.create(workload.Job("bad").TTL("x")),
		e.create(workload.Job("would-park").TTL("1d").NativeTTL(5)),
	}
	check := func(e *env, d *cluster.Daemon) {
		e.reaches(d, 1, "ttlgc_dry_run")
		e.reaches(d, 1, expirations)
		e.logs(d, `"dry run: would delete","resource":"jobs.batch","namespace":"default","name":"due"`)
		e.patch(all[0], `{"metadata": {"labels": {"edited": "%d"}}}`, d.PID())
		e.exceeds(d, 0, "ttlgc_oldest_due_seconds")
		later := e.create(workload.Job("later").At(time.Now()).TTL("2s"))
		e.reaches(d, 2, expirations)
		e.remove(later)
		e.untouched(all...)
		if writes := e.requests(func(r cluster.Request) bool { return r.Method != http.MethodGet && !isStatus(r) }); len(writes) > 0 {
			e.t.Errorf("wrote: %+v", writes)
		}
	}
	e.run("by flag", func(e *env) { check(e, e.daemon("--dry-run")) })
	e.run("by config, until that changes", func(e *env) {
		e.configure("dryRun: true")
		check(e, e.daemon())
		e.configure("dryRun: false")
		e.gone(all[0])
		e.warnings(all[1], "InvalidTTL")
	})
}
