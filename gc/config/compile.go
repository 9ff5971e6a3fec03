package config

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

var (
	namespacePattern = regexp.MustCompile(`^[-a-z0-9*?\[\]^]+$`)
	ownerPattern     = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*(\.[-a-z0-9]+)*$`)
	optionalNames    = sync.OnceValue(func() map[string]string { return kinds.Optional().Names() })
)

// compiler checks the meaning of a decoded file, and carries on past each fault to find the rest.
type compiler struct {
	*Config
	*yamlfile.Problems
}

func compileConfig(file configFile, found *yamlfile.Problems) *Config {
	c := compiler{&Config{file: file, hash: hashOf(file), RulesByResource: map[string][]*Rule{}}, found}
	if file.APIVersion != configAPIVersion {
		c.Addf("apiVersion", "must be %s", configAPIVersion)
	}
	if file.Kind != configKind {
		c.Addf("kind", "must be %s", configKind)
	}
	c.compileLimits()
	c.Propagation = cmp.Or(c.parsePropagation("propagation", file.Propagation), metav1.DeletePropagationForeground)
	c.checkNamespaces("excludeNamespaces", file.ExcludeNamespaces)
	c.compileKinds()
	c.compileOwners()
	c.compilePolicyResources()
	for i, key := range file.GitOpsLabels {
		c.checkLabelKey(yamlfile.Element("gitopsLabels", i), key)
	}
	names := map[string]bool{}
	for i, spec := range file.Rules {
		at := yamlfile.Element("rules", i)
		r := c.compileRule(at, spec)
		if names[r.Name] {
			c.Addf(at+".name", "another rule is also named %q", r.Name)
		}
		names[r.Name], c.rules = true, append(c.rules, r)
		c.Ranks = c.Ranks || spec.KeepLast > 0 || spec.KeepAtMost != ""
		c.HasPodTTL = c.HasPodTTL || r.PodTTL.Present
		resources := c.ruleResources(at+".resources", spec.Resources)
		if r.Lifted&marks.GuardChild != 0 && !slices.Contains(resources, kinds.PodResource) {
			c.Addf(at+".ignoreGuards", "child cannot be lifted for these resources: only for Pods that Pods own")
		}
		for _, resource := range resources {
			c.RulesByResource[resource] = append(c.RulesByResource[resource], r)
		}
	}
	return c.Config
}

func (c compiler) compileLimits() {
	lifetime := func(key, text string, fallback ttl.Lifetime) ttl.Lifetime {
		if value, valid := c.parseDuration(key, text); valid {
			return value
		}
		return fallback
	}
	c.MinTTL, c.MaxTTL = lifetime("minTTL", c.file.MinTTL, defaultMinTTL), lifetime("maxTTL", c.file.MaxTTL, ttl.Forever)
	switch {
	case c.MinTTL == ttl.Forever:
		c.Addf("minTTL", "cannot be never; to delete nothing, set dryRun")
	case c.MaxTTL == 0:
		c.Addf("maxTTL", "0 would delete at once whatever has a TTL, never included; leave it out for no cap")
	case c.file.MinTTL != "" && c.MinTTL > c.MaxTTL:
		c.Addf("minTTL", "%s is longer than maxTTL, %s", c.MinTTL, c.MaxTTL)
	}
	c.MinTTL, c.MaxTTL = c.longerMeaning("minTTL", c.file.MinTTL, c.MinTTL), c.longerMeaning("maxTTL", c.file.MaxTTL, c.MaxTTL)
	c.grace = c.longerMeaning("grace", c.file.Grace, lifetime("grace", c.file.Grace, DefaultGrace))
	if rate := c.file.MaxDeletesPerSecond; !(rate > 0 && rate <= 1e6) { // written so as to refuse NaN
		c.Addf("maxDeletesPerSecond", "must be above 0 and at most 1000000")
	}
	if c.file.MaxTerminating < 1 {
		c.Addf("maxTerminating", "must be at least 1")
	}
}

// parseDuration is for a key that takes one duration or never. An empty text is not valid, but no fault either.
func (c compiler) parseDuration(at, text string) (value ttl.Lifetime, valid bool) {
	if text == "" {
		return 0, false
	}
	if len(text) > ttl.MostBytes || strings.ContainsAny(text, ",=") {
		c.Addf(at, "must be one duration, such as 2m or 1.5d")
		return 0, false
	}
	value, err := ttl.ParseLifetime(text)
	if err != nil {
		c.Addf(at, "%q is invalid: %v", text, err)
	}
	return value, err == nil
}

// longerMeaning reads an ambiguous bound such as 604.800 as thousands, which deletes nothing early under either meaning.
func (c compiler) longerMeaning(key, text string, literal ttl.Lifetime) ttl.Lifetime {
	ambiguity := ttl.CheckAmbiguity(text)
	if ambiguity == nil || c.Broken[key] {
		return literal
	}
	longer, err := ttl.ParseLifetime(ttl.AsThousands(text))
	if err != nil {
		longer = ttl.Lifetime(ttl.Longest)
	}
	c.Warnf(key, "%v; until then it counts as %s", ambiguity, longer)
	return longer
}

func (c compiler) parsePropagation(at, text string) metav1.DeletionPropagation {
	for _, policy := range []metav1.DeletionPropagation{"", metav1.DeletePropagationForeground, metav1.DeletePropagationBackground} {
		if strings.EqualFold(text, string(policy)) {
			return policy
		}
	}
	c.Addf(at, "%.64q is not allowed: %s", text, yamlfile.Suggest(text, "Foreground", "Background"))
	return ""
}

func (c compiler) checkNamespaces(at string, patterns []string) {
	for i, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || !namespacePattern.MatchString(pattern) {
			c.Addf(yamlfile.Element(at, i), "%.64q can match no namespace: write a name in lower case, or a pattern such as ci-*", pattern)
		}
	}
}

func (c compiler) compileKinds() {
	var own kinds.Catalog
	for i, def := range c.file.Kinds {
		at := yamlfile.Element("kinds", i)
		for _, earlier := range own.Of(def.Resource) {
			shared := slices.ContainsFunc(def.Versions, func(version string) bool { return slices.Contains(earlier.Versions, version) })
			if shared || len(def.Versions)+len(earlier.Versions) == 0 {
				c.Addf(at+".versions", "%s is defined twice for the same version", def.Resource)
			}
		}
		own = append(own, kinds.Compile(def, func(key string, err error) { c.Addf(at+"."+key, "%v", err) }))
	}
	replaced := func(kind *kinds.Kind) bool { return len(own.Of(kind.Resource)) > 0 }
	c.known = slices.Concat(slices.DeleteFunc(kinds.BuiltIn(), replaced), own, slices.DeleteFunc(kinds.Optional(), replaced))
	c.resourceNames = sync.OnceValue(c.known.Names)
	c.kinds = c.watchedOfKnown()
}

// watchedOfKnown applies the top-level resources. There "*", or no list, leaves out the optional
// kinds that the config names nowhere.
func (c compiler) watchedOfKnown() kinds.Catalog {
	names := slices.Clone(c.file.Resources)
	for _, rule := range c.file.Rules {
		names = append(names, rule.Resources...)
	}
	named := map[string]bool{}
	for _, name := range names {
		if optionalNames()[strings.ToLower(strings.TrimSpace(name))] != "" { // though another kind may have that name too
			resource, _ := c.known.Resolve(name) // a fault is reported where the name stands
			named[resource] = true
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(c.known), func(kind *kinds.Kind) bool {
		return kind.IsOptional() && !named[kind.Resource]
	})
	if watched := c.resolve("resources", c.file.Resources, candidates); len(watched) > 0 {
		return slices.DeleteFunc(candidates, func(kind *kinds.Kind) bool { return !slices.Contains(watched, kind.Resource) })
	}
	return candidates
}

func (c compiler) compilePolicyResources() {
	c.PolicyResources = c.resolve("policyResources", c.file.PolicyResources, c.kinds)
	if c.file.PolicyResources == nil { // whereas an empty list means none
		c.PolicyResources = slices.DeleteFunc([]string{kinds.JobResource, kinds.PodResource}, func(name string) bool {
			return len(c.kinds.Of(name)) == 0
		})
	}
}

// resolve returns each named resource once. "*" stands for those of all.
func (c compiler) resolve(at string, names []string, all kinds.Catalog) []string {
	var resources []string
	for i, name := range names {
		if c.Full() {
			break
		}
		if name == "*" {
			resources = append(resources, all.Resources()...)
		} else if resource, err := c.known.Resolve(name); err != nil {
			c.Addf(yamlfile.Element(at, i), "%v", err)
		} else if len(all.Of(resource)) == 0 {
			c.Addf(yamlfile.Element(at, i), "%s is not watched: add it to the top-level resources", resource)
		} else {
			resources = append(resources, resource)
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

func (c compiler) ruleResources(at string, names []string) []string {
	if len(names) == 0 {
		c.Addf(at, `is required; write ["*"] for every kind`)
	}
	return c.resolve(at, names, c.kinds)
}

func (c compiler) checkLabelKey(at, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		c.Addf(at, "%.64q is not a label key", key)
	}
}
