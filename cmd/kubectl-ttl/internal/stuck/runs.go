package stuck

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const (
	kueueLabel   = "kueue.x-k8s.io/queue-name"
	noController = "no controller has written its status"
)

func suspendPaths() [][]string {
	return [][]string{{"spec", "suspend"}, {"spec", "runPolicy", "suspend"}, {"spec", "paused"}}
}

// readState reads what an unfinished object says of itself.
func (o *object) readState(obj metav1.Object) {
	content := kinds.Content(obj)
	switch o.resource {
	case kinds.PodResource:
		o.trouble = podTrouble(&typed[corev1.Pod](obj).Status)
	case kinds.JobResource:
		o.trouble = jobTrouble(typed[batchv1.Job](obj))
	default:
		o.trouble = o.customTrouble(content)
	}
	if queue := obj.GetLabels()[kueueLabel]; queue != "" && o.trouble.cause == Suspended && o.trouble.detail == "" {
		o.trouble = because(Queued, "Kueue has not admitted it from the queue "+queue)
	}
}

// typed also takes a Job or Pod that came as JSON. A field that does not fit is left empty.
func typed[T any](obj metav1.Object) *T {
	if same, isTyped := any(obj).(*T); isTyped {
		return same
	}
	converted := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(kinds.Content(obj), converted)
	return converted
}

func jobTrouble(job *batchv1.Job) trouble {
	s := job.Status
	suspended := slices.ContainsFunc(s.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionTrue
	})
	switch {
	case suspended || ptr.Deref(job.Spec.Suspend, false):
		return trouble{cause: Suspended}
	case s.Active > 0 || ptr.Deref(s.Terminating, 0) > 0:
		return trouble{cause: Running}
	case s.Succeeded+s.Failed > 0:
		return guess(NoPod, "its Pods have ended, and it has no new one; its Events may say why")
	case s.StartTime == nil && len(s.Conditions) == 0:
		return guess(NoStatus, noController)
	}
	return guess(NoPod, "none was created, as when a quota or a webhook refuses it; its Events say why")
}

// customTrouble knows the shipped kinds. Users' own are understood as far as they follow the same customs.
func (o *object) customTrouble(content map[string]any) trouble {
	status, _ := field(content, "status").(map[string]any)
	if cluster := text(status, "rayClusterName"); cluster != "" {
		o.rayCluster = rayClusterKey(o.namespace, cluster)
	}
	if slices.ContainsFunc(suspendPaths(), func(path []string) bool { return field(content, path...) == true }) {
		return trouble{cause: Suspended}
	}
	if request := text(content, "spec", "status"); request == "PipelineRunPending" || request == "TaskRunPending" {
		return because(Suspended, "its spec.status is "+request)
	}
	if len(status) == 0 {
		return guess(NoStatus, noController)
	}
	if t := cmp.Or(conditionTrouble(status), o.workflowTrouble(status)); t.cause != "" {
		return t
	}
	phase := cmp.Or(text(status, "state", "phase"), text(status, "applicationState", "state"), text(status, "jobDeploymentStatus"),
		text(status, "currentState", "currentStateSummary"), text(status, "phase"))
	message := cmp.Or(text(status, "state", "message"), text(status, "applicationState", "errorMessage"), text(status, "message"))
	switch strings.ToLower(phase) {
	case "suspended", "suspending", "paused":
		return trouble{cause: Suspended}
	case "aborted", "aborting":
		return because(Suspended, "it was aborted, and can be resumed")
	case "submission_failed":
		return guess(NoPod, message)
	case "pending", "new":
		return guess(Queued, message)
	case "waiting":
		return because(Queued, cmp.Or(message, "it waits for its work to be submitted"))
	}
	return trouble{cause: Running}
}

// conditionTrouble reads the common condition Suspended, and the reasons that Tekton gives for a run that has no working Pod.
func conditionTrouble(status map[string]any) trouble {
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		c, _ := item.(map[string]any)
		if c["type"] == "Suspended" && c["status"] == "True" {
			return trouble{cause: Suspended}
		}
		cause := map[string]string{
			"ExceededResourceQuota": NoPod, "ExceededNodeResources": Unschedulable, "PullImageFailed": ImagePull,
			"CreateContainerConfigError": NotStarting, "ResolvingTaskRef": Queued, "ResolvingPipelineRef": Queued,
		}[text(c, "reason")]
		if cause != "" && c["status"] == "Unknown" {
			return guess(cause, text(c, "message"))
		}
	}
	return trouble{}
}

// workflowTrouble reads the steps of an Argo Workflow. The end of a step that suspended it is when it was resumed.
func (o *object) workflowTrouble(status map[string]any) (found trouble) {
	nodes, _ := status["nodes"].(map[string]any)
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		node, _ := nodes[id].(map[string]any)
		phase, message := text(node, "phase"), text(node, "message")
		switch suspends := node["type"] == "Suspend"; {
		case suspends && phase == "Running":
			found = because(Suspended, "it waits at the step "+text(node, "displayName"))
		case suspends:
			if resumed, _ := time.Parse(time.RFC3339, text(node, "finishedAt")); resumed.After(o.since) {
				o.since = resumed.UTC()
			}
		case phase != "Pending" || found.cause != "":
		case text(node, "synchronizationStatus", "waiting") != "":
			found = because(Queued, message)
		case strings.Contains(message, "is forbidden"):
			found = because(NoPod, message)
		}
	}
	return found
}

// rayClusterKey stands in for the UID of a RayCluster, which is not listed: its RayJob and its Pods both know its name.
func rayClusterKey(namespace, name string) types.UID { return types.UID(namespace + "/" + name) }

func rayClusterOwning(obj metav1.Object) types.UID {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && ref.Kind == "RayCluster" {
		return rayClusterKey(obj.GetNamespace(), ref.Name)
	}
	return ""
}

func field(content map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	return value
}

func text(content map[string]any, path ...string) string {
	value, _ := field(content, path...).(string)
	return value
}
