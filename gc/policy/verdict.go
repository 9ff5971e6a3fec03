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
	ReasonInvalidTTL   Reason = "invalid-ttl"
	ReasonNoTTL        Reason = "no-ttl"
	ReasonNever        Reason = "never"
	ReasonGate         Reason = "gate"
	ReasonOwned        Reason = "owned"
	ReasonGitOps       Reason = "gitops"
	ReasonNoFinishTime Reason = "no-finish-time"
	ReasonKeepLast     Reason = "keep-last"
)

// Reasons lists every reason. Where several apply, a verdict gives the first.
func Reasons() []Reason {
	return []Reason{
		ReasonExcluded, ReasonError, ReasonHold, ReasonChild, ReasonReplica, ReasonInvalidTTL, ReasonNoTTL,
		ReasonNever, ReasonGate, ReasonOwned, ReasonGitOps, ReasonNoFinishTime, ReasonKeepLast,
	}
}

// Source is the level that a TTL comes from.
type Source string

// The sources, highest first.
const (
	SourceObject    Source = "object"
	SourceSpec      Source = "spec"
	SourceNamespace Source = "namespace"
	SourceRule      Source = "rule"
)

// Sources lists every source, highest first.
func Sources() []Source { return []Source{SourceObject, SourceSpec, SourceNamespace, SourceRule} }

// Verdict is the decision on one object at one time.
type Verdict struct {
	State      State
	Reason     Reason // set if Kept
	Outcome    kinds.Outcome
	FinishedAt time.Time
	// ExpiresAt is set if time alone will make the object due, which includes a hold that ends.
	ExpiresAt time.Time
	DeletedAt time.Time // set if Terminating
	Source    Source    // the level that decides, even with a bad value
	Rule      string    // set if Source is SourceRule
	TTL       Lifetime
	HasTTL    bool

	Propagation metav1.DeletionPropagation
	Patch       NativePatch
	Warnings    []Warning
	// Recheck is when time alone changes this verdict next, or zero if it never does.
	Recheck time.Time
}

// Decide is the one place where an object's fate is settled. It is pure.
// The Namespace is nil if it could not be read, and is ignored for a cluster-scoped object.
// Newest says that the object is among those that keepLast spares in its Group.
func (c *Config) Decide(r *Record, ns *Namespace, newest bool, now time.Time) Verdict {
	j := c.judge(r, ns, newest, now)
	return j.verdict()
}

// judgement holds the inputs of one decision, and the steps that several parts of it share.
type judgement struct {
	facts
	config     *Config
	finishedAt time.Time
	ns         Namespace // empty if unread or cluster-scoped
	nsUnread   bool
	newest     bool
	now        time.Time
	matched    matchedRules
	winner     offer
}

func (c *Config) judge(r *Record, ns *Namespace, newest bool, now time.Time) judgement {
	j := judgement{facts: r.facts.Value(), config: c, finishedAt: r.finishedAt, newest: newest, now: now}
	if j.namespace != "" {
		if j.nsUnread = ns == nil; !j.nsUnread {
			j.ns = *ns
		}
	}
	if j.outcome != "" {
		j.matched = j.matchRules()
		for candidate := range j.offers {
			j.winner = candidate
			break
		}
	}
	return j
}

func (j *judgement) verdict() Verdict {
	v := Verdict{State: Unfinished, Outcome: j.outcome, FinishedAt: j.finishedAt, Source: j.winner.source}
	if j.winner.rule != nil {
		v.Rule = j.winner.rule.name
	}
	if v.HasTTL = j.winner.valid(); v.HasTTL {
		v.TTL = j.lifetime()
	}
	if j.outcome != "" || j.problem != "" {
		j.settle(&v)
	}
	if until := j.heldUntil(); j.now.Before(until) {
		v.Recheck = until
	}
	if j.deletedAt != 0 {
		v.State, v.Reason, v.DeletedAt, v.Recheck = Terminating, "", time.Unix(j.deletedAt, 0).UTC(), time.Time{}
		if stuckAt := v.DeletedAt.Add(stuckAfter); j.now.Before(stuckAt) {
			v.Recheck = stuckAt
		}
	}
	v.Propagation = j.propagation()
	if !j.config.excludes(j.namespace) {
		v.Patch, v.Warnings = j.nativePatch(), j.warnings(&v)
	}
	return v
}

func (j *judgement) settle(v *Verdict) {
	expires := true
	for _, reason := range Reasons() {
		if !j.keeps(reason) {
			continue
		}
		if v.Reason == "" {
			v.Reason = reason
		}
		expires = expires && reason == ReasonHold && !j.heldIndefinitely()
	}
	if expires {
		v.ExpiresAt = ceilSecond(j.finishedAt.Add(time.Duration(v.TTL)))
		if until := j.heldUntil(); until.After(v.ExpiresAt) {
			v.ExpiresAt = until
		}
	}
	switch {
	case v.Reason != "":
		v.State = Kept
	case j.now.Before(v.ExpiresAt):
		v.State, v.Recheck = Scheduled, v.ExpiresAt
	default:
		v.State = Due
	}
}

func (j *judgement) keeps(reason Reason) bool {
	switch reason {
	case ReasonExcluded:
		return j.config.excludes(j.namespace)
	case ReasonError:
		return j.problem != "" || j.nsUnread || j.matched.failed
	case ReasonHold:
		return j.held()
	case ReasonChild:
		return j.guards.childOf != ""
	case ReasonReplica:
		return j.guards.replicaOf != ""
	case ReasonInvalidTTL:
		return j.winner.problem != ""
	case ReasonNoTTL:
		return j.winner.source == ""
	case ReasonNever:
		return j.winner.valid() && j.lifetime() == forever
	case ReasonGate:
		return j.waiting || j.matched.waitingFor != nil || j.guards.orphaning
	case ReasonOwned:
		return j.guards.ownedBy != "" && !j.guards.lifted.owned && !j.matched.lifted.owned
	case ReasonGitOps:
		return j.guards.gitOpsTool != "" && !j.guards.lifted.gitOps && !j.matched.lifted.gitOps
	case ReasonNoFinishTime:
		return j.finishedAt.IsZero()
	case ReasonKeepLast:
		return j.newest && j.winner.keepLast() > 0
	}
	return true // a reason with no test keeps everything, so the omission cannot go unnoticed
}

func (j *judgement) held() bool { return j.holds.Active(j.now) || j.ns.holds.Active(j.now) }

func (j *judgement) heldIndefinitely() bool { return j.holds.indefinite() || j.ns.holds.indefinite() }

func (j *judgement) heldUntil() time.Time {
	if j.holds.until.After(j.ns.holds.until) {
		return j.holds.until
	}
	return j.ns.holds.until
}

func (j *judgement) propagation() metav1.DeletionPropagation {
	switch {
	case j.finalized: // foreground would take the children that the finalizer's controller still needs
		return metav1.DeletePropagationBackground
	case j.matched.propagation != "":
		return j.matched.propagation
	}
	return j.config.propagation
}
