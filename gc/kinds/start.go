package kinds

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// After these times, a run that is unfinished and an object that is terminating count as stuck.
const (
	StuckUnfinished  = 7 * 24 * time.Hour
	StuckTerminating = time.Hour
)

// StartPaths lists the fields, besides the conditions, in which operators note that a run has started. They do so again at a restart.
func StartPaths() [][]string {
	return [][]string{
		{"status", "startTime"}, {"status", "startedAt"}, {"status", "startTimestamp"}, {"status", "lastSubmissionAttemptTime"},
	}
}

// UnfinishedSince is when a run last started, restarted, or was suspended or resumed, and otherwise when it was created.
// The status comes first since it outlives a restore from a backup. The time is zero if the object has neither, as in a file.
func UnfinishedSince(obj metav1.Object) (since time.Time) {
	note := func(t *metav1.Time) {
		if t != nil {
			since = later(since, t.Time)
		}
	}
	switch typed := obj.(type) {
	case *batchv1.Job:
		note(typed.Status.StartTime)
		for _, c := range typed.Status.Conditions {
			if c.Type == batchv1.JobSuspended {
				note(&c.LastTransitionTime)
			}
		}
	case *corev1.Pod:
		note(typed.Status.StartTime)
		for _, c := range typed.Status.Conditions {
			if c.Type == corev1.PodScheduled {
				note(&c.LastTransitionTime)
			}
		}
	default:
		since = lastStart(Content(obj))
	}
	if !isSet(since) {
		return obj.GetCreationTimestamp().UTC()
	}
	return since.UTC()
}

func lastStart(content map[string]any) (since time.Time) {
	note := func(fields map[string]any, path ...string) {
		text, _, _ := unstructured.NestedString(fields, path...)
		parsed, _ := parseTime(text)
		since = later(since, parsed)
	}
	for _, path := range StartPaths() {
		note(content, path...)
	}
	// Volcano's conditions are a history of its phases, and have no type.
	turns := []string{"", "Suspended", "Restarting", "RestartingJobSet", "QuotaReserved", string(corev1.PodScheduled)}
	field, _, _ := unstructured.NestedFieldNoCopy(content, "status", "conditions")
	conditions, _ := field.([]any)
	for _, item := range conditions {
		fields, _ := item.(map[string]any)
		if name, _ := fields["type"].(string); slices.Contains(turns, name) {
			note(fields, "lastTransitionTime")
		}
	}
	return since
}

// NeverEndsPath is the field that NeverEnds reads.
func NeverEndsPath() []string { return []string{"spec", "completionPolicy", "type"} }

// NeverEnds is true for a BroadcastJob that waits for new Nodes for ever, and so is a service.
func NeverEnds(obj metav1.Object) bool {
	policy, _, _ := unstructured.NestedString(Content(obj), NeverEndsPath()...)
	return policy == "Never"
}
