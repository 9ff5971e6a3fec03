package slim

import (
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// readOperatorCleanup finds how soon an operator deletes the object, or what it consists of,
// through a setting that is not the kind's TTL field and that ttlgc cannot park.
func readOperatorCleanup(kind *kinds.Kind, decoded metav1.Object) ttl.Value {
	switch kind.Resource {
	case kinds.JobSetResource:
		return shortestJobTTL(kinds.Content(decoded))
	case kinds.RayJobResource:
		return deleteSelfDelays(kinds.Content(decoded))
	case kinds.PipelineRunResource, kinds.TaskRunResource:
		return prunerTTL(kind.Resource, decoded)
	}
	return ttl.Value{}
}

// operatorCleanupPaths lists the fields that readOperatorCleanup reads.
func operatorCleanupPaths(kind *kinds.Kind) [][]string {
	switch kind.Resource {
	case kinds.JobSetResource:
		return [][]string{{"spec", "replicatedJobs"}}
	case kinds.RayJobResource:
		return [][]string{{"spec", "deletionStrategy"}, {"spec", "ttlSecondsAfterFinished"}}
	}
	return nil
}

func shortestJobTTL(jobSet any) (shortest ttl.Value) {
	replicatedJobs, _ := nested(jobSet, "spec", "replicatedJobs").([]any)
	for _, job := range replicatedJobs {
		if seconds, set := nested(job, "template", "spec", "ttlSecondsAfterFinished").(int64); set {
			lowerTo(&shortest.Bare, seconds)
		}
	}
	return shortest
}

func deleteSelfDelays(rayJob any) (delays ttl.Value) {
	const deleteSelf = "DeleteSelf"
	strategy := nested(rayJob, "spec", "deletionStrategy")
	seconds, _ := nested(rayJob, "spec", "ttlSecondsAfterFinished").(int64)
	if nested(strategy, "onSuccess", "policy") == deleteSelf {
		lowerTo(&delays.Succeeded, seconds)
	}
	if nested(strategy, "onFailure", "policy") == deleteSelf {
		lowerTo(&delays.Failed, seconds)
	}
	rules, _ := nested(strategy, "deletionRules").([]any)
	for _, rule := range rules {
		seconds, _ := nested(rule, "condition", "ttlSeconds").(int64)
		switch {
		case nested(rule, "policy") != deleteSelf:
		case nested(rule, "condition", "jobStatus") == "SUCCEEDED":
			lowerTo(&delays.Succeeded, seconds)
		default:
			lowerTo(&delays.Failed, seconds)
		}
	}
	return delays
}

// PipelinesAsCodeNameLabel is one of the labels by which Pipelines-as-Code finds the runs that max-keep-runs counts.
const PipelinesAsCodeNameLabel = "pipelinesascode.tekton.dev/original-prname"

// tektonMarks shows which pruners count a Tekton run. It holds no numbers, so that runs still share their Facts.
type tektonMarks struct {
	InPipelineRun bool // Tekton's pruner leaves such a TaskRun to its PipelineRun, whose annotations it has copies of.
	SeenByPruner  bool
	MaxKeepRuns   bool
}

// IsTektonRun is true for the resources of PipelineRuns and TaskRuns.
func IsTektonRun(resource string) bool {
	return resource == kinds.PipelineRunResource || resource == kinds.TaskRunResource
}

func readTektonMarks(resource string, run metav1.Object, labels, annotations map[string]string) tektonMarks {
	if !IsTektonRun(resource) {
		return tektonMarks{}
	}
	_, seen := annotations["pruner.tekton.dev/historyLimitCheckProcessed"]
	_, err := strconv.Atoi(annotations["pipelinesascode.tekton.dev/max-keep-runs"])
	return tektonMarks{
		InPipelineRun: inPipelineRun(resource, run),
		SeenByPruner:  seen,
		MaxKeepRuns:   resource == kinds.PipelineRunResource && err == nil && labels[PipelinesAsCodeNameLabel] != "",
	}
}

func inPipelineRun(resource string, run metav1.Object) bool {
	return resource == kinds.TaskRunResource && (run.GetLabels()["tekton.dev/pipelineRun"] != "" ||
		slices.ContainsFunc(run.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "PipelineRun" }))
}

// prunerTTL reads the annotation in which Tekton's pruner notes the TTL from its config. There, -1 is none.
func prunerTTL(resource string, run metav1.Object) (theirs ttl.Value) {
	seconds, err := strconv.ParseInt(run.GetAnnotations()["pruner.tekton.dev/ttlSecondsAfterFinished"], 10, 64)
	if err == nil && seconds >= 0 && !inPipelineRun(resource, run) {
		lowerTo(&theirs.Bare, seconds)
	}
	return theirs
}

// nested returns the value at a path in decoded JSON, or nil.
func nested(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

func lowerTo(o *ttl.OptionalLifetime, seconds int64) {
	value := ttl.Lifetime(time.Duration(min(max(seconds, 0), int64(ttl.Longest/time.Second))) * time.Second)
	if !o.Set || value < o.Value {
		*o = ttl.OptionalLifetime{Value: value, Set: true}
	}
}
