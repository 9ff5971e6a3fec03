package pacer

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/informers"
)

// probeName is in the chart's Role.
const probeName = "ttlgc-probe"

// ProbeWithLease is a Probe. It creates a Lease whose owner does not exist, and waits until the garbage collector
// has removed it, which that does in its turn.
func ProbeWithLease(ctx context.Context, client *informers.Client, namespace string) error {
	leases := informers.Leases()
	lease := metav1.TypeMeta{APIVersion: leases.GroupVersion().String(), Kind: leases.Kind}
	absentOwner := metav1.OwnerReference{APIVersion: lease.APIVersion, Kind: lease.Kind, Name: probeName + "-owner", UID: uuid.NewUUID()}
	body, err := json.Marshal(coordinationv1.Lease{
		TypeMeta: lease, ObjectMeta: metav1.ObjectMeta{Name: probeName, OwnerReferences: []metav1.OwnerReference{absentOwner}},
	})
	if err != nil {
		return err
	}
	creating, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	err = client.Send(creating, client.Request(http.MethodPost, leases, namespace).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	if err != nil && !apierrors.IsAlreadyExists(err) { // One that an earlier process left serves as well.
		return err
	}
	// It is polled, since a watch can go silent. The pauses add a twentieth to the result.
	for started := time.Now(); timers.Sleep(ctx, min(time.Second, 15*time.Millisecond+time.Since(started)/20)); {
		if _, _, err := client.Get(ctx, leases, namespace, probeName); err != nil {
			return apierr.IgnoreGone(err)
		}
	}
	return ctx.Err()
}
