package team

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
)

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
	Terminating bool
	TTL         marks.TTL
	Holds       marks.Holds
	State       kinds.SchedulerState
}

// SlimScheduler reduces an unstructured scheduler. The result fits every config.
func SlimScheduler(kind *kinds.Scheduler, obj metav1.Object) *Scheduler {
	return &Scheduler{
		SchedulerRef: SchedulerRef{kind, obj.GetName()}, UID: obj.GetUID(), Terminating: obj.GetDeletionTimestamp() != nil,
		TTL: marks.ReadTTL(obj.GetLabels(), obj.GetAnnotations()), Holds: marks.HoldsOf(obj), State: kind.Read(obj),
	}
}

// Equal reports whether both give the same verdicts. Either may be nil.
func (s *Scheduler) Equal(other *Scheduler) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.SchedulerRef == other.SchedulerRef && s.UID == other.UID && s.Terminating == other.Terminating &&
		s.TTL == other.TTL && s.Holds == other.Holds && s.State.Period == other.State.Period &&
		slices.Equal(s.State.Active, other.State.Active) && maps.Equal(s.State.Limits, other.State.Limits)
}

// SameDefaults reports whether both give their runs the same TTL and holds. Either may be nil.
func (s *Scheduler) SameDefaults(other *Scheduler) bool { return s.digest() == other.digest() }

// HasTTL is false for nil.
func (s *Scheduler) HasTTL() bool { return s != nil && s.TTL.Present }

// IsActive reports whether the scheduler has yet to see that run finish.
func (s *Scheduler) IsActive(run types.UID) bool {
	return s != nil && slices.Contains(s.State.Active, run)
}

// digest is empty for a scheduler that has neither a TTL nor a hold.
func (s *Scheduler) digest() string {
	if s == nil || !s.HasTTL() && s.Holds.Meaning() == nil {
		return ""
	}
	return fmt.Sprint(s.Kind.Resource, "/", s.Name, "/", s.UID, append(s.TTL.Meaning(), s.Holds.Meaning()...))
}
