package gc

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Once an owner's delete is accepted, the cluster's garbage collector would delete all that it owns,
// at two or three of its 40 requests a second for each. ttlgc sweeps the finished ones itself.

const (
	podResource = "pods"
	jobResource = "jobs.batch"

	sweepWorkers   = 4 // for owners that went some time after their delete
	sweptAtOneTime = 8 // for one owner
)

// chooseToSweep cuts an owner's tree down to what ttlgc deletes itself, and counts all of it.
// Anything unusual is left to the cluster, together with all that lies beneath it.
func chooseToSweep(config *verdict.Judge, children []tracker.Child, now time.Time) (swept []tracker.Child, load pacer.Dependents) {
	for _, child := range children {
		record := child.Record
		beneath, loadBeneath := chooseToSweep(config, child.Children, now)
		// A child that the garbage collector has begun on is no obstacle to what it owns.
		if record.HasForeignFinalizer() || !config.Sweepable(record, now) && (!record.Terminating() || len(beneath) == 0) {
			load.Left += 1 + loadBeneath.SweptPods + loadBeneath.SweptOthers + loadBeneath.Left
			continue
		}
		child.Children = beneath
		swept = append(swept, child)
		load = load.Plus(loadBeneath)
		if record.Resource() == podResource {
			load.SweptPods++
		} else {
			load.SweptOthers++
		}
	}
	return swept, load
}

// sweep goes down one level at a time. So nothing is deleted until its own owner is known to be going.
func (c *Collector) sweep(ctx context.Context, owner *slim.Object) {
	config, children := c.tracker.Descendants(owner)
	level, _ := chooseToSweep(config, children, c.options.Clock.Now())
	for len(level) > 0 {
		going := make([]bool, len(level))
		deleting, failed := errgroup.WithContext(ctx)
		deleting.SetLimit(sweptAtOneTime)
		for i, child := range level {
			deleting.Go(func() (err error) {
				if failed.Err() == nil {
					going[i], err = c.sweepOne(ctx, child)
				}
				return err
			})
		}
		if err := deleting.Wait(); err != nil {
			c.log.Debug("leaving an owner's dependents to the cluster", tracker.ObjectFields(owner, zap.Error(err))...)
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
func (c *Collector) sweepOne(ctx context.Context, child tracker.Child) (going bool, err error) {
	record := child.Record
	if !record.Terminating() {
		err = c.sendDelete(ctx, child.API, record, metav1.DeletePropagationBackground)
		if !apierrors.IsConflict(err) {
			return true, ignoreGone(err)
		}
	}
	if len(child.Children) == 0 {
		return false, nil
	}
	// As a rule it has changed because the garbage collector came first.
	fresh, _, err := c.client.Get(ctx, child.API, record.Namespace(), record.Name)
	if err != nil {
		return true, ignoreGone(err)
	}
	waitsOnlyForDependents := slices.Equal(fresh.GetFinalizers(), []string{metav1.FinalizerDeleteDependents})
	return fresh.GetUID() == record.UID && fresh.GetDeletionTimestamp() != nil && waitsOnlyForDependents &&
		!marks.HoldsOf(fresh).Active(c.options.Clock.Now()), nil
}

func ignoreGone(err error) error {
	if apierr.IsGone(err) {
		return nil
	}
	return err
}

// lateSweep is for an owner that is gone at last, having waited for a finalizer.
type lateSweep struct {
	owner  *slim.Object
	permit *pacer.Permit
}

func (c *Collector) runLateSweeps(ctx context.Context) {
	defer context.AfterFunc(ctx, c.lateSweeps.ShutDown)()
	var workers sync.WaitGroup
	for range sweepWorkers {
		workers.Go(func() {
			for late, shutDown := c.lateSweeps.Get(); !shutDown; late, shutDown = c.lateSweeps.Get() {
				c.sweep(ctx, late.owner)
				late.permit.Swept()
				c.lateSweeps.Done(late)
			}
		})
	}
	workers.Wait()
}
