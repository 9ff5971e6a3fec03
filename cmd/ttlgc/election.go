package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	leaseName = "ttlgc"
	// A standby looks every 1 to 2.2 retry periods, so it takes over within 12 + 2 * 2.2 s of a crash.
	leaseDuration = 12 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = time.Second
	resignTimeout = 2 * time.Second
)

// election decides which replica deletes. It gives no fencing and needs none:
// the preconditions of a DELETE make a second leader harmless.
type election struct {
	lock *resourcelock.LeaseLock
	log  *zap.Logger
}

func newElection(connection *rest.Config, namespace string, log *zap.Logger) (*election, error) {
	connection = rest.CopyConfig(connection)
	connection.Timeout = renewDeadline / 2 // One hung request must not cost the Lease.
	client, err := coordinationv1.NewForConfig(connection)
	if err != nil {
		return nil, fmt.Errorf("building the Lease client: %w", err)
	}
	host, _ := os.Hostname() // The name only helps people who read the Lease.
	return &election{log: log, lock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: leaseName},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, nil
}

// campaign competes for the Lease until ctx ends, and again each time it loses it.
func (e *election) campaign(ctx context.Context, setLeader func(bool)) {
	var mu sync.Mutex // OnStartedLeading has its own goroutine, and can run after the term is over.
	for ctx.Err() == nil {
		leading := false
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) {
					mu.Lock()
					defer mu.Unlock()
					leading = term.Err() == nil
					if leading {
						setLeader(true)
						e.log.Info("leading")
					}
				},
				OnStoppedLeading: func() {
					mu.Lock()
					defer mu.Unlock()
					if leading && ctx.Err() == nil {
						setLeader(false)
						e.log.Warn("lost the Lease; standing by")
					}
				},
			},
		})
	}
}

// resign hands the Lease over at once. client-go's ReleaseOnCancel would do so before the
// workers have stopped, and can blank a successor's Lease after a failed renewal.
func (e *election) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	record, _, err := e.lock.Get(ctx)
	if err == nil && record.HolderIdentity == e.lock.Identity() {
		record.HolderIdentity = ""
		err = e.lock.Update(ctx, *record) // The update carries the resourceVersion that was just read.
	}
	if err != nil {
		e.log.Warn("cannot release the Lease; a standby takes over when it expires", zap.Error(err))
	}
}
