package pacer

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// probeName is in the chart's Role.
	probeName     = "ttlgc-probe"
	createTimeout = 15 * time.Second
)

// ProbeWithLease is a Probe. It creates a Lease whose owner does not exist, and waits until the garbage collector
// has removed it, which that does in its turn.
func ProbeWithLease(ctx context.Context, client *informers.Client, namespace string) error {
	leases := informers.Leases()
	lease := metav1.TypeMeta{APIVersion: leases.GroupVersion().String(), Kind: leases.Kind}
	absentOwner := metav1.OwnerReference{APIVersion: lease.APIVersion, Kind: lease.Kind, Name: probeName + "-owner", UID: uuid.NewUUID()}
	probe := coordinationv1.Lease{
		TypeMeta: lease, ObjectMeta: metav1.ObjectMeta{Name: probeName, OwnerReferences: []metav1.OwnerReference{absentOwner}},
	}
	creating, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	err := client.Create(creating, leases, namespace, probe)
	if err != nil && !apierrors.IsAlreadyExists(err) { // One that an earlier process left serves as well.
		return err
	}
	// It is polled, since a watch can go silent. The pauses add a twentieth to the result.
	for started := time.Now(); timers.Sleep(ctx, min(time.Second, 15*time.Millisecond+time.Since(started)/20)); {
		if _, _, err := client.Get(ctx, leases, namespace, probeName); err != nil {
			return informers.IgnoreGone(err)
		}
	}
	return ctx.Err()
}
