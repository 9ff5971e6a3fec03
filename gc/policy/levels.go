package policy

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// offer is what one level says about the object's outcome: a lifetime, or a bad value.
type offer struct {
	source    Source
	rule      *rule
	ruleIndex int
	value     Lifetime
	text      string
	problem   string
	misspelt  bool // the problem is the key
	doubt     bool // the problem is that the level is not known
}

func (o offer) valid() bool { return o.source != "" && o.problem == "" }

func (o offer) keepLast() int {
	if o.rule == nil {
		return 0
	}
	return o.rule.spec.KeepLast
}

// offers appends the levels that have something to say, highest first, up to the first such rule.
func (j *levels) offers(all []offer, outcome kinds.Outcome) []offer {
	add := func(o offer, setting *ttlSetting) bool {
		lifetime := setting.value.of(outcome)
		if !lifetime.set && setting.problem == "" {
			return false
		}
		o.value, o.text, o.problem, o.misspelt = lifetime.value, setting.text, setting.problem, setting.misspelt.found()
		all = append(all, o)
		return true
	}
	native := j.native.setting()
	add(offer{source: SourceObject}, &j.ttl)
	schedulerFirst := j.native.parkable && j.schedulerAsksForMore(outcome, native.value)
	if schedulerFirst {
		add(offer{source: SourceScheduler}, &j.scheduler.ttl)
	}
	add(offer{source: SourceSpec}, &native)
	if j.doubt.source != "" {
		return append(all, j.doubt)
	}
	if j.scheduler != nil && !schedulerFirst {
		add(offer{source: SourceScheduler}, &j.scheduler.ttl)
	}
	if r := j.policyWithTTL(outcome); r != nil && j.config.policiesMayShorten(j.resource) {
		add(offer{source: SourcePolicy, rule: r}, &r.ttl)
	}
	add(offer{source: SourceNamespace}, &j.ns.ttl)
	for i, r := range j.config.rules[j.resource] {
		if j.ruleAnswer(i, r) != ruleMissed && add(offer{source: SourceRule, rule: r, ruleIndex: i}, &r.ttl) {
			break
		}
	}
	return all
}

// resolution is the level that decides, with minTTL and maxTTL applied.
type resolution struct {
	offer
	lifetime Lifetime
	capped   bool
	surplus  bool  // keepAtMost decides, and the offer is its rule's
	ranked   offer // the rule whose keepLast protects the object, if any

	// These are for a kind whose life policies can only lengthen.
	lengthening *rule    // the policy's rule that matches, if any
	floor       Lifetime // its TTL, within maxTTL
	beneath     offer    // the level that allows the deletion, if that rule's TTL is the longer
}

// allowedBy is the level on whose authority the object is deleted.
func (r resolution) allowedBy() Source { return cmp.Or(r.beneath.source, r.source) }

// resolve takes the first offer, so a bad value never falls through to a lower level.
func (j *levels) resolve(outcome kinds.Outcome) resolution {
	const mostSources = 6 // a constant keeps the slice off the heap
	offers := j.offers(make([]offer, 0, mostSources), outcome)
	return j.lengthen(j.resolveAmong(offers), offers, outcome)
}

func (j *levels) resolveAmong(offers []offer) resolution {
	if len(offers) == 0 {
		return resolution{}
	}
	r := resolution{offer: offers[0], lifetime: offers[0].value}
	if !r.valid() {
		return r
	}
	if r.source.isDefault() {
		r.lifetime = max(r.lifetime, j.minTTL())
	}
	if r.rule != nil {
		r.ranked = r.offer
	}
	if r.source == SourceRule {
		return r
	}
	// Asking for more must never give less than not asking. So maxTTL cuts no lower than the rule,
	// makes no deadline out of never, and leaves the object in the rule's keepLast group.
	lower := offers[1:]
	limit := j.longestAllowed(lower)
	if r.lifetime <= limit || r.value == forever && !j.givesDeadline(j.resolveAmong(lower)) {
		return r
	}
	r.lifetime, r.capped, r.ranked = limit, true, ruleBeneath(offers, limit)
	return r
}

// longestAllowed is maxTTL, raised to minTTL and to the TTL of the rule among the offers.
func (j *levels) longestAllowed(offers []offer) Lifetime {
	limit := max(j.maxTTL(), j.minTTL())
	for _, o := range offers {
		if o.doubt || o.source == SourceRule && !o.valid() {
			return forever
		}
		if o.source == SourceRule {
			limit = max(limit, o.value)
		}
	}
	return limit
}

func (j *levels) givesDeadline(r resolution) bool {
	return r.valid() && r.lifetime != forever && !j.helmGuards(r.source)
}

// ruleBeneath returns the first rule among the offers whose keepLast would count,
// unless a level above it has a value within the limit.
func ruleBeneath(offers []offer, limit Lifetime) offer {
	for _, o := range offers {
		if o.source == SourceRule || o.keepLast() > 0 {
			return o
		}
		if o.valid() && o.value <= limit {
			break
		}
	}
	return offer{}
}

func (j *inputs) ruleAnswer(index int, r *rule) byte {
	if !r.selectsNamespace(j.namespace, j.ns.labels) {
		return ruleMissed
	}
	return j.rules.matches[index]
}

// matchedRules is what all matching rules add, whichever level gives the TTL.
type matchedRules struct {
	waitingFor  *rule
	failed      *rule // the first whose waitFor failed
	archivedBy  *rule // the first with archive
	lifted      guardSet
	propagation metav1.DeletionPropagation
	// The first that set a minTTL and a maxTTL, which replace the config's.
	minFrom, maxFrom *rule
	policies         policyMatches
}

func (j *levels) minTTL() Lifetime {
	if r := j.matched.minFrom; r != nil {
		return r.minTTL.value
	}
	return j.config.minTTL
}

func (j *levels) maxTTL() Lifetime {
	if r := j.matched.maxFrom; r != nil {
		return r.maxTTL.value
	}
	return j.config.maxTTL
}

func (j *levels) matchRules() matchedRules {
	matched := matchedRules{policies: j.matchPolicies()}
	for i, r := range j.config.rules[j.resource] {
		switch j.ruleAnswer(i, r) {
		case ruleMissed:
			continue
		case ruleWaiting:
			matched.waitingFor = r
		case ruleFailed:
			matched.failed = cmp.Or(matched.failed, r)
		}
		matched.lifted |= r.lifted
		matched.propagation = cmp.Or(matched.propagation, r.propagation)
		if r.spec.Archive {
			matched.archivedBy = cmp.Or(matched.archivedBy, r)
		}
		if r.minTTL.set {
			matched.minFrom = cmp.Or(matched.minFrom, r)
		}
		if r.maxTTL.set {
			matched.maxFrom = cmp.Or(matched.maxFrom, r)
		}
	}
	return matched
}
