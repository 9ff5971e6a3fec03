package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// longestWaitToBeCounted is from a run's finish. It keeps a scheduler whose controller is gone from keeping runs for good.
const longestWaitToBeCounted = Lifetime(5 * time.Minute)

// SchedulerRef names a scheduler within its namespace. The zero value names none.
type SchedulerRef struct {
	Kind *kinds.Scheduler
	Name string
}

func (s SchedulerRef) String() string { return s.Kind.Kind + " " + s.Name }

// Scheduler is all that a verdict needs to know of a CronJob or the like. It never changes once made.
type Scheduler struct {
	SchedulerRef
	UID         types.UID
	terminating bool
	ttl         ttlSetting
	holds       Holds
	state       kinds.SchedulerState
}

// SlimScheduler reduces an unstructured scheduler. The result fits every config.
func SlimScheduler(kind *kinds.Scheduler, obj metav1.Object) *Scheduler {
	return &Scheduler{
		SchedulerRef: SchedulerRef{kind, obj.GetName()}, UID: obj.GetUID(), terminating: obj.GetDeletionTimestamp() != nil,
		ttl: readTTL(obj.GetLabels(), obj.GetAnnotations()), holds: HoldsOf(obj), state: kind.Read(obj),
	}
}

// Equal reports whether both give the same verdicts. Either may be nil.
func (s *Scheduler) Equal(other *Scheduler) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.SchedulerRef == other.SchedulerRef && s.UID == other.UID && s.terminating == other.terminating &&
		s.ttl == other.ttl && s.holds == other.holds && s.state.Period == other.state.Period &&
		slices.Equal(s.state.Active, other.state.Active) && maps.Equal(s.state.Limits, other.state.Limits)
}

// HasTTL is false for nil.
func (s *Scheduler) HasTTL() bool { return s != nil && s.ttl.present }

// IsActive reports whether the scheduler has yet to see that run finish.
func (s *Scheduler) IsActive(run types.UID) bool {
	return s != nil && slices.Contains(s.state.Active, run)
}

// digest is empty for a scheduler that has neither a TTL nor a hold.
func (s *Scheduler) digest() string {
	if s == nil || !s.HasTTL() && s.holds.meaning() == nil {
		return ""
	}
	return fmt.Sprint(s.Kind.Resource, "/", s.Name, "/", s.UID, append(s.ttl.meaning(), s.holds.meaning()...))
}

// Schedulers lists those whose runs are watched.
func (c *Config) Schedulers() []*kinds.Scheduler {
	return slices.DeleteFunc(slices.Clone(kinds.Schedulers()), func(s *kinds.Scheduler) bool { return len(c.Kinds().Of(s.Runs)) == 0 })
}

// SchedulerWarnings lists the faults in a scheduler's own annotations.
func (c *Judge) SchedulerWarnings(namespace string, s *Scheduler) []Warning {
	if c.Excludes(namespace) {
		return nil
	}
	return annotationWarnings(&s.ttl, &s.holds, func() string { return kubectlTarget(s.Kind.Resource, namespace, s.Name) })
}

// Scheduler names the one that made the object, if any did.
func (r *Record) Scheduler() SchedulerRef {
	if made := valueOf(r.parent); made.Kind != nil {
		return made.SchedulerRef
	}
	return SchedulerRef{}
}

// IsRunOf tells a scheduler from an earlier one of the same name.
func (r *Record) IsRunOf(s *Scheduler) bool {
	made := valueOf(r.parent)
	return s != nil && made.SchedulerRef == s.SchedulerRef && (made.uid == "" || s.UID == "" || made.uid == s.UID) // a file may lack UIDs
}

// schedulerOfRuns returns the kind of scheduler that a reference names, provided that it makes runs of that kind.
func schedulerOfRuns(kind *kinds.Kind, ref metav1.OwnerReference) *kinds.Scheduler {
	if s := kinds.SchedulerOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()); s != nil && s.Runs == kind.Resource {
		return s
	}
	return nil
}

// readScheduler finds the scheduler that made an object. With detached, the last of the owners is from OwnerAnnotation.
func readScheduler(kind *kinds.Kind, objectLabels map[string]string, owners []metav1.OwnerReference, detached bool) parent {
	for _, ref := range owners {
		switch s := schedulerOfRuns(kind, ref); {
		case s == nil:
		case s.Label != "":
			return parent{SchedulerRef: SchedulerRef{Kind: s, Name: cmp.Or(objectLabels[s.Label], ref.Name)}}
		default:
			return parent{SchedulerRef{Kind: s, Name: ref.Name}, ref.UID, ref.Controller != nil && *ref.Controller, detached}
		}
	}
	for _, s := range kinds.Schedulers() {
		if s.Runs == kind.Resource && s.Label != "" && objectLabels[s.Label] != "" {
			return parent{SchedulerRef: SchedulerRef{Kind: s, Name: objectLabels[s.Label]}}
		}
	}
	return parent{}
}

// schedulerUnread says why the run's scheduler could not be read, or is empty.
func (j *inputs) schedulerUnread() string {
	if j.run.Kind == nil {
		return ""
	}
	return j.ns.settings.unread[j.run.Kind.Resource]
}

// schedulerAsksForMore reports whether the scheduler's TTL is longer than another controller's. An invalid one is.
func (j *inputs) schedulerAsksForMore(outcome kinds.Outcome, rival ttl) bool {
	theirs := rival.of(outcome)
	return theirs.set && j.scheduler.HasTTL() && (j.scheduler.ttl.problem != "" || j.scheduler.ttl.value.of(outcome).value > theirs.value)
}

// uncountedUntil is how long the run waits for its scheduler to see it finish, or zero if it need not.
func (j *inputs) uncountedUntil() time.Time {
	mayBeActive := j.schedulerUnread() != "" && j.run.Kind.Active != ""
	if j.finishedAt.IsZero() || !mayBeActive && !j.scheduler.IsActive(j.uid) {
		return time.Time{}
	}
	return j.after(longestWaitToBeCounted)
}

func (j Explainer) explainUncounted() []string {
	if until := j.uncountedUntil(); j.now.Before(until) && j.winner.valid() && j.after(j.winner.lifetime).Before(until) {
		return []string{fmt.Sprintf("%s has yet to count it as finished, and ttlgc waits for that until %s at the latest.",
			j.run, timestamp(until))}
	}
	return nil
}

// Explanation says what the scheduler asks for its runs, as sentences.
func (s *Scheduler) Explanation(now time.Time) (steps []string) {
	switch {
	case !s.ttl.present:
		steps = append(steps, fmt.Sprintf("It has no annotation %s, so its runs take their TTL from elsewhere.", TTLAnnotation))
	case s.ttl.problem != "":
		steps = append(steps, fmt.Sprintf("Its TTL %q is invalid, so ttlgc keeps the runs that have none of their own: %s.",
			s.ttl.text, s.ttl.problem))
	default:
		steps = append(steps, fmt.Sprintf("Its annotation %s=%q gives the TTL of each run that has none of its own.",
			TTLAnnotation, s.ttl.text))
		if s.Kind.Runs == jobResource {
			steps = append(steps, "It also comes before a shorter spec.ttlSecondsAfterFinished, which ttlgc parks.")
		}
	}
	if hold := s.holds.Describe(now); hold != "" {
		steps = append(steps, fmt.Sprintf("It is held by %s, so ttlgc deletes none of its runs.", hold))
	}
	return append(append(steps, s.Limits()...), "ttlgc never deletes the "+s.Kind.Kind+" itself.")
}

// Limits says which runs the scheduler deletes by itself, as sentences.
func (s *Scheduler) Limits() (steps []string) {
	for _, outcome := range kinds.Outcomes() {
		if limit, prunes := s.state.Limits[outcome]; prunes {
			steps = append(steps, fmt.Sprintf("It %s, and deletes the others itself, by %s.",
				s.describeLimit(outcome, limit), s.Kind.Limits[outcome].Field))
		}
	}
	return steps
}
