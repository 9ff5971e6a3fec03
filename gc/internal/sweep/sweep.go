// Package sweep removes the finished dependents of an owner whose delete has been accepted. The cluster's garbage collector
// would delete them too, but at two or three of its 40 requests a second for each.
package sweep

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	lateWorkers    = 4 // for owners that went some time after their delete
	sweptAtOneTime = 8 // for one owner
)

// Options are a Sweeper's collaborators.
type Options struct {
	Client  *informers.Client
	Tracker *tracker.Tracker
	// Delete must apply only to the very version that object was made from.
	Delete func(ctx context.Context, api informers.Resource, object *slim.Object, propagation metav1.DeletionPropagation) error
	Clock  clock.PassiveClock
	Logger *zap.Logger
}

// Sweeper is safe for concurrent use.
type Sweeper struct {
	Options
	late *workqueue.Typed[lateSweep]
}

// lateSweep is for an owner that is gone at last, having waited for a finalizer.
type lateSweep struct {
	owner  *slim.Object
	permit *pacer.Permit
}

// New returns a Sweeper.
func New(options Options) *Sweeper { return &Sweeper{options, workqueue.NewTyped[lateSweep]()} }

// Follow sweeps what the deleted object owns, and keeps the permit while the object is still there.
func (s *Sweeper) Follow(ctx context.Context, claim *tracker.Claim, deleted *slim.Object, permit *pacer.Permit) {
	permit.Accepted(anyHasFinalizer(claim.Children))
	// With a finalizer the owner is still there, and its controller may need the dependents.
	hasFinalizer := deleted.HasForeignFinalizer()
	claim.Deleted(func(gone bool) {
		permit.End()
		if gone && hasFinalizer {
			s.late.Add(lateSweep{deleted, permit})
		}
	})
	if !hasFinalizer {
		s.sweep(ctx, deleted)
		permit.Swept()
	}
}

// Run sweeps for the owners that go late, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, s.late.ShutDown)()
	var workers sync.WaitGroup
	for range lateWorkers {
		workers.Go(func() {
			for late, shutDown := s.late.Get(); !shutDown; late, shutDown = s.late.Get() {
				s.sweep(ctx, late.owner)
				late.permit.Swept()
				s.late.Done(late)
			}
		})
	}
	workers.Wait()
}

// sweep goes down one level at a time. So nothing is deleted until its own owner is known to be going.
func (s *Sweeper) sweep(ctx context.Context, owner *slim.Object) {
	judge, children := s.Tracker.Descendants(owner)
	level, _ := chooseToSweep(judge, children, s.Clock.Now())
	for len(level) > 0 {
		going := make([]bool, len(level))
		deleting, failed := errgroup.WithContext(ctx)
		deleting.SetLimit(sweptAtOneTime)
		for i, child := range level {
			deleting.Go(func() (err error) {
				if failed.Err() == nil {
					going[i], err = s.sweepOne(ctx, child)
				}
				return err
			})
		}
		if err := deleting.Wait(); err != nil {
			s.Logger.Debug("leaving an owner's dependents to the cluster", tracker.ObjectFields(owner, zap.Error(err))...)
			return
		}
		var next []tracker.Child
		for i, child := range level {
			if going[i] {
				next = append(next, child.Children...)
			}
		}
		level = next
	}
}

// sweepOne reports whether the child's own dependents are now bound to go.
// The preconditions fail for a child that was orphaned, adopted or held meanwhile.
func (s *Sweeper) sweepOne(ctx context.Context, child tracker.Child) (going bool, err error) {
	object := child.Object
	if !object.Terminating() {
		err = s.Delete(ctx, child.API, object, metav1.DeletePropagationBackground)
		if !apierrors.IsConflict(err) {
			return true, informers.IgnoreGone(err)
		}
	}
	if len(child.Children) == 0 {
		return false, nil
	}
	// As a rule it has changed because the garbage collector came first.
	fresh, _, err := s.Client.Get(ctx, child.API, object.Namespace(), object.Name())
	if err != nil {
		return true, informers.IgnoreGone(err)
	}
	waitsOnlyForDependents := slices.Equal(fresh.GetFinalizers(), []string{metav1.FinalizerDeleteDependents})
	return fresh.GetUID() == object.UID() && fresh.GetDeletionTimestamp() != nil && waitsOnlyForDependents &&
		!marks.HoldsOf(fresh).Active(s.Clock.Now()), nil
}
