package gc

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/fresh"
	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// runDeletes hands the due objects of one queue to workers, as fast as the pacer allows.
func (c *Collector) runDeletes(ctx context.Context, due *tracker.Queue) {
	defer context.AfterFunc(ctx, due.ShutDown)()
	for claim := due.Next(); claim != nil; claim = due.Next() {
		if c.saver.AwaitsSlowStore(claim) {
			claim.RecordMissing()
			claim.Finish(tracker.Result{})
			continue
		}
		permit := c.pacer.Admit(due.Lifetime(), c.sweeper.DemandOf(claim))
		if permit == nil { // This namespace's cascades are stuck, so the others go first.
			claim.Finish(tracker.Result{SkipNamespace: time.Second})
			continue
		}
		c.deleteWorkers.Start(claim, func() tracker.Result { return c.deleteIfDue(ctx, claim, permit) })
	}
}

// deleteIfDue is one attempt at one object. The tracker's copy may be stale, so the object is read
// again and judged again, and the DELETE then applies only to the very version that was judged.
func (c *Collector) deleteIfDue(ctx context.Context, claim *tracker.Claim, permit *pacer.Permit) tracker.Result {
	defer permit.ReleaseIfUnused()

	if !c.saver.RecordExists(ctx, claim) {
		claim.RecordMissing()
		claim.Metrics.Averted(avertedUnsaved)
		return tracker.Result{}
	}
	read, err := c.reader.ForDelete(ctx, claim)
	if err != nil {
		return c.deleteFailed(ctx, claim, "cannot read a due object, so it is kept for now", err)
	}
	if read.OthersChanged {
		return c.averted(claim, avertedConflict, 0)
	}
	tracked, current := claim.Confirm(read.Object)
	if !current { // The object is judged and claimed anew.
		return tracker.Result{}
	}
	v, averted := lastCheck(claim.Object, read, tracked, c.options.Clock.Now())
	switch {
	case averted == avertedClock: // Date is rounded down to the second.
		return c.averted(claim, averted, min(longestSkewWait, v.ExpiresAt.Sub(read.ServerNow)-time.Second))
	case averted == string(verdict.ReasonError) && read.Doubt != nil:
		return c.deleteFailed(ctx, claim, "cannot read what may hold a due object, so it is kept for now", read.Doubt)
	case averted != "":
		return c.averted(claim, averted, 0)
	case !tracked.Wanted, ctx.Err() != nil: // For example, deleting was paused meanwhile.
		return tracker.Result{}
	case v.Archive && !claim.Save.IsRun(read.Object, read.Namespace):
		return c.averted(claim, avertedUnsaved, 0) // No record of this very run was looked for.
	case v.Propagation != claim.Propagation: // The permit was given for the other one.
		return tracker.Result{Retry: true}
	}

	claim.Deleting(read.AskedAt, read.ServerNow)
	switch err := c.sendDelete(ctx, claim.API, read.Object, v.Propagation); {
	case err == nil:
	case informers.IsGone(err):
		return c.averted(claim, avertedGone, 0)
	case apierrors.IsConflict(err): // Someone's edit came first.
		return c.averted(claim, avertedConflict, 0)
	case apierr.IsRefusal(err):
		claim.Warn(marks.Warning{Reason: "DeleteRefused", Message: err.Error()})
		return c.deleteFailed(ctx, claim, "delete refused; will retry", err)
	default:
		return c.deleteFailed(ctx, claim, "delete not confirmed; it may have been accepted, and is retried if not", err)
	}
	late := c.options.Clock.Since(v.ExpiresAt)
	claim.Metrics.Deleted(read.Object.Namespace(), string(v.Outcome), string(v.Source), late)
	switch {
	case v.Run != nil:
		claim.RunMetrics.PodDeleted(read.Object.Namespace())
	case v.Source != ttl.SourcePolicy: // Teams can name rules without end, so theirs get no series.
		claim.Metrics.DeletedByRule(v.Rule)
	}
	c.log.Info("deleted", tracker.VerdictFields(read.Object, &v)...)
	c.saver.NoteDeletion(claim, &v)
	c.sweeper.Follow(ctx, claim, read.Object, permit)
	return tracker.Result{}
}

// longestSkewWait bounds the wait for the server's clock, in case ours is corrected meanwhile.
const longestSkewWait = 10 * time.Minute

// A deletion is averted for one of these reasons, or for one of those for keeping an object.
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
func lastCheck(claimed *slim.Object, read fresh.Reading, tracked tracker.Tracked, now time.Time) (v verdict.Verdict, averted string) {
	if read.Object == nil {
		return v, avertedGone
	}
	if read.Object.UID() != claimed.UID() {
		return v, avertedReplaced
	}
	v = tracked.Verdict(read.Object, read.Namespace, read.Now(now))
	switch {
	case v.State == verdict.Unfinished:
		return v, avertedUnfinished
	case v.State == verdict.Terminating:
		return v, avertedTerminating
	case v.State != verdict.Due && tracked.Verdict(read.Object, read.Namespace, now).State == verdict.Due:
		return v, avertedClock
	case v.State == verdict.Scheduled:
		return v, avertedExtended
	case v.State == verdict.Kept:
		return v, string(v.Reason)
	case tracked.Object == nil, tracked.Object.ResourceVersion() != read.Object.ResourceVersion(),
		read.Object.Scheduler() != claimed.Scheduler(), // The claimed object's scheduler is the one that was read.
		tracked.Groups != tracked.Judge.GroupsOf(read.Object, read.Namespace):
		return v, avertedConflict
	}
	return v, ""
}

const (
	// writeTimeout leaves room for an admission webhook that runs into its default 10 s.
	writeTimeout = 15 * time.Second
	// lastReplyTimeout lets a DELETE that is under way at shutdown get its reply, and so its log line.
	lastReplyTimeout = 1500 * time.Millisecond
)

// sendDelete is the daemon's only DELETE. Its preconditions let it apply only to the very version that object was made from.
func (c *Collector) sendDelete(ctx context.Context, api informers.Resource, object *slim.Object,
	propagation metav1.DeletionPropagation) error {
	request, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastReplyTimeout, cancel) })()
	return c.client.Delete(request, refTo(api, object), object.UID(), object.ResourceVersion(), propagation)
}

func refTo(api informers.Resource, object *slim.Object) informers.Ref {
	return informers.Ref{Resource: api, Namespace: object.Namespace(), Name: object.Name()}
}
