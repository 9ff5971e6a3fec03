package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// RuleNamesResource reports whether a policy's rule is for a resource.
func (c *Config) RuleNamesResource(r *Rule, resource string) bool {
	return slices.ContainsFunc(r.Spec.Resources, func(name string) bool { return name == "*" || c.resourceNames()[name] == resource })
}

// PoliciesMayShorten is false for a resource whose life a policy can only lengthen.
func (c *Config) PoliciesMayShorten(resource string) bool {
	return slices.Contains(c.PolicyResources, resource)
}

// LimitedKinds lists the resources of a policy that it can only lengthen, and those that are not even watched.
// With stars, "*" counts as naming all that are watched.
func (c *Config) LimitedKinds(p *RetentionPolicy, stars bool) (onlyLonger, unwatched []string) {
	// A rule with only a podTTL names a kind without timing it, and any podTTL times Pods.
	named, timed := map[string]bool{}, map[string]bool{}
	for _, r := range p.Rules {
		for _, name := range r.Spec.Resources {
			resource := c.resourceNames()[name]
			if named[resource] = true; r.TTL.Present || r.Spec.KeepAtMost != "" {
				timed[resource], timed["*"] = true, timed["*"] || stars && name == "*"
			}
		}
		if r.PodTTL.Present {
			named[kinds.PodResource], timed[kinds.PodResource] = true, true
		}
	}
	for _, resource := range c.known.Resources() {
		switch watched := len(c.kinds.Of(resource)) > 0; {
		case !watched && named[resource]:
			unwatched = append(unwatched, resource)
		case watched && (timed[resource] || timed["*"]) && !c.PoliciesMayShorten(resource):
			onlyLonger = append(onlyLonger, resource)
		}
	}
	return onlyLonger, unwatched
}

// DescribeOnlyLonger words the first result of LimitedKinds.
func DescribeOnlyLonger(resources []string) string {
	return fmt.Sprintf("it can only lengthen the life of %s, since the cluster's administrator has left them out of policyResources",
		strings.Join(resources, ", "))
}

// DescribeUnwatched words the second result of LimitedKinds.
func DescribeUnwatched(resources []string) string {
	return fmt.Sprintf("it has no effect on %s, which ttlgc does not watch", strings.Join(resources, ", "))
}
