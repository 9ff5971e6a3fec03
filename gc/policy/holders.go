package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An object is held by its own annotations, or by those of its scheduler, its Namespace or a RetentionPolicy there.

func (j *inputs) anyHold(test func(Holds) bool) bool {
	return test(j.holds) || j.scheduler != nil && test(j.scheduler.holds) || j.anyNamespaceHold(test)
}

func (j *inputs) anyNamespaceHold(test func(Holds) bool) bool {
	return test(j.ns.holds) || slices.ContainsFunc(j.ns.settings.holding, func(p *RetentionPolicy) bool { return test(p.holds) })
}

func (j *inputs) held() bool { return j.anyHold(func(h Holds) bool { return h.Active(j.now) }) }

func (j *inputs) heldIndefinitely() bool { return j.anyHold(Holds.indefinite) }

func (j *inputs) heldUntil() (until time.Time) {
	j.anyHold(func(h Holds) bool {
		until = laterOf(until, h.until)
		return false
	})
	return until
}

// holdsInDoubt is true while something that could carry a hold has not been read.
// The object is then neither deleted nor handed back to another controller.
func (j *inputs) holdsInDoubt() bool {
	return j.nsUnread || j.ns.settings.unread[PolicyResource] != "" || j.schedulerUnread() != ""
}

func (j *inputs) whyHoldsInDoubt() string {
	switch why := j.schedulerUnread(); {
	case j.nsUnread:
		return fmt.Sprintf("Namespace %s could not be read, and it may carry a hold", j.namespace)
	case why != "":
		return fmt.Sprintf("%s could not be read, and it may carry a hold: %s", j.run, why)
	}
	return "the RetentionPolicies of its namespace could not be read, and one may carry a hold: " + j.ns.settings.unread[PolicyResource]
}

// holder is something else whose annotations reach the object.
type holder struct {
	name   string // as in a sentence
	target string // as in a command
	holds  Holds
	ttl    ttlSetting
}

func (j wording) holders() (all []holder) {
	if s := j.scheduler; s != nil {
		all = append(all, holder{s.String(), kubectlTarget(s.Kind.Resource, j.namespace, s.Name), s.holds, s.ttl})
	}
	for _, p := range j.ns.settings.holding {
		all = append(all,
			holder{name: PolicyKind + " " + p.Name, target: kubectlTarget(PolicyResource, j.namespace, p.Name), holds: p.holds})
	}
	return append(all, holder{"Namespace " + j.namespace, namespaceTarget(j.namespace), j.ns.holds, j.ns.ttl})
}

func (j wording) whyMisspelt() string {
	for _, own := range [...]misspeltKey{j.holds.misspelt, j.ttl.misspelt} {
		if own.found() {
			return own.describe(j.target())
		}
	}
	for _, other := range j.holders() {
		for _, inherited := range [...]misspeltKey{other.holds.misspelt, other.ttl.misspelt} {
			if inherited.found() {
				return fmt.Sprintf("on %s, %s", other.name, inherited.describe(other.target))
			}
		}
	}
	return ""
}

func (j wording) whyHeld() string {
	var parts []string
	if own := j.holds.wellSpelt().Describe(j.now); own != "" {
		parts = append(parts, "it is held by "+own)
	}
	for _, other := range j.holders() {
		if inherited := other.holds.wellSpelt().Describe(j.now); inherited != "" {
			parts = append(parts, fmt.Sprintf("%s is held by %s", other.name, inherited))
		}
	}
	return strings.Join(parts, ", and ") + "; `kubectl ttl release` ends a hold"
}
