package auditor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// marks are ttlgc's annotations, on any object.
type marks struct {
	ttl       string
	held      bool
	heldUntil time.Time
	misspelt  bool // It has a hold as a label, or under a key that is nearly right, and no true one.
}

func marksOf(obj metav1.Object) marks {
	annotations := obj.GetAnnotations()
	m := marks{ttl: annotations["ttlgc.dev/ttl"], held: annotations["ttlgc.dev/hold"] != ""}
	m.heldUntil, _ = time.Parse(time.RFC3339, annotations["ttlgc.dev/hold-until"]) // Without one it is zero.
	m.misspelt = !m.held && cmp.Or(obj.GetLabels()["ttlgc.dev/hold"], annotations["ttlgc.dev/hodl"], annotations["ttlgc.io/hold"]) != ""
	return m
}

func (m marks) keep(now time.Time) bool { return m.held || m.misspelt || m.heldUntil.After(now) }

// facts are what the model reads of a Job, a Pod or a volume claim. They are zero once its deletion has begun.
type facts struct {
	marks
	exists   bool
	finished time.Time
	failed   bool

	field     string // ttlSecondsAfterFinished as a duration, wherever it stands
	parked    bool
	scheduler types.UID
	pods      int // as a Job's status counts them

	group, tier, saved, size string
	gitops, otherCleaner     bool
}

func factsOf(obj metav1.Object) facts {
	if obj.GetDeletionTimestamp() != nil {
		return facts{}
	}
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	f := facts{
		marks: marksOf(obj), exists: true,
		group: labels[GroupLabel], tier: labels[TierLabel], saved: labels[SavedLabel], size: annotations[SizeAnnotation],
		gitops: labels["argocd.argoproj.io/instance"] != "", otherCleaner: annotations["janitor/ttl"] == "forever",
	}
	switch obj := obj.(type) {
	case *batchv1.Job:
		f.readJob(obj)
	case *corev1.Pod:
		if f.failed = obj.Status.Phase == corev1.PodFailed; f.failed || obj.Status.Phase == corev1.PodSucceeded {
			f.finished = obj.Status.ContainerStatuses[0].State.Terminated.FinishedAt.UTC()
		}
	}
	return f
}

func (f *facts) readJob(job *batchv1.Job) {
	for _, condition := range job.Status.Conditions {
		if condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed {
			f.finished, f.failed = condition.LastTransitionTime.UTC(), condition.Type == batchv1.JobFailed
		}
	}
	f.pods = int(job.Status.Succeeded + job.Status.Failed)
	if seconds := job.Spec.TTLSecondsAfterFinished; seconds != nil {
		f.field = fmt.Sprint(*seconds, "s")
	} else if text := job.Annotations["ttlgc.dev/spec-ttl"]; text != "" {
		f.field, f.parked = text+"s", true
	}
	var detachedFrom metav1.OwnerReference
	_ = json.Unmarshal([]byte(job.Annotations["ttlgc.dev/owner"]), &detachedFrom) // Most Jobs have no such annotation.
	for _, owner := range append(job.OwnerReferences, detachedFrom) {
		if owner.Kind == "CronJob" {
			f.scheduler = owner.UID
		}
	}
}

func (f facts) isFinished() bool { return !f.finished.IsZero() }

// after is the end of a lifetime that counts from the finish.
func (f facts) after(length time.Duration) time.Time { return f.finished.Add(length) }
