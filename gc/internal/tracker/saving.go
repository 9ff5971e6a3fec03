package tracker

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// This file follows which objects have their record in the archive. Saving is a task beside deleting and
// patching: an object can need it and a patch at once, and is not deleted while it needs it.

const (
	// settleTime lets the last changes of a run's Pods and children come through their own watches before it is saved.
	settleTime = 300 * time.Millisecond
	// confirmationLasts is for a record that was found while its object was due. A delete need not look for it again.
	confirmationLasts = 10 * time.Second
	// savesPerNamespace at once, so that one whose kubelets hang leaves workers for the others.
	savesPerNamespace = 6
)

// unsaved is what is known of an entry that needs a record. A backlog has one for every object, so it is kept small.
type unsaved struct {
	since    time.Duration // after the tracker was made; this process first saw the need then
	order    int64         // the lowest goes first
	failedAt time.Duration // likewise; 0 unless an attempt has failed
	absent   bool          // the store is known to lack it
}

// Saves gives the objects that need a record.
func (t *Tracker) Saves() *Queue { return t.saves }

func (t *Tracker) uptime() time.Duration { return time.Since(t.created) + 1 }

func (t *Tracker) savingOf(e *entry) verdict.Saving {
	switch {
	case e.saved:
		return verdict.Saved
	case t.storeFailing || t.unsaved[e.partition.namespace][e].failedAt != 0:
		return verdict.SavingFails
	}
	return verdict.Unsaved
}

func (t *Tracker) identity(e *entry) archive.Identity {
	return IdentityOf(e.record, t.namespace(e.partition.namespace))
}

// IdentityOf says which run an object is at present.
func IdentityOf(r *slim.Object, ns *team.Namespace) archive.Identity {
	return archive.Identity{
		Resource: r.Resource(), Namespace: r.Namespace(), NamespaceUID: ns.UID(), Name: r.Name, UID: string(r.UID),
		Outcome: string(r.Outcome()), FinishedAt: r.FinishedAt(),
	}
}

func (t *Tracker) needsSaving(e *entry, v *verdict.Verdict) bool {
	namespace := e.partition.namespace
	return v.Archive && !e.saved && t.leader && !t.dryRun() && !e.deleteAccepted() && (namespace == "" || t.namespace(namespace) != nil)
}

// reviewSaving leaves e among the unsaved, and in their queue, only if it belongs there.
func (t *Tracker) reviewSaving(e *entry, v *verdict.Verdict) {
	if !t.needsSaving(e, v) {
		t.forgetUnsaved(e)
		return
	}
	state, known := t.unsaved[e.partition.namespace][e]
	if !known {
		state.since = t.uptime()
	}
	state.order = t.saveOrder(v)
	t.setUnsaved(e, state)
	if t.maySave(e) {
		t.saves.entries.AddOrdered(e, state.order)
	} else {
		t.saves.entries.Remove(e)
	}
}

func (t *Tracker) maySave(e *entry) bool {
	_, needed := t.unsaved[e.partition.namespace][e]
	return needed && t.options.Archive && e.claimed&saveTask == 0 && (e.progress == nil || e.progress.saveBackOff == nil)
}

// saveOrder puts first what something is about to delete, and then the newest, whose Pods and Events are the next to go.
func (t *Tracker) saveOrder(v *verdict.Verdict) int64 {
	const (
		soon        = 5 * time.Minute
		notDeadline = 1 << 40 // above any time in Unix seconds
	)
	for _, deadline := range [...]time.Time{v.DeletedAt, v.ParkBy, v.ExpiresAt} {
		if !deadline.IsZero() && deadline.Before(t.clock.Now().Add(soon)) {
			return -v.FinishedAt.Unix()
		}
	}
	return notDeadline - v.FinishedAt.Unix()
}

func (t *Tracker) setUnsaved(e *entry, state unsaved) {
	namespace := e.partition.namespace
	if t.unsaved[namespace] == nil {
		t.unsaved[namespace] = map[*entry]unsaved{}
	}
	t.unsaved[namespace][e] = state
}

func (t *Tracker) forgetUnsaved(e *entry) {
	namespace := e.partition.namespace
	if _, known := t.unsaved[namespace][e]; !known {
		return
	}
	t.saves.entries.Remove(e)
	if delete(t.unsaved[namespace], e); len(t.unsaved[namespace]) == 0 {
		delete(t.unsaved, namespace)
	}
}

// endRun is for an object that is gone, or that runs again. If it was never saved, that is counted.
func (t *Tracker) endRun(e *entry) {
	// A worker that has it in hand may yet succeed, and one that is only to be looked up may well be saved.
	state, needed := t.unsaved[e.partition.namespace][e]
	justFinished := t.clock.Since(e.record.FinishedAt()) < t.uptime()
	if needed && e.claimed&saveTask == 0 && e.partition.synced() && (state.absent || state.failedAt != 0 || justFinished) {
		t.reportLost(e.partition.kind, e.record)
	}
	t.forgetUnsaved(e)
	e.saved = false
	if e.progress != nil {
		e.progress.recordFoundAt = time.Time{}
	}
}

func (t *Tracker) reportLost(kind *Kind, record *slim.Object) {
	kind.metrics.Lost()
	t.log.Warn("an object went before its record was saved", ObjectFields(record)...)
}

// SetStoreFailing parks the native TTL of every unsaved Job, since its own attempt may be long in coming.
func (t *Tracker) SetStoreFailing(failing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.storeFailing == failing {
		return
	}
	t.storeFailing = failing
	t.signalChange()
	for _, entries := range t.unsaved {
		for e := range entries {
			if !failing && e.progress != nil {
				e.progress.endSaveBackOff()
			}
			t.review(e)
		}
	}
}

// MayExpireRecords is false on a standby, in a dry run and while the stop button is pressed.
func (t *Tracker) MayExpireRecords() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.leader && !t.dryRun() && !t.paused()
}
