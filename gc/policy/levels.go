package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// offer is what one level says about the object's outcome: a lifetime, or a bad value.
type offer struct {
	source    Source
	rule      *rule
	ruleIndex int
	value     Lifetime
	text      string
	problem   string
}

func (o offer) valid() bool { return o.source != "" && o.problem == "" }

func (o offer) keepLast() int {
	if o.rule == nil {
		return 0
	}
	return o.rule.spec.KeepLast
}

// offers yields the levels that have something to say, highest first. The first one decides,
// so a bad value never falls through to a lower level.
func (j *judgement) offers(yield func(offer) bool) {
	consider := func(o offer, setting ttlSetting) (more bool) {
		lifetime := setting.value.of(j.outcome)
		if !lifetime.set && setting.problem == "" {
			return true
		}
		o.value, o.text, o.problem = lifetime.value, setting.text, setting.problem
		return yield(o)
	}
	if !consider(offer{source: SourceObject}, j.ttl) ||
		!consider(offer{source: SourceSpec}, j.native.setting()) ||
		!consider(offer{source: SourceNamespace}, j.ns.ttl) {
		return
	}
	for i, r := range j.config.rules[j.resource] {
		if j.ruleAnswer(i, r) != ruleMissed && !consider(offer{source: SourceRule, rule: r, ruleIndex: i}, r.ttl) {
			return
		}
	}
}

// lifetime is the winning value within minTTL and maxTTL.
func (j *judgement) lifetime() Lifetime {
	lifetime, source := j.winner.value, j.winner.source
	if source == SourceNamespace || source == SourceRule {
		lifetime = max(lifetime, j.config.minTTL)
	}
	if source != SourceRule {
		lifetime = min(lifetime, j.config.maxTTL)
	}
	return lifetime
}

func (j *judgement) ruleAnswer(index int, r *rule) byte {
	if r.namespaceSelector != nil && !r.namespaceSelector.Matches(j.ns.labels) {
		return ruleMissed
	}
	return j.rules.matches[index]
}

// matchedRules is what all matching rules add, whichever level gives the TTL.
type matchedRules struct {
	waitingFor  *rule
	failed      bool
	lifted      liftedGuards
	propagation metav1.DeletionPropagation
}

func (j *judgement) matchRules() matchedRules {
	var matched matchedRules
	for i, r := range j.config.rules[j.resource] {
		switch j.ruleAnswer(i, r) {
		case ruleMissed:
			continue
		case ruleWaiting:
			matched.waitingFor = r
		case ruleFailed:
			matched.failed = true
		}
		matched.lifted.owned = matched.lifted.owned || r.lifted.owned
		matched.lifted.gitOps = matched.lifted.gitOps || r.lifted.gitOps
		if matched.propagation == "" {
			matched.propagation = r.propagation
		}
	}
	return matched
}
