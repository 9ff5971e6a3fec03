package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// refuse answers matching requests with an API error.
func (e *env) refuse(code int, matches func(*http.Request) bool) {
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !matches(r) {
			next.ServeHTTP(w, r)
			return
		}
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "2")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = fmt.Fprint(w, statusJSON(code))
	})
}

func statusJSON(code int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "refused by the test"}`, code)
}

func TestNamespacesAndRules(t *testing.T) {
	e := newEnv(t, "Workflow")
	d := e.daemon(cluster.ConfigMapFlag, "--metrics-by-namespace")
	in := func(namespace string) string { return "object_namespace=" + namespace }

	e.run("a Namespace's default and holds reach waiting objects", func(e *env) {
		team := e.namespace("team", "")
		succeeded, failed := e.create(workload.Job("succeeded").In("team")), e.create(workload.Job("failed").In("team").State("failed"))
		own, recent := e.create(workload.Job("own").In("team").TTL("1d")), e.create(workload.Job("recent").In("team").At(time.Now()))
		e.annotate(team, "ttl", "soon")
		e.reaches(d, 3, objects, in("team"), "reason=invalid-ttl")
		e.contains(e.warnings(team, "InvalidTTL")[0].Message, `"soon"`)
		e.annotate(team, "hold", "audit")
		e.annotate(team, "ttl", "0,failed=2h")
		e.reaches(d, 4, objects, in("team"), "reason=hold")
		until := time.Now().Add(3 * time.Second).Truncate(time.Second)
		e.annotate(team, "hold-until", until.Format(time.RFC3339))
		e.annotate(team, "hold", nil)
		e.gone(succeeded)
		if time.Now().Before(until) {
			e.t.Error("deleted before the hold ended")
		}
		e.reaches(d, 1, deletions, in("team"), "source=namespace")
		e.untouched(failed, own, recent) // the last by minTTL
	})
	e.run("nothing goes in a Namespace that cannot be read", func(e *env) {
		e.namespace("unread", "")
		e.refuse(http.StatusForbidden, func(r *http.Request) bool { return r.URL.Path == "/api/v1/namespaces/unread" })
		job := e.create(workload.Job("job").In("unread").TTL("0"))
		e.exceeds(d, 1, failures, "code=403")
		e.untouched(job)
		e.proxy.Intercept(nil)
		e.gone(job)
	})
	e.run("a hold that the watch has not shown yet", func(e *env) {
		stale := e.namespace("stale", "")
		job := e.create(workload.Job("job").In("stale"))
		e.reaches(d, 1, objects, in("stale"), "reason=no-ttl")
		e.refuse(http.StatusInternalServerError, func(r *http.Request) bool { return r.URL.Path == "/api/v1/namespaces" })
		e.proxy.CutWatches()
		e.logs(d, "cannot watch Namespaces")
		e.annotate(stale, "hold", "unseen")
		e.annotate(job, "ttl", "0")
		e.exceeds(d, 0, averted, "reason=hold")
		e.untouched(job)
	})
	e.run("selectors, gates and limits", func(e *env) {
		dev, off := e.namespace("ci-dev", "labels: {env: dev}"), e.namespace("ci-off", "")
		e.namespace("audit", "labels: {env: dev}")
		job := func(name, namespace string) workload.Builder {
			return workload.Job(name).In(namespace).Label("team", "data")
		}
		matched, elsewhere := e.create(job("matched", "ci-dev").Label("helm.toolkit.fluxcd.io/name", "x")),
			e.create(job("elsewhere", "ci-off"))
		gated := e.create(workload.New("Workflow", "gated").In("ci-dev").TTL("0").Annotate("ttlgc.dev/hold", "until the rule is there"))
		capped := e.create(workload.Job("capped").At(time.Now().Add(-91 * 24 * time.Hour)).TTL("400d"))
		kept := []*object{
			elsewhere, gated, e.create(workload.Job("unlabelled").In("ci-dev")), e.create(job("system", "kube-system")),
			e.create(job("excluded", "audit").At(time.Now().Add(-91 * 24 * time.Hour)).TTL("400d")),
			e.create(workload.Job("never").At(time.Now().Add(-91 * 24 * time.Hour)).TTL("never")),
		}
		e.configure(`maxTTL: 90d
excludeNamespaces: [audit]
rules:
  - {name: stored, resources: [wf], waitFor: 'self.metadata.annotations["stored"] == "true"'}
  - {name: ci, resources: [Job], namespaces: ["*"], namespaceSelector: env=dev, selector: team=data, ttl: 30m, ignoreGuards: [gitops]}`)
		e.gone(matched, capped)
		e.annotate(gated, "hold", nil)
		e.reaches(d, 1, objects, in(dev.GetName()), "reason=gate")
		e.untouched(kept...)
		e.contains(d.Log(), `"rule":"ci"`)
		e.patch(off, `{"metadata": {"labels": {"env": "dev"}}}`)
		e.patch(gated, `{"metadata": {"annotations": {"stored": "true"}}}`)
		e.gone(elsewhere, gated)
	})
	e.run("keepLast", func(e *env) {
		e.namespace("reports", "")
		run := func(app string, hoursAgo int) workload.Builder {
			return workload.Job(fmt.Sprint(app, hoursAgo)).In("reports").Label("app",
				app).At(time.Now().Add(-time.Duration(hoursAgo) * time.Hour))
		}
		a2, a3, a4, b9, failed := e.create(run("a", 2)), e.create(run("a", 3)), e.create(run("a", 4)),
			e.create(run("b", 9)), e.create(run("a", 8).State("failed"))
		e.configure("rules: [{resources: [jobs], namespaces: [reports], ttl: 5m, keepLast: 2, groupBy: app}]")
		e.gone(a4)
		e.reaches(d, 4, objects, in("reports"), "reason=keep-last")
		a1 := e.create(run("a", 1))
		e.gone(a3)
		e.untouched(a1, a2, b9, failed)

		// While the watch is down, a newer member may have gone unseen.
		a0 := e.create(run("a", 5).Annotate("ttlgc.dev/hold-until", time.Now().Add(12*time.Second).Format(time.RFC3339)))
		e.reaches(d, 1, objects, in("reports"), "reason=hold")
		e.refuse(http.StatusInternalServerError, func(r *http.Request) bool { return r.URL.Path == "/apis/batch/v1/jobs" })
		e.proxy.CutWatches()
		e.reaches(d, 0, ready, ofJobs)
		e.remove(a1)
		e.reaches(d, 1, objects, in("reports"), "reason=error") // its hold has ended
		e.proxy.Intercept(nil)
		e.reaches(d, 0, objects, in("reports"), "state=due")
		e.reaches(d, 4, objects, in("reports"), "reason=keep-last")
		e.untouched(a0, a2)
	})
}

func TestConfigSources(t *testing.T) {
	e := newEnv(t)
	rule := func(ttl string) string { return "rules: [{resources: [jobs], ttl: " + ttl + "}]\n" }

	e.run("a bad config stops start-up", func(e *env) {
		for flag, cause := range map[string]string{
			"--config=" + e.file("bad.yaml", cluster.ConfigText("rule: []")): "line 3: rule: unknown key: did you mean rules?",
			"--config=" + e.file("empty.yaml", ""):                           "the config is empty",
			"--config=missing.yaml":                                          "no such file",
			"--config-map=ttlgc-system/other":                                "ConfigMap ttlgc-system/other",
		} {
			d := e.spawn(nil, flag)
			e.failed(result{status: d.ExitCode(), errOut: d.Log()}, 1, cause)
		}
	})
	e.run("a replica starts on an invalid ConfigMap, and parks", func(e *env) {
		startsAndParks := func(name, logged string) *cluster.Daemon {
			d := e.daemon()
			e.logs(d, logged)
			e.reaches(d, 0, "ttlgc_config_valid")
			held := e.create(workload.Job(name).NativeTTL(86400).Annotate("ttlgc.dev/hold", "x"))
			e.eventually("it is parked", func() bool { return e.get(held).GetAnnotations()["ttlgc.dev/spec-ttl"] != "" })
			e.remove(held)
			return d
		}
		e.configure(rule("1M"))
		due := e.create(workload.Job("due").TTL("0"))
		d := startsAndParks("first", "starting paused")
		e.statusShows("the pause", func(s status) bool { return s.Alive && s.Paused && !s.ConfigValid })
		e.untouched(due)
		e.configure(rule("30m"))
		e.gone(due)
		e.statusShows("the good config", func(s status) bool { return s.Working })

		d.Kill()
		e.configure(rule("1M"))
		d = startsAndParks("second", "starting on the last good one")
		e.gone(e.create(workload.Job("by-the-last-good-config")))
		e.statusShows("the fault", func(s status) bool { return s.Alive && !s.Paused && !s.ConfigValid })

		d.Kill()
		e.remove(e.configMap())
		due = e.create(workload.Job("due").TTL("0"))
		d = startsAndParks("third", "starting on the last good one")
		e.reaches(d, 1, "ttlgc_paused")
		e.untouched(due)
		e.createObject(e.configMap())
		e.configure("")
		e.gone(due)
	})
	e.run("--approved ends the grace of a file", func(e *env) {
		path, job := e.file("approved.yaml", cluster.ConfigText("grace: 1h\n"+rule("30m"))), e.create(workload.Job("overdue"))
		d := e.daemon("--config="+path, "--approved=c0123456789abcdef")
		e.reaches(d, 1, inGrace)
		d.Kill()
		words := strings.Fields(e.kubectl("ttl check " + path).out)
		e.daemon("--config="+path, "--approved="+words[len(words)-1])
		e.gone(job)
	})
	e.run("a file is reloaded", func(e *env) {
		path := e.file("config.yaml", cluster.ConfigText(rule("1d")))
		d := e.daemon("--config=" + path)
		job := e.create(workload.Job("job"))
		e.reaches(d, 1, objects, "state=scheduled")
		e.file("config.yaml", cluster.ConfigText(rule("1M")))
		e.reaches(d, 0, "ttlgc_config_valid")
		e.gone(e.create(workload.Job("by-the-last-good-config").At(time.Now().Add(-48 * time.Hour))))
		e.untouched(job)
		e.file("config.yaml", cluster.ConfigText(rule("30m")))
		e.gone(job)
		e.reaches(d, 1, "ttlgc_config_valid")
		if syncs := strings.Count(d.Log(), `"synced","resource":"jobs.batch"`); syncs != 1 {
			e.t.Errorf("listed %d times for a change that no record depends on", syncs)
		}
		e.must(os.Remove(path))
		e.reaches(d, 0, "ttlgc_config_valid")
	})
	e.run("the stop button, in the middle of a drain", func(e *env) {
		e.configure("maxDeletesPerSecond: 1")
		backlog := e.createMany(60, workload.Job("backlog").TTL("0"))
		d := e.daemon()
		e.exceeds(d, 2, deletions)
		e.configure("maxDeletesPerSecond: fast")
		e.reaches(d, 0, "ttlgc_config_valid")
		e.kubectl("ttl pause --reason drill")
		e.reaches(d, 1, "ttlgc_paused")
		// Each new expiration marks some time passing. The first lets deletes under way finish.
		tick := func(n int) int {
			e.create(workload.Job(fmt.Sprint("tick-", n)).At(time.Now()).TTL("3s"))
			e.reaches(d, len(backlog)+n, expirations)
			return e.metric(d, deletions)
		}
		if before, after := tick(1), tick(2); before != after || after >= len(backlog) {
			e.t.Errorf("%d deleted at the pause, %d later, of %d", before, after, len(backlog))
		}
		e.configure("")
		e.kubectl("ttl resume")
		e.gone(backlog...)

		saved := e.get(e.configMap())
		e.remove(saved)
		e.reaches(d, 1, "ttlgc_paused")
		job := e.create(workload.Job("while-it-is-missing").TTL("0"))
		e.reaches(d, 1, objects, "state=due")
		e.exceeds(d, 0, "ttlgc_oldest_due_seconds")
		e.untouched(job)
		saved.SetResourceVersion("")
		e.createObject(saved)
		e.gone(job)
		e.reaches(d, 1, "ttlgc_config_valid")
	})
	e.run("a daemon that starts paused", func(e *env) {
		e.annotate(e.configMap(), "hold", "")
		job := e.create(workload.Job("before-the-start").TTL("0"))
		d := e.daemon()
		e.create(workload.Job("after-the-start").At(time.Now()).TTL("2s"))
		e.reaches(d, 2, objects, "state=due")
		e.untouched(job)
	})
}

func TestOverridingKubernetesOwnTTL(t *testing.T) {
	e := newEnv(t, "JobSet", "VolcanoJob")
	native, err := e.StartControllers("ttl-after-finished")
	e.must(err)
	d := e.daemon()
	field, parked := e.nativeTTL, e.parked
	team := e.namespace("team", "")
	end := time.Now().Add(10 * time.Second) // ahead, so that a busy machine cannot lose the race to park
	job := func(name string) workload.Builder { return workload.Job(name).At(end).NativeTTL(5) }
	annotated := e.create(job("annotated"))
	e.kubectl("annotate job annotated ttlgc.dev/ttl=1h")
	inHeldNamespace := e.create(job("in-held-namespace").In("team"))
	e.annotate(team, "hold", "audit")
	held, jobSet := e.create(job("held").Annotate("ttlgc.dev/hold", "x")), e.create(workload.New("JobSet", "set").NativeTTL(5).TTL("1d"))
	overridden := []*object{parked(annotated), parked(inHeldNamespace), parked(held), parked(jobSet),
		parked(e.create(job("bad").TTL("1M")))}

	// With a TTL of 0, only parking while it runs can save it.
	running := e.create(job("running").State("running").TTL("1d").FixedStart())
	_, err = e.SetStatus(e.ctx, parked(running), workload.Job("").FixedStart().Object())
	e.must(err)

	// A guard keeps ttlgc off this one, so its going shows that Kubernetes' controller has run for 15 s.
	e.gone(e.create(job("control").NativeTTL(15).Label("karmada.io/managed", "true")))
	e.untouched(append(overridden, running)...)

	e.warnings(e.create(workload.New("VolcanoJob", "volcano").NativeTTL(5).TTL("1d")), "OverrideIneffective")
	e.patch(jobSet, `{"spec": {"ttlSecondsAfterFinished": 5}}`)
	e.contains(e.warnings(jobSet, "OverrideIneffective")[0].Message, "was set again")
	parked(jobSet)

	// A finalizer holds it long enough to see the field.
	e.patch(annotated, `{"metadata": {"finalizers": ["example.com/look"]}}`)
	e.kubectl("annotate job annotated ttlgc.dev/ttl-")
	e.terminating(annotated)
	if seconds, _ := field(annotated); seconds != 5 || len(e.get(annotated).GetAnnotations()) != 0 {
		t.Errorf("not restored: %v", e.get(annotated))
	}
	e.annotate(held, "hold", nil)
	e.gone(held)

	// A refused restore must not keep it for good.
	native.Kill()
	e.refuse(http.StatusForbidden, func(r *http.Request) bool { return r.Method == http.MethodPatch })
	e.annotate(team, "hold", nil)
	e.gone(inHeldNamespace)
	e.contains(e.warnings(e.create(job("unpatchable").TTL("1d")), "OverrideIneffective")[0].Message, "cannot park")
	e.contains(d.Log(), `"action":"park"`, `"action":"restore"`)
}
