package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

func (c compiler) compileRule(at string, spec ruleSpec) *rule {
	r := &rule{spec: spec, name: cmp.Or(spec.Name, at)}
	// An empty value is usually a template's missing variable, and an empty filter would widen the rule.
	for _, field := range []struct {
		key   string
		empty bool
	}{
		{"namespaces", len(spec.Namespaces) == 0}, {"namespaceSelector", spec.NamespaceSelector == ""},
		{"selector", spec.Selector == ""}, {"waitFor", spec.WaitFor == ""}, {"groupBy", spec.GroupBy == ""},
		{"keepLastFor", spec.KeepLastFor == ""}, {"keepAtMost", spec.KeepAtMost == ""},
		{"minTTL", spec.MinTTL == ""}, {"maxTTL", spec.MaxTTL == ""},
	} {
		if field.empty && c.given(at+"."+field.key) {
			c.addf(at+"."+field.key, "is empty: give it a value, or leave the key out")
		}
	}
	c.checkNamespaces(at+".namespaces", spec.Namespaces)
	r.selector = c.parseSelector(at+".selector", spec.Selector)
	if spec.NamespaceSelector != "" {
		r.namespaceSelector = c.parseSelector(at+".namespaceSelector", spec.NamespaceSelector)
	}
	if c.given(at + ".ttl") {
		r.ttl = c.parseRuleTTL(at+".ttl", spec.TTL)
	}
	if spec.WaitFor != "" {
		var err error
		if r.waitFor, err = kinds.CompilePredicate(spec.WaitFor); err != nil {
			c.addf(at+".waitFor", "%v", err)
		}
	}
	for i, name := range spec.IgnoreGuards {
		r.lifted |= guardsNamed(name)
		if guardsNamed(name) == 0 {
			c.addf(element(at+".ignoreGuards", i), "%.64q cannot be lifted: %s", name,
				suggest(name, "owned", "gitops", "helm", "volumes", "child"))
		}
	}
	r.propagation = c.parsePropagation(at+".propagation", spec.Propagation)
	c.compileBounds(at, r)
	c.compileCounts(at, r)
	if !r.hasEffect() {
		c.addf(at, "has no effect: give it a ttl, keepAtMost, minTTL, maxTTL, waitFor, ignoreGuards, propagation or archive")
	}
	return r
}

// parseRuleTTL only warns of a value that is merely ambiguous, since released versions load it.
func (c compiler) parseRuleTTL(at, text string) ttlSetting {
	setting := parseSetting(text)
	if setting.problem == "" {
		return setting
	}
	if _, err := parseOutcomes(text); err == nil && len(text) <= maxTTLText {
		c.warnf(at, "this rule keeps its objects, because %s", setting.problem)
	} else {
		c.addf(at, "%q is invalid: %s", setting.text, setting.problem)
	}
	return setting
}

// compileBounds reads a rule's own minTTL and maxTTL.
func (c compiler) compileBounds(at string, r *rule) {
	r.minTTL, r.maxTTL = c.parseRuleDuration(at+".minTTL", r.spec.MinTTL), c.parseRuleDuration(at+".maxTTL", r.spec.MaxTTL)
	switch {
	case r.minTTL.value == forever:
		c.addf(at+".minTTL", "cannot be never; write ttl: never instead")
	case r.maxTTL.set && r.maxTTL.value == 0:
		c.addf(at+".maxTTL", "0 would delete at once whatever has a TTL, never included; write never for no cap")
	case r.maxTTL.set && r.minTTL.value > r.maxTTL.value:
		c.addf(at+".minTTL", "%s is longer than the rule's maxTTL, %s", r.minTTL.value, r.maxTTL.value)
	}
}

// compileCounts reads keepLast, keepAtMost and the keys that go with them.
func (c compiler) compileCounts(at string, r *rule) {
	spec := r.spec
	switch {
	case spec.KeepLast < 0:
		c.addf(at+".keepLast", "cannot be negative")
	case spec.KeepLast > 0 && !r.ttl.present:
		c.addf(at+".keepLast", "needs a ttl in the same rule, for the objects beyond the newest")
	case spec.KeepLastFor != "" && spec.KeepLast == 0:
		c.addf(at+".keepLastFor", "has no effect without keepLast")
	case spec.GroupBy != "" && spec.KeepLast == 0 && spec.KeepAtMost == "":
		c.addf(at+".groupBy", "has no effect without keepLast or keepAtMost")
	case spec.GroupBy != "":
		c.checkLabelKey(at+".groupBy", spec.GroupBy)
	}
	r.keepLastFor = forever
	if limit := c.parseRuleDuration(at+".keepLastFor", spec.KeepLastFor); limit.set {
		r.keepLastFor = limit.value
	}
	if spec.KeepAtMost == "" {
		return
	}
	var err error
	if r.keepAtMost, err = parseCounts(spec.KeepAtMost); err != nil {
		c.addf(at+".keepAtMost", "%.64q is invalid: %v", spec.KeepAtMost, err)
	}
	for _, outcome := range kinds.Outcomes() {
		if most := r.keepAtMost.of(outcome); most.set && most.value < spec.KeepLast {
			c.addf(at+".keepAtMost", "%d is under keepLast, %d", most.value, spec.KeepLast)
			return
		}
	}
}

func (c compiler) parseRuleDuration(at, text string) optionalLifetime {
	value, valid := c.parseDuration(at, text)
	if err := checkAmbiguity(text); valid && err != nil {
		c.addf(at, "%v", err)
	}
	return optionalLifetime{value: value, set: valid}
}

var commaInNumber = regexp.MustCompile(`[0-9],[0-9]`)

func parseCounts(text string) (byOutcome[int], error) {
	const advice = "write numbers with no separators, and the one for all outcomes first, as in 100,failed=1500"
	if commaInNumber.MatchString(text) { // failed=1,500 would otherwise keep one failure
		return byOutcome[int]{}, errors.New("a comma between digits is ambiguous: " + advice)
	}
	return parseByOutcome(text, func(number string) (int, error) {
		count, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil || count < 1 {
			return 0, fmt.Errorf("%.32q is not a whole number above 0: %s", strings.TrimSpace(number), advice)
		}
		return count, nil
	}, advice)
}

func (r *rule) hasEffect() bool {
	spec := r.spec
	return r.ttl.present || len(spec.IgnoreGuards) > 0 || spec.KeepLast != 0 || spec.Archive ||
		cmp.Or(spec.KeepAtMost, spec.KeepLastFor, spec.GroupBy, spec.MinTTL, spec.MaxTTL, spec.WaitFor, spec.Propagation) != ""
}

func (c compiler) parseSelector(at, text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		c.addf(at, "%.64q is not a selector such as team=data: %v", text, err)
	}
	return selector
}
