package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// These tests put something between the daemon and the truth: a proxy that misbehaves, or a restore.

func TestSilentWatches(t *testing.T) {
	e := newEnv(t)
	const keepOne = "rules: [{resources: [jobs], selector: app, ttl: 5m, keepLast: 1}]"
	e.configure(keepOne)
	var silent atomic.Bool
	e.proxy.Intercept(cluster.SilenceWatches(silent.Load))
	e.namespace("paused", "")
	d := e.daemon()

	// Each is due only after the watches have gone silent.
	soon := time.Now().Add(8 * time.Second)
	newest := e.create(workload.Job("newest").Label("app", "a").At(soon))
	last := e.create(workload.Job("last").Label("app", "a").At(soon.Add(-5 * time.Minute)))
	stopped := e.create(workload.Job("stopped").In("paused").At(soon).TTL("6s"))
	e.reaches(d, 2, objects, "state=scheduled")
	e.reaches(d, 1, objects, "reason=keep-last")
	silent.Store(true)

	e.run("keepLast spares the last member", func(e *env) {
		e.remove(newest)
		e.eventually("its time has come", func() bool { return e.metric(d, expirations) > 0 && e.metric(d, objects, "state=due") == 0 })
		e.untouched(last)
	})
	e.proxy.Intercept(cluster.SilenceWatches(silent.Load))
	e.annotate(e.configMap(), "hold", "stop")
	e.reaches(d, 1, "ttlgc_paused")
	e.untouched(stopped)

	unseen := e.create(workload.Job("unseen").TTL("0"))
	e.reaches(d, 0, ready, ofJobs)
	e.contains(d.Log(), "the watch has gone silent")
	e.untouched(stopped)
	silent.Store(false)
	e.annotate(e.configMap(), "hold", nil)
	e.gone(stopped, unseen)
	e.untouched(last)
}

func TestStreamingListsThatNeverEnd(t *testing.T) {
	e := newEnv(t, "Workflow")
	due := []*object{e.create(workload.Job("cut").TTL("0")), e.create(workload.New("Workflow", "no-bookmark").TTL("0"))}
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !r.URL.Query().Has("sendInitialEvents") || strings.HasPrefix(r.URL.Path, "/api/") {
			next.ServeHTTP(w, r)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/jobs") {
			ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
			defer cancel()
			r = r.WithContext(ctx)
		}
		query := r.URL.Query() // as a proxy that does not know these parameters would
		query.Del("sendInitialEvents")
		query.Del("resourceVersionMatch")
		query.Del("allowWatchBookmarks")
		r.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, r)
	})
	d := e.spawn(nil, cluster.ConfigMapFlag)
	e.gone(due...)
	e.equal(3, strings.Count(d.Log(), "a streaming list did not end")) // once each for Jobs, Workflows and CronJobs
}

func TestRepliesThatAreNotTheObject(t *testing.T) {
	e := newEnv(t)
	d := e.daemon()
	for i, body := range []string{"<html>Please log in</html>", `{"status": "maintenance"}`, ""} {
		for _, target := range []string{"GET /jobs/", "DELETE /jobs/", "GET /api/v1/namespaces/default"} {
			e.run(target+" "+body, func(e *env) {
				method, path, _ := strings.Cut(target, " ")
				e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if r.Method == method && strings.Contains(r.URL.Path, path) {
						_, _ = fmt.Fprint(w, body)
					} else {
						next.ServeHTTP(w, r)
					}
				})
				failed, deleted := e.metric(d, failures), e.metric(d, deletions)
				job := e.create(workload.Job(fmt.Sprint("job-", i, "-", len(target))).At(time.Now()).TTL("2s"))
				e.exceeds(d, failed, failures)
				e.untouched(job)
				e.equal(deleted, e.metric(d, deletions))
				e.proxy.Intercept(nil)
				e.gone(job)
				e.reaches(d, deleted+1, deletions)
			})
		}
	}
	e.run("to discovery", func(e *env) {
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if (cluster.Request{Path: r.URL.Path}).IsDiscovery() {
				_, _ = fmt.Fprint(w, `{"status": "maintenance"}`)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		e.logs(d, "API discovery failed")
		e.canary()
	})
}

func TestAnEtcdRestore(t *testing.T) {
	e := newEnv(t)
	e.collector.Kill()
	e.configure("propagation: Background")
	// Its finalizer keeps it terminating, so that the daemon still has it when it comes back.
	returning := e.create(workload.Job("returning").TTL("0").Finalizer("example.com/look"))
	backup, err := e.BackUp(e.ctx)
	e.must(err)

	// Not through the proxy, which would turn a refused connection into a 502.
	d, err := e.SpawnDaemon(e.asDaemon, nil, cluster.ConfigMapFlag)
	e.must(err)
	e.terminating(returning)
	e.createMany(100, workload.Job("lost").TTL("1d"))
	e.annotate(e.configMap(), "other", "a write that the restore undoes")
	e.reaches(d, 100, objects, "state=scheduled")

	e.must(e.Restore(e.ctx, backup))
	e.gone(e.create(workload.Job("after-the-restore").TTL("0")))
	e.terminating(returning)
	e.reaches(d, 0, objects, "state=scheduled")
	e.annotate(e.configMap(), "hold", "stop")
	e.reaches(d, 1, "ttlgc_paused")
	if strings.Contains(d.Log(), "DATA RACE") {
		t.Error(d.Log())
	}
}
