package tracker

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

const (
	// settleTime lets the last changes of a run's Pods and children come through their own watches before it is saved.
	settleTime = 300 * time.Millisecond
	// confirmationLasts is how long a delete need not look again for a record that was found while its object was due.
	confirmationLasts = 10 * time.Second
	// savesPerNamespace may be in progress at once, so that one whose kubelets hang leaves workers for the others.
	savesPerNamespace = 6
)

// Saves is the task of saving, and follows which objects still need their record in the archive.
// An object can need it and a patch at once, and is not deleted while it needs it.
type Saves struct {
	// Queue gives the objects that need a record.
	Queue *Queue

	tracker      *Tracker
	created      time.Time
	unsaved      map[string]map[*entry]unsaved // by namespace
	failingSince time.Time                     // zero while the store works
	failure      string
	warnings     []string
}

// unsaved is what is known of an entry that needs a record. A backlog has one for every object, so it is kept small:
// its times are values of Saves.uptime.
type unsaved struct {
	since    time.Duration // when this process first saw the need
	failedAt time.Duration // when an attempt first failed, or 0
	order    int64         // in the queue
	absent   bool          // The store is known to lack the record.
}

func newSaves(t *Tracker) *Saves {
	s := &Saves{tracker: t, created: time.Now(), unsaved: map[string]map[*entry]unsaved{}}
	s.Queue = newQueue(t, s, workqueue.NewMetrics("archive", t.options.Metrics.Queues()), savesPerNamespace)
	return s
}

// SetStoreWarnings takes what the status is to say of a store that works only in part.
func (s *Saves) SetStoreWarnings(warnings []string) {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	s.warnings = warnings
}

// SetStoreFailure takes the cause, or "" for a store that works, and reports whether it has begun or ceased to fail.
// While it fails, the native TTL of every unsaved Job is parked, since its own attempt may be long in coming.
func (s *Saves) SetStoreFailure(cause string) (changed bool) {
	t, failing := s.tracker, cause != ""
	t.mu.Lock()
	defer t.mu.Unlock()
	s.failure = cause
	if s.storeFailing() == failing {
		return false
	}
	if s.failingSince = (time.Time{}); failing {
		s.failingSince = time.Now()
	}
	t.Changes.noteInput()
	for _, entries := range s.unsaved {
		for e := range entries {
			if !failing && e.progress != nil {
				e.progress.saving.reset()
			}
			t.review(e)
		}
	}
	return true
}

// StoreFailingSince is zero while the store works.
func (s *Saves) StoreFailingSince() time.Time {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	return s.failingSince
}

func (s *Saves) storeFailing() bool { return !s.failingSince.IsZero() }

// uptime is never 0.
func (s *Saves) uptime() time.Duration { return time.Since(s.created) + 1 }

// stateOf is what a verdict needs to know of e's record.
func (s *Saves) stateOf(e *entry) verdict.Saving {
	switch {
	case e.saved:
		return verdict.Saved
	case s.storeFailing() || s.unsaved[e.partition.namespace][e].failedAt != 0:
		return verdict.SavingFails
	}
	return verdict.Unsaved
}

func (s *Saves) identity(e *entry) archive.Identity {
	return IdentityOf(e.object, s.tracker.teams.Namespace(e.partition.namespace))
}

// IdentityOf says which run an object is at present.
func IdentityOf(object *slim.Object, ns *team.Namespace) archive.Identity {
	return archive.Identity{
		Resource: object.Resource(), Namespace: object.Namespace(), NamespaceUID: ns.UID(), Name: object.Name, UID: string(object.UID),
		Outcome: string(object.Outcome()), FinishedAt: object.FinishedAt(),
	}
}

func (s *Saves) lacksRecord(e *entry, v *verdict.Verdict) bool {
	t, namespace := s.tracker, e.partition.namespace
	return v.Archive && !e.saved && t.mayWrite() && !e.deleteAccepted() && (namespace == "" || t.teams.Namespace(namespace) != nil)
}

// note leaves e among the unsaved only if it belongs there.
func (s *Saves) note(e *entry, v *verdict.Verdict) {
	if !s.lacksRecord(e, v) {
		s.forget(e)
		return
	}
	state, known := s.unsaved[e.partition.namespace][e]
	if !known {
		state.since = s.uptime()
	}
	state.order = s.order(v)
	s.set(e, state)
}

// order puts first what something is about to delete, and then the newest, whose Pods and Events are the next to go.
func (s *Saves) order(v *verdict.Verdict) int64 {
	const soon = 5 * time.Minute
	for _, deadline := range [...]time.Time{v.DeletedAt, v.ParkBy, v.ExpiresAt} {
		if !deadline.IsZero() && deadline.Before(s.tracker.clock.Now().Add(soon)) {
			return -v.FinishedAt.Unix()
		}
	}
	return afterAllDeadlines - v.FinishedAt.Unix()
}

func (s *Saves) set(e *entry, state unsaved) {
	namespace := e.partition.namespace
	if s.unsaved[namespace] == nil {
		s.unsaved[namespace] = map[*entry]unsaved{}
	}
	s.unsaved[namespace][e] = state
}

func (s *Saves) forget(e *entry) {
	namespace := e.partition.namespace
	if _, known := s.unsaved[namespace][e]; !known {
		return
	}
	s.Queue.entries.Remove(e)
	if delete(s.unsaved[namespace], e); len(s.unsaved[namespace]) == 0 {
		delete(s.unsaved, namespace)
	}
}

// endRun is for an object that is gone, or that runs again. If it was never saved, that is counted.
func (s *Saves) endRun(e *entry) {
	// A worker that has it in hand may yet succeed, and one that is only to be looked up may well be saved.
	state, needed := s.unsaved[e.partition.namespace][e]
	justFinished := s.tracker.clock.Since(e.object.FinishedAt()) < s.uptime()
	if needed && e.claimed&saveTask == 0 && e.partition.synced() && (state.absent || state.failedAt != 0 || justFinished) {
		s.reportLost(e.partition.kind, e.object)
	}
	s.forget(e)
	e.saved = false
	if e.progress != nil {
		e.progress.recordFoundAt = time.Time{}
	}
}

func (s *Saves) reportLost(kind *Kind, object *slim.Object) {
	kind.metrics.Lost()
	s.tracker.log.Warn("an object went before its record was saved", ObjectFields(object)...)
}
