package install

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
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

func TestAdmission(t *testing.T) {
	e := harness.Bare(t)
	e.InstallCRDs(workload.KindOf("Workflow").SmallCRD())
	e.StartKubeGC()
	legacy := e.Create(workload.Job("legacy").TTL("1 month").Annotate("ttlgc.dev/hold-until", "someday"))
	e.Create(workload.Job("x"))
	e.Create(workload.New("Workflow", "x"))
	e.Kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize"))
	e.Eventually("the policy is in force", func() bool { return e.Try("annotate job x ttlgc.dev/ttl=-5m --dry-run=server").Status == 1 })

	e.Run("bad values are refused on the spot", func() {
		for _, value := range []string{"-5m", "1month", "1M", "", "1h30", "oops=1h"} {
			e.Try("annotate job x", "ttlgc.dev/ttl="+value).Fails(1, "such as 90s, 1h30m, 7d")
		}
		for _, value := range []string{"failed=1,5d", "failed=86,400", "604.800", "1h,failed= 1.000 "} {
			e.Try("annotate job x", "ttlgc.dev/ttl="+value).Fails(1, "ambiguous", "1.5d", "604800")
		}
		e.Kubectl("annotate job x ttlgc.dev/ignore-guards=helm,gitops,volumes,other-cleaner --dry-run=server")
		e.Try("annotate workflow x ttlgc.dev/ttl=2y").Fails(1, "such as 90s")
		e.Try("annotate namespace default ttlgc.dev/ttl=2y").Fails(1, "such as 90s")
		e.Try("annotate job x ttlgc.dev/hold-until=friday").Fails(1, "such as 2030-01-31")
		e.Try("annotate job x ttlgc.dev/ignore-guards=child").Fails(1, "owned, gitops, helm, volumes and other-cleaner")
		_, err := e.Cluster.Create(e.Ctx, workload.Job("new").TTL("x").Object())
		e.Contains(fmt.Sprint(err), "such as 90s")
	})
	e.Run("only what the request changes is judged", func() {
		e.Patch(legacy, `{"metadata": {"labels": {"a": "b"}, "annotations": {"ttlgc.dev/hold": "x"}}}`)
		e.Create(workload.Job("from-a-template").TTL("x").OwnedBy(e.CronJob()))
	})
	e.Run("an operator may copy a template's typo", func() {
		e.Grant("{kind: ServiceAccount, namespace: argo, name: argo}",
			"{apiGroups: [argoproj.io, batch], resources: [workflows, jobs], verbs: ['*']}")
		const asOperator = " --overwrite --as=system:serviceaccount:argo:argo"
		e.Create(workload.New("Workflow", "copied"))
		e.Kubectl("annotate workflow copied ttlgc.dev/ttl=1month ttlgc.dev/hold-until=friday ttlgc.dev/ignore-guards=all" + asOperator)
		e.Try("annotate workflow copied ttlgc.dev/ttl=2months"+asOperator).Fails(1, "such as 90s")
		e.Try("annotate job x ttlgc.dev/ttl=1month"+asOperator).Fails(1, "such as 90s")
	})
	e.Run("it warns of exactly the keys that the daemon takes for misspelt", func() {
		const warning = "looks like one of ttlgc's annotations"
		e.Eventually("the warning is in force", func() bool {
			return strings.Contains(e.Kubectl("label job x ttlgc.dev/ttl=7d --dry-run=server").ErrOut, warning)
		})
		e.Contains(e.Kubectl("annotate namespace default ttlgc.io/hold=x --dry-run=server").ErrOut, warning, "ttlgc.io/hold")
		e.Equal("", e.Kubectl("annotate job x ttlgc.dev/TTL=7d ttlgc.dev/ttl=7d --dry-run=server").ErrOut)

		var warnings strings.Builder
		connection := rest.CopyConfig(e.Cluster.Admin)
		connection.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
		namespaces := kubernetes.NewForConfigOrDie(connection).CoreV1().Namespaces()
		for prefix := range strings.FieldsSeq("ttlgc.dev ttlgc TTLGC.io ttlgc-x.dev ttlgcx.dev my.ttlgc.dev") {
			for name := range strings.FieldsSeq("TTL tl tlt ttls txl t_t_l Hold hodl old holds holdUntil " +
				"hold.unitl hold-untl tier holder until lth spec_ttl") {
				namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "dry",
					Annotations: map[string]string{prefix + "/" + name: "x"}}}
				warnings.Reset()
				_, err := namespaces.Create(e.Ctx, namespace, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				e.Must(err)
				misspelt := len(feedback.NamespaceWarnings(config.Default(), "dry", team.SlimNamespace(namespace))) > 0
				if strings.Contains(warnings.String(), warning) != misspelt {
					e.T.Errorf("%s/%s: misspelt to the daemon: %t, but admission said %q", prefix, name, misspelt, &warnings)
				}
			}
		}
	})
	e.Run("ttlgc is no way round RBAC", func() {
		e.Grant("{kind: User, name: editor}, {kind: User, name: owner}",
			"{apiGroups: [batch, ''], resources: [jobs, jobs/status, namespaces], verbs: [get, create, patch]}")
		e.Grant("{kind: User, name: owner}", "{apiGroups: [batch], resources: [jobs], verbs: [delete]}")
		cron := e.CronJob() // What it owns may be created with any value.
		for i, tc := range []struct {
			key, before, after string // - is absent
			needsDelete        bool
		}{
			{"ttl", "-", "0", true}, {"ttl", "1h", "1d", true}, {"ttl", "never", "-", true},
			{"ttl", "1h", " Never", false}, {"ttl", "1h", "forever,", false}, {"ttl", "-", "failed=never", true},
			{"spec-ttl", "-", "0", true}, {"ignore-guards", "-", "owned", true}, {"ignore-guards", "owned", "-", false},
			{"archive", "-", "false", true}, {"archive", "-", "true", false}, {"archive", "false", "-", false},
			{"owner", "-", "{}", true}, {"owner", "{}", "-", true}, {"owner", "team-a", "team-b", false},
			{"hold", "-", "x", false}, {"hold", "x", "y", false}, {"hold", "x", "-", true},
			{"hold-until", "-", "2020-01-01", false}, {"hold-until", "2999-01-01", "-", true},
			{"hold-until", "2999-01-01", "2999-01-02t01:00:00z", false},
			{"hold-until", "2999-01-01", "2999-01-01T12:00:00Z", true},
			{"hold-until", "2999-01-01T12:00:00Z", "2999-01-01T13:00:00+02:00", true},
			{"hold-until", "2999-01-01 9:00", "2999-01-01T09:01 UTC", false},
			{"hold-until", "2999-01-01 9:00", "2999-01-01 14:29 +0530", true},
			{"hold-until", "2999-13-45", "2999-01-01", true}, {"hold-until", "2999-01-01", "9999-12-31", false},
		} {
			b, after := workload.Job(fmt.Sprint("job-", i)).OwnedBy(cron), "null"
			if tc.before != "-" {
				b = b.Annotate("ttlgc.dev/"+tc.key, tc.before)
			}
			if tc.after != "-" {
				after = fmt.Sprintf("%q", tc.after)
			}
			line := "patch job " + e.Create(b).GetName() + " --type=merge --dry-run=server"
			patch := fmt.Sprintf(`--patch={"metadata": {"annotations": {"ttlgc.dev/%s": %s}}}`, tc.key, after)
			for _, as := range []string{" --as=editor", " --as=editor --subresource=status", " --as=owner"} {
				if r := e.Try(line+as, patch); (r.Status != 0) != (tc.needsDelete && as != " --as=owner") {
					e.T.Errorf("%+v%s: exit status %d: %s", tc, as, r.Status, r.ErrOut)
				}
			}
		}
		e.Try("annotate job x ttlgc.dev/ttl=0 --as=editor").Fails(1, "needs the right to delete")
		e.Kubectl("annotate namespace kube-public ttlgc.dev/ttl=0 --as=editor")

		// The right that counts on a scheduler is the one to delete its runs.
		e.Grant("{kind: User, name: editor}, {kind: User, name: owner}", "{apiGroups: [batch], resources: [cronjobs], verbs: ['*']}")
		annotate := "annotate --overwrite cronjob/" + e.CronJob().GetName()
		e.Kubectl(annotate + " ttlgc.dev/hold=x --as=editor")
		e.Try(annotate+" ttlgc.dev/ttl=0 --as=editor").Fails(1, "a scheduler's runs")
		e.Try(annotate+" ttlgc.dev/hold- --as=editor").Fails(1, "a scheduler's runs")
		e.Try(annotate+" ttlgc.dev/ttl=1M --as=owner").Fails(1, "such as 90s")
		e.Kubectl(annotate + " ttlgc.dev/ttl=0 ttlgc.dev/hold- --as=owner")
	})
	e.Run("marks are carried over without the right to delete", func() {
		e.Namespace("moving", "")
		job := e.Create(workload.Job("marked").In("moving").Annotate("janitor/ttl", "forever"))
		e.Grant("{kind: User, name: mover}", "{apiGroups: ['*'], resources: ['*'], verbs: [get, list, patch]}")
		e.Contains(e.Kubectl("ttl migrate --holds -n moving --yes --as=mover").ErrOut, "admission refused ttlgc.dev/ignore-guards")
		annotations := e.Get(job).GetAnnotations()
		e.Equal("carried over from janitor/ttl=forever", annotations[marks.HoldAnnotation])
		e.Equal("", annotations[marks.IgnoreGuardsAnnotation])
	})
	e.Run("whatever the daemon accepts, admission accepts", func() {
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
			outcome := pick("", "", anyCase(pick("succeeded", "success", "failed", "failure", "cancelled", "canceled"))+space()+"="+space())
			return space() + outcome + pick(term(), term(), term()+term(), term()+term()+term(), anyCase(pick("never", "forever"))+space())
		}
		admitted := func(key, value string) {
			obj := workload.New("Workflow", "dry").Object()
			obj.SetAnnotations(map[string]string{key: value})
			if _, err := e.Cluster.For(obj).Create(e.Ctx, obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
				e.T.Errorf("%s=%q: invalid: %t: %v", key, value, apierrors.IsInvalid(err), err)
			}
		}
		admitted(marks.TTLAnnotation, "1H 30M 5S")
		for accepted := 0; accepted < 600; {
			if value := pick(part(), part()+","+space(), part()+","+part(), part()+","+part()+","+part()); ttl.Check(value) == nil {
				admitted(marks.TTLAnnotation, value)
				accepted++
			}
		}
		for range 50 {
			at := time.Unix(random.Int64N(4e9), random.Int64N(1e9)).In(time.FixedZone("", (random.IntN(25)-12)*3600))
			value := space() + pick(at.Format(time.DateOnly), at.Format(time.RFC3339),
				strings.ToLower(at.Format(time.RFC3339Nano))) + space()
			_, err := marks.ParseHoldUntil(value)
			e.Must(err)
			admitted(marks.HoldUntilAnnotation, value)
		}
	})
	e.Run("admission, the CRD and Helm agree with the daemon", func() { testAgreement(e) })
	e.Run("admission reads a time as the daemon does", func() { testTimes(e) })
	e.RunInstalled()
	e.Run("the daemon's own patches pass", func() {
		job := e.Create(workload.Job("parked").NativeTTL(5).TTL("1d"))
		e.Eventually("it is parked", func() bool { return e.Get(job).GetAnnotations()[marks.ParkedTTLAnnotation] == "5" })
		run := e.Create(workload.Job("detached").OwnedBy(e.CronJob()).Annotate("ttlgc.dev/hold", "x"))
		e.Eventually("it is detached", func() bool { return len(e.Get(run).GetOwnerReferences()) == 0 })
	})
	e.Run("a small number with no unit in a default is pointed out", func() { testBareNumbers(e) })
}
