package team

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/interned"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Reach is a namespace's policies as they apply to one resource under one config. It never changes once made.
type Reach struct {
	Fault    string // why none of them applies
	Policies []reachingPolicy
	Keys     []string // of the labels that they read, sorted
	KeysText unique.Handle[string]
}

type reachingPolicy struct {
	*config.RetentionPolicy
	Reaching config.RuleSet
	Tests    []positionedTest
}

// positionedTest is a test with the position of its label among the keys.
type positionedTest struct {
	*config.LabelTest
	Position int
}

// reaches remembers each Reach of one set of policies, so that a verdict need not resolve any name.
type reaches struct {
	mu         sync.Mutex
	configHash string
	byResource map[string]*Reach
}

var noReach = &Reach{}

// ReachOf says how a namespace's policies apply to one resource. It works that out once for each set of policies and config.
func ReachOf(c *config.Config, rules *Rules, resource string) *Reach {
	known := rules.reaches
	if known == nil {
		return noReach
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.configHash != c.Hash() {
		known.configHash, known.byResource = c.Hash(), map[string]*Reach{}
	}
	if known.byResource[resource] == nil {
		known.byResource[resource] = resolveReach(c, rules, resource)
	}
	return known.byResource[resource]
}

func resolveReach(c *config.Config, rules *Rules, resource string) *Reach {
	if rules.excess != "" {
		return &Reach{Fault: rules.excess}
	}
	resolved, keys := &Reach{}, map[string]bool{}
	for _, p := range rules.policies {
		if fault := c.FaultOf(p); fault != "" {
			return &Reach{Fault: fmt.Sprintf("%s %s is invalid: %s", config.PolicyKind, p.Name, words.Shorten(fault))}
		}
		one := reachingPolicy{RetentionPolicy: p}
		for i, r := range p.Rules {
			if c.RuleNamesResource(r, resource) {
				one.Reaching |= 1 << i
			}
		}
		for key, test := range p.LabelTests {
			if test.ReadBy&one.Reaching != 0 {
				keys[key] = true
			}
		}
		if one.Reaching != 0 {
			resolved.Policies = append(resolved.Policies, one)
		}
	}
	resolved.Keys = slices.Sorted(maps.Keys(keys))
	resolved.KeysText = interned.Make(strings.Join(resolved.Keys, ","))
	for i := range resolved.Policies {
		p := &resolved.Policies[i]
		for position, key := range resolved.Keys {
			if test := p.LabelTests[key]; test != nil {
				p.Tests = append(p.Tests, positionedTest{test, position})
			}
		}
	}
	return resolved
}
