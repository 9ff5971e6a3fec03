package census

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
)

const (
	podResource = "pods"
	jobResource = "jobs.batch"
)

// claim is what a status says of an object's descendants of one resource: their number, or their names.
type claim struct {
	resource, plural string
	count            int
	names            []string
	// beneath names the one that owns the others, and so takes them along if it opts out.
	beneath string
	// remark replaces the usual sentence where it is not known that anything was lost. It has a verb for the object.
	remark string
}

// claimsOf reads the status of each built-in kind that counts or names its descendants.
func claimsOf(resource string, obj map[string]any) []claim {
	status, _ := obj["status"].(map[string]any)
	switch resource {
	case jobResource:
		return countedPods(sumOf(status, "succeeded", "failed"))
	case "broadcastjobs.apps.kruise.io":
		return countedPods(sumOf(status, "active", "succeeded", "failed"))
	case "jobs.batch.volcano.sh":
		count := sumOf(status, "pending", "running", "terminating", "unknown", "succeeded", "failed")
		if count == 0 && textAt(status, "state", "phase") == "Completed" { // Volcano counts only the Pods that are left.
			return []claim{{remark: "%s no longer counts its Pods, so some may be missing"}}
		}
		return countedPods(count)
	case "jobsets.jobset.x-k8s.io":
		return countedJobs(status["replicatedJobsStatus"])
	case "trainjobs.trainer.kubeflow.org":
		return countedJobs(status["jobsStatus"])
	case "workflows.argoproj.io":
		return argoClaims(status)
	case "pipelineruns.tekton.dev":
		return pipelineRunClaims(status)
	case "taskruns.tekton.dev":
		names := []string{textAt(status, "podName")}
		for _, retry := range mapsIn(status["retriesStatus"]) {
			names = append(names, textAt(retry, "podName"))
		}
		return []claim{named(podResource, "Pods", names)}
	case "sparkapplications.sparkoperator.k8s.io":
		return sparkClaims(status)
	case "rayjobs.ray.io":
		// The cluster is of a kind that never finishes, and may well be running still.
		if head := textAt(status, "rayClusterStatus", "head", "podName"); head != "" {
			const remark = "the Pods of the Ray cluster of %s are not in the record"
			return []claim{{resource: podResource, names: []string{head}, remark: remark}}
		}
	}
	if replicas, found := status["replicaStatuses"].(map[string]any); found && strings.HasSuffix(resource, ".kubeflow.org") {
		count := 0
		for _, role := range replicas {
			counts, _ := role.(map[string]any)
			count += sumOf(counts, "active", "succeeded", "failed")
		}
		return countedPods(count)
	}
	return nil
}

func countedPods(count int) []claim {
	return []claim{{resource: podResource, plural: "Pods", count: count}}
}

func countedJobs(statuses any) []claim {
	jobs := claim{resource: jobResource, plural: "Jobs"}
	for _, counts := range mapsIn(statuses) {
		jobs.count += sumOf(counts, "active", "succeeded", "failed")
	}
	return []claim{jobs}
}

func named(resource, plural string, names []string) claim {
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	return claim{resource: resource, plural: plural, names: names}
}

func argoClaims(status map[string]any) []claim {
	var ids []string
	visit := func(id string, node map[string]any) {
		if hadPod(node) {
			ids = append(ids, id)
		}
	}
	nodes, _ := status["nodes"].(map[string]any)
	for id, node := range nodes {
		fields, _ := node.(map[string]any)
		visit(id, fields)
	}
	packed := textAt(status, "compressedNodes")
	inDatabase := packed == "" && len(nodes) == 0 && textAt(status, "offloadNodeStatusVersion") != ""
	if inDatabase || packed != "" && argo.Unpack(packed, visit) != nil {
		return []claim{{remark: "the steps of %s could not be read, so some of its Pods may be missing"}}
	}
	return []claim{named(podResource, "Pods", ids)}
}

// hadPod leaves out the Argo nodes that were skipped, came from the cache, or ended before a Pod could be made.
func hadPod(node map[string]any) bool {
	phase, message := textAt(node, "phase"), textAt(node, "message")
	if hit, _, _ := unstructured.NestedBool(node, "memoizationStatus", "hit"); hit || textAt(node, "type") != "Pod" {
		return false
	}
	neverStarted := phase == "Pending" || phase == "Error" && message != "pod deleted" ||
		strings.HasPrefix(message, "workflow shutdown") || strings.HasPrefix(message, "Step exceeded its deadline")
	return phase != "Skipped" && phase != "Omitted" && (!neverStarted || textAt(node, "hostNodeName") != "")
}

// pipelineRunClaims leaves out CustomRuns, which have no Pods of Tekton's and are not a built-in kind.
func pipelineRunClaims(status map[string]any) []claim {
	names := map[string][]string{}
	for _, child := range mapsIn(status["childReferences"]) {
		kind := textAt(child, "kind")
		names[kind] = append(names[kind], textAt(child, "name"))
	}
	return []claim{
		named("taskruns.tekton.dev", "TaskRuns", names["TaskRun"]), named("pipelineruns.tekton.dev", "PipelineRuns", names["PipelineRun"]),
	}
}

func sparkClaims(status map[string]any) []claim {
	// The driver may be named before it is submitted, and a submission can fail.
	if sumOf(status, "submissionAttempts") > 0 && sumOf(status, "executionAttempts") == 0 && textAt(status, "sparkApplicationId") == "" {
		return nil
	}
	driver := textAt(status, "driverInfo", "podName")
	names := []string{driver}
	executors, _ := status["executorState"].(map[string]any)
	for name := range executors {
		names = append(names, name)
	}
	pods := named(podResource, "Pods", names)
	pods.beneath = driver
	return []claim{pods}
}

func textAt(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

// sumOf adds up counters, which are 32 bits wide in every kind. A manifest that was read back from JSON may have them as floats.
func sumOf(fields map[string]any, keys ...string) (sum int) {
	for _, key := range keys {
		count, _, _ := unstructured.NestedNumberAsFloat64(fields, key)
		sum += int(min(max(count, 0), 1<<31))
	}
	return sum
}

func mapsIn(list any) (all []map[string]any) {
	elements, _ := list.([]any)
	for _, element := range elements {
		if fields, isMap := element.(map[string]any); isMap {
			all = append(all, fields)
		}
	}
	return all
}
