package faults

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// In these tests the daemon is misled, by a proxy that misbehaves or by a restore of etcd.

func TestSilentWatches(t *testing.T) {
	e := harness.New(t)
	const keepOne = "rules: [{resources: [jobs], selector: app, ttl: 5m, keepLast: 1}]"
	e.Configure(keepOne)
	var silent atomic.Bool
	e.Proxy.Intercept(cluster.SilenceWatches(silent.Load))
	e.Namespace("paused", "")
	d := e.Daemon()

	// Each is due only after the watches have gone silent.
	soon := time.Now().Add(8 * time.Second)
	newest := e.Create(workload.Job("newest").Label("app", "a").At(soon))
	last := e.Create(workload.Job("last").Label("app", "a").At(soon.Add(-5 * time.Minute)))
	stopped := e.Create(workload.Job("stopped").In("paused").At(soon).TTL("6s"))
	d.Reaches(2, harness.Objects, "state=scheduled")
	d.Reaches(1, harness.Objects, "reason=keep-last")
	silent.Store(true)

	e.Run("keepLast spares the last member", func() {
		e.Remove(newest)
		e.Eventually("its time has come", func() bool {
			return d.Metric(harness.Expirations) > 0 && d.Metric(harness.Objects, "state=due") == 0
		})
		e.Untouched(last)
	})
	e.Proxy.Intercept(cluster.SilenceWatches(silent.Load))
	e.Annotate(harness.ConfigMap(), "hold", "stop")
	d.Reaches(1, "ttlgc_paused")
	e.Untouched(stopped)

	unseen := e.Create(workload.Job("unseen").TTL("0"))
	d.Reaches(0, harness.Ready, harness.OfJobs)
	e.Contains(d.Log(), "the watch has gone silent")
	e.Untouched(stopped)
	silent.Store(false)
	e.Annotate(harness.ConfigMap(), "hold", nil)
	e.Gone(stopped, unseen)
	e.Untouched(last)
}

func TestStreamingListsThatNeverEnd(t *testing.T) {
	e := harness.New(t)
	due := []*cluster.Object{e.Create(workload.Job("cut").TTL("0")), e.Create(workload.New("Pod", "no-bookmark").TTL("0"))}
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !r.URL.Query().Has("sendInitialEvents") {
			next.ServeHTTP(w, r)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/jobs") {
			ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
			defer cancel()
			r = r.WithContext(ctx)
		}
		query := r.URL.Query() // A proxy that does not know these parameters drops them.
		query.Del("sendInitialEvents")
		query.Del("resourceVersionMatch")
		query.Del("allowWatchBookmarks")
		r.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, r)
	})
	d := e.Spawn(nil, cluster.ConfigMapFlag)
	e.Gone(due...)
	e.Eventually("the lists of Jobs and Pods are each given up once", func() bool {
		return strings.Count(d.Log(), "a streaming list did not end") == 2
	})
}

func TestRepliesThatAreNotTheObject(t *testing.T) {
	e := harness.New(t)
	d := e.Daemon()
	for i, body := range []string{"<html>Please log in</html>", `{"status": "maintenance"}`, ""} {
		for _, target := range []string{"GET /jobs/", "DELETE /jobs/", "GET /api/v1/namespaces/default"} {
			e.Run(target+" "+body, func() {
				method, path, _ := strings.Cut(target, " ")
				e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if r.Method == method && strings.Contains(r.URL.Path, path) {
						_, _ = fmt.Fprint(w, body)
					} else {
						next.ServeHTTP(w, r)
					}
				})
				failed, deleted := d.Metric(harness.Failures), d.Metric(harness.Deletions)
				job := e.Create(workload.Job(fmt.Sprint("job-", i, "-", len(target))).At(time.Now()).TTL("2s"))
				d.Exceeds(failed, harness.Failures)
				e.Untouched(job)
				e.Equal(deleted, d.Metric(harness.Deletions))
				e.Proxy.Intercept(nil)
				e.Gone(job)
				d.Reaches(deleted+1, harness.Deletions)
			})
		}
	}
	e.Run("to discovery", func() {
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if (cluster.Request{Path: r.URL.Path}).IsDiscovery() {
				_, _ = fmt.Fprint(w, `{"status": "maintenance"}`)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		d.Logs("API discovery failed")
		e.Canary("Job")
	})
}

func TestAnEtcdRestore(t *testing.T) {
	e := harness.New(t)
	e.KubeGC.Kill()
	e.Configure("propagation: Background")
	// Its finalizer keeps it terminating, so that the daemon still has it when it comes back.
	returning := e.Create(workload.Job("returning").TTL("0").Finalizer("example.com/look"))
	backup, err := e.Cluster.BackUp(e.Ctx)
	e.Must(err)

	// This daemon bypasses the proxy, which would turn a refused connection into a 502.
	direct, err := e.Cluster.SpawnDaemon(e.AsDaemon, nil, cluster.ConfigMapFlag)
	e.Must(err)
	d := e.Adopt(direct)
	e.Terminating(returning)
	e.CreateMany(100, workload.Job("lost").TTL("1d"))
	e.Annotate(harness.ConfigMap(), "other", "a write that the restore undoes")
	d.Reaches(100, harness.Objects, "state=scheduled")

	e.Must(e.Cluster.Restore(e.Ctx, backup))
	e.Gone(e.Create(workload.Job("after-the-restore").TTL("0")))
	e.Terminating(returning)
	d.Reaches(0, harness.Objects, "state=scheduled")
	e.Annotate(harness.ConfigMap(), "hold", "stop")
	d.Reaches(1, "ttlgc_paused")
}
