package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/informers"
)

// These tests check the election's timing on their own clock. TestTwoReplicas in the e2e module has a real API server.

// leaseStore keeps one Lease, and refuses a write that is not based on its present version.
type leaseStore struct {
	mu      sync.Mutex
	lease   coordinationv1.Lease
	version int
}

func respond(code int, body []byte) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(bytes.NewReader(body))}
}

func (s *leaseStore) serve(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method != http.MethodPost && s.lease.Name == "" {
		return respond(http.StatusNotFound, nil), nil
	}
	if r.Method != http.MethodGet {
		var sent coordinationv1.Lease
		if err := json.NewDecoder(r.Body).Decode(&sent); err != nil || sent.ResourceVersion != s.lease.ResourceVersion {
			return respond(http.StatusConflict, nil), nil
		}
		s.version++
		sent.TypeMeta, sent.ResourceVersion = metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}, strconv.Itoa(s.version)
		s.lease = sent
	}
	body, err := json.Marshal(s.lease)
	return respond(http.StatusOK, body), err
}

func (s *leaseStore) edit(change func(*coordinationv1.Lease)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	change(&s.lease)
}

type fault func(*http.Request) (*http.Response, error)

type replica struct {
	*election
	store   *leaseStore
	fault   atomic.Pointer[fault]
	leading atomic.Bool
	terms   atomic.Int32
	stop    func()
}

func (r *replica) RoundTrip(request *http.Request) (*http.Response, error) {
	if broken := r.fault.Load(); broken != nil {
		return (*broken)(request)
	}
	return r.store.serve(request)
}

func (s *leaseStore) join(t *testing.T) *replica {
	t.Helper()
	r := &replica{store: s}
	client, err := informers.NewClient(&rest.Config{Host: "http://api.invalid", Transport: r})
	expect.NoError(t, err)
	r.election = newElection(client, "home", zap.NewNop())
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		r.campaign(ctx, func(leads bool) {
			if r.leading.Store(leads); leads {
				r.terms.Add(1)
			}
		})
	})
	r.stop = func() {
		cancel()
		running.Wait()
	}
	synctest.Wait()
	return r
}

// await returns how long it took until the replica led, or stood by.
func (r *replica) await(t *testing.T, leading bool) time.Duration {
	t.Helper()
	started := time.Now()
	for r.leading.Load() != leading {
		if time.Sleep(10 * time.Millisecond); time.Since(started) > time.Minute {
			t.Fatalf("leading is still %t", !leading)
		}
	}
	return time.Since(started)
}

func withTwoReplicas(t *testing.T, steps func(t *testing.T, store *leaseStore, leader, standby *replica)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store := &leaseStore{}
		leader, standby := store.join(t), store.join(t)
		time.Sleep(time.Minute + retryPeriod/2)
		if leader.terms.Load() != 1 || !leader.leading.Load() || standby.terms.Load() != 0 {
			t.Fatalf("the first replica led %d times, and the second %d", leader.terms.Load(), standby.terms.Load())
		}
		steps(t, store, leader, standby)
	})
}

func hang(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestALeaderThatIsCutOffStandsDownBeforeTheStandbyLeads(t *testing.T) {
	replying := func(code int, body string) fault {
		return func(*http.Request) (*http.Response, error) { return respond(code, []byte(body)), nil }
	}
	for name, broken := range map[string]fault{
		"no reply": hang, "errors": replying(http.StatusInternalServerError, ""), "a login page": replying(http.StatusOK, "<html>"),
		"a made-up success": replying(http.StatusOK, `{"apiVersion": "v1", "kind": "Status", "status": "Success"}`),
	} {
		t.Run(name, func(t *testing.T) {
			withTwoReplicas(t, func(t *testing.T, _ *leaseStore, leader, standby *replica) {
				leader.fault.Store(&broken)
				down := leader.await(t, false)
				up := down + standby.await(t, true)
				if down > renewDeadline+retryPeriod || up < leaseDuration-retryPeriod || up > 17*time.Second {
					t.Errorf("the leader stood down after %s, and the standby led after %s", down, up)
				}
				leader.fault.Store(nil)
				standby.stop()
				leader.await(t, true)
			})
		})
	}
}

func TestAShortFaultOrAnEditCostsNoTerm(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, store *leaseStore, leader, standby *replica) {
		leader.fault.Store(new(fault(hang)))
		time.Sleep(2 * retryPeriod)
		leader.fault.Store(nil)
		time.Sleep(time.Minute)
		store.edit(func(lease *coordinationv1.Lease) { lease.Labels = map[string]string{"by": "hand"} })
		time.Sleep(time.Minute)
		store.edit(func(lease *coordinationv1.Lease) {
			if got := fmt.Sprint(leader.terms.Load(), standby.terms.Load(), lease.Labels); got != "1 0 map[by:hand]" {
				t.Errorf("the terms and the labels are %s", got)
			}
		})
	})
}

func TestOnlyTheHolderReleasesTheLease(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, store *leaseStore, leader, standby *replica) {
		third := store.join(t)
		third.stop()
		third.resign()
		store.edit(func(lease *coordinationv1.Lease) { expect.Equal(t, leader.identity, *lease.Spec.HolderIdentity) })
		leader.stop()
		leader.resign()
		if took := standby.await(t, true); took > 3*time.Second {
			t.Errorf("the standby led after %s", took)
		}
		store.edit(func(lease *coordinationv1.Lease) { expect.Equal(t, int32(1), *lease.Spec.LeaseTransitions) })
	})
}

func TestALeaseThatIsTakenOrDeletedByHand(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, store *leaseStore, leader, standby *replica) {
		standby.stop()
		store.edit(func(lease *coordinationv1.Lease) {
			// The other's clock is an hour behind, which must not make its Lease look expired.
			lease.Spec.HolderIdentity, lease.Spec.RenewTime = new("other"), &metav1.MicroTime{Time: time.Now().Add(-time.Hour)}
		})
		if down, up := leader.await(t, false), leader.await(t, true); down > retryPeriod || up < leaseDuration-retryPeriod {
			t.Errorf("the leader stood down after %s, and led again %s later", down, up)
		}
		store.edit(func(lease *coordinationv1.Lease) { *lease = coordinationv1.Lease{} })
		time.Sleep(2 * retryPeriod)
		store.edit(func(lease *coordinationv1.Lease) { expect.Equal(t, leader.identity, *lease.Spec.HolderIdentity) })
	})
}

// A Lease without transitions marks a new install, which need not wait out the grace of a lost status.
func TestOnlyALeaseThatWasJustCreatedHasNoTransitions(t *testing.T) {
	withTwoReplicas(t, func(t *testing.T, store *leaseStore, leader, standby *replica) {
		standby.stop()
		leader.stop()
		store.edit(func(lease *coordinationv1.Lease) {
			expect.Equal(t, int32(0), *lease.Spec.LeaseTransitions)
			lease.Spec = coordinationv1.LeaseSpec{}
		})
		store.join(t).await(t, true)
		store.edit(func(lease *coordinationv1.Lease) { expect.Equal(t, int32(1), *lease.Spec.LeaseTransitions) })
	})
}
