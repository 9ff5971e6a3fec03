package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func (e *env) manifest(obj *object) string {
	e.t.Helper()
	text, err := obj.MarshalJSON()
	e.must(err)
	return e.file("manifest.json", string(text))
}

// readiness waits until a policy's status is that of its latest spec and has that reason, and returns the message.
func (e *env) readiness(p *object, reason string) (message string) {
	e.t.Helper()
	e.eventually(p.GetName()+" is "+reason, func() bool {
		out := e.kubectl("get retentionpolicy -n "+p.GetNamespace()+" "+p.GetName(),
			"-o=jsonpath={.metadata.generation} {.status.conditions[0].observedGeneration} {.status.conditions[0].reason} "+
				"{.status.conditions[0].message}").out
		fields := strings.SplitN(out, " ", 4)
		message = fields[3]
		return fields[0] == fields[1] && fields[2] == reason
	})
	return message
}

func aboutPolicies(r *http.Request) bool { return strings.Contains(r.URL.Path, "/retentionpolicies") }

// The tenant has Kubernetes' admin role in one namespace, and nothing else.
func TestTenant(t *testing.T) {
	e := bareEnv(t)
	e.controllers = []string{"clusterrole-aggregation"}
	e.must(e.InstallPolicies(e.ctx))
	e.prepare(workload.KindOf("Workflow").SmallCRD())
	e.namespace("team", "")
	kubeconfig, err := e.AddTenant(e.ctx, "team")
	e.must(err)
	try := func(e *env, line string, more ...string) result {
		return e.try(line, append(more, "--kubeconfig="+kubeconfig)...)
	}
	tenant := func(e *env, line string, more ...string) result { return e.succeeded(try(e, line, more...)) }
	file := func(e *env, rules string) string { return e.manifest(workload.Policy("team", "data", rules)) }
	job := func(name string) workload.Builder { return workload.Job(name).In("team") }
	data := workload.Policy("team", "data", "")
	e.configure("grace: 24h")
	d := e.daemon()

	e.run("the Namespace is not theirs, and they are told what is", func(e *env) {
		e.failed(try(e, "ttl set namespace/team 7d"), 1, "kind: RetentionPolicy", `ttl: "7d"`)
		e.failed(try(e, "ttl hold namespace/team --reason x"), 1, "kubectl ttl hold -n team retentionpolicy/default")
		e.failed(try(e, "apply -n default -f", e.manifest(workload.Policy("default", "x", ""))), 1, "forbidden")
	})
	e.run("a bad policy is refused at apply", func(e *env) {
		for rules, cause := range map[string]string{
			"ttl: 1 month": "write a TTL such as 90s", "ttl: -5": "greater than or equal to 0", "ttl: '604.800'": "write a TTL",
			"ttl: 'failed=1,5d'": "ambiguous", "keepAtMost: 0": "greater than or equal to 1", "keepAtMost: 'failed=1,500'": "ambiguous",
			"keepLast: 1, keepAtMost: 5": "keepLast needs a ttl", "ttl: 1d, keepLast: 3, keepAtMost: 2": "cannot be under keepLast",
			"ttl: 1d, selector: ''": "at least 1 char", "name: x": "needs a ttl",
		} {
			e.failed(try(e, "apply -f", file(e, "{resources: [jobs], "+rules+"}")), 1, cause)
		}
		for _, ttl := range []string{"0", "3600", "'3600'", "1H30M", "1.5d", "'7 days, Failed = never'",
			"'failed=1s,5d'", "604.800s", "'.5'"} {
			obj := workload.Policy("team", "x",
				"{resources: [jobs], keepAtMost: '10, failed=50', keepLast: 1, keepLastFor: 90d, ttl: "+ttl+"}")
			_, err := e.For(obj).Create(e.ctx, obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if problem, found := feedback.PolicyProblem(config.Default(), config.SlimPolicy(obj)); err != nil || found {
				e.t.Errorf("ttl: %s: %v, %v", ttl, err, problem)
			}
		}
	})
	e.run("an approval needs no policy of their own", func(e *env) {
		cron := e.cronJobManifest("nightly", "", `schedule: "@yearly"`)
		cron.SetNamespace("team")
		cron = e.createObject(cron)
		old := e.create(job("old").OwnedBy(cron))
		e.annotate(cron, "ttl", "5m")
		e.statusShows("grace", func(s status) bool { return s.InGrace == 1 })
		e.eventually("the change is recorded", func() bool { return try(e, "ttl approve -n team --yes").status == 0 })
		e.gone(old)
		approval := workload.Policy("team", "ttlgc-approval", "")
		e.equal("it has no rules", e.readiness(approval, "Accepted"))
		e.remove(approval)
	})
	etl, other := e.create(job("etl").Label("app", "etl")), e.create(job("other"))
	workflow, outside := e.create(workload.New("Workflow", "w").In("team")), e.create(workload.Job("outside").Label("app", "etl"))
	e.run("check, plan, apply, a typo taken back, and an approval", func(e *env) {
		typo := "{name: etl, resources: [jobs], selector: app=etl, ttl: 7m}, {name: idle, resources: [pods], ttl: 1d}"
		e.contains(tenant(e, "ttl check", file(e, typo)).out, "RetentionPolicy data", "2 rules")
		e.failed(try(e, "ttl check", e.file("kind.yaml", "{apiVersion: ttlgc.dev/v1, kind: Retention, metadata: {name: x}}")), 1,
			"has kind: RetentionPolicy")
		e.contains(tenant(e, "ttl plan -o wide -f", file(e, typo)).out, "etl", "newly-deleted", "after grace", "match nothing: data/idle")
		e.failed(try(e, "ttl plan --max-deletes 0 -f", file(e, typo)), 2, "1 object would be overdue")
		e.failed(try(e, "ttl plan -f", file(e, "{resources: [jbos], ttl: 1d}")), 1, `unknown resource "jbos"`)

		tenant(e, "apply -f", file(e, typo))
		e.reaches(d, 1, "ttlgc_objects_in_grace")
		e.contains(tenant(e, "ttl list").out, "policy:data/etl", "scheduled:grace")
		e.eventually("the policy says so", func() bool { return strings.Contains(e.readiness(data, "Accepted"), "made 1 object overdue") })
		e.contains(tenant(e, "get ttlpolicy").out, "IN GRACE", "GRACE ENDS", "2       1  ", "Z ")
		e.contains(e.warnings(e.get(data), "InGrace")[0].Message, "kubectl ttl approve -n team")
		tenant(e, "apply -f", file(e, strings.Replace(typo, "7m", "7d", 1)))
		e.reaches(d, 0, "ttlgc_objects_in_grace")
		e.contains(tenant(e, "ttl explain job/etl").out, `7d, from rule "etl" of RetentionPolicy data`)
		e.eventually("the wait leaves the status", func() bool {
			return tenant(e, "get ttlpolicy data -o=jsonpath={.status.inGrace}{.status.graceEnds}").out == ""
		})
		e.equal("its rules are in force", e.readiness(data, "Accepted"))
		e.contains(tenant(e, "get ttlpolicy").out, "READY", "True", "Accepted   2")
		e.untouched(etl)

		tenant(e, "apply -f", file(e, typo))
		e.statusShows("grace", func(s status) bool { return s.InGrace == 1 })
		e.eventually("the change is recorded", func() bool { return try(e, "ttl approve -n team --yes").status == 0 })
		e.gone(etl)
		e.reaches(d, 1, deletions, "source=policy")
		e.untouched(other, outside)
	})
	e.configure("rules: [{name: all, resources: [jobs], namespaces: [team], selector: fallback, ttl: 0}]")
	e.approveShorterGrace()
	e.run("a new label is read in that namespace alone, and a runaway is capped", func(e *env) {
		runs := e.createMany(6, job("run").Label("pipeline", "a"))
		single := e.create(job("single").Label("pipeline", "b"))
		e.reaches(d, 9, objects, ofJobs, "reason=no-ttl")
		before := len(e.proxy.Requests())
		tenant(e, "apply -f", file(e, "{resources: [jobs], selector: pipeline, keepAtMost: 2, groupBy: pipeline}"))
		e.gone(runs[:4]...)
		e.canary()
		e.untouched(runs[4], runs[5], single, other)
		for _, r := range e.proxy.Requests()[before:] {
			if r.Query.Has("limit") || r.Query.Has("sendInitialEvents") {
				e.contains(r.Path, "/namespaces/")
				e.equal(true, strings.HasSuffix(r.Path, "/team/jobs") || strings.HasSuffix(r.Path, "/retentionpolicies"))
			}
		}
	})
	e.run("Ready names what is wrong", func(e *env) {
		tenant(e, "apply -f", file(e, "{resources: [workflows], ttl: 0}"))
		e.contains(e.readiness(data, "Accepted"), "can only lengthen the life of workflows.argoproj.io", "policyResources")
		e.gone(e.create(job("by-the-rule").Label("fallback", "x")))

		tenant(e, "apply -f", file(e, "{resources: [jobs], selector: 'a b', ttl: 30d}"))
		e.contains(e.readiness(data, "InvalidPolicy"), "spec.rules[0].selector")
		e.warnings(e.get(data), "InvalidPolicy")
		kept := e.create(job("kept").Label("fallback", "x"))
		e.gone(e.create(job("own").TTL("0")))
		e.contains(tenant(e, "ttl explain job/kept").out, "kept (error)", "RetentionPolicy data is invalid")
		e.untouched(kept, workflow)

		tenant(e, "apply -f", file(e, "{resources: [workflows], ttl: 0}"))
		e.gone(kept)
		e.configure("policyResources: [jobs, wf]\nrules: [{resources: [jobs], namespaces: [team], selector: fallback, ttl: 0}]")
		e.gone(workflow)
		e.eventually("the limit leaves the status", func() bool { return e.readiness(data, "Accepted") == "its rules are in force" })
	})
	e.run("a hold on a policy holds its namespace", func(e *env) {
		e.contains(tenant(e, "ttl hold retentionpolicy/data --reason audit").out, "held: 0 due now")
		held := e.create(job("held").TTL("0"))
		e.contains(tenant(e, "ttl explain job/held").out, "RetentionPolicy data is held by")
		e.canary()
		e.untouched(held)
		tenant(e, "ttl release retentionpolicy/data")
		e.gone(held)
	})
	e.run("an edit that the watch has not shown is honoured", func(e *env) {
		var silent atomic.Bool
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			cluster.SilenceWatches(func() bool { return silent.Load() && aboutPolicies(r) })(w, r, next)
		})
		e.proxy.CutWatches()
		e.canary()
		silent.Store(true)
		tenant(e, "apply -f", file(e, "{resources: [jobs], selector: fresh, ttl: 30d}"))
		saved := e.create(job("saved").Label("fallback", "x").Label("fresh", "x").At(time.Now().Add(3*time.Second - 2*time.Minute)))
		e.exceeds(d, 0, averted, "reason=extended")
		e.untouched(saved)
	})
	e.run("nothing goes until the policies are read", func(e *env) {
		d.Kill()
		e.refuse(http.StatusInternalServerError, aboutPolicies)
		waiting, own := e.create(job("waiting").Label("fallback", "x")), e.create(job("own").TTL("0"))
		d := e.daemon()
		e.reaches(d, 0, ready, "resource="+config.PolicyResource)
		e.statusShows("the fault", func(s status) bool { return fmt.Sprint(s.NotReady) == "["+config.PolicyResource+"]" })
		e.contains(tenant(e, "ttl explain job/own").out, "kept (error)", "one may carry a hold", "refused by the test")
		e.contains(e.try("ttl status").out, "Cannot read:", "refused by the test")
		e.contains(tenant(e, "ttl list").errOut, "the daemon cannot read "+config.PolicyResource, "refused by the test")
		e.failed(try(e, "ttl set job/other 1m"), 1, "--force") // it would go as soon as the doubt ends
		e.untouched(waiting, own)
		e.proxy.Intercept(nil)
		e.gone(waiting, own)

		e.kubectl("delete crd " + config.PolicyResource)
		e.gone(e.get(job("saved").Object()))
	})
}

// hideGroups leaves API groups out of the list of groups, as a replica of the API server may that has just started.
// It also forbids the requests that forbidden matches.
func hideGroups(forbidden func(*http.Request) bool, groups ...string) cluster.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case forbidden(r):
			http.Error(w, "refused by the test", http.StatusForbidden)
		case r.URL.Path == "/apis":
			reply := httptest.NewRecorder()
			r.Header.Del("Accept-Encoding")
			next.ServeHTTP(reply, r)
			text := reply.Body.String()
			for _, group := range groups {
				text = strings.ReplaceAll(text, `"name":"`+group+`"`, `"name":"hidden"`)
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, text)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func TestPoliciesKeep(t *testing.T) {
	e := bareEnv(t)
	e.must(e.InstallPolicies(e.ctx))
	e.prepare(workload.KindOf("JobSet").SmallCRD())
	e.configure("propagation: Background\nrules: [{resources: ['*'], ttl: 0}]")
	d := e.daemon(cluster.ConfigMapFlag, "--metrics-by-namespace")
	// inTeam makes a namespace with one policy, which is created as Helm would: without strict validation of its fields.
	inTeam := func(e *env, namespace, rules string) *object {
		e.namespace(namespace, "")
		return e.createObject(workload.Policy(namespace, "p", rules))
	}

	e.run("a kind outside policyResources is lengthened", func(e *env) {
		p := inTeam(e, "ml", "{resources: ['*'], ttl: 400d}")
		e.contains(e.readiness(p, "Accepted"), "can only lengthen", "jobsets.jobset.x-k8s.io")
		kept := e.create(workload.New("JobSet", "kept").In("ml"))
		e.gone(e.create(workload.New("JobSet", "elsewhere")))
		e.untouched(kept)
		e.contains(e.kubectl("ttl explain -n ml jobset/kept").out, "400d, from rule", "That lengthens 0s")
	})
	e.run("an unknown key is not dropped", func(e *env) {
		p := inTeam(e, "typo", "{resources: [jobs], selecter: scratch, ttl: 0}")
		e.contains(e.readiness(p, "InvalidPolicy"), "spec.rules[0].selecter", "did you mean selector?")
		kept := e.create(workload.Job("kept").In("typo"))
		for _, step := range [][2]string{
			{`{"spec": {"rules": null, "rule": []}}`, "spec.rule: unknown key"},
			{`{"spec": null, "rules": []}`, "rules: unknown key"},
		} {
			e.patch(p, "%s", step[0])
			e.contains(e.readiness(p, "InvalidPolicy"), step[1])
		}
		e.untouched(kept)
		e.patch(p, `{"rules": null}`)
		e.equal("it has no rules", e.readiness(p, "Accepted"))
		e.gone(kept)
		blank := inTeam(e, "blank", "{resources: [jobs], ttl: 0, keepLast: null}")
		e.contains(e.readiness(blank, "InvalidPolicy"), "keepLast: has no value")
	})
	e.run("past a limit policies keep, and holds still park", func(e *env) {
		keys := make([]string, 64)
		for i := range keys {
			keys[i] = fmt.Sprint("!k", i)
		}
		first := inTeam(e, "crowded", fmt.Sprintf("{resources: [jobs], selector: %q, ttl: 0}", strings.Join(keys, ",")))
		e.readiness(first, "Accepted")
		second := e.createObject(workload.Policy("crowded", "more", "{resources: [jobs], selector: more, ttl: 0}"))
		e.contains(e.readiness(first, "LimitExceeded"), "64 distinct label keys")
		kept := e.create(workload.Job("kept").In("crowded"))
		e.contains(e.kubectl("ttl explain -n crowded job/kept").out, "kept (error)", "64 distinct label keys")
		e.annotate(second, "hold", "x")
		native := e.create(workload.Job("native").In("crowded").NativeTTL(86400))
		e.eventually("it is parked", func() bool { return e.get(native).GetAnnotations()[marks.ParkedTTLAnnotation] != "" })
		e.untouched(kept)
		e.remove(second)
		e.readiness(first, "Accepted")
		e.gone(kept)
	})
	e.run("a discovery that lacks the group hides no hold", func(e *env) {
		e.annotate(inTeam(e, "audit", ""), "hold", "x")
		held := e.create(workload.Job("held").In("audit").TTL("0"))
		e.reaches(d, 1, objects, "object_namespace=audit", "reason=hold")
		discoveries := func() int { return len(e.requests(func(r cluster.Request) bool { return r.Path == "/apis" })) }
		e.proxy.Intercept(hideGroups(func(*http.Request) bool { return false }, config.PolicyGroup, "jobset.x-k8s.io"))
		before := discoveries()
		e.eventually("the daemon has had it", func() bool { return discoveries() >= before+2 })
		e.untouched(held)
		e.equal(false, strings.Contains(d.Log(), "stopped watching"))
		d.Kill()
		d := e.daemon()
		e.canary()
		e.untouched(held)

		// Without the right, a list says 403 whether or not the resource is served.
		d.Kill()
		e.proxy.Intercept(hideGroups(aboutPolicies, config.PolicyGroup))
		d = e.daemon()
		e.reaches(d, 0, ready, "resource="+config.PolicyResource)
		e.exceeds(d, 0, objects, "reason=error")
		e.untouched(held)
		e.kubectl("delete crd " + config.PolicyResource)
		e.gone(held)
	})
}

func TestPoliciesInFiles(t *testing.T) {
	t.Parallel()
	e := &env{t: t, ctx: t.Context(), Cluster: &cluster.Cluster{Dir: t.TempDir()}}
	cron := e.cronJobManifest("nightly", `annotations: {ttlgc.dev/ttl: "failed=9d"}`, `schedule: "* * * * *"`)
	var text []string
	for _, obj := range []*object{
		workload.Job("a").Label("app", "x").Object(), workload.Job("b").State("failed").OwnedBy(cron).Object(), cron,
		workload.Policy("default", "p", "{resources: [jobs], selector: app=x, ttl: 3d}"),
	} {
		text = append(text, string(e.read(e.manifest(obj))))
	}
	e.contains(e.kubectl("ttl explain --no-config -f", e.file("all.json", strings.Join(text, "\n"))).out,
		`3d, from rule "rules[0]" of RetentionPolicy p`, "9d, from the annotation ttlgc.dev/ttl on CronJob nightly",
		"raise its spec.failedJobsHistoryLimit")
}
