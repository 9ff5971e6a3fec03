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
	"github.com/ttlgc/ttlgc/gc/policy"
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
	verdict, averted := lastCheck(claim.Record, fresh, tracked, c.options.Clock.Now())
	switch {
	case averted == avertedClock: // Date is rounded down to the second
		return c.averted(claim, averted, min(longestSkewWait, verdict.ExpiresAt.Sub(fresh.serverNow)-time.Second))
	case averted == string(policy.ReasonError) && fresh.doubt != nil:
		return c.deleteFailed(ctx, claim, "cannot read what may hold a due object, so it is kept for now", fresh.doubt)
	case averted != "":
		return c.averted(claim, averted, 0)
	case !tracked.Wanted, ctx.Err() != nil: // for example, it was paused meanwhile
		return tracker.Result{}
	case verdict.Archive && (claim.Save == nil || claim.Save.Identity != tracker.IdentityOf(fresh.record, fresh.namespace)):
		return c.averted(claim, avertedUnsaved, 0) // no record of this very run was looked for
	case verdict.Propagation != claim.Propagation: // which the permit was not given for
		return tracker.Result{Retry: true}
	}

	claim.Deleting(fresh.askedAt, fresh.serverNow)
	switch err := c.sendDelete(ctx, claim.API, fresh.record, verdict.Propagation); {
	case err == nil:
	case apierr.IsGone(err):
		return c.averted(claim, avertedGone, 0)
	case apierrors.IsConflict(err): // someone's edit came first
		return c.averted(claim, avertedConflict, 0)
	case apierr.IsRefusal(err):
		claim.Warn(policy.Warning{Reason: "DeleteRefused", Message: err.Error()})
		return c.deleteFailed(ctx, claim, "delete refused; will retry", err)
	default:
		return c.deleteFailed(ctx, claim, "delete not confirmed; it may have been accepted, and is retried if not", err)
	}
	late := c.options.Clock.Since(verdict.ExpiresAt)
	claim.Metrics.Deleted(fresh.record.Namespace(), string(verdict.Outcome), string(verdict.Source), late)
	if verdict.Source != policy.SourcePolicy { // teams can name rules without end
		claim.Metrics.DeletedByRule(verdict.Rule)
	}
	c.log.Info("deleted", tracker.VerdictFields(fresh.record, &verdict)...)
	c.noteDeletion(claim, &verdict)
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
func lastCheck(claimed *policy.Record, fresh reading, tracked tracker.Tracked, now time.Time) (v policy.Verdict, averted string) {
	if fresh.record == nil {
		return v, avertedGone
	}
	if fresh.record.UID != claimed.UID {
		return v, avertedReplaced
	}
	v = tracked.Judge(fresh.record, fresh.namespace, fresh.now(now)).Verdict()
	switch {
	case v.State == policy.Unfinished:
		return v, avertedUnfinished
	case v.State == policy.Terminating:
		return v, avertedTerminating
	case v.State != policy.Due && tracked.Judge(fresh.record, fresh.namespace, now).Verdict().State == policy.Due:
		return v, avertedClock
	case v.State == policy.Scheduled:
		return v, avertedExtended
	case v.State == policy.Kept:
		return v, string(v.Reason)
	case tracked.Record == nil, tracked.Record.ResourceVersion != fresh.record.ResourceVersion,
		fresh.record.Scheduler() != claimed.Scheduler(), // which is the one that was read
		tracked.Groups != tracked.Config.GroupsOf(fresh.record, fresh.namespace):
		return v, avertedConflict
	}
	return v, ""
}

// followCascade sweeps what the deleted object owns, and keeps the permit while the object is still there.
func (c *Collector) followCascade(ctx context.Context, claim *tracker.Claim, deleted *policy.Record, permit *pacer.Permit) {
	permit.Accepted(anyFinalized(claim.Children))
	// With a finalizer the owner is still there, and its controller may need the dependents.
	finalized := deleted.Finalized()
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
	return slices.ContainsFunc(children, func(child tracker.Child) bool { return child.Record.Finalized() || anyFinalized(child.Children) })
}

// demandOf says what the deletion will ask of the cluster's garbage collector.
func (c *Collector) demandOf(claim *tracker.Claim) pacer.Demand {
	record := claim.Record
	_, dependents := chooseToSweep(c.tracker.Config(), claim.Children, c.options.Clock.Now())
	return pacer.Demand{
		Resource: record.Resource(), Namespace: record.Namespace(),
		Foreground: claim.Propagation == metav1.DeletePropagationForeground, Finalized: record.Finalized(),
		Dependents: dependents, UnknownPods: !claim.PodsKnown,
		OnlyPods: record.Resource() == jobResource || record.Resource() == podResource,
	}
}
