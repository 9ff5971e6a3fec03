package soak

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/auditor"
)

// restFor is how long a writer leaves a Job that ttlgc keeps. Grace needs old objects that nobody has touched.
const restFor = 100 * time.Second

// runWriter plays both the user and the controller of its Jobs. It edits each in a flurry round its finish, and seldom after that.
type runWriter struct {
	*soak
	random *rand.Rand
	teams  []*team
	prefix string
	serial int

	busy    [12]run
	resting []run // the oldest first
}

type run struct {
	job        *batchv1.Job
	pods       []*corev1.Pod // those that have ended, also if they were deleted
	podsMade   int           // Kubernetes counts even those that still run, once the Job has ended.
	child      *batchv1.Job
	editsLeft  int
	restsSince time.Time
}

func (s *soak) newRunWriter(i uint64, teams []*team) *runWriter {
	return &runWriter{soak: s, random: rand.New(rand.NewPCG(*seed, 2+i)), teams: teams, prefix: fmt.Sprint("job-", i, "-")}
}

func (w *runWriter) write(ctx context.Context) {
	pace, busy := w.pace(time.Millisecond, 50*time.Millisecond), w.busy[:]
	defer pace.Stop()
	if !w.long {
		busy = busy[:2]
	}
	for ; ctx.Err() == nil; <-pace.C {
		switch r := &busy[w.random.IntN(len(busy))]; {
		case len(w.resting) > 0 && time.Since(w.resting[0].restsSince) > restFor:
			w.remove(ctx, w.resting[0].job)
			w.resting = w.resting[1:]
		case len(w.resting) > 0 && oneIn(w.random, 100):
			w.edit(ctx, &w.resting[w.random.IntN(len(w.resting))])
		case r.editsLeft <= 0:
			if r.restsSince = time.Now(); r.job != nil {
				w.resting = append(w.resting, *r)
			}
			*r = w.start(ctx)
		case len(r.job.Status.Conditions) == 0 && oneIn(w.random, 6):
			w.advance(ctx, r)
		default:
			w.edit(ctx, r)
		}
	}
}

func (w *runWriter) newName() string {
	w.serial++
	return fmt.Sprint(w.prefix, w.serial)
}

func (w *runWriter) start(ctx context.Context) run {
	t, r := pick(w.random, w.teams...), run{editsLeft: 25 + w.random.IntN(20)}
	if !w.long {
		r.editsLeft /= 2
	}
	if oneIn(w.random, 6) {
		r.job = t.nextRun(ctx)
	} else {
		name := w.newName()
		if oneIn(w.random, 10) { // A name that comes back must not be taken for the Job that had it before.
			name = fmt.Sprint(w.prefix, "again-", w.random.IntN(20))
		}
		template := jobTemplate(w.random)
		if template.Name, template.Namespace = name, t.namespace; oneIn(w.random, 4) {
			template.Labels[auditor.GroupLabel] = pick(w.random, "a", "b", "c")
		}
		r.job = w.createJob(ctx, &batchv1.Job{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	}
	if r.job == nil {
		return run{}
	}
	return r
}

func jobTemplate(random *rand.Rand) batchv1.JobTemplateSpec {
	template := batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
	template.Spec.Template.Spec = podSpec()
	if oneIn(random, 2) {
		template.Labels[auditor.SavedLabel] = "yes"
	}
	if oneIn(random, 8) {
		template.Spec.TTLSecondsAfterFinished = new(pick[int32](random, 0, 5, 30))
	}
	return template
}

// podSpec has no grace period, since no kubelet would end the Pod.
func podSpec() corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, NodeName: node, TerminationGracePeriodSeconds: new(int64(0)),
		Containers: []corev1.Container{{Name: "main", Image: "example.com/task"}},
	}
}

// createJob returns nil after a failure.
func (w *runWriter) createJob(ctx context.Context, job *batchv1.Job) *batchv1.Job {
	if job, err := w.Typed.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{}); w.count(err) {
		return job
	}
	return nil
}

func (w *runWriter) ownedBy(job *batchv1.Job) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: w.newName(), Namespace: job.Namespace,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
	}
}

// advance takes a run one step towards its finish.
func (w *runWriter) advance(ctx context.Context, r *run) {
	switch action := w.random.IntN(40); {
	case action == 0:
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: w.ownedBy(r.job)}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		_, err := w.Typed.CoreV1().PersistentVolumeClaims(claim.Namespace).Create(ctx, claim, metav1.CreateOptions{})
		w.count(err)
	case action == 1 && r.child == nil:
		child := &batchv1.Job{ObjectMeta: w.ownedBy(r.job)}
		child.Spec.Template.Spec = podSpec()
		r.child = w.createJob(ctx, child)
	case action < 16:
		w.runPod(ctx, r)
	default:
		r.job = w.finish(ctx, r.job, r.podsMade)
	}
}

// finishTime lies back far enough, now and then, for a podTTL to pass at once or soon.
func (w *runWriter) finishTime() metav1.Time {
	return metav1.NewTime(time.Now().Add(-time.Second * pick[time.Duration](w.random, 0, 0, 0, 5, 20, 55, 70, 200)))
}

// runPod mostly lets the Pod end. Now and then it deletes it at once, as the Job controller does at a deadline.
func (w *runWriter) runPod(ctx context.Context, r *run) {
	pods := w.Typed.CoreV1().Pods(r.job.Namespace)
	r.podsMade++
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: w.ownedBy(r.job), Spec: podSpec()}, metav1.CreateOptions{})
	if !w.count(err) || oneIn(w.random, 20) {
		return
	}
	end := corev1.ContainerStateTerminated{StartedAt: longAgo, FinishedAt: w.finishTime()}
	if pod.Status.Phase = corev1.PodSucceeded; oneIn(w.random, 4) {
		pod.Status.Phase, end.ExitCode = corev1.PodFailed, 1
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Terminated: &end}}}
	if pod, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); !w.count(err) {
		return
	}
	if r.pods = append(r.pods, pod); oneIn(w.random, 8) {
		w.count(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))
	}
}

var longAgo = metav1.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func (w *runWriter) finish(ctx context.Context, job *batchv1.Job, pods int) *batchv1.Job {
	at, finished := w.finishTime(), job.DeepCopy()
	conditions := []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	if finished.Status = (batchv1.JobStatus{StartTime: &longAgo, CompletionTime: &at, Succeeded: int32(pods)}); oneIn(w.random, 4) {
		finished.Status = batchv1.JobStatus{StartTime: &longAgo, Failed: int32(pods)}
		conditions = []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	}
	for _, condition := range conditions {
		finished.Status.Conditions = append(finished.Status.Conditions,
			batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: at})
	}
	if finished, err := w.Typed.BatchV1().Jobs(job.Namespace).UpdateStatus(ctx, finished, metav1.UpdateOptions{}); w.count(err) {
		return finished
	}
	return job
}

// edit changes the marks of the Job or of a descendant, or finishes its child.
func (w *runWriter) edit(ctx context.Context, r *run) {
	switch r.editsLeft--; {
	case r.child != nil && len(r.child.Status.Conditions) == 0 && oneIn(w.random, 30):
		r.child = w.finish(ctx, r.child, 0)
	case len(r.pods) > 0 && oneIn(w.random, 15):
		i := w.random.IntN(len(r.pods))
		pod := r.pods[i].DeepCopy()
		pod.Annotations = map[string]string{pick(w.random, "ttlgc.dev/hold", "ttlgc.dev/hodl", "a", "b", "c", "d"): w.newName()}
		if pod, err := w.Typed.CoreV1().Pods(pod.Namespace).Update(ctx, pod, metav1.UpdateOptions{}); w.count(err) {
			r.pods[i] = pod
		}
	default:
		jobs := w.Typed.BatchV1().Jobs(r.job.Namespace)
		job, err := jobs.Update(ctx, w.withNewMarks(r.job), metav1.UpdateOptions{})
		if !w.count(err) && apierrors.IsConflict(err) {
			job, err = jobs.Get(ctx, r.job.Name, metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) || err == nil && (job.UID != r.job.UID || job.DeletionTimestamp != nil) {
			r.editsLeft = 0
		} else if err == nil {
			r.job = job
		}
	}
}

// withNewMarks draws all that a user may set afresh, and keeps what ttlgc and the controllers have written.
func (w *runWriter) withNewMarks(job *batchv1.Job) *batchv1.Job {
	edited := *job
	edited.Labels, edited.Annotations = maps.Clone(job.Labels), map[string]string{"edit": w.newName()}
	edited.ManagedFields = []metav1.ManagedFieldsEntry{{}} // This ends their upkeep, which is half of what a write costs the API server.
	for _, key := range []string{"ttlgc.dev/spec-ttl", "ttlgc.dev/owner"} {
		if value, found := job.Annotations[key]; found {
			edited.Annotations[key] = value
		}
	}
	draw := func(into map[string]string, key string, odds int, values ...string) {
		if delete(into, key); oneIn(w.random, odds) {
			into[key] = pick(w.random, values...)
		}
	}
	// Each clumsy wish costs an Event, and ttlgc sends only ten of those a second.
	const clumsy = 500
	draw(edited.Annotations, "ttlgc.dev/ttl", 5, "0s", "1s", "3s", "2s,failed=20s", "1h", "never")
	if oneIn(w.random, clumsy) {
		edited.Annotations["ttlgc.dev/ttl"] = "1M"
	}
	draw(edited.Annotations, "ttlgc.dev/hold", 12, "evidence", "false")
	draw(edited.Annotations, "ttlgc.dev/hold-until", 40, time.Now().Add(8*time.Second).UTC().Format(time.RFC3339))
	draw(edited.Annotations, pick(w.random, "ttlgc.dev/hodl", "ttlgc.io/hold"), clumsy, "please")
	draw(edited.Labels, "ttlgc.dev/hold", clumsy, "please")
	draw(edited.Annotations, "janitor/ttl", 40, "forever")
	draw(edited.Annotations, auditor.SizeAnnotation, 4, "1", "9", "9", "9", "9", "9", "9", "9", "9", "large")
	draw(edited.Labels, auditor.TierLabel, 2, "gold", "tin")
	if _, scheduled := job.Labels[scheduledLabel]; !scheduled { // On a run the label would only be a copy, and no mark.
		draw(edited.Labels, "argocd.argoproj.io/instance", 100, "shop")
	}
	return &edited
}

func (w *runWriter) remove(ctx context.Context, job *batchv1.Job) {
	w.auditor.WriterDeletes(job.UID)
	w.count(w.Typed.BatchV1().Jobs(job.Namespace).Delete(ctx, job.Name, metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(job.UID)), PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}
