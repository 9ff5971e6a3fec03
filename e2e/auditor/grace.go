package auditor

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// putDownToTime is how recently before a change a deadline may have passed, and still start no wait.
const putDownToTime = 5 * time.Second

// wait is the grace that one change has started for one origin in one namespace.
type wait struct {
	change   step
	witness  *object // The change has made it overdue, and it has been so ever since.
	until    time.Time
	approved bool
}

func (w wait) over(now time.Time) bool { return w.approved || !now.Before(w.until) }

func (w wait) String() string {
	return fmt.Sprintf("inside a grace until %s, since step %d made %s overdue", w.until.Format(time.TimeOnly), w.change, w.witness.key)
}

// waitsFor finds the waits of an origin by their witnesses, as they stand at a step. It finds only those that ttlgc must
// have started whatever it had yet to see, so it disregards the changes after knownUpTo, and witnesses that were edited.
func (a *Auditor) waitsFor(ns *namespace, by origin, knownUpTo, at step, now time.Time) (waits []wait) {
	changes := slices.Concat(a.changes, ns.changes)
	changes = slices.DeleteFunc(changes, func(change step) bool { return change > at || now.Sub(a.seen[change]) > remembered })
	slices.Sort(changes)
	for _, o := range ns.objects {
		if !by.isDefault() || !o.facts.at(at).isFinished() || o.owner != nil && !o.owner.facts.at(at).exists {
			continue
		}
		overdueAt := func(at step) bool {
			r := a.rulingAt(o, at, now)
			return r.origin == by && r.dueBy(now)
		}
		if !overdueAt(at) {
			continue
		}
		for _, change := range slices.Backward(changes) {
			if !overdueAt(change - 1) {
				if w, started := a.waitAfter(change, o, changes, at, now); started && change <= knownUpTo {
					waits = append(waits, w)
				}
				break
			}
		}
	}
	return waits
}

// waitAfter takes a witness that is overdue from that change on.
func (a *Auditor) waitAfter(change step, witness *object, changes []step, at step, now time.Time) (w wait, started bool) {
	// ttlgc may have taken all the changes since this time for one.
	from := a.seenBy(a.seen[change], Silent, Cut)
	before := window{a.stepAt(from), change - 1}
	if !unedited(witness, window{before.from, at}) || a.countsMatter(witness, window{before.from, at}) {
		return wait{}, false
	}
	if after := a.rulingAt(witness, change, now); !after.dueBy(from.Add(-putDownToTime)) {
		return wait{}, false
	}
	if a.dueBeforeError(witness, before.from, changes, now) {
		return wait{}, false
	}
	grace := forever
	for _, earlier := range append([]step{before.from}, changes...) {
		if earlier < before.from || earlier > before.to {
			continue
		}
		if a.ownRulingAt(witness, earlier, now).dueBy(now) {
			return wait{}, false
		}
		grace = min(grace, duration(a.config.at(earlier).Grace))
	}
	// The change log has whole seconds.
	until := from.Add(grace).Truncate(time.Second)
	return wait{change, witness, until, a.approvedDuring(window{before.from, at}, witness.namespace)}, true
}

// dueBeforeError is true of an object that an error keeps at that step, and that was due until a change brought the error.
// Mending that leaves it no worse off than it was.
func (a *Auditor) dueBeforeError(o *object, at step, changes []step, now time.Time) bool {
	inError := func(at step) bool { return slices.Contains(a.ownRulingAt(o, at, now).reasons, "error") }
	return inError(at) && slices.ContainsFunc(changes, func(change step) bool {
		return change <= at && inError(change) && a.ownRulingAt(o, change-1, now).dueBy(now)
	})
}

// unedited disregards what ttlgc moves, and the loss of a scheduler, which is a change. It covers the object's whole run.
func unedited(o *object, w window) bool {
	o = o.run()
	return !slices.ContainsFunc(append([]*object{o}, o.children...), func(one *object) bool {
		first := one.facts.at(w.from)
		return one.facts.ever(w, func(f facts) bool {
			f.parked, f.scheduler = first.parked, first.scheduler
			return f != first
		})
	}) && o.facts.at(w.from).exists
}

// countsMatter is true if the object's deadline could also have moved with its rank, or with its CronJob's list of active runs.
func (a *Auditor) countsMatter(o *object, w window) bool {
	o = o.run()
	job := o.facts.at(w.from)
	cronJob := o.namespace.schedulers[job.scheduler]
	return job.group != "" || cronJob != nil && cronJob.active.ever(w, o.isAmong)
}

// approvedDuring reports whether someone has approved the changes of that window.
func (a *Auditor) approvedDuring(w window, ns *namespace) bool {
	within := func(at step) bool { return at >= w.from && at <= w.to }
	for _, at := range ns.approvals.first {
		if within(at) {
			return true
		}
	}
	configChanged := slices.ContainsFunc(a.changes, within)
	for value, at := range a.approvals.first {
		_, err := time.Parse(time.RFC3339, value)
		ofAll := err == nil
		// Only the status says which hashes have been used. So one can count again if that was lost while the hash was not in place.
		isValue := func(approved string) bool { return approved == value }
		forgotten := !ofAll && !strings.Contains(value, "@") && a.approvals.inForce.ever(w, isValue) &&
			slices.ContainsFunc(a.statusLost, func(lost step) bool { return lost > at && !isValue(a.approvals.inForce.at(lost)) })
		if within(at) && ofAll || configChanged && (within(at) || forgotten) {
			return true
		}
	}
	return false
}
