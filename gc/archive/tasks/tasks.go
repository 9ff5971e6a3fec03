// Package tasks reads from a run's manifests which part of its work each Pod did, and how the operator judged that part.
// It knows the labels and statuses of the built-in kinds, and makes do with owners and conditions for the others.
package tasks

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Task is a part of a run's work, in words. It is the same in each run of one spec, and empty where a run has only one part.
type Task struct {
	Role    string // It is like "step train" or "driver".
	Replica string // It tells apart the copies of a role that run side by side, like "index 3".
}

func (t Task) String() string { return strings.Trim(t.Role+", "+t.Replica, ", ") }

// State is how an operator judged an object.
type State int

// These are the states.
const (
	Open State = iota // It had not ended, or does not say.
	Succeeded
	Failed
	Tolerated // It failed, and the spec says to go on.
	Stopped   // The operator ended it for a cause that lies elsewhere.
)

// Member is a run, one of its descendants, or a node of a Workflow.
type Member struct {
	Task
	Resource, Kind, Name, UID string // A node has only a name.

	State              State
	Reason, Message    string
	CreatedAt, EndedAt time.Time
	// Deadline is when its time ran out, if it did.
	Deadline time.Time
	// Parameters are the inputs of a node.
	Parameters map[string]string
	// Pod is nil for all else.
	Pod *Pod

	parent string // It is a key of Tree.byKey.
	policy batchv1.PodFailurePolicy
}

// Tree holds what is known of one run. The zero value is empty.
type Tree struct {
	// Members starts with the run.
	Members []*Member
	byKey   map[string]*Member
}

// Add takes the run's own manifest first, and then the others in any order. It keeps no more than a few texts of each.
func (t *Tree) Add(resource string, manifest map[string]any) *Member {
	obj := &unstructured.Unstructured{Object: manifest}
	m := &Member{
		Task: taskOf(obj), Resource: resource, Kind: obj.GetKind(), Name: obj.GetName(), UID: string(obj.GetUID()),
		CreatedAt: obj.GetCreationTimestamp().Time,
	}
	for _, owner := range obj.GetOwnerReferences() {
		if m.parent == "" || owner.Controller != nil && *owner.Controller {
			m.parent = string(owner.UID)
		}
	}
	t.put(m.UID, m)
	switch resource {
	case "pods":
		t.readPod(m, obj)
	case "workflows.argoproj.io":
		t.readWorkflow(m, manifest)
	default:
		m.readConditions(manifest)
		if policy, found := valueAt(manifest, "spec", "podFailurePolicy").(map[string]any); found {
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(policy, &m.policy) // Another kind's may have another form.
		}
	}
	return m
}

func (t *Tree) put(key string, m *Member) {
	if t.byKey == nil {
		t.byKey = map[string]*Member{}
	}
	t.Members, t.byKey[key] = append(t.Members, m), m
}

// ByUID returns nil for an object that was not added.
func (t *Tree) ByUID(uid string) *Member { return t.byKey[uid] }

// JobOf returns nil unless a Job owns the Pod.
func (t *Tree) JobOf(pod *Member) *Member {
	if owner := t.byKey[pod.parent]; owner != nil && owner.Resource == "jobs.batch" {
		return owner
	}
	return nil
}

// Ignores reports whether a Job's podFailurePolicy does not count an exit.
func (m *Member) Ignores(container string, exitCode int32) bool {
	for _, rule := range m.policy.Rules {
		if on := rule.OnExitCodes; on != nil && ptr.Deref(on.ContainerName, container) == container &&
			slices.Contains(on.Values, exitCode) == (on.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return rule.Action == batchv1.PodFailurePolicyActionIgnore
		}
	}
	return false
}

// Above gives what a member is part of, the nearest first, without the run itself.
func (t *Tree) Above(m *Member) iter.Seq[*Member] {
	const deepest = 256 // Owners can form a ring.
	return func(yield func(*Member) bool) {
		at := m
		for range deepest {
			if at = t.byKey[at.parent]; at == nil || at == t.Members[0] || !yield(at) {
				return
			}
		}
	}
}

// IsDeadline recognises the reasons that Jobs, Pods, Kubeflow and Tekton give when time has run out.
func IsDeadline(reason string) bool {
	return reason == "DeadlineExceeded" || reason == "PipelineRunTimeout" || reason == "TaskRunTimeout"
}

func (m *Member) readConditions(manifest map[string]any) {
	for _, condition := range mapsAt(manifest, "status", "conditions") {
		name, status, state := textAt(condition, "type"), textAt(condition, "status"), Open
		switch {
		case status == "True" && (name == "Complete" || name == "Completed" || name == "Succeeded"):
			state = Succeeded
		case status == "True" && (name == "Failed" || name == "FailureTarget"), status == "False" && name == "Succeeded":
			state = Failed
		}
		// A Job's FailureTarget comes first, and has the time at which its Pods were told to stop.
		if state != Open && m.State != Failed {
			m.State, m.EndedAt = state, timeAt(condition, "lastTransitionTime")
			m.Reason, m.Message = textAt(condition, "reason"), textAt(condition, "message")
		}
	}
	switch {
	case IsDeadline(m.Reason):
		m.Deadline = m.EndedAt
	case m.Reason == "FailureIgnored":
		m.State = Tolerated
	case m.Reason == "TaskRunCancelled", m.Reason == "Cancelled":
		m.State = Stopped
	}
}

// taskOf reads the labels by which the operators tell their Pods, Jobs and TaskRuns apart.
func taskOf(obj *unstructured.Unstructured) Task {
	mark := func(word, key string) string {
		if value := markOf(obj.Object, key); value != "" {
			return strings.TrimSpace(word + " " + value)
		}
		return ""
	}
	replicas := []string{mark("job", "jobset.sigs.k8s.io/job-index"), cmp.Or(
		mark("index", "batch.kubernetes.io/job-completion-index"), mark("index", "training.kubeflow.org/replica-index"),
		mark("index", "volcano.sh/task-index"), mark("ID", "spark-exec-id"))}
	return Task{
		Role: cmp.Or(
			mark("task", "tekton.dev/pipelineTask"), mark("replicated job", "jobset.sigs.k8s.io/replicatedjob-name"),
			mark("role", "training.kubeflow.org/replica-type"), mark("role", "training.kubeflow.org/job-role"),
			mark("task", "volcano.sh/task-spec"), mark("", "spark-role"), mark("group", "ray.io/group"), mark("", "dask.org/component")),
		Replica: strings.Trim(strings.Join(replicas, ", "), ", "),
	}
}

// markOf reads a label, or else an annotation.
func markOf(manifest map[string]any, key string) string {
	return cmp.Or(textAt(manifest, "metadata", "labels", key), textAt(manifest, "metadata", "annotations", key))
}

func textAt(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

func timeAt(fields map[string]any, path ...string) time.Time {
	at, _ := time.Parse(time.RFC3339, textAt(fields, path...))
	return at
}

func secondsAt(fields map[string]any, path ...string) time.Duration {
	seconds, _, _ := unstructured.NestedNumberAsFloat64(fields, path...)
	return time.Duration(min(seconds, 1<<32)) * time.Second
}

func valueAt(fields map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return value
}

// mapsAt gives the maps in a list, or among the values of a map.
func mapsAt(fields map[string]any, path ...string) (all []map[string]any) {
	add := func(element any) {
		if fields, isMap := element.(map[string]any); isMap {
			all = append(all, fields)
		}
	}
	switch elements := valueAt(fields, path...).(type) {
	case []any:
		for _, element := range elements {
			add(element)
		}
	case map[string]any:
		for _, element := range elements {
			add(element)
		}
	}
	return all
}
