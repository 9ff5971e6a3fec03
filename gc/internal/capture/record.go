package capture

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
)

// The saver calls the exported methods below.

// Load reads which parts earlier leaders have left, once in each term. No record may be put together before it succeeds.
func (c *Capturer) Load(ctx context.Context) error { return c.parts.load(ctx) }

// Reading says for how long the oldest read of a run's logs has been going on, and whether any is.
func (c *Capturer) Reading(uid types.UID) (longest time.Duration, reading bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m := range c.membersOf(uid) {
		if since := m.readingSince(); !since.IsZero() {
			longest, reading = max(longest, time.Since(since)), true
		}
	}
	return longest, reading
}

// Struggles reports whether one of those reads has failed, is on a slow Node, or follows a container. The others only wait for their turn.
func (c *Capturer) Struggles(uid types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m := range c.membersOf(uid) {
		for _, a := range m.attempts {
			if !a.readingSince.IsZero() && (a.failure != nil || a.status.IsRunning() || c.logs.nodes.state(a.status.Node).slow) {
				return true
			}
		}
	}
	return false
}

// Has reports whether anything has been captured for a run that its record may lack.
func (c *Capturer) Has(uid types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m := range c.membersOf(uid) {
		if m.written < m.version {
			return true
		}
	}
	return c.parts.has(uid)
}

// Receipt says what a draft was given.
type Receipt struct {
	run      types.UID
	versions map[*member]int
	parts    []archive.Part
}

// AddTo gives a draft all that was captured for its run, from memory and from the store.
func (c *Capturer) AddTo(ctx context.Context, d *draft.Draft, uid types.UID) (Receipt, error) {
	var held []*holding
	var secrets *secrets
	c.mu.Lock()
	receipt := Receipt{uid, map[*member]int{}, c.parts.of(uid)}
	if r := c.runs[uid]; r != nil {
		secrets = r.secrets
		for m := range r.members {
			held, receipt.versions[m] = append(held, m.hold()), m.version
		}
	}
	c.mu.Unlock()
	err := c.Store.AddParts(ctx, d, receipt.parts)
	for _, h := range held { // The draft can share its room fairly only once it knows of all attempts.
		if err == nil {
			err = h.addState(d, h.gone || !d.Has(string(h.ref.UID)))
		}
	}
	for _, h := range held {
		if err == nil {
			h.addLogs(d, false)
		}
		h.close()
	}
	if secrets != nil {
		secrets.teach(d.Masker())
	}
	return receipt, err
}

// Outdates reports whether more has been captured since a draft was given its share.
func (c *Capturer) Outdates(receipt Receipt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m := range c.membersOf(receipt.run) {
		if m.version > receipt.versions[m] {
			return true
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
	c.parts.remove(receipt.parts...)
	r := c.runs[receipt.run]
	if r == nil {
		return
	}
	for m := range r.members {
		if c.isInHand(m) {
			return // The next revision must still find out which logs have been tried.
		}
	}
	if !c.parts.has(receipt.run) {
		r.secrets = nil
	}
	for m := range r.members {
		if m.closed || m.object == nil {
			c.drop(m)
		}
		for _, a := range m.attempts {
			a.snapshot, a.snapped = false, false
		}
	}
	c.dropIfEmpty(r)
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
