package verdict

import (
	"fmt"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// OtherDeleters says what else could delete the object before ttlgc would, as sentences.
func (j Explainer) OtherDeleters() []string {
	return j.explainOtherDeleters(j.Verdict())
}

// explainOtherDeleters says what else could delete the object before ttlgc would, as sentences.
func (j Explainer) explainOtherDeleters(v Verdict) []string {
	if v.State == Terminating {
		return nil
	}
	var steps []string
	if step := j.explainNative(v); step != "" {
		steps = append(steps, step)
	}
	for _, problem := range j.cleanupProblems() {
		steps = append(steps, words.Sentence(problem))
	}
	if step := j.explainScheduler(); step != "" {
		steps = append(steps, step)
	}
	switch {
	case j.run.Kind != nil:
	case j.keeps(ReasonChild) && j.requestedUntil().After(j.now):
		steps = append(steps, words.Sentence(j.goesWithOwner()))
	case j.SoleOwner && !j.keeps(ReasonChild):
		steps = append(steps, "It also goes if its owner is deleted, or prunes it.")
	}
	if j.Resource == kinds.PodResource && (j.held() || j.TTL.Present) {
		steps = append(steps, "Kubernetes removes a Pod about a minute after its Node is deleted, whatever ttlgc's annotations say.")
	}
	return steps
}

func (j Explainer) explainNative(v Verdict) string {
	const reapplied = "applying its manifest again would bring the field back"
	switch native := j.Native; {
	case v.Edit == Park:
		return fmt.Sprintf("Its spec.ttlSecondsAfterFinished (%s) still applies until the ttlgc daemon has parked it, and %s.",
			native.Text, reapplied)
	case native.ParkedPresent && !native.Field.Set:
		return fmt.Sprintf(
			"Its spec.ttlSecondsAfterFinished (%s) is parked in %s, and %s.",
			native.Text,
			marks.ParkedTTLAnnotation,
			reapplied,
		)
	case native.Field.Set && (v.ExpiresAt.IsZero() || v.ExpiresAt.After(j.after(native.InForce().Value.Bare.Value))):
		return fmt.Sprintf("Its own controller will delete it %s seconds after it finishes, whatever ttlgc decides.", native.Text)
	}
	return ""
}

// explainScheduler says what the object's scheduler can do to it, or is empty.
func (j Explainer) explainScheduler() string {
	warning, shortens := j.historyLimitWarning()
	limit, prunes := j.historyLimit(j.Outcome)
	switch problem := j.holdDefeatedByLimit(); {
	case problem != "":
		return words.Sentence(problem)
	case shortens:
		return words.Sentence(warning.Message)
	case j.run.Detached && j.keptByAHold(), j.heldAgainstCronJob(), j.detachesOnceFinished():
		return ""
	case prunes:
		return fmt.Sprintf("%s %s, and deletes the others itself.", j.run, j.scheduler.DescribeLimit(j.Outcome, limit))
	case j.run.Kind != nil && j.scheduler == nil && !j.run.Detached && len(j.run.Kind.Limits) > 0:
		return fmt.Sprintf("Its %s's history limit may delete it sooner.", j.run.Kind.Kind)
	}
	return ""
}
