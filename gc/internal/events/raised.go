package events

import (
	"slices"
	"sync/atomic"
	"time"
)

// Raised remembers the warnings of one object. Its owner guards it.
type Raised struct{ warnings []*raisedWarning }

// raisedWarning is shared between the object's owner and the goroutine that sends.
type raisedWarning struct {
	id      [12]byte     // a hash of the object, the reason and the message
	sent    atomic.Int32 // Events so far, each under a name of its own
	nextDue atomic.Int64 // Unix seconds from which raising it sends an Event
}

// find adds the warning if it is new, and forgets the oldest of too many.
func (r *Raised) find(id [12]byte) (warning *raisedWarning, isNew bool) {
	const remembered = 8
	if i := slices.IndexFunc(r.warnings, func(w *raisedWarning) bool { return w.id == id }); i >= 0 {
		return r.warnings[i], false
	}
	warning = &raisedWarning{id: id}
	r.warnings = append(r.warnings[max(0, len(r.warnings)-remembered+1):], warning)
	return warning, true
}

// Empty reports that no warning was ever raised.
func (r *Raised) Empty() bool { return len(r.warnings) == 0 }

// Due reports whether raising one of the warnings again would send an Event.
func (r *Raised) Due(now time.Time) bool {
	return slices.ContainsFunc(r.warnings, func(w *raisedWarning) bool { return w.due(now) })
}

func (w *raisedWarning) due(now time.Time) bool { return now.Unix() >= w.nextDue.Load() }

func (w *raisedWarning) dueAt(t time.Time) { w.nextDue.Store(t.Unix()) }
