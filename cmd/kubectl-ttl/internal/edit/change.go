package edit

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// annotationChange is a change to the annotations of objects, or of what they inherit from: a scheduler, a policy or a Namespace.
type annotationChange struct {
	annotations map[string]*string // A nil value removes its key.
	detach      bool
	attach      bool // It puts back what detach took, where the daemon cannot.
	refusePast  bool
	// refuseSeveral is refusePast for a release, which may let one object go without asking.
	refuseSeveral bool
	done          string
}

func (c annotationChange) onlyRemoves() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(c.annotations)), func(value *string) bool { return value != nil })
}

// changesHold reports whether the change sets or removes a hold.
func (c annotationChange) changesHold() bool {
	for key := range c.annotations {
		if isHoldKey(key) {
			return true
		}
	}
	return false
}

func isHoldKey(key string) bool {
	return key == marks.HoldAnnotation || key == marks.HoldUntilAnnotation
}

func (c annotationChange) carriedBy(obj metav1.Object) bool {
	for key := range c.annotations {
		if _, found := obj.GetAnnotations()[key]; found {
			return true
		}
	}
	return false
}

// worksOnChild is true for a hold, which keeps the child's owners too, and for the release of one.
func (c annotationChange) worksOnChild(child cluster.Fetched, object *slim.Object) bool {
	if c.onlyRemoves() {
		return c.changesHold() && c.carriedBy(child.Object)
	}
	return c.changesHold() && !child.Implied && !object.IsRunningPod()
}

// onCopies returns the part of the edit for which a run has its scheduler's old values.
func (c annotationChange) onCopies(scheduler, run metav1.Object) map[string]*string {
	changes := map[string]*string{}
	for key, value := range c.annotations {
		old, had := scheduler.GetAnnotations()[key]
		if copied, has := run.GetAnnotations()[key]; had && has && copied == old {
			changes[key] = value
		}
	}
	return changes
}

// annotate changes a local copy. A nil value removes its key.
func annotate(obj metav1.Object, changes map[string]*string) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	for key, value := range changes {
		if value == nil {
			delete(annotations, key)
		} else {
			annotations[key] = *value
		}
	}
	obj.SetAnnotations(annotations)
}
