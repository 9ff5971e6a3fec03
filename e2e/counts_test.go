package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestCounts(t *testing.T) {
	e := newEnv(t)
	e.configure("rules: []")
	d := e.daemon(cluster.ConfigMapFlag, "--metrics-by-namespace")
	run := func(namespace string, hoursAgo int) workload.Builder {
		return workload.Job(fmt.Sprint("run-", hoursAgo)).In(namespace).At(time.Now().Add(-time.Duration(hoursAgo) * time.Hour))
	}

	e.run("a runaway is capped, once that is approved", func(e *env) {
		e.namespace("runaway", "")
		backlog := e.createMany(30, run("runaway", 9))
		held, own := e.create(run("runaway", 20).Annotate("ttlgc.dev/hold", "x")), e.create(run("runaway", 21).TTL("30d"))
		failed, second, third := e.create(run("runaway", 22).State("failed")), e.create(run("runaway", 2)), e.create(run("runaway", 3))
		e.configure("grace: 24h\nrules: [{name: cap, resources: [jobs], namespaces: [runaway], ttl: 7d, keepAtMost: 2}]")
		e.reaches(d, 30, "ttlgc_objects_in_grace")
		e.contains(e.kubectl("ttl list -n runaway").out, "rule:cap:keepAtMost")
		e.contains(e.kubectl("ttl explain -n runaway job/"+backlog[0].GetName()).out, "beyond the newest 2", "in grace")
		e.untouched(backlog...)
		e.kubectl("ttl approve --yes")
		e.gone(backlog...)
		e.logs(d, `"cappedBy":"keepAtMost"`)

		first := e.create(run("runaway", 1))
		e.gone(third)
		newest := e.create(run("runaway", 0).TTL("30d"))
		e.failed(e.try("ttl set -n runaway --clear job/run-0"), 1, "pushes out job.batch/run-2")
		e.canary()
		e.untouched(newest, first, second, held, own, failed)
	})
	e.run("keepLastFor ends by itself", func(e *env) {
		e.namespace("dormant", "")
		e.configure("rules: [{resources: [jobs], namespaces: [dormant], ttl: 0, minTTL: 0, keepLast: 1, keepLastFor: 1h}]")
		e.approveShorterGrace()
		last := e.create(workload.Job("last").In("dormant").At(time.Now().Add(6*time.Second - time.Hour)))
		e.reaches(d, 1, objects, "object_namespace=dormant", "reason=keep-last")
		e.gone(last)
	})
	e.run("a silent watch hides that a newer run is gone", func(e *env) {
		var silent atomic.Bool
		e.proxy.Intercept(cluster.SilenceWatches(silent.Load))
		e.namespace("silent", "")
		e.configure("rules: [{resources: [jobs], namespaces: [silent], keepAtMost: 1}]")
		newer := e.create(run("silent", 1))
		e.gone(e.create(run("silent", 3)))
		older := e.create(run("silent", 2).Annotate("ttlgc.dev/hold-until", time.Now().Add(6*time.Second).Format(time.RFC3339)))
		e.reaches(d, 1, objects, "object_namespace=silent", "reason=hold")
		e.reaches(d, 1, objects, "object_namespace=silent", "reason=no-ttl")
		averted := e.metric(d, "ttlgc_deletions_averted_total", "reason=conflict")
		silent.Store(true)
		e.remove(newer)
		e.exceeds(d, averted, "ttlgc_deletions_averted_total", "reason=conflict")
		e.untouched(older)
	})
}
