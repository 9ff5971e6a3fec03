package report

import (
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// ownFate is what becomes of an object whatever becomes of its owners.
type ownFate struct {
	// deadline is the forecast's, grace aside. It is zero if kept has the reason that there is none.
	deadline   time.Time
	rule, kept string
	inGrace    bool
	// deleted says that something in the cluster today will delete the object.
	deleted bool
	// afterAYear says that only a history limit will, and not within a year.
	afterAYear bool
}

// judge is for a finished object.
func (s *survey) judge(one *object) ownFate {
	if one.Terminating() {
		return ownFate{kept: findings.KeptTerminating, deleted: true}
	}
	fate := ownFate{kept: findings.KeptUnwatched}
	var planned, today verdict.Verdict
	if one.planned != nil {
		planned = s.planned.eval.Judgement(one.planned).Verdict()
		fate = ownFate{deadline: planned.Deadline(), rule: sourceOf(planned, one.Namespace()), kept: string(planned.Reason)}
	}
	switch {
	case one.today == nil, slices.Contains(s.unwatched, one.Resource()):
	case one.today == one.planned:
		today, fate.inGrace = planned, planned.Grace
	default:
		today = s.today.eval.Judgement(one.today).Verdict()
	}
	fate.deleted = !today.Deadline().IsZero() || s.goesWithoutTTLGC(one, today)
	if !fate.deleted && today.Edit != verdict.Detach {
		fate.deleted, fate.afterAYear = one.pruning != notPruned, one.pruning == prunedAfterAYear
	}
	return fate
}

// goesWithoutTTLGC reports whether a TTL field or an operator will delete the object, after any edit that a running daemon makes to it.
func (s *survey) goesWithoutTTLGC(one *object, today verdict.Verdict) bool {
	facts := one.Facts()
	if facts.Native.Field.Set && today.Edit != verdict.Park || today.Edit == verdict.Restore {
		return true
	}
	// A JobSet's own clean-up takes only its Jobs, which have their TTL fields.
	return facts.Resource != kinds.JobSetResource && facts.OperatorCleanup.Of(facts.Outcome).Set ||
		facts.Tekton.MaxKeepRuns || s.snap.IsPruned(one.Object)
}

// sourceOf names what gives a verdict its deadline.
func sourceOf(v verdict.Verdict, namespace string) string {
	switch {
	case v.Capped:
		return "the limit maxTTL"
	case v.Source == ttl.SourceRule:
		return v.Rule
	case v.Source == ttl.SourcePolicy:
		return "policy " + namespace + "/" + v.Rule
	case v.Source == ttl.SourceSpec:
		return "runs' own TTL fields"
	case v.Source == ttl.SourceScheduler:
		return "schedulers' annotations"
	case v.Source == ttl.SourceNamespace:
		return "Namespaces' annotations"
	}
	return "runs' own annotations"
}
