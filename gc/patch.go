package gc

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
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
	queue, workers := c.tracker.Patches(), semaphore.NewWeighted(patchWorkers)
	defer context.AfterFunc(ctx, queue.ShutDown)()
	for claim := queue.Next(); claim != nil; claim = queue.Next() {
		c.startWorker(ctx, workers, claim, func() tracker.Result { return c.applyPatch(ctx, claim) })
	}
}

// applyPatch makes the edit that an object's verdict asks for, if a fresh copy agrees with the tracker.
func (c *Collector) applyPatch(ctx context.Context, claim *tracker.Claim) tracker.Result {
	done, notDone := "moved the native TTL", "cannot move the native TTL; will retry"
	unmoved := "park spec.ttlSecondsAfterFinished, so that field still applies"
	switch claim.Patch {
	case verdict.Detach, verdict.Attach:
		done, notDone = "moved the owner reference", "cannot move the owner reference; will retry"
		unmoved = "detach it from its CronJob, so the history limit still applies"
	case verdict.EndHold:
		done, notDone = "removed an ended hold-until", "cannot remove an ended hold-until; will retry"
	case verdict.Park, verdict.Restore:
	}
	read := c.readFresh
	if !claim.Patch.Protects() { // it lets Kubernetes delete, so it needs all that a delete does
		read = c.readForDelete
	}
	fresh, err := read(ctx, claim)
	if err != nil {
		return c.failed(ctx, claim, notDone, err)
	}
	if fresh.othersChanged {
		return tracker.Result{Retry: true}
	}
	tracked, _ := claim.Confirm(fresh.record)
	if !tracked.Wanted || tracked.Patch != claim.Patch {
		return tracker.Result{}
	}
	edit, now := claim.Patch, fresh.now(c.options.Clock.Now()) // a hold must have ended by both clocks
	if fresh.record == nil || fresh.record.UID != claim.Record.UID || fresh.record.Scheduler() != claim.Record.Scheduler() ||
		tracked.Judge(fresh.record, fresh.namespace, now).Verdict().Edit != edit {
		return tracker.Result{Retry: true}
	}
	switch err := c.sendEdit(ctx, claim.API, fresh.record, edit); {
	case err == nil:
	case apierrors.IsConflict(err), apierr.IsGone(err):
		return tracker.Result{Retry: true}
	case edit.Protects() && apierr.IsRefusal(err):
		claim.Warn(marks.Warning{Reason: verdict.OverrideIneffective, Message: fmt.Sprintf("ttlgc cannot %s: %v", unmoved, err)})
		fallthrough
	default:
		return c.failed(ctx, claim, notDone, err)
	}
	claim.Patched(edit, fresh.record)
	c.log.Info(done, tracker.ObjectFields(fresh.record, zap.String("action", string(edit)))...)
	if edit == verdict.Restore {
		c.disownNativeTTL(ctx, claim.API, fresh.record)
	}
	return tracker.Result{}
}

func (c *Collector) sendEdit(ctx context.Context, api informers.Resource, record *slim.Object, edit verdict.Edit) error {
	format, body, err := edit.Body(record)
	if err != nil {
		return err
	}
	return c.sendPatch(ctx, api, record, format, body)
}

// disownNativeTTL takes the restored field out of ttlgc's entry in managedFields, or a server-side
// apply of another value would conflict with ttlgc. It takes a second request, since a write
// always makes its author the owner. A failure costs no more than that conflict.
func (c *Collector) disownNativeTTL(ctx context.Context, api informers.Resource, record *slim.Object) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj, _, err := c.client.Get(ctx, api, record.Namespace(), record.Name)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(obj.GetManagedFields(), ownsNativeTTL)
		if index < 0 {
			return nil
		}
		return c.sendPatch(ctx, api, record, types.JSONPatchType, fmt.Appendf(nil,
			`[{"op": "replace", "path": "/metadata/resourceVersion", "value": %q},
			  {"op": "remove", "path": "/metadata/managedFields/%d/fieldsV1/f:spec"}]`, obj.GetResourceVersion(), index))
	})
	if err != nil {
		c.log.Debug("ttlgc still manages the restored field", tracker.ObjectFields(record, zap.Error(err))...)
	}
}

func ownsNativeTTL(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == marks.FieldManager && entry.Operation == metav1.ManagedFieldsOperationUpdate &&
		marks.Manages(entry, "ttlSecondsAfterFinished")
}
