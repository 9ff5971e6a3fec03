package faults

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// These tests have one namespace in trouble, and another that must not notice.
// They count requests and compare orders, since time is the benchmark's business.

// hang holds the matching requests until the test ends, and returns how many have been held so far.
func hang(e *harness.Env, matches func(*http.Request) bool) (started, waiting func() int) {
	var mu sync.Mutex
	var all, ended int
	count := func(counter *int) {
		mu.Lock()
		defer mu.Unlock()
		*counter++
	}
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !matches(r) {
			next.ServeHTTP(w, r)
			return
		}
		count(&all)
		defer count(&ended)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	read := func(value func() int) func() int {
		return func() int {
			mu.Lock()
			defer mu.Unlock()
			return value()
		}
	}
	return read(func() int { return all }), read(func() int { return all - ended })
}

func inNamespace(method, prefix string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.Method == method && strings.Contains(r.URL.Path, "/namespaces/"+prefix)
	}
}

func TestStuckCascadesSlowOnlyTheirNamespace(t *testing.T) {
	e := harness.New(t)
	e.Configure("maxTerminating: 4\nrules: [{resources: [jobs], selector: background, propagation: Background}]")
	for i := range 3 {
		namespace := e.Namespace(fmt.Sprint("stuck-", i), "").GetName()
		for _, job := range e.CreateMany(12, workload.Job("job").In(namespace).TTL("0")) {
			e.CreateObject(workload.Parse(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap,
				metadata: {namespace: %s, name: %s, finalizers: [example.com/in-use],
				ownerReferences: [{apiVersion: batch/v1, kind: Job, name: %[2]s, uid: %s, blockOwnerDeletion: true}]}}`,
				namespace, job.GetName(), job.GetUID())))
		}
	}
	d := e.Daemon()
	d.Exceeds(11, harness.Deletions) // The cap is three times maxTerminating.
	d.Logs(`"foreground deletes are slowed`)

	// From now on each stuck namespace gets one try in 30 s. The others must not wait for those.
	before := d.Metric(harness.Objects, "state=terminating")
	e.Gone(e.CreateMany(10, workload.Job("healthy").TTL("0"))...)
	e.Gone(e.CreateMany(10, workload.Job("background").In("stuck-0").Label("background", "").TTL("0"))...)
	e.Eventually("no more than a few further cascades have begun", func() bool {
		return d.Metric(harness.Objects, "state=terminating") <= before+3
	})
}

func TestAHeavyOwnerBehindAHangingWebhook(t *testing.T) {
	e := harness.New(t, "Workflow")
	e.Configure("maxTerminating: 2")
	e.Namespace("slow", "")
	heavy := e.Create(workload.Job("heavy").In("slow"))
	e.CreateMany(12, workload.New("Pod", "pod").In("slow").OwnedBy(heavy))
	started, waiting := hang(e, inNamespace(http.MethodDelete, "slow"))
	d := e.Daemon()
	e.Annotate(heavy, "ttl", "0")
	e.Eventually("its delete hangs", func() bool { return waiting() == 1 })
	e.Gone(e.Create(workload.New("Workflow", "other-kind").TTL("0")))
	if started() != 1 || d.Metric(harness.Failures) != 0 {
		t.Error("another kind had to wait until the request timed out")
	}
}

func TestParkingGoesSoonestFirst(t *testing.T) {
	e := harness.New(t)
	team := e.Namespace("team", "")
	e.CreateMany(60, workload.Job("later").In("team").NativeTTL(7*86400))
	e.CreateMany(5, workload.Job("soon").In("team").NativeTTL(86400))
	e.Contains(e.Kubectl("ttl hold namespace/team --reason audit").ErrOut, "65 objects", "until the ttlgc daemon has parked", "in 22h")
	e.Contains(e.Kubectl("ttl list -n team").ErrOut, "65 objects", "until the ttlgc daemon has parked")
	e.Annotate(team, "hold", nil)
	d := e.Daemon()

	e.Run("under a Namespace's hold", func() {
		e.Annotate(team, "hold", "audit")
		e.Eventually("all are parked", func() bool { return strings.Count(d.Log(), `"action":"park"`) == 65 })
		e.Equal("", e.Kubectl("ttl list -n team").ErrOut)
		patches := e.Proxy.Matching(func(r cluster.Request) bool { return r.Method == http.MethodPatch && !r.IsStatusReport() })
		if late := slices.IndexFunc(patches[20:], func(r cluster.Request) bool { return strings.Contains(r.Path, "/soon-") }); late >= 0 {
			e.T.Errorf("%s was parked in place %d", patches[20+late].Path, 20+late)
		}
	})
	e.Run("past namespaces whose webhooks hang", func() {
		started, waiting := hang(e, inNamespace(http.MethodPatch, "slow-"))
		for i := range 3 {
			e.CreateMany(4, workload.Job("job").In(e.Namespace(fmt.Sprint("slow-", i), "").GetName()).NativeTTL(86400).TTL("7d"))
		}
		e.Eventually("patches hang", func() bool { return waiting() >= 4 })
		e.Parked(e.Create(workload.Job("elsewhere").NativeTTL(86400).TTL("7d")))
		if started() != waiting() {
			e.T.Error("it had to wait until a request timed out")
		}
	})
}

func TestAFloodOfRefusals(t *testing.T) {
	e := harness.New(t)
	e.Namespace("locked", "")
	e.Namespace("noisy", "")
	locked := e.CreateMany(100, workload.Job("job").In("locked").TTL("0"))
	e.CreateMany(200, workload.Job("job").In("noisy").TTL("soon"))
	e.Proxy.Refuse(http.StatusForbidden, inNamespace(http.MethodDelete, "locked"))
	d := e.Daemon()

	e.Warnings(e.Create(workload.Job("quiet").TTL("soon")), "InvalidTTL")
	if sent := len(e.Proxy.Matching(func(r cluster.Request) bool { return strings.HasSuffix(r.Path, "/noisy/events") })); sent >= 200 {
		t.Errorf("its Event came after all %d of another namespace's", sent)
	}
	d.Exceeds(4, harness.Failures, "code=403")
	e.Gone(e.Create(workload.Job("elsewhere").At(time.Now()).TTL("3s")))
	if refused := d.Metric(harness.Failures, "code=403"); refused >= len(locked)/2 {
		t.Errorf("%d deletes were refused: the namespace does not back off", refused)
	}
	e.Proxy.Intercept(nil)
	e.Gone(locked...)
}
