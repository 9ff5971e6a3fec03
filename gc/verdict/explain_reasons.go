package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// wording has the phrases that both warnings and explanations use.
type wording struct{ *Judgement }

// why says how a reason applies, and what would change that.
func (j wording) why(reason Reason) string {
	if owner := j.ownerKeptFor(reason); owner != nil {
		return fmt.Sprintf("its owner %s keeps its Pods, since %s", owner.fullName(), wording{owner}.why(reason))
	}
	switch reason {
	case ReasonExcluded:
		if !j.judge.inScope(j.Namespace) {
			return "the daemon works only in these namespaces: " + strings.Join(j.judge.installation.Namespaces, ", ")
		}
		return fmt.Sprintf("Namespace %s is in excludeNamespaces", j.Namespace)
	case ReasonError:
		return j.whyError()
	case ReasonHold:
		return j.whyHeld()
	case ReasonChild:
		return j.whyChild()
	case ReasonReplica:
		return fmt.Sprintf("it is a copy that %s would create again; set the TTL on the original", j.Guards.ReplicaOf)
	case ReasonMisspeltKey:
		return j.whyMisspelt()
	case ReasonInvalidTTL:
		return fmt.Sprintf("%q in %s is invalid: %s", j.winner.text, j.describeSource(j.winner.candidate), j.winner.problem)
	case ReasonNoTTL:
		return fmt.Sprintf("no annotation, spec field or rule gives it a TTL for the outcome %s", j.Outcome)
	case ReasonNever:
		return fmt.Sprintf("%s says never", j.describeSource(j.winner.candidate))
	case ReasonGate:
		return j.whyGated()
	case ReasonOwned:
		return fmt.Sprintf("its owner, a %s, might run it again; if not, annotate it %s=owned or add the owner to safeOwners",
			j.Guards.OwnedBy, marks.IgnoreGuardsAnnotation)
	case ReasonGitOps:
		return fmt.Sprintf("%s would create and run it again; to delete it anyway, annotate it %s=gitops",
			j.Guards.GitOpsTool, marks.IgnoreGuardsAnnotation)
	case ReasonHelm:
		return fmt.Sprintf("it is part of a Helm release, whose next upgrade would run it again; "+
			"to delete it anyway, give it a TTL of its own or annotate it %s=helm", marks.IgnoreGuardsAnnotation)
	case ReasonOtherCleaner:
		return j.whyOtherCleaner()
	case ReasonDescendant:
		return j.whyDescendant()
	case ReasonVolumes:
		return j.whyVolumes()
	case ReasonNoFinishTime:
		return "it does not say when it finished, and creation time is never used"
	case ReasonKeepLast:
		return j.whySpared()
	case ReasonNoArchive:
		return fmt.Sprintf("%s wants it saved first, but the daemon runs without --archive", j.archivedBy())
	}
	return string(reason)
}

func (j wording) whyError() string {
	switch {
	case !j.Fit(j.judge.Config):
		return j.Problem
	case j.Problem != "":
		return "an expression failed: " + j.Problem
	case j.holdsInDoubt():
		return j.whyHoldsInDoubt()
	case j.winner.doubt:
		return j.winner.problem
	case !j.keeps(ReasonError):
		return j.cascadeDoubt()
	}
	index, key := slices.Index(j.judge.RulesByResource[j.Resource], j.matched.failed), "waitFor"
	if j.Rules.Matches[index] == slim.RuleUnknown {
		key = "when"
	}
	return fmt.Sprintf("an expression failed: %s of rule %q: %s", key, j.matched.failed.Name, j.Rules.Problem(index))
}

func (j *inputs) whyHoldsInDoubt() string {
	switch why := j.schedulerUnread(); {
	case j.nsUnread:
		return fmt.Sprintf("Namespace %s could not be read, and it may carry a hold", j.Namespace)
	case why != "":
		return fmt.Sprintf("%s could not be read, and it may carry a hold: %s", j.run, why)
	}
	return "the RetentionPolicies of its namespace could not be read, and one may carry a hold: " + j.ns.Rules.Unread[config.PolicyResource]
}

func (j wording) whyHeld() string {
	var parts []string
	if own := j.Holds.WellSpelt().Describe(j.now); own != "" {
		parts = append(parts, "it is held by "+own)
	}
	for _, other := range j.holders() {
		if inherited := other.holds.WellSpelt().Describe(j.now); inherited != "" {
			parts = append(parts, fmt.Sprintf("%s is held by %s", other.name, inherited))
		}
	}
	return strings.Join(parts, ", and ") + "; `kubectl ttl release` ends a hold"
}

func (j wording) whyMisspelt() string {
	for _, own := range [...]marks.MisspeltKey{j.Holds.Misspelt, j.TTL.Misspelt} {
		if own.Found() {
			return own.Describe(j.target())
		}
	}
	for _, other := range j.holders() {
		for _, inherited := range [...]marks.MisspeltKey{other.holds.Misspelt, other.ttl.Misspelt} {
			if inherited.Found() {
				return fmt.Sprintf("on %s, %s", other.name, inherited.Describe(other.target))
			}
		}
	}
	return ""
}

// holder is something else whose annotations reach the object.
type holder struct {
	name   string // as in a sentence
	target string // as in a command
	holds  marks.Holds
	ttl    marks.TTL
}

func (j wording) holders() (all []holder) {
	if s := j.scheduler; s != nil {
		all = append(all, holder{s.String(), words.KubectlTarget(s.Kind.Resource, j.Namespace, s.Name), s.Holds, s.TTL})
	}
	for _, p := range j.ns.Rules.Holding {
		all = append(
			all,
			holder{
				name:   config.PolicyKind + " " + p.Name,
				target: words.KubectlTarget(config.PolicyResource, j.Namespace, p.Name),
				holds:  p.Holds,
			},
		)
	}
	return append(all, holder{"Namespace " + j.Namespace, words.NamespaceTarget(j.Namespace), j.ns.Holds, j.ns.TTL})
}

func (j wording) whyChild() string {
	text := fmt.Sprintf("it belongs to a %s and goes with it, so the owner's TTL governs", j.Guards.ChildOf)
	if j.Guards.PodOfPods {
		text += "; a rule with ignoreGuards: [child] lets it go by itself"
	}
	return text + j.whyNotByPodTTL()
}

// goesWithOwner says what comes of a child's own hold or TTL.
func (j wording) goesWithOwner() string {
	switch {
	case j.keepsOwner():
		return fmt.Sprintf("its hold also keeps the %s that owns it", j.Guards.ChildOf)
	case j.Holds.Active(j.now):
		return fmt.Sprintf("its hold cannot keep it until it has finished, since it is deleted with the %s that owns it: hold the owner",
			j.Guards.ChildOf)
	}
	return fmt.Sprintf("its own TTL cannot keep it, since it is deleted with the %s that owns it: set that on the owner", j.Guards.ChildOf)
}

func (j wording) whyGated() string {
	switch {
	case j.Guards.Orphaning:
		return "it has the orphan finalizer, which a cascading delete would override"
	case j.Waiting:
		text := "its kind's waitFor is still false"
		if definitions := j.judge.Kinds().Of(j.Resource); len(definitions) == 1 {
			if plain := definitions[0].Words.WaitFor; plain != "" {
				return plain
			}
			text += ": " + words.OneLine(definitions[0].WaitFor)
		}
		return text
	}
	r := j.matched.waitingFor
	return fmt.Sprintf("the waitFor of rule %q is still false: %s", r.Name, words.OneLine(r.Spec.WaitFor))
}

func (j wording) whyDescendant() string {
	if !j.descendantHeld() {
		return fmt.Sprintf("its descendant %s has not finished, and would be deleted with it", j.nameOf(j.cascade.unfinished))
	}
	held := j.cascade.held
	if own := held.OwnHolds().Describe(j.now); own != "" {
		return fmt.Sprintf("its descendant %s would be deleted with it, and is held by %s; `kubectl ttl release %s` ends a hold",
			j.nameOf(held), own, words.KubectlTarget(held.Resource(), held.Namespace(), held.Name()))
	}
	return fmt.Sprintf("its descendant %s would be deleted with it, and is held there", j.nameOf(held))
}

func (j wording) nameOf(descendant *slim.Object) string {
	name := descendant.FullName()
	if descendant.Namespace() != j.Namespace {
		name += " in Namespace " + descendant.Namespace()
	}
	return name
}

func (j wording) whyVolumes() string {
	cause, remedy := "maxTTL", ""
	if j.allowedByAdministrator() {
		cause, remedy = "a rule of the config or a Namespace's default", "give it a TTL of its own, or "
		if slices.Contains(j.judge.PolicyResources, j.Resource) {
			remedy = "give it a TTL of its own or by a " + config.PolicyKind + ", or "
		}
	}
	return fmt.Sprintf("it would take %s with it, and %s deletes no volume; to delete it anyway, %sannotate it %s=volumes",
		describeClaims(j.cascade.claims), cause, remedy, marks.IgnoreGuardsAnnotation)
}

func describeClaims(claims []*slim.VolumeClaim) string {
	const shown = 20
	var names []string
	for _, claim := range claims[:min(shown, len(claims))] {
		names = append(names, claim.String())
	}
	if len(claims) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(claims)-shown))
	}
	if len(claims) == 1 {
		return "the PersistentVolumeClaim " + names[0]
	}
	return "the PersistentVolumeClaims " + strings.Join(names, ", ")
}

func (j wording) whySpared() string {
	_, by := j.longestSparing()
	text, limit := fmt.Sprintf("it is among the newest %d of its group, which %s keeps", by.keepLast(), by.rule), j.sparesFor(by)
	if limit != ttl.Forever {
		text += fmt.Sprintf(" for up to %s after their finish", limit)
	}
	if limit < by.rule.KeepLastFor {
		text += ", as maxTTL allows"
	}
	return text
}
