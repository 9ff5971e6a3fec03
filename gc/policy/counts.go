package policy

import (
	"cmp"
	"fmt"
	"time"
)

// Groups are those that an object can be ranked in. Different rules may form them.
type Groups struct {
	keepLast, keepAtMost Group
	// alsoLast is the keepLast of a policy that can only lengthen, which adds to the administrator's and does not replace it.
	alsoLast Group
}

// Any reports whether the object is ranked at all.
func (g Groups) Any() bool { return g != Groups{} }

// Overlaps reports whether two objects share a group.
func (g Groups) Overlaps(other Groups) bool {
	shared := func(mine, theirs Group) bool { return mine != Group{} && mine == theirs }
	return shared(g.keepLast, other.keepLast) || shared(g.keepAtMost, other.keepAtMost) || shared(g.alsoLast, other.alsoLast)
}

// GroupsOf returns the groups in which keepLast and keepAtMost rank the record.
func (c *Judge) GroupsOf(r *Record, ns *Namespace) (groups Groups) {
	if !c.ranks && (ns == nil || len(ns.settings.Policies()) == 0) || r.Terminating() {
		return Groups{}
	}
	j := c.decide(&Case{Record: r, Namespace: ns})
	groupBy := func(o offer, keep int) Group {
		if keep == 0 {
			return Group{}
		}
		group := Group{
			resource: j.resource, namespace: j.namespace, outcome: j.outcome, policy: o.rule.policy, rule: o.rule.name, keep: keep,
			policies: j.ns.settings.policiesDigest, value: string(r.owner),
		}
		if o.rule.spec.GroupBy != "" {
			group.value = j.groupLabel(o)
		}
		return group
	}
	ranked, alsoRanked := j.winner.ranked, j.winner.alsoRanked()
	groups.keepLast, groups.alsoLast = groupBy(ranked, ranked.keepLast()), groupBy(alsoRanked, alsoRanked.keepLast())
	if counting, most := j.keepAtMost(); most > 0 {
		groups.keepAtMost = groupBy(counting, most)
		groups.keepAtMost.atMost = true
	}
	return groups
}

// groupLabel is the object's value for the groupBy of a matching rule.
func (j *levels) groupLabel(o offer) string {
	if o.source == SourcePolicy {
		return j.matched.policies.label(o.rule.spec.GroupBy)
	}
	return j.rules.groupValue(o.ruleIndex)
}

// lacksGroupLabel is also true of an empty value, which is usually a template's missing variable.
func (j *levels) lacksGroupLabel(o offer) bool {
	return o.rule.spec.GroupBy != "" && j.groupLabel(o) == ""
}

// keepAtMost returns the rule that counts the object, and how many it keeps, or 0. Objects that lack
// the rule's groupBy label have nothing to do with each other, so none of them is counted.
func (j *levels) keepAtMost() (counting offer, most int) {
	counting = j.ruleWithCount()
	if counting.rule == nil || j.lacksGroupLabel(counting) {
		return offer{}, 0
	}
	return counting, counting.rule.keepAtMost.of(j.outcome).value
}

// ruleWithCount is the first matching rule with a keepAtMost for the outcome,
// unless anything ahead of it has a TTL for the object, be it an earlier rule.
func (j *levels) ruleWithCount() offer {
	byTTL := cmp.Or(j.byTTL.beneath, j.byTTL.offer)
	aboveThePolicies := j.ttl.present || byTTL.source == SourceSpec || byTTL.source == SourceScheduler || byTTL.doubt
	// What can never go by itself must not push others out.
	if j.outcome == "" || aboveThePolicies || j.isChild() || j.guards.replicaOf != "" {
		return offer{}
	}
	if r := j.policyWithCount(); r != nil {
		return offer{source: SourcePolicy, rule: r}
	}
	if byTTL.source != "" && byTTL.source != SourceRule {
		return offer{}
	}
	for i, r := range j.config.rules[j.resource] {
		if r.hasCount(j.outcome) && j.ruleAnswer(i, r) != ruleMissed {
			return offer{source: SourceRule, rule: r, ruleIndex: i}
		}
		if r == byTTL.rule {
			break
		}
	}
	return offer{}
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
		cut.offer, cut.lifetime, cut.surplus, cut.capped, cut.beneath = counting, lowest, true, false, offer{}
	}
	return cut
}

// describeSurplusTTL names what gives the lifetime of an object beyond keepAtMost.
func (j wording) describeSurplusTTL() string {
	if j.winner.floor > j.minTTL() {
		return "the TTL of " + j.winner.lengthening.String()
	}
	return describeBound("minTTL", j.matched.minFrom)
}

// alsoRanked is the rule of a policy that can only lengthen, whose keepLast counts beside that of ranked.
func (r resolution) alsoRanked() offer { return offer{source: SourcePolicy, rule: r.lengthening} }

// standing is the object's place under one rule's keepLast.
type standing struct {
	offer
	newest       bool
	overflowedAt time.Time
}

func (j *levels) standings() [2]standing {
	return [2]standing{
		{j.winner.ranked, j.rank.Newest, j.rank.OverflowedAt}, {j.winner.alsoRanked(), j.rank.AlsoNewest, j.rank.AlsoOverflowedAt},
	}
}

func (j *levels) keepLastFor() Lifetime { return j.sparesFor(j.winner.ranked) }

// sparesFor is how long after its finish a rule's keepLast may spare the object. A team's cannot outlast maxTTL.
func (j *levels) sparesFor(ranked offer) Lifetime {
	if ranked.source != SourcePolicy {
		return ranked.rule.keepLastFor
	}
	return min(ranked.rule.keepLastFor, j.longestAllowed(j.offers(nil, j.outcome)))
}

// sparedUntil is when keepLast stops keeping the object: zero if it does not, and endOfTime without keepLastFor.
func (j *levels) sparedUntil() time.Time {
	until, _ := j.longestSparing()
	return until
}

func (j *levels) longestSparing() (until time.Time, by offer) {
	for _, s := range j.standings() {
		if !s.newest || s.keepLast() == 0 {
			continue
		}
		end := endOfTime
		if limit := j.sparesFor(s.offer); limit != forever && !j.finishedAt.IsZero() {
			end = j.after(limit)
		}
		if end.After(until) {
			until, by = end, s.offer
		}
	}
	return until, by
}

// overdueFrom is when the TTL and the counts together let the object go, as far as its groups still show that.
func (j *levels) overdueFrom() time.Time {
	from := endOfTime
	if j.byTTL.valid() && j.byTTL.lifetime != forever {
		from = j.after(j.byTTL.lifetime)
	}
	if j.winner.surplus {
		from = earlierOf(from, laterOf(j.after(j.winner.lifetime), j.rank.SurplusAt))
	}
	for _, s := range j.standings() {
		switch {
		case s.keepLast() == 0, s.newest:
		case j.sparesFor(s.offer) != forever:
			from = laterOf(from, earlierOf(s.overflowedAt, j.after(j.sparesFor(s.offer))))
		default:
			from = laterOf(from, s.overflowedAt)
		}
	}
	return laterOf(from, j.sparedUntil())
}

func (j wording) whySpared() string {
	_, by := j.longestSparing()
	text, limit := fmt.Sprintf("it is among the newest %d of its group, which %s keeps", by.keepLast(), by.rule), j.sparesFor(by)
	if limit != forever {
		text += fmt.Sprintf(" for up to %s after their finish", limit)
	}
	if limit < by.rule.keepLastFor {
		text += ", as maxTTL allows"
	}
	return text
}

func (j Explainer) explainCounts() []string {
	steps := j.explainLengthening()
	switch counting := j.ruleWithCount(); {
	case counting.rule == nil:
	case j.lacksGroupLabel(counting):
		steps = append(steps, fmt.Sprintf("It has no value for the label %s, so the keepAtMost of %s does not take it.",
			counting.rule.spec.GroupBy, counting.rule))
	case !j.rank.Surplus:
		steps = append(steps, fmt.Sprintf("It is among the newest %d of its group, and goes sooner if it drops out of those, "+
			"by the keepAtMost of %s.", counting.rule.keepAtMost.of(j.outcome).value, counting.rule))
	}
	if until := j.sparedUntil(); !until.IsZero() && !j.now.Before(until) {
		steps = append(steps, sentence(j.whySpared()+", and that ended at "+timestamp(until)))
	}
	return steps
}
