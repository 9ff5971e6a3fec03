package stuck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// These are the causes of a deletion that does not end.
const (
	Finalizer  = "finalizer"
	Dependent  = "dependent"
	NotStopped = "not stopped"
)

type deletion struct {
	since      time.Time
	finalizers []string
	blocks     []types.UID // These are the owners whose deletion in the foreground waits for the object.
}

func readDeletion(obj metav1.Object) *deletion {
	began := obj.GetDeletionTimestamp()
	if began == nil {
		return nil
	}
	// A Pod's timestamp is the end of its grace period, before which it is not late.
	d := &deletion{since: began.UTC(), finalizers: slices.Sorted(slices.Values(obj.GetFinalizers()))}
	for _, ref := range obj.GetOwnerReferences() {
		if ptr.Deref(ref.BlockOwnerDeletion, false) {
			d.blocks = append(d.blocks, ref.UID)
		}
	}
	return d
}

func (o *object) awaitsDependents() bool {
	return o.deletion != nil && slices.Contains(o.deletion.finalizers, metav1.FinalizerDeleteDependents)
}

func awaits(owner, dependent *object) bool {
	return owner.awaitsDependents() && dependent.deletion != nil && slices.Contains(dependent.deletion.blocks, owner.uid)
}

func (f *Finder) blocksOwnerSince(o *object, longAgo time.Time) bool {
	return slices.ContainsFunc(o.deletion.blocks, func(uid types.UID) bool {
		owner := f.objects[uid]
		return owner != nil && owner != o && awaits(owner, o) && owner.deletion.since.Before(longAgo)
	})
}

func (f *Finder) terminating(o *object) findings.StuckObject {
	found := findings.StuckObject{
		Resource: o.resource, Namespace: o.namespace, Name: o.name, Since: o.deletion.since, Finalizers: o.deletion.finalizers,
	}
	blockers := slices.DeleteFunc(f.beneath(o, awaits), func(dependent *object) bool {
		return dependent.awaitsDependents() && slices.ContainsFunc(f.dependents[dependent.uid], func(next *object) bool {
			return awaits(dependent, next)
		})
	})
	if len(blockers) == 0 {
		found.Cause, found.Detail = o.ownObstacle()
		found.Detail = "waits for " + found.Detail
		return found
	}
	_, obstacle := blockers[0].ownObstacle()
	found.Cause, found.Detail = Dependent, fmt.Sprintf("waits for %s, which waits for %s", blockers[0], obstacle)
	if more := len(blockers) - 1; more > 0 {
		found.Detail += ", and for " + findings.Count(more, "other dependent")
	}
	return found
}

// ownObstacle is for an object that waits for no dependent that was seen.
func (o *object) ownObstacle() (cause, obstacle string) {
	names := slices.DeleteFunc(slices.Clone(o.deletion.finalizers), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents
	})
	switch {
	case len(names) > 0:
		return Finalizer, fmt.Sprintf("the %s %s", words.Plural(int64(len(names)), "finalizer"), strings.Join(names, ", "))
	case o.awaitsDependents():
		return Dependent, "the cluster's garbage collector to remove its dependents (" + metav1.FinalizerDeleteDependents + ")"
	case o.resource == kinds.PodResource:
		return NotStopped, "its Node to confirm that it has stopped"
	}
	return NotStopped, "the API server to remove it"
}
