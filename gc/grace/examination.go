package grace

import (
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// examination turns an Examiner's findings into the waits of a ChangeLog that nobody else has yet.
type examination struct {
	*Examiner
	Present
	log   *ChangeLog
	state *State // with that log
}

// reviseWaits ends the waits that are over, approved or taken back, and starts those that the findings call for.
func (x *examination) reviseWaits() {
	byKey := map[string]string{}
	for name, ns := range x.Namespaces {
		byKey[ns.Key] = name
	}
	takenBack := map[[2]string]bool{}
	waits := x.log.Waits.filtered(func(key, origin string, wait Wait) Wait {
		name, known := byKey[key]
		if !known {
			if _, unread := x.log.Namespaces[key]; key != everyKey && !unread && x.allNamespacesRead() {
				return Wait{}
			}
			return x.state.inForce(wait, &team.Namespace{}, Change{}, x.Now)
		}
		ns := x.Namespaces[name]
		entry, _ := x.log.changeOf(ns)
		if x.reowned[name] {
			wait.Before = ""
		}
		if wait.Before == stateOfBoth(x.log.state(), entry.Digest) {
			takenBack[[2]string{key, origin}] = true
			return Wait{}
		}
		if x.isMended(name, origin, entry) {
			return Wait{}
		}
		return x.state.inForce(wait, ns, entry, x.Now)
	})
	for _, name := range slices.Sorted(maps.Keys(x.namespaces)) {
		ns := x.Namespaces[name]
		if ns == nil {
			continue
		}
		entry, _ := x.log.changeOf(ns)
		for key, found := range x.namespaces[name].newlyOverdue {
			// What goes back to its old origin is due as it would have been without the change.
			if key.from != (unique.Handle[Origin]{}) && takenBack[[2]string{ns.Key, key.from.Value().key()}] {
				continue
			}
			origin := key.to.Value()
			if wait := x.state.inForce(x.causeOf(found, ns, entry), ns, entry, x.Now); wait.Latest() != 0 {
				waits.open(ns.Key, origin.key(), wait)
			}
		}
		if !x.Unsettled[name] {
			clear(x.namespaces[name].newlyOverdue)
		}
	}
	x.log.Waits = waits.Waits
}

func (x *examination) allNamespacesRead() bool {
	return !slices.ContainsFunc(x.log.Scope, func(name string) bool { return x.Namespaces[name] == nil })
}

// isMended reports whether a change has lifted objects out of an origin's wait and left none overdue by it.
func (x *examination) isMended(name, origin string, entry Change) bool {
	n := x.namespaces[name]
	if n == nil || x.Unsettled[name] || len(n.doubtful) > 0 || !x.allListed() || x.log.unexaminedChanges(entry).Latest() == 0 {
		return false
	}
	for relieved := range n.relieved {
		if relieved.key() == origin {
			return n.overdue.byOrigin[unique.Make(relieved)] == nil
		}
	}
	return false
}

func (x *examination) allListed() bool {
	return !x.Loading && !slices.Contains(slices.Collect(maps.Values(x.Listed)), false)
}

// causeOf returns the changes that a finding is put down to, which are none if the objects' own edits explain it.
func (x *examination) causeOf(found finding, ns *team.Namespace, entry Change) Wait {
	cause := x.log.unexaminedChanges(entry).after(found.since)
	if found.late && x.started {
		cause = Wait{Config: x.log.Config.At, Namespace: entry.At}.after(found.since)
	} else if cause.Latest() != 0 {
		cause.Before = x.stateBefore(entry)
	}
	if !x.state.End(cause, x.Now).After(x.Now) && (found.late || !x.started) && found.from < x.log.ClearedUpTo {
		approvedUpTo, _ := ns.Approvals(entry.Premature, x.Now)
		cause = Wait{Namespace: changeTime(x.Now, max(approvedUpTo, x.state.approvedForAll(x.Now)))}
	}
	return cause
}

// stateBefore is the state of both sources before their unexamined changes, or empty if going back to it would not undo those.
func (x *examination) stateBefore(entry Change) string {
	config, namespace := priorState{x.log.state(), true}, priorState{entry.Digest, true}
	present := stateOfBoth(config.digest, namespace.digest)
	if x.log.unexamined(x.log.Config) {
		config = x.log.Config.before
	}
	if x.log.unexamined(entry) {
		namespace = entry.before
	}
	if before := stateOfBoth(config.digest, namespace.digest); config.known && namespace.known && before != present {
		return before
	}
	return ""
}

// finish marks what has been examined, and drops what is of no more use.
func (x *examination) finish() {
	h := x.log
	x.listed = x.Listed
	maps.DeleteFunc(x.reowned, func(name string, _ bool) bool { return !x.Unsettled[name] })
	if h.Former = x.state.formerGrace(x.Now); x.Loading {
		return
	}
	h.ClearedUpTo = x.clearedUpTo() // If the first kind to be listed could lower it, the others would not be compared with it.
	x.started, h.UnexaminedFrom = true, ttl.EndOfTime.Unix()
	forgetOld := func(change Change) Change {
		if !x.state.End(Wait{Namespace: change.At}, x.Now).After(x.Now) {
			change.At, change.before = 0, priorState{}
		}
		return change
	}
	entries := map[string]Change{}
	for key, entry := range h.Namespaces {
		if entry = forgetOld(entry); entry != (Change{}) {
			entries[key] = entry
		}
	}
	h.Namespaces, h.Rest = entries, forgetOld(h.Rest)
	for name, n := range x.namespaces {
		if x.Unsettled[name] {
			continue
		}
		if clear(n.relieved); len(n.overdue.byUID)+len(n.doubtful) == 0 {
			delete(x.namespaces, name)
		}
	}
}

// clearedUpTo moves by the hour, so that an idle daemon seldom writes it. It does not advance past what could not be judged.
func (x *examination) clearedUpTo() int64 {
	if !x.state.Applies(x.Now) {
		return 0
	}
	upTo := x.Now.Unix()
	if !x.allListed() {
		upTo = min(upTo, x.log.ClearedUpTo)
	}
	for _, n := range x.namespaces {
		if len(n.doubtful) > 0 {
			upTo = min(upTo, x.log.ClearedUpTo)
		}
	}
	for hour := range x.hours {
		upTo = min(upTo, int64(hour))
	}
	return time.Unix(upTo, 0).Truncate(time.Hour).Unix()
}
