package policy

import (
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

// GroupOf returns the record's keepLast group, or the zero Group if keepLast does not apply to it.
func (c *Config) GroupOf(r *Record, ns *Namespace) Group { return c.GroupsOf(r, ns).keepLast }

// GroupsOf returns the groups in which keepLast and keepAtMost rank the record.
func (c *Config) GroupsOf(r *Record, ns *Namespace) (groups Groups) {
	if !c.ranks && (ns == nil || len(ns.settings.policies) == 0) || r.Terminating() {
		return Groups{}
	}
	j := c.judge(r, ns, Rank{}, time.Time{})
	groupBy := func(o offer, keep int) Group {
		group := Group{
			resource: j.resource, namespace: j.namespace, outcome: j.outcome, policy: o.rule.policy, rule: o.rule.name, keep: keep,
			policies: j.ns.settings.policiesDigest,
		}
		switch {
		case o.rule.spec.GroupBy == "":
			group.value = string(r.owner)
		case o.source == SourcePolicy:
			group.value = j.labels.Get(o.rule.spec.GroupBy)
		default:
			group.value = j.rules.groupValue(o.ruleIndex)
		}
		return group
	}
	if ranked := j.winner.ranked; ranked.keepLast() > 0 {
		groups.keepLast = groupBy(ranked, ranked.keepLast())
	}
	if counting, most := j.keepAtMost(); most > 0 {
		groups.keepAtMost = groupBy(counting, most)
		groups.keepAtMost.atMost = true
	}
	return groups
}

// keepAtMost returns the rule that counts the object, and how many it keeps, or 0. That is the first matching rule
// with a number for the outcome, unless anything ahead of it has a TTL for the object, be it an earlier rule.
func (j *judgement) keepAtMost() (counting offer, most int) {
	byTTL := j.byTTL
	aboveThePolicies := j.ttl.present || byTTL.source == SourceSpec || byTTL.source == SourceScheduler || byTTL.doubt
	// What can never go by itself must not push others out.
	if j.outcome == "" || aboveThePolicies || j.keeps(ReasonChild) || j.keeps(ReasonReplica) {
		return offer{}, 0
	}
	if r := j.policyWithCount(); r != nil {
		return offer{source: SourcePolicy, rule: r}, r.keepAtMost.of(j.outcome).value
	}
	if byTTL.source != "" && byTTL.source != SourceRule {
		return offer{}, 0
	}
	for i, r := range j.config.rules[j.resource] {
		if count := r.keepAtMost.of(j.outcome); count.set && j.ruleAnswer(i, r) != ruleMissed {
			return offer{source: SourceRule, rule: r, ruleIndex: i}, count.value
		}
		if r == byTTL.rule {
			break
		}
	}
	return offer{}, 0
}

// applyKeepAtMost cuts the lifetime of an object beyond the count down to minTTL. A bad TTL still keeps it.
func (j *judgement) applyKeepAtMost() resolution {
	if !j.rank.Surplus || j.byTTL.problem != "" || j.byTTL.valid() && j.byTTL.lifetime <= j.minTTL() {
		return j.byTTL
	}
	counting, most := j.keepAtMost()
	if most == 0 {
		return j.byTTL
	}
	counting.value = j.minTTL()
	return resolution{offer: counting, lifetime: counting.value, surplus: true, ranked: j.byTTL.ranked}
}

// keepLastFor is how long after its finish keepLast may spare the object. A team's cannot outlast maxTTL.
func (j *judgement) keepLastFor() Lifetime {
	ranked := j.winner.ranked
	if ranked.source != SourcePolicy {
		return ranked.rule.keepLastFor
	}
	return min(ranked.rule.keepLastFor, j.longestAllowed(j.offers(nil, j.outcome)))
}

// sparedUntil is when keepLast stops keeping the object: zero if it does not, and endOfTime without keepLastFor.
func (j *judgement) sparedUntil() time.Time {
	switch ranked := j.winner.ranked; {
	case !j.rank.Newest || ranked.keepLast() == 0:
		return time.Time{}
	case j.keepLastFor() == forever || j.finishedAt.IsZero():
		return endOfTime
	default:
		return j.after(j.keepLastFor())
	}
}

// overdueFrom is when the TTL and the counts together let the object go, as far as its groups still show that.
func (j *judgement) overdueFrom() time.Time {
	from := endOfTime
	if j.byTTL.valid() && j.byTTL.lifetime != forever {
		from = j.after(j.byTTL.lifetime)
	}
	if j.winner.surplus {
		from = earlierOf(from, laterOf(j.after(j.winner.lifetime), j.rank.SurplusAt))
	}
	switch ranked := j.winner.ranked; {
	case ranked.keepLast() == 0:
		return from
	case j.rank.Newest:
		return laterOf(from, j.sparedUntil())
	case j.keepLastFor() != forever:
		return laterOf(from, earlierOf(j.rank.OverflowedAt, j.after(j.keepLastFor())))
	}
	return laterOf(from, j.rank.OverflowedAt)
}

func (j *judgement) whySpared() string {
	r := j.winner.ranked.rule
	text := fmt.Sprintf("it is among the newest %d of its group, which %s keeps", r.spec.KeepLast, r)
	if limit := j.keepLastFor(); limit != forever {
		text += fmt.Sprintf(" for up to %s after their finish", limit)
	}
	if j.keepLastFor() < r.keepLastFor {
		text += ", as maxTTL allows"
	}
	return text
}

func (j *judgement) explainCounts() (steps []string) {
	if counting, most := j.keepAtMost(); most > 0 && !j.rank.Surplus {
		steps = append(steps, fmt.Sprintf("It is among the newest %d of its group, and goes sooner if it drops out of those, "+
			"by the keepAtMost of %s.", most, counting.rule))
	}
	if until := j.sparedUntil(); !until.IsZero() && !j.now.Before(until) {
		steps = append(steps, sentence(j.whySpared()+", and that ended at "+timestamp(until)))
	}
	return steps
}

// describeSurplusTTL names what gives the lifetime of an object beyond keepAtMost.
func (j *judgement) describeSurplusTTL() string { return describeBound("minTTL", j.matched.minFrom) }
