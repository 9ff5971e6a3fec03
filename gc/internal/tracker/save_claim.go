package tracker

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Save is what a claim has for the task of saving. A claim to delete has only the Identity, and only if a record is needed.
type Save struct {
	Identity archive.Identity
	Order    int64
	// SettledAt is from when the namespace's Events and Pods, as listed, hold all that concerns this run.
	SettledAt time.Time
	// FailingFor is the time since the first failed attempt, or 0.
	FailingFor time.Duration
	// Absent says that the store has been seen to lack the record, and Found that it had it a moment ago.
	Absent, Found bool
}

// claimSave returns nil if e is not to be saved yet.
func (q *Queue) claimSave(e *entry) *Save {
	t := q.tracker
	state := t.unsaved[e.partition.namespace][e]
	// A record is never replaced, so one made without the run's Pods would lack them for good.
	if pods := t.kinds[podResource]; t.dependentsLoading(e) ||
		pods != nil && e.partition.namespace != "" && e.partition.kind != pods && !pods.feedOf(e.partition.namespace).up() {
		q.entries.Finish(e, false, 200*time.Millisecond)
		t.review(e)
		return nil
	}
	if early := state.since + settleTime - t.uptime(); early > 0 {
		q.entries.Done(e)
		t.reviewAfter(e, &e.ensureProgress().saveBackOff, early)
		t.review(e)
		return nil
	}
	save := &Save{Identity: t.identity(e), Order: state.order, SettledAt: t.created.Add(state.since + settleTime), Absent: state.absent}
	if state.failedAt != 0 {
		save.FailingFor = t.uptime() - state.failedAt
	}
	return save
}

// finishSave is Finish for the task of saving, whose back-off is its own.
func (c *Claim) finishSave(result Result) {
	t, e := c.queue.tracker, c.entry
	if e.gone || t.identity(e) != c.Save.Identity {
		if !result.Saved && e.partition.synced() {
			t.reportLost(e.partition.kind, c.Record)
		}
		return
	}
	state, needed := t.unsaved[e.partition.namespace][e]
	switch {
	case result.Saved:
		e.saved = true
		if t.verdict(e).State == verdict.Due {
			e.ensureProgress().recordFoundAt = time.Now()
		} else if e.progress != nil && e.progress.idle() {
			e.progress = nil // most saved objects stay for long
		}
	case result.Retry && needed:
		if result.Failed && state.failedAt == 0 {
			state.failedAt = t.uptime()
			t.setUnsaved(e, state)
		}
		// The wait is half the time that it has been failing, which grows as an exponential back-off does.
		wait := firstBackOff
		if state.failedAt != 0 {
			wait = min(LongestBackOff, wait+(t.uptime()-state.failedAt)/2)
		}
		t.reviewAfter(e, &e.ensureProgress().saveBackOff, max(wait, result.AtLeast))
	}
}

// RecordMissing hands an object that was to be deleted back to be saved. Its record has expired, or could not be looked for in time.
func (c *Claim) RecordMissing() {
	c.queue.tracker.mu.Lock()
	defer c.queue.tracker.mu.Unlock()
	c.entry.saved = false
}

// Unchecked returns the unsaved objects of the claim's namespace that the store may yet have: how many, and the oldest finish.
func (c *Claim) Unchecked() (count int, oldest time.Time) {
	t := c.queue.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	for e, state := range t.unsaved[c.Record.Namespace()] {
		if finish := e.record.FinishedAt(); !state.absent {
			if count++; oldest.IsZero() || finish.Before(oldest) {
				oldest = finish
			}
		}
	}
	return count, oldest
}

// Learn settles which of the namespace's unsaved objects have a record already. It calls list without the lock, which must
// pass on the key of each record back to the oldest finish. It reports whether the claimed object was among them.
func (c *Claim) Learn(list func(found func(archive.Key)) error) (saved bool, err error) {
	t, namespace := c.queue.tracker, c.Record.Namespace()
	t.mu.Lock()
	candidates := map[string]*entry{}
	for e, state := range t.unsaved[namespace] {
		if !state.absent {
			candidates[string(e.record.UID)] = e
		}
	}
	t.mu.Unlock()
	err = list(func(key archive.Key) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if e := candidates[key.UID()]; e != nil && !e.gone && t.identity(e).Key() == key {
			delete(candidates, key.UID())
			e.saved, saved = true, saved || e == c.entry
			t.review(e)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range candidates {
		if state, needed := t.unsaved[namespace][e]; needed && err == nil {
			state.absent = true
			t.setUnsaved(e, state)
		}
	}
	return saved, err
}

// Awaited returns the UIDs of the namespace's unsaved objects and their descendants, each with the order of its run.
// The claimed run comes before all.
func (c *Claim) Awaited() map[types.UID]int64 {
	t := c.queue.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	orders := map[types.UID]int64{}
	var add func(uid types.UID, order int64, depth int)
	add = func(uid types.UID, order int64, depth int) {
		orders[uid] = order
		for child := range t.childrenOf[uid] {
			if depth < deepestTree && child.record.SoleOwner() != "" {
				add(child.record.UID, order, depth+1)
			}
		}
	}
	for e, state := range t.unsaved[c.Record.Namespace()] {
		add(e.record.UID, state.order, 0)
	}
	add(c.Record.UID, math.MinInt64, 0)
	return orders
}
