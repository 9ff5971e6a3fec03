package tracker

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Save is what a claim knows of its object's record. A claim to delete has only Identity and Found.
type Save struct {
	Identity archive.Identity
	Order    int64
	// SettledAt is from when a list of the namespace's Events and Pods holds all that concerns this run.
	SettledAt time.Time
	// FailingFor is the time since the first failed attempt, or 0.
	FailingFor time.Duration
	// Absent says that the store has been seen to lack the record, and Found that it had it a moment ago.
	Absent, Found bool
}

func (*Saves) id() taskSet { return saveTask }

func (s *Saves) need(e *entry, v verdict.Verdict) need {
	if !s.tracker.options.Archive || !s.lacksRecord(e, &v) {
		return need{}
	}
	state, noted := s.unsaved[e.partition.namespace][e]
	if !noted {
		return need{}
	}
	return need{queue: s.Queue, order: state.order, backingOff: e.progress != nil && e.progress.saving.timer.Running()}
}

// notBefore waits for the run's descendants, since a record is never replaced, and so would lack them for good.
func (s *Saves) notBefore(e *entry) postponement {
	if s.tracker.coverage.descendantsPending(e) {
		return postponement{namespace: 200 * time.Millisecond}
	}
	return postponement{object: max(0, s.unsaved[e.partition.namespace][e].since+settleTime-s.uptime())}
}

func (s *Saves) backOff(e *entry, atLeast time.Duration) {
	s.tracker.startBackOff(e, &e.ensureProgress().saving, atLeast)
}

func (s *Saves) begin(c *Claim, _ verdict.Verdict) {
	state := s.unsaved[c.entry.partition.namespace][c.entry]
	c.Save = &Save{
		Identity: s.identity(c.entry), Order: state.order, SettledAt: s.created.Add(state.since + settleTime),
		FailingFor: s.failingFor(state), Absent: state.absent,
	}
}

func (s *Saves) finish(c *Claim, result Result) {
	e := c.entry
	if e.gone || s.identity(e) != c.Save.Identity {
		if !result.Saved && e.partition.synced() {
			s.reportLost(e.partition.kind, c.Object)
		}
		return
	}
	switch state, needed := s.unsaved[e.partition.namespace][e]; {
	case result.Saved:
		e.saved = true
		if s.tracker.verdict(e).State == verdict.Due {
			e.ensureProgress().recordFoundAt = time.Now()
		} else if e.progress != nil && e.progress.idle() {
			e.progress = nil // Most saved objects stay for long, so this is worth freeing.
		}
	case result.Retry && needed:
		if result.Failed && state.failedAt == 0 {
			state.failedAt = s.uptime()
			s.set(e, state)
		}
		// The wait is half the time that it has been failing, which grows as an exponential back-off does.
		s.backOff(e, max(result.AtLeast, min(LongestBackOff, firstBackOff+s.failingFor(state)/2)))
	}
}

func (s *Saves) failingFor(state unsaved) time.Duration {
	if state.failedAt == 0 {
		return 0
	}
	return s.uptime() - state.failedAt
}

// toConfirm names the record that must exist before e is deleted.
func (s *Saves) toConfirm(e *entry) *Save {
	return &Save{Identity: s.identity(e), Found: e.progress != nil && time.Since(e.progress.recordFoundAt) < confirmationLasts}
}

// RecordMissing hands an object that was to be deleted back to be saved. Its record has expired, or could not be looked for in time.
func (c *Claim) RecordMissing() {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.entry.saved = false
}

// NotLookedUp counts the unsaved objects of the claim's namespace whose record the store may yet have, and gives their oldest finish.
func (c *Claim) NotLookedUp() (count int, oldest time.Time) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	for e, state := range c.tracker.Saves.unsaved[c.Object.Namespace()] {
		if finish := e.object.FinishedAt(); !state.absent {
			if count++; oldest.IsZero() || finish.Before(oldest) {
				oldest = finish
			}
		}
	}
	return count, oldest
}

// MarkExisting settles which of those objects have a record already, and reports whether the claimed one does.
// It calls list without the lock, which must pass on the key of each record back to the oldest finish.
func (c *Claim) MarkExisting(list func(found func(archive.Key)) error) (saved bool, err error) {
	t, saves, namespace := c.tracker, c.tracker.Saves, c.Object.Namespace()
	t.mu.Lock()
	candidates := map[string]*entry{}
	for e, state := range saves.unsaved[namespace] {
		if !state.absent {
			candidates[string(e.object.UID)] = e
		}
	}
	t.mu.Unlock()
	err = list(func(key archive.Key) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if e := candidates[key.UID()]; e != nil && !e.gone && saves.identity(e).Key() == key {
			delete(candidates, key.UID())
			e.saved, saved = true, saved || e == c.entry
			t.review(e)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range candidates {
		if state, needed := saves.unsaved[namespace][e]; needed && err == nil {
			state.absent = true
			saves.set(e, state)
		}
	}
	return saved, err
}

// UnsavedOrders gives the UIDs of the namespace's unsaved objects and their descendants, each with its run's order in the queue.
// The claimed run comes before all.
func (c *Claim) UnsavedOrders() map[types.UID]int64 {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	orders := map[types.UID]int64{}
	var add func(uid types.UID, order int64, depth int)
	add = func(uid types.UID, order int64, depth int) {
		orders[uid] = order
		for child := range t.index.childrenOf[uid] {
			if depth < verdict.DeepestTree && child.object.SoleOwner() != "" {
				add(child.object.UID, order, depth+1)
			}
		}
	}
	for e, state := range t.Saves.unsaved[c.Object.Namespace()] {
		add(e.object.UID, state.order, 0)
	}
	add(c.Object.UID, math.MinInt64, 0)
	return orders
}
