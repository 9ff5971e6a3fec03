package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Summary gives the verdict in one line.
func (j Explainer) Summary() string {
	switch v := j.Verdict(); v.State {
	case Unfinished:
		return "it has not finished"
	case Terminating:
		return "it is being deleted"
	case Kept:
		return j.why(v.Reason)
	default:
		text := fmt.Sprintf("it %s, and its TTL is %s", pastTense(j.outcome), j.describeTTL())
		if v.Grace {
			text += "; it is overdue, and waits in grace after a change"
		}
		if len(j.explainUncounted()) > 0 {
			text += fmt.Sprintf("; it waits for %s to count it", j.run)
		}
		return text
	}
}

// Explanation gives the steps that lead to the verdict, as sentences.
func (j Explainer) Explanation(kind *kinds.Kind) []string {
	v := j.Verdict()
	steps := []string{j.explainOutcome(kind)}
	if j.outcome != "" {
		steps = slices.Concat(steps, j.explainLevels(), j.explainCounts(), j.explainUncounted())
		for _, reason := range Reasons() {
			if j.keeps(reason) || reason == v.Reason {
				steps = append(steps, fmt.Sprintf("It is kept (%s): %s.", reason, j.why(reason)))
			}
		}
	} else {
		steps = append(steps, j.explainPending(kind)...)
	}
	steps = slices.Concat(steps, j.Volumes(), j.explainArchive())
	switch {
	case v.State == Terminating:
		steps = append(steps, fmt.Sprintf("It has been terminating since %s; ttlgc does not delete it again.", timestamp(v.DeletedAt)))
	case v.Postponed() && v.State == Scheduled:
		steps = append(steps, j.explainGrace(v)...)
	case v.State == Due:
		steps = append(steps, fmt.Sprintf("It has been due since %s; ttlgc deletes it with %s propagation.",
			timestamp(v.ExpiresAt), v.Propagation))
	case !v.ExpiresAt.IsZero():
		steps = append(steps, fmt.Sprintf("ttlgc will delete it at %s, with %s propagation.", timestamp(v.ExpiresAt), v.Propagation))
	}
	if j.run.detached && j.held() && v.State != Terminating {
		steps = append(steps, fmt.Sprintf("It is detached from %s, whose history limit cannot take it while it is held.", j.run))
	}
	return append(steps, j.explainRivals(v)...)
}

// Rivals says what else could delete the object before ttlgc would, as sentences.
func (j Explainer) Rivals() []string {
	return j.explainRivals(j.Verdict())
}

// Caps says how maxTTL cuts the object's TTL, or will once it has finished, as sentences.
func (j Explainer) Caps() []string {
	var steps []string
	bound := "the config's maxTTL"
	if j.matched.maxFrom != nil {
		bound = describeBound("maxTTL", j.matched.maxFrom)
	}
	for _, outcome := range kinds.Outcomes() {
		if r := j.resolve(outcome); r.capped && (j.outcome == "" || j.outcome == outcome) {
			steps = append(steps, sentence(fmt.Sprintf("%s cuts %s, from %s, to %s",
				bound, r.value, j.describeSource(r.offer), r.lifetime)))
		}
	}
	return slices.Compact(steps)
}

func (j Explainer) explainOutcome(kind *kinds.Kind) string {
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

func (j Explainer) explainLevels() []string {
	var steps []string
	offers := j.offers(nil, j.outcome)
	if j.winner.surplus {
		offers = slices.Insert(offers, 0, j.winner.offer)
	}
	for i, o := range offers {
		switch {
		case o.doubt: // if that matters, it is a reason for keeping the object
		case i == 0 && o.valid():
			steps = append(steps, fmt.Sprintf("Its TTL is %s.", j.describeTTL()))
		case i == 0 && !o.misspelt:
			steps = append(steps, fmt.Sprintf("Its TTL comes from %s.", j.describeSource(o)))
		case i == 0:
			steps = append(steps, "Its TTL is in doubt, because a key is misspelt.")
		case o.valid():
			steps = append(steps, fmt.Sprintf("That overrides %s from %s.", o.value, j.describeSource(o)))
		default:
			steps = append(steps, fmt.Sprintf("That overrides the invalid value %q from %s.", o.text, j.describeSource(o)))
		}
	}
	return steps
}

// describeTTL gives the TTL in force, where it comes from, and any bound that changed it.
func (j wording) describeTTL() string {
	w, source := j.winner, j.describeSource(j.winner.offer)
	lowest, highest := describeBound("minTTL", j.matched.minFrom), describeBound("maxTTL", j.matched.maxFrom)
	switch {
	case w.surplus:
		return fmt.Sprintf("%s, which is %s, since it is beyond the newest %d of its group that %s keeps at most",
			w.lifetime, j.describeSurplusTTL(), w.rule.keepAtMost.of(j.outcome).value, source)
	case w.capped && w.lifetime > j.maxTTL():
		return fmt.Sprintf("%s: %s from %s, capped by %s, which cuts no lower than %s or the matching rule",
			w.lifetime, w.value, source, highest, lowest)
	case w.capped:
		return fmt.Sprintf("%s: %s from %s, capped by %s", w.lifetime, w.value, source, highest)
	case w.lifetime > w.value:
		return fmt.Sprintf("%s: %s from %s, raised to %s", w.lifetime, w.value, source, lowest)
	}
	return fmt.Sprintf("%s, from %s", w.value, source)
}

// describeBound takes the rule that sets minTTL or maxTTL, or nil for the config's own.
func describeBound(key string, setBy *rule) string {
	if setBy == nil {
		return key
	}
	return fmt.Sprintf("the %s of rule %q", key, setBy.name)
}

func (j Explainer) explainPending(kind *kinds.Kind) []string {
	var steps []string
	for _, outcome := range kinds.Outcomes() {
		if test := kind.Test(outcome); test != "" && j.problem == "" {
			steps = append(steps, fmt.Sprintf("The test for %s is false: %s.", outcome, oneLine(test)))
		}
	}
	if j.ttl.present && j.ttl.problem == "" {
		steps = append(steps, fmt.Sprintf("Its annotation %s=%q counts from when it finishes.", TTLAnnotation, j.ttl.text))
	}
	steps = append(steps, j.Caps()...)
	if j.keeps(ReasonHold) {
		steps = append(steps, fmt.Sprintf("It will be kept (%s): %s.", ReasonHold, j.why(ReasonHold)))
	}
	return steps
}

func (j wording) describeSource(o offer) string {
	switch o.source {
	case SourceObject:
		return "its annotation " + TTLAnnotation
	case SourceSpec:
		return "its spec"
	case SourceScheduler:
		return fmt.Sprintf("the annotation %s on %s", TTLAnnotation, j.run)
	case SourceNamespace:
		return fmt.Sprintf("the annotation %s on Namespace %s", TTLAnnotation, j.namespace)
	default:
		return o.rule.String()
	}
}

// why says how a reason applies, and what would change that.
func (j wording) why(reason Reason) string {
	switch reason {
	case ReasonExcluded:
		if !j.config.inScope(j.namespace) {
			return "the daemon works only in these namespaces: " + strings.Join(j.config.installation.Namespaces, ", ")
		}
		return fmt.Sprintf("Namespace %s is in excludeNamespaces", j.namespace)
	case ReasonError:
		return j.whyError()
	case ReasonHold:
		return j.whyHeld()
	case ReasonChild:
		return j.whyChild()
	case ReasonReplica:
		return fmt.Sprintf("it is a copy that %s would create again; set the TTL on the original", j.guards.replicaOf)
	case ReasonMisspeltKey:
		return j.whyMisspelt()
	case ReasonInvalidTTL:
		return fmt.Sprintf("%q in %s is invalid: %s", j.winner.text, j.describeSource(j.winner.offer), j.winner.problem)
	case ReasonNoTTL:
		return fmt.Sprintf("no annotation, spec field or rule gives it a TTL for the outcome %s", j.outcome)
	case ReasonNever:
		return fmt.Sprintf("%s says never", j.describeSource(j.winner.offer))
	case ReasonGate:
		return j.whyGated()
	case ReasonOwned:
		return fmt.Sprintf("its owner, a %s, might run it again; if not, annotate it %s=owned or add the owner to safeOwners",
			j.guards.ownedBy, IgnoreGuardsAnnotation)
	case ReasonGitOps:
		return fmt.Sprintf("%s would create and run it again; to delete it anyway, annotate it %s=gitops",
			j.guards.gitOpsTool, IgnoreGuardsAnnotation)
	case ReasonHelm:
		return fmt.Sprintf("it is part of a Helm release, whose next upgrade would run it again; "+
			"to delete it anyway, give it a TTL of its own or annotate it %s=helm", IgnoreGuardsAnnotation)
	case ReasonDescendant:
		return j.whyDescendant()
	case ReasonVolumes:
		return j.whyVolumes()
	case ReasonNoFinishTime:
		return "it does not say when it finished, and creation time is never used"
	case ReasonKeepLast:
		return j.whySpared()
	case ReasonNoArchive:
		return fmt.Sprintf("%s wants it saved first, but the daemon runs without --archive", j.matched.archivedBy)
	}
	return string(reason)
}

func (j wording) whyError() string {
	switch {
	case !j.fit(j.config.Config):
		return j.problem
	case j.problem != "":
		return "an expression failed: " + j.problem
	case j.holdsInDoubt():
		return j.whyHoldsInDoubt()
	case j.winner.doubt:
		return j.winner.problem
	case !j.keeps(ReasonError):
		return j.cascadeDoubt()
	}
	return fmt.Sprintf("an expression failed: waitFor of rule %q: %s", j.matched.failed.name, j.rules.problem)
}

func (j wording) whyChild() string {
	text := fmt.Sprintf("it belongs to a %s and goes with it, so the owner's TTL governs", j.guards.childOf)
	if j.guards.podOfPods {
		text += "; a rule with ignoreGuards: [child] lets it go by itself"
	}
	return text
}

func (j wording) whyGated() string {
	switch {
	case j.guards.orphaning:
		return "it has the orphan finalizer, which a cascading delete would override"
	case j.waiting:
		text := "its kind's waitFor is still false"
		if definitions := j.config.Kinds().Of(j.resource); len(definitions) == 1 {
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

func sentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] + "." }

func oneLine(expression string) string { return strings.Join(strings.Fields(expression), " ") }
