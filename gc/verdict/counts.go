package verdict

import (
	"cmp"
	"time"

	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// GroupsOf returns the groups in which keepLast and keepAtMost rank the object.
func (judge *Judge) GroupsOf(object *slim.Object, ns *team.Namespace) (groups ranking.Groups) {
	if !judge.Ranks && (ns == nil || len(ns.Rules.Policies()) == 0) || object.Terminating() {
		return ranking.Groups{}
	}
	j := judge.decide(&Case{Object: object, Namespace: ns})
	if j.matched.unknown { // It could otherwise push a true member out of a group that it does not belong to.
		return ranking.Groups{}
	}
	groupBy := func(o candidate, keep int) ranking.Group {
		if keep == 0 {
			return ranking.Group{}
		}
		group := ranking.Group{
			Resource: j.Resource, Namespace: j.Namespace, Outcome: j.Outcome, Policy: o.rule.Policy, Rule: o.rule.Name, Keep: keep,
			Policies: j.ns.Rules.PoliciesDigest, Value: string(object.Owner()),
		}
		if len(o.rule.Spec.GroupBy) > 0 {
			group.Value = j.groupLabel(o)
		}
		return group
	}
	ranked, alsoRanked := j.winner.ranked, j.winner.alsoRanked()
	groups.KeepLast, groups.AlsoLast = groupBy(ranked, ranked.keepLast()), groupBy(alsoRanked, alsoRanked.keepLast())
	if counting, most := j.keepAtMost(); most > 0 {
		groups.KeepAtMost = groupBy(counting, most)
		groups.KeepAtMost.AtMost = true
	}
	return groups
}

// groupLabel is the object's value for the groupBy of a matching rule.
func (j *levels) groupLabel(o candidate) string {
	if o.source == ttl.SourcePolicy {
		return slim.GroupValue(o.rule.Spec.GroupBy, j.matched.policies.label)
	}
	return j.Rules.GroupValue(o.ruleIndex)
}

// lacksGroupLabel is true if any of the rule's groupBy labels is missing or empty.
func (j *levels) lacksGroupLabel(o candidate) bool {
	return len(o.rule.Spec.GroupBy) > 0 && j.groupLabel(o) == ""
}

// keepAtMost returns the rule that counts the object, and how many it keeps, or 0. Objects that lack
// one of the rule's groupBy labels have nothing to do with each other, so none of them is counted.
func (j *levels) keepAtMost() (counting candidate, most int) {
	counting = j.ruleWithCount()
	if counting.rule == nil || j.lacksGroupLabel(counting) {
		return candidate{}, 0
	}
	return counting, counting.rule.KeepAtMost.Of(j.Outcome).Value
}

// ruleWithCount is the first matching rule with a keepAtMost for the outcome,
// unless anything ahead of it has a TTL for the object, be it an earlier rule.
func (j *levels) ruleWithCount() candidate {
	byTTL := cmp.Or(j.byTTL.beneath, j.byTTL.candidate)
	aboveThePolicies := j.TTL.Present || byTTL.source == ttl.SourceSpec || byTTL.source == ttl.SourceScheduler || byTTL.doubt
	// What can never go by itself must not push others out.
	if j.Outcome == "" || aboveThePolicies || j.isChild() || j.Guards.ReplicaOf != "" {
		return candidate{}
	}
	if r := j.policyWithCount(); r != nil {
		return candidate{source: ttl.SourcePolicy, rule: r}
	}
	if byTTL.source != "" && byTTL.source != ttl.SourceRule {
		return candidate{}
	}
	for i, r := range j.judge.RulesByResource[j.Resource] {
		if r.HasCount(j.Outcome) && j.matches(i, r) {
			return candidate{source: ttl.SourceRule, rule: r, ruleIndex: i}
		}
		if r == byTTL.rule {
			break
		}
	}
	return candidate{}
}

// applyKeepAtMost cuts the lifetime of an object beyond the count down to minTTL, or to what a policy
// that can only lengthen asks for. A bad TTL still keeps it.
func (j *levels) applyKeepAtMost() resolution {
	cut, lowest := j.byTTL, max(j.minTTL(), j.byTTL.floor)
	if !j.rank.Surplus || cut.problem != "" || cut.valid() && cut.lifetime <= lowest {
		return cut
	}
	if counting, most := j.keepAtMost(); most > 0 {
		counting.value = lowest
		cut.candidate, cut.lifetime, cut.surplus, cut.capped, cut.beneath = counting, lowest, true, false, candidate{}
	}
	return cut
}

// alsoRanked is the rule of a policy that can only lengthen, whose keepLast counts beside that of ranked.
func (r resolution) alsoRanked() candidate {
	return candidate{source: ttl.SourcePolicy, rule: r.lengthening}
}

// keepLastRank is the object's place under one rule's keepLast.
type keepLastRank struct {
	candidate
	newest       bool
	overflowedAt time.Time
}

func (j *levels) keepLastRanks() [2]keepLastRank {
	return [2]keepLastRank{
		{j.winner.ranked, j.rank.Newest, j.rank.OverflowedAt}, {j.winner.alsoRanked(), j.rank.AlsoNewest, j.rank.AlsoOverflowedAt},
	}
}

func (j *levels) keepLastFor() ttl.Lifetime { return j.sparesFor(j.winner.ranked) }

// sparesFor is how long after its finish a rule's keepLast may spare the object. A team's cannot outlast maxTTL.
func (j *levels) sparesFor(ranked candidate) ttl.Lifetime {
	if ranked.source != ttl.SourcePolicy {
		return ranked.rule.KeepLastFor
	}
	return min(ranked.rule.KeepLastFor, j.longestAllowed(j.candidates(nil, j.Outcome)))
}

// sparedUntil is when keepLast stops keeping the object: zero if it does not, and ttl.EndOfTime without keepLastFor.
func (j *levels) sparedUntil() time.Time {
	until, _ := j.longestSparing()
	return until
}

func (j *levels) longestSparing() (until time.Time, by candidate) {
	for _, s := range j.keepLastRanks() {
		if !s.newest || s.keepLast() == 0 {
			continue
		}
		end := ttl.EndOfTime
		if limit := j.sparesFor(s.candidate); limit != ttl.Forever && !j.finishedAt.IsZero() {
			end = j.after(limit)
		}
		if end.After(until) {
			until, by = end, s.candidate
		}
	}
	return until, by
}

// overdueFrom is when the TTL and the counts together let the object go, as far as its groups still show that.
func (j *Judgement) overdueFrom() time.Time {
	if j.byPodTTL() {
		return j.deadline()
	}
	from := ttl.EndOfTime
	if j.byTTL.valid() && j.byTTL.lifetime != ttl.Forever {
		from = j.after(j.byTTL.lifetime)
	}
	if j.winner.surplus {
		from = ttl.EarlierOf(from, ttl.LaterOf(j.after(j.winner.lifetime), j.rank.SurplusAt))
	}
	for _, s := range j.keepLastRanks() {
		switch {
		case s.keepLast() == 0, s.newest:
		case j.sparesFor(s.candidate) != ttl.Forever:
			from = ttl.LaterOf(from, ttl.EarlierOf(s.overflowedAt, j.after(j.sparesFor(s.candidate))))
		default:
			from = ttl.LaterOf(from, s.overflowedAt)
		}
	}
	return ttl.LaterOf(from, j.sparedUntil())
}
