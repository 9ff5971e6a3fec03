package config

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

func (c compiler) compileRule(at string, spec RuleSpec) *Rule {
	r := &Rule{Spec: spec, Name: cmp.Or(spec.Name, at)}
	// An empty value is usually a template's missing variable, and an empty filter would widen the rule.
	for _, field := range []struct {
		key   string
		empty bool
	}{
		{"namespaces", len(spec.Namespaces) == 0}, {"namespaceSelector", spec.NamespaceSelector == ""},
		{"selector", spec.Selector == ""}, {"when", spec.When == ""}, {"waitFor", spec.WaitFor == ""}, {"groupBy", len(spec.GroupBy) == 0},
		{"keepLastFor", spec.KeepLastFor == ""}, {"keepAtMost", spec.KeepAtMost == ""},
		{"minTTL", spec.MinTTL == ""}, {"maxTTL", spec.MaxTTL == ""},
	} {
		if field.empty && c.Given(at+"."+field.key) {
			c.Addf(at+"."+field.key, "is empty: give it a value, or leave the key out")
		}
	}
	c.checkNamespaces(at+".namespaces", spec.Namespaces)
	r.Selector = c.parseSelector(at+".selector", spec.Selector)
	if spec.NamespaceSelector != "" {
		r.namespaceSelector = c.parseSelector(at+".namespaceSelector", spec.NamespaceSelector)
	}
	if c.Given(at + ".ttl") {
		r.TTL = c.parseRuleTTL(at+".ttl", spec.TTL)
	}
	if c.Given(at + ".podTTL") {
		r.PodTTL = c.refuseInvalidTTL(at+".podTTL", spec.PodTTL)
	}
	r.When, r.WaitFor = c.compilePredicate(at+".when", spec.When), c.compilePredicate(at+".waitFor", spec.WaitFor)
	for i, name := range spec.IgnoreGuards {
		r.Lifted |= marks.GuardsNamed(name)
		if marks.GuardsNamed(name) == 0 {
			c.Addf(yamlfile.Element(at+".ignoreGuards", i), "%.64q cannot be lifted: %s", name,
				yamlfile.Suggest(name, "owned", "gitops", "helm", "volumes", "other-cleaner", "child"))
		}
	}
	r.Propagation = c.parsePropagation(at+".propagation", spec.Propagation)
	c.compileBounds(at, r)
	c.compileCounts(at, r)
	if !r.hasEffect() {
		c.Addf(at, "has no effect: give it a ttl, podTTL, keepAtMost, minTTL, maxTTL, waitFor, ignoreGuards, propagation or archive")
	}
	return r
}

// compilePredicate returns nil for an empty source.
func (c compiler) compilePredicate(at, source string) *kinds.Predicate {
	if source == "" {
		return nil
	}
	predicate, err := kinds.CompilePredicate(source)
	if err != nil {
		c.Addf(at, "%v", err)
	}
	return predicate
}

// refuseInvalidTTL refuses even a value that is merely ambiguous.
func (c compiler) refuseInvalidTTL(at, text string) marks.TTL {
	setting := marks.ParseTTL(text)
	if c.Given(at) && setting.Problem != "" {
		c.Addf(at, "%q is invalid: %s", setting.Text, setting.Problem)
	}
	return setting
}

// parseRuleTTL only warns of a value that is merely ambiguous, since released versions load it.
func (c compiler) parseRuleTTL(at, text string) marks.TTL {
	setting := marks.ParseTTL(text)
	if setting.Problem == "" {
		return setting
	}
	if _, err := ttl.ParseOutcomes(text); err == nil && len(text) <= ttl.MostBytes {
		c.Warnf(at, "this rule keeps its objects, because %s", setting.Problem)
	} else {
		c.Addf(at, "%q is invalid: %s", setting.Text, setting.Problem)
	}
	return setting
}

// compileBounds reads a rule's own minTTL and maxTTL.
func (c compiler) compileBounds(at string, r *Rule) {
	r.MinTTL, r.MaxTTL = c.parseRuleDuration(at+".minTTL", r.Spec.MinTTL), c.parseRuleDuration(at+".maxTTL", r.Spec.MaxTTL)
	switch {
	case r.MinTTL.Value == ttl.Forever:
		c.Addf(at+".minTTL", "cannot be never; write ttl: never instead")
	case r.MaxTTL.Set && r.MaxTTL.Value == 0:
		c.Addf(at+".maxTTL", "0 would delete at once whatever has a TTL, never included; write never for no cap")
	case r.MaxTTL.Set && r.MinTTL.Value > r.MaxTTL.Value:
		c.Addf(at+".minTTL", "%s is longer than the rule's maxTTL, %s", r.MinTTL.Value, r.MaxTTL.Value)
	}
}

// compileCounts reads keepLast, keepAtMost and the keys that go with them.
func (c compiler) compileCounts(at string, r *Rule) {
	spec := r.Spec
	switch {
	case spec.KeepLast < 0:
		c.Addf(at+".keepLast", "cannot be negative")
	case spec.KeepLast > 0 && !r.TTL.Present:
		c.Addf(at+".keepLast", "needs a ttl in the same rule, for the objects beyond the newest")
	case spec.KeepLastFor != "" && spec.KeepLast == 0:
		c.Addf(at+".keepLastFor", "has no effect without keepLast")
	case len(spec.GroupBy) > 0 && spec.KeepLast == 0 && spec.KeepAtMost == "":
		c.Addf(at+".groupBy", "has no effect without keepLast or keepAtMost")
	default:
		c.checkGroupBy(at+".groupBy", spec.GroupBy)
	}
	r.KeepLastFor = ttl.Forever
	if limit := c.parseRuleDuration(at+".keepLastFor", spec.KeepLastFor); limit.Set {
		r.KeepLastFor = limit.Value
	}
	if spec.KeepAtMost == "" {
		return
	}
	var err error
	if r.KeepAtMost, err = ttl.ParseCounts(spec.KeepAtMost); err != nil {
		c.Addf(at+".keepAtMost", "%.64q is invalid: %v", spec.KeepAtMost, err)
	}
	for _, outcome := range kinds.Outcomes() {
		if most := r.KeepAtMost.Of(outcome); most.Set && most.Value < spec.KeepLast {
			c.Addf(at+".keepAtMost", "%d is under keepLast, %d", most.Value, spec.KeepLast)
			return
		}
	}
}

func (c compiler) checkGroupBy(at string, keys []string) {
	if len(keys) > mostGroupKeys {
		c.Addf(at, "must have at most %d keys", mostGroupKeys)
		return
	}
	for _, key := range keys {
		if strings.Contains(key, ",") {
			c.Addf(at, "%.64q is not a label key: write several as a list, such as [a, b]", key)
		} else {
			c.checkLabelKey(at, key)
		}
	}
}

func (c compiler) parseRuleDuration(at, text string) ttl.OptionalLifetime {
	value, valid := c.parseDuration(at, text)
	if err := ttl.CheckAmbiguity(text); valid && err != nil {
		c.Addf(at, "%v", err)
	}
	return ttl.OptionalLifetime{Value: value, Set: valid}
}

func (c compiler) parseSelector(at, text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		c.Addf(at, "%.64q is not a selector such as team=data: %v", text, err)
	}
	return selector
}
