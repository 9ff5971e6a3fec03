package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/marks"
)

const (
	cronJobController = "system:serviceaccount:kube-system:cronjob-controller"
	ttlController     = "system:serviceaccount:kube-system:ttl-after-finished-controller"
	holdRefusal       = "ttlgc keeps this Job"
)

// refuses asks whether admission would refuse that user the deletion of a Job.
func (e *env) refuses(user string, job *object) bool {
	e.t.Helper()
	connection := rest.CopyConfig(e.Admin)
	connection.Impersonate.UserName = user
	as := cluster.Cluster{Dynamic: dynamic.NewForConfigOrDie(connection)}
	err := as.For(job).Delete(e.ctx, job.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && !strings.Contains(err.Error(), holdRefusal) {
		e.t.Fatal(err)
	}
	return err != nil
}

// backHolds installs the plain manifests, and starts Kubernetes' controllers. No daemon runs.
func (e *env) backHolds() {
	e.t.Helper()
	e.kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize"))
	e.controllers = []string{"cronjob", "ttl-after-finished", "namespace"}
	e.startCollector()
	probe := e.create(workload.Job("probe").Annotate(marks.HoldUntilAnnotation, "2999-01-01"))
	e.eventually("the policy is in force", func() bool { return e.refuses(cronJobController, probe) })
}

// wasRefused waits until a controller has tried to delete the Job, and expects it to be still there.
func (e *env) wasRefused(job *object) {
	e.t.Helper()
	e.eventually("a controller has tried to delete "+job.GetName(), func() bool {
		refusal := fmt.Sprintf(`%s\" is forbidden`, job.GetName())
		return strings.Contains(e.collector.Log(), refusal) || !e.Exists(e.ctx, job)
	})
	e.untouched(job)
}

func heldJob(name string) workload.Builder {
	return workload.Job(name).Annotate(marks.HoldAnnotation, "evidence")
}

// withEndedHold takes a held Job. It makes that one which finished and was last written an hour ago, and was held for half of that.
// Its label keeps the daemon from deleting or detaching it.
func (e *env) withEndedHold(held workload.Builder) *object {
	e.t.Helper()
	finish := time.Now().Add(-time.Hour)
	job := e.create(held.At(finish).Label("argocd.argoproj.io/instance", "shop").
		Annotate(marks.HoldUntilAnnotation, finish.Add(30*time.Minute).Format(time.RFC3339)))
	e.patch(job, `{"metadata": {"annotations": {"ttlgc.dev/hold": null}, "managedFields": [{"manager": "m", "operation": "Update",
		"apiVersion": "batch/v1", "time": %q, "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:suspend": {}}}}]}}`,
		finish.Format(time.RFC3339))
	return job
}

func TestAdmissionBacksHolds(t *testing.T) {
	e := bareEnv(t)
	e.ControllerFlags = []string{"--use-service-account-credentials"}
	cronWorkflows := workload.Kind{Base: map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "CronWorkflow"}}
	e.must(e.InstallCRDs(e.ctx, workload.KindOf("Workflow").SmallCRD(), cronWorkflows.SmallCRD()))
	e.backHolds()
	e.checkControllersAgainstHolds()

	e.run("it reads holds as the daemon does", func(e *env) {
		jobs := []workload.Builder{workload.Job(""), heldJob(""), heldJob("").State("failed"), heldJob("").State("running"),
			workload.Job("").Label(marks.HoldAnnotation, "x"), workload.Job("").Label(marks.HoldUntilAnnotation, "2020-01-01"),
			heldJob("").Annotate(marks.HoldUntilAnnotation, "2020-01-01"),
			workload.Job("").Annotate("ttlgc.dev/holdUntil", "x").Annotate(marks.HoldUntilAnnotation, "2020-01-01")}
		for key := range strings.FieldsSeq("ttlgc.io/hold ttlgc.dev/hodl ttlgc.dev/holdUntil ttlgc.dev/held-by ttlgc.dev/tll a.io/hold") {
			jobs = append(jobs, workload.Job("").Annotate(key, "2020-01-01"))
		}
		now := time.Now().UTC()
		for _, until := range []string{"2020-01-01", " 2020-02-29 ", "2021-02-29", "2020-04-31", "2020-12-31t1:00:00,5z", "friday", "",
			"2020-13-01", "2020-01-01T25:00:00Z", "9999-12-31", "9999-12-31T23:59:59-05:00", now.Add(time.Hour).Format(time.DateOnly),
			now.Add(time.Hour).In(time.FixedZone("", -5*3600)).Format(time.RFC3339),
			now.Add(-time.Hour).In(time.FixedZone("", 5*3600)).Format(time.RFC3339)} {
			jobs = append(jobs, workload.Job("").Annotate(marks.HoldUntilAnnotation, until))
		}
		owner := e.create(workload.ConfigMap("owner")) // a create that has an owner may carry a bad value
		for i, b := range jobs {
			obj := b.OwnedBy(owner).Object()
			obj.SetName(fmt.Sprint("case-", i))
			job := e.createObject(obj)
			want := marks.HoldsOf(job).Active(now) && i != 3
			if e.refuses(cronJobController, job) != want || e.refuses(ttlController, job) != want {
				e.t.Errorf("%d: labels %v, annotations %v: want refused: %t", i, job.GetLabels(), job.GetAnnotations(), want)
			}
		}
	})
	e.run("a Namespace's hold stops the TTL, but lets no CronJob fill it", func(e *env) {
		for i, hold := range []string{"annotations: {ttlgc.dev/hold: x}", "labels: {ttlgc.dev/hold: x}"} {
			job := e.create(workload.Job(fmt.Sprint("in-held-", i)).In(e.namespace(fmt.Sprint("held-", i), hold).GetName()).NativeTTL(0))
			e.wasRefused(job)
			e.equal(false, e.refuses(cronJobController, job))
		}
	})
	var awaitDaemon []*object
	e.run("an ended hold-until lasts until something shows the time", func(e *env) {
		cron := e.realCronJob("brief", "successfulJobsHistoryLimit: 0")
		awaitDaemon = []*object{e.withEndedHold(heldJob("pruned").OwnedBy(cron.object)), e.withEndedHold(heldJob("early").NativeTTL(0))}
		e.gone(e.withEndedHold(heldJob("outlasted").NativeTTL(3000)))
		edited := e.withEndedHold(heldJob("edited"))
		e.equal(true, e.refuses(cronJobController, edited))
		e.patch(edited, `{"metadata": {"labels": {"a": "b"}}}`)
		e.equal(false, e.refuses(cronJobController, edited))
		e.untouched(awaitDaemon...)
	})
	e.runInstalled()
	e.run("the daemon ends it for the others", func(e *env) { e.gone(awaitDaemon...) })
	e.run("a Job with an instance label is not detached, and stays", func(e *env) {
		cron := e.realCronJob("tracked", "failedJobsHistoryLimit: 1")
		held := e.startRun(cron)
		e.patch(held, `{"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}}`)
		e.contains(e.kubectl("ttl hold --until 7d job/"+held.GetName()).errOut, "Argo CD", "admission policy")
		e.finishRun(held, "failed")
		e.finishRun(e.startRun(cron), "failed")
		e.contains(e.warnings(cron.object, "FailedDelete")[0].Message, holdRefusal)
		e.failed(e.try("ttl hold --reason x --detach job/"+held.GetName()), 1, "Argo CD")
		e.canary()
		e.equal(1, len(e.get(held).GetOwnerReferences()))
	})
	e.run("hold detaches a CronWorkflow's run unasked", (*env).checkHoldDetachesAWorkflow)
	e.run("hold --detach refuses when it cannot read the CronJob", func(e *env) {
		job := e.create(workload.Job("unseen").OwnedBy(e.cronJob()))
		detach := "ttl hold --reason x --detach job/unseen"
		e.grant("{kind: User, name: jobs-only}", "{apiGroups: [batch], resources: [jobs], verbs: ['*']}")
		e.eventually("the rights are there", func() bool { return e.try("auth can-i patch jobs --as jobs-only").status == 0 })
		e.failed(e.try(detach+" --as jobs-only"), 1, "cannot be read", "forbidden")

		kubeconfig, err := e.WriteKubeconfig(e.proxy.Route(e.Admin))
		e.must(err)
		e.refuse(http.StatusInternalServerError, func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/cronjobs") })
		e.failed(e.try(detach+" --kubeconfig", kubeconfig), 1, "cannot be read")
		e.equal(job.GetResourceVersion(), e.get(job).GetResourceVersion())
	})
}

func (e *env) checkHoldDetachesAWorkflow() {
	cron := e.createObject(workload.Parse(
		"{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: c, namespace: default}}"))
	owners := func(run workload.Builder, flags string) (int, string) {
		obj := e.create(run.OwnedBy(cron))
		warnings := e.kubectl("ttl hold --reason x workflow/" + obj.GetName() + flags).errOut
		return len(e.get(obj).GetOwnerReferences()), warnings
	}
	count, warnings := owners(workload.New("Workflow", "finished"), "")
	e.equal("0", fmt.Sprint(count, warnings))

	// What cannot be detached is held all the same, with a warning.
	e.grant("{kind: User, name: no-delete}", "{apiGroups: ['*'], resources: ['*'], verbs: [get, list, patch]}")
	e.eventually("the rights are there", func() bool { return e.try("auth can-i patch workflows --as no-delete").status == 0 })
	for flags, run := range map[string]workload.Builder{
		"": workload.New("Workflow", "running").State("running"), " --as no-delete": workload.New("Workflow", "theirs"),
	} {
		count, warnings := owners(run, flags)
		e.equal(1, count)
		e.contains(warnings, "history limit")
	}
}

// Without ServiceAccounts of their own, the garbage collector has the same name as the controllers that are refused.
func TestAdmissionTellsControllersOfOneNameApart(t *testing.T) {
	e := bareEnv(t)
	const name = "system:kube-controller-manager"
	e.grant("{kind: User, name: '"+name+"'}", "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}")
	connection := rest.CopyConfig(e.Admin)
	connection.Impersonate.UserName = name
	kubeconfig, err := e.WriteKubeconfig(connection)
	e.must(err)
	e.ControllerFlags = []string{"--kubeconfig=" + kubeconfig}
	e.backHolds()
	e.checkControllersAgainstHolds()
}

func (e *env) checkControllersAgainstHolds() {
	e.run("a run that later ones overtook", func(e *env) {
		cron := e.realCronJob("overtaken", "failedJobsHistoryLimit: 1")
		held := e.startRun(cron)
		e.annotate(held, "hold", "evidence")
		e.patch(cron.object, `{"spec": {"concurrencyPolicy": "Allow"}}`)
		later := func(name string) *object {
			return e.create(workload.Job(name).State("failed").At(time.Now().Add(2 * time.Hour)).OwnedBy(cron.object))
		}
		second := later("overtaken-a")
		e.finishRun(held, "failed")
		e.contains(e.warnings(cron.object, "FailedDelete")[0].Message, holdRefusal)
		third := later("overtaken-b")
		e.gone(second)
		e.untouched(held, third)
		e.annotate(held, "hold", nil)
		e.gone(held)
	})
	e.run("a history limit of 0", func(e *env) {
		cron := e.realCronJob("forgetful", "failedJobsHistoryLimit: 0")
		held := e.startRun(cron)
		e.annotate(held, "hold-until", "2999-01-01")
		e.finishRun(held, "failed")
		e.gone(e.finishRun(e.startRun(cron), "failed")) // Forbid has not stopped the CronJob
		e.untouched(held)
		e.annotate(held, "hold-until", nil)
		e.gone(held)
	})
	e.run("ttlSecondsAfterFinished", func(e *env) {
		held := e.create(heldJob("expired").NativeTTL(0))
		e.wasRefused(held)
		e.gone(e.create(workload.Job("not-held").NativeTTL(0)))
		e.annotate(held, "hold", nil)
		e.gone(held)
	})
	e.run("a person, the garbage collector and a Namespace's deletion are not refused", func(e *env) {
		e.remove(e.create(heldJob("by-hand").NativeTTL(0)))
		for _, cascade := range []string{"background", "foreground"} {
			cron := e.cronJob()
			job := e.create(heldJob(cascade).NativeTTL(86400).OwnedBy(cron))
			dependent := e.create(workload.ConfigMap(cascade).OwnedBy(job))
			e.kubectl("delete --wait=false --cascade=" + cascade + " cronjob/" + cron.GetName())
			e.gone(cron, job, dependent)
		}
		namespace := e.namespace("closing", "annotations: {ttlgc.dev/hold: x}")
		job := e.create(heldJob("last").In("closing").NativeTTL(0))
		e.remove(namespace)
		e.gone(job)
	})
}
