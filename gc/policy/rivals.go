package policy

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const (
	podResource    = "pods"
	jobResource    = "jobs.batch"
	jobSetResource = "jobsets.jobset.x-k8s.io"
	rayJobResource = "rayjobs.ray.io"
)

// readOperatorCleanup finds how soon an operator deletes the object, or what it consists of,
// through a setting that is not the kind's TTL field and that ttlgc cannot park.
func readOperatorCleanup(kind *kinds.Kind, decoded metav1.Object) ttl {
	obj, isUnstructured := decoded.(*unstructured.Unstructured)
	switch {
	case isUnstructured && kind.Resource == jobSetResource:
		return shortestJobTTL(obj.Object)
	case isUnstructured && kind.Resource == rayJobResource:
		return deleteSelfDelays(obj.Object)
	}
	return ttl{}
}

// operatorCleanupPaths lists the fields that readOperatorCleanup reads.
func operatorCleanupPaths(kind *kinds.Kind) [][]string {
	switch kind.Resource {
	case jobSetResource:
		return [][]string{{"spec", "replicatedJobs"}}
	case rayJobResource:
		return [][]string{{"spec", "deletionStrategy"}, {"spec", "ttlSecondsAfterFinished"}}
	}
	return nil
}

func shortestJobTTL(jobSet any) (shortest ttl) {
	replicatedJobs, _ := nested(jobSet, "spec", "replicatedJobs").([]any)
	for _, job := range replicatedJobs {
		if seconds, set := nested(job, "template", "spec", "ttlSecondsAfterFinished").(int64); set {
			lowerTo(&shortest.bare, seconds)
		}
	}
	return shortest
}

func deleteSelfDelays(rayJob any) (delays ttl) {
	const deleteSelf = "DeleteSelf"
	strategy := nested(rayJob, "spec", "deletionStrategy")
	seconds, _ := nested(rayJob, "spec", "ttlSecondsAfterFinished").(int64)
	if nested(strategy, "onSuccess", "policy") == deleteSelf {
		lowerTo(&delays.succeeded, seconds)
	}
	if nested(strategy, "onFailure", "policy") == deleteSelf {
		lowerTo(&delays.failed, seconds)
	}
	rules, _ := nested(strategy, "deletionRules").([]any)
	for _, rule := range rules {
		seconds, _ := nested(rule, "condition", "ttlSeconds").(int64)
		switch {
		case nested(rule, "policy") != deleteSelf:
		case nested(rule, "condition", "jobStatus") == "SUCCEEDED":
			lowerTo(&delays.succeeded, seconds)
		default:
			lowerTo(&delays.failed, seconds)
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

func lowerTo(o *optionalLifetime, seconds int64) {
	value := Lifetime(time.Duration(min(max(seconds, 0), int64(longestTTL/time.Second))) * time.Second)
	if !o.set || value < o.value {
		*o = optionalLifetime{value: value, set: true}
	}
}

// operatorCleanupProblem says how the operator's own clean-up defeats a hold or the annotation, or is empty.
func (j warner) operatorCleanupProblem() string {
	switch {
	case !j.holdOutlasts(j.operatorCleanup) && !j.annotationOutlasts(j.operatorCleanup):
		return ""
	case j.resource == rayJobResource:
		return "its spec.deletionStrategy has the policy DeleteSelf, so KubeRay will delete it whatever ttlgc's annotations say; " +
			"remove that policy"
	case j.held(): // which reaches the Jobs themselves, and parks their field
		return ""
	}
	return fmt.Sprintf("its Jobs have their own ttlSecondsAfterFinished, so Kubernetes deletes them and their Pods %s after they finish; "+
		"remove that field from the JobSet's templates, or hold it", j.operatorCleanup.bare.value)
}

// holdOutlasts reports whether a hold could keep the object for longer than another controller's TTL.
func (j *Judgement) holdOutlasts(rival ttl) bool {
	if !j.held() {
		return false
	}
	return j.inAnyOutcome(func(outcome kinds.Outcome) bool {
		theirs := rival.of(outcome)
		return theirs.set && (j.heldIndefinitely() || j.finishedAt.IsZero() || j.after(theirs.value).Before(j.heldUntil()))
	})
}

// annotationOutlasts is holdOutlasts for the TTL annotation of the object, or else of its scheduler. An invalid one outlasts anything.
func (j *Judgement) annotationOutlasts(rival ttl) bool {
	if !j.ttl.present && !j.scheduler.HasTTL() {
		return false
	}
	return j.inAnyOutcome(func(outcome kinds.Outcome) bool {
		theirs := rival.of(outcome)
		asked, own := j.annotationFor(outcome)
		switch {
		case !theirs.set || !asked.present:
			return false
		case asked.problem != "":
			return true
		case !own && !j.native.parkable: // the verdict goes by the field, whatever the scheduler asks
			return j.schedulerAsksForMore(outcome, rival)
		}
		return j.resolve(outcome).lifetime > theirs.value
	})
}

// annotationFor returns the TTL annotation that speaks of an outcome: the object's, or else its scheduler's.
func (j *Judgement) annotationFor(outcome kinds.Outcome) (_ ttlSetting, own bool) {
	speaks := func(setting ttlSetting) bool { return setting.problem != "" || setting.value.of(outcome).set }
	switch {
	case speaks(j.ttl):
		return j.ttl, true
	case j.scheduler != nil && speaks(j.scheduler.ttl):
		return j.scheduler.ttl, false
	}
	return ttlSetting{}, false
}

// inAnyOutcome tests the object's outcome, or while it runs each that it may have.
func (j *inputs) inAnyOutcome(test func(kinds.Outcome) bool) bool {
	for _, outcome := range kinds.Outcomes() {
		if (j.outcome == "" || j.outcome == outcome) && test(outcome) {
			return true
		}
	}
	return false
}

// explainRivals says what else could delete the object before ttlgc would, as sentences.
func (j Explainer) explainRivals(v Verdict) []string {
	if v.State == Terminating {
		return nil
	}
	var steps []string
	if step := j.explainNative(v); step != "" {
		steps = append(steps, step)
	}
	if problem := j.operatorCleanupProblem(); problem != "" {
		steps = append(steps, sentence(problem))
	}
	if step := j.explainScheduler(); step != "" {
		steps = append(steps, step)
	}
	switch {
	case j.run.Kind != nil:
	case j.keeps(ReasonChild) && j.requestedUntil().After(j.now):
		steps = append(steps, sentence(j.goesWithOwner()))
	case j.soleOwner && !j.keeps(ReasonChild):
		steps = append(steps, "It also goes if its owner is deleted, or prunes it.")
	}
	if j.resource == podResource && (j.held() || j.ttl.present) {
		steps = append(steps, "Kubernetes removes a Pod about a minute after its Node is deleted, whatever ttlgc's annotations say.")
	}
	return steps
}

func (j Explainer) explainNative(v Verdict) string {
	const reapplied = "applying its manifest again would bring the field back"
	switch native := j.native; {
	case v.Patch == Park:
		return fmt.Sprintf("Its spec.ttlSecondsAfterFinished (%s) still applies until the ttlgc daemon has parked it, and %s.",
			native.text, reapplied)
	case native.parkedPresent && !native.field.set:
		return fmt.Sprintf("Its spec.ttlSecondsAfterFinished (%s) is parked in %s, and %s.", native.text, ParkedTTLAnnotation, reapplied)
	case native.field.set && (v.ExpiresAt.IsZero() || v.ExpiresAt.After(j.after(native.setting().value.bare.value))):
		return fmt.Sprintf("Its own controller will delete it %s seconds after it finishes, whatever ttlgc decides.", native.text)
	}
	return ""
}
