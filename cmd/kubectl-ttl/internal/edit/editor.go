package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// pendingEdit is an edit of one object that has passed the checks. Its Object shows the result.
type pendingEdit struct {
	cluster.Fetched
	before *snapshot.Subject // It is nil unless the object is a workload.
	patch  verdict.MetadataPatch
}

// editor makes one change to the objects that a command names, and says what will come of it.
type editor struct {
	streams   *cli.Streams
	conn      *cluster.Connection
	selection cluster.Selection
	change    annotationChange
	snap      *snapshot.Snapshot
	// eval is set once the config has been read.
	eval *snapshot.Evaluator
}

func newEditor(streams *cli.Streams, conn *cluster.Connection, selection cluster.Selection, change annotationChange) *editor {
	return &editor{streams: streams, conn: conn, selection: selection, change: change, snap: snapshot.NewPreview(streams, conn)}
}

// apply checks every object before it changes any.
func (e *editor) apply(ctx context.Context, args []string) error {
	judge, unknown, err := e.conn.ConfigOrDefault(ctx)
	if err != nil {
		return err
	}
	targets, err := e.conn.Targets(ctx, judge, e.selection, args)
	if err != nil {
		return err
	}
	if err := e.selection.RequireExplicit(targets); err != nil {
		return err
	}
	if _, setsTTL := e.change.annotations[marks.TTLAnnotation]; setsTTL && slices.ContainsFunc(targets, cluster.Target.IsPolicy) {
		return errors.New("a RetentionPolicy has its TTLs in its rules: change those with `kubectl edit retentionpolicy`")
	}
	objects, err := e.snap.Fetch(ctx, judge, targets, e.selection.Selector)
	if err != nil {
		return err
	}
	if unknown != nil {
		e.streams.Warnf("rules and limits are not taken into account: %v", unknown)
	}
	e.eval = e.snap.NewEvaluator(judge)
	e.eval.SkipsDependents = e.change.changesHold() && !e.change.onlyRemoves()
	pending, err := e.prepare(ctx, objects)
	if err != nil {
		return err
	}
	results, err := e.preview(ctx, pending, unknown == nil)
	if err != nil {
		return err
	}
	if err := e.checkNamespaceRights(ctx, pending); err != nil {
		return err
	}
	if err := cmp.Or(refusePast(e.change, pending, results), refuseSeveral(e.change, results)); err != nil {
		return err
	}
	var failures []error
	for i, one := range pending {
		if err := e.conn.Patch(ctx, one.Target, one.patch); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", one.Target, err))
			continue
		}
		if cause := e.conn.DaemonFacts.NotParking(); cause != "" && results[i].needs.Protects() {
			e.streams.Printf("%s annotated, but NOT protected yet: %s", one.Target, results[i].text)
			e.streams.Warnf("%s, so %s; see `kubectl ttl status`", cause, withoutDaemon(results[i].needs))
		} else {
			e.streams.Printf("%s %s: %s", one.Target, e.change.done, results[i].text)
		}
		for _, warning := range results[i].warnings {
			e.streams.Warnf("%s: %s", one.Target, warning)
		}
	}
	return errors.Join(failures...)
}

// withoutDaemon says what happens if the daemon does not make an edit.
func withoutDaemon(needed verdict.Edit) string {
	if needed == verdict.Detach {
		return "nothing detaches it: where ttlgc's admission policy is not installed, " +
			"its CronJob's history limit will delete it unless you add --detach"
	}
	return "nothing parks spec.ttlSecondsAfterFinished, and Kubernetes will still delete by it, " +
		"unless it is a held Job and ttlgc's admission policy is installed"
}

// prepare makes the change on the local copies, and adds the objects that carry copies of what is changed.
func (e *editor) prepare(ctx context.Context, objects []cluster.Fetched) ([]pendingEdit, error) {
	var pending []pendingEdit
	var refusals []error
	originals := map[types.UID]metav1.Object{}
	for _, one := range objects {
		var before *snapshot.Subject
		if one.IsWorkload() {
			before = e.eval.Reduce(one.ServedKind, one.Object, true)
		}
		if owner := e.eval.Judge.GoverningOwner(one.Object); owner != nil && before != nil && !e.change.worksOnChild(one, before.Object) &&
			e.goesWithOwner(ctx, before) {
			advice := fmt.Errorf("%s goes with its owner, which this would not change: use %s", one.Target, cluster.OwnerName(owner))
			switch carries := e.change.carriedBy(one.Object); {
			case one.Implied: // A selector over all kinds also matches the children of what was meant.
				continue
			case !e.change.onlyRemoves() || !carries:
				refusals = append(refusals, advice)
				continue
			}
			e.streams.Warnf("%v", advice)
		}
		if before != nil && e.change.attach {
			e.snap.ReadNamespaces(ctx, []*snapshot.Subject{before})
		}
		original := &metav1.ObjectMeta{Annotations: one.Object.GetAnnotations()}
		copies, copiesErr := e.copiesOf(ctx, one)
		for _, carrier := range append([]pendingEdit{{Fetched: one}}, copies...) {
			originals[carrier.Object.GetUID()] = original
		}
		patch, err := e.editLocalCopy(ctx, one)
		pending, refusals = append(append(pending, pendingEdit{one, before, patch}), copies...), append(refusals, copiesErr, err)
	}
	if err := errors.Join(refusals...); err != nil {
		return nil, err
	}
	if len(pending) == 0 {
		return nil, fmt.Errorf("all that matches %q belongs to an owner: select the owners", e.selection.Selector)
	}
	// The owners come first, or their operators would copy the hold again.
	return append(pending, e.holdCopies(ctx, pending, originals)...), nil
}

func (e *editor) goesWithOwner(ctx context.Context, one *snapshot.Subject) bool {
	e.snap.ReadNamespaces(ctx, []*snapshot.Subject{one})
	return e.eval.Judge.GoesWithOwner(one.Object, e.snap.Namespaces[one.Object.Namespace()])
}

// editLocalCopy makes the edit on the local copy, and returns the patch that makes it for real.
func (e *editor) editLocalCopy(ctx context.Context, one cluster.Fetched) (verdict.MetadataPatch, error) {
	patch := verdict.MetadataPatch{UID: one.Object.GetUID(), Annotations: e.change.annotations}
	for key := range e.change.annotations {
		if _, present := one.Object.GetAnnotations()[key]; present && declaredInManifest(one.Object, key) {
			e.streams.Warnf("%s: its manifest sets %s, so applying that again will undo this", one.Target, key)
		}
	}
	annotate(one.Object, e.change.annotations)
	if e.change.attach {
		if err := e.attach(one, &patch); err != nil {
			return patch, err
		}
	}
	if e.change.detach {
		err := e.detach(ctx, one, &patch)
		return patch, err
	}
	e.detachUnasked(ctx, one, &patch)
	return patch, nil
}

func declaredInManifest(obj metav1.Object, key string) bool {
	return strings.Contains(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation], `"`+key+`"`) ||
		slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Operation == metav1.ManagedFieldsOperationApply && marks.Manages(entry, key)
		})
}
