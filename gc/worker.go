package gc

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// runDeletes hands the due objects of one queue to workers, as fast as the pacer allows.
func (c *Collector) runDeletes(ctx context.Context, due *tracker.Queue) {
	defer context.AfterFunc(ctx, due.ShutDown)()
	for claim := due.Next(); claim != nil; claim = due.Next() {
		if c.awaitsSlowStore(claim) {
			claim.RecordMissing()
			claim.Finish(tracker.Result{})
			continue
		}
		permit := c.pacer.Admit(due.Lifetime(), c.demandOf(claim))
		if permit == nil { // this namespace's cascades are stuck, so the others go first
			claim.Finish(tracker.Result{SkipNamespace: time.Second})
			continue
		}
		c.startWorker(ctx, c.deleteWorkers, claim, func() tracker.Result { return c.deleteIfDue(ctx, claim, permit) })
	}
}

// deleteIfDue is one attempt at one object. The tracker's copy may be stale, so the object is read
// again and judged again, and the DELETE then applies only to the very version that was judged.
func (c *Collector) deleteIfDue(ctx context.Context, claim *tracker.Claim, permit *pacer.Permit) tracker.Result {
	defer permit.ReleaseIfUnused()

	if !c.recordExists(ctx, claim) {
		claim.RecordMissing()
		claim.Metrics.Averted(avertedUnsaved)
		return tracker.Result{}
	}
	fresh, err := c.readForDelete(ctx, claim)
	if err != nil {
		return c.deleteFailed(ctx, claim, "cannot read a due object, so it is kept for now", err)
	}
	if fresh.othersChanged {
		return c.averted(claim, avertedConflict, 0)
	}
	tracked, fits := claim.Confirm(fresh.record)
	if !fits { // the kind is being listed again, which brings a new verdict
		return tracker.Result{}
	}
	v, averted := lastCheck(claim.Record, fresh, tracked, c.options.Clock.Now())
	switch {
	case averted == avertedClock: // Date is rounded down to the second
		return c.averted(claim, averted, min(longestSkewWait, v.ExpiresAt.Sub(fresh.serverNow)-time.Second))
	case averted == string(verdict.ReasonError) && fresh.doubt != nil:
		return c.deleteFailed(ctx, claim, "cannot read what may hold a due object, so it is kept for now", fresh.doubt)
	case averted != "":
		return c.averted(claim, averted, 0)
	case !tracked.Wanted, ctx.Err() != nil: // for example, it was paused meanwhile
		return tracker.Result{}
	case v.Archive && (claim.Save == nil || claim.Save.Identity != tracker.IdentityOf(fresh.record, fresh.namespace)):
		return c.averted(claim, avertedUnsaved, 0) // no record of this very run was looked for
	case v.Propagation != claim.Propagation: // which the permit was not given for
		return tracker.Result{Retry: true}
	}

	claim.Deleting(fresh.askedAt, fresh.serverNow)
	switch err := c.sendDelete(ctx, claim.API, fresh.record, v.Propagation); {
	case err == nil:
	case apierr.IsGone(err):
		return c.averted(claim, avertedGone, 0)
	case apierrors.IsConflict(err): // someone's edit came first
		return c.averted(claim, avertedConflict, 0)
	case apierr.IsRefusal(err):
		claim.Warn(marks.Warning{Reason: "DeleteRefused", Message: err.Error()})
		return c.deleteFailed(ctx, claim, "delete refused; will retry", err)
	default:
		return c.deleteFailed(ctx, claim, "delete not confirmed; it may have been accepted, and is retried if not", err)
	}
	late := c.options.Clock.Since(v.ExpiresAt)
	claim.Metrics.Deleted(fresh.record.Namespace(), string(v.Outcome), string(v.Source), late)
	if v.Source != ttl.SourcePolicy { // teams can name rules without end
		claim.Metrics.DeletedByRule(v.Rule)
	}
	c.log.Info("deleted", tracker.VerdictFields(fresh.record, &v)...)
	c.noteDeletion(claim, &v)
	c.followCascade(ctx, claim, fresh.record, permit)
	return tracker.Result{}
}

// longestSkewWait bounds the wait for the server's clock, in case ours is corrected meanwhile.
const longestSkewWait = 10 * time.Minute

// Why a deletion was averted, besides the reasons for keeping an object.
const (
	avertedGone        = "gone"
	avertedReplaced    = "replaced"
	avertedUnfinished  = "unfinished"
	avertedTerminating = "terminating"
	avertedExtended    = "extended"
	avertedClock       = "clock"
	avertedConflict    = "conflict"
	avertedUnsaved     = "unsaved"
)

// lastCheck judges the fresh copy of a claimed object, and says why it must not be deleted, or "".
// It must be the same object, due by both clocks, and ranked as the very version that it is.
func lastCheck(claimed *slim.Object, fresh reading, tracked tracker.Tracked, now time.Time) (v verdict.Verdict, averted string) {
	if fresh.record == nil {
		return v, avertedGone
	}
	if fresh.record.UID != claimed.UID {
		return v, avertedReplaced
	}
	v = tracked.Judge(fresh.record, fresh.namespace, fresh.now(now)).Verdict()
	switch {
	case v.State == verdict.Unfinished:
		return v, avertedUnfinished
	case v.State == verdict.Terminating:
		return v, avertedTerminating
	case v.State != verdict.Due && tracked.Judge(fresh.record, fresh.namespace, now).Verdict().State == verdict.Due:
		return v, avertedClock
	case v.State == verdict.Scheduled:
		return v, avertedExtended
	case v.State == verdict.Kept:
		return v, string(v.Reason)
	case tracked.Record == nil, tracked.Record.ResourceVersion != fresh.record.ResourceVersion,
		fresh.record.Scheduler() != claimed.Scheduler(), // which is the one that was read
		tracked.Groups != tracked.Config.GroupsOf(fresh.record, fresh.namespace):
		return v, avertedConflict
	}
	return v, ""
}

// followCascade sweeps what the deleted object owns, and keeps the permit while the object is still there.
func (c *Collector) followCascade(ctx context.Context, claim *tracker.Claim, deleted *slim.Object, permit *pacer.Permit) {
	permit.Accepted(anyFinalized(claim.Children))
	// With a finalizer the owner is still there, and its controller may need the dependents.
	finalized := deleted.HasForeignFinalizer()
	claim.Deleted(func(gone bool) {
		permit.End()
		if gone && finalized {
			c.lateSweeps.Add(lateSweep{deleted, permit})
		}
	})
	if !finalized {
		c.sweep(ctx, deleted)
		permit.Swept()
	}
}

func anyFinalized(children []tracker.Child) bool {
	return slices.ContainsFunc(children, func(child tracker.Child) bool {
		return child.Record.HasForeignFinalizer() || anyFinalized(child.Children)
	})
}

// demandOf says what the deletion will ask of the cluster's garbage collector.
func (c *Collector) demandOf(claim *tracker.Claim) pacer.Demand {
	record := claim.Record
	_, dependents := chooseToSweep(c.tracker.Config(), claim.Children, c.options.Clock.Now())
	return pacer.Demand{
		Resource: record.Resource(), Namespace: record.Namespace(),
		Foreground: claim.Propagation == metav1.DeletePropagationForeground, HasFinalizer: record.HasForeignFinalizer(),
		Dependents: dependents, UnknownPods: !claim.PodsKnown,
		OnlyPods: record.Resource() == jobResource || record.Resource() == podResource,
	}
}
