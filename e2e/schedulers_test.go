package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func (e *env) cronJobManifest(name, metadata, spec string) *object {
	return workload.Parse(fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata: {name: %s, namespace: default, %s}
spec: {%s, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}`, name, metadata, spec))
}

// realCronJob is one that Kubernetes' controller runs on demand: each run is for a minute that it seems to have missed.
type realCronJob struct {
	*object
	minute time.Time
}

func (e *env) realCronJob(name, spec string) *realCronJob {
	e.t.Helper()
	obj := e.cronJobManifest(name, "", `schedule: "@yearly", timeZone: Etc/UTC, suspend: true, concurrencyPolicy: Forbid, `+spec)
	c := &realCronJob{minute: time.Now().UTC().Add(-time.Hour).Truncate(time.Minute)}
	obj.Object["status"] = map[string]any{"lastScheduleTime": c.minute.Format(time.RFC3339)}
	c.object = e.createObject(obj)
	return c
}

func (e *env) activeRuns(c *realCronJob) []string {
	e.t.Helper()
	return strings.Fields(e.kubectl("get cronjob "+c.GetName(), "-o=jsonpath={.status.active[*].name}").out)
}

// startRun returns the next Job, once the CronJob lists it as active.
func (e *env) startRun(c *realCronJob) *object {
	e.t.Helper()
	c.minute = c.minute.Add(time.Minute)
	name := fmt.Sprint(c.GetName(), "-", c.minute.Unix()/60)
	// No write may follow the one that starts the run: it could make the controller's own write of the active list conflict.
	e.patch(c.object, `{"spec": {"suspend": true, "schedule": "%d %d * * *"}}`, c.minute.Minute(), c.minute.Hour())
	e.eventually("the last run is counted", func() bool { return len(e.activeRuns(c)) == 0 })
	e.patch(c.object, `{"spec": {"suspend": false}}`)
	e.eventually(name+" is active", func() bool { return fmt.Sprint(e.activeRuns(c)) == "["+name+"]" })
	return e.get(workload.Job(name).Object())
}

func (e *env) finishRun(job *object, state string) *object {
	e.t.Helper()
	finished, err := e.SetStatus(e.ctx, job, workload.Job("").State(state).At(time.Now()).With("status: {startTime: $END}").Object())
	e.must(err)
	return finished
}

func TestRealCronJobs(t *testing.T) {
	e := bareEnv(t)
	e.prepare()
	controller, err := e.StartControllers("cronjob")
	e.must(err)
	e.configure("propagation: Background\nminTTL: 0")
	d := e.daemon()

	e.run("a held failure survives the next ones, and goes once released", func(e *env) {
		cron := e.realCronJob("backup", "failedJobsHistoryLimit: 1")
		held := e.startRun(cron)
		e.equal("", e.kubectl("ttl hold --reason evidence job/"+held.GetName()).errOut)
		e.canary()
		e.equal(1, len(e.get(held).GetOwnerReferences())) // while it is active
		e.finishRun(held, "failed")
		e.eventually("it is detached", func() bool { return len(e.get(held).GetOwnerReferences()) == 0 })
		second := e.finishRun(e.startRun(cron), "failed") // Forbid has not stopped the CronJob
		third := e.finishRun(e.startRun(cron), "failed")
		e.gone(second)
		e.untouched(held, third)
		e.contains(e.kubectl("ttl explain job/"+held.GetName()).out, "It is detached from CronJob backup")
		e.contains(e.kubectl("ttl list cronjob/backup").out, held.GetName(), third.GetName())

		e.kubectl("ttl release job/" + held.GetName())
		e.gone(held)
		e.untouched(third)
	})
	e.run("its reference goes back as it was, and never to a namesake", func(e *env) {
		cron := e.realCronJob("renewed", "failedJobsHistoryLimit: 5")
		job := e.finishRun(e.startRun(cron), "failed")
		hold := func(value any, owners int) {
			e.annotate(job, "hold", value)
			e.eventually("its owners are moved", func() bool { return len(e.get(job).GetOwnerReferences()) == owners })
		}
		hold("x", 0)
		hold(nil, 1)
		want := job.GetOwnerReferences()
		want[0].BlockOwnerDeletion = nil
		e.equal(want, e.get(job).GetOwnerReferences())
		e.equal("", e.get(job).GetAnnotations()[marks.OwnerAnnotation])
		hold("x", 0)
		e.remove(cron.object)
		e.realCronJob("renewed", "failedJobsHistoryLimit: 0")
		e.annotate(job, "hold", nil)
		e.canary()
		e.equal(0, len(e.get(job).GetOwnerReferences()))
	})
	e.run("its TTL beats a shorter one in the template, until it is cleared", func(e *env) {
		native, err := e.StartControllers("ttl-after-finished")
		e.must(err)
		defer native.Kill()
		cron := e.realCronJob("kept", "successfulJobsHistoryLimit: 3")
		e.patch(cron.object, `{"spec": {"jobTemplate": {"spec": {"ttlSecondsAfterFinished": 0}}}}`)
		e.kubectl("ttl set cronjob/kept 30d")
		job := e.startRun(cron)
		e.eventually("it is parked", func() bool { return e.get(job).GetAnnotations()[marks.ParkedTTLAnnotation] == "0" })
		e.finishRun(e.get(job), "succeeded")
		e.gone(e.create(workload.Job("by-kubernetes").NativeTTL(0).Annotate("argocd.argoproj.io/tracking-id", "guarded")))
		e.untouched(job)
		e.contains(e.kubectl("ttl explain job/"+job.GetName()).out, "30d, from the annotation ttlgc.dev/ttl on CronJob kept", "is parked")
		e.failed(e.try("ttl set cronjob/kept --clear"), 1, "1 due now")
		e.kubectl("ttl set cronjob/kept --clear --force")
		e.gone(job)
	})
	e.run("a TTL of 0 waits until the CronJob has counted its run", func(e *env) {
		cron := e.realCronJob("quick", "successfulJobsHistoryLimit: 3")
		e.contains(e.kubectl("ttl set cronjob/quick 0").out, "it has no runs yet")
		lastSuccess := func() string { return e.kubectl("get cronjob quick -o=jsonpath={.status.lastSuccessfulTime}").out }
		e.gone(e.finishRun(e.startRun(cron), "succeeded"))
		first := lastSuccess()
		e.contains(first, "T")

		job := e.startRun(cron)
		controller.Kill()
		e.canary()
		e.finishRun(job, "succeeded")
		e.canary()
		e.untouched(job)
		e.contains(e.kubectl("ttl explain job/"+job.GetName()).out, "CronJob quick has yet to count it")
		_, err := e.StartControllers("cronjob")
		e.must(err)
		e.gone(job)
		e.equal(true, lastSuccess() > first)
		e.reaches(d, 2, deletions, "source=scheduler")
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
	var crds []*object
	for _, s := range kinds.Schedulers()[1:] {
		crds = append(crds, workload.Kind{Base: typeOf(s)}.SmallCRD())
		if id := runKinds[s.Resource]; id != "Job" {
			crds = append(crds, workload.KindOf(id).SmallCRD())
		}
	}
	e := bareEnv(t).prepare(crds...)
	e.configure("rules: [{resources: ['*'], selector: fallback, ttl: 0}]")
	d := e.daemon()
	newScheduler := func(e *env, typed, name string) (*object, func(string) workload.Builder) {
		s := kinds.SchedulerNamed(typed)
		obj := e.cronJobManifest(name, "", `schedule: "* * * * *", successfulJobsHistoryLimit: 2`)
		obj.SetAPIVersion(typeOf(s)["apiVersion"].(string))
		obj.SetKind(s.Kind)
		obj = e.createObject(obj)
		return obj, func(run string) workload.Builder {
			b := workload.New(runKinds[s.Resource], name+"-"+run).OwnedBy(obj)
			if s.Label != "" {
				return b.Label(s.Label, name)
			}
			return b
		}
	}

	for i, s := range kinds.Schedulers() {
		e.run("set, hold and explain on "+s.Resource, func(e *env) {
			scheduler, run := newScheduler(e, s.Resource, fmt.Sprint("s", i))
			target := s.Resource + "/" + scheduler.GetName()
			old := e.create(run("old"))
			e.failed(e.try("ttl set "+target+" 5m"), 1, "1 due now", "--force")
			set := e.kubectl("ttl set " + target + " 60d")
			listed := e.kubectl("ttl list -o json " + target).out
			e.contains(listed, `"source": "scheduler"`, `"ttl": "60d"`)
			e.contains(e.kubectl("ttl explain "+target).out, "1 run", `ttlgc.dev/ttl="60d"`, old.GetName())
			e.kubectl("ttl hold --reason x " + target)
			if field := s.Limits[kinds.Succeeded].Field; field != "" {
				e.contains(set.errOut, "raise its "+field)
				e.contains(listed, "HistoryLimit", field)
				e.contains(e.warnings(scheduler, "HistoryLimit")[0].Message, field)
				e.contains(e.warnings(old, "OverrideIneffective")[0].Message, field)
			}
			e.kubectl("ttl set " + target + " 5m")
			fresh := e.create(run("new"))
			e.reaches(d, 2, objects, "reason=hold")
			e.kubectl("ttl release " + target)
			e.gone(old, fresh)
			e.untouched(scheduler)
		})
	}
	e.run("a CronWorkflow's run waits for its poll, for five minutes at most", func(e *env) {
		scheduler, run := newScheduler(e, "cwf", "once")
		recent, stuck := e.create(run("recent").At(time.Now())), e.create(run("stuck").At(time.Now().Add(-6*time.Minute)))
		active := func(list string) {
			_, err := e.SetStatus(e.ctx, e.get(scheduler), workload.Parse("kind: x\nstatus: {active: ["+list+"]}"))
			e.must(err)
		}
		active(fmt.Sprintf("{uid: %s}, {uid: %s}", recent.GetUID(), stuck.GetUID()))
		e.annotate(recent, "ttl", "0")
		e.annotate(stuck, "ttl", "0")
		e.gone(stuck)
		e.failed(e.try("ttl hold --reason x --detach wf/once-recent"), 1, "has yet to see")
		e.untouched(recent)
		active("")
		e.gone(recent)
	})
	e.run("hold --detach, and release", func(e *env) {
		for _, typed := range []string{"cwf", "cronvcjob"} {
			_, run := newScheduler(e, typed, "kept")
			obj := e.create(run("a"))
			target := kinds.SchedulerNamed(typed).Runs + "/kept-a"
			e.kubectl("ttl hold --reason x " + target)
			e.equal(0, len(e.get(obj).GetOwnerReferences()))
			e.kubectl("ttl hold --reason x --detach " + target)
			e.kubectl("ttl release " + target)
			e.equal(obj.GetOwnerReferences()[0].UID, e.get(obj).GetOwnerReferences()[0].UID)
		}
	})
	e.run("KEDA's copies follow their ScaledJob", func(e *env) {
		scheduler, run := newScheduler(e, "sj", "queue")
		e.annotate(scheduler, "ttl", "1d")
		e.annotate(scheduler, "hold", "x")
		copied, own := e.create(run("a").TTL("1d").Annotate("ttlgc.dev/hold", "x")),
			e.create(run("b").TTL("2d").Annotate("ttlgc.dev/hold", "y"))
		e.failed(e.try("ttl hold --reason x --detach job/queue-a"), 1, "by a label")
		e.contains(e.kubectl("ttl set scaledjob/queue 9d").out, "job.batch/queue-a TTL set")
		e.kubectl("ttl release scaledjob/queue")
		e.equal(map[string]string{marks.TTLAnnotation: "9d"}, e.get(copied).GetAnnotations())
		e.equal(own.GetAnnotations(), e.get(own).GetAnnotations())
	})
	aboutCronJobs := func(r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/apis/batch/v1/") && strings.Contains(r.URL.Path, "/cronjobs")
	}
	e.run("a hold that the watch has not shown is honoured", func(e *env) {
		scheduler, run := newScheduler(e, "cj", "unseen")
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			cluster.SilenceWatches(func() bool { return aboutCronJobs(r) })(w, r, next)
		})
		e.proxy.CutWatches()
		e.annotate(scheduler, "hold", "x")
		job := e.create(run("a").Label("fallback", "x"))
		e.exceeds(d, 0, averted, "reason=hold")
		e.untouched(job)
		e.remove(job)
	})
	e.run("a scheduler that cannot be read may carry a hold, unless it is omitted", func(e *env) {
		d.Kill()
		_, run := newScheduler(e, "cj", "unread")
		runs := []*object{e.create(run("a").Label("fallback", "x")), e.create(run("own").TTL("0"))}
		for _, code := range []int{http.StatusInternalServerError, http.StatusForbidden} {
			e.refuse(code, aboutCronJobs)
			d := e.daemon()
			e.reaches(d, 0, ready, "resource=cronjobs.batch")
			e.gone(e.create(workload.Job("alone").Label("fallback", "x")))
			e.untouched(runs...)
			e.eventually("the plugin says why", func() bool {
				return strings.Contains(e.kubectl("ttl list job/unread-own").out, "error")
			})
			e.contains(e.kubectl("ttl explain job/unread-own").out, "CronJob unread could not be read", "refused by the test")
			d.Kill()
		}

		before := len(e.proxy.Requests())
		d := e.daemon(cluster.ConfigMapFlag, "--omit-rights=cronjobs.batch")
		e.gone(runs...)
		e.statusShows("that it works", func(s status) bool { return s.Working })
		e.contains(e.kubectl("ttl status").out, "No right to read")
		e.failed(e.try("ttl set cronjob/unread never"), 1, "no right to read them")
		e.equal(1, strings.Count(d.Log(), "--omit-rights names a kind of scheduler"))
		for _, r := range e.proxy.Requests()[before:] {
			e.equal(false, strings.HasPrefix(r.Path, "/apis/batch/v1/") && strings.Contains(r.Path, "/cronjobs"))
		}
	})
}
