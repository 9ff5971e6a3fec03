package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func TestRealCronJobs(t *testing.T) {
	e := harness.Bare(t)
	e.Prepare()
	controller, err := e.Cluster.StartControllers("cronjob")
	e.Must(err)
	e.Configure("propagation: Background\nminTTL: 0")
	d := e.Daemon()

	e.Run("a held failure survives the next ones, and goes once released", func() {
		cron := e.RealCronJob("backup", "failedJobsHistoryLimit: 1")
		held := cron.StartRun()
		e.Equal("", e.Kubectl("ttl hold --reason evidence job/"+held.GetName()).ErrOut)
		e.Canary("Job")
		e.Equal(1, len(e.Get(held).GetOwnerReferences())) // An active run is not detached.
		e.FinishRun(held, "failed")
		e.Eventually("it is detached", func() bool { return len(e.Get(held).GetOwnerReferences()) == 0 })
		second := e.FinishRun(cron.StartRun(), "failed") // Forbid has not stopped the CronJob.
		third := e.FinishRun(cron.StartRun(), "failed")
		e.Gone(second)
		e.Untouched(held, third)
		e.Contains(e.Kubectl("ttl explain job/"+held.GetName()).Out, "It is detached from CronJob backup")
		e.Contains(e.Kubectl("ttl list cronjob/backup").Out, held.GetName(), third.GetName())

		e.Kubectl("ttl release job/" + held.GetName())
		e.Gone(held)
		e.Untouched(third)
	})
	e.Run("its reference goes back as it was, and never to a namesake", func() {
		cron := e.RealCronJob("renewed", "failedJobsHistoryLimit: 5")
		job := e.FinishRun(cron.StartRun(), "failed")
		hold := func(value any, owners int) {
			e.Annotate(job, "hold", value)
			e.Eventually("its owners are moved", func() bool { return len(e.Get(job).GetOwnerReferences()) == owners })
		}
		hold("x", 0)
		hold(nil, 1)
		want := job.GetOwnerReferences()
		want[0].BlockOwnerDeletion = nil
		e.Equal(want, e.Get(job).GetOwnerReferences())
		e.Equal("", e.Get(job).GetAnnotations()[marks.OwnerAnnotation])
		hold("x", 0)
		e.Remove(cron.Object)
		e.RealCronJob("renewed", "failedJobsHistoryLimit: 0")
		e.Annotate(job, "hold", nil)
		e.Canary("Job")
		e.Equal(0, len(e.Get(job).GetOwnerReferences()))
	})
	e.Run("its TTL beats a shorter one in the template, until it is cleared", func() {
		native, err := e.Cluster.StartControllers("ttl-after-finished")
		e.Must(err)
		defer native.Kill()
		cron := e.RealCronJob("kept", "successfulJobsHistoryLimit: 3")
		e.Patch(cron.Object, `{"spec": {"jobTemplate": {"spec": {"ttlSecondsAfterFinished": 0}}}}`)
		e.Kubectl("ttl set cronjob/kept 30d")
		job := cron.StartRun()
		e.Eventually("it is parked", func() bool { return e.Get(job).GetAnnotations()[marks.ParkedTTLAnnotation] == "0" })
		e.FinishRun(e.Get(job), "succeeded")
		e.Gone(e.Create(workload.Job("by-kubernetes").NativeTTL(0).Annotate("argocd.argoproj.io/tracking-id", "guarded")))
		e.Untouched(job)
		e.Contains(e.Kubectl("ttl explain job/"+job.GetName()).Out, "30d, from the annotation ttlgc.dev/ttl on CronJob kept", "is parked")
		e.Try("ttl set cronjob/kept --clear").Fails(1, "1 due now")
		e.Kubectl("ttl set cronjob/kept --clear --force")
		e.Gone(job)
	})
	e.Run("a TTL of 0 waits until the CronJob has counted its run", func() {
		cron := e.RealCronJob("quick", "successfulJobsHistoryLimit: 3")
		e.Contains(e.Kubectl("ttl set cronjob/quick 0").Out, "it has no runs yet")
		lastSuccess := func() string { return e.Kubectl("get cronjob quick -o=jsonpath={.status.lastSuccessfulTime}").Out }
		e.Gone(e.FinishRun(cron.StartRun(), "succeeded"))
		first := lastSuccess()
		e.Contains(first, "T")

		job := cron.StartRun()
		controller.Kill()
		e.Canary("Job")
		e.FinishRun(job, "succeeded")
		e.Spared(job)
		e.Contains(e.Kubectl("ttl explain job/"+job.GetName()).Out, "CronJob quick has yet to count it")
		_, err := e.Cluster.StartControllers("cronjob")
		e.Must(err)
		e.Gone(job)
		e.Equal(true, lastSuccess() > first)
		d.Reaches(2, harness.Deletions, "source=scheduler")
	})
}

func TestSchedulers(t *testing.T) {
	runKinds := map[string]string{
		"cronjobs.batch": "Job", "cronworkflows.argoproj.io": "Workflow", "cronjobs.batch.volcano.sh": "VolcanoJob",
		"scheduledsparkapplications.sparkoperator.k8s.io": "SparkApplication", "raycronjobs.ray.io": "RayJob", "scaledjobs.keda.sh": "Job",
	}
	typeOf := func(s *kinds.Scheduler) map[string]any {
		return map[string]any{"apiVersion": s.Group() + "/" + s.Versions[0], "kind": s.Kind}
	}
	var crds []*cluster.Object
	for _, s := range kinds.Schedulers()[1:] {
		crds = append(crds, workload.Kind{Base: typeOf(s)}.SmallCRD())
		if id := runKinds[s.Resource]; id != "Job" {
			crds = append(crds, workload.KindOf(id).SmallCRD())
		}
	}
	e := harness.Bare(t).Prepare(crds...)
	e.Configure("rules: [{resources: ['*'], selector: fallback, ttl: 0}]")
	d := e.Daemon()
	newScheduler := func(typed, name string) (*cluster.Object, func(string) workload.Builder) {
		s := kinds.SchedulerNamed(typed)
		obj := workload.CronJob(name, "", `schedule: "* * * * *", successfulJobsHistoryLimit: 2`)
		obj.SetAPIVersion(typeOf(s)["apiVersion"].(string))
		obj.SetKind(s.Kind)
		obj = e.CreateObject(obj)
		return obj, func(run string) workload.Builder {
			b := workload.New(runKinds[s.Resource], name+"-"+run).OwnedBy(obj)
			if s.Label != "" {
				return b.Label(s.Label, name)
			}
			return b
		}
	}

	for i, s := range kinds.Schedulers() {
		e.Run("set, hold and explain on "+s.Resource, func() {
			scheduler, run := newScheduler(s.Resource, fmt.Sprint("s", i))
			target := s.Resource + "/" + scheduler.GetName()
			old := e.Create(run("old"))
			e.Try("ttl set "+target+" 5m").Fails(1, "1 due now", "--force")
			set := e.Kubectl("ttl set " + target + " 60d")
			listed := e.Kubectl("ttl list -o json " + target).Out
			e.Contains(listed, `"source": "scheduler"`, `"ttl": "60d"`)
			e.Contains(e.Kubectl("ttl explain "+target).Out, "1 run", `ttlgc.dev/ttl="60d"`, old.GetName())
			e.Kubectl("ttl hold --reason x " + target)
			if field := s.Limits[kinds.Succeeded].Field; field != "" {
				e.Contains(set.ErrOut, "raise its "+field)
				e.Contains(listed, "HistoryLimit", field)
				e.Contains(e.Warnings(scheduler, "HistoryLimit")[0].Message, field)
				e.Contains(e.Warnings(old, "OverrideIneffective")[0].Message, field)
			}
			e.Kubectl("ttl set " + target + " 5m")
			fresh := e.Create(run("new"))
			d.Reaches(2, harness.Objects, "reason=hold")
			e.Try("ttl release "+target).Fails(1, "--force")
			e.Kubectl("ttl release --force " + target)
			e.Gone(old, fresh)
			e.Untouched(scheduler)
		})
	}
	e.Run("a CronWorkflow's run waits for its poll, for five minutes at most", func() {
		scheduler, run := newScheduler("cwf", "once")
		recent, stuck := e.Create(run("recent").At(time.Now())), e.Create(run("stuck").At(time.Now().Add(-6*time.Minute)))
		active := func(list string) {
			e.SetStatus(e.Get(scheduler), workload.Parse("kind: x\nstatus: {active: ["+list+"]}"))
		}
		active(fmt.Sprintf("{uid: %s}, {uid: %s}", recent.GetUID(), stuck.GetUID()))
		e.Annotate(recent, "ttl", "0")
		e.Annotate(stuck, "ttl", "0")
		e.Gone(stuck)
		e.Try("ttl hold --reason x --detach wf/once-recent").Fails(1, "has yet to see")
		e.Untouched(recent)
		active("")
		e.Gone(recent)
	})
	e.Run("hold --detach, and release", func() {
		for _, typed := range []string{"cwf", "cronvcjob"} {
			_, run := newScheduler(typed, "kept")
			obj := e.Create(run("a"))
			target := kinds.SchedulerNamed(typed).Runs + "/kept-a"
			e.Kubectl("ttl hold --reason x " + target)
			e.Equal(0, len(e.Get(obj).GetOwnerReferences()))
			e.Kubectl("ttl hold --reason x --detach " + target)
			e.Kubectl("ttl release " + target)
			e.Equal(obj.GetOwnerReferences()[0].UID, e.Get(obj).GetOwnerReferences()[0].UID)
		}
	})
	e.Run("KEDA's copies follow their ScaledJob", func() {
		scheduler, run := newScheduler("sj", "queue")
		e.Annotate(scheduler, "ttl", "1d")
		e.Annotate(scheduler, "hold", "x")
		copied, own := e.Create(run("a").TTL("1d").Annotate("ttlgc.dev/hold", "x")),
			e.Create(run("b").TTL("2d").Annotate("ttlgc.dev/hold", "y"))
		e.Try("ttl hold --reason x --detach job/queue-a").Fails(1, "by a label")
		e.Contains(e.Kubectl("ttl set scaledjob/queue 9d").Out, "job.batch/queue-a TTL set")
		e.Kubectl("ttl release scaledjob/queue")
		e.Equal(map[string]string{marks.TTLAnnotation: "9d"}, e.Get(copied).GetAnnotations())
		e.Equal(own.GetAnnotations(), e.Get(own).GetAnnotations())
	})
	aboutCronJobs := func(r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/apis/batch/v1/") && strings.Contains(r.URL.Path, "/cronjobs")
	}
	e.Run("a hold that the watch has not shown is honoured", func() {
		scheduler, run := newScheduler("cj", "unseen")
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			cluster.SilenceWatches(func() bool { return aboutCronJobs(r) })(w, r, next)
		})
		e.Proxy.CutWatches()
		e.Annotate(scheduler, "hold", "x")
		job := e.Create(run("a").Label("fallback", "x"))
		d.Exceeds(0, harness.Averted, "reason=hold")
		e.Untouched(job)
		e.Remove(job)
	})
	e.Run("a scheduler that cannot be read may carry a hold, unless it is omitted", func() {
		d.Kill()
		_, run := newScheduler("cj", "unread")
		runs := []*cluster.Object{e.Create(run("a").Label("fallback", "x")), e.Create(run("own").TTL("0"))}
		for _, code := range []int{http.StatusInternalServerError, http.StatusForbidden} {
			e.Proxy.Refuse(code, aboutCronJobs)
			d := e.Daemon()
			d.Reaches(0, harness.Ready, "resource=cronjobs.batch")
			e.Gone(e.Create(workload.Job("alone").Label("fallback", "x")))
			e.Untouched(runs...)
			e.Eventually("the plugin says why", func() bool {
				return strings.Contains(e.Kubectl("ttl list job/unread-own").Out, "error")
			})
			e.Contains(e.Kubectl("ttl explain job/unread-own").Out, "CronJob unread could not be read", "refused by the test")
			d.Kill()
		}

		before := len(e.Proxy.Requests())
		d := e.Daemon(cluster.ConfigMapFlag, "--omit-rights=cronjobs.batch")
		e.Gone(runs...)
		e.StatusShows("that it works", func(s harness.Status) bool { return s.Working })
		e.Contains(e.Kubectl("ttl status").Out, "No right to read")
		e.Try("ttl set cronjob/unread never").Fails(1, "no right to read them")
		e.Equal(1, strings.Count(d.Log(), "--omit-rights names a kind of scheduler"))
		for _, r := range e.Proxy.Requests()[before:] {
			e.Equal(false, strings.HasPrefix(r.Path, "/apis/batch/v1/") && strings.Contains(r.Path, "/cronjobs"))
		}
	})
}
