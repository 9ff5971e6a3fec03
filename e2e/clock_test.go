package e2e

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// wrongClock is a wall clock that can be stepped. It counts the rounds of the daemon's timer loop.
type wrongClock struct {
	clock.RealClock
	ahead, rounds atomic.Int64
}

func (c *wrongClock) step(d time.Duration) { c.ahead.Add(int64(d)) }

func (c *wrongClock) Now() time.Time { return time.Now().Round(0).Add(time.Duration(c.ahead.Load())) }

func (c *wrongClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c *wrongClock) NewTimer(d time.Duration) clock.Timer {
	c.rounds.Add(1)
	return c.RealClock.NewTimer(d)
}

// inProcess runs the engine in this process, since only here can its clock be wrong.
func (e *env) inProcess(wall *wrongClock) *cluster.Daemon {
	e.t.Helper()
	client, err := informers.NewClient(e.proxy.Route(e.asDaemon))
	e.must(err)
	registry := metrics.New("test", false)
	engine := gc.New(gc.Options{Client: client, Config: config.Default(), Workers: 2, Clock: wall,
		Logger: zaptest.NewLogger(e.t), Metrics: registry})
	engine.SetLeader(true)
	ctx, stop := context.WithCancel(e.ctx)
	var running sync.WaitGroup
	running.Go(func() { engine.Run(ctx) })
	e.t.Cleanup(func() {
		stop()
		running.Wait()
	})
	return &cluster.Daemon{URL: e.serve(registry.Handler(engine.Alive, engine.Ready))}
}

func TestAWrongClock(t *testing.T) {
	e := newEnv(t)

	e.run("a day fast", func(e *env) {
		wall := &wrongClock{}
		wall.step(24 * time.Hour)
		d := e.inProcess(wall)
		soon := time.Now().Add(time.Hour).Format(time.RFC3339)
		early := []*object{e.create(workload.Job("two-hours").TTL("2h")),
			e.create(workload.Job("held").TTL("0").Annotate("ttlgc.dev/hold-until", soon))}
		parked := e.create(workload.Job("parked").Annotate("ttlgc.dev/spec-ttl", "0").Annotate("ttlgc.dev/hold-until", soon))
		e.exceeds(d, 1, averted, "reason=clock")
		e.canary()
		e.untouched(early...)
		if e.get(parked).GetAnnotations()["ttlgc.dev/spec-ttl"] != "0" {
			e.t.Error("the native TTL was restored while the hold lasts")
		}

		// By that clock, anything terminating has been so for a day.
		e.warnings(e.create(workload.Job("stuck").TTL("0").Finalizer("example.com/never")), "DeletionStuck")
	})
	e.run("stepped back while objects are queued", func(e *env) {
		wall, proceed := &wrongClock{}, make(chan struct{})
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if isDelete(r) {
				<-proceed
			}
			next.ServeHTTP(w, r)
		})
		jobs := e.createMany(6, workload.Job("queued").TTL("0"))
		d := e.inProcess(wall)
		e.reaches(d, 6, expirations)
		e.exceeds(d, 3, "workqueue_depth")
		wall.step(-2 * time.Hour)
		close(proceed)
		e.reaches(d, 0, "workqueue_depth")
		wall.step(2 * time.Hour)
		e.gone(jobs...)
	})
	e.run("stepped either way during a back-off", func(e *env) {
		wall := &wrongClock{}
		e.refuse(http.StatusForbidden, isDelete)
		job := e.create(workload.Job("refused").At(time.Now().Add(-48 * time.Hour)).TTL("0"))
		d := e.inProcess(wall)
		e.exceeds(d, 1, failures)
		wall.step(time.Hour)
		e.exceeds(d, 3, failures)
		wall.step(-24 * time.Hour)
		e.proxy.Intercept(nil)
		e.gone(job)
		if rounds := wall.rounds.Load(); rounds > 1000 {
			e.t.Errorf("the timer loop spun %d times", rounds)
		}
	})
	e.run("a lasting warning is sent again within the hour", func(e *env) {
		wall := &wrongClock{}
		subjects := []*object{e.create(workload.Job("typo").TTL("soon")), e.namespace("typo", "annotations: {ttlgc.dev/ttl: soon}")}
		e.inProcess(wall)
		for want := 1; want <= 3; want++ {
			for _, obj := range subjects {
				e.eventually("there is another Event", func() bool { return len(e.warnings(obj, "InvalidTTL")) == want })
			}
			wall.step(55 * time.Minute)
		}
	})
}
