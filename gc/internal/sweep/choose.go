package sweep

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// DemandOf says what the deletion will ask of the cluster's garbage collector.
func (s *Sweeper) DemandOf(claim *tracker.Claim) pacer.Demand {
	object := claim.Object
	_, dependents := chooseToSweep(claim.Judge, claim.Children, s.Clock.Now())
	return pacer.Demand{
		Resource: object.Resource(), Namespace: object.Namespace(),
		Foreground: claim.Propagation == metav1.DeletePropagationForeground, HasFinalizer: object.HasForeignFinalizer(),
		Dependents: dependents, UnknownPods: !claim.PodsKnown,
		OnlyPods: object.Resource() == kinds.JobResource || object.Resource() == kinds.PodResource,
	}
}

// chooseToSweep cuts an owner's tree down to what ttlgc deletes itself, and counts all of it.
// Anything unusual is left to the cluster, together with all that lies beneath it.
func chooseToSweep(judge *verdict.Judge, children []tracker.Child, now time.Time) (swept []tracker.Child, load pacer.Dependents) {
	for _, child := range children {
		object := child.Object
		beneath, loadBeneath := chooseToSweep(judge, child.Children, now)
		// A child that the garbage collector has begun on is no obstacle to what it owns.
		if object.HasForeignFinalizer() || !judge.Sweepable(object, now) && (!object.Terminating() || len(beneath) == 0) {
			load.Left += 1 + loadBeneath.SweptPods + loadBeneath.SweptOthers + loadBeneath.Left
			continue
		}
		child.Children = beneath
		swept = append(swept, child)
		load = load.Plus(loadBeneath)
		if object.Resource() == kinds.PodResource {
			load.SweptPods++
		} else {
			load.SweptOthers++
		}
	}
	return swept, load
}

func anyHasFinalizer(children []tracker.Child) bool {
	return slices.ContainsFunc(children, func(child tracker.Child) bool {
		return child.Object.HasForeignFinalizer() || anyHasFinalizer(child.Children)
	})
}
