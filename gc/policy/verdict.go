// Package policy decides what happens to an object: it holds the config, the TTL syntax,
// the slim record and the verdict. The daemon acts on these verdicts and the plugin prints them.
package policy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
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
		ReasonNoTTL, ReasonNever, ReasonGate, ReasonOwned, ReasonGitOps, ReasonHelm, ReasonDescendant, ReasonVolumes,
		ReasonNoFinishTime, ReasonKeepLast, ReasonNoArchive,
	}
}

// Source is the level that a TTL comes from.
type Source string

// The sources, highest first.
const (
	SourceObject    Source = "object"
	SourceSpec      Source = "spec"
	SourceScheduler Source = "scheduler"
	SourcePolicy    Source = "policy"
	SourceNamespace Source = "namespace"
	SourceRule      Source = "rule"
)

// Sources lists every source, highest first.
func Sources() []Source {
	return []Source{SourceObject, SourceSpec, SourceScheduler, SourcePolicy, SourceNamespace, SourceRule}
}

// isDefault is true for the levels that the object itself did not ask for.
func (s Source) isDefault() bool { return s != "" && s != SourceObject && s != SourceSpec }

// Verdict is the decision on one object at one time.
type Verdict struct {
	State      State
	Reason     Reason // set if Kept
	Outcome    kinds.Outcome
	FinishedAt time.Time
	// ExpiresAt is set if time alone will make the object due, which includes a hold or a keepLastFor that ends.
	ExpiresAt time.Time
	DeletedAt time.Time // set if Terminating
	Source    Source    // the level that decides, even with a bad value
	Rule      string    // set if Source is SourceRule, and as POLICY/RULE if it is SourcePolicy
	TTL       Lifetime
	HasTTL    bool
	Capped    bool // maxTTL cut the source's value down to TTL
	Surplus   bool // it is beyond Rule's keepAtMost, so that TTL is minTTL

	// Grace says that the object is overdue, but Scheduled to wait for Unapproved to be taken back or approved.
	Grace bool
	// OverdueSince is the deadline of an object that is Postponed. ExpiresAt is then the end of the wait, or zero if it has none.
	OverdueSince time.Time
	Unapproved   Unapproved
	// ForGrace is what the daemon tells its Examiner.
	ForGrace overdue

	// Archive says that the object has finished, and is not to be deleted without its record.
	Archive bool

	Propagation metav1.DeletionPropagation
	Patch       NativePatch
	// ParkBy, with Park or Archive, is the soonest that the native TTL could delete the object, if it has one.
	ParkBy   time.Time
	Warnings []Warning
	// Recheck is when time alone changes this verdict next, or zero if it never does.
	Recheck time.Time
}

// MatchedRules names the rules that match the object, whether or not they decide anything.
func (j *Judgement) MatchedRules() (names []string) {
	for i, r := range j.config.rules[j.resource] {
		if j.ruleAnswer(i, r) != ruleMissed {
			names = append(names, r.name)
		}
	}
	for _, r := range j.matched.policies.all() {
		names = append(names, r.fullName())
	}
	return names
}

// after is the deadline that a lifetime gives.
func (j *inputs) after(lifetime Lifetime) time.Time {
	return asDeadline(j.finishedAt.Add(time.Duration(lifetime)))
}

// Verdict is what is to happen.
func (j *Judgement) Verdict() Verdict {
	v := Verdict{State: Unfinished, Outcome: j.outcome, FinishedAt: j.finishedAt, Source: j.winner.source}
	if j.winner.rule != nil {
		v.Rule = j.winner.rule.fullName()
	}
	if j.winner.valid() {
		v.HasTTL, v.TTL, v.Capped, v.Surplus = true, j.winner.lifetime, j.winner.capped, j.winner.surplus
	}
	if j.outcome != "" || j.problem != "" {
		j.settle(&v)
	}
	if until := j.heldUntil(); j.now.Before(until) {
		v.Recheck = earlierOf(v.Recheck, until)
	}
	for _, until := range [...]time.Time{j.sparedUntil(), j.cascade.heldUntil, j.cascade.ownersHeldUntil, j.volumesKeepUntil()} {
		if j.now.Before(until) && !until.Equal(endOfTime) {
			v.Recheck = earlierOf(v.Recheck, until)
		}
	}
	if j.deletedAt != 0 {
		v.Grace = false
		v.State, v.Reason, v.DeletedAt, v.Recheck = Terminating, "", time.Unix(j.deletedAt, 0).UTC(), time.Time{}
		if stuckAt := v.DeletedAt.Add(stuckAfter); j.now.Before(stuckAt) {
			v.Recheck = stuckAt
		}
	}
	v.ForGrace.inGrace, v.ForGrace.inDoubt, v.ForGrace.gone = v.Grace, v.Reason == ReasonError && j.problem == "", v.State == Terminating
	v.Propagation, v.Archive = j.propagation(), j.outcome != "" && !j.finishedAt.IsZero() && j.needsRecord()
	if !j.config.Excludes(j.namespace) {
		patch, patchAgainAt := editor{j}.nativePatch()
		v.Patch, v.Recheck = patch, earlierOf(v.Recheck, patchAgainAt)
		if patch == Park || v.Archive && j.native.field.set {
			v.ParkBy = editor{j}.soonestNativeDeadline()
		}
		if patch == "" {
			v.Patch = editor{j}.ownerPatch()
		}
		if !v.Patch.Protects() && j.cascade.descendantsDoubt != "" { // it would let Kubernetes delete a descendant that may be held
			v.Patch = ""
		}
		v.Warnings = warner{wording{j}}.warnings(&v)
	}
	return v
}

func (j *Judgement) settle(v *Verdict) {
	expires := true
	for _, reason := range Reasons() {
		if !j.keeps(reason) {
			continue
		}
		if v.Reason == "" {
			v.Reason = reason
		}
		expires = expires && j.endsInTime(reason)
	}
	if expires {
		v.ExpiresAt = laterOf(laterOf(j.after(v.TTL), j.uncountedUntil()), laterOf(j.heldUntil(), j.sparedUntil()))
		v.ExpiresAt = laterOf(v.ExpiresAt, laterOf(j.descendantsKeepUntil(), j.volumesKeepUntil()))
	}
	j.applyGrace(v)
	switch {
	case v.Reason != "":
		v.State = Kept
	case v.Postponed(), j.now.Before(v.ExpiresAt):
		v.State, v.Recheck = Scheduled, earlierOf(v.Recheck, v.ExpiresAt)
	case j.cascadeDoubt() != "": // it comes last, so that a watch that is down changes only the verdicts that it must
		v.State, v.Reason, v.ExpiresAt = Kept, ReasonError, time.Time{}
	default:
		v.State = Due
	}
}

func (j *Judgement) keeps(reason Reason) bool {
	switch reason {
	case ReasonExcluded:
		return j.config.Excludes(j.namespace)
	case ReasonError:
		return j.problem != "" || j.nsUnread || j.matched.failed != nil || (j.holdsInDoubt() || j.winner.doubt) && !j.keeps(ReasonChild)
	case ReasonHold:
		return j.anyHold(func(h Holds) bool { return h.wellSpelt().Active(j.now) })
	case ReasonChild:
		return j.isChild()
	case ReasonReplica:
		return j.guards.replicaOf != ""
	case ReasonMisspeltKey:
		return j.winner.misspelt || j.anyHold(func(h Holds) bool { return h.misspelt.found() })
	case ReasonInvalidTTL:
		return j.winner.problem != "" && !j.winner.misspelt && !j.winner.doubt
	case ReasonNoTTL:
		return j.winner.source == ""
	case ReasonNever:
		return j.winner.valid() && j.winner.lifetime == forever
	case ReasonGate:
		return j.waiting || j.matched.waitingFor != nil || j.guards.orphaning
	case ReasonOwned:
		return j.guards.ownedBy != "" && !j.lifted(guardOwned)
	case ReasonGitOps:
		return j.guards.gitOpsTool != "" && !j.lifted(guardGitOps)
	case ReasonHelm:
		return j.helmGuards(j.winner.source)
	case ReasonDescendant:
		return j.now.Before(j.descendantsKeepUntil())
	case ReasonVolumes:
		return j.now.Before(j.volumesKeepUntil())
	case ReasonNoFinishTime:
		return j.finishedAt.IsZero()
	case ReasonKeepLast:
		return j.now.Before(j.sparedUntil())
	case ReasonNoArchive:
		return j.config.installation.NoArchive && j.needsRecord()
	}
	return true // a reason with no test keeps everything, so the omission cannot go unnoticed
}

func (j *Judgement) endsInTime(reason Reason) bool {
	switch reason {
	case ReasonHold:
		return !j.heldIndefinitely()
	case ReasonKeepLast:
		return !j.sparedUntil().Equal(endOfTime)
	case ReasonDescendant:
		return !j.descendantsKeepUntil().Equal(endOfTime)
	case ReasonVolumes:
		return !j.volumesKeepUntil().Equal(endOfTime)
	default:
		return false
	}
}

func (j *Judgement) propagation() metav1.DeletionPropagation {
	switch {
	case j.finalized: // foreground would take the children that the finalizer's controller still needs
		return metav1.DeletePropagationBackground
	case j.matched.propagation != "":
		return j.matched.propagation
	}
	return j.config.propagation
}
