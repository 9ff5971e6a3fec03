package policy

import (
	"fmt"
	"time"
)

// stuckAfter is how long an expired object may be terminating before that is worth a warning.
const stuckAfter = 5 * time.Minute

// The reasons of warnings that other packages tell apart.
const (
	OverrideIneffective = "OverrideIneffective" // something else will delete the object
	InvalidIgnoreGuards = "InvalidIgnoreGuards"
)

// Warning is something that an object's owner should hear of. The daemon sends it as an Event,
// once for each distinct message, so a message must not change with the time.
type Warning struct {
	Reason  string
	Message string
}

func warningf(reason, format string, args ...any) Warning {
	return Warning{reason, fmt.Sprintf(format, args...)}
}

func (j *judgement) warnings(v *Verdict) []Warning {
	if v.State == Terminating {
		if v.ExpiresAt.IsZero() || j.now.Before(v.DeletedAt.Add(stuckAfter)) {
			return nil
		}
		return []Warning{warningf("DeletionStuck", "terminating for over %s: look at its finalizers and those of its dependents", Lifetime(stuckAfter))}
	}
	var warnings []Warning
	// A child's annotations are often copies of its owner's, which gets the warning.
	if j.guards.childOf == "" {
		warnings = annotationWarnings(j.ttl, j.holds)
		if j.guards.badLift != "" {
			warnings = append(warnings, warningf(InvalidIgnoreGuards, "%s: %q lifts nothing: only owned and gitops can be lifted", IgnoreGuardsAnnotation, j.guards.badLift))
		}
	}
	if v.Reason == ReasonInvalidTTL && v.Source == SourceSpec {
		warnings = append(warnings, Warning{"InvalidTTL", j.why(ReasonInvalidTTL)})
	}
	if v.Source == SourceObject && (v.Reason == ReasonOwned || v.Reason == ReasonGitOps) {
		warnings = append(warnings, warningf("TTLGuarded", "%s has no effect: %s", TTLAnnotation, j.why(v.Reason)))
	}
	return append(warnings, j.overrideWarnings()...)
}

func (j *judgement) overrideWarnings() []Warning {
	var warnings []Warning
	if n := j.native; n.field.set && j.outlastsNative() {
		switch {
		case !n.parkable:
			warnings = append(warnings, warningf(OverrideIneffective, "its own controller will delete it %s seconds after it finishes, whatever ttlgc's annotations say; ttlgc cannot safely edit that field on this kind", n.text))
		case n.parkedPresent:
			warnings = append(warnings, warningf(OverrideIneffective, "spec.ttlSecondsAfterFinished was set again after ttlgc parked it, so it will be deleted %s seconds after it finishes; remove the field from the manifest", n.text))
		}
	}
	if j.guards.cronJob && j.held() {
		warnings = append(warnings, warningf(OverrideIneffective, "its CronJob's history limit will delete it despite the hold; `kubectl ttl hold --detach` takes it out of that history"))
	}
	return warnings
}

// NamespaceWarnings lists the faults in a Namespace's own annotations.
func (c *Config) NamespaceWarnings(name string, ns *Namespace) []Warning {
	if c.excludes(name) {
		return nil
	}
	return annotationWarnings(ns.ttl, ns.holds)
}

func annotationWarnings(ttl ttlSetting, holds Holds) []Warning {
	var warnings []Warning
	if ttl.problem != "" {
		warnings = append(warnings, warningf("InvalidTTL", "%s=%q is invalid, so ttlgc keeps what it applies to: %s", TTLAnnotation, ttl.text, ttl.problem))
	}
	if holds.unreadable {
		warnings = append(warnings, warningf("InvalidHold", "%s=%q is not a date or an RFC 3339 time, so it holds until it is corrected", HoldUntilAnnotation, holds.untilText))
	}
	return warnings
}
