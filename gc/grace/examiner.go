package grace

import (
	"maps"
	"reflect"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// noticedWithin is how soon after a deadline its verdict is taken to be noted. One that is older when first seen did not come by time.
const noticedWithin = 5 * time.Second

// Examiner finds out what each change makes overdue, and keeps the waits of a ChangeLog. It is told every verdict, and remembers those of
// the overdue objects. A new one remembers none, so it puts all that is overdue down to the changes that it finds.
// It is not safe for concurrent use.
type Examiner struct {
	namespaces map[string]*examinedNamespace // by name, where "" has the cluster-scoped objects
	reowned    map[string]bool               // the namespaces in which an object has lost its owner
	listed     map[string]bool               // the resources whose objects had all been noted by the last examination
	started    bool                          // the first lists have been examined
	examined   map[string]*team.Namespace    // as the last examination took them
	hours      hourCounts
}

type examinedNamespace struct {
	overdue  overdueObjects
	doubtful map[types.UID]bool // kept for now because something could not be read, so it is unknown what a change does to them
	// These two are findings since the last examination.
	newlyOverdue map[shift]finding
	relieved     map[Origin]bool // an object that waited for that origin is no longer overdue
}

// shift says by which origin objects have become overdue, and for which one they waited before, if they did.
type shift struct{ from, to unique.Handle[Origin] }

// finding sums up the objects of a shift.
type finding struct {
	since, from int64 // the earliest
	// late says that some could not be judged when the latest changes were examined.
	late bool
}

// NewExaminer returns one that has seen nothing.
func NewExaminer() *Examiner {
	return &Examiner{namespaces: map[string]*examinedNamespace{}, reowned: map[string]bool{}, hours: hourCounts{}}
}

func (e *Examiner) namespace(name string) *examinedNamespace {
	if e.namespaces[name] == nil {
		e.namespaces[name] = &examinedNamespace{
			overdue: newOverdueObjects(e.hours), doubtful: map[types.UID]bool{},
			newlyOverdue: map[shift]finding{}, relieved: map[Origin]bool{},
		}
	}
	return e.namespaces[name]
}

// Suspects reports whether objects of a namespace have become overdue for a cause that is yet to be examined.
// No default may delete there meanwhile: see Case.Suspect.
func (e *Examiner) Suspects(namespace string) bool {
	return e.namespaces[namespace] != nil && len(e.namespaces[namespace].newlyOverdue) > 0
}

// Doubts reports whether some objects of a namespace are kept because something could not be read.
func (e *Examiner) Doubts(namespace string) bool {
	return e.namespaces[namespace] != nil && len(e.namespaces[namespace].doubtful) > 0
}

// HasOverdue reports whether any object of a namespace is overdue.
func (e *Examiner) HasOverdue(namespace string) bool {
	return e.namespaces[namespace] != nil && len(e.namespaces[namespace].overdue.byUID) > 0
}

// Edited takes two versions of an object before the verdict on the later one is noted. It reports whether that has changed hands,
// as when its owner is deleted with --cascade=orphan. That is no edit by the object's user, and can put it under another default.
func (e *Examiner) Edited(before, after *slim.Object) (reowned bool) {
	reowned = before.Owner() != after.Owner() || before.Scheduler() != after.Scheduler() ||
		before.SoleOwner() == "" && after.SoleOwner() != ""
	if reowned {
		e.reowned[after.Namespace()] = true
	}
	return reowned
}

// Forget is for an object that is gone, or no longer watched.
func (e *Examiner) Forget(object *slim.Object) {
	if n := e.namespaces[object.Namespace()]; n != nil {
		n.overdue.remove(object.UID())
		delete(n.doubtful, object.UID())
	}
}

// Note takes what a verdict under that state has just said of an object. What had been overdue for long by asOf did not become so by time.
func (e *Examiner) Note(state *State, object *slim.Object, seen ObjectState, asOf time.Time) {
	switch {
	case seen.Gone:
		e.Forget(object)
		return
	case e.namespaces[object.Namespace()] == nil && seen.Since.IsZero() && !seen.InDoubt:
		return
	}
	n := e.namespace(object.Namespace())
	before, wasOverdue := n.overdue.byUID[object.UID()]
	late := n.doubtful[object.UID()] || !e.listed[object.Resource()] && !seen.Changed
	delete(n.doubtful, object.UID())
	switch {
	case seen.InDoubt:
		if n.doubtful[object.UID()] = true; wasOverdue {
			before.inGrace = false
			n.overdue.set(object.UID(), before, 0)
		}
	case seen.Since.IsZero():
		if n.overdue.remove(object.UID()); before.waiting {
			n.relieved[before.origin.Value()] = true
		}
	default:
		is := overdueObject{
			origin: unique.Make(seen.Origin), from: shortTimeOf(seen.From),
			inGrace: seen.InGrace, dryRun: state.digest() != state.config.Hash(),
		}
		if late || seen.Changed || e.reowned[object.Namespace()] { // otherwise it is time, or the object's own edit
			n.compare(before, is, seen.Since.Unix(), late, asOf)
		}
		is.waiting = seen.Waiting || len(n.newlyOverdue) > 0
		n.overdue.set(object.UID(), is, seen.Since.Unix())
	}
}

// compare records a finding if the object is worse off than it was. Before is zero if it was not overdue.
func (n *examinedNamespace) compare(before, is overdueObject, since int64, late bool, now time.Time) {
	key := shift{to: is.origin}
	switch {
	case since > now.Add(-noticedWithin).Unix():
		return
	case before == overdueObject{}, before.dryRun && !is.dryRun, before.from > max(is.from, shortTimeOf(now)):
	case before.waiting && before.origin != is.origin:
		key.from = before.origin
	default:
		return
	}
	earlier, found := n.newlyOverdue[key]
	if !found {
		earlier = finding{since: since, from: int64(is.from)}
	}
	n.newlyOverdue[key] = finding{min(earlier.since, since), min(earlier.from, int64(is.from)), earlier.late || late}
}

// Present is what a ChangeLog is compared with.
type Present struct {
	State      *State                     // with the ChangeLog that is to be brought up to date
	Namespaces map[string]*team.Namespace // all that are known, by name
	// Listed has each watched resource, and says whether all its objects have been noted.
	Listed map[string]bool
	// Loading says that a first list has neither come nor failed.
	Loading bool
	// Unsettled are the namespaces with a change under which only some objects have been noted. Each is examined as it was last time,
	// so that its change stays unrecorded, and its findings are kept for the examination that does record it.
	Unsettled map[string]bool
	// Unchanged spares the search for changes. It is for a caller that knows there are none since the last examination.
	Unchanged bool
	Now       time.Time
}

// Examine returns the ChangeLog with the latest changes and findings in it, or the same one if there is nothing to add.
// The verdicts for which it is not the same, and those in a namespace that was suspected, must then be taken again.
func (e *Examiner) Examine(p Present) *ChangeLog {
	before := p.State.installation.ChangeLog
	p.Namespaces = maps.Clone(p.Namespaces)
	for name := range p.Unsettled {
		if p.Namespaces[name] = e.examined[name]; p.Namespaces[name] == nil {
			delete(p.Namespaces, name)
		}
	}
	p.Namespaces[""], e.examined = &team.Namespace{}, p.Namespaces
	next := new(*before)
	if !p.Unchanged || len(e.reowned) > 0 {
		next = before.observe(p.State, p.Namespaces, e.reowned, p.Now)
	}
	// A log that has neither time may be that of an earlier release, which kept what it could not read.
	if before.UnexaminedFrom == 0 && before.ClearedUpTo == 0 {
		next.ClearedUpTo = p.Now.Add(-time.Hour).Unix()
	}
	installation := p.State.installation
	installation.ChangeLog = next
	x := examination{Examiner: e, Present: p, log: next, state: NewState(p.State.config, installation)}
	x.reviseWaits()
	x.finish()
	if reflect.DeepEqual(next, before) {
		return before
	}
	return next
}

// This file applies grace to one object.

// ObjectState is what an Examiner needs to know of a verdict.
type ObjectState struct {
	Origin Origin
	// Since is when the TTL and the counts let the object go. It is zero if that is yet to come, or if grace does not cover the object.
	Since time.Time
	// From is when nothing but grace keeps it any more, which is ttl.EndOfTime under a hold, a gate or the like.
	From    time.Time
	Waiting bool // its origin has a wait on record
	Changed bool // the config or its Namespace has a change that is yet to be examined

	InGrace bool // it is overdue, and nothing but grace keeps it
	InDoubt bool // it is kept because something could not be read
	Gone    bool // its deletion has begun
}
