package gc

import (
	"context"
	"fmt"
	"net/http"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/policy"
)

// Patches have their own queue and workers: they race another controller's timer,
// and must not wait behind a backlog of deletes.
const patchWorkers = 4

// patch parks or restores an object's native TTL.
func (c *Collector) patch(ctx context.Context, e *entry) {
	t := c.tracker
	a := t.claim(e, patchTask)
	if a == nil {
		return
	}
	fresh, err := c.read(ctx, a)
	if err != nil {
		c.notPatched(ctx, a, "", err)
		return
	}
	edit := t.confirmPatch(a, fresh)
	if edit == "" {
		return
	}
	if err := c.sendPatch(ctx, a, fresh.record, edit); err != nil {
		c.notPatched(ctx, a, edit, err)
		return
	}
	c.log.Info("moved the native TTL", objectFields(fresh.record, zap.String("action", string(edit)))...)
}

// confirmPatch takes the lock, and returns the edit if the fresh copy and the tracked one agree on it.
func (t *tracker) confirmPatch(a *attempt, fresh reading) policy.NativePatch {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := a.entry
	if !a.feed.current() {
		return ""
	}
	if t.absorb(a, fresh.record); e.gone {
		return ""
	}
	now := t.clock.Now()
	tracked := t.verdict(e, now)
	if t.taskFor(e, &tracked) != patchTask {
		return ""
	}
	// Restoring lets Kubernetes delete, so a hold must have ended by both clocks.
	if fresh.record == nil || fresh.record.UID != e.record.UID ||
		t.config.Decide(fresh.record, fresh.namespace, false, fresh.now(now)).Patch != tracked.Patch {
		t.retry(e, 0)
		return ""
	}
	return tracked.Patch
}

func (c *Collector) sendPatch(ctx context.Context, a *attempt, record *policy.Record, edit policy.NativePatch) error {
	body, err := edit.MergePatch(record)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	client := c.options.Client
	return client.Send(ctx, client.Request(http.MethodPatch, a.api, record.Namespace()).Name(record.Name).
		Param("fieldManager", policy.FieldManager).SetHeader("Content-Type", string(types.MergePatchType)).Body(body))
}

func (c *Collector) notPatched(ctx context.Context, a *attempt, edit policy.NativePatch, err error) {
	t := c.tracker
	if ctx.Err() != nil {
		return
	}
	if apierrors.IsConflict(err) || isGone(err) {
		t.locked(func() { t.retry(a.entry, 0) })
		return
	}
	t.locked(func() {
		a.entry.noted().patchFailed = true
		if edit == policy.Park && isRefusal(err) {
			t.warn(a.entry, policy.Warning{
				Reason:  policy.OverrideIneffective,
				Message: fmt.Sprintf("ttlgc cannot park spec.ttlSecondsAfterFinished, so that field still applies: %v", err),
			})
		}
	})
	c.backOff(a, "cannot move the native TTL; will retry", err)
}
