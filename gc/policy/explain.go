package policy

import (
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Summarize gives Decide's verdict in one line.
func (c *Config) Summarize(r *Record, ns *Namespace, newest bool, now time.Time) string {
	j := c.judge(r, ns, newest, now)
	switch v := j.verdict(); v.State {
	case Unfinished:
		return "it has not finished"
	case Terminating:
		return "it is being deleted"
	case Kept:
		return j.why(v.Reason)
	default:
		return fmt.Sprintf("it %s, and its TTL is %s, from %s", pastTense(j.outcome), v.TTL, j.describeSource(j.winner))
	}
}

// Explain gives the steps that lead to Decide's verdict, as sentences.
func (c *Config) Explain(kind *kinds.Kind, r *Record, ns *Namespace, newest bool, now time.Time) []string {
	j := c.judge(r, ns, newest, now)
	v := j.verdict()
	steps := []string{j.explainOutcome(kind)}
	if j.outcome != "" {
		steps = append(steps, j.explainLevels()...)
		for _, reason := range Reasons() {
			if j.keeps(reason) {
				steps = append(steps, fmt.Sprintf("It is kept (%s): %s.", reason, j.why(reason)))
			}
		}
	} else {
		steps = append(steps, j.explainPending()...)
	}
	switch {
	case v.State == Terminating:
		steps = append(steps, fmt.Sprintf("It has been terminating since %s; ttlgc does not delete it again.", timestamp(v.DeletedAt)))
	case v.State == Due:
		steps = append(steps, fmt.Sprintf("It has been due since %s; ttlgc deletes it with %s propagation.", timestamp(v.ExpiresAt), v.Propagation))
	case !v.ExpiresAt.IsZero():
		steps = append(steps, fmt.Sprintf("ttlgc will delete it at %s, with %s propagation.", timestamp(v.ExpiresAt), v.Propagation))
	}
	return append(steps, j.explainRivals(v)...)
}

// Rivals says what else could delete the object before ttlgc would, as sentences.
func (c *Config) Rivals(r *Record, ns *Namespace, newest bool, now time.Time) []string {
	j := c.judge(r, ns, newest, now)
	return j.explainRivals(j.verdict())
}

func (j *judgement) explainOutcome(kind *kinds.Kind) string {
	switch {
	case j.outcome == "" && j.problem != "":
		return fmt.Sprintf("It is kept (%s): %s.", ReasonError, j.why(ReasonError))
	case j.outcome == "":
		return fmt.Sprintf("It has not finished: none of the outcome tests of %s is true.", kind.Resource)
	}
	when := ""
	if !j.finishedAt.IsZero() {
		when = " at " + timestamp(j.finishedAt)
	}
	return fmt.Sprintf("It %s%s, because this is true: %s.", pastTense(j.outcome), when, oneLine(kind.Test(j.outcome)))
}

func (j *judgement) explainLevels() []string {
	var steps []string
	for o := range j.offers {
		switch {
		case o != j.winner && o.valid():
			steps = append(steps, fmt.Sprintf("That overrides %s from %s.", o.value, j.describeSource(o)))
		case o != j.winner:
			steps = append(steps, fmt.Sprintf("That overrides the invalid value %q from %s.", o.text, j.describeSource(o)))
		case !o.valid():
			steps = append(steps, fmt.Sprintf("Its TTL comes from %s.", j.describeSource(o)))
		case j.lifetime() > o.value:
			steps = append(steps, fmt.Sprintf("Its TTL is %s: %s from %s, raised to minTTL.", j.lifetime(), o.value, j.describeSource(o)))
		case j.lifetime() < o.value:
			steps = append(steps, fmt.Sprintf("Its TTL is %s: %s from %s, capped by maxTTL.", j.lifetime(), o.value, j.describeSource(o)))
		default:
			steps = append(steps, fmt.Sprintf("Its TTL is %s, from %s.", o.value, j.describeSource(o)))
		}
	}
	return steps
}

func (j *judgement) explainPending() []string {
	var steps []string
	if j.ttl.present && j.ttl.problem == "" {
		steps = append(steps, fmt.Sprintf("Its annotation %s=%q counts from when it does.", TTLAnnotation, j.ttl.text))
	}
	if j.held() {
		steps = append(steps, fmt.Sprintf("It will be kept (%s): %s.", ReasonHold, j.why(ReasonHold)))
	}
	return steps
}

func (j *judgement) explainRivals(v Verdict) []string {
	if v.State == Terminating {
		return nil
	}
	const reapplied = "applying its manifest again would bring the field back"
	var steps []string
	native := j.native
	nativeDeadline := ceilSecond(j.finishedAt.Add(time.Duration(native.setting().value.bare.value)))
	switch {
	case v.Patch == Park:
		steps = append(steps, fmt.Sprintf("Its spec.ttlSecondsAfterFinished (%s) still applies until the ttlgc daemon has parked it, and %s.", native.text, reapplied))
	case native.parkedPresent && !native.field.set:
		steps = append(steps, fmt.Sprintf("Its spec.ttlSecondsAfterFinished (%s) is parked in %s, and %s.", native.text, ParkedTTLAnnotation, reapplied))
	case native.field.set && (v.ExpiresAt.IsZero() || v.ExpiresAt.After(nativeDeadline)):
		steps = append(steps, fmt.Sprintf("Its own controller will delete it %s seconds after it finishes, whatever ttlgc decides.", native.text))
	}
	switch {
	case j.guards.cronJob:
		steps = append(steps, "Its CronJob's history limit may delete it sooner; `kubectl ttl hold --detach` takes it out of that history.")
	case j.soleOwner && j.guards.childOf == "":
		steps = append(steps, "It also goes if its owner is deleted, or prunes it.")
	}
	return steps
}

func (j *judgement) describeSource(o offer) string {
	switch o.source {
	case SourceObject:
		return "its annotation " + TTLAnnotation
	case SourceSpec:
		return "its spec"
	case SourceNamespace:
		return fmt.Sprintf("the annotation %s on Namespace %s", TTLAnnotation, j.namespace)
	default:
		return fmt.Sprintf("rule %q", o.rule.name)
	}
}

// why says how a reason applies, and what would change that.
func (j *judgement) why(reason Reason) string {
	switch reason {
	case ReasonExcluded:
		return fmt.Sprintf("Namespace %s is in excludeNamespaces", j.namespace)
	case ReasonError:
		return j.whyError()
	case ReasonHold:
		return j.whyHeld()
	case ReasonChild:
		return fmt.Sprintf("it belongs to a %s and goes with it, so the owner's TTL governs", j.guards.childOf)
	case ReasonReplica:
		return fmt.Sprintf("it is a copy that %s would create again; set the TTL on the original", j.guards.replicaOf)
	case ReasonInvalidTTL:
		return fmt.Sprintf("%q in %s is invalid: %s", j.winner.text, j.describeSource(j.winner), j.winner.problem)
	case ReasonNoTTL:
		return fmt.Sprintf("no annotation, spec field or rule gives it a TTL for the outcome %s", j.outcome)
	case ReasonNever:
		return fmt.Sprintf("%s says never", j.describeSource(j.winner))
	case ReasonGate:
		return j.whyGated()
	case ReasonOwned:
		return fmt.Sprintf("its owner, a %s, might run it again; if not, annotate it %s=owned or add the owner to safeOwners", j.guards.ownedBy, IgnoreGuardsAnnotation)
	case ReasonGitOps:
		return fmt.Sprintf("%s would create and run it again; to delete it anyway, annotate it %s=gitops", j.guards.gitOpsTool, IgnoreGuardsAnnotation)
	case ReasonNoFinishTime:
		return "it does not say when it finished, and creation time is never used"
	case ReasonKeepLast:
		return fmt.Sprintf("it is among the newest %d of its group, which rule %q keeps", j.winner.keepLast(), j.winner.rule.name)
	}
	return string(reason)
}

func (j *judgement) whyError() string {
	switch {
	case j.problem != "":
		return "an expression failed: " + j.problem
	case j.nsUnread:
		return fmt.Sprintf("Namespace %s could not be read, and it may carry a hold", j.namespace)
	}
	return "an expression failed: " + j.rules.problem
}

func (j *judgement) whyHeld() string {
	var parts []string
	if own := j.holds.Describe(j.now); own != "" {
		parts = append(parts, "it is held by "+own)
	}
	if inherited := j.ns.holds.Describe(j.now); inherited != "" {
		parts = append(parts, fmt.Sprintf("Namespace %s is held by %s", j.namespace, inherited))
	}
	return strings.Join(parts, ", and ") + "; `kubectl ttl release` ends a hold"
}

func (j *judgement) whyGated() string {
	switch {
	case j.guards.orphaning:
		return "it has the orphan finalizer, which a cascading delete would override"
	case j.waiting:
		text := "its kind's waitFor is still false"
		if definitions := j.config.kinds.Of(j.resource); len(definitions) == 1 {
			text += ": " + oneLine(definitions[0].WaitFor)
		}
		return text
	}
	r := j.matched.waitingFor
	return fmt.Sprintf("the waitFor of rule %q is still false: %s", r.name, oneLine(r.spec.WaitFor))
}

func pastTense(outcome kinds.Outcome) string {
	if outcome == kinds.Cancelled {
		return "was cancelled"
	}
	return string(outcome)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func oneLine(expression string) string { return strings.Join(strings.Fields(expression), " ") }
