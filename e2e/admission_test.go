package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

func TestAdmission(t *testing.T) {
	e := bareEnv(t)
	e.must(e.InstallCRDs(e.ctx, workload.KindOf("Workflow").SmallCRD()))
	e.startCollector()
	legacy := e.create(workload.Job("legacy").TTL("1 month").Annotate("ttlgc.dev/hold-until", "someday"))
	e.create(workload.Job("x"))
	e.create(workload.New("Workflow", "x"))
	e.kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize"))
	e.eventually("the policy is in force", func() bool { return e.try("annotate job x ttlgc.dev/ttl=-5m --dry-run=server").status == 1 })

	e.run("bad values are refused on the spot", func(e *env) {
		for _, value := range []string{"-5m", "1month", "1M", "", "1h30", "oops=1h"} {
			e.failed(e.try("annotate job x", "ttlgc.dev/ttl="+value), 1, "such as 90s, 1h30m, 7d")
		}
		for _, value := range []string{"failed=1,5d", "failed=86,400", "604.800", "1h,failed= 1.000 "} {
			e.failed(e.try("annotate job x", "ttlgc.dev/ttl="+value), 1, "ambiguous", "1.5d", "604800")
		}
		e.kubectl("annotate job x ttlgc.dev/ignore-guards=helm,gitops,volumes --dry-run=server")
		e.failed(e.try("annotate workflow x ttlgc.dev/ttl=2y"), 1, "such as 90s")
		e.failed(e.try("annotate namespace default ttlgc.dev/ttl=2y"), 1, "such as 90s")
		e.failed(e.try("annotate job x ttlgc.dev/hold-until=friday"), 1, "such as 2030-01-31")
		e.failed(e.try("annotate job x ttlgc.dev/ignore-guards=child"), 1, "owned, gitops, helm and volumes")
		_, err := e.Create(e.ctx, workload.Job("new").TTL("x").Object())
		e.contains(fmt.Sprint(err), "such as 90s")
	})
	e.run("only what the request changes is judged", func(e *env) {
		e.patch(legacy, `{"metadata": {"labels": {"a": "b"}, "annotations": {"ttlgc.dev/hold": "x"}}}`)
		e.create(workload.Job("from-a-template").TTL("x").OwnedBy(e.cronJob()))
	})
	e.run("an operator may copy a template's typo", func(e *env) {
		e.grant("{kind: ServiceAccount, namespace: argo, name: argo}",
			"{apiGroups: [argoproj.io, batch], resources: [workflows, jobs], verbs: ['*']}")
		const asOperator = " --overwrite --as=system:serviceaccount:argo:argo"
		e.create(workload.New("Workflow", "copied"))
		e.eventually("the rights are there", func() bool { return e.try("annotate workflow copied a=b"+asOperator).status == 0 })
		e.kubectl("annotate workflow copied ttlgc.dev/ttl=1month ttlgc.dev/hold-until=friday ttlgc.dev/ignore-guards=all" + asOperator)
		e.failed(e.try("annotate workflow copied ttlgc.dev/ttl=2months"+asOperator), 1, "such as 90s")
		e.failed(e.try("annotate job x ttlgc.dev/ttl=1month"+asOperator), 1, "such as 90s")
	})
	e.run("it warns of exactly the keys that the daemon takes for misspelt", func(e *env) {
		const warning = "looks like one of ttlgc's annotations"
		e.eventually("the warning is in force", func() bool {
			return strings.Contains(e.kubectl("label job x ttlgc.dev/ttl=7d --dry-run=server").errOut, warning)
		})
		e.contains(e.kubectl("annotate namespace default ttlgc.io/hold=x --dry-run=server").errOut, warning, "ttlgc.io/hold")
		e.equal("", e.kubectl("annotate job x ttlgc.dev/TTL=7d ttlgc.dev/ttl=7d --dry-run=server").errOut)

		var warnings strings.Builder
		connection := rest.CopyConfig(e.Admin)
		connection.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
		namespaces := kubernetes.NewForConfigOrDie(connection).CoreV1().Namespaces()
		for prefix := range strings.FieldsSeq("ttlgc.dev ttlgc TTLGC.io ttlgc-x.dev ttlgcx.dev my.ttlgc.dev") {
			for name := range strings.FieldsSeq("TTL tl tlt ttls txl t_t_l Hold hodl old holds holdUntil " +
				"hold.unitl hold-untl tier holder until lth spec_ttl") {
				namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "dry",
					Annotations: map[string]string{prefix + "/" + name: "x"}}}
				warnings.Reset()
				_, err := namespaces.Create(e.ctx, namespace, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				e.must(err)
				misspelt := len(feedback.NamespaceWarnings(config.Default(), "dry", team.SlimNamespace(namespace))) > 0
				if strings.Contains(warnings.String(), warning) != misspelt {
					e.t.Errorf("%s/%s: misspelt to the daemon: %t, but admission said %q", prefix, name, misspelt, &warnings)
				}
			}
		}
	})
	e.run("ttlgc is no way round RBAC", func(e *env) {
		e.grant("{kind: User, name: editor}, {kind: User, name: owner}",
			"{apiGroups: [batch, ''], resources: [jobs, jobs/status, namespaces], verbs: [get, create, patch]}")
		e.grant("{kind: User, name: owner}", "{apiGroups: [batch], resources: [jobs], verbs: [delete]}")
		e.eventually("the rights are there", func() bool { return e.try("auth can-i delete jobs --as owner").status == 0 })
		for i, tc := range []struct {
			key, before, after string // - is absent
			needsDelete        bool
		}{
			{"ttl", "-", "0", true}, {"ttl", "1h", "1d", true}, {"ttl", "never", "-", true},
			{"ttl", "1h", " Never", false}, {"ttl", "-", "failed=never", true},
			{"spec-ttl", "-", "0", true}, {"ignore-guards", "-", "owned", true}, {"ignore-guards", "owned", "-", false},
			{"archive", "-", "false", true}, {"archive", "-", "true", false}, {"archive", "false", "-", false},
			{"owner", "-", "{}", true}, {"owner", "{}", "-", true}, {"owner", "team-a", "team-b", false},
			{"hold", "-", "x", false}, {"hold", "x", "y", false}, {"hold", "x", "-", true},
			{"hold-until", "-", "2020-01-01", false}, {"hold-until", "2999-01-01", "-", true},
			{"hold-until", "2999-01-01", "2999-01-02t01:00:00z", false},
			{"hold-until", "2999-01-01", "2999-01-01T12:00:00Z", true},
			{"hold-until", "2999-01-01T12:00:00Z", "2999-01-01T13:00:00+02:00", true},
			{"hold-until", "2999-13-45", "2999-01-01", true}, {"hold-until", "2999-01-01", "9999-12-31", false},
		} {
			b, after := workload.Job(fmt.Sprint("job-", i)), "null"
			if tc.before != "-" {
				b = b.Annotate("ttlgc.dev/"+tc.key, tc.before)
			}
			if tc.after != "-" {
				after = fmt.Sprintf("%q", tc.after)
			}
			line := "patch job " + e.create(b).GetName() + " --type=merge --dry-run=server"
			patch := fmt.Sprintf(`--patch={"metadata": {"annotations": {"ttlgc.dev/%s": %s}}}`, tc.key, after)
			for _, as := range []string{" --as=editor", " --as=editor --subresource=status", " --as=owner"} {
				if r := e.try(line+as, patch); (r.status != 0) != (tc.needsDelete && as != " --as=owner") {
					e.t.Errorf("%+v%s: exit status %d: %s", tc, as, r.status, r.errOut)
				}
			}
		}
		e.failed(e.try("annotate job x ttlgc.dev/ttl=0 --as=editor"), 1, "needs the right to delete")
		e.kubectl("annotate namespace kube-public ttlgc.dev/ttl=0 --as=editor")

		// The right that counts on a scheduler is the one to delete its runs.
		e.grant("{kind: User, name: editor}, {kind: User, name: owner}", "{apiGroups: [batch], resources: [cronjobs], verbs: ['*']}")
		annotate := "annotate --overwrite cronjob/" + e.cronJob().GetName()
		e.eventually("the rights are there", func() bool { return e.try(annotate+" ttlgc.dev/hold=x --as=editor").status == 0 })
		e.failed(e.try(annotate+" ttlgc.dev/ttl=0 --as=editor"), 1, "a scheduler's runs")
		e.failed(e.try(annotate+" ttlgc.dev/hold- --as=editor"), 1, "a scheduler's runs")
		e.failed(e.try(annotate+" ttlgc.dev/ttl=1M --as=owner"), 1, "such as 90s")
		e.kubectl(annotate + " ttlgc.dev/ttl=0 ttlgc.dev/hold- --as=owner")
	})
	e.run("whatever the daemon accepts, admission accepts", func(e *env) {
		random := rand.New(rand.NewPCG(9, 10))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		space := func() string {
			return pick("", "", "", "", " ", "  ", "\t", "\n", "\v", "\u00a0", "\u0085", "\u2028", "\u3000")
		}
		anyCase := func(word string) string {
			return pick(word, word, strings.ToUpper(word), strings.ToUpper(word[:min(1, len(word))])+word[min(1, len(word)):])
		}
		units := strings.Fields("ms s sec secs second seconds m m m min mins minute minutes h h h hr " +
			"hrs hour hours d day days w wk wks week weeks mo")
		term := func() string {
			return pick("0", "1", "30", "1.5", ".5", "007") + space() + anyCase(pick(append(units, "", "")...)) + space()
		}
		part := func() string {
			outcome := pick("", "", anyCase(pick("succeeded", "failed", "cancelled", "canceled"))+space()+"="+space())
			return space() + outcome + pick(term(), term(), term()+term(), term()+term()+term(), anyCase("never")+space())
		}
		admitted := func(key, value string) {
			obj := workload.New("Workflow", "dry").Object()
			obj.SetAnnotations(map[string]string{key: value})
			if _, err := e.For(obj).Create(e.ctx, obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
				e.t.Errorf("%s=%q: invalid: %t: %v", key, value, apierrors.IsInvalid(err), err)
			}
		}
		admitted(marks.TTLAnnotation, "1H 30M 5S")
		for accepted := 0; accepted < 600; {
			if value := pick(part(), part()+","+part(), part()+","+part()+","+part()); ttl.Check(value) == nil {
				admitted(marks.TTLAnnotation, value)
				accepted++
			}
		}
		for range 50 {
			at := time.Unix(random.Int64N(4e9), random.Int64N(1e9)).In(time.FixedZone("", (random.IntN(25)-12)*3600))
			value := space() + pick(at.Format(time.DateOnly), at.Format(time.RFC3339),
				strings.ToLower(at.Format(time.RFC3339Nano))) + space()
			_, err := marks.ParseHoldUntil(value)
			e.must(err)
			admitted(marks.HoldUntilAnnotation, value)
		}
	})
	e.run("the daemon's own patches pass", func(e *env) {
		e.runInstalled()
		job := e.create(workload.Job("parked").NativeTTL(5).TTL("1d"))
		e.eventually("it is parked", func() bool { return e.get(job).GetAnnotations()[marks.ParkedTTLAnnotation] == "5" })
		run := e.create(workload.Job("detached").OwnedBy(e.cronJob()).Annotate("ttlgc.dev/hold", "x"))
		e.eventually("it is detached", func() bool { return len(e.get(run).GetOwnerReferences()) == 0 })
	})
}
