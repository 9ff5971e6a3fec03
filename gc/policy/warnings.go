package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// stuckAfter is how long an expired object may be terminating before that is worth a warning.
const stuckAfter = 5 * time.Minute

// The reasons of warnings that other packages tell apart.
const (
	OverrideIneffective = "OverrideIneffective" // something else will delete the object
	InvalidIgnoreGuards = "InvalidIgnoreGuards"
	TTLCapped           = "TTLCapped"
)

// Warning is something that an object's owner should hear of. The daemon sends it as an Event,
// once for each distinct message, so a message must not change with the time.
type Warning struct {
	Reason  string
	Message string
}

func warningf(reason, format string, args ...any) Warning {
	return Warning{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (j warner) warnings(v *Verdict) []Warning {
	if v.State == Terminating {
		_, counted := j.keepAtMost() // it has left its group, so its rank no longer shows that ttlgc deleted it
		if v.ExpiresAt.IsZero() && counted == 0 || j.now.Before(v.DeletedAt.Add(stuckAfter)) {
			return nil
		}
		return []Warning{warningf("DeletionStuck", "terminating for over %s: look at its finalizers and those of its dependents",
			Lifetime(stuckAfter))}
	}
	var warnings []Warning
	// A child's annotations are often copies of its owner's, which gets the warning.
	if !j.keeps(ReasonChild) {
		warnings = j.ownAnnotationWarnings(v)
	}
	if v.Reason == ReasonInvalidTTL && v.Source == SourceSpec {
		warnings = append(warnings, Warning{Reason: "InvalidTTL", Message: j.why(ReasonInvalidTTL)})
	}
	if v.Source == SourceObject && (v.Reason == ReasonOwned || v.Reason == ReasonGitOps) {
		warnings = append(warnings, warningf("TTLGuarded", "%s has no effect: %s", TTLAnnotation, j.why(v.Reason)))
	}
	for _, problem := range []string{j.nativeProblem(v), j.operatorCleanupProblem(), j.heldInVain()} {
		if problem != "" {
			warnings = append(warnings, Warning{Reason: OverrideIneffective, Message: problem})
		}
	}
	if warning, shortens := j.historyLimitWarning(); shortens && v.State != Due {
		warnings = append(warnings, warning)
	}
	return warnings
}

func (j warner) ownAnnotationWarnings(v *Verdict) []Warning {
	warnings := annotationWarnings(&j.ttl, &j.holds, j.target)
	if j.guards.badLift != "" {
		warnings = append(warnings, warningf(InvalidIgnoreGuards,
			"%s: %q lifts nothing: only owned, gitops, helm and volumes can be lifted", IgnoreGuardsAnnotation, j.guards.badLift))
	}
	// A whole backlog can be due with a capped spec, and each deletion's log line says so already.
	if v.Capped && (v.Source == SourceObject || v.Source == SourceSpec && v.State != Due) {
		warnings = append(warnings, warningf(TTLCapped, "its TTL is %s", j.describeTTL()))
	}
	return warnings
}

func (j *inputs) target() string { return kubectlTarget(j.resource, j.namespace, j.name) }

// nativeProblem says how the kind's own TTL field defeats a hold or the annotation, or is empty.
func (j warner) nativeProblem(v *Verdict) string {
	n := j.native
	if !n.field.set {
		return ""
	}
	switch native := n.setting().value; {
	case !j.holdOutlasts(native) && !j.descendantOutlasts(native) && !j.annotationOutlasts(native):
		return ""
	case !n.parkable:
		return fmt.Sprintf("its own controller will delete it %s seconds after it finishes, whatever ttlgc's annotations say; "+
			"ttlgc cannot safely edit that field on this kind", n.text)
	case n.parkedPresent && v.Patch == Park:
		return "spec.ttlSecondsAfterFinished was set again after ttlgc parked it; ttlgc parks it again, " +
			"but Kubernetes may delete the object first; remove the field from the manifest"
	}
	return ""
}

// NamespaceWarnings lists the faults in a Namespace's own annotations.
func (c *Judge) NamespaceWarnings(name string, ns *Namespace) []Warning {
	if c.Excludes(name) {
		return nil
	}
	warnings := annotationWarnings(&ns.ttl, &ns.holds, func() string { return namespaceTarget(name) })
	warnings = append(warnings, ns.approval.warnings(name)...)
	lowestCap := c.lowestCapIn(name, ns)
	if slices.ContainsFunc(kinds.Outcomes(), func(outcome kinds.Outcome) bool { return ns.ttl.value.of(outcome).value > lowestCap }) {
		warnings = append(warnings,
			warningf(TTLCapped, "%s=%q is over the config's maxTTL, which can cut it to %s; `kubectl ttl list` shows where",
				TTLAnnotation, ns.ttl.text, lowestCap))
	}
	return warnings
}

// lowestCapIn is the shortest TTL that a maxTTL can cut a value to, for any object of a namespace.
func (c *Config) lowestCapIn(name string, ns *Namespace) Lifetime {
	lowest := forever
	for _, resource := range c.Kinds().Resources() {
		forAll, forSome := c.maxTTL, forever
		for _, r := range c.rules[resource] {
			if !r.maxTTL.set || !r.coversNamespace(name) || !r.selectsNamespace(name, ns.labels) {
				continue
			}
			if r.selector.Empty() { // it hides the later rules and the config's own
				forAll = r.maxTTL.value
				break
			}
			forSome = min(forSome, r.maxTTL.value)
		}
		lowest = min(lowest, forAll, forSome)
	}
	return max(lowest, c.minTTL)
}

func namespaceTarget(name string) string { return kubectlTarget("namespace", "", name) }

// annotationWarnings calls target only for a fault, since most objects have none.
func annotationWarnings(ttl *ttlSetting, holds *Holds, target func() string) []Warning {
	var warnings []Warning
	for _, misspelt := range [...]misspeltKey{ttl.misspelt, holds.misspelt} {
		if misspelt.found() {
			warnings = append(warnings, warningf("MisspeltKey", "ttlgc keeps what this applies to, because %s",
				misspelt.describe(target())))
		}
	}
	if ttl.problem != "" && !ttl.misspelt.found() {
		warnings = append(warnings, warningf("InvalidTTL", "%s=%q is invalid, so ttlgc keeps what it applies to: %s",
			TTLAnnotation, ttl.text, ttl.problem))
	}
	if holds.unreadable {
		warnings = append(warnings, warningf("InvalidHold", "%s=%q is not a date or an RFC 3339 time, so it holds until it is corrected",
			HoldUntilAnnotation, holds.untilText))
	}
	return warnings
}
