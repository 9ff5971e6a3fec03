package edit

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Tekton and others copy an owner's annotations to its descendants, and never remove them. Such a copy
// of a hold would keep the owner for good, so a release removes it too. A hold with another value is someone's own.

// holdCopies returns the edits of the descendants that carry a copy of a hold which pending edits release.
// The originals show, for each of those, the annotations that it had.
func (e *editor) holdCopies(ctx context.Context, pending []pendingEdit,
	originals map[types.UID]metav1.Object) (copies []pendingEdit) {
	if !e.change.changesHold() || !e.change.onlyRemoves() {
		return nil
	}
	released := map[types.UID]metav1.Object{}
	var owners []*snapshot.Subject
	for _, one := range pending {
		if one.before != nil && one.before.Object.HasHold() {
			released[one.Object.GetUID()], owners = originals[one.Object.GetUID()], append(owners, one.before)
		}
	}
	held, known := e.snap.HeldChildren(ctx, e.eval, owners)
	for _, one := range held {
		if released[one.Object.GetUID()] != nil {
			continue
		}
		for _, ancestor := range verdict.AncestorsOf(known.Object(one.Object.GetUID()).Owners(), known) {
			if released[ancestor.UID()] == nil {
				continue
			}
			if changes := e.change.onCopies(released[ancestor.UID()], one.Object); (annotationChange{annotations: changes}).changesHold() {
				before := e.eval.Reduce(one.ServedKind, one.Object, true)
				annotate(one.Object, changes)
				copies = append(copies, pendingEdit{one, before, verdict.MetadataPatch{UID: one.Object.GetUID(), Annotations: changes}})
				break
			}
		}
	}
	return copies
}

// copiesOf finds the runs that carry a copy of an annotation which an edit changes on their scheduler, and
// edits them likewise. A copy counts as the run's own, so it would outlast the change. It takes the scheduler as it was.
func (e *editor) copiesOf(ctx context.Context, scheduler cluster.Fetched) (copies []pendingEdit, err error) {
	if scheduler.Scheduler == nil || !scheduler.Scheduler.CopiesAnnotations || !e.change.carriedBy(scheduler.Object) {
		return nil, nil
	}
	runs, err := e.conn.RunsTarget(e.eval.Judge, scheduler)
	if err != nil {
		return nil, err
	}
	query := informers.Query{Resource: runs.API, Namespace: runs.Namespace, LabelSelector: scheduler.Scheduler.Label + "=" + scheduler.Name}
	_, err = e.conn.Client.List(ctx, query, func(obj metav1.Object) {
		if changes := e.change.onCopies(scheduler.Object, obj); len(changes) > 0 {
			one := runs.NarrowTo(obj)
			before := e.eval.Reduce(one.ServedKind, obj, true)
			annotate(obj, changes)
			copies = append(copies, pendingEdit{one, before, verdict.MetadataPatch{UID: obj.GetUID(), Annotations: changes}})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the runs of %s, which carry copies of its annotations: %w", scheduler.Target, err)
	}
	return copies, nil
}
