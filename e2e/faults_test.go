package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func isDelete(r *http.Request) bool { return r.Method == http.MethodDelete }

func TestFaultsOfTheAPI(t *testing.T) {
	e := newEnv(t)
	notDue := []*object{e.create(workload.Job("tomorrow").TTL("1d")), e.create(workload.Job("running").State("running").TTL("0"))}
	d := e.daemon()
	due := func(e *env, name string) []*object { return e.createMany(3, workload.Job(name).TTL("0")) }
	syncs := func() int { return strings.Count(d.Log(), `"synced","resource":"jobs.batch"`) }

	e.run("500 to everything", func(e *env) {
		e.refuse(http.StatusInternalServerError, func(*http.Request) bool { return true })
		jobs := due(e, "errors")
		e.exceeds(d, 5, failures, "code=500")
		e.proxy.CutWatches()
		e.reaches(d, 0, ready, ofJobs)
		e.reaches(d, 1, "ttlgc_paused") // the stop button cannot be seen
		if !cluster.Healthy(e.ctx, d.URL+"/healthz") {
			e.t.Error("liveness depends on the API server")
		}
		e.untouched(jobs...)
		e.proxy.Intercept(nil)
		e.gone(jobs...)
	})
	e.run("429 with Retry-After", func(e *env) {
		var mu sync.Mutex
		var attempts []time.Time
		e.refuse(http.StatusTooManyRequests, func(r *http.Request) bool {
			mu.Lock()
			defer mu.Unlock()
			if isDelete(r) {
				attempts = append(attempts, time.Now())
			}
			return isDelete(r) && len(attempts) <= 2
		})
		e.gone(e.create(workload.Job("throttled").TTL("0")))
		e.reaches(d, 2, failures, "code=429")
		mu.Lock()
		defer mu.Unlock()
		if gap := attempts[1].Sub(attempts[0]); gap < 2*time.Second {
			e.t.Errorf("came back after %s, and was asked to wait 2s", gap)
		}
	})
	e.run("410 on every watch", func(e *env) {
		before := syncs()
		extended := e.create(workload.Job("extended").At(time.Now()).TTL("1h"))
		vanished := e.create(workload.Job("vanished").TTL("1d"))
		e.reaches(d, 3, objects, "state=scheduled")
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if cluster.IsWatch(r) {
				_, _ = fmt.Fprintf(w, `{"type": "ERROR", "object": %s}`, statusJSON(http.StatusGone))
			} else {
				next.ServeHTTP(w, r)
			}
		})
		e.proxy.CutWatches()
		e.reaches(d, 0, ready, ofJobs)
		e.annotate(extended, "ttl", "never")
		e.remove(vanished)
		jobs := due(e, "in-the-gap")
		e.proxy.Intercept(nil)
		e.gone(jobs...)
		e.reaches(d, 1, objects, "state=scheduled")
		e.untouched(extended)
		if syncs() == before {
			e.t.Error("did not list again")
		}
	})
	e.run("a DELETE whose reply is lost", func(e *env) {
		var sent atomic.Int32
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !isDelete(r) || !strings.HasSuffix(r.URL.Path, "/lost") {
				next.ServeHTTP(w, r)
				return
			}
			sent.Add(1)
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		})
		job := e.create(workload.Job("lost").TTL("0").Finalizer("example.com/look"))
		e.terminating(job)
		e.logs(d, "delete not confirmed")
		e.canary()
		if sent.Load() != 1 {
			e.t.Errorf("a terminating Job was deleted %d times", sent.Load())
		}
	})
	e.run("requests that hang", func(e *env) {
		var hung sync.Map
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/hangs-on-"+strings.ToLower(r.Method)) {
				if _, again := hung.LoadOrStore(r.Method, true); !again {
					<-r.Context().Done()
					return
				}
			}
			next.ServeHTTP(w, r)
		})
		jobs := []*object{e.create(workload.Job("hangs-on-get").TTL("0")), e.create(workload.Job("hangs-on-delete").TTL("0"))}
		e.canary()
		e.gone(jobs...)
		e.reaches(d, 2, failures, "code=timeout")
	})
	e.run("the API server restarts", func(e *env) {
		jobs := e.createMany(3, workload.Job("during-the-restart").At(time.Now()).TTL("3s"))
		e.KillAPIServer()
		e.reaches(d, 0, ready, ofJobs)
		e.must(e.StartAPIServer(e.ctx))
		e.gone(append(jobs, due(e, "after-the-restart")...)...)
	})
	e.untouched(notDue...)

	// SIGTERM ends it even while a DELETE hangs.
	e.holdRequest(http.MethodDelete, workload.Job("at-shutdown").TTL("0"), func(*object) {
		d.Terminate()
		if status := d.ExitCode(); status != 0 {
			t.Errorf("exit status %d", status)
		}
	})
}

func TestRefusals(t *testing.T) {
	e := newEnv(t)
	d := e.daemon()

	e.run("a right is revoked and granted again", func(e *env) {
		role := e.get(workload.Parse("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ttlgc}}"))
		e.patch(role, `{"rules": [{"apiGroups": [""], "resources": ["namespaces", "pods"], "verbs": ["get", "list", "watch", "delete"]}]}`)
		e.eventually("the right is gone", func() bool {
			return e.try("auth can-i get jobs.batch --as=system:serviceaccount:ttlgc-system:ttlgc").status == 1
		})
		seen := e.create(workload.Job("seen").TTL("0"))
		e.exceeds(d, 0, failures, "code=403")
		e.proxy.CutWatches()
		e.reaches(d, 0, ready, ofJobs)
		unseen := e.create(workload.Job("unseen").TTL("0"))
		e.gone(e.create(workload.New("Pod", "other-kind").TTL("0")))
		e.untouched(seen, unseen)
		role.SetResourceVersion("")
		_, err := e.For(role).Update(e.ctx, role, metav1.UpdateOptions{})
		e.must(err)
		e.gone(seen, unseen)
	})
	e.run("admission refuses deletes in one namespace", func(e *env) {
		e.namespace("locked", "")
		const head = "apiVersion: admissionregistration.k8s.io/v1\nmetadata: {name: lock}\nkind: ValidatingAdmissionPolicy"
		e.createObject(workload.Parse(head + `
spec:
  matchConstraints: {resourceRules: [{apiGroups: [batch], apiVersions: [v1], operations: [DELETE], resources: [jobs]}]}
  validations: [{expression: "request.namespace != 'locked'", message: this namespace is locked}]`))
		binding := e.createObject(workload.Parse(head + "Binding\nspec: {policyName: lock, validationActions: [Deny]}"))
		locked := e.create(workload.Job("locked").In("locked"))
		e.eventually("the policy is in force", func() bool { return e.try("-n locked delete job locked --dry-run=server").status == 1 })
		started := time.Now()
		e.annotate(locked, "ttl", "0")
		e.exceeds(d, 4, failures, "code=422")
		if took := time.Since(started); took < 3*time.Second { // 0.25 + 0.5 + 1 + 2
			e.t.Errorf("five attempts in %s: they do not back off", took)
		}
		e.canary()
		if events := e.warnings(locked, "DeleteRefused"); len(events) != 1 ||
			!strings.Contains(events[0].Message, "this namespace is locked") {
			e.t.Errorf("events: %+v", events)
		}
		e.remove(binding)
		e.gone(locked)
	})
}

func TestOneNamespaceThatHangsDoesNotTakeEveryWorker(t *testing.T) {
	e := newEnv(t)
	e.namespace("slow", "")
	backlog := e.createMany(30, workload.Job("backlog").In("slow").TTL("0"))
	var hanging atomic.Int32
	recovered := make(chan struct{})
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) && strings.Contains(r.URL.Path, "/namespaces/slow/") {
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
	e.daemon()
	e.eventually("deletes hang", func() bool { return hanging.Load() >= 2 })
	e.gone(e.createMany(10, workload.Job("elsewhere").TTL("0"))...)
	if workers := hanging.Load(); workers > 4 { // two, and two that may just have timed out
		t.Errorf("the namespace holds %d workers", workers)
	}
	close(recovered)
	e.gone(backlog...)
}

func TestStuckCascades(t *testing.T) {
	e := newEnv(t)
	e.configure("maxTerminating: 4")
	d := e.daemon()

	e.run("more stuck on a finalizer than maxTerminating", func(e *env) {
		stuck := e.createMany(20, workload.Job("stuck").TTL("0").Finalizer("example.com/never"))
		e.canary()
		e.terminating(stuck...)
		for _, job := range stuck {
			e.patch(job, `{"metadata": {"finalizers": null}}`)
		}
		e.reaches(d, 0, objects)
	})
	e.run("the collector is down, or has not noticed a new CRD", func(e *env) {
		e.collector.Kill()
		e.must(e.InstallCRDs(e.ctx, workload.KindOf("Workflow").SmallCRD()))
		const ofWorkflows = "resource=workflows.argoproj.io"
		backlog := e.createMany(30, workload.New("Workflow", "backlog").TTL("0"))
		e.exceeds(d, 11, deletions, ofWorkflows) // the cap is three times maxTerminating
		// Another kind still gets its turn, and meanwhile the capped one sends no more than a probe.
		first := e.createMany(5, workload.Job("other-kind").TTL("0"))
		e.terminating(first...)
		if sent := e.metric(d, deletions, ofWorkflows); sent > 13 {
			e.t.Errorf("%d Workflows are terminating", sent)
		}
		e.startCollector()
		e.gone(append(backlog, first...)...)
	})
}

func TestNothingIsLeftBehind(t *testing.T) {
	e := newEnv(t)
	d := e.daemon()
	footprint := func() (goroutines int, series map[string]int) {
		scrape, series := e.scrape(d), map[string]int{}
		for name, family := range scrape {
			if strings.HasPrefix(name, "ttlgc_") || strings.HasPrefix(name, "workqueue_") {
				series[name] = len(family.GetMetric())
			}
		}
		return int(scrape.Sum("go_goroutines")), series
	}
	e.canary()
	goroutines, series := footprint()

	crd := workload.KindOf("Workflow").SmallCRD()
	for round := range 20 {
		// Any reload starts a discovery at once, which saves waiting for the next.
		e.must(e.InstallCRDs(e.ctx, crd))
		e.configure(fmt.Sprint("# created ", round))
		e.create(workload.New("Workflow", "waiting").TTL("1d"))
		e.reaches(d, 1, objects, "state=scheduled")
		e.remove(crd)
		e.eventually("the CRD is gone", func() bool {
			return e.try("get --raw /apis/argoproj.io/v1alpha1").status == 1 && e.try("get crd", crd.GetName()).status == 1
		})
		e.configure(fmt.Sprint("# deleted ", round))
		e.eventually("the kind is dropped", func() bool { return strings.Count(d.Log(), "stopped watching") > round })
	}

	// Objects that others delete leave the queue, be they waiting or due.
	e.configure("maxDeletesPerSecond: 0.001")
	jobs := append(e.createMany(10, workload.Job("waiting").TTL("1d")), e.createMany(10, workload.Job("due").TTL("0"))...)
	e.reaches(d, 10, objects, "state=scheduled")
	e.exceeds(d, 7, "workqueue_depth")
	for _, job := range jobs {
		// The daemon may have deleted it already.
		_ = e.For(job).Delete(e.ctx, job.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	e.reaches(d, 0, objects)
	e.reaches(d, 0, "workqueue_depth")
	e.configure("")
	e.eventually(fmt.Sprintf("the daemon is back to %d goroutines and the series %v", goroutines, series), func() bool {
		nowGoroutines, nowSeries := footprint()
		return nowGoroutines <= goroutines+2 && maps.Equal(nowSeries, series)
	})

	// This cluster has never had a Pod or a CronJob, and that is no sign of a silent watch.
	e.equal(false, strings.Contains(d.Log(), "gone silent"))

	// With nothing due, it only watches and discovers.
	e.create(workload.Job("idle").TTL("1d"))
	before := len(e.proxy.Requests())
	e.eventually("two rounds of discovery", func() bool { return len(e.proxy.Requests()) >= before+6 })
	for _, r := range e.proxy.Requests()[before:] {
		if !r.Query.Has("watch") && !r.IsDiscovery() && !isStatus(r) {
			t.Errorf("while idle: %+v", r)
		}
	}
}

func TestThePagedPath(t *testing.T) {
	e := newEnv(t, "Workflow")
	e.createMany(520, workload.New("Workflow", "a-waiting").TTL("1d"))
	e.createMany(520, workload.Job("a-waiting").State("running").NativeTTL(5).With("status: null"))
	last := []*object{e.create(workload.New("Workflow", "z").TTL("0")), e.create(workload.Job("z").TTL("0"))}
	d := e.spawn([]string{cluster.PagedLists})
	e.gone(last...)
	e.reaches(d, 520, objects, "state=scheduled")
	if pages := e.requests(func(r cluster.Request) bool { return r.Query.Has("continue") && r.Query.Has("limit") }); len(pages) < 2 {
		t.Errorf("second pages: %+v", pages)
	}
}
