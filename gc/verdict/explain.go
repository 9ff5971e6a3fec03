package verdict

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Summary gives the verdict in one line.
func (j Explainer) Summary() string {
	switch v := j.Verdict(); v.State {
	case Unfinished:
		return "it has not finished"
	case Terminating:
		return "it is being deleted"
	case Kept:
		return j.why(v.Reason) + j.summaryOfPods()
	default:
		text := fmt.Sprintf("it %s, and its TTL is %s", pastTense(j.Outcome), j.describeTTL())
		if j.byPodTTL() {
			text = j.summaryOfPod()
		}
		if v.Grace {
			text += "; it is overdue, and waits in grace after a change"
		}
		if len(j.explainUncounted()) > 0 {
			text += fmt.Sprintf("; it waits for %s to count it", j.run)
		}
		return text + j.summaryOfPods()
	}
}

// Explanation gives the steps that lead to the verdict, as sentences.
func (j Explainer) Explanation(kind *kinds.Kind) []string {
	v := j.Verdict()
	steps := []string{j.explainOutcome(kind)}
	if j.Outcome != "" {
		steps = append(steps, j.explainLifetime()...)
		for _, reason := range Reasons() {
			moot := reason == ReasonNoTTL && j.keeps(ReasonChild) // A child needs no TTL to go.
			if j.keeps(reason) && !moot || reason == v.Reason {
				steps = append(steps, fmt.Sprintf("It is kept (%s): %s.", reason, j.why(reason)))
			}
		}
		if j.Wide && j.Waiting && kind.Words.WaitFor != "" {
			steps = append(steps, fmt.Sprintf("Its kind's waitFor is false: %s.", words.OneLine(kind.WaitFor)))
		}
	} else {
		steps = append(steps, j.explainPending(kind)...)
	}
	steps = slices.Concat(steps, j.explainPods(), j.BareNumbers(), j.Volumes(), j.explainArchive())
	switch {
	case v.State == Terminating:
		steps = append(
			steps,
			fmt.Sprintf("It has been terminating since %s; ttlgc does not delete it again.", words.Timestamp(v.DeletedAt)),
		)
	case v.Postponed() && v.State == Scheduled:
		steps = append(steps, j.explainGrace(v)...)
	case v.State == Due:
		steps = append(steps, fmt.Sprintf("It has been due for deletion since %s%s.", j.moment(v.ExpiresAt), j.propagation(v)))
	case !v.ExpiresAt.IsZero():
		steps = append(steps, fmt.Sprintf("ttlgc will delete it at %s%s.", words.Timestamp(v.ExpiresAt), j.propagation(v)))
	}
	if j.run.Detached && j.held() && v.State != Terminating {
		steps = append(steps, fmt.Sprintf("It is detached from %s, whose history limit cannot take it while it is held.", j.run))
	}
	return append(steps, j.explainOtherDeleters(v)...)
}

func (j Explainer) explainLifetime() []string {
	if j.byPodTTL() {
		return j.explainPodOfRun()
	}
	if j.keeps(ReasonChild) && !j.TTL.Present && !j.Wide { // A default is not the fate of what goes with its owner.
		return nil
	}
	return slices.Concat(j.explainLevels(), j.explainCounts(), j.explainUncounted())
}

func (j Explainer) explainOutcome(kind *kinds.Kind) string {
	switch {
	case j.Outcome == "" && j.Problem != "":
		return fmt.Sprintf("It is kept (%s): %s.", ReasonError, j.why(ReasonError))
	case j.Outcome == "" && !j.showsTests(kind):
		return "It has not finished, and ttlgc deletes only what has."
	case j.Outcome == "":
		return fmt.Sprintf("It has not finished: none of the outcome tests of %s is true.", kind.Resource)
	}
	when := ""
	if !j.finishedAt.IsZero() {
		when = " at " + j.moment(j.finishedAt)
	}
	if !j.showsTests(kind) {
		return fmt.Sprintf("It %s%s: %s.", pastTense(j.Outcome), when, kind.Words.Of(j.Outcome))
	}
	return fmt.Sprintf("It %s%s, because this is true: %s.", pastTense(j.Outcome), when, words.OneLine(kind.Test(j.Outcome)))
}

func (j Explainer) explainPending(kind *kinds.Kind) []string {
	var steps []string
	for _, outcome := range kinds.Outcomes() {
		if test := kind.Test(outcome); test != "" && j.Problem == "" && j.showsTests(kind) {
			steps = append(steps, fmt.Sprintf("The test for %s is false: %s.", outcome, words.OneLine(test)))
		}
	}
	if j.TTL.Present && j.TTL.Problem == "" {
		steps = append(steps, fmt.Sprintf("Its annotation %s=%q counts from when it finishes.", marks.TTLAnnotation, j.TTL.Text))
	}
	steps = append(steps, j.Caps()...)
	if j.keeps(ReasonHold) {
		steps = append(steps, fmt.Sprintf("It will be kept (%s): %s.", ReasonHold, j.why(ReasonHold)))
	}
	return steps
}

// showsTests is always true for a user's own kind, which has no words.
func (j Explainer) showsTests(kind *kinds.Kind) bool { return j.Wide || kind.Words == kinds.Words{} }

// moment adds how long ago a time was, unless it is yet to come.
func (j Explainer) moment(t time.Time) string {
	if t.After(j.now) {
		return words.Timestamp(t)
	}
	return fmt.Sprintf("%s (%s ago)", words.Timestamp(t), duration.HumanDuration(j.now.Sub(t)))
}

func (j Explainer) propagation(v Verdict) string {
	if !j.Wide {
		return ""
	}
	return fmt.Sprintf(", with %s propagation", v.Propagation)
}

func pastTense(outcome kinds.Outcome) string {
	if outcome == kinds.Cancelled {
		return "was cancelled"
	}
	return string(outcome)
}

// Explainer tells a Judgement in words.
type Explainer struct {
	warner
	// Wide adds the expressions of a shipped kind, and the propagation.
	Wide bool
}

// Explainer returns the prose for this Judgement.
func (j *Judgement) Explainer() Explainer { return Explainer{warner: warner{wording{j}}} }

func (j Explainer) explainArchive() []string {
	switch r := j.archivedBy(); {
	case r == nil || j.isChild() || j.keeps(ReasonNoArchive):
		return nil
	case j.needsRecord() && j.matched.archivedBy == nil:
		return []string{"Since " + r.String() + " archives one of its descendants, it is saved with them when it finishes, " +
			"and not deleted before its record is there."}
	case j.needsRecord() && j.Outcome == "" && !j.cascade.selected && !j.surelyArchived():
		return []string{"It is saved to the archive only if the when of " + r.String() + " is true of it once it has finished."}
	case j.needsRecord():
		return []string{"By " + r.String() + ", it is saved to the archive when it finishes, and not deleted before its record is there."}
	case j.Service:
		return []string{"It is not saved to the archive, since a Pod with restartPolicy Always is no run."}
	case j.NoArchive || j.ns.NoArchive:
		return []string{"It is not saved to the archive, because of the annotation " + marks.ArchiveAnnotation + " on it or its Namespace."}
	}
	return nil
}

func (j Explainer) explainGrace(v Verdict) []string {
	changed := "the config"
	switch {
	case v.Unapproved.Namespace.IsZero():
	case j.Namespace == "":
		changed = "its owners"
	case v.Unapproved.Config.IsZero():
		changed = "Namespace " + j.Namespace
	default:
		changed = "the config and of Namespace " + j.Namespace
	}
	until := "until someone approves"
	if !v.ExpiresAt.IsZero() {
		until = "until " + words.Timestamp(v.ExpiresAt)
	}
	state := "It is in grace"
	if !v.Grace {
		state = "It will be in grace"
	}
	steps := []string{
		fmt.Sprintf("%s: an unapproved change of %s at %s has made objects here overdue by %s, which deletes nothing meanwhile.",
			state, changed, words.Timestamp(v.Unapproved.Latest()), v.ForGrace.Origin),
		fmt.Sprintf("Its deadline is %s, but it waits %s. Taking the change back keeps it, and `%s` ends the wait.",
			words.Timestamp(v.OverdueSince), until, v.Unapproved.ApproveCommand(j.Namespace)),
	}
	if length, _ := j.judge.Grace.FormerGrace(j.now); length != 0 {
		steps = append(steps, fmt.Sprintf("The earlier grace of %s applies until the config that shortened it is approved.", length))
	}
	return steps
}

// Volumes names the claims that go with the object, as sentences.
func (j Explainer) Volumes() (steps []string) {
	if len(j.cascade.claims) > 0 && !j.keeps(ReasonVolumes) { // that reason names them itself
		steps = append(steps, "Its deletion takes "+describeClaims(j.cascade.claims)+" with it.")
	}
	if len(j.cascade.scratch) > 0 {
		steps = append(steps, "Its deletion takes "+describeClaims(j.cascade.scratch)+" with it, as scratch space.")
	}
	return steps
}
