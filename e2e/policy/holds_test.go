package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// backHolds installs the plain manifests, and starts Kubernetes' controllers. No daemon runs.
func backHolds(e *harness.Env) {
	e.T.Helper()
	e.Kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize"))
	e.Controllers = []string{"cronjob", "ttl-after-finished", "namespace"}
	e.StartKubeGC()
	probe := e.Create(workload.Job("probe").Annotate(marks.HoldUntilAnnotation, "2999-01-01"))
	e.Eventually("the policy is in force", func() bool { return harness.RefusesDeletion(e, harness.CronJobController, probe) })
}

// wasRefused waits until a controller has tried to delete the Job, and expects it to be still there.
func wasRefused(e *harness.Env, job *cluster.Object) {
	e.T.Helper()
	e.Eventually("a controller has tried to delete "+job.GetName(), func() bool {
		refusal := fmt.Sprintf(`%s\" is forbidden`, job.GetName())
		return strings.Contains(e.KubeGC.Log(), refusal) || !e.Cluster.Exists(e.Ctx, job)
	})
	e.Untouched(job)
}

func heldJob(name string) workload.Builder {
	return workload.Job(name).Annotate(marks.HoldAnnotation, "evidence")
}

// withEndedHold takes a held Job. It makes that one which finished and was last written an hour ago, and was held for half of that.
// Its label keeps the daemon from deleting or detaching it.
func withEndedHold(e *harness.Env, held workload.Builder) *cluster.Object {
	e.T.Helper()
	finish := time.Now().Add(-time.Hour)
	job := e.Create(held.At(finish).Label("argocd.argoproj.io/instance", "shop").
		Annotate(marks.HoldUntilAnnotation, finish.Add(30*time.Minute).Format(time.RFC3339)))
	e.Patch(job, `{"metadata": {"annotations": {"ttlgc.dev/hold": null}, "managedFields": [{"manager": "m", "operation": "Update",
		"apiVersion": "batch/v1", "time": %q, "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:suspend": {}}}}]}}`,
		finish.Format(time.RFC3339))
	return job
}

func TestAdmissionBacksHolds(t *testing.T) {
	e := harness.Bare(t)
	e.Cluster.ControllerFlags = []string{"--use-service-account-credentials"}
	cronWorkflows := workload.Kind{Base: map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "CronWorkflow"}}
	e.InstallCRDs(workload.KindOf("Workflow").SmallCRD(), cronWorkflows.SmallCRD())
	backHolds(e)
	checkControllersAgainstHolds(e)

	e.Run("it reads holds as the daemon does", func() {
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
		owner := e.Create(workload.ConfigMap("owner")) // A create that has an owner may carry a bad value.
		for i, b := range jobs {
			obj := b.OwnedBy(owner).Object()
			obj.SetName(fmt.Sprint("case-", i))
			job := e.CreateObject(obj)
			want := marks.HoldsOf(job).Active(now) && i != 3
			if harness.RefusesDeletion(e, harness.CronJobController, job) != want ||
				harness.RefusesDeletion(e, harness.TTLController, job) != want {
				e.T.Errorf("%d: labels %v, annotations %v: want refused: %t", i, job.GetLabels(), job.GetAnnotations(), want)
			}
		}
	})
	e.Run("a Namespace's hold stops the TTL, but lets no CronJob fill it", func() {
		for i, hold := range []string{"annotations: {ttlgc.dev/hold: x}", "labels: {ttlgc.dev/hold: x}"} {
			job := e.Create(workload.Job(fmt.Sprint("in-held-", i)).In(e.Namespace(fmt.Sprint("held-", i), hold).GetName()).NativeTTL(0))
			wasRefused(e, job)
			e.Equal(false, harness.RefusesDeletion(e, harness.CronJobController, job))
		}
	})
	var awaitDaemon []*cluster.Object
	e.Run("an ended hold-until lasts until something shows the time", func() {
		cron := e.RealCronJob("brief", "successfulJobsHistoryLimit: 0")
		awaitDaemon = []*cluster.Object{
			withEndedHold(e, heldJob("pruned").OwnedBy(cron.Object)), withEndedHold(e, heldJob("early").NativeTTL(0)),
		}
		e.Gone(withEndedHold(e, heldJob("outlasted").NativeTTL(3000)))
		edited := withEndedHold(e, heldJob("edited"))
		e.Equal(true, harness.RefusesDeletion(e, harness.CronJobController, edited))
		e.Patch(edited, `{"metadata": {"labels": {"a": "b"}}}`)
		e.Equal(false, harness.RefusesDeletion(e, harness.CronJobController, edited))
		e.Untouched(awaitDaemon...)
	})
	e.RunInstalled()
	e.Run("the daemon ends it for the others", func() { e.Gone(awaitDaemon...) })
	e.Run("a Job with an instance label is not detached, and stays", func() {
		cron := e.RealCronJob("tracked", "failedJobsHistoryLimit: 1")
		held := cron.StartRun()
		e.Patch(held, `{"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}}`)
		e.Contains(e.Kubectl("ttl hold --until 7d job/"+held.GetName()).ErrOut, "Argo CD", "admission policy")
		e.FinishRun(held, "failed")
		e.FinishRun(cron.StartRun(), "failed")
		e.Contains(e.Warnings(cron.Object, "FailedDelete")[0].Message, harness.HoldRefusal)
		e.Try("ttl hold --reason x --detach job/"+held.GetName()).Fails(1, "Argo CD")
		e.Canary("Job")
		e.Equal(1, len(e.Get(held).GetOwnerReferences()))
	})
	e.Run("hold detaches a CronWorkflow's run unasked", func() { checkHoldDetachesAWorkflow(e) })
	e.Run("hold --detach refuses when it cannot read the CronJob", func() {
		job := e.Create(workload.Job("unseen").OwnedBy(e.CronJob()))
		detach := "ttl hold --reason x --detach job/unseen"
		e.Grant("{kind: User, name: jobs-only}", "{apiGroups: [batch], resources: [jobs], verbs: ['*']}")
		e.Try(detach+" --as jobs-only").Fails(1, "cannot be read", "forbidden")

		kubeconfig, err := e.Cluster.WriteKubeconfig(e.Proxy.Route(e.Cluster.Admin))
		e.Must(err)
		e.Proxy.Refuse(http.StatusInternalServerError, func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/cronjobs") })
		e.Try(detach+" --kubeconfig", kubeconfig).Fails(1, "cannot be read")
		e.Equal(job.GetResourceVersion(), e.Get(job).GetResourceVersion())
	})
}

func checkHoldDetachesAWorkflow(e *harness.Env) {
	cron := e.CreateObject(workload.Parse(
		"{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: c, namespace: default}}"))
	owners := func(run workload.Builder, flags string) (int, string) {
		obj := e.Create(run.OwnedBy(cron))
		warnings := e.Kubectl("ttl hold --reason x workflow/" + obj.GetName() + flags).ErrOut
		return len(e.Get(obj).GetOwnerReferences()), warnings
	}
	count, warnings := owners(workload.New("Workflow", "finished"), "")
	e.Equal("0", fmt.Sprint(count, warnings))

	// What cannot be detached is held all the same, with a warning.
	e.Grant("{kind: User, name: no-delete}", "{apiGroups: ['*'], resources: ['*'], verbs: [get, list, patch]}")
	for flags, run := range map[string]workload.Builder{
		"": workload.New("Workflow", "running").State("running"), " --as no-delete": workload.New("Workflow", "theirs"),
	} {
		count, warnings := owners(run, flags)
		e.Equal(1, count)
		e.Contains(warnings, "history limit")
	}
}

// Without ServiceAccounts of their own, the garbage collector has the same name as the controllers that are refused.
func TestAdmissionTellsControllersOfOneNameApart(t *testing.T) {
	e := harness.Bare(t)
	const name = "system:kube-controller-manager"
	e.Grant("{kind: User, name: '"+name+"'}", "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}")
	connection := rest.CopyConfig(e.Cluster.Admin)
	connection.Impersonate.UserName = name
	kubeconfig, err := e.Cluster.WriteKubeconfig(connection)
	e.Must(err)
	e.Cluster.ControllerFlags = []string{"--kubeconfig=" + kubeconfig}
	backHolds(e)
	checkControllersAgainstHolds(e)
}

func checkControllersAgainstHolds(e *harness.Env) {
	e.Run("a run that later ones overtook", func() {
		cron := e.RealCronJob("overtaken", "failedJobsHistoryLimit: 1")
		held := cron.StartRun()
		e.Annotate(held, "hold", "evidence")
		e.Patch(cron.Object, `{"spec": {"concurrencyPolicy": "Allow"}}`)
		later := func(name string) *cluster.Object {
			return e.Create(workload.Job(name).State("failed").At(time.Now().Add(2 * time.Hour)).OwnedBy(cron.Object))
		}
		second := later("overtaken-a")
		e.FinishRun(held, "failed")
		e.Contains(e.Warnings(cron.Object, "FailedDelete")[0].Message, harness.HoldRefusal)
		third := later("overtaken-b")
		e.Gone(second)
		e.Untouched(held, third)
		e.Annotate(held, "hold", nil)
		e.Gone(held)
	})
	e.Run("a history limit of 0", func() {
		cron := e.RealCronJob("forgetful", "failedJobsHistoryLimit: 0")
		held := cron.StartRun()
		e.Annotate(held, "hold-until", "2999-01-01")
		e.FinishRun(held, "failed")
		e.Gone(e.FinishRun(cron.StartRun(), "failed")) // Forbid has not stopped the CronJob.
		e.Untouched(held)
		e.Annotate(held, "hold-until", nil)
		e.Gone(held)
	})
	e.Run("ttlSecondsAfterFinished", func() {
		held := e.Create(heldJob("expired").NativeTTL(0))
		wasRefused(e, held)
		e.Gone(e.Create(workload.Job("not-held").NativeTTL(0)))
		e.Annotate(held, "hold", nil)
		e.Gone(held)
	})
	e.Run("a person, the garbage collector and a Namespace's deletion are not refused", func() {
		e.Remove(e.Create(heldJob("by-hand").NativeTTL(0)))
		for _, cascade := range []string{"background", "foreground"} {
			cron := e.CronJob()
			job := e.Create(heldJob(cascade).NativeTTL(86400).OwnedBy(cron))
			dependent := e.Create(workload.ConfigMap(cascade).OwnedBy(job))
			e.Kubectl("delete --wait=false --cascade=" + cascade + " cronjob/" + cron.GetName())
			e.Gone(cron, job, dependent)
		}
		namespace := e.Namespace("closing", "annotations: {ttlgc.dev/hold: x}")
		job := e.Create(heldJob("last").In("closing").NativeTTL(0))
		e.Remove(namespace)
		e.Gone(job)
	})
}
