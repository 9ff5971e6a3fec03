package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// stuckAfter is how long an expired object may be terminating before that is worth a warning.
const stuckAfter = 5 * time.Minute

// The reasons of warnings that other packages tell apart.
const (
	OverrideIneffective = "OverrideIneffective" // something else will delete the object
	InvalidIgnoreGuards = "InvalidIgnoreGuards"
)

func (j warner) warnings(v *Verdict) []marks.Warning {
	if v.State == Terminating {
		_, counted := j.keepAtMost() // it has left its group, so its rank no longer shows that ttlgc deleted it
		if v.ExpiresAt.IsZero() && counted == 0 || j.now.Before(v.DeletedAt.Add(stuckAfter)) {
			return nil
		}
		return []marks.Warning{
			marks.Warningf("DeletionStuck", "terminating for over %s: look at its finalizers and those of its dependents",
				ttl.Lifetime(stuckAfter)),
		}
	}
	var warnings []marks.Warning
	// A child's annotations are often copies of its owner's, which gets the warning.
	if !j.isChild() {
		warnings = j.ownAnnotationWarnings(v)
	}
	if v.Reason == ReasonInvalidTTL && v.Source == ttl.SourceSpec {
		warnings = append(warnings, marks.Warning{Reason: "InvalidTTL", Message: j.why(ReasonInvalidTTL)})
	}
	if v.Source == ttl.SourceObject && (v.Reason == ReasonOwned || v.Reason == ReasonGitOps) {
		warnings = append(warnings, marks.Warningf("TTLGuarded", "%s has no effect: %s", marks.TTLAnnotation, j.why(v.Reason)))
	}
	for _, problem := range append(j.cleanupProblems(), j.nativeProblem(v), j.holdDefeatedByLimit()) {
		if problem != "" {
			warnings = append(warnings, marks.Warning{Reason: OverrideIneffective, Message: problem})
		}
	}
	if warning, shortens := j.historyLimitWarning(); shortens && !v.overdue() {
		warnings = append(warnings, warning)
	}
	return warnings
}

func (j warner) ownAnnotationWarnings(v *Verdict) []marks.Warning {
	warnings := marks.AnnotationWarnings(&j.TTL, &j.Holds, j.target)
	if j.Guards.BadLift != "" {
		warnings = append(warnings, marks.Warningf(InvalidIgnoreGuards,
			"%s: %q lifts nothing: only owned, gitops, helm, volumes and other-cleaner can be lifted",
			marks.IgnoreGuardsAnnotation, j.Guards.BadLift))
	}
	// A whole backlog can be overdue with a capped spec. The Event of its grace and the log line of each deletion say so already.
	if v.Capped && (v.Source == ttl.SourceObject || v.Source == ttl.SourceSpec && !v.overdue()) {
		warnings = append(warnings, marks.Warningf(marks.TTLCapped, "its TTL is %s", j.describeTTL()))
	}
	return warnings
}

func (j *inputs) target() string { return words.KubectlTarget(j.Resource, j.Namespace, j.name) }

// nativeProblem says how the kind's own TTL field defeats a hold or the annotation, or is empty.
func (j warner) nativeProblem(v *Verdict) string {
	n := j.Native
	if !n.Field.Set {
		return ""
	}
	switch native := n.InForce().Value; {
	case !j.holdOutlasts(native) && !j.descendantOutlasts(native) && !j.annotationOutlasts(native):
		return ""
	case !n.Parkable:
		return fmt.Sprintf("its own controller will delete it %s seconds after it finishes, whatever ttlgc's annotations say; "+
			"ttlgc cannot safely edit that field on this kind", n.Text)
	case n.ParkedPresent && v.Edit == Park:
		return "spec.ttlSecondsAfterFinished was set again after ttlgc parked it; ttlgc parks it again, " +
			"but Kubernetes may delete the object first; remove the field from the manifest"
	}
	return ""
}

// warner finds what an object's owner should hear of.
type warner struct{ wording }

// BareNumbers warns of a small number with no unit in the default that gives the object or its Pods their TTL, as sentences.
// The Event for that goes to the default, and not to each of its objects.
func (j Explainer) BareNumbers() (steps []string) {
	check := func(key string, r resolution) {
		for _, o := range []candidate{r.candidate, r.beneath} {
			if !o.valid() || !o.source.IsDefault() {
				continue
			}
			for _, advice := range ttl.BareNumbers(o.text) {
				if step := fmt.Sprintf("Warning: in %s%s, %s.", key, j.describeSource(o), advice); !slices.Contains(steps, step) {
					steps = append(steps, step)
				}
			}
		}
	}
	pods := j.planForPods()
	if j.byPodTTL() {
		pods = j.ofRun.podPlan
	}
	for _, outcome := range kinds.Outcomes() {
		if !j.isChild() && (j.Outcome == "" || j.Outcome == outcome) {
			check("", j.resolve(outcome))
		}
	}
	check("the podTTL of ", pods.resolution)
	return steps
}
