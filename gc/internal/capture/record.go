package capture

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/informers"
)

// The saver calls the exported methods below.

// Load reads which parts earlier leaders have left, once in each term. No record may be put together before it succeeds.
func (c *Capturer) Load(ctx context.Context) error { return c.parts.load(ctx) }

// Reading says for how long the oldest read of a run's logs has been going on, and whether any is.
func (c *Capturer) Reading(uid types.UID) (longest time.Duration, reading bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runs[uid]; r != nil {
		for m := range r.members {
			if since := m.readingSince(); !since.IsZero() {
				longest, reading = max(longest, time.Since(since)), true
			}
		}
	}
	return longest, reading
}

// Has reports whether anything has been captured for a run that its record may lack.
func (c *Capturer) Has(uid types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runs[uid]; r != nil {
		for m := range r.members {
			if m.written < m.version {
				return true
			}
		}
	}
	return len(c.parts.of(uid)) > 0
}

// Receipt says what a draft was given.
type Receipt struct {
	run      types.UID
	versions map[*member]int
	parts    []archive.Part
}

// AddTo gives a draft all that was captured for its run, from memory and from the store.
func (c *Capturer) AddTo(ctx context.Context, draft *archive.Draft, uid types.UID) (Receipt, error) {
	var held []*holding
	c.mu.Lock()
	r, receipt := c.runs[uid], Receipt{uid, map[*member]int{}, c.parts.of(uid)}
	if r != nil {
		for m := range r.members {
			held, receipt.versions[m] = append(held, m.hold()), m.version
		}
	}
	c.mu.Unlock()
	err := c.Store.AddParts(ctx, draft, receipt.parts)
	for _, h := range held {
		var raw informers.Raw
		if err == nil && (h.gone || !draft.Has(string(h.ref.UID))) {
			raw, err = h.raw()
		}
		if err == nil {
			err = h.addTo(draft, raw)
		}
		h.close()
	}
	if r != nil {
		r.secrets.Lock()
		defer r.secrets.Unlock()
		if r.secrets.ofMembers != nil {
			draft.Masker().LearnFrom(r.secrets.ofMembers)
		}
	}
	return receipt, err
}

// Outdates reports whether more has been captured since a draft was given its share.
func (c *Capturer) Outdates(receipt Receipt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runs[receipt.run]; r != nil {
		for m := range r.members {
			if m.version > receipt.versions[m] {
				return true
			}
		}
	}
	return false
}

// Recorded frees what a record now has, and removes its parts.
func (c *Capturer) Recorded(receipt Receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m, version := range receipt.versions {
		c.markWritten(m, version)
	}
	c.parts.remove(receipt.parts)
	r := c.runs[receipt.run]
	if r == nil {
		return
	}
	for m := range r.members {
		if _, inHand := c.inHand[m]; inHand {
			return // The next revision must still find out which logs have been tried.
		}
	}
	for m := range r.members {
		if m.closed || m.object == nil {
			c.drop(m)
		}
		for _, a := range m.attempts {
			a.snapshot, a.snapped = false, false
		}
	}
}

// LivePod is one that the cluster still has.
type LivePod struct {
	tracker.Reference
	Attempts []archive.Container
}

// AddLogs reads the logs that a draft lacks from the kubelets, one at a time, each after a call of pace. It waits for no slow Node:
// such a Pod is captured meanwhile, as Reading then shows. It reports false if a Pod found no room for that.
func (c *Capturer) AddLogs(ctx context.Context, draft *archive.Draft, run tracker.Run, pods []LivePod, pace func() error) (bool, error) {
	hasWaited, all := false, true
	for _, pod := range pods {
		for _, attempt := range pod.Attempts {
			if !draft.WantsLog(attempt) || c.isSeenTo(pod.UID, attempt) {
				continue
			}
			if node := c.logs.nodes.state(attempt.Node); node.quick && node.failingSince.IsZero() || !node.quick && !node.slow && !hasWaited {
				if err := pace(); err != nil {
					return false, err
				}
				if c.readQuickly(ctx, draft, pod.Namespace, attempt) {
					continue
				}
				hasWaited = true
			}
			obj, err := c.Cluster.GetWhole(ctx, pod.API, pod.Namespace, pod.Name)
			if err == nil && obj.GetUID() == pod.UID {
				all = c.adopt(run, pod.Reference, obj) && all
			} else if informers.IgnoreGone(err) != nil {
				return false, err
			}
			draft.AddAttempt(withLog(attempt, archive.Log{State: archive.Unavailable, Why: notFetched(nil)}), nil)
		}
	}
	return all, nil
}

func withLog(attempt archive.Container, log archive.Log) archive.Container {
	attempt.Log = log
	return attempt
}

// isSeenTo is true for an attempt that is being read, or that was read or given up for this record's sake.
func (c *Capturer) isSeenTo(pod types.UID, status archive.Container) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.members[pod]; m != nil {
		for _, a := range m.attempts {
			if a.status.Name == status.Name && a.status.Attempt == status.Attempt {
				return !a.readingSince.IsZero() || a.snapshot && (a.settled || a.snapped && status.IsRunning()) ||
					a.settled && (a.log.State == archive.Unavailable || a.log.Open)
			}
		}
	}
	return false
}

func (c *Capturer) readQuickly(ctx context.Context, draft *archive.Draft, namespace string, attempt archive.Container) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, quickRead)
	defer cancel()
	c.logs.nodes.timed(attempt.Node, func() error {
		got, err := c.logs.read(ctx, logRequest{namespace: namespace, attempt: attempt, limit: draft.LogBytes()})
		defer got.tail.Close()
		if done = err == nil && ctx.Err() == nil; done {
			draft.AddAttempt(withLog(attempt, got.log), got.tail)
		}
		return err
	})
	return done
}

// adopt has a Pod's logs read with all patience, also those of the containers that still run. It reports whether there was room.
func (c *Capturer) adopt(known tracker.Run, ref tracker.Reference, obj *unstructured.Unstructured) bool {
	raw := informers.Raw{Resource: ref.API}
	raw.Data, _ = json.Marshal(obj.Object)
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.members[ref.UID]
	if m == nil {
		m = c.addMember(ref)
		m.Finished, m.terminating = !informers.IsUnfinishedPod(obj), obj.GetDeletionTimestamp() != nil
	}
	if m.run == nil {
		c.join(m, c.runFor(known))
	}
	if m.object == nil { // Otherwise the watch keeps it up to date.
		c.apply(m, raw)
	}
	for _, a := range m.attempts {
		if !a.snapshot && a.readingSince.IsZero() && a.served {
			a.settled = false
		}
		a.snapshot = true
	}
	c.apply(m, informers.Raw{})
	_, inHand := c.inHand[m]
	return inHand
}

// AddOrders takes the order of each unsaved run of a namespace by its UID, and adds the descendants that only the Capturer knows.
// The runs that have departed get the order 0.
func (c *Capturer) AddOrders(namespace string, orders map[types.UID]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.runs {
		if r.Identity.Namespace != namespace {
			continue
		}
		for _, uid := range r.aliases {
			orders[uid] = 0
		}
		if order, unsaved := orders[r.UID()]; unsaved {
			for m := range r.members {
				orders[m.UID] = order
			}
		}
	}
	c.parts.addOrders(orders)
}
