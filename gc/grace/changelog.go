package grace

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// mostNamespaces bounds the entries of a ChangeLog, which has to fit in a ConfigMap.
const mostNamespaces = 5000

// ChangeLog says when each source of defaults last changed, and what waits because of those changes. The sources are the
// config and what each namespace sets for itself. A ChangeLog never changes once made. Its JSON is stored in the cluster,
// so later releases must be able to read it.
type ChangeLog struct {
	ConfigChanges
	// LabelKeys are the labels of a Namespace that its digest covers.
	LabelKeys []string `json:"labelKeys,omitempty"`
	// Namespaces is keyed by a hash of the UID. One that sets nothing and has no recent change has no entry.
	Namespaces map[string]Change `json:"namespaces,omitempty"`
	// Rest stands for the Namespaces that have no entry. Its digest sums up those of them that set something but found no room.
	Rest Change `json:"rest,omitzero"`

	// UnexaminedFrom is the time, in Unix seconds, from which changes have yet to be compared with the objects.
	// What they make overdue has no wait of its own so far.
	UnexaminedFrom int64 `json:"unexaminedFrom,omitempty"`
	Waits          Waits `json:"waits,omitempty"`
	// ClearedUpTo is a time, in Unix seconds, before which no object was due that still exists. A leader that finds
	// one all the same knows that something has changed which no digest covers.
	ClearedUpTo int64 `json:"clearedUpTo,omitempty"`

	lost        bool              // see LostChangeLog
	restDigests map[string]string // what Rest sums up; known only to the process that observed them
}

// Change is the state of one source, and since when it has been so.
type Change struct {
	Digest string `json:"digest,omitempty"`
	At     int64  `json:"at,omitempty"` // Unix seconds; 0 once a Namespace's change is older than the grace
	// Premature is an approval that lay in the future when it was first seen, and so never counts.
	Premature int64 `json:"premature,omitempty"`

	before priorState
}

// priorState is what a source was before a change that is still unexamined.
type priorState struct {
	digest string
	known  bool // false where going back to that digest would not undo the change
}

// LostChangeLog stands in for one that was emptied or damaged. Every source counts as changed,
// and an approval of the config by its hash may have been used before, so it does not count.
// The config may also have just dropped its grace, so the default one is taken to have been in force.
func LostChangeLog() *ChangeLog {
	return &ChangeLog{lost: true, ConfigChanges: ConfigChanges{Grace: config.DefaultGrace}}
}

// UnreadChangeLog stands in until the stored one has been read, which may have a longer grace than the config.
func UnreadChangeLog() *ChangeLog {
	return &ChangeLog{lost: true, ConfigChanges: ConfigChanges{Grace: ttl.Forever}}
}

// Empty is true until a leader has recorded a config.
func (l *ChangeLog) Empty() bool { return l.Config.Digest == "" }

// observation is one comparison of a ChangeLog with the present.
type observation struct {
	before, next *ChangeLog
	now          time.Time
	approvedAll  int64 // the approval of every namespace
	// latestApproval is among those seen so far, in any namespace.
	latestApproval int64
	room           int // for new entries
}

// observe returns the log with every difference from the present recorded as a change at now. It needs all the
// Namespaces, by name. Those in reowned have changed in a way that no digest shows: an object has lost its owner.
func (l *ChangeLog) observe(state *State, namespaces map[string]*team.Namespace, reowned map[string]bool, now time.Time) *ChangeLog {
	next := *l
	next.lost, next.LabelKeys, next.Namespaces, next.restDigests = false, state.config.NamespaceLabelKeys(), map[string]Change{}, nil
	approvedAll, premature := state.approvalOfAll.Counts(l.Config.Premature, now)
	next.Config.Premature = cmp.Or(premature, l.Config.Premature)
	o := observation{before: l, next: &next, now: now, approvedAll: approvedAll, latestApproval: approvedAll, room: mostNamespaces}

	if slices.ContainsFunc(state.installation.Namespaces, func(name string) bool { return namespaces[name] == nil }) {
		maps.Copy(next.Namespaces, l.Namespaces) // one that cannot be read is not gone
	}
	var withoutEntry []string
	for name, ns := range namespaces {
		if entry, found := l.Namespaces[ns.Key]; found {
			next.Namespaces[ns.Key], _ = o.compare(ns, entry, reowned[name])
		} else {
			withoutEntry = append(withoutEntry, name)
		}
	}
	maps.DeleteFunc(next.Namespaces, func(_ string, entry Change) bool { return entry == Change{} })
	o.room -= len(next.Namespaces)
	slices.Sort(withoutEntry)
	o.observeRest(withoutEntry, namespaces, reowned)
	if next.observeConfig(l, state, max(changeTime(now, o.latestApproval), l.Config.At)) {
		next.UnexaminedFrom = min(next.UnexaminedFrom, next.Config.At)
	}
	return &next
}

// compare returns a Namespace's entry as it is to be now.
func (o *observation) compare(ns *team.Namespace, entry Change, reowned bool) (_ Change, changed bool) {
	approvedUpTo, premature := ns.Approvals(entry.Premature, o.now)
	entry.Premature, o.latestApproval = cmp.Or(premature, entry.Premature), max(o.latestApproval, approvedUpTo)
	// The old digest is compared by the old labels: which labels count is the config's change, not the Namespace's.
	if changed = reowned || entry.Digest != ns.Digest(o.before.LabelKeys, entry.Digest); changed {
		if !o.before.unexamined(entry) {
			entry.before = priorState{entry.Digest, true}
		}
		entry.before.known = entry.before.known && !reowned
		entry.At = o.changedNow(max(approvedUpTo, o.approvedAll))
	}
	entry.Digest = ns.Digest(o.next.LabelKeys, entry.Digest)
	return entry, changed
}

func (o *observation) changedNow(approval int64) int64 {
	at := changeTime(o.now, approval)
	o.next.UnexaminedFrom = min(o.next.UnexaminedFrom, at)
	return at
}

// observeRest gives an entry to each of the Namespaces that needs one, as far as there is room.
func (o *observation) observeRest(names []string, namespaces map[string]*team.Namespace, reowned map[string]bool) {
	known, allChanged := o.before.restDigests, o.before.lost
	if known == nil && o.before.Rest.Digest != "" || allChanged { // at most their sum is known
		known = map[string]string{}
		for _, name := range names {
			approvedUpTo, _ := namespaces[name].Approvals(0, o.now)
			o.latestApproval = max(o.latestApproval, approvedUpTo)
			known[namespaces[name].Key] = namespaces[name].Digest(o.before.LabelKeys, "")
		}
		allChanged = allChanged || sumOfDigests(known) != o.before.Rest.Digest
	}
	if allChanged {
		o.next.Rest.At = o.changedNow(o.latestApproval)
	}
	shared, rest := o.next.Rest.At, map[string]string{}
	for _, name := range names {
		ns := namespaces[name]
		entry, changed := o.compare(ns, Change{Digest: known[ns.Key], At: shared}, reowned[name])
		switch {
		case entry == Change{At: shared}:
		case o.room > 0:
			o.next.Namespaces[ns.Key] = entry
			o.room--
		case changed:
			o.next.Rest.At = max(o.next.Rest.At, entry.At)
			fallthrough
		default:
			rest[ns.Key] = entry.Digest
		}
	}
	o.next.restDigests, o.next.Rest.Digest = rest, sumOfDigests(rest)
}

// sumOfDigests disregards the empty ones, and is empty if there are no others.
func sumOfDigests(digests map[string]string) string {
	digests = maps.Clone(digests)
	if maps.DeleteFunc(digests, func(_, digest string) bool { return digest == "" }); len(digests) == 0 {
		return ""
	}
	return shorthash.Of(digests) // fmt sorts the keys
}

// changeTime is later than an approval that is already there, even within the same second.
func changeTime(now time.Time, approval int64) int64 { return max(now.Unix(), approval+1) }

func (l *ChangeLog) unexamined(change Change) bool {
	return change.At != 0 && change.At >= l.UnexaminedFrom
}

// changeOf returns a Namespace's entry, and false if it no longer is as recorded.
func (l *ChangeLog) changeOf(ns *team.Namespace) (entry Change, recorded bool) {
	entry, found := l.Namespaces[ns.Key]
	switch {
	case l.lost:
		return Change{}, false
	case !found && l.restDigests == nil && l.Rest.Digest != "":
		return l.Rest, true
	case !found:
		entry = Change{Digest: l.restDigests[ns.Key], At: l.Rest.At}
	}
	return entry, entry.Digest == ns.Digest(l.LabelKeys, entry.Digest)
}

// SameFor reports whether both logs give a Namespace's objects the same verdicts. The Namespace is nil for cluster-scoped objects.
func (l *ChangeLog) SameFor(other *ChangeLog, ns *team.Namespace) bool {
	if l == other {
		return true
	}
	ns = cmp.Or(ns, &team.Namespace{})
	mine, recorded := l.changeOf(ns)
	theirs, alsoRecorded := other.changeOf(ns)
	return l.SameWaitsFor(other, ns) && recorded == alsoRecorded && l.unexaminedChanges(mine) == other.unexaminedChanges(theirs)
}

// SameWaitsFor is SameFor but for the unexamined changes of the Namespace, which hold up only what is overdue or parked.
func (l *ChangeLog) SameWaitsFor(other *ChangeLog, ns *team.Namespace) bool {
	key := cmp.Or(ns, &team.Namespace{}).Key
	return l.Config == other.Config && l.Former == other.Former && l.lost == other.lost && l.Waits.sameFor(other.Waits, key) &&
		l.Namespaces[key].Premature == other.Namespaces[key].Premature
}
