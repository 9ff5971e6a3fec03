package policy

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
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func aboutPolicies(r *http.Request) bool { return strings.Contains(r.URL.Path, "/retentionpolicies") }

// The tenant has Kubernetes' admin role in one namespace, and nothing else.
func TestTenant(t *testing.T) {
	e := harness.Bare(t)
	e.Controllers = []string{"clusterrole-aggregation"}
	e.Must(e.Cluster.InstallPolicies(e.Ctx))
	e.Prepare(workload.KindOf("Workflow").SmallCRD())
	e.Namespace("team", "")
	kubeconfig, err := e.Cluster.AddTenant(e.Ctx, "team")
	e.Must(err)
	try := func(line string, more ...string) harness.Result {
		return e.Try(line, append(more, "--kubeconfig="+kubeconfig)...)
	}
	tenant := func(line string, more ...string) harness.Result { return try(line, more...).Succeeds() }
	file := func(rules string) string { return e.Manifest(workload.Policy("team", "data", rules)) }
	job := func(name string) workload.Builder { return workload.Job(name).In("team") }
	data := workload.Policy("team", "data", "")
	e.Configure("grace: 24h")
	d := e.Daemon()

	e.Run("the Namespace is not theirs, and they are told what is", func() {
		try("ttl set namespace/team 7d").Fails(1, "kind: RetentionPolicy", `ttl: "7d"`)
		try("ttl hold namespace/team --reason x").Fails(1, "kubectl ttl hold -n team retentionpolicy/default")
		try("apply -n default -f", e.Manifest(workload.Policy("default", "x", ""))).Fails(1, "forbidden")
	})
	e.Run("a bad policy is refused at apply", func() {
		for rules, cause := range map[string]string{
			"ttl: 1 month": "write a TTL such as 90s", "ttl: -5": "greater than or equal to 0", "ttl: '604.800'": "write a TTL",
			"ttl: 'failed=1,5d'": "ambiguous", "keepAtMost: 0": "greater than or equal to 1", "keepAtMost: 'failed=1,500'": "ambiguous",
			"keepLast: 1, keepAtMost: 5": "keepLast needs a ttl", "ttl: 1d, keepLast: 3, keepAtMost: 2": "cannot be under keepLast",
			"ttl: 1d, selector: ''": "at least 1 char", "name: x": "needs a ttl",
		} {
			try("apply -f", file("{resources: [jobs], "+rules+"}")).Fails(1, cause)
		}
		for _, ttl := range []string{"0", "3600", "'3600'", "1H30M", "1.5d", "'7 days, Failed = never'",
			"'failed=1s,5d'", "604.800s", "'.5'"} {
			obj := workload.Policy("team", "x",
				"{resources: [jobs], keepAtMost: '10, failed=50', keepLast: 1, keepLastFor: 90d, ttl: "+ttl+"}")
			_, err := e.Cluster.For(obj).Create(e.Ctx, obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if problem, found := feedback.PolicyProblem(config.Default(), config.SlimPolicy(obj)); err != nil || found {
				e.T.Errorf("ttl: %s: %v, %v", ttl, err, problem)
			}
		}
	})
	e.Run("an approval needs no policy of their own", func() {
		cron := workload.CronJob("nightly", "", `schedule: "@yearly"`)
		cron.SetNamespace("team")
		cron = e.CreateObject(cron)
		old := e.Create(job("old").OwnedBy(cron))
		e.Annotate(cron, "ttl", "5m")
		e.StatusShows("grace", func(s harness.Status) bool { return s.InGrace == 1 })
		e.Eventually("the question covers what they cannot see", func() bool {
			return strings.Contains(try("ttl approve -n team").ErrOut, "Delete 1 object now, and any more among what you may not list?")
		})
		e.Contains(tenant("ttl approve -n team --yes").Out, "More may go", "workflows.argoproj.io.")
		e.Gone(old)
		approval := workload.Policy("team", "ttlgc-approval", "")
		e.Equal("it has no rules", e.Readiness(approval, "Accepted"))
		e.Remove(approval)
	})
	etl, other := e.Create(job("etl").Label("app", "etl")), e.Create(job("other"))
	workflow, outside := e.Create(workload.New("Workflow", "w").In("team")), e.Create(workload.Job("outside").Label("app", "etl"))
	e.Run("check, plan, apply, a typo taken back, and an approval", func() {
		typo := "{name: etl, resources: [jobs], selector: app=etl, ttl: 7m}, {name: idle, resources: [pods], ttl: 1d}"
		e.Contains(tenant("ttl check", file(typo)).Out, "RetentionPolicy data", "2 rules")
		try("ttl check", e.File("kind.yaml", "{apiVersion: ttlgc.dev/v1, kind: Retention, metadata: {name: x}}")).Fails(1,
			"kind: must be RetentionPolicy")
		e.Contains(tenant("ttl plan -o wide -f", file(typo)).Out, "etl", "newly-deleted", "after grace", "match nothing: data/idle",
			"workflows.argoproj.io.")
		try("ttl plan --max-deletes 0 -f", file(typo)).Fails(2, "1 object would be overdue")
		try("ttl plan -f", file("{resources: [jbos], ttl: 1d}")).Fails(1, `unknown resource "jbos"`)

		tenant("apply -f", file(typo))
		d.Reaches(1, harness.InGrace)
		e.Contains(tenant("ttl list -o wide").Out, "policy:data/etl", "scheduled:grace")
		e.Eventually("the policy says so", func() bool { return strings.Contains(e.Readiness(data, "Accepted"), "made 1 object overdue") })
		e.Contains(tenant("get ttlpolicy").Out, "IN GRACE", "GRACE ENDS", "2       1  ", "Z ")
		e.Contains(e.Warnings(e.Get(data), "InGrace")[0].Message, "kubectl ttl approve -n team")
		tenant("apply -f", file(strings.Replace(typo, "7m", "7d", 1)))
		d.Reaches(0, harness.InGrace)
		e.Contains(tenant("ttl explain job/etl").Out, `7d, from rule "etl" of RetentionPolicy data`)
		e.Eventually("the wait leaves the status", func() bool {
			return tenant("get ttlpolicy data -o=jsonpath={.status.inGrace}{.status.graceEnds}").Out == ""
		})
		e.Equal("its rules are in force", e.Readiness(data, "Accepted"))
		e.Contains(tenant("get ttlpolicy").Out, "READY", "True", "Accepted   2")
		e.Untouched(etl)

		tenant("apply -f", file(typo))
		e.StatusShows("grace", func(s harness.Status) bool { return s.InGrace == 1 })
		e.Eventually("the change is recorded", func() bool { return try("ttl approve -n team --yes").Status == 0 })
		e.Gone(etl)
		d.Reaches(1, harness.Deletions, "source=policy")
		e.Untouched(other, outside)
	})
	e.Configure("rules: [{name: all, resources: [jobs], namespaces: [team], selector: fallback, ttl: 0}]")
	e.ApproveShorterGrace()
	e.Run("a new label is read in that namespace alone, and a runaway is capped", func() {
		runs := e.CreateMany(6, job("run").Label("pipeline", "a"))
		single := e.Create(job("single").Label("pipeline", "b"))
		d.Reaches(9, harness.Objects, harness.OfJobs, "reason=no-ttl")
		before := len(e.Proxy.Requests())
		tenant("apply -f", file("{resources: [jobs], selector: pipeline, keepAtMost: 2, groupBy: pipeline}"))
		e.Gone(runs[:4]...)
		e.Spared(runs[4], runs[5], single, other)
		for _, r := range e.Proxy.Requests()[before:] {
			if r.Query.Has("limit") || r.Query.Has("sendInitialEvents") {
				e.Contains(r.Path, "/namespaces/")
				e.Equal(true, strings.HasSuffix(r.Path, "/team/jobs") || strings.HasSuffix(r.Path, "/retentionpolicies"))
			}
		}
	})
	e.Run("Ready names what is wrong", func() {
		tenant("apply -f", file("{resources: [workflows], ttl: 0}"))
		e.Contains(e.Readiness(data, "Accepted"), "can only lengthen the life of workflows.argoproj.io", "policyResources")
		e.Gone(e.Create(job("by-the-rule").Label("fallback", "x")))

		tenant("apply -f", file("{resources: [jobs], selector: 'a b', ttl: 30d}"))
		e.Contains(e.Readiness(data, "InvalidPolicy"), "spec.rules[0].selector")
		e.Warnings(e.Get(data), "InvalidPolicy")
		kept := e.Create(job("kept").Label("fallback", "x"))
		e.Gone(e.Create(job("own").TTL("0")))
		e.Contains(tenant("ttl explain job/kept").Out, "kept (error)", "RetentionPolicy data is invalid")
		e.Untouched(kept, workflow)

		tenant("apply -f", file("{resources: [workflows], ttl: 0}"))
		e.Gone(kept)
		e.Configure("policyResources: [jobs, wf]\nrules: [{resources: [jobs], namespaces: [team], selector: fallback, ttl: 0}]")
		e.Gone(workflow)
		e.Eventually("the limit leaves the status", func() bool { return e.Readiness(data, "Accepted") == "its rules are in force" })
	})
	e.Run("a hold on a policy holds its namespace", func() {
		e.Contains(tenant("ttl hold retentionpolicy/data --reason audit").Out, "held: 0 due now")
		held := e.Create(job("held").TTL("0"))
		e.Contains(tenant("ttl explain job/held").Out, "RetentionPolicy data is held by")
		e.Spared(held)
		tenant("ttl release retentionpolicy/data")
		e.Gone(held)
	})
	e.Run("an edit that the watch has not shown is honoured", func() {
		var silent atomic.Bool
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			cluster.SilenceWatches(func() bool { return silent.Load() && aboutPolicies(r) })(w, r, next)
		})
		watchesOfPolicies := func() int {
			return len(e.Proxy.Matching(func(r cluster.Request) bool {
				return r.Query.Has("watch") && strings.HasSuffix(r.Path, "/retentionpolicies")
			}))
		}
		before := watchesOfPolicies()
		e.Proxy.CutWatches()
		e.Eventually("policies are watched again", func() bool { return watchesOfPolicies() > before })
		e.Canary("Job")
		silent.Store(true)
		tenant("apply -f", file("{resources: [jobs], selector: fresh, ttl: 30d}"))
		saved := e.Create(job("saved").Label("fallback", "x").Label("fresh", "x").At(time.Now().Add(3*time.Second - 2*time.Minute)))
		d.Exceeds(0, harness.Averted, "reason=extended")
		e.Untouched(saved)
	})
	e.Run("nothing goes until the policies are read", func() {
		d.Kill()
		e.Proxy.Refuse(http.StatusInternalServerError, aboutPolicies)
		waiting, own := e.Create(job("waiting").Label("fallback", "x")), e.Create(job("own").TTL("0"))
		d := e.Daemon()
		d.Reaches(0, harness.Ready, "resource="+config.PolicyResource)
		e.StatusShows("the fault", func(s harness.Status) bool { return fmt.Sprint(s.NotReady) == "["+config.PolicyResource+"]" })
		e.Contains(tenant("ttl explain job/own").Out, "kept (error)", "one may carry a hold", "refused by the test")
		e.Contains(e.Try("ttl status").Out, "Cannot read:", "refused by the test")
		e.Contains(tenant("ttl list").ErrOut, "the daemon cannot read "+config.PolicyResource, "refused by the test")
		try("ttl set job/other 1m").Fails(1, "--force") // It would go as soon as the doubt ends.
		e.Untouched(waiting, own)
		e.Proxy.Intercept(nil)
		e.Gone(waiting, own)

		saved := e.Get(job("saved").Object())
		e.Kubectl("delete crd " + config.PolicyResource)
		e.Gone(saved)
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
	e := harness.Bare(t)
	e.Must(e.Cluster.InstallPolicies(e.Ctx))
	e.Prepare(workload.KindOf("JobSet").SmallCRD())
	e.Configure("propagation: Background\nrules: [{resources: ['*'], ttl: 0}]")
	d := e.Daemon(cluster.ConfigMapFlag, "--metrics-by-namespace")
	// inTeam makes a namespace with one policy, which is created as Helm would: without strict validation of its fields.
	inTeam := func(namespace, rules string) *cluster.Object {
		e.Namespace(namespace, "")
		return e.CreateObject(workload.Policy(namespace, "p", rules))
	}

	e.Run("a kind outside policyResources is lengthened", func() {
		p := inTeam("ml", "{resources: ['*'], ttl: 400d}")
		e.Contains(e.Readiness(p, "Accepted"), "can only lengthen", "jobsets.jobset.x-k8s.io")
		kept := e.Create(workload.New("JobSet", "kept").In("ml"))
		e.Gone(e.Create(workload.New("JobSet", "elsewhere")))
		e.Untouched(kept)
		e.Contains(e.Kubectl("ttl explain -n ml jobset/kept").Out, "400d, from rule", "That lengthens 0s")
	})
	e.Run("an unknown key is not dropped", func() {
		p := inTeam("typo", "{resources: [jobs], selecter: scratch, ttl: 0}")
		e.Contains(e.Readiness(p, "InvalidPolicy"), "spec.rules[0].selecter", "did you mean selector?")
		kept := e.Create(workload.Job("kept").In("typo"))
		for _, step := range [][2]string{
			{`{"spec": {"rules": null, "rule": []}}`, "spec.rule: unknown key"},
			{`{"spec": null, "rules": []}`, "rules: unknown key"},
		} {
			e.Patch(p, "%s", step[0])
			e.Contains(e.Readiness(p, "InvalidPolicy"), step[1])
		}
		e.Untouched(kept)
		e.Patch(p, `{"rules": null}`)
		e.Equal("it has no rules", e.Readiness(p, "Accepted"))
		e.Gone(kept)
		blank := inTeam("blank", "{resources: [jobs], ttl: 0, keepLast: null}")
		e.Contains(e.Readiness(blank, "InvalidPolicy"), "keepLast: has no value")
	})
	e.Run("past a limit policies keep, and holds still park", func() {
		keys := make([]string, 64)
		for i := range keys {
			keys[i] = fmt.Sprint("!k", i)
		}
		first := inTeam("crowded", fmt.Sprintf("{resources: [jobs], selector: %q, ttl: 0}", strings.Join(keys, ",")))
		e.Readiness(first, "Accepted")
		second := e.CreateObject(workload.Policy("crowded", "more", "{resources: [jobs], selector: more, ttl: 0}"))
		e.Contains(e.Readiness(first, "LimitExceeded"), "64 distinct label keys")
		kept := e.Create(workload.Job("kept").In("crowded"))
		e.Contains(e.Kubectl("ttl explain -n crowded job/kept").Out, "kept (error)", "64 distinct label keys")
		e.Annotate(second, "hold", "x")
		native := e.Create(workload.Job("native").In("crowded").NativeTTL(86400))
		e.Eventually("it is parked", func() bool { return e.Get(native).GetAnnotations()[marks.ParkedTTLAnnotation] != "" })
		e.Untouched(kept)
		e.Remove(second)
		e.Readiness(first, "Accepted")
		e.Gone(kept)
	})
	e.Run("a discovery that lacks the group hides no hold", func() {
		e.Annotate(inTeam("audit", ""), "hold", "x")
		held := e.Create(workload.Job("held").In("audit").TTL("0"))
		d.Reaches(1, harness.Objects, "object_namespace=audit", "reason=hold")
		discoveries := func() int { return len(e.Proxy.Matching(func(r cluster.Request) bool { return r.Path == "/apis" })) }
		e.Proxy.Intercept(hideGroups(func(*http.Request) bool { return false }, config.PolicyGroup, "jobset.x-k8s.io"))
		before := discoveries()
		e.Eventually("the daemon has had it", func() bool { return discoveries() >= before+2 })
		e.Untouched(held)
		e.Equal(false, strings.Contains(d.Log(), "stopped watching"))
		d.Kill()
		d := e.Daemon()
		e.Spared(held)

		// Without the right, a list says 403 whether or not the resource is served.
		d.Kill()
		e.Proxy.Intercept(hideGroups(aboutPolicies, config.PolicyGroup))
		d = e.Daemon()
		d.Reaches(0, harness.Ready, "resource="+config.PolicyResource)
		d.Exceeds(0, harness.Objects, "reason=error")
		e.Untouched(held)
		e.Kubectl("delete crd " + config.PolicyResource)
		e.Gone(held)
	})
}
