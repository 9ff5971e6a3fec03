package faults

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestFaultsOfTheAPI(t *testing.T) {
	e := harness.New(t)
	notDue := []*cluster.Object{e.Create(workload.Job("tomorrow").TTL("1d")), e.Create(workload.Job("running").State("running").TTL("0"))}
	d := e.Daemon()
	due := func(name string) []*cluster.Object { return e.CreateMany(3, workload.Job(name).TTL("0")) }
	syncs := func() int { return strings.Count(d.Log(), `"synced","resource":"jobs.batch"`) }

	e.Run("500 to everything", func() {
		e.Proxy.Refuse(http.StatusInternalServerError, func(*http.Request) bool { return true })
		jobs := due("errors")
		d.Exceeds(5, harness.Failures, "code=500")
		e.Proxy.CutWatches()
		d.Reaches(0, harness.Ready, harness.OfJobs)
		d.Reaches(1, "ttlgc_paused") // The daemon cannot see the stop button.
		if !cluster.Healthy(e.Ctx, d.URL+"/healthz") {
			e.T.Error("liveness depends on the API server")
		}
		e.Untouched(jobs...)
		e.Proxy.Intercept(nil)
		e.Gone(jobs...)
	})
	e.Run("429 with Retry-After", func() {
		var mu sync.Mutex
		var attempts []time.Time
		e.Proxy.Refuse(http.StatusTooManyRequests, func(r *http.Request) bool {
			mu.Lock()
			defer mu.Unlock()
			if cluster.IsDelete(r) {
				attempts = append(attempts, time.Now())
			}
			return cluster.IsDelete(r) && len(attempts) <= 2
		})
		e.Gone(e.Create(workload.Job("throttled").TTL("0")))
		d.Reaches(2, harness.Failures, "code=429")
		mu.Lock()
		defer mu.Unlock()
		if gap := attempts[1].Sub(attempts[0]); gap < 2*time.Second {
			e.T.Errorf("came back after %s, and was asked to wait 2s", gap)
		}
	})
	e.Run("410 on every watch", func() {
		before := syncs()
		extended := e.Create(workload.Job("extended").At(time.Now()).TTL("1h"))
		vanished := e.Create(workload.Job("vanished").TTL("1d"))
		d.Reaches(3, harness.Objects, "state=scheduled")
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if cluster.IsWatch(r) {
				_, _ = fmt.Fprintf(w, `{"type": "ERROR", "object": %s}`, cluster.StatusJSON(http.StatusGone))
			} else {
				next.ServeHTTP(w, r)
			}
		})
		e.Proxy.CutWatches()
		d.Reaches(0, harness.Ready, harness.OfJobs)
		e.Annotate(extended, "ttl", "never")
		e.Remove(vanished)
		jobs := due("in-the-gap")
		e.Proxy.Intercept(nil)
		e.Gone(jobs...)
		d.Reaches(1, harness.Objects, "state=scheduled")
		e.Untouched(extended)
		if syncs() == before {
			e.T.Error("did not list again")
		}
	})
	e.Run("a DELETE whose reply is lost", func() {
		var sent atomic.Int32
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !cluster.IsDelete(r) || !strings.HasSuffix(r.URL.Path, "/lost") {
				next.ServeHTTP(w, r)
				return
			}
			sent.Add(1)
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		})
		job := e.Create(workload.Job("lost").TTL("0").Finalizer("example.com/look"))
		e.Terminating(job)
		d.Logs("delete not confirmed")
		e.Canary("Job")
		if sent.Load() != 1 {
			e.T.Errorf("a terminating Job was deleted %d times", sent.Load())
		}
	})
	e.Run("requests that hang", func() {
		var hung sync.Map
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/hangs-on-"+strings.ToLower(r.Method)) {
				if _, again := hung.LoadOrStore(r.Method, true); !again {
					<-r.Context().Done()
					return
				}
			}
			next.ServeHTTP(w, r)
		})
		jobs := []*cluster.Object{e.Create(workload.Job("hangs-on-get").TTL("0")), e.Create(workload.Job("hangs-on-delete").TTL("0"))}
		e.Canary("Job")
		e.Gone(jobs...)
		d.Reaches(2, harness.Failures, "code=timeout")
	})
	e.Run("the API server restarts", func() {
		jobs := e.CreateMany(3, workload.Job("during-the-restart").At(time.Now()).TTL("3s"))
		e.Cluster.KillAPIServer()
		d.Reaches(0, harness.Ready, harness.OfJobs)
		e.Must(e.Cluster.StartAPIServer(e.Ctx))
		e.Gone(append(jobs, due("after-the-restart")...)...)
	})
	e.Untouched(notDue...)

	// SIGTERM ends it even while a DELETE hangs.
	harness.HoldRequest(e, http.MethodDelete, workload.Job("at-shutdown").TTL("0"), func(*cluster.Object) {
		d.Terminate()
		if status := d.ExitCode(); status != 0 {
			t.Errorf("exit status %d", status)
		}
	})
}

func TestRefusals(t *testing.T) {
	e := harness.New(t)
	d := e.Daemon()

	e.Run("a right is revoked and granted again", func() {
		role := e.Get(workload.Parse("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ttlgc}}"))
		e.Patch(role, `{"rules": [{"apiGroups": [""], "resources": ["namespaces", "pods"], "verbs": ["get", "list", "watch", "delete"]}]}`)
		e.Eventually("the right is gone", func() bool {
			return e.Try("auth can-i get jobs.batch --as=system:serviceaccount:ttlgc-system:ttlgc").Status == 1
		})
		seen := e.Create(workload.Job("seen").TTL("0"))
		d.Exceeds(0, harness.Failures, "code=403")
		e.Proxy.CutWatches()
		d.Reaches(0, harness.Ready, harness.OfJobs)
		unseen := e.Create(workload.Job("unseen").TTL("0"))
		e.Gone(e.Create(workload.New("Pod", "other-kind").TTL("0")))
		e.Untouched(seen, unseen)
		role.SetResourceVersion("")
		_, err := e.Cluster.For(role).Update(e.Ctx, role, metav1.UpdateOptions{})
		e.Must(err)
		e.Gone(seen, unseen)
	})
	e.Run("admission refuses deletes in one namespace", func() {
		e.Namespace("locked", "")
		const head = "apiVersion: admissionregistration.k8s.io/v1\nmetadata: {name: lock}\nkind: ValidatingAdmissionPolicy"
		e.CreateObject(workload.Parse(head + `
spec:
  matchConstraints: {resourceRules: [{apiGroups: [batch], apiVersions: [v1], operations: [DELETE], resources: [jobs]}]}
  validations: [{expression: "request.namespace != 'locked'", message: this namespace is locked}]`))
		binding := e.CreateObject(workload.Parse(head + "Binding\nspec: {policyName: lock, validationActions: [Deny]}"))
		locked := e.Create(workload.Job("locked").In("locked"))
		e.Eventually("the policy is in force", func() bool { return e.Try("-n locked delete job locked --dry-run=server").Status == 1 })
		started := time.Now()
		e.Annotate(locked, "ttl", "0")
		d.Exceeds(4, harness.Failures, "code=422")
		if took := time.Since(started); took < 3*time.Second { // The back-offs are 0.25, 0.5, 1 and 2 s.
			e.T.Errorf("five attempts in %s: they do not back off", took)
		}
		e.Canary("Job")
		if events := e.Warnings(locked, "DeleteRefused"); len(events) != 1 ||
			!strings.Contains(events[0].Message, "this namespace is locked") {
			e.T.Errorf("events: %+v", events)
		}
		e.Remove(binding)
		e.Gone(locked)
	})
}

func TestOneNamespaceThatHangsDoesNotTakeEveryWorker(t *testing.T) {
	e := harness.New(t)
	e.Namespace("slow", "")
	backlog := e.CreateMany(30, workload.Job("backlog").In("slow").TTL("0"))
	var hanging atomic.Int32
	recovered := make(chan struct{})
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if cluster.IsDelete(r) && strings.Contains(r.URL.Path, "/namespaces/slow/") {
			hanging.Add(1)
			defer hanging.Add(-1)
			select {
			case <-recovered:
			case <-r.Context().Done():
				return
			}
		}
		next.ServeHTTP(w, r)
	})
	e.Daemon()
	e.Eventually("deletes hang", func() bool { return hanging.Load() >= 2 })
	e.Gone(e.CreateMany(10, workload.Job("elsewhere").TTL("0"))...)
	if workers := hanging.Load(); workers > 4 { // It may hold two, and two more may just have timed out.
		t.Errorf("the namespace holds %d workers", workers)
	}
	close(recovered)
	e.Gone(backlog...)
}

func TestStuckCascades(t *testing.T) {
	e := harness.New(t)
	e.Configure("maxTerminating: 4")
	d := e.Daemon()

	e.Run("more stuck on a finalizer than maxTerminating", func() {
		stuck := e.CreateMany(20, workload.Job("stuck").TTL("0").Finalizer("example.com/never"))
		e.Canary("Job")
		e.Terminating(stuck...)
		d.Reaches(len(stuck), harness.Objects)
		for _, job := range stuck {
			e.Patch(job, `{"metadata": {"finalizers": null}}`)
		}
		d.Reaches(0, harness.Objects)
	})
	e.Run("the garbage collector is down, or has not noticed a new CRD", func() {
		e.KubeGC.Kill()
		e.InstallCRDs(workload.KindOf("Workflow").SmallCRD())
		const ofWorkflows = "resource=workflows.argoproj.io"
		backlog := e.CreateMany(30, workload.New("Workflow", "backlog").TTL("0"))
		d.Exceeds(11, harness.Deletions, ofWorkflows) // The cap is three times maxTerminating.
		// Another kind still gets its turn, and meanwhile the capped one sends no more than a probe.
		first := e.CreateMany(5, workload.Job("other-kind").TTL("0"))
		e.Terminating(first...)
		if sent := d.Metric(harness.Deletions, ofWorkflows); sent > 13 {
			e.T.Errorf("%d Workflows are terminating", sent)
		}
		e.StartKubeGC()
		e.Gone(append(backlog, first...)...)
	})
}

func TestNothingIsLeftBehind(t *testing.T) {
	e := harness.New(t)
	d := e.Daemon()
	footprint := func() (goroutines int, seriesCounts map[string]int) {
		scrape, seriesCounts := d.Metrics(), map[string]int{}
		for name, family := range scrape {
			if strings.HasPrefix(name, "ttlgc_") || strings.HasPrefix(name, "workqueue_") {
				seriesCounts[name] = len(family.GetMetric())
			}
		}
		return int(scrape.Sum("go_goroutines")), seriesCounts
	}
	e.Canary("Job")
	goroutines, seriesCounts := footprint()

	crd := workload.KindOf("Workflow").SmallCRD()
	for round := range 20 {
		// Any reload starts a discovery at once, which saves waiting for the next.
		e.InstallCRDs(crd)
		e.Configure(fmt.Sprint("# created ", round))
		e.Create(workload.New("Workflow", "waiting").TTL("1d"))
		d.Reaches(1, harness.Objects, "state=scheduled")
		e.Remove(crd)
		e.Eventually("the CRD is gone", func() bool {
			return e.Try("get --raw /apis/argoproj.io/v1alpha1").Status == 1 && e.Try("get crd", crd.GetName()).Status == 1
		})
		e.Configure(fmt.Sprint("# deleted ", round))
		e.Eventually("the kind is dropped", func() bool { return strings.Count(d.Log(), "stopped watching") > round })
	}

	// Objects that others delete leave the queue, be they waiting or due.
	e.Configure("maxDeletesPerSecond: 0.001")
	jobs := append(e.CreateMany(10, workload.Job("waiting").TTL("1d")), e.CreateMany(10, workload.Job("due").TTL("0"))...)
	d.Reaches(10, harness.Objects, "state=scheduled")
	d.Exceeds(7, "workqueue_depth")
	d.Exceeds(10, harness.Objects)
	inBackground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, job := range jobs {
		_ = e.Cluster.For(job).Delete(e.Ctx, job.GetName(), inBackground) // The daemon may have deleted it already.
	}
	d.Reaches(0, harness.Objects)
	d.Reaches(0, "workqueue_depth")
	e.Configure("")
	e.Eventually(fmt.Sprintf("the daemon is back to %d goroutines and the series %v", goroutines, seriesCounts), func() bool {
		nowGoroutines, nowSeries := footprint()
		return nowGoroutines <= goroutines+2 && maps.Equal(nowSeries, seriesCounts)
	})

	// This cluster has never had a Pod or a CronJob, and that is no sign of a silent watch.
	e.Equal(false, strings.Contains(d.Log(), "gone silent"))

	// With nothing due, it only watches and discovers.
	e.Create(workload.Job("idle").TTL("1d"))
	before := len(e.Proxy.Requests())
	e.Eventually("two rounds of discovery", func() bool { return len(e.Proxy.Requests()) >= before+6 })
	for _, r := range e.Proxy.Requests()[before:] {
		if !r.Query.Has("watch") && !r.IsDiscovery() && !r.IsStatusReport() {
			t.Errorf("while idle: %+v", r)
		}
	}
}

func TestThePagedPath(t *testing.T) {
	e := harness.New(t, "Workflow")
	e.CreateMany(520, workload.New("Workflow", "a-waiting").TTL("1d"))
	e.CreateMany(520, workload.Job("a-waiting").State("running").NativeTTL(5).With("status: null"))
	last := []*cluster.Object{e.Create(workload.New("Workflow", "z").TTL("0")), e.Create(workload.Job("z").TTL("0"))}
	d := e.Spawn([]string{cluster.PagedLists})
	e.Gone(last...)
	d.Reaches(520, harness.Objects, "state=scheduled")
	if pages := e.Proxy.Matching(func(r cluster.Request) bool { return r.Query.Has("continue") && r.Query.Has("limit") }); len(pages) < 2 {
		t.Errorf("second pages: %+v", pages)
	}

	// By default only Jobs and Pods are streamed. No list may accept a stale cache, as one with a resourceVersion would.
	d.Kill()
	before := len(e.Proxy.Requests())
	e.Daemon().Reaches(520, harness.Objects, "state=scheduled")
	streamed, continued := map[string]bool{}, map[string]bool{}
	for _, r := range e.Proxy.Requests()[before:] {
		switch {
		case r.Query.Has("sendInitialEvents"):
			streamed[path.Base(r.Path)] = true
		case r.Query.Has("continue"):
			continued[path.Base(r.Path)] = true
		}
		if (r.Query.Has("limit") || r.Query.Has("sendInitialEvents")) && r.Query.Get("resourceVersion") != "" {
			t.Errorf("a list that may be stale: %+v", r)
		}
	}
	e.Equal(map[string]bool{"jobs": true, "pods": true}, streamed)
	e.Equal(true, continued["workflows"])
}
