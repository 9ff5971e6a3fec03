package slim

import (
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
