package feedback

import (
	"slices"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// NamespaceWarnings lists the faults in a Namespace's own annotations.
func NamespaceWarnings(c *config.Config, name string, ns *team.Namespace) []marks.Warning {
	if c.ExcludesNamespace(name) {
		return nil
	}
	warnings := marks.AnnotationWarnings(&ns.TTL, &ns.Holds, func() string { return words.NamespaceTarget(name) })
	warnings = slices.Concat(warnings, ns.TTL.UnitWarnings(), ns.Approval.Warnings(name))
	lowestCap := lowestCapIn(c, name, ns)
	if slices.ContainsFunc(kinds.Outcomes(), func(outcome kinds.Outcome) bool { return ns.TTL.Value.Of(outcome).Value > lowestCap }) {
		warnings = append(warnings,
			marks.Warningf(marks.TTLCapped, "%s=%q is over the config's maxTTL, which can cut it to %s; `kubectl ttl list` shows where",
				marks.TTLAnnotation, ns.TTL.Text, lowestCap))
	}
	return warnings
}

// lowestCapIn is the shortest TTL that a maxTTL can cut a value to, for any object of a namespace.
func lowestCapIn(c *config.Config, name string, ns *team.Namespace) ttl.Lifetime {
	lowest := ttl.Forever
	for _, resource := range c.Kinds().Resources() {
		forAll, forSome := c.MaxTTL, ttl.Forever
		for _, r := range c.RulesByResource[resource] {
			if !r.MaxTTL.Set || !r.CoversNamespace(name) || !r.SelectsNamespace(name, ns.Labels) {
				continue
			}
			if r.Selector.Empty() { // it hides the later rules and the config's own
				forAll = r.MaxTTL.Value
				break
			}
			forSome = min(forSome, r.MaxTTL.Value)
		}
		lowest = min(lowest, forAll, forSome)
	}
	return max(lowest, c.MinTTL)
}

// SchedulerWarnings lists the faults in a scheduler's own annotations.
func SchedulerWarnings(c *config.Config, namespace string, s *team.Scheduler) []marks.Warning {
	if c.ExcludesNamespace(namespace) {
		return nil
	}
	target := func() string { return words.KubectlTarget(s.Kind.Resource, namespace, s.Name) }
	return append(marks.AnnotationWarnings(&s.TTL, &s.Holds, target), s.TTL.UnitWarnings()...)
}
