// Package grace holds back what a change of a default makes overdue.
//
// The leader's Examiner compares each verdict with the one before, and writes what it finds into a ChangeLog, which is stored
// in the cluster. A State reads that log for one config, so the daemon and the plugin give the same verdicts.
package grace

import (
	"cmp"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// Installation is what a verdict needs to know of the daemon, besides its config.
type Installation struct {
	ChangeLog  *ChangeLog // nil counts as empty, as at the first start
	Approved   string     // the value of ApprovedAnnotation on the daemon's ConfigMap
	DryRun     bool       // by its flag
	NoArchive  bool       // it has no store for records
	Namespaces []string   // all that it works in, or empty for the whole cluster
}

// State is how an installed config stands to its ChangeLog: whether it is recorded and approved, and what waits under it.
// It never changes.
type State struct {
	config       *config.Config
	installation Installation // its ChangeLog is never nil

	recorded      bool
	hashApproved  bool
	approvalOfAll marks.Approval
}

// NewState works out all that time does not change.
func NewState(cfg *config.Config, installation Installation) *State {
	installation.ChangeLog = cmp.Or(installation.ChangeLog, &ChangeLog{})
	s := &State{config: cfg, installation: installation, approvalOfAll: installation.approvalOfAll()}
	s.recorded, s.hashApproved = installation.ChangeLog.covers(s), s.approvedByHash()
	return s
}

// FormerGrace returns a longer grace that still applies because the installed config is unapproved, or 0.
// It also says until when, which is zero if only an approval ends it.
func (s *State) FormerGrace(now time.Time) (length ttl.Lifetime, until time.Time) {
	former := s.formerGrace(now)
	if former.Length == 0 {
		return 0, time.Time{}
	}
	return former.Length, ttl.ZeroIfEndless(time.Unix(former.Until, 0).UTC())
}

func (s *State) formerGrace(now time.Time) FormerGrace {
	former := s.installation.ChangeLog.Former
	if !s.recorded {
		former = s.installation.ChangeLog.formerGraceOf(s, now.Unix())
	}
	if former.Until <= now.Unix() || s.Approved(now) {
		return FormerGrace{}
	}
	return former
}

// Applies is false for nil, which stands for a config that is not installed, and while grace is off.
func (s *State) Applies(now time.Time) bool {
	return s != nil && (s.config.GracePeriod() != 0 || s.formerGrace(now).Length != 0)
}

// End is when a wait ends unless it is approved first. It is zero for a wait with no change, and can be ttl.EndOfTime.
func (s *State) End(wait Wait, now time.Time) time.Time {
	if wait.Latest() == 0 {
		return time.Time{}
	}
	end := endOfGrace(wait.Latest(), s.config.GracePeriod())
	if former := s.formerGrace(now); former.Length != 0 {
		end = ttl.LaterOf(end, ttl.EarlierOf(endOfGrace(wait.Latest(), former.Length), time.Unix(former.Until, 0).UTC()))
	}
	return end
}

// inForce leaves out the changes of a wait that are approved, for a Namespace whose entry is given. It leaves none if the wait has ended.
func (s *State) inForce(wait Wait, ns *team.Namespace, entry Change, now time.Time) Wait {
	if wait.Latest() == 0 {
		return Wait{}
	}
	approvedUpTo, _ := ns.Approvals(entry.Premature, now)
	if wait = wait.after(max(approvedUpTo, s.approvedForAll(now))); s.hashApproved {
		wait.Config = 0
	}
	if !s.End(wait, now).After(now) {
		return Wait{}
	}
	return wait
}

// Unapproved is the latest change of each source that an object waits for, or zero.
type Unapproved struct {
	Config, Namespace time.Time
	// Unrecorded says that the daemon has yet to see one of them. Its time is then the present.
	Unrecorded bool
}

// Unapproved gives the times of the wait as a verdict shows them.
func (w Wait) Unapproved(unrecorded bool) Unapproved {
	at := func(seconds int64) time.Time {
		if seconds == 0 {
			return time.Time{}
		}
		return time.Unix(seconds, 0).UTC()
	}
	return Unapproved{at(w.Config), at(w.Namespace), unrecorded}
}

// Latest is the change that grace counts from.
func (u Unapproved) Latest() time.Time { return ttl.LaterOf(u.Config, u.Namespace) }

// ApproveCommand is the narrowest command that ends the wait in a namespace, which is empty for cluster-scoped objects.
func (u Unapproved) ApproveCommand(namespace string) string {
	switch {
	case namespace != "":
		return "kubectl ttl approve -n " + namespace
	case u.Namespace.IsZero():
		return "kubectl ttl approve"
	}
	return "kubectl ttl approve -A"
}

// UnapprovedIn returns the changes that hold up anything in a Namespace, or with nil anywhere, whether or not an object waits just now.
func (s *State) UnapprovedIn(ns *team.Namespace, now time.Time) Unapproved {
	log, all, entry := s.installation.ChangeLog, Wait{}, Change{}
	if ns != nil {
		entry, _ = log.changeOf(ns)
	}
	for key, waits := range log.Waits {
		if ns != nil && key != ns.Key && key != everyKey {
			continue
		}
		for _, wait := range waits {
			all = all.joined(s.inForce(wait, cmp.Or(ns, &team.Namespace{}), entry, now))
		}
	}
	if ns == nil && s.recorded && s.formerGrace(now).Length != 0 {
		all.Config = log.Config.At
	}
	return all.Unapproved(false)
}

// WaitOf returns what holds up an origin in a Namespace, for an object that it makes overdue from a time on.
// The first result is the recorded wait. The second adds the changes that have yet to be examined, and that may turn out to start one.
func (s *State) WaitOf(ns *team.Namespace, origin Origin, overdueFrom, now time.Time) (recorded, all Wait, unrecorded bool) {
	log := s.installation.ChangeLog
	if recorded = log.Waits.of(ns.Key, origin); recorded.Latest() == 0 && overdueFrom.After(now) {
		return Wait{}, Wait{}, false // most objects are spared the digest of their Namespace
	}
	entry, namespaceRecorded := log.changeOf(ns)
	if recorded = s.inForce(recorded, ns, entry, now); overdueFrom.After(now) {
		return recorded, recorded, false
	}
	all = recorded.joined(s.inForce(log.unexaminedChanges(entry).after(overdueFrom.Unix()), ns, entry, now))
	if !s.recorded && !s.hashApproved {
		all.Config, unrecorded = now.Unix(), true
	}
	if !namespaceRecorded {
		all.Namespace, unrecorded = now.Unix(), true
	}
	return recorded, all, unrecorded
}

// unexaminedChanges takes a Namespace's entry.
func (l *ChangeLog) unexaminedChanges(entry Change) (changes Wait) {
	return Wait{Config: l.Config.At, Namespace: entry.At}.after(l.UnexaminedFrom - 1)
}

// HasUnexaminedChange reports whether the config or a Namespace has a change that the daemon has yet to record or to examine.
func (s *State) HasUnexaminedChange(ns *team.Namespace) bool {
	entry, recorded := s.installation.ChangeLog.changeOf(ns)
	return !recorded || !s.recorded || s.installation.ChangeLog.unexaminedChanges(entry).Latest() != 0
}
