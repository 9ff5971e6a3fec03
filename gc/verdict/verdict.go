// Package verdict decides what happens to an object. The daemon acts on these verdicts, and the plugin prints them.
//
// To follow a decision, read judge.go, levels.go and counts.go, and then verdict.go. The files edit*.go work out the
// edits that keep other controllers from an object. The files explain*.go and warnings*.go only put a decision into words.
package verdict

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// State is where an object stands.
type State string

// The states.
const (
	Unfinished  State = "unfinished"
	Kept        State = "kept"
	Scheduled   State = "scheduled"
	Due         State = "due"
	Terminating State = "terminating"
)

// Reason is why an object is kept.
type Reason string

// The reasons.
const (
	ReasonExcluded     Reason = "excluded"
	ReasonError        Reason = "error"
	ReasonHold         Reason = "hold"
	ReasonChild        Reason = "child"
	ReasonReplica      Reason = "replica"
	ReasonMisspeltKey  Reason = "misspelt-key"
	ReasonInvalidTTL   Reason = "invalid-ttl"
	ReasonNoTTL        Reason = "no-ttl"
	ReasonNever        Reason = "never"
	ReasonGate         Reason = "gate"
	ReasonOwned        Reason = "owned"
	ReasonGitOps       Reason = "gitops"
	ReasonHelm         Reason = "helm"
	ReasonOtherCleaner Reason = "other-cleaner"
	ReasonDescendant   Reason = "descendant"
	ReasonVolumes      Reason = "volumes"
	ReasonNoFinishTime Reason = "no-finish-time"
	ReasonKeepLast     Reason = "keep-last"
	ReasonNoArchive    Reason = "no-archive"
)

// Reasons lists every reason. Where several apply, a verdict gives the first.
func Reasons() []Reason {
	return []Reason{
		ReasonExcluded, ReasonError, ReasonHold, ReasonChild, ReasonReplica, ReasonMisspeltKey, ReasonInvalidTTL,
		ReasonNoTTL, ReasonNever, ReasonGate, ReasonOwned, ReasonGitOps, ReasonHelm, ReasonOtherCleaner, ReasonDescendant,
		ReasonVolumes, ReasonNoFinishTime, ReasonKeepLast, ReasonNoArchive,
	}
}

// Verdict is the decision on one object at one time.
type Verdict struct {
	State      State
	Reason     Reason // set if Kept
	Outcome    kinds.Outcome
	FinishedAt time.Time
	// ExpiresAt is set if time alone will make the object due, which includes a hold or a keepLastFor that ends.
	ExpiresAt time.Time
	DeletedAt time.Time  // set if Terminating
	Source    ttl.Source // the level that decides, even with a bad value
	Rule      string     // set if Source is SourceRule, and as POLICY/RULE if it is SourcePolicy
	TTL       ttl.Lifetime
	HasTTL    bool
	Capped    bool // maxTTL cut the source's value down to TTL
	Surplus   bool // it is beyond Rule's keepAtMost, so that TTL is minTTL

	// Run is set for a Pod that goes by a podTTL. Source, Rule and TTL are then those of the podTTL, and TTL counts from Run's finish.
	Run *slim.Object
	// PodsExpireAt is set for a run with finished Pods, if a podTTL may take those before it.
	PodsExpireAt time.Time

	// Grace says that the object is overdue, but Scheduled to wait for Unapproved to be taken back or approved.
	Grace bool
	// OverdueSince is the deadline of an object that is Postponed. ExpiresAt is then the end of the wait, or zero if it has none.
	OverdueSince time.Time
	Unapproved   grace.Unapproved
	// ForGrace is what the daemon tells its Examiner.
	ForGrace grace.ObjectState

	// Archive says that the object has finished, and is not to be deleted without its record.
	Archive bool

	Propagation metav1.DeletionPropagation
	Edit        Edit
	// ParkBy, with Park or Archive, is the soonest that the native TTL could delete the object, if it has one.
	ParkBy   time.Time
	Warnings []marks.Warning
	// Recheck is when time alone changes this verdict next, or zero if it never does.
	Recheck time.Time
}

// MatchedRules names the rules that match the object, whether or not they decide anything.
func (j *Judgement) MatchedRules() (names []string) {
	for i, r := range j.judge.RulesByResource[j.Resource] {
		if j.matches(i, r) {
			names = append(names, r.Name)
		}
	}
	for _, r := range j.matched.policies.all() {
		names = append(names, r.FullName())
	}
	return names
}

// after is the deadline that a lifetime gives.
func (j *inputs) after(lifetime ttl.Lifetime) time.Time {
	return ttl.AsDeadline(j.finishedAt.Add(time.Duration(lifetime)))
}

// Verdict is what is to happen.
func (j *Judgement) Verdict() Verdict {
	v := Verdict{State: Unfinished, Outcome: j.Outcome, FinishedAt: j.finishedAt, Source: j.winner.source}
	if j.winner.rule != nil {
		v.Rule = j.winner.rule.FullName()
	}
	if j.winner.valid() {
		v.HasTTL, v.TTL, v.Capped, v.Surplus = true, j.winner.lifetime, j.winner.capped, j.winner.surplus
	}
	if j.byPodTTL() {
		v.Run = j.ofRun.object
	} else if j.cascade.hasPods {
		v.PodsExpireAt = j.podsExpireAt()
	}
	if j.Outcome != "" || j.Problem != "" {
		j.settle(&v)
	}
	if until := j.heldUntil(); j.now.Before(until) {
		v.Recheck = ttl.EarlierOf(v.Recheck, until)
	}
	for _, until := range [...]time.Time{
		j.sparedUntil(), j.cascade.heldUntil, j.cascade.ownersHeldUntil, j.volumesKeepUntil(), j.otherCleanerKeepsUntil(),
	} {
		if j.now.Before(until) && !until.Equal(ttl.EndOfTime) {
			v.Recheck = ttl.EarlierOf(v.Recheck, until)
		}
	}
	if j.DeletedAt != 0 {
		v.Grace = false
		v.State, v.Reason, v.DeletedAt, v.Recheck = Terminating, "", time.Unix(j.DeletedAt, 0).UTC(), time.Time{}
		if stuckAt := v.DeletedAt.Add(stuckAfter); j.now.Before(stuckAt) {
			v.Recheck = stuckAt
		}
	}
	v.ForGrace.InGrace, v.ForGrace.Gone = v.Grace, v.State == Terminating
	v.ForGrace.InDoubt = v.Reason == ReasonError && j.Problem == "" || j.podTTLInDoubt()
	v.Propagation, v.Archive = j.propagation(), j.Outcome != "" && !j.finishedAt.IsZero() && j.needsRecord()
	if !j.judge.Excludes(j.Namespace) {
		patch, patchAgainAt := editor{j}.parkingEdit()
		v.Edit, v.Recheck = patch, ttl.EarlierOf(v.Recheck, patchAgainAt)
		if patch == Park || v.Archive && j.Native.Field.Set {
			v.ParkBy = editor{j}.soonestNativeDeadline()
		}
		if patch == "" {
			v.Edit = editor{j}.ownerEdit()
		}
		if !v.Edit.Protects() && j.cascade.descendantsDoubt != "" { // it would let Kubernetes delete a descendant that may be held
			v.Edit = ""
		}
		v.Warnings = warner{wording{j}}.warnings(&v)
	}
	return v
}

// deadline is when the TTL in force ends.
func (j *Judgement) deadline() time.Time {
	if j.byPodTTL() {
		return j.ofRun.deadline
	}
	return j.after(j.winner.lifetime)
}

// expiry gives the first reason that keeps the object, if any does, and when time alone will make it due, if it will.
func (j *Judgement) expiry() (first Reason, at time.Time) {
	at, expires := j.keptUntil()
	for _, reason := range Reasons() {
		if j.keeps(reason) {
			first, expires = cmp.Or(first, reason), expires && reason.canEndInTime()
		}
	}
	for _, owner := range j.ownersOfPod() {
		until, ends := owner.keptUntil()
		at, expires = ttl.LaterOf(at, until), expires && ends
	}
	if !expires {
		return first, time.Time{}
	}
	return first, ttl.LaterOf(at, ttl.LaterOf(j.deadline(), j.uncountedUntil()))
}

func (r Reason) canEndInTime() bool {
	return slices.Contains([]Reason{ReasonHold, ReasonOtherCleaner, ReasonDescendant, ReasonVolumes, ReasonKeepLast}, r)
}

// keptUntil is when the last of those reasons ends, or has ended, unless time alone does not end one of them.
func (j *Judgement) keptUntil() (until time.Time, ends bool) {
	until = ttl.LaterOf(j.otherCleanerKeepsUntil(), j.descendantsKeepUntil())
	until = ttl.LaterOf(until, ttl.LaterOf(j.volumesKeepUntil(), j.sparedUntil()))
	return ttl.LaterOf(until, j.heldUntil()), !until.Equal(ttl.EndOfTime) && !j.heldIndefinitely()
}

func (j *Judgement) settle(v *Verdict) {
	v.Reason, v.ExpiresAt = j.expiry()
	j.applyGrace(v)
	switch {
	case v.Reason != "":
		v.State = Kept
	case v.Postponed(), j.now.Before(v.ExpiresAt):
		v.State, v.Recheck = Scheduled, ttl.EarlierOf(v.Recheck, v.ExpiresAt)
	case j.cascadeDoubt() != "": // it comes last, so that a watch that is down changes only the verdicts that it must
		v.State, v.Reason, v.ExpiresAt = Kept, ReasonError, time.Time{}
	default:
		v.State = Due
	}
}

func (j *Judgement) keeps(reason Reason) bool {
	return j.keepsItself(reason) || j.ofRun != nil && j.ownerKeptFor(reason) != nil
}

func (j *Judgement) keepsItself(reason Reason) bool {
	switch reason {
	case ReasonExcluded:
		return j.judge.Excludes(j.Namespace)
	case ReasonError:
		return j.Problem != "" || j.nsUnread || j.matched.failed != nil || (j.holdsInDoubt() || j.winner.doubt) && !j.keeps(ReasonChild)
	case ReasonHold:
		return j.anyHold(func(h marks.Holds) bool { return h.WellSpelt().Active(j.now) })
	case ReasonChild:
		return j.isChild() && !j.byPodTTL()
	case ReasonReplica:
		return j.Guards.ReplicaOf != ""
	case ReasonMisspeltKey:
		return j.winner.misspelt || j.anyHold(func(h marks.Holds) bool { return h.Misspelt.Found() })
	case ReasonInvalidTTL:
		return j.winner.problem != "" && !j.winner.misspelt && !j.winner.doubt
	case ReasonNoTTL:
		return j.winner.source == ""
	case ReasonNever:
		return j.winner.valid() && j.winner.lifetime == ttl.Forever
	case ReasonGate:
		return j.Waiting || j.matched.waitingFor != nil || j.Guards.Orphaning
	case ReasonOwned:
		return j.Guards.OwnedBy != "" && !j.lifted(marks.GuardOwned)
	case ReasonGitOps:
		return j.Guards.GitOpsTool != "" && !j.lifted(marks.GuardGitOps)
	case ReasonHelm:
		return j.helmGuards(j.winner.source)
	case ReasonOtherCleaner:
		return j.now.Before(j.otherCleanerKeepsUntil())
	case ReasonDescendant:
		return j.now.Before(j.descendantsKeepUntil())
	case ReasonVolumes:
		return j.now.Before(j.volumesKeepUntil())
	case ReasonNoFinishTime:
		return j.finishedAt.IsZero() && !j.byPodTTL()
	case ReasonKeepLast:
		return j.now.Before(j.sparedUntil())
	case ReasonNoArchive:
		return j.judge.installation.NoArchive && j.needsRecord()
	}
	return true // a reason with no test keeps everything, so the omission cannot go unnoticed
}

func (j *Judgement) propagation() metav1.DeletionPropagation {
	switch {
	case j.ForeignFinalizer: // foreground would take the children that the finalizer's controller still needs
		return metav1.DeletePropagationBackground
	case j.matched.propagation != "":
		return j.matched.propagation
	}
	return j.judge.Propagation
}
