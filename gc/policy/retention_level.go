package policy

import (
	"fmt"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// This file has what the RetentionPolicies of a namespace say of one object.

// defaultsInDoubt returns an invalid offer if the object's default cannot be known, and else the zero offer.
func (j *judgement) defaultsInDoubt() offer {
	doubt := func(source Source, format string, args ...any) offer {
		return offer{source: source, problem: fmt.Sprintf(format, args...), doubt: true}
	}
	settings := &j.ns.settings
	if why := j.schedulerUnread(); why != "" {
		return doubt(SourceScheduler, "%s could not be read: %s", j.run, why)
	}
	if why := settings.unread[PolicyResource]; why != "" {
		return doubt(SourcePolicy, "the RetentionPolicies of its namespace could not be read: %s", why)
	}
	for _, p := range settings.policies {
		if fault := j.config.faultOf(p); fault != "" {
			return doubt(SourcePolicy, "%s %s is invalid: %s", PolicyKind, p.Name, shorten(fault))
		}
	}
	for r := range j.config.policyRules(*settings, j.resource) {
		if !j.labels.asked(r.labelKeys) {
			return doubt(SourcePolicy, "ttlgc has yet to read the labels that %s goes by", r)
		}
	}
	return offer{}
}

// firstRules returns a policy's first matching rule with a TTL for the outcome, and its first with a keepAtMost
// that comes no later. Either may be nil.
func (j *judgement) firstRules(p *RetentionPolicy, outcome kinds.Outcome) (withTTL, withCount *rule) {
	for _, r := range p.rules {
		if !j.matchesPolicyRule(r) {
			continue
		}
		if withCount == nil && r.hasCount(outcome) {
			withCount = r
		}
		if r.hasTTL(outcome) {
			return r, withCount
		}
	}
	return nil, withCount
}

func (j *judgement) matchesPolicyRule(r *rule) bool {
	return j.doubt.source == "" && j.config.reaches(r, j.resource) && r.selector.Matches(j.labels)
}

// policyWithTTL returns the rule with the longest TTL among the policies, and among equals that of the first by name.
func (j *judgement) policyWithTTL(outcome kinds.Outcome) (longest *rule) {
	for _, p := range j.ns.settings.policies {
		r, _ := j.firstRules(p, outcome)
		if r != nil && (longest == nil || r.ttl.value.of(outcome).value > longest.ttl.value.of(outcome).value) {
			longest = r
		}
	}
	return longest
}

// policyWithCount returns the rule with the highest keepAtMost, or nil. A policy whose TTL lost to another's has no say.
func (j *judgement) policyWithCount() (highest *rule) {
	for _, p := range j.ns.settings.policies {
		withTTL, r := j.firstRules(p, j.outcome)
		if r == nil || withTTL != nil && withTTL != j.byTTL.rule {
			continue
		}
		if highest == nil || r.keepAtMost.of(j.outcome).value > highest.keepAtMost.of(j.outcome).value {
			highest = r
		}
	}
	return highest
}
