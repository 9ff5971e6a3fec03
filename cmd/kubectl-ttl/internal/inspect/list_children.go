package inspect

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// ownersByUID is nil if none of the subjects is a child, which spares a long list of plain Jobs the index.
func ownersByUID(subjects []*snapshot.Subject) map[types.UID]*snapshot.Subject {
	if !slices.ContainsFunc(subjects, func(one *snapshot.Subject) bool { return one.Object.SoleOwner() != "" }) {
		return nil
	}
	return snapshot.SubjectsByUID(subjects)
}

// ownerSpeaksFor reports whether a child's row would add nothing to that of its topmost owner. It would if the owner was not read,
// or does not match the selector.
func ownerSpeaksFor(eval *snapshot.Evaluator, child *snapshot.Subject, v verdict.Verdict, byUID map[types.UID]*snapshot.Subject) bool {
	if !eval.GoesWithOwner(child, v) || v.State == verdict.Terminating || v.Reason == verdict.ReasonError {
		return false
	}
	owner := eval.TopOwner(child, byUID)
	if owner == nil || !owner.Selected {
		return false
	}
	// Operators copy a run's annotations to its children, so only a hold that differs is the child's own.
	ownHold := child.Object.HasHold() && !child.Object.Facts().Holds.End().Equal(owner.Object.Facts().Holds.End())
	outlivesOwner := v.State == verdict.Unfinished && owner.Object.Outcome() != ""
	_, asksInVain := eval.OwnerWarning(child)
	return !ownHold && !outlivesOwner && !asksInVain
}
