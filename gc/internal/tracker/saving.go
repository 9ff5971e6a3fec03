package tracker

import (
	"time"

	"k8s.io/utils/lru"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

const (
	// settleTime lets the last changes of a run's Pods and children come through their own watches before it is saved.
	settleTime = 300 * time.Millisecond
	// soon is how long before an object may go that its record comes first, and is compared with the cluster if need be.
	soon = 5 * time.Minute
	// confirmationLasts is how long a delete need not look again for a record that was found while its object was due.
	confirmationLasts = 10 * time.Second
	// mostConfirmations are remembered, which is more than are saved in that time.
	mostConfirmations = 2000
	// savesPerNamespace may be in progress at once, so that one with large runs leaves workers for the others.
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
	confirmed    *lru.Cache                    // when the record of a due entry was last seen, by the entry
	failingSince time.Time                     // zero while the store works
	failure      string
	warnings     []string
}

// unsaved is what is known of an entry that needs a record. A backlog has one for every object, so it is kept to 16 bytes.
// Its times are values of Saves.uptime.
type unsaved struct {
	since     time.Duration // when this process first saw the need
	lookup    Lookup
	failed    bool // An attempt has, first at the saveFailedAt of the entry's progress.
	leisurely bool // Nothing is about to delete the object.
	captured  bool // Something has been captured, which a record that exists may lack.
	late      bool // Something came after the record was written.
	stale     bool // Something came while a worker had it in hand.
}

// order puts first what something is about to delete, and then the newest, whose Pods and Events are the next to go.
func (u unsaved) order(e *entry) int64 {
	if u.leisurely {
		return afterAllDeadlines - e.object.FinishedAt().Unix()
	}
	return -e.object.FinishedAt().Unix()
}

// Lookup is what is known of whether the store has a run's record.
type Lookup uint8

// A list of the store can settle Unknown. The other runs are each looked at by themselves, unless their record is Absent.
const (
	Unknown Lookup = iota
	Absent
	ToCompare
	// Provisional is for a record that this process has written while a log was still being tried.
	Provisional
)

func newSaves(t *Tracker) *Saves {
	s := &Saves{tracker: t, created: time.Now(), unsaved: map[string]map[*entry]unsaved{}, confirmed: lru.New(mostConfirmations)}
	s.Queue = newQueue(t, s, workqueue.Options[*entry]{
		Metrics: workqueue.NewMetrics("archive", t.options.Metrics.Queues()), MostAtOnce: savesPerNamespace,
		Place: func(e *entry) *workqueue.Place { return &e.toSave },
	})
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
	for namespace, entries := range s.unsaved {
		for e := range entries {
			if t.yield(lookCost); !s.storeFailing() && e.progress != nil {
				e.progress.saving.reset()
			}
		}
		t.request(namespace, passes.All)
	}
	return true
}

// StoreFailingSince is zero while the store works.
func (s *Saves) StoreFailingSince() time.Time {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	return s.failingSince
}

// AnyUnsaved reports whether some run waits for its record.
func (s *Saves) AnyUnsaved() bool {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	return len(s.unsaved) > 0
}

func (s *Saves) storeFailing() bool { return !s.failingSince.IsZero() }

// uptime is never 0.
func (s *Saves) uptime() time.Duration { return time.Since(s.created) + 1 }

// stateOf is what a verdict needs to know of e's record.
func (s *Saves) stateOf(e *entry) verdict.Saving {
	switch {
	case e.saved:
		return verdict.Saved
	case s.storeFailing() || s.unsaved[e.partition.namespace][e].failed:
		return verdict.SavingFails
	}
	return verdict.Unsaved
}

func (s *Saves) identity(e *entry) record.Identity {
	id := IdentityOf(e.object, s.tracker.teams.Namespace(e.partition.namespace))
	if e.progress != nil && !e.progress.recordedFinish.IsZero() {
		id.FinishedAt = e.progress.recordedFinish
	}
	return id
}

// IsRun reports whether a fresh copy of the object is still the run of the claim's record.
func (s *Save) IsRun(object *slim.Object, ns *team.Namespace) bool {
	return s != nil && archive.KeyOf(s.Identity).IsOf(IdentityOf(object, ns))
}

// finishMoved is for an object whose outcome has stayed the same. It may have run again unseen, unless it is a Pod.
func (s *Saves) finishMoved(e *entry) {
	switch {
	case e.partition.kind.resource != kinds.PodResource:
		s.endRun(e)
	case e.saved || e.claimed&saveTask != 0 || s.unsaved[e.partition.namespace][e].lookup > Absent:
		e.ensureProgress().recordedFinish = s.identity(e).FinishedAt
	}
}

// IdentityOf says which run an object is at present.
func IdentityOf(object *slim.Object, ns *team.Namespace) record.Identity {
	return record.Identity{
		Resource: object.Resource(), Namespace: object.Namespace(), NamespaceUID: ns.UID(), Name: object.Name(), UID: string(object.UID()),
		Outcome: string(object.Outcome()), FinishedAt: object.FinishedAt(),
	}
}

func (s *Saves) lacksRecord(e *entry, v *verdict.Verdict) bool {
	t, namespace := s.tracker, e.partition.namespace
	return v.Archive && !e.saved && t.mayWrite() && !e.deleteAccepted() && (namespace == "" || t.teams.Namespace(namespace) != nil)
}

// note leaves e among the unsaved only if it belongs there. If time alone will bring it there, it says when.
func (s *Saves) note(e *entry, v *verdict.Verdict) (again time.Time) {
	if e.uncompared && !v.Archive { // Nothing would compare it, and its Pods would wait for that.
		s.endRun(e)
	}
	if e.uncompared {
		if again = s.urgentFrom(v); s.isUrgent(v) {
			s.reopen(e)
			again = time.Time{}
		}
	}
	if !s.lacksRecord(e, v) {
		s.forget(e)
		return again
	}
	state, known := s.unsaved[e.partition.namespace][e]
	if !known {
		state.since = s.uptime()
	}
	state.leisurely = !s.isUrgent(v)
	s.set(e, state)
	return time.Time{}
}

// urgentFrom is a little before anything may delete the object or its Pods, or zero if nothing will.
func (s *Saves) urgentFrom(v *verdict.Verdict) time.Time {
	first := ttl.EarlierOf(ttl.EarlierOf(v.DeletedAt, v.PodsExpireAt), ttl.EarlierOf(v.ParkBy, v.ExpiresAt))
	if first.IsZero() {
		return first
	}
	return first.Add(-soon)
}

// isUrgent is also true of an object that is to be handed back to Kubernetes.
func (s *Saves) isUrgent(v *verdict.Verdict) bool {
	from := s.urgentFrom(v)
	return !from.IsZero() && !from.After(s.tracker.clock.Now()) || v.Edit != "" && !v.Edit.Protects()
}

// reopen has a run's record compared with what can now be had. A review must follow.
func (s *Saves) reopen(e *entry) {
	state, needed := s.unsaved[e.partition.namespace][e]
	switch {
	case e.saved:
		state = unsaved{since: s.uptime(), lookup: ToCompare, late: !e.uncompared}
		e.saved, e.uncompared = false, false
	case !needed:
		return
	}
	state.stale = e.claimed&saveTask != 0
	s.set(e, state)
}

// descendantChanged is for an object that is new, or has just finished. Its owners' records lack that, and a rule may select them for it.
func (s *Saves) descendantChanged(object *slim.Object) {
	t := s.tracker
	if !t.judge.Archives() {
		return
	}
	for _, owner := range verdict.AncestorsOf(object.Owners(), t.index) {
		if e := t.index.byUID.Get(owner.UID()); owner.Outcome() != "" {
			s.reopen(e)
			t.delay.Schedule(e, t.clock.Now())
		}
	}
}

// captured has a run's record compared with what was captured, whatever a list of the store may say, and ends its wait.
func (s *Saves) captured(e *entry) {
	t := s.tracker
	s.reopen(e)
	if state, needed := s.unsaved[e.partition.namespace][e]; needed {
		state.captured = true
		s.set(e, state)
	} else if t.unsettled(e.partition.namespace) { // The pass has yet to find whether it needs a record, and forgets this if not.
		s.set(e, unsaved{since: s.uptime(), captured: true})
	}
	if e.progress != nil && !s.storeFailing() {
		e.progress.saving.reset()
	}
	t.delay.Schedule(e, t.clock.Now())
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

// endRun is for an object that is gone, or has run again, so that its record is no longer this run's.
func (s *Saves) endRun(e *entry) {
	s.forget(e)
	s.confirmed.Remove(e)
	e.saved, e.uncompared = false, false
	if e.progress != nil {
		e.progress.recordedFinish = time.Time{}
	}
}
