package main

import (
	"context"
	"net/http"
	"os"
	"reflect"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/informers"
)

const (
	leaseName = "ttlgc"
	// A standby looks every 1 to 2.2 retry periods, so it takes over within 12 + 2 * 2.2 s of a crash.
	leaseDuration = 12 * time.Second
	retryPeriod   = time.Second
	standbyJitter = 1.2
	// A leader that cannot renew the Lease stands down after renewDeadline, or at most one retry period later.
	renewDeadline  = 8 * time.Second
	attemptTimeout = renewDeadline / 2 // One hung request must not cost the Lease.
	resignTimeout  = 2 * time.Second
)

// election decides which replica deletes. It gives no fencing and needs none:
// the preconditions of a DELETE make a second leader harmless.
//
// It keeps the Lease as client-go's package leaderelection would. That package links the client of every API group,
// which takes more memory than all the rest of an idle daemon's code.
type election struct {
	client              *informers.Client
	namespace, identity string
	log                 *zap.Logger

	lease     coordinationv1.Lease // It is as last read or written.
	changedAt time.Time            // The Lease runs out by this replica's clock, since the holder's may differ.
}

func newElection(client *informers.Client, namespace string, log *zap.Logger) *election {
	host, _ := os.Hostname() // The name only helps people who read the Lease.
	return &election{client: client, namespace: namespace, identity: host + "_" + string(uuid.NewUUID()), log: log}
}

// campaign competes for the Lease until ctx ends, and again each time it loses it.
func (e *election) campaign(ctx context.Context, setLeader func(bool)) {
	for e.acquire(ctx) {
		setLeader(true)
		e.log.Info("leading")
		err := e.keep(ctx)
		if ctx.Err() != nil {
			return
		}
		setLeader(false)
		e.log.Warn("lost the Lease; standing by", zap.Error(err), zap.String("holder", e.holder()))
	}
}

// acquire returns false if ctx ends first.
func (e *election) acquire(ctx context.Context) bool {
	var logged time.Time
	for {
		held, err := e.attempt(ctx)
		if ctx.Err() != nil {
			return false
		}
		if held {
			return true
		}
		lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if err != nil && !lostRace && time.Since(logged) > time.Minute {
			logged = time.Now()
			e.log.Error("cannot take the Lease, so this replica deletes nothing", zap.String("namespace", e.namespace), zap.Error(err))
		}
		pause(ctx, wait.Jitter(retryPeriod, standbyJitter))
	}
}

// keep renews the Lease for as long as it can. It returns nil if another replica has taken it.
func (e *election) keep(ctx context.Context) error {
	for deadline := time.Now().Add(renewDeadline); ; {
		pause(ctx, retryPeriod)
		started := time.Now()
		term, cancel := context.WithDeadline(ctx, deadline)
		held, err := e.attempt(term)
		over := term.Err() != nil
		cancel()
		switch {
		case held:
			deadline = started.Add(renewDeadline)
		case err == nil || over:
			return err
		}
	}
}

// attempt takes or renews the Lease. It returns neither true nor an error while another replica holds it.
func (e *election) attempt(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	// A write carries the resourceVersion that was last seen, so a holder need not read first.
	if e.holder() == e.identity && e.exchange(ctx, http.MethodPut, e.claimed()) == nil {
		return e.holder() == e.identity, nil
	}
	err = e.exchange(ctx, http.MethodGet, nil)
	lasts := time.Duration(ptr.Deref(e.lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	switch {
	case apierrors.IsNotFound(err):
		e.lease = coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}}
		err = e.exchange(ctx, http.MethodPost, e.claimed())
	case err == nil && (e.holder() == "" || e.holder() == e.identity || time.Since(e.changedAt) >= lasts):
		err = e.exchange(ctx, http.MethodPut, e.claimed())
	}
	return err == nil && e.holder() == e.identity, err
}

func (e *election) holder() string { return ptr.Deref(e.lease.Spec.HolderIdentity, "") }

// claimed returns the Lease as it is to be once this replica has taken or renewed it.
func (e *election) claimed() *coordinationv1.Lease {
	lease, now := e.lease, metav1.NowMicro()
	if e.holder() != e.identity {
		lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &e.identity, &now
		lease.Spec.LeaseTransitions = new(int32(0))
		if lease.ResourceVersion != "" { // Only a Lease that is being created may look like a new install's, and an emptied one may not.
			*lease.Spec.LeaseTransitions = ptr.Deref(e.lease.Spec.LeaseTransitions, 0) + 1
		}
	}
	lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds = &now, new(int32(leaseDuration/time.Second))
	return &lease
}

// exchange makes one request about the Lease, and remembers the reply.
func (e *election) exchange(ctx context.Context, verb string, lease any) error {
	request := e.client.Request(verb, informers.Leases(), e.namespace)
	if verb != http.MethodPost {
		request.Name(leaseName)
	}
	var reply coordinationv1.Lease
	if err := informers.Exchange(ctx, request, lease, &reply); err != nil {
		return err
	}
	if !reflect.DeepEqual(reply.Spec, e.lease.Spec) {
		e.changedAt = time.Now()
	}
	e.lease = reply
	return nil
}

// resign hands the Lease over at once. It must be called only after campaign has returned and the last worker has stopped.
func (e *election) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	err := e.exchange(ctx, http.MethodGet, nil)
	if err == nil && e.holder() == e.identity {
		e.lease.Spec.HolderIdentity = new("")
		err = e.exchange(ctx, http.MethodPut, e.lease) // A successor's Lease is safe, because of the resourceVersion.
	}
	if err != nil {
		e.log.Warn("cannot release the Lease; a standby takes over when it expires", zap.Error(err))
	}
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
