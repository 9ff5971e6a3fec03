package verdict

import (
	"cmp"
	"fmt"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// fullName names the object to the reader of another's verdict.
func (j *inputs) fullName() string { return j.Resource + "/" + j.name }

// describePodTTL is asked of a run.
func (j wording) describePodTTL(plan podPlan) string {
	source := "the podTTL of " + plan.rule.String()
	if plan.lifetime > max(plan.value, j.minTTL()) {
		return fmt.Sprintf("%s: %s from %s, raised so that the operator sees the run finish first", plan.lifetime, plan.value, source)
	}
	return j.describeLifetime(plan.resolution, source)
}

// summaryOfPod is for a Pod that goes by a podTTL.
func (j wording) summaryOfPod() string {
	run := j.ofRun.run
	return fmt.Sprintf("its run %s %s, and the TTL of that run's Pods is %s",
		run.fullName(), pastTense(run.Outcome), wording{run}.describePodTTL(j.ofRun.podPlan))
}

// explainPodOfRun takes the place of the levels, for a Pod that goes by a podTTL.
func (j Explainer) explainPodOfRun() []string {
	of := j.ofRun
	steps := []string{words.Sentence(j.summaryOfPod()),
		fmt.Sprintf("That counts from the run's finish at %s, and the run itself stays.", words.Timestamp(of.run.finishedAt))}
	if of.deadline.After(of.run.after(of.lifetime)) {
		steps = append(steps, fmt.Sprintf("It stays until %s, since it finished after its run, or since it or an owner has a longer TTL.",
			words.Timestamp(of.deadline)))
	}
	if of.run.needsRecord() && !j.keeps(ReasonNoArchive) {
		steps = append(steps, "It is not deleted before its run's record is in the archive.")
	}
	return steps
}

// whyPodsStay words the obstacle of a plan, from the point of view of this object.
func (j wording) whyPodsStay(plan podPlan) string {
	at := wording{plan.raisedBy}
	name := at.fullName()
	if at.uid == j.uid && at.name == j.name {
		name = "it"
	}
	switch plan.obstacle {
	case podsNever:
		return "that is never"
	case ownerRuns:
		return name + " has not finished, or does not say when it did"
	case ownerGoing:
		return name + " is being deleted"
	case ownerInDoubt:
		return fmt.Sprintf("%s cannot be judged: %s", name, cmp.Or(at.doubt.problem, at.whyError()))
	case podsNeeded:
		return fmt.Sprintf("ttlgc leaves the Pods of %s alone: %s", at.Resource, at.WhyPodsStay)
	case askedToStay:
		return fmt.Sprintf("%s asks to be kept, by %q in %s", name, at.byTTL.text, at.describeSource(at.byTTL.candidate))
	case runGoesFirst:
		return name + " is due no later than that"
	case noObstacle:
	}
	return ""
}

// whyNotByPodTTL is a clause to add to the reason child, or is empty.
func (j wording) whyNotByPodTTL() string {
	if j.ofRun == nil || j.ofRun.rule == nil {
		return ""
	}
	return fmt.Sprintf("; the podTTL of %s does not take it, since %s", j.ofRun.rule, j.whyPodsStay(j.ofRun.podPlan))
}

// summaryOfPods is a clause to add to a run's summary, so that a long TTL does not seem to cover its Pods.
func (j wording) summaryOfPods() string {
	if plan := j.planForPods(); !plan.deadline.IsZero() && j.podsKeptFor(plan) == "" {
		return fmt.Sprintf("; its Pods stay only %s, by the podTTL of %s", plan.lifetime, plan.rule)
	}
	return ""
}

// explainPods says what podTTL does to a run's Pods.
func (j Explainer) explainPods() []string {
	plan := j.planForPods()
	switch {
	case plan.rule == nil, plan.obstacle == runGoesFirst, plan.obstacle == ownerGoing:
		return nil
	case len(j.judge.Kinds().Of(kinds.PodResource)) == 0:
		return []string{fmt.Sprintf("The podTTL of %s has no effect, since ttlgc does not watch Pods.", plan.rule)}
	case plan.deadline.IsZero():
		return []string{fmt.Sprintf("The podTTL of %s does not take its Pods, since %s.", plan.rule, j.whyPodsStay(plan))}
	}
	steps := []string{fmt.Sprintf("The TTL of its finished Pods is %s.", j.describePodTTL(plan))}
	if reason := j.podsKeptFor(plan); reason != "" {
		return append(steps, fmt.Sprintf("For now they are kept (%s).", reason))
	}
	return append(steps, fmt.Sprintf("So they go from %s, unless they or the run are held.", words.Timestamp(plan.deadline)))
}
