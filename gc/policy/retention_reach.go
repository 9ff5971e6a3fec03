package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unique"
)

// reach is a namespace's policies as they apply to one resource under one config. It never changes once made.
type reach struct {
	fault    string // why none of them applies
	policies []reachingPolicy
	keys     []string // of the labels that they read, sorted
	keysText unique.Handle[string]
}

type reachingPolicy struct {
	*RetentionPolicy
	reaching ruleSet
	tests    []placedTest
}

// placedTest is a test with the position of its label among the keys.
type placedTest struct {
	*labelTest
	position int
}

// reaches remembers them for one set of policies, so that a verdict need not resolve any name.
type reaches struct {
	mu         sync.Mutex
	configHash string
	byResource map[string]*reach
}

var noReach = &reach{}

func (c *Config) reachOf(settings *Settings, resource string) *reach {
	known := settings.reaches
	if known == nil {
		return noReach
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.configHash != c.Hash() {
		known.configHash, known.byResource = c.Hash(), map[string]*reach{}
	}
	if known.byResource[resource] == nil {
		known.byResource[resource] = c.resolveReach(settings, resource)
	}
	return known.byResource[resource]
}

func (c *Config) resolveReach(settings *Settings, resource string) *reach {
	if settings.excess != "" {
		return &reach{fault: settings.excess}
	}
	resolved, keys := &reach{}, map[string]bool{}
	for _, p := range settings.policies {
		if fault := c.faultOf(p); fault != "" {
			return &reach{fault: fmt.Sprintf("%s %s is invalid: %s", PolicyKind, p.Name, shorten(fault))}
		}
		one := reachingPolicy{RetentionPolicy: p}
		for i, r := range p.rules {
			if c.names(r, resource) {
				one.reaching |= 1 << i
			}
		}
		for key, test := range p.labelTests {
			if test.readBy&one.reaching != 0 {
				keys[key] = true
			}
		}
		if one.reaching != 0 {
			resolved.policies = append(resolved.policies, one)
		}
	}
	resolved.keys = slices.Sorted(maps.Keys(keys))
	resolved.keysText = intern(strings.Join(resolved.keys, ","))
	for i := range resolved.policies {
		p := &resolved.policies[i]
		for position, key := range resolved.keys {
			if test := p.labelTests[key]; test != nil {
				p.tests = append(p.tests, placedTest{test, position})
			}
		}
	}
	return resolved
}

// names reports whether a policy's rule is for a resource.
func (c *Config) names(r *rule, resource string) bool {
	return slices.ContainsFunc(r.spec.Resources, func(name string) bool { return name == "*" || c.resourceNames()[name] == resource })
}

// policiesMayShorten is false for a resource whose life a policy can only lengthen.
func (c *Config) policiesMayShorten(resource string) bool {
	return slices.Contains(c.policyResources, resource)
}

// limitedKinds lists the resources of a policy that it can only lengthen, and those that are not even watched.
// With stars, "*" counts as naming all that are watched.
func (c *Config) limitedKinds(p *RetentionPolicy, stars bool) (onlyLonger, unwatched []string) {
	named := map[string]bool{}
	for _, r := range p.rules {
		for _, name := range r.spec.Resources {
			named[c.resourceNames()[name]], named["*"] = true, named["*"] || stars && name == "*"
		}
	}
	for _, resource := range c.known.Resources() {
		switch watched := len(c.kinds.Of(resource)) > 0; {
		case !watched && named[resource]:
			unwatched = append(unwatched, resource)
		case watched && (named[resource] || named["*"]) && !c.policiesMayShorten(resource):
			onlyLonger = append(onlyLonger, resource)
		}
	}
	return onlyLonger, unwatched
}

func describeOnlyLonger(resources []string) string {
	return fmt.Sprintf("it can only lengthen the life of %s, since the cluster's administrator has left them out of policyResources",
		strings.Join(resources, ", "))
}

func describeUnwatched(resources []string) string {
	return fmt.Sprintf("it has no effect on %s, which ttlgc does not watch", strings.Join(resources, ", "))
}
