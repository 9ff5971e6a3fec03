package config

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// lint warns of what is valid, but hardly meant. It needs a config without faults.
func (c compiler) lint() {
	if c.MaxTTL < c.MinTTL {
		c.Warnf("maxTTL", "%s is under minTTL, so it caps at %s", c.MaxTTL, c.MinTTL)
	}
	c.lintBareNumbers("maxTTL", c.file.MaxTTL)
	c.lintBareNumbers("grace", c.file.Grace)
	if len(c.file.MinTTL) == 1 { // a few dozen seconds are plausible here
		c.lintBareNumbers("minTTL", c.file.MinTTL)
	}
	coreKinds := []string{"Pod", "ReplicationController", "Node", "Namespace", "ConfigMap", "Secret",
		"Service", "ServiceAccount", "PersistentVolumeClaim"}
	for i, owner := range c.file.SafeOwners {
		if !strings.Contains(owner, ".") && !slices.Contains(coreKinds, owner) {
			c.Warnf(yamlfile.Element("safeOwners", i),
				"%s has no group, so it matches no custom resource: write Kind.group, such as %[1]s.example.com", owner)
		}
	}
	for i, name := range c.RuleNames() {
		c.lintRule(yamlfile.Element("rules", i), name, c.file.Rules[i])
	}
}

func (c compiler) lintRule(at, name string, spec RuleSpec) {
	c.lintBareNumbers(at+".ttl", spec.TTL)
	c.lintBareNumbers(at+".podTTL", spec.PodTTL)
	c.lintBareNumbers(at+".keepLastFor", spec.KeepLastFor)
	c.lintBareNumbers(at+".maxTTL", spec.MaxTTL)
	if c.Given(at+".archive") && !spec.Archive && c.Archives() {
		c.Warnf(at+".archive", "false exempts nothing from another rule's archive: narrow that rule, or annotate %s=false",
			marks.ArchiveAnnotation)
	}
	const shadowed = "never applies, because the earlier rule %q matches all the same objects: "
	if earlier := c.shadowing(name, (*Rule).HasTTL, (*Rule).HasTTL); earlier != nil {
		c.Warnf(at+".ttl", shadowed+"put the narrower rule first", earlier.Name)
	}
	if earlier := c.shadowing(name, (*Rule).HasPodTTL, (*Rule).HasPodTTL); earlier != nil {
		c.Warnf(at+".podTTL", shadowed+"put the narrower rule first", earlier.Name)
	}
	hasEither := func(r *Rule, outcome kinds.Outcome) bool { return r.HasTTL(outcome) || r.HasCount(outcome) }
	if earlier := c.shadowing(name, (*Rule).HasCount, hasEither); earlier != nil {
		c.Warnf(at+".keepAtMost", shadowed+"put this rule first", earlier.Name)
	}
}

func (c compiler) lintBareNumbers(at, text string) {
	for _, advice := range ttl.BareNumbers(text) {
		c.Warnf(at, "%s", advice)
	}
}

// shadowing returns an earlier rule that leaves one key of the named rule nothing to apply to, or nil.
// The functions say whether a rule sets that key for an outcome, and whether an earlier rule hides it.
func (c compiler) shadowing(name string, sets, hides func(*Rule, kinds.Outcome) bool) (found *Rule) {
	for _, resource := range c.kinds.Resources() {
		rules := c.RulesByResource[resource]
		index := slices.IndexFunc(rules, func(r *Rule) bool { return r.Name == name })
		for _, outcome := range kinds.Outcomes() {
			if index < 0 || !sets(rules[index], outcome) {
				continue
			}
			first := slices.IndexFunc(rules[:index], func(r *Rule) bool { return hides(r, outcome) && r.covers(rules[index]) })
			if first < 0 {
				return nil
			}
			found = rules[first]
		}
	}
	return found
}

// covers reports whether r surely matches whatever other does.
func (r *Rule) covers(other *Rule) bool {
	if r.Spec.When != "" && r.Spec.When != other.Spec.When {
		return false
	}
	uncovered := func(pattern string) bool {
		isName := !strings.ContainsAny(pattern, "*?[")
		if isName {
			return !r.CoversNamespace(pattern)
		}
		// A star in one of r's patterns matches a star, and all that this star stands for.
		onlyStars := slices.DeleteFunc(slices.Clone(r.Spec.Namespaces), func(own string) bool {
			return own != pattern && strings.ContainsAny(own, "?[")
		})
		return len(r.Spec.Namespaces) > 0 && !slices.Contains(onlyStars, pattern) && !matchesAny(onlyStars, pattern)
	}
	everywhere := len(other.Spec.Namespaces) == 0
	if everywhere && len(r.Spec.Namespaces) > 0 || slices.ContainsFunc(other.Spec.Namespaces, uncovered) {
		return false
	}
	return implies(other.Selector, r.Selector) && implies(other.namespaceSelector, r.namespaceSelector)
}

// implies is true if each requirement of wider is also one of narrower. Either may be nil, for no selector.
func implies(narrower, wider labels.Selector) bool {
	if wider == nil || narrower == nil {
		return wider == nil
	}
	given, _ := narrower.Requirements()
	needed, _ := wider.Requirements()
	return !slices.ContainsFunc(needed, func(requirement labels.Requirement) bool {
		value, exact := narrower.RequiresExactMatch(requirement.Key())
		return !slices.ContainsFunc(given, requirement.Equal) && (!exact || !requirement.Matches(labels.Set{requirement.Key(): value}))
	})
}
