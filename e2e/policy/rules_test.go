package policy

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestNamespacesAndRules(t *testing.T) {
	e := harness.Bare(t)
	e.Must(e.Cluster.InstallPolicies(e.Ctx))
	e.Prepare(workload.KindOf("Workflow").SmallCRD())
	d := e.Daemon(cluster.ConfigMapFlag, "--metrics-by-namespace")
	in := func(namespace string) string { return "object_namespace=" + namespace }

	e.Run("a Namespace's default and holds reach waiting objects", func() {
		team := e.Namespace("team", "")
		succeeded, failed := e.Create(workload.Job("succeeded").In("team")), e.Create(workload.Job("failed").In("team").State("failed"))
		own, recent := e.Create(workload.Job("own").In("team").TTL("1d")), e.Create(workload.Job("recent").In("team").At(time.Now()))
		e.Annotate(team, "ttl", "soon")
		d.Reaches(3, harness.Objects, in("team"), "reason=invalid-ttl")
		e.Contains(e.Warnings(team, "InvalidTTL")[0].Message, `"soon"`)
		e.Annotate(team, "hold", "audit")
		e.Annotate(team, "ttl", "0,failed=2h")
		d.Reaches(4, harness.Objects, in("team"), "reason=hold")
		until := time.Now().Add(3 * time.Second).Truncate(time.Second)
		e.Annotate(team, "hold-until", until.Format(time.RFC3339))
		e.Annotate(team, "hold", nil)
		e.Gone(succeeded)
		if time.Now().Before(until) {
			e.T.Error("deleted before the hold ended")
		}
		d.Reaches(1, harness.Deletions, in("team"), "source=namespace")
		e.Untouched(failed, own, recent) // minTTL keeps the last.
	})
	e.Run("nothing goes in a Namespace that cannot be read", func() {
		e.Namespace("unread", "")
		e.Proxy.Refuse(http.StatusForbidden, func(r *http.Request) bool { return r.URL.Path == "/api/v1/namespaces/unread" })
		job := e.Create(workload.Job("job").In("unread").TTL("0"))
		d.Exceeds(1, harness.Failures, "code=403")
		e.Untouched(job)
		e.Proxy.Intercept(nil)
		e.Gone(job)
	})
	e.Run("a hold that the watch has not shown yet", func() {
		stale := e.Namespace("stale", "")
		job := e.Create(workload.Job("job").In("stale"))
		d.Reaches(1, harness.Objects, in("stale"), "reason=no-ttl")
		e.Proxy.Refuse(http.StatusInternalServerError, func(r *http.Request) bool { return r.URL.Path == "/api/v1/namespaces" })
		e.Proxy.CutWatches()
		d.Logs("cannot watch Namespaces")
		e.Annotate(stale, "hold", "unseen")
		e.Annotate(job, "ttl", "0")
		d.Exceeds(0, harness.Averted, "reason=hold")
		e.Untouched(job)
	})
	e.Run("selectors, gates and limits", func() {
		dev, off := e.Namespace("ci-dev", "labels: {env: dev}"), e.Namespace("ci-off", "")
		e.Namespace("audit", "labels: {env: dev}")
		job := func(name, namespace string) workload.Builder {
			return workload.Job(name).In(namespace).Label("team", "data")
		}
		matched, elsewhere := e.Create(job("matched", "ci-dev").Label("helm.toolkit.fluxcd.io/name", "x")),
			e.Create(job("elsewhere", "ci-off"))
		gated := e.Create(workload.New("Workflow", "gated").In("ci-dev").TTL("0").Annotate("ttlgc.dev/hold", "until the rule is there"))
		capped := e.Create(workload.Job("capped").At(time.Now().Add(-91 * 24 * time.Hour)).TTL("400d"))
		kept := []*cluster.Object{
			elsewhere, gated, e.Create(workload.Job("unlabelled").In("ci-dev")), e.Create(job("system", "kube-system")),
			e.Create(job("excluded", "audit").At(time.Now().Add(-91 * 24 * time.Hour)).TTL("400d")),
			e.Create(workload.Job("never").At(time.Now().Add(-91 * 24 * time.Hour)).TTL("never")),
		}
		e.Configure(`maxTTL: 90d
excludeNamespaces: [audit]
rules:
  - {name: stored, resources: [wf], waitFor: 'self.metadata.annotations["stored"] == "true"'}
  - {name: ci, resources: [Job], namespaces: ["*"], namespaceSelector: env=dev, selector: team=data, ttl: 30m, ignoreGuards: [gitops]}`)
		e.Gone(matched, capped)
		e.Annotate(gated, "hold", nil)
		d.Reaches(1, harness.Objects, in(dev.GetName()), "reason=gate")
		e.Untouched(kept...)
		e.Contains(d.Log(), `"rule":"ci"`)
		e.Patch(off, `{"metadata": {"labels": {"env": "dev"}}}`)
		e.Patch(gated, `{"metadata": {"annotations": {"stored": "true"}}}`)
		e.Gone(elsewhere, gated)
	})
	testWhenAndGroups(e, d)
	testPodTTL(e, d)
	e.Run("keepLast", func() {
		e.Namespace("reports", "")
		run := func(app string, hoursAgo int) workload.Builder {
			return workload.Job(fmt.Sprint(app, hoursAgo)).In("reports").Label("app",
				app).At(time.Now().Add(-time.Duration(hoursAgo) * time.Hour))
		}
		a2, a3, a4, b9, failed := e.Create(run("a", 2)), e.Create(run("a", 3)), e.Create(run("a", 4)),
			e.Create(run("b", 9)), e.Create(run("a", 8).State("failed"))
		e.Configure("rules: [{resources: [jobs], namespaces: [reports], ttl: 5m, keepLast: 2, groupBy: app}]")
		e.Gone(a4)
		d.Reaches(4, harness.Objects, in("reports"), "reason=keep-last")
		a1 := e.Create(run("a", 1))
		e.Gone(a3)
		e.Untouched(a1, a2, b9, failed)

		// While the watch is down, a newer member may have gone unseen.
		a0 := e.Create(run("a", 5).Annotate("ttlgc.dev/hold-until", time.Now().Add(12*time.Second).Format(time.RFC3339)))
		d.Reaches(1, harness.Objects, in("reports"), "reason=hold")
		e.Proxy.Refuse(http.StatusInternalServerError, func(r *http.Request) bool { return r.URL.Path == "/apis/batch/v1/jobs" })
		e.Proxy.CutWatches()
		d.Reaches(0, harness.Ready, harness.OfJobs)
		e.Remove(a1)
		d.Reaches(1, harness.Objects, in("reports"), "reason=error") // The hold on a0 has ended.
		e.Proxy.Intercept(nil)
		d.Reaches(4, harness.Objects, in("reports")) // The daemon has seen a1 go.
		d.Reaches(4, harness.Objects, in("reports"), "reason=keep-last")
		e.Untouched(a0, a2)
	})
}
