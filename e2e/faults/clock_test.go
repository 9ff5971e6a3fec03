package faults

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
	"github.com/ttlgc/ttlgc/e2e/harness"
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

// fixedConfig is a source whose config never changes.
type fixedConfig struct{}

func (fixedConfig) Refresh(context.Context) error { return nil }

// inProcess runs the engine in this process, since only here can its clock be wrong.
func inProcess(e *harness.Env, wall *wrongClock) *harness.Daemon {
	e.T.Helper()
	client, err := informers.NewClient(e.Proxy.Route(e.AsDaemon))
	e.Must(err)
	registry := metrics.New("test", false)
	engine := gc.New(gc.Options{Client: client, Config: config.Default(), Workers: 2, Clock: wall,
		ConfigSource: fixedConfig{}, Logger: zaptest.NewLogger(e.T), Metrics: registry})
	engine.SetLeader(true)
	ctx, stop := context.WithCancel(e.Ctx)
	var running sync.WaitGroup
	running.Go(func() { engine.Run(ctx) })
	e.T.Cleanup(func() {
		stop()
		running.Wait()
	})
	return e.Adopt(&cluster.Daemon{URL: e.Serve(registry.Handler(engine.Alive, engine.Ready))})
}

func TestAWrongClock(t *testing.T) {
	e := harness.New(t)

	e.Run("a day fast", func() {
		wall := &wrongClock{}
		wall.step(24 * time.Hour)
		d := inProcess(e, wall)
		soon := time.Now().Add(time.Hour).Format(time.RFC3339)
		early := []*cluster.Object{e.Create(workload.Job("two-hours").TTL("2h")),
			e.Create(workload.Job("held").TTL("0").Annotate("ttlgc.dev/hold-until", soon))}
		parked := e.Create(workload.Job("parked").Annotate("ttlgc.dev/spec-ttl", "0").Annotate("ttlgc.dev/hold-until", soon))
		d.Exceeds(1, harness.Averted, "reason=clock")
		e.Spared(early...)
		if e.Get(parked).GetAnnotations()["ttlgc.dev/spec-ttl"] != "0" {
			e.T.Error("the native TTL was restored while the hold lasts")
		}

		// By that clock, anything terminating has been so for a day.
		e.Warnings(e.Create(workload.Job("stuck").TTL("0").Finalizer("example.com/never")), "DeletionStuck")
	})
	e.Run("stepped back while objects are queued", func() {
		wall, proceed := &wrongClock{}, make(chan struct{})
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if cluster.IsDelete(r) {
				<-proceed
			}
			next.ServeHTTP(w, r)
		})
		jobs := e.CreateMany(6, workload.Job("queued").TTL("0"))
		d := inProcess(e, wall)
		d.Reaches(6, harness.Expirations)
		d.Exceeds(3, "workqueue_depth")
		wall.step(-2 * time.Hour)
		close(proceed)
		d.Reaches(0, "workqueue_depth")
		wall.step(2 * time.Hour)
		e.Gone(jobs...)
	})
	e.Run("stepped either way during a back-off", func() {
		wall := &wrongClock{}
		e.Proxy.Refuse(http.StatusForbidden, cluster.IsDelete)
		job := e.Create(workload.Job("refused").At(time.Now().Add(-48 * time.Hour)).TTL("0"))
		d := inProcess(e, wall)
		d.Exceeds(1, harness.Failures)
		wall.step(time.Hour)
		d.Exceeds(3, harness.Failures)
		wall.step(-24 * time.Hour)
		e.Proxy.Intercept(nil)
		e.Gone(job)
		if rounds := wall.rounds.Load(); rounds > 1000 {
			e.T.Errorf("the timer loop spun %d times", rounds)
		}
	})
	e.Run("a lasting warning is sent again within the hour", func() {
		wall := &wrongClock{}
		subjects := []*cluster.Object{e.Create(workload.Job("typo").TTL("soon")), e.Namespace("typo", "annotations: {ttlgc.dev/ttl: soon}")}
		inProcess(e, wall)
		for want := 1; want <= 3; want++ {
			for _, obj := range subjects {
				e.Eventually("there is another Event", func() bool { return len(e.Warnings(obj, "InvalidTTL")) == want })
			}
			wall.step(55 * time.Minute)
		}
	})
}
