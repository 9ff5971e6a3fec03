package gc

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/fresh"
	"github.com/ttlgc/ttlgc/gc/internal/task"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Patches have their own queue and workers: they race another controller's timer,
// and must not wait behind a backlog of deletes.
const patchWorkers = 64

func (c *Collector) runPatches(ctx context.Context) {
	queue, workers := c.tracker.Patches, task.NewWorkers(patchWorkers)
	defer workers.Wait()
	defer context.AfterFunc(ctx, queue.ShutDown)()
	for claim := queue.Next(); claim != nil; claim = queue.Next() {
		workers.Start(claim, func() tracker.Result { return c.applyPatch(ctx, claim) })
	}
}

// applyPatch makes the edit that an object's verdict asks for, if a fresh copy agrees with the tracker.
func (c *Collector) applyPatch(ctx context.Context, claim *tracker.Claim) tracker.Result {
	done, notDone := "moved the native TTL", "cannot move the native TTL; will retry"
	unmoved := "park spec.ttlSecondsAfterFinished, so that field still applies"
	switch claim.Edit {
	case verdict.Detach, verdict.Attach:
		done, notDone = "moved the owner reference", "cannot move the owner reference; will retry"
		unmoved = "detach it from its CronJob, so the history limit still applies"
	case verdict.EndHold:
		done, notDone = "removed an ended hold-until", "cannot remove an ended hold-until; will retry"
	case verdict.Park, verdict.Restore:
	}
	if !c.saver.RecordExists(ctx, claim) { // The edit would let Kubernetes delete it without one.
		claim.RecordMissing()
		return tracker.Result{}
	}
	readFresh := c.reader.ForProtecting
	if !claim.Edit.Protects() { // The edit lets Kubernetes delete, so it needs all that a delete does.
		readFresh = c.reader.ForDelete
	}
	read, err := readFresh(ctx, claim)
	if err != nil {
		return c.failures.Retry(ctx, claim, notDone, err)
	}
	if read.OthersChanged {
		return tracker.Result{Retry: true}
	}
	tracked, _ := claim.Confirm(read.Object)
	if !tracked.Wanted || tracked.Edit != claim.Edit {
		return tracker.Result{}
	}
	edit, now := claim.Edit, read.Now(c.options.Clock.Now()) // A hold must have ended by both clocks.
	if read.Object == nil || read.Object.UID() != claim.Object.UID() || read.Object.Scheduler() != claim.Object.Scheduler() ||
		tracked.Verdict(read.Object, read.Namespace, now).Edit != edit {
		return tracker.Result{Retry: true}
	}
	switch err := c.sendEdit(ctx, claim.API, read, edit); {
	case err == nil:
	case apierrors.IsConflict(err), informers.IsGone(err):
		return tracker.Result{Retry: true}
	case edit.Protects() && apierr.IsRefusal(err):
		claim.Warn(marks.Warning{Reason: verdict.OverrideIneffective, Message: fmt.Sprintf("ttlgc cannot %s: %v", unmoved, err)})
		fallthrough
	default:
		return c.failures.Retry(ctx, claim, notDone, err)
	}
	claim.Patched(read.Object)
	c.log.Info(done, tracker.ObjectFields(read.Object, zap.String("action", string(edit)))...)
	if edit == verdict.Restore {
		c.disownSpec(ctx, claim.API, read.Object)
	}
	return tracker.Result{}
}

func (c *Collector) sendEdit(ctx context.Context, api informers.Resource, read fresh.Reading, edit verdict.Edit) error {
	body, err := edit.MergePatch(read.Object, read.Decoded)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.client.Patch(ctx, refTo(api, read.Object), types.MergePatchType, body)
}

// disownSpec gives up the restored field, or a server-side apply of another value would conflict with ttlgc.
// A failure costs no more than that conflict.
func (c *Collector) disownSpec(ctx context.Context, api informers.Resource, object *slim.Object) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := c.client.Disown(ctx, refTo(api, object), "spec"); err != nil {
		c.log.Debug("ttlgc still manages the restored field", tracker.ObjectFields(object, zap.Error(err))...)
	}
}
