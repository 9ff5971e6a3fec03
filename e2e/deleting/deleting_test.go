package deleting

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// removalRevision starts watching an object, and returns the function that says at which revision it went.
func removalRevision(e *harness.Env, obj *cluster.Object) func() int {
	e.T.Helper()
	watcher, err := e.Cluster.For(obj).Watch(e.Ctx,
		metav1.ListOptions{FieldSelector: "metadata.name=" + obj.GetName(), ResourceVersion: obj.GetResourceVersion()})
	e.Must(err)
	return func() int {
		defer watcher.Stop()
		e.Gone(obj)
		for event := range watcher.ResultChan() {
			if event.Type == watch.Deleted {
				revision, err := strconv.Atoi(event.Object.(*cluster.Object).GetResourceVersion())
				e.Must(err)
				return revision
			}
		}
		e.T.Fatal("the watch ended")
		return 0
	}
}

func TestDependents(t *testing.T) {
	e := harness.New(t)
	d := e.Daemon()
	pod := func(name string, owners ...*cluster.Object) *cluster.Object {
		return e.Create(workload.New("Pod", name).OwnedBy(owners...))
	}
	deletedByDaemon := func(obj *cluster.Object) bool {
		return len(e.Proxy.Matching(func(r cluster.Request) bool {
			return r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/pods/"+obj.GetName())
		})) > 0
	}

	e.Run("a Job's Pods go with it, and first", func() {
		job, other := e.Create(workload.Job("job")), e.Create(workload.Job("other"))
		finished, shared := pod("finished", job), pod("shared", job, other)
		running := e.Create(workload.New("Pod", "running").State("running").OwnedBy(job))
		d.Reaches(2, harness.Objects, "resource=pods", "reason=child")
		revisions := []func() int{removalRevision(e, job), removalRevision(e, finished), removalRevision(e, running)}
		e.Annotate(job, "ttl", "0")
		if owner, first, second := revisions[0](), revisions[1](), revisions[2](); first > owner || second > owner {
			e.T.Errorf("the Job went at revision %d, its Pods at %d and %d", owner, first, second)
		}
		e.Untouched(shared, other)
		if deletedByDaemon(running) || deletedByDaemon(shared) {
			e.T.Error("the daemon swept a Pod that is not plainly the Job's finished own")
		}
		d.Reaches(1, harness.Deletions)
		d.Reaches(1, "ttlgc_removal_duration_seconds")
		d.Reaches(1, "ttlgc_deletion_delay_seconds")
		e.Contains(d.Log(), `"msg":"deleted","resource":"jobs.batch","namespace":"default","name":"job"`,
			`"source":"object"`, `"propagation":"Foreground"`)
		e.Remove(shared)
	})

	e.KubeGC.Kill() // From here on, a Pod that goes was swept.
	e.Run("another controller's finalizer keeps the Pods until it is done", func() {
		job := e.Create(workload.Job("finalized").Finalizer("example.com/archive"))
		needed := pod("needed", job)
		d.Reaches(1, harness.Objects, "resource=pods", "reason=child")
		e.Annotate(job, "ttl", "0")
		e.Terminating(job)
		d.Reaches(1, harness.Objects, harness.OfJobs, "state=terminating")
		d.Exceeds(1, "ttlgc_oldest_terminating_seconds")
		if finalizers := e.Get(job).GetFinalizers(); len(finalizers) != 1 {
			e.T.Errorf("finalizers: %v", finalizers)
		}
		e.Untouched(needed)
		e.Patch(job, `{"metadata": {"finalizers": null}}`)
		e.Gone(job, needed)
		d.Reaches(2, harness.Deletions)
	})
	e.Run("in the background", func() {
		e.Configure("propagation: Background")
		d.Logs("config reloaded")
		job := e.Create(workload.Job("background"))
		swept := pod("swept", job)
		d.Reaches(1, harness.Objects, "resource=pods", "reason=child")
		e.Annotate(job, "ttl", "0")
		e.Gone(job, swept)
	})
}

func TestAnnotationsAndGuards(t *testing.T) {
	e := harness.New(t, "Workflow", "PipelineRun", "TaskRun", "JobSet")
	d := e.Daemon("--log-level=debug") // It runs with no config.

	e.Run("kubectl annotate shortens, extends and cancels", func() {
		e.Annotate(e.Namespace("edits", ""), "hold", "so that no edit comes too late")
		due := func(name, ttl string) *cluster.Object { return e.Create(workload.Job(name).In("edits").TTL(ttl)) }
		shortened, extended, cancelled, never := due("shortened", "1d"), due("extended", "0"), due("cancelled", "0"), due("never", "0")
		e.Kubectl("-n edits annotate --overwrite job shortened ttlgc.dev/ttl=30m")
		e.Kubectl("-n edits annotate --overwrite job extended ttlgc.dev/ttl=2h")
		e.Kubectl("-n edits annotate job cancelled ttlgc.dev/ttl-")
		e.Kubectl("-n edits annotate --overwrite job never ttlgc.dev/ttl=never")
		e.Kubectl("annotate namespace edits ttlgc.dev/hold-")
		e.Gone(shortened)
		d.Reaches(1, harness.Objects, "state=scheduled")
		d.Reaches(1, harness.Objects, "reason=no-ttl")
		d.Reaches(1, harness.Objects, "reason=never")
		e.Untouched(extended, cancelled, never)
	})
	e.Run("the kinds' own fields", func() {
		later := e.Create(workload.Job("later").NativeTTL(7200))
		e.Gone(e.Create(workload.Job("native").NativeTTL(60)),
			e.Create(workload.New("Workflow", "native").With("spec: {ttlStrategy: {secondsAfterSuccess: 1}}")))
		d.Reaches(2, harness.Deletions, "source=spec")
		e.Untouched(later)
	})
	e.Run("a finish time in the future waits", func() {
		tomorrow := e.Create(workload.Job("tomorrow").At(time.Now().Add(24 * time.Hour)).TTL("0"))
		end := time.Now().Add(3 * time.Second).Truncate(time.Second)
		e.Gone(e.Create(workload.Job("soon").At(end).TTL("0")))
		if early := time.Until(end); early > 0 {
			e.T.Errorf("deleted %s before it finished", early)
		}
		e.Untouched(tomorrow)
	})
	e.Run("guards", func() {
		pipeline := e.Create(workload.New("PipelineRun", "pipeline").State("running").TTL("0"))
		flow := e.CreateObject(workload.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: flow, namespace: default}}"))
		due := func(name string) workload.Builder { return workload.Job(name).TTL("0") }
		guarded := map[string][]*cluster.Object{
			"child": {e.Create(workload.New("TaskRun", "inherited").TTL("0").OwnedBy(pipeline))},
			"replica": {
				e.Create(workload.New("Workflow", "propagated").TTL("0").Label("karmada.io/managed",
					"true").Annotate("resourcetemplate.karmada.io/uid", "u")),
				e.Create(due("worker-copy").Label("kueue.x-k8s.io/multikueue-origin", "manager")),
			},
			"gate":  {e.Create(due("orphaning").Finalizer("orphan"))},
			"owned": {e.Create(due("owned").OwnedBy(flow))},
			"gitops": {
				e.Create(due("argo").Annotate("argocd.argoproj.io/tracking-id", "app:batch/Job:default/argo")),
				e.Create(due("flux").Label("kustomize.toolkit.fluxcd.io/name", "apps")),
			},
		}
		e.Gone(e.Create(due("scheduled").OwnedBy(e.CronJob())),
			e.Create(due("hook").Label("helm.toolkit.fluxcd.io/name", "x").Annotate("helm.sh/hook", "test")))
		for reason, kept := range guarded {
			d.Reaches(len(kept), harness.Objects, "reason="+reason)
			e.Untouched(kept...)
			for _, obj := range kept {
				if reason == "owned" || reason == "gitops" {
					e.Contains(e.Warnings(obj, "TTLGuarded")[0].Message, "ttlgc.dev/ignore-guards="+reason)
				}
				e.Annotate(obj, "ignore-guards", "owned,gitops")
			}
		}
		e.Gone(append(guarded["owned"], guarded["gitops"]...)...)
		e.Spared(append(guarded["replica"], guarded["child"][0], guarded["gate"][0])...)
	})
	e.Run("a bad value raises one Event, and a restart collects what came due", func() {
		bad := e.Create(workload.New("Workflow", "bad").TTL("1 month").With("spec: {ttlStrategy: {secondsAfterCompletion: 0}}"))
		e.Contains(e.Warnings(bad, "InvalidTTL")[0].Message, `"1 month"`, "months vary in length")
		e.Warnings(bad, "OverrideIneffective")
		e.Patch(bad, `{"metadata": {"labels": {"edited": "yes"}}}`)
		d.Terminate()
		if status := d.ExitCode(); status != 0 || !strings.Contains(d.Log(), `"msg":"stopped"`) {
			e.T.Errorf("exit status %d after SIGTERM", status)
		}
		meanwhile := e.Create(workload.Job("meanwhile").TTL("1m"))
		e.Daemon()
		e.Gone(meanwhile)
		e.Warnings(e.Create(workload.Job("also-bad").TTL("-5m")), "InvalidTTL") // Events go out in order.
		if events := e.Warnings(bad, "InvalidTTL"); len(events) != 1 || events[0].Count != 1 {
			e.T.Errorf("events: %+v", events)
		}
		e.Untouched(bad)
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	e := harness.New(t)
	all := []*cluster.Object{
		e.Create(workload.Job("due").TTL("0")), e.Create(workload.Job("bad").TTL("x")),
		e.Create(workload.Job("would-park").TTL("1d").NativeTTL(5)),
	}
	check := func(d *harness.Daemon) {
		d.Reaches(1, "ttlgc_dry_run")
		d.Reaches(1, harness.Expirations)
		d.Logs(`"dry run: would delete","resource":"jobs.batch","namespace":"default","name":"due"`)
		e.Patch(all[0], `{"metadata": {"labels": {"edited": "%d"}}}`, d.PID())
		d.Exceeds(0, "ttlgc_oldest_due_seconds")
		later := e.Create(workload.Job("later").At(time.Now()).TTL("2s"))
		d.Reaches(2, harness.Expirations)
		e.Remove(later)
		e.Untouched(all...)
		writes := e.Proxy.Matching(func(r cluster.Request) bool { return r.Method != http.MethodGet && !r.IsStatusReport() })
		if len(writes) > 0 {
			e.T.Errorf("wrote: %+v", writes)
		}
	}
	e.Run("by flag", func() { check(e.Daemon("--dry-run")) })
	e.Run("by config, until that changes", func() {
		e.Configure("dryRun: true")
		check(e.Daemon())
		e.Configure("dryRun: false")
		e.Gone(all[0])
		e.Warnings(all[1], "InvalidTTL")
	})
}
