package tracker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Save is what a claim knows of its object's record. A claim to delete or to patch has only Identity and Found.
type Save struct {
	Identity record.Identity
	Order    int64
	// SettledAt is from when a list of the namespace's Events and Pods holds all that concerns this run.
	SettledAt   time.Time
	Descendants []witness.Reference
	// SelectedBeneath says that a rule with archive selects one of the descendants.
	SelectedBeneath bool
	Lookup          Lookup
	// Inherited says that the run had finished before this replica took over.
	Inherited bool
	// Failed says that an earlier attempt has, and Found that the store had the record a moment ago.
	Failed, Found bool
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
	return need{queue: s.Queue, order: state.order(e), backingOff: e.progress != nil && e.progress.saving.timer.Running()}
}

// notBefore waits for the run's descendants, since each revision is a whole ZIP. For the same reason, what comes late is gathered.
func (s *Saves) notBefore(e *entry) postponement {
	const longestGathering = 15 * time.Second
	t := s.tracker
	// One list of the store is to serve all the runs that this leader has inherited, so it waits until they are all known.
	inheriting := t.passes.Pending(e.partition.namespace).Has(passes.Global) && s.isUnknown(e) &&
		e.object.FinishedAt().Before(t.leaderSince)
	if inheriting || t.coverage.descendantsPending(e) {
		return postponement{namespace: 200 * time.Millisecond}
	}
	state, wait := s.unsaved[e.partition.namespace][e], settleTime
	if state.late && state.leisurely {
		sinceFinish := t.clock.Since(e.object.FinishedAt()) - (s.uptime() - state.since)
		wait += min(longestGathering, max(0, sinceFinish/2))
	}
	return postponement{object: min(time.Second, max(0, state.since+wait-s.uptime()))} // It may become urgent meanwhile.
}

func (s *Saves) backOff(e *entry, atLeast time.Duration) {
	s.tracker.startBackOff(e, &e.ensureProgress().saving, atLeast)
}

func (s *Saves) begin(c *Claim, _ verdict.Verdict) {
	t, e := s.tracker, c.entry
	state := s.unsaved[e.partition.namespace][e]
	state.stale = false
	s.set(e, state)
	c.Save = &Save{
		Identity: s.identity(e), Order: state.order(e), SettledAt: s.created.Add(state.since + settleTime),
		Descendants: t.index.descendants(e.object), SelectedBeneath: t.cascadeOf(e).SelectedForArchive(),
		Lookup: state.lookup, Inherited: e.object.FinishedAt().Before(t.leaderSince), Failed: state.failed,
	}
}

func (s *Saves) finish(c *Claim, result Result) {
	e := c.entry
	state, needed := s.unsaved[e.partition.namespace][e]
	switch {
	case e.gone || s.identity(e) != c.Save.Identity: // The witness has taken it over.
		return
	case result.Saved && !result.Retry && !state.stale:
		e.saved = true
		v := s.tracker.verdict(e)
		e.uncompared = result.Lacking && !s.isUrgent(&v)
		if v.State == verdict.Due || !v.PodsExpireAt.IsZero() && !v.PodsExpireAt.After(s.tracker.clock.Now()) {
			s.confirmed.Add(e, time.Now())
		}
		if e.progress != nil && e.progress.idle() {
			e.progress = nil // Most saved objects stay for long, so this is worth freeing.
		}
		return
	case !needed:
		return
	case result.Saved && result.Retry:
		state.lookup, state.failed = Provisional, false
	case result.Saved:
		state = unsaved{since: s.uptime(), lookup: ToCompare, late: true}
	case state.lookup == Absent && result.Retry: // The attempt may have written something.
		state.lookup = ToCompare
	}
	if result.Failed && !state.failed {
		state.failed, e.ensureProgress().saveFailedAt = true, s.uptime()
	}
	s.set(e, state)
	if result.Retry && (!state.stale || result.Failed) {
		// The wait is half the time that it has been failing, which grows as an exponential back-off does.
		s.backOff(e, max(result.AtLeast, min(LongestBackOff, firstBackOff+s.failingFor(e, state)/2)))
	}
}

func (s *Saves) failingFor(e *entry, state unsaved) time.Duration {
	if !state.failed {
		return 0
	}
	return s.uptime() - e.ensureProgress().saveFailedAt
}

// toConfirm names the record that must exist before e is deleted.
func (s *Saves) toConfirm(e *entry) *Save {
	at, found := s.confirmed.Get(e)
	return &Save{Identity: s.identity(e), Found: found && time.Since(at.(time.Time)) < confirmationLasts}
}

// RecordMissing hands an object that was to be deleted back to be saved. Its record has expired, or could not be looked for in time.
func (c *Claim) RecordMissing() {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	if c.run.saved {
		c.run.uncompared = true // It has waited for nothing late, and so needs no gathering.
		c.tracker.Saves.reopen(c.run)
		c.tracker.review(c.run)
	}
}

// NotLookedUp counts the unsaved objects of the claim's namespace whose record the store may yet have, and gives their oldest finish.
func (c *Claim) NotLookedUp() (count int, oldest time.Time) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	for e, state := range c.tracker.Saves.unsaved[c.Object.Namespace()] {
		c.tracker.yield(lookCost)
		if finish := e.object.FinishedAt(); state.lookup == Unknown {
			if count++; oldest.IsZero() || finish.Before(oldest) {
				oldest = finish
			}
		}
	}
	return count, oldest
}

// MarkExisting settles which of those objects have a marker already, the claimed one among them.
// It calls list without the lock, which must pass on the key of each record back to the oldest finish.
// An older object, which a pass may have found since NotLookedUp, is left for another list.
func (c *Claim) MarkExisting(oldest time.Time, list func(found func(archive.Key)) error) error {
	t, saves, namespace := c.tracker, c.tracker.Saves, c.Object.Namespace()
	t.mu.Lock()
	candidates := map[string]*entry{}
	for e, state := range saves.unsaved[namespace] {
		if t.yield(2 * lookCost); state.lookup == Unknown && !e.object.FinishedAt().Before(oldest) {
			candidates[string(e.object.UID())] = e
		}
	}
	t.mu.Unlock()
	err := list(func(key archive.Key) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if e := candidates[key.UID()]; e != nil && saves.isUnknown(e) && key.IsOf(saves.identity(e)) {
			if key.FinishedAt().Unix() != e.object.FinishedAt().Unix() {
				e.ensureProgress().recordedFinish = key.FinishedAt()
			}
			// Without a Pod or a descendant, the cluster has nothing that the record could lack.
			e.saved, e.uncompared = true, e.partition.kind.resource == kinds.PodResource || t.index.childrenOf[e.object.UID()].len() > 0
			// Of a recent run, the last leader may have missed a late descendant.
			if saves.unsaved[namespace][e].captured || e.uncompared && t.clock.Since(e.object.FinishedAt()) < soon {
				e.uncompared = true
				saves.reopen(e)
			}
			t.review(e)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range candidates {
		t.yield(2 * lookCost)
		if state, needed := saves.unsaved[namespace][e]; needed && state.lookup == Unknown && err == nil {
			state.lookup = Absent
			saves.set(e, state)
		}
	}
	return err
}

func (s *Saves) isUnknown(e *entry) bool {
	state, needed := s.unsaved[e.partition.namespace][e]
	return needed && state.lookup == Unknown
}

// UnsavedOrders gives the UIDs of a namespace's unsaved objects and their descendants, each with its run's order in the queue.
func (s *Saves) UnsavedOrders(namespace string) map[types.UID]int64 {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	orders := map[types.UID]int64{}
	for e, state := range s.unsaved[namespace] {
		t.yield(verdictCost / 4)
		orders[e.object.UID()] = state.order(e)
		for _, descendant := range verdict.DescendantsOf(e.object, t.index) {
			orders[descendant.UID()] = state.order(e)
		}
	}
	return orders
}
