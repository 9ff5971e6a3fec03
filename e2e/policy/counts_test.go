package policy

import (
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

func TestCounts(t *testing.T) {
	e := harness.New(t)
	e.Configure("rules: []")
	d := e.Daemon(cluster.ConfigMapFlag, "--metrics-by-namespace")
	run := func(namespace string, hoursAgo int) workload.Builder {
		return workload.Job(fmt.Sprint("run-", hoursAgo)).In(namespace).At(time.Now().Add(-time.Duration(hoursAgo) * time.Hour))
	}

	e.Run("a runaway is capped, once that is approved", func() {
		e.Namespace("runaway", "")
		backlog := e.CreateMany(30, run("runaway", 9))
		held, own := e.Create(run("runaway", 20).Annotate("ttlgc.dev/hold", "x")), e.Create(run("runaway", 21).TTL("30d"))
		failed, second, third := e.Create(run("runaway", 22).State("failed")), e.Create(run("runaway", 2)), e.Create(run("runaway", 3))
		e.Configure("grace: 24h\nrules: [{name: cap, resources: [jobs], namespaces: [runaway], ttl: 7d, keepAtMost: 2}]")
		d.Reaches(30, harness.InGrace)
		e.Contains(e.Kubectl("ttl list -n runaway -o wide").Out, "rule:cap:keepAtMost")
		e.Contains(e.Kubectl("ttl explain -n runaway job/"+backlog[0].GetName()).Out, "beyond the newest 2", "in grace")
		e.Untouched(backlog...)
		e.Kubectl("ttl approve --yes")
		e.Gone(backlog...)
		d.Logs(`"cappedBy":"keepAtMost"`)

		first := e.Create(run("runaway", 1))
		e.Gone(third)
		newest := e.Create(run("runaway", 0).TTL("30d"))
		e.Try("ttl set -n runaway --clear job/run-0").Fails(1, "pushes out job.batch/run-2")
		e.Spared(newest, first, second, held, own, failed)
	})
	e.Run("keepLastFor ends by itself", func() {
		e.Namespace("dormant", "")
		e.Configure("rules: [{resources: [jobs], namespaces: [dormant], ttl: 0, minTTL: 0, keepLast: 1, keepLastFor: 1h}]")
		e.ApproveShorterGrace()
		// With a TTL of 0, only keepLast keeps it until then.
		end := time.Now().Add(4 * time.Second).Truncate(time.Second)
		e.Gone(e.Create(workload.Job("last").In("dormant").At(end.Add(-time.Hour))))
		if early := time.Until(end); early > 0 {
			e.T.Errorf("it went %s before keepLastFor ended", early)
		}
	})
	e.Run("a silent watch hides that a newer run is gone", func() {
		// Only the watch of Jobs goes silent, so the end of the Namespace's hold still reaches the daemon.
		var silent atomic.Bool
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			cluster.SilenceWatches(func() bool { return silent.Load() && strings.HasSuffix(r.URL.Path, "/jobs") })(w, r, next)
		})
		e.Proxy.CutWatches()
		namespace := e.Namespace("silent", "")
		e.Configure("rules: [{resources: [jobs], namespaces: [silent], keepAtMost: 1}]")
		newer := e.Create(run("silent", 1))
		e.Gone(e.Create(run("silent", 3)))
		e.Annotate(namespace, "hold", "x")
		d.Reaches(1, harness.Objects, "object_namespace=silent", "reason=hold")
		older := e.Create(run("silent", 2))
		d.Reaches(2, harness.Objects, "object_namespace=silent", "reason=hold")
		conflicts := d.Metric(harness.Averted, "reason=conflict")
		silent.Store(true)
		e.Remove(newer)
		// What was read for the last deletion is trusted for a second, so the hold has to outlast that.
		e.Annotate(namespace, "hold-until", time.Now().Add(3*time.Second).Format(time.RFC3339))
		e.Annotate(namespace, "hold", nil)
		d.Exceeds(conflicts, harness.Averted, "reason=conflict")
		e.Untouched(older)
	})
}
