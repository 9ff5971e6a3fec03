package verdict

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// candidate is what one level says about the object's outcome: a lifetime, or a bad value.
type candidate struct {
	source    ttl.Source
	rule      *config.Rule
	ruleIndex int
	value     ttl.Lifetime
	text      string
	problem   string
	misspelt  bool // the problem is the key
	doubt     bool // the problem is that the level is not known
}

func (o candidate) valid() bool { return o.source != "" && o.problem == "" }

func (o candidate) keepLast() int {
	if o.rule == nil {
		return 0
	}
	return o.rule.Spec.KeepLast
}

// candidates appends the levels that have something to say, highest first, up to the first such rule.
func (j *levels) candidates(all []candidate, outcome kinds.Outcome) []candidate {
	add := func(o candidate, setting *marks.TTL) bool {
		lifetime := setting.Value.Of(outcome)
		if !lifetime.Set && setting.Problem == "" {
			return false
		}
		o.value, o.text, o.problem, o.misspelt = lifetime.Value, setting.Text, setting.Problem, setting.Misspelt.Found()
		all = append(all, o)
		return true
	}
	native := j.Native.InForce()
	add(candidate{source: ttl.SourceObject}, &j.TTL)
	schedulerFirst := j.Native.Parkable && j.schedulerAsksForMore(outcome, native.Value)
	if schedulerFirst {
		add(candidate{source: ttl.SourceScheduler}, &j.scheduler.TTL)
	}
	add(candidate{source: ttl.SourceSpec}, &native)
	if j.doubt.source != "" {
		return append(all, j.doubt)
	}
	if j.scheduler != nil && !schedulerFirst {
		add(candidate{source: ttl.SourceScheduler}, &j.scheduler.TTL)
	}
	if r := j.policyWithTTL(outcome); r != nil && j.judge.PoliciesMayShorten(j.Resource) {
		add(candidate{source: ttl.SourcePolicy, rule: r}, &r.TTL)
	}
	add(candidate{source: ttl.SourceNamespace}, &j.ns.TTL)
	for i, r := range j.judge.RulesByResource[j.Resource] {
		if j.matches(i, r) && add(candidate{source: ttl.SourceRule, rule: r, ruleIndex: i}, &r.TTL) {
			break
		}
	}
	return all
}

// resolution is the level that decides, with minTTL and maxTTL applied.
type resolution struct {
	candidate
	lifetime ttl.Lifetime
	capped   bool
	surplus  bool      // keepAtMost decides, and the candidate is its rule's
	ranked   candidate // the rule whose keepLast protects the object, if any

	// These are for a kind whose life policies can only lengthen.
	lengthening *config.Rule // the policy's rule that matches, if any
	floor       ttl.Lifetime // its TTL, within maxTTL
	beneath     candidate    // the level that allows the deletion, if that rule's TTL is the longer
}

// allowedBy is the level on whose authority the object is deleted.
func (r resolution) allowedBy() ttl.Source { return cmp.Or(r.beneath.source, r.source) }

// resolve takes the first candidate, so a bad value never falls through to a lower level.
func (j *levels) resolve(outcome kinds.Outcome) resolution {
	const mostSources = 6 // a constant keeps the slice off the heap
	candidates := j.candidates(make([]candidate, 0, mostSources), outcome)
	return j.lengthen(j.resolveAmong(candidates), candidates, outcome)
}

func (j *levels) resolveAmong(candidates []candidate) resolution {
	if len(candidates) == 0 {
		return resolution{}
	}
	r := resolution{candidate: candidates[0], lifetime: candidates[0].value}
	if !r.valid() {
		return r
	}
	if r.source.IsDefault() {
		r.lifetime = max(r.lifetime, j.minTTL())
	}
	if r.rule != nil {
		r.ranked = r.candidate
	}
	if r.source == ttl.SourceRule {
		return r
	}
	// Asking for more must never give less than not asking. So maxTTL cuts no lower than the rule,
	// makes no deadline out of never, and leaves the object in the rule's keepLast group.
	lower := candidates[1:]
	limit := j.longestAllowed(lower)
	if r.lifetime <= limit || r.value == ttl.Forever && !j.givesDeadline(j.resolveAmong(lower)) {
		return r
	}
	r.lifetime, r.capped, r.ranked = limit, true, ruleBeneath(candidates, limit)
	return r
}

// longestAllowed is maxTTL, raised to minTTL and to the TTL of the rule among the candidates.
func (j *levels) longestAllowed(candidates []candidate) ttl.Lifetime {
	limit := max(j.maxTTL(), j.minTTL())
	for _, o := range candidates {
		if o.doubt || o.source == ttl.SourceRule && !o.valid() {
			return ttl.Forever
		}
		if o.source == ttl.SourceRule {
			limit = max(limit, o.value)
		}
	}
	return limit
}

func (j *levels) givesDeadline(r resolution) bool {
	return r.valid() && r.lifetime != ttl.Forever && !j.helmGuards(r.source)
}

// ruleBeneath returns the first rule among the candidates whose keepLast would count,
// unless a level above it has a value within the limit.
func ruleBeneath(candidates []candidate, limit ttl.Lifetime) candidate {
	for _, o := range candidates {
		if o.source == ttl.SourceRule || o.keepLast() > 0 {
			return o
		}
		if o.valid() && o.value <= limit {
			break
		}
	}
	return candidate{}
}

func (j *inputs) ruleAnswer(index int, r *config.Rule) byte {
	if !r.SelectsNamespace(j.Namespace, j.ns.Labels) {
		return slim.RuleMissed
	}
	return j.Rules.Matches[index]
}

// matches is false for a rule that only may match.
func (j *inputs) matches(index int, r *config.Rule) bool {
	answer := j.ruleAnswer(index, r)
	return answer == slim.RuleMatched || answer == slim.RuleWaiting || answer == slim.RuleFailed
}

// matchedRules is what all matching rules add, whichever level gives the TTL.
type matchedRules struct {
	waitingFor  *config.Rule
	failed      *config.Rule // the first whose when or waitFor failed
	unknown     bool         // A when failed, so the object's rules are not known.
	archivedBy  *config.Rule // the first with archive
	lifted      marks.GuardSet
	propagation metav1.DeletionPropagation
	// The first that set a minTTL and a maxTTL, which replace the config's.
	minFrom, maxFrom *config.Rule
	policies         policyMatches
}

func (j *levels) minTTL() ttl.Lifetime {
	if r := j.matched.minFrom; r != nil {
		return r.MinTTL.Value
	}
	return j.judge.MinTTL
}

func (j *levels) maxTTL() ttl.Lifetime {
	if r := j.matched.maxFrom; r != nil {
		return r.MaxTTL.Value
	}
	return j.judge.MaxTTL
}

func (j *levels) matchRules() matchedRules {
	matched := matchedRules{policies: j.matchPolicies()}
	for i, r := range j.judge.RulesByResource[j.Resource] {
		switch j.ruleAnswer(i, r) {
		case slim.RuleMissed, slim.RuleNotInTheEnd:
			continue
		case slim.RuleWaiting:
			matched.waitingFor = r
		case slim.RuleFailed:
			matched.failed = cmp.Or(matched.failed, r)
		case slim.RuleUnknown:
			matched.failed, matched.unknown = cmp.Or(matched.failed, r), true
		}
		if r.Spec.Archive { // A rule that only may match counts here, since what goes unsaved cannot be had later.
			matched.archivedBy = cmp.Or(matched.archivedBy, r)
		}
		if !j.matches(i, r) {
			continue
		}
		matched.lifted |= r.Lifted
		matched.propagation = cmp.Or(matched.propagation, r.Propagation)
		if r.MinTTL.Set {
			matched.minFrom = cmp.Or(matched.minFrom, r)
		}
		if r.MaxTTL.Set {
			matched.maxFrom = cmp.Or(matched.maxFrom, r)
		}
	}
	return matched
}
