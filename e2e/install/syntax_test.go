package install

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// typedValues lists what people type for a TTL, a duration or a count. The daemon's parser says which is valid where.
func typedValues() []string {
	return []string{
		"0", " 30", "007", "+5", "1.5d", ".5", "1H30M", "7 Days\n", "7\u00a0d", "never", "Forever", "for ever", "none", "", " ",
		"1h,", "1h , ", "5,", "forever,", ",", ",1h", "1h,,", "1h,,failed=7d", "failed=,",
		"success=1h,failure=7d", "Successful = 1h, fail=forever, cancel=0,", "succeed=1h,canceled=2h", "100, success=5, failure=500,",
		"completed=1h", "error=1h", "failed:7d", "1h;failed=7d", "failed=cancelled=1h", "1M", "6 months", "1h30", "-1",
		"1h,5d", "1h,failed=2h,never", "failed=1h,failure=2h", "success=1, 5, succeeded=2", "cancel=1h,canceled=1h", "forever,failed=1h",
		"failed=1,5d", "failed=1,500", "failed=1, 5", "failed=3600,7d", "failed=1.5,7d", "604.800", "604.800,", "604.800s",
		"36525d", "36526d", "1h,failed=99999 Days", "0099999.5d", "0.99999d", "5217w", "5218w", "876600h", "876601h", "1h999999999m",
		"52596000min", "52596001m", "9999999999ms", "3155760000", "3155760001", "9999999999s,", "failed=9999999999,1h",
	}
}

func dryRun(e *harness.Env, obj *cluster.Object) error {
	_, err := e.Cluster.For(obj).Create(e.Ctx, obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func testAgreement(e *harness.Env) {
	e.Must(e.Cluster.InstallPolicies(e.Ctx))
	rules := []string{
		"podTTL: 900", "ttl: 3155760000", "ttl: 3155760001", "ttl: 1d, podTTL: -1", "name: idle",
		"ttl: 1d, keepLast: 1, groupBy: a", "keepAtMost: 1, groupBy: [a, example.com/b]",
		"keepAtMost: 1, groupBy: []", "keepAtMost: 1, groupBy: ''", "keepAtMost: 1, groupBy: ['']", "keepAtMost: 1, groupBy: [[a]]",
		"keepAtMost: 1, groupBy: [a, b, c, d, e, f, g, h, i]", "ttl: 1d, groupBy: a", "ttl: 1d, keepLast: 0, groupBy: [a]",
	}
	wholeRules := len(rules)
	for _, value := range typedValues() {
		if err := dryRun(e, workload.Job("dry").TTL(value).Object()); (err == nil) != (ttl.Check(value) == nil) {
			e.T.Errorf("the annotation %q: the daemon says %v, and admission %v", value, ttl.Check(value), err)
		}
		for _, key := range []string{"ttl", "podTTL", "keepAtMost", "ttl: 1d, keepLast: 1, keepLastFor"} {
			rules = append(rules, fmt.Sprintf("%s: %q", key, value))
		}
	}
	for i, rule := range rules {
		rules[i] = "{resources: [jobs], " + rule + "}"
		policy := workload.Policy("default", "dry", rules[i])
		if faults, err := config.SlimPolicy(policy).Faults, dryRun(e, policy); (err == nil) != (len(faults) == 0) {
			e.T.Errorf("a policy with %s: the daemon says %q, and the CRD %v", rule, faults, err)
		}
	}
	idleGroups := workload.Policy("default", "dry", "{resources: [jobs], ttl: 1d, groupBy: a}")
	e.Contains(fmt.Sprint(dryRun(e, idleGroups)), "has no effect without")
	e.Contains(fmt.Sprint(dryRun(e, workload.Policy("default", "dry", "{resources: [jobs], ttl: 99999d}"))), "100 years, write never")

	for _, groupBy := range []string{"a", "b", "[a, b]", "a"} {
		grouped := workload.Policy("kube-public", "grouped", "{resources: [jobs], keepAtMost: 9, groupBy: "+groupBy+"}")
		e.Kubectl("apply --server-side -f", e.Manifest(grouped))
	}

	// Helm names every fault at once. Its schema looks at each key by itself, and leaves the rest to `kubectl ttl check`.
	rules = append(rules[wholeRules:], "{resources: [jobs], when: 'true', podTTL: 0, ignoreGuards: [other-cleaner]}",
		"{resources: [jobs], keepAtMost: 1, groupBy: a}", "{resources: [jobs], keepAtMost: 1, groupBy: [a, b]}",
		"{resources: [jobs], keepAtMost: 1, groupBy: []}", "{resources: [jobs], ttl: 1d, when: ''}",
		"{resources: [jobs], ttl: 3155760000}", "{resources: [jobs], ttl: 3155760001}")
	values := e.File("values.yaml", "config: {rules: ["+strings.Join(rules, ",\n")+"]}")
	refusal := e.Helm("template", "ttlgc", harness.Chart(), "--values", values).ErrOut
	for i, rule := range rules {
		_, err := config.Load([]byte("{apiVersion: ttlgc.dev/v1, kind: Config, rules: [" + rule + "]}"))
		if refused := strings.Contains(refusal, fmt.Sprintf("/config/rules/%d/", i)); refused != (err != nil) {
			e.T.Errorf("the rule %s: the daemon says %v, and Helm refuses it: %t", rule, err, refused)
		}
	}
	e.Contains(refusal, "must be 'a TTL such as 90s", "must be 'one duration such as", "must be 'a whole number above 0")
	e.Equal(false, strings.Contains(refusal, "pattern"))
}

// testTimes finishes a Job just before and just after its hold has ended. Admission has no clock, and goes by that finish.
func testTimes(e *harness.Env) {
	for i, text := range []string{
		"2400-02-29", "2400-01-31T18:00:30Z", "2400-01-31T18:00", " 2400-01-31 8:00 ", "2400-01-31 18:00:30", "2400-01-31t18:00z",
		"2400-01-31 18:00 utc", "2400-01-31 18:00GMT", "2400-01-31T18:00-08", "2400-01-31 18:00 +0530", "2400-01-31 8:00:30,5-03:30",
		"2500-02-29", "2400-01-31T24:00", "2400-01-31 18", "2400-01-31 18:00 CST", "2400-01-31 18:00 UTC+2", "2400-01-31-08:00",
		"forever",
	} {
		moment, err := ttl.ParseMoment(text)
		annotated := e.Try("annotate job x --dry-run=server", marks.HoldUntilAnnotation+"="+text)
		warned := strings.Contains(annotated.ErrOut, "reads it as UTC")
		if (annotated.Status == 0) != (err == nil) || err == nil && warned != moment.Zoneless {
			e.T.Errorf("%q: the daemon reads %+v, %v, and admission says %q", text, moment, err, annotated.ErrOut)
		}
		if err != nil {
			continue
		}
		for state, finish := range map[string]time.Time{"held": moment.End().Add(-time.Second), "free": moment.End()} {
			job := e.Create(workload.Job(fmt.Sprint(state, "-", i)).At(finish).Annotate(marks.HoldUntilAnnotation, text))
			if harness.RefusesDeletion(e, harness.CronJobController, job) != (state == "held") {
				e.T.Errorf("%q: a Job that finished at %s is not %s", text, finish, state)
			}
		}
	}
}

// testBareNumbers needs a running daemon.
func testBareNumbers(e *harness.Env) {
	const advice = "30 has no unit, so it means seconds: write 30s if that is meant, or 30d for days"
	e.Namespace("bare", "")
	namespace, cron := workload.Parse("{apiVersion: v1, kind: Namespace, metadata: {name: bare}}"), e.CronJob()
	for target, obj := range map[string]*cluster.Object{"namespace/bare": namespace, "cronjob/" + cron.GetName(): cron} {
		e.Contains(e.Kubectl("ttl set --force "+target+" 1h,failed=30").ErrOut, advice)
		e.Contains(e.Warnings(e.Get(obj), marks.TTLWithoutUnit)[0].Message, advice)
	}
	e.Contains(e.Kubectl("ttl explain cronjob/"+cron.GetName()).Out, advice)
	e.Create(workload.Job("run").In("bare").State("running"))
	e.Contains(e.Kubectl("ttl explain job/run -n bare").Out, "on Namespace bare, "+advice)
	policy := e.CreateObject(workload.Policy("bare", "p", "{name: pods, resources: [jobs], podTTL: 30}"))
	e.Contains(e.Warnings(policy, marks.TTLWithoutUnit)[0].Message, `the podTTL of rule "pods": `+advice)
}
