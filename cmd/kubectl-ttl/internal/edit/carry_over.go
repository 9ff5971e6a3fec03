package edit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// CarriedHold is the hold that takes the place of another cleaner's mark on one object.
type CarriedHold struct {
	cluster.Target
	UID   types.UID
	Mark  string
	Until time.Time // It is ttl.EndOfTime for a hold that lasts until it is released.
}

// AddsTo reports whether an object with those holds needs this one. A misspelt key holds for good, but only until the right one is
// written beside it, so it must not get a hold that ends.
func (h CarriedHold) AddsTo(present marks.Holds) bool {
	if h.isIndefinite() {
		present = present.WellSpelt()
	}
	return h.Until.After(present.End())
}

func (h CarriedHold) isIndefinite() bool { return h.Until.Equal(ttl.EndOfTime) }

// CarryOver makes the holds as the command hold would, and returns how many it made. It carries on past a failure.
// The mark stays, for the other cleaner to read.
func CarryOver(ctx context.Context, streams *cli.Streams, conn *cluster.Connection, judge *verdict.Judge,
	holds []CarriedHold) (made int, err error) {
	signature := map[string]*string{}
	signHold(ctx, conn, signature)
	e := newEditor(streams, conn, cluster.Selection{}, annotationChange{})
	e.eval = e.snap.NewEvaluator(judge)
	e.eval.SkipsDependents = true
	var targets []cluster.Target
	for _, hold := range holds {
		targets = append(targets, hold.Target)
	}
	e.snap.ReadRules(ctx, judge, targets)
	var held []*snapshot.Subject
	var failures []error
	progress := streams.StartProgress()
	for i, hold := range holds {
		progress.Showf("Held %d of %d", i, len(holds))
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			one, err := e.carryOver(ctx, hold, signature)
			if one != nil {
				held = append(held, one)
			}
			return err
		})
		if ctx.Err() != nil {
			return len(held), ctx.Err()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s was not held: %w", inNamespace(hold.Target, hold.Namespace), err))
		}
	}
	progress.Clear()
	e.warnOfWeakHolds(ctx, held)
	return len(held), errors.Join(failures...)
}

func inNamespace(name fmt.Stringer, namespace string) string {
	if namespace == "" {
		return name.String()
	}
	return name.String() + " in " + namespace
}

// carryOver reads the object afresh, and writes only on that version, so that it shortens no hold that was made meanwhile.
// It returns nil if there is nothing left to do.
func (e *editor) carryOver(ctx context.Context, hold CarriedHold, signature map[string]*string) (*snapshot.Subject, error) {
	obj, _, err := e.conn.Client.Get(ctx, hold.API, hold.Namespace, hold.Name)
	switch {
	case err != nil:
		return nil, err
	case obj.GetUID() != hold.UID:
		return nil, errors.New("another object has taken its name")
	case !hold.AddsTo(marks.HoldsOf(obj)):
		return nil, nil
	}
	e.change.annotations = maps.Clone(signature)
	if hold.isIndefinite() {
		e.change.annotations[marks.HoldAnnotation] = new("carried over from " + hold.Mark)
	} else {
		e.change.annotations[marks.HoldUntilAnnotation] = new(cli.Timestamp(hold.Until))
	}
	one := hold.NarrowTo(obj)
	patch, err := e.editLocalCopy(ctx, one)
	if err != nil {
		return nil, err
	}
	patch.ResourceVersion = obj.GetResourceVersion()
	// A hold that ends leaves the guard in place, which must still heed a mark that is extended later, or a descendant's longer one.
	if hold.isIndefinite() {
		err = e.patchAndLiftGuard(ctx, one, patch)
	} else {
		err = e.conn.Patch(ctx, one.Target, patch)
	}
	if err != nil {
		return nil, err
	}
	return e.eval.Reduce(one.ServedKind, obj, true), nil
}

// patchAndLiftGuard lifts the guard other-cleaner too, so that a release lets the object go.
// Admission allows that only to those who may delete the object, and the others make the patch without it.
func (e *editor) patchAndLiftGuard(ctx context.Context, one cluster.Fetched, patch verdict.MetadataPatch) error {
	lifted := slices.DeleteFunc(strings.Split(one.Object.GetAnnotations()[marks.IgnoreGuardsAnnotation], ","), func(name string) bool {
		return strings.TrimSpace(name) == "" || marks.GuardsNamed(name) == marks.GuardOtherCleaner
	})
	patch.Annotations[marks.IgnoreGuardsAnnotation] = new(strings.Join(append(lifted, "other-cleaner"), ","))
	err := e.conn.Patch(ctx, one.Target, patch)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		delete(patch.Annotations, marks.IgnoreGuardsAnnotation)
		if err = e.conn.Patch(ctx, one.Target, patch); err == nil {
			e.streams.Warnf("admission refused %s on some objects, so after a release their marks keep them again",
				marks.IgnoreGuardsAnnotation)
		}
	}
	return err
}

// warnOfWeakHolds says what will delete the objects in spite of their new holds.
func (e *editor) warnOfWeakHolds(ctx context.Context, held []*snapshot.Subject) {
	e.snap.ReadAndRank(ctx, e.eval, held, nil)
	for _, one := range held {
		r := previewObject(e.eval, one, true)
		if cause := e.conn.DaemonFacts.NotParking(); cause != "" && r.needs.Protects() {
			result := strings.Replace(withoutDaemon(r.needs), "add --detach", "use `kubectl ttl hold --detach`", 1)
			r.warnings = append(r.warnings, fmt.Sprintf("NOT protected yet: %s, so %s", cause, result))
		}
		for _, warning := range r.warnings {
			e.streams.Warnf("%s: %s", inNamespace(one, one.Object.Namespace()), warning)
		}
	}
}
