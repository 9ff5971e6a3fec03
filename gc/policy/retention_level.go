package policy

import (
	"fmt"
	"slices"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// This file has what the RetentionPolicies of a namespace say of one object.

// policyMatches is what the policies make of one object's labels.
type policyMatches struct {
	*reach
	labels   []keptLabel // for each of the keys
	matching []ruleSet   // for each of the policies; nil if the record lacks a label
}

func (j *levels) matchPolicies() policyMatches {
	m := policyMatches{reach: j.config.reachOf(&j.ns.settings, j.resource)}
	labels, complete := j.labels.of(m.reach)
	if !complete || len(m.policies) == 0 {
		return m
	}
	m.labels, m.matching = labels, make([]ruleSet, len(m.policies))
	for i, p := range m.policies {
		m.matching[i] = p.reaching
		for _, test := range p.tests {
			m.matching[i] &^= test.failedBy(labels[test.position].value())
		}
	}
	return m
}

// all gives the matching rules of every policy.
func (m policyMatches) all() (rules []*rule) {
	for i, matching := range m.matching {
		rules = slices.AppendSeq(rules, matching.among(m.policies[i].rules))
	}
	return rules
}

// label takes a key that a matching rule reads. It is empty if the object lacks the label.
func (m policyMatches) label(key string) string {
	position, _ := slices.BinarySearch(m.keys, key)
	value, _ := m.labels[position].value()
	return value
}

// defaultsInDoubt returns an invalid offer if the object's default cannot be known, and else the zero offer.
func (j *levels) defaultsInDoubt() offer {
	doubt := func(source Source, why string) offer { return offer{source: source, problem: why, doubt: true} }
	policies := j.config.reachOf(&j.ns.settings, j.resource)
	switch {
	case j.schedulerUnread() != "":
		return doubt(SourceScheduler, j.whyHoldsInDoubt())
	case j.ns.settings.unread[PolicyResource] != "":
		return doubt(SourcePolicy, j.whyHoldsInDoubt())
	case policies.fault != "":
		return doubt(SourcePolicy, policies.fault)
	case !j.labels.fit(policies):
		return doubt(SourcePolicy, "ttlgc has yet to read the labels that the RetentionPolicies of its namespace go by")
	}
	return offer{}
}

// firstRules returns the first matching rule of the i-th policy with a TTL for the outcome, and its first with a keepAtMost
// that comes no later. Either may be nil.
func (m policyMatches) firstRules(i int, outcome kinds.Outcome) (withTTL, withCount *rule) {
	for r := range m.matching[i].among(m.policies[i].rules) {
		if withCount == nil && r.hasCount(outcome) {
			withCount = r
		}
		if r.hasTTL(outcome) {
			return r, withCount
		}
	}
	return nil, withCount
}

// policyWithTTL returns the rule with the longest TTL among the policies, and among equals that of the first by name.
func (j *levels) policyWithTTL(outcome kinds.Outcome) (longest *rule) {
	for i := range j.matched.policies.matching {
		r, _ := j.matched.policies.firstRules(i, outcome)
		if r != nil && (longest == nil || r.ttl.value.of(outcome).value > longest.ttl.value.of(outcome).value) {
			longest = r
		}
	}
	return longest
}

// policyWithCount returns the rule with the highest keepAtMost, or nil. A policy whose TTL lost to another's has no say.
// One that cannot count the object, for want of the label, is the highest of all.
func (j *levels) policyWithCount() (highest *rule) {
	if !j.config.policiesMayShorten(j.resource) {
		return nil
	}
	for i := range j.matched.policies.matching {
		withTTL, r := j.matched.policies.firstRules(i, j.outcome)
		switch {
		case r == nil || withTTL != nil && withTTL != j.byTTL.rule:
		case j.lacksGroupLabel(offer{source: SourcePolicy, rule: r}):
			return r
		case highest == nil || r.keepAtMost.of(j.outcome).value > highest.keepAtMost.of(j.outcome).value:
			highest = r
		}
	}
	return highest
}

// lengthen applies the policies to a kind whose life they may not shorten. What the levels under them
// have resolved stands, with its keepLast and its guards, and a policy can only put the deletion off.
func (j *levels) lengthen(r resolution, offers []offer, outcome kinds.Outcome) resolution {
	underThePolicies := r.source == "" || r.valid() && (r.source == SourceNamespace || r.source == SourceRule)
	if !underThePolicies || j.config.policiesMayShorten(j.resource) {
		return r
	}
	by := j.policyWithTTL(outcome)
	if by == nil {
		return r
	}
	asked := offer{source: SourcePolicy, rule: by, value: by.ttl.value.of(outcome).value, text: by.ttl.text}
	r.lengthening, r.floor = by, min(asked.value, j.longestAllowed(offers))
	if r.valid() && r.floor > r.lifetime {
		r.beneath, r.offer, r.lifetime, r.capped = r.offer, asked, r.floor, r.floor < asked.value
	}
	return r
}

func (j Explainer) explainLengthening() []string {
	switch r := j.byTTL; {
	case r.beneath.source != "":
		return []string{fmt.Sprintf("That lengthens %s from %s.", r.beneath.value, j.describeSource(r.beneath))}
	case r.lengthening != nil:
		return []string{fmt.Sprintf("It matches %s, but a policy can only lengthen the life of %s.", r.lengthening, j.resource)}
	}
	return nil
}
