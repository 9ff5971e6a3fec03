package verdict

import (
	"fmt"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// This file says when an operator's or a pruner's own clean-up takes an object that ttlgc would keep.

// SkipPruningAnnotation takes a Namespace out of the scheduled pruner of Tekton's operator.
const SkipPruningAnnotation = "operator.tekton.dev/prune.skip"

// Pruners says which of Tekton's pruners cover a run, by evidence that is not on the run. The daemon has no such evidence.
type Pruners struct {
	Scheduled bool // the operator's CronJob
	OnEvents  bool // the pruner that is a controller
	Unsure    bool // The TektonConfig, which can turn the CronJob off, was not read.
}

// cleanupProblems says how other clean-ups than the kind's TTL field defeat a hold or the annotation.
func (j warner) cleanupProblems() []string {
	switch {
	case slim.IsTektonRun(j.Resource):
		return j.prunerProblems("it")
	case !j.holdOutlasts(j.OperatorCleanup) && !j.annotationOutlasts(j.OperatorCleanup):
		return nil
	case j.Resource == kinds.RayJobResource:
		return []string{"its spec.deletionStrategy has the policy DeleteSelf, so KubeRay will delete it " +
			"whatever ttlgc's annotations say; remove that policy"}
	case j.held(): // which reaches the Jobs themselves, and parks their field
		return nil
	}
	return []string{fmt.Sprintf("its Jobs have their own ttlSecondsAfterFinished, so Kubernetes deletes them and their Pods %s after "+
		"they finish; remove that field from the JobSet's templates, or hold it", j.OperatorCleanup.Bare.Value)}
}

// prunerProblems calls the run by the name that it is given.
func (j warner) prunerProblems(run string) (problems []string) {
	// That pruner overwrites its annotation from its config, so editing the run does not help.
	const noExemption = "no mark on a run exempts it, so take that limit out of the pruner's config, and let ttlgc's rules do the pruning"
	switch theirs := j.OperatorCleanup; {
	case j.holdOutlasts(theirs), j.descendantOutlasts(theirs), j.annotationOutlasts(theirs):
		problems = append(problems, fmt.Sprintf("Tekton's pruner has given %s a TTL of %s, and may delete it then whatever ttlgc's "+
			"annotations say; %s", run, theirs.Bare.Value, noExemption))
	case j.keptByAHold() && !j.Tekton.InPipelineRun && (j.Tekton.SeenByPruner || j.pruners.OnEvents):
		problems = append(problems, fmt.Sprintf("Tekton's pruner may delete %s despite the hold, if its config has a history limit; %s",
			run, noExemption))
	}
	if !j.keptByAHold() {
		return problems
	}
	if j.pruners.Scheduled {
		unless := ""
		if j.pruners.Unsure {
			unless = ", unless it is off in the TektonConfig, which was not read"
		}
		problems = append(problems, fmt.Sprintf("the scheduled pruner of Tekton's operator may delete %s despite the hold%s; "+
			"it can only skip a whole namespace: `kubectl annotate --overwrite %s %s=true`; "+
			"ttlgc's defaults then keep its Tekton runs too, unless a rule has ignoreGuards: [other-cleaner]",
			run, unless, words.NamespaceTarget(j.Namespace), SkipPruningAnnotation))
	}
	if j.Tekton.MaxKeepRuns {
		when := ""
		if j.Outcome == "" {
			when = "once it has finished, "
		}
		problems = append(problems, fmt.Sprintf("Pipelines-as-Code may delete %s despite the hold, by max-keep-runs; "+
			"%stake it out of that count with `kubectl label %s %s-`", run, when, j.target(), slim.PipelinesAsCodeNameLabel))
	}
	return problems
}

// PrunedWithOwner warns a held child of the pruners that may delete its topmost owner. The daemon warns that owner instead.
func (j *Judgement) PrunedWithOwner(owner *Judgement) (warnings []marks.Warning) {
	if !j.keepsOwner() || j.DeletedAt != 0 || !slim.IsTektonRun(owner.Resource) {
		return nil
	}
	o := *owner
	o.cascade.heldUntil = ttl.LaterOf(o.cascade.heldUntil, j.Holds.End())
	for _, problem := range (warner{wording{&o}}).prunerProblems("its owner " + o.name) {
		warnings = append(warnings, marks.Warning{Reason: OverrideIneffective, Message: problem})
	}
	return warnings
}
