package teams

import (
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/team"
)

// A namespace rests after each change of its defaults, and then takes all the edits that came meanwhile in one step. The rest grows
// with its objects, so a burst of edits costs the same each second however large the namespace is, and not edits times objects.
// Nothing is deleted by the older rules meanwhile, since workers read them afresh.
const (
	restPerObject = 250 * time.Microsecond
	// A namespace whose rest would be shorter takes none. A hold that comes meanwhile parks that much later.
	shortestRest, longestRest = 10 * time.Millisecond, time.Second
)

// applyInTurn also waits while the last change is being judged. Edits would otherwise start that over without end,
// and keep a change of the config from ever being examined.
func (s *Store) applyInTurn(known *knownNamespace) {
	if known == nil || known.resting {
		return
	}
	rest, judging := min(longestRest, restPerObject*time.Duration(s.tracker.Objects(known.name))), s.tracker.Judging(known.name)
	if !judging && (!s.apply(known) || rest < shortestRest) {
		return
	}
	known.resting = true
	time.AfterFunc(max(rest, shortestRest), func() {
		s.options.Lock.Lock()
		defer s.options.Lock.Unlock()
		if known.resting = false; s.namespaces[known.name] == known {
			s.applyInTurn(known)
		}
	})
}

// apply puts the latest Namespace and rules in force, and has the verdicts taken again that this can alter.
// It reports whether a default may have changed.
func (s *Store) apply(known *knownNamespace) (changed bool) {
	before, after := known.inForce, known.latest.With(s.RulesWithDoubt(known.name))
	schedulers, policiesEdited := known.touched.UnsortedList(), known.policiesEdited
	known.inForce, known.touched, known.policiesEdited = after, nil, false
	switch {
	case !before.Equal(after):
		s.Notices.reportNamespace(known)
		fallthrough
	case policiesEdited, !before.Rules.SamePolicies(after.Rules):
		s.tracker.InputsChanged()
		s.tracker.ReviewNamespace(known.name)
		return true
	case len(schedulers) == 0:
		return false
	}
	changed = slices.ContainsFunc(schedulers, func(ref team.SchedulerRef) bool {
		return !before.Rules.Scheduler(ref).SameDefaults(after.Rules.Scheduler(ref))
	})
	if changed {
		s.tracker.InputsChanged()
	}
	s.tracker.ReviewRuns(known.name, schedulers, changed)
	return changed
}

// applyAll does not wait for turns. It is for a change in what has been read, which an examination must not see late.
func (s *Store) applyAll() {
	for _, known := range s.namespaces {
		if len(known.touched) > 0 { // A list can touch the runs of every namespace, which are too many for one step.
			known.touched = nil
			s.tracker.ReviewNamespace(known.name)
		}
		s.apply(known)
	}
	s.tracker.InputsChanged()
}
