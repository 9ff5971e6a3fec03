package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const scheduledLabel = "scheduled"

// team is a namespace with one CronJob, which Kubernetes' controller runs on demand: each run is for a minute that it seems to have missed.
type team struct {
	*soak
	namespace string

	mu      sync.Mutex
	cronJob string
	minute  time.Time
	taken   map[types.UID]bool // the runs that a writer has
}

func (s *soak) createTeams() (teams []*team) {
	for i := range namespaces {
		t := &team{soak: s, namespace: s.Namespace(namespaceName(i), "").GetName(), taken: map[types.UID]bool{}}
		t.replaceCronJob(s.Ctx, s.random)
		teams = append(teams, t)
	}
	return teams
}

// replaceCronJob orphans the runs of the one before, which so lose its TTL.
func (t *team) replaceCronJob(ctx context.Context, random *rand.Rand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cronJobs := t.Typed.BatchV1().CronJobs(t.namespace)
	if t.cronJob != "" {
		t.count(cronJobs.Delete(ctx, t.cronJob, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
	}
	t.minute = time.Now().UTC().Add(-23 * time.Hour).Truncate(time.Minute)
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "cron-", Annotations: map[string]string{"ttlgc.dev/ttl": defaultTTL(random)}},
		Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", TimeZone: new("Etc/UTC"), Suspend: new(true), JobTemplate: jobTemplate(random),
			SuccessfulJobsHistoryLimit: new(pick[int32](random, 0, 3, 30, 30)),
		},
	}
	cronJob.Spec.JobTemplate.Labels[scheduledLabel] = "yes"
	cronJob, err := cronJobs.Create(ctx, cronJob, metav1.CreateOptions{})
	if t.count(err) {
		t.cronJob = cronJob.Name
		status := fmt.Appendf(nil, `{"status": {"lastScheduleTime": %q}}`, t.minute.Format(time.RFC3339))
		_, err = cronJobs.Patch(ctx, t.cronJob, types.MergePatchType, status, metav1.PatchOptions{}, "status")
		t.count(err)
	}
}

func (t *team) patchCronJob(ctx context.Context, patch []byte) (*batchv1.CronJob, error) {
	return t.Typed.BatchV1().CronJobs(t.namespace).Patch(ctx, t.cronJob, types.MergePatchType, patch, metav1.PatchOptions{})
}

// nextRun makes another run due, and returns an earlier one that no writer has yet, or nil.
func (t *team) nextRun(ctx context.Context) *batchv1.Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.minute = t.minute.Add(time.Minute)
	cronJob, err := t.patchCronJob(ctx, fmt.Appendf(nil, `{"spec": {"suspend": false, "schedule": "%d %d * * *"}}`,
		t.minute.Minute(), t.minute.Hour()))
	if !t.count(err) {
		return nil
	}
	for _, active := range cronJob.Status.Active {
		if t.taken[active.UID] {
			continue
		}
		t.taken[active.UID] = true
		if job, err := t.Typed.BatchV1().Jobs(t.namespace).Get(ctx, active.Name, metav1.GetOptions{}); err == nil {
			return job
		}
	}
	return nil
}
