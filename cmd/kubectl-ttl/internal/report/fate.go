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
		fate = ownFate{deadline: deadlineOf(planned), rule: sourceOf(planned, one.Namespace()), kept: string(planned.Reason)}
	}
	switch {
	case one.today == nil, slices.Contains(s.unwatched, one.Resource()):
	case one.today == one.planned:
		today, fate.inGrace = planned, planned.Grace
	default:
		today = s.today.eval.Judgement(one.today).Verdict()
	}
	fate.deleted = !deadlineOf(today).IsZero() || s.goesWithoutTTLGC(one, today)
	return fate
}

func deadlineOf(v verdict.Verdict) time.Time {
	if v.Postponed() {
		return v.OverdueSince
	}
	return v.ExpiresAt
}

// goesWithoutTTLGC reports whether another controller will delete the object, after any edit that a running daemon makes to it.
func (s *survey) goesWithoutTTLGC(one *object, today verdict.Verdict) bool {
	facts := one.Facts()
	if facts.Native.Field.Set && today.Edit != verdict.Park || today.Edit == verdict.Restore {
		return true
	}
	// A JobSet's own clean-up takes only its Jobs, which have their TTL fields.
	if facts.Resource != kinds.JobSetResource && facts.OperatorCleanup.Of(facts.Outcome).Set ||
		facts.Tekton.MaxKeepRuns || s.snap.IsPruned(one.Object) {
		return true
	}
	if one.Scheduler().Kind == nil || one.Parent().Detached || today.Edit == verdict.Detach {
		return false
	}
	scheduler := s.snap.Rules.In(facts.Namespace).Scheduler(one.Scheduler())
	if !one.IsRunOf(scheduler) {
		return false
	}
	_, prunes := scheduler.State.Limits[facts.Outcome]
	return prunes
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
