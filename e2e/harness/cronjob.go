package harness

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// CronJob creates one that is only an owner for the Jobs that a test makes.
func (e *Env) CronJob() *cluster.Object {
	e.T.Helper()
	return e.CreateObject(workload.CronJob("cron-"+rand.String(6), "", `schedule: "@daily"`))
}

// RealCronJob is one that Kubernetes' controller runs on demand: each run is for a minute that it seems to have missed.
type RealCronJob struct {
	*cluster.Object
	e      *Env
	minute time.Time
}

// RealCronJob creates one, with more keys of its spec given as YAML. The controller cronjob must be running.
func (e *Env) RealCronJob(name, spec string) *RealCronJob {
	e.T.Helper()
	obj := workload.CronJob(name, "", `schedule: "@yearly", timeZone: Etc/UTC, suspend: true, concurrencyPolicy: Forbid, `+spec)
	c := &RealCronJob{e: e, minute: time.Now().UTC().Add(-time.Hour).Truncate(time.Minute)}
	obj.Object["status"] = map[string]any{"lastScheduleTime": c.minute.Format(time.RFC3339)}
	c.Object = e.CreateObject(obj)
	return c
}

// StartRun returns the next Job, once the CronJob lists it as active.
func (c *RealCronJob) StartRun() *cluster.Object {
	e := c.e
	e.T.Helper()
	name := c.Trigger()
	e.Eventually(name+" is active", func() bool { return fmt.Sprint(c.activeRuns()) == "["+name+"]" })
	return e.Get(workload.Job(name).Object())
}

// Trigger makes the next run due, and returns the name that its Job will have.
func (c *RealCronJob) Trigger() string {
	e := c.e
	e.T.Helper()
	c.minute = c.minute.Add(time.Minute)
	// No write may follow the one that starts the run: it could make the controller's own write of the active list conflict.
	e.Patch(c.Object, `{"spec": {"suspend": true, "schedule": "%d %d * * *"}}`, c.minute.Minute(), c.minute.Hour())
	e.Eventually("the last run is counted", func() bool { return len(c.activeRuns()) == 0 })
	e.Patch(c.Object, `{"spec": {"suspend": false}}`)
	return fmt.Sprint(c.GetName(), "-", c.minute.Unix()/60)
}

func (c *RealCronJob) activeRuns() (names []string) {
	e := c.e
	e.T.Helper()
	cronJob, err := e.Typed.BatchV1().CronJobs(c.GetNamespace()).Get(e.Ctx, c.GetName(), metav1.GetOptions{})
	e.Must(err)
	for _, job := range cronJob.Status.Active {
		names = append(names, job.Name)
	}
	return names
}

// FinishRun ends a Job of a RealCronJob now, in that state.
func (e *Env) FinishRun(job *cluster.Object, state string) *cluster.Object {
	e.T.Helper()
	return e.SetStatus(job, workload.Job("").State(state).At(time.Now()).With("status: {startTime: $END}").Object())
}
