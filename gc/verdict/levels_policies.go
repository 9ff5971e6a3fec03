package verdict

import (
	"slices"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// This file has what the RetentionPolicies of a namespace say of one object.

// policyMatches is what the policies make of one object's labels.
type policyMatches struct {
	*team.Reach
	labels   []slim.KeptLabel // for each of the keys
	matching []config.RuleSet // for each of the policies; nil if the object was reduced without a label
}

func (j *levels) matchPolicies() policyMatches {
	m := policyMatches{Reach: team.ReachOf(j.judge.Config, &j.ns.Rules, j.Resource)}
	labels, complete := j.labels.Of(m.Reach)
	if !complete || len(m.Policies) == 0 {
		return m
	}
	m.labels, m.matching = labels, make([]config.RuleSet, len(m.Policies))
	for i, p := range m.Policies {
		m.matching[i] = p.Reaching
		for _, test := range p.Tests {
			m.matching[i] &^= test.FailedBy(labels[test.Position].Value())
		}
	}
	return m
}

// all gives the matching rules of every policy.
func (m policyMatches) all() (rules []*config.Rule) {
	for i, matching := range m.matching {
		rules = slices.AppendSeq(rules, matching.Among(m.Policies[i].Rules))
	}
	return rules
}

// label takes a key that a matching rule reads. It is empty if the object lacks the label.
func (m policyMatches) label(key string) string {
	position, _ := slices.BinarySearch(m.Keys, key)
	value, _ := m.labels[position].Value()
	return value
}

// defaultsInDoubt returns an invalid candidate if the object's default cannot be known, and else the zero candidate.
func (j *levels) defaultsInDoubt() candidate {
	doubt := func(source ttl.Source, why string) candidate {
		return candidate{source: source, problem: why, doubt: true}
	}
	policies := team.ReachOf(j.judge.Config, &j.ns.Rules, j.Resource)
	switch {
	case j.schedulerUnread() != "":
		return doubt(ttl.SourceScheduler, j.whyHoldsInDoubt())
	case j.ns.Rules.Unread[config.PolicyResource] != "":
		return doubt(ttl.SourcePolicy, j.whyHoldsInDoubt())
	case policies.Fault != "":
		return doubt(ttl.SourcePolicy, policies.Fault)
	case !j.labels.Fit(policies):
		return doubt(ttl.SourcePolicy, "ttlgc has yet to read the labels that the RetentionPolicies of its namespace go by")
	}
	return candidate{}
}

// firstRules returns the first matching rule of the i-th policy with a TTL for the outcome, and its first with a keepAtMost
// that comes no later. Either may be nil.
func (m policyMatches) firstRules(i int, outcome kinds.Outcome) (withTTL, withCount *config.Rule) {
	for r := range m.matching[i].Among(m.Policies[i].Rules) {
		if withCount == nil && r.HasCount(outcome) {
			withCount = r
		}
		if r.HasTTL(outcome) {
			return r, withCount
		}
	}
	return nil, withCount
}

// policyWithTTL returns the rule with the longest TTL among the policies, and among equals that of the first by name.
func (j *levels) policyWithTTL(outcome kinds.Outcome) (longest *config.Rule) {
	for i := range j.matched.policies.matching {
		r, _ := j.matched.policies.firstRules(i, outcome)
		if r != nil && (longest == nil || r.TTL.Value.Of(outcome).Value > longest.TTL.Value.Of(outcome).Value) {
			longest = r
		}
	}
	return longest
}

// policyWithCount returns the rule with the highest keepAtMost, or nil. A policy whose TTL lost to another's has no say.
// One that cannot count the object, for want of the label, is the highest of all.
func (j *levels) policyWithCount() (highest *config.Rule) {
	if !j.judge.PoliciesMayShorten(j.Resource) {
		return nil
	}
	for i := range j.matched.policies.matching {
		withTTL, r := j.matched.policies.firstRules(i, j.Outcome)
		switch {
		case r == nil || withTTL != nil && withTTL != j.byTTL.rule:
		case j.lacksGroupLabel(candidate{source: ttl.SourcePolicy, rule: r}):
			return r
		case highest == nil || r.KeepAtMost.Of(j.Outcome).Value > highest.KeepAtMost.Of(j.Outcome).Value:
			highest = r
		}
	}
	return highest
}

// lengthen applies the policies to a kind whose life they may not shorten. What the levels under them
// have resolved stands, with its keepLast and its guards, and a policy can only put the deletion off.
func (j *levels) lengthen(r resolution, candidates []candidate, outcome kinds.Outcome) resolution {
	underThePolicies := r.source == "" || r.valid() && (r.source == ttl.SourceNamespace || r.source == ttl.SourceRule)
	if !underThePolicies || j.judge.PoliciesMayShorten(j.Resource) {
		return r
	}
	by := j.policyWithTTL(outcome)
	if by == nil {
		return r
	}
	asked := candidate{source: ttl.SourcePolicy, rule: by, value: by.TTL.Value.Of(outcome).Value, text: by.TTL.Text}
	r.lengthening, r.floor = by, min(asked.value, j.longestAllowed(candidates))
	if r.valid() && r.floor > r.lifetime {
		r.beneath, r.candidate, r.lifetime, r.capped = r.candidate, asked, r.floor, r.floor < asked.value
	}
	return r
}
