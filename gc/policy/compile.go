package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

var (
	namespacePattern = regexp.MustCompile(`^[-a-z0-9*?\[\]^]+$`)
	ownerPattern     = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*(\.[-a-z0-9]+)*$`)
	optionalNames    = sync.OnceValue(func() map[string]string { return kinds.Optional().Names() })
)

// compiler checks the meaning of a decoded file, and carries on past each fault to find the rest.
type compiler struct {
	*Config
	*problems
}

func compileConfig(file configFile, found *problems) *Config {
	c := compiler{&Config{file: file, hash: hashOf(file), rules: map[string][]*rule{}}, found}
	if file.APIVersion != configAPIVersion {
		c.addf("apiVersion", "must be %s", configAPIVersion)
	}
	if file.Kind != configKind {
		c.addf("kind", "must be %s", configKind)
	}
	c.compileLimits()
	c.propagation = cmp.Or(c.parsePropagation("propagation", file.Propagation), metav1.DeletePropagationForeground)
	c.checkNamespaces("excludeNamespaces", file.ExcludeNamespaces)
	c.compileKinds()
	c.compileOwners()
	c.compilePolicyResources()
	for i, key := range file.GitOpsLabels {
		c.checkLabelKey(element("gitopsLabels", i), key)
	}
	names := map[string]bool{}
	for i, spec := range file.Rules {
		at := element("rules", i)
		r := c.compileRule(at, spec)
		if names[r.name] {
			c.addf(at+".name", "another rule is also named %q", r.name)
		}
		names[r.name] = true
		c.ranks = c.ranks || spec.KeepLast > 0 || spec.KeepAtMost != ""
		resources := c.ruleResources(at+".resources", spec.Resources)
		if r.lifted&guardChild != 0 && !slices.Contains(resources, podResource) {
			c.addf(at+".ignoreGuards", "child cannot be lifted for these resources: only for Pods that Pods own")
		}
		for _, resource := range resources {
			c.rules[resource] = append(c.rules[resource], r)
		}
	}
	return c.Config
}

func (c compiler) compileLimits() {
	lifetime := func(key, text string, fallback Lifetime) Lifetime {
		if value, valid := c.parseDuration(key, text); valid {
			return value
		}
		return fallback
	}
	c.minTTL, c.maxTTL = lifetime("minTTL", c.file.MinTTL, defaultMinTTL), lifetime("maxTTL", c.file.MaxTTL, forever)
	switch {
	case c.minTTL == forever:
		c.addf("minTTL", "cannot be never; to delete nothing, set dryRun")
	case c.maxTTL == 0:
		c.addf("maxTTL", "0 would delete at once whatever has a TTL, never included; leave it out for no cap")
	case c.file.MinTTL != "" && c.minTTL > c.maxTTL:
		c.addf("minTTL", "%s is longer than maxTTL, %s", c.minTTL, c.maxTTL)
	}
	c.minTTL, c.maxTTL = c.longerMeaning("minTTL", c.file.MinTTL, c.minTTL), c.longerMeaning("maxTTL", c.file.MaxTTL, c.maxTTL)
	c.grace = c.longerMeaning("grace", c.file.Grace, lifetime("grace", c.file.Grace, defaultGrace))
	if rate := c.file.MaxDeletesPerSecond; !(rate > 0 && rate <= 1e6) { // written so as to refuse NaN
		c.addf("maxDeletesPerSecond", "must be above 0 and at most 1000000")
	}
	if c.file.MaxTerminating < 1 {
		c.addf("maxTerminating", "must be at least 1")
	}
}

// parseDuration is for a key that takes one duration or never. An empty text is not valid, but no fault either.
func (c compiler) parseDuration(at, text string) (value Lifetime, valid bool) {
	if text == "" {
		return 0, false
	}
	if len(text) > maxTTLText || strings.ContainsAny(text, ",=") {
		c.addf(at, "must be one duration, such as 2m or 1.5d")
		return 0, false
	}
	value, err := parseLifetime(text)
	if err != nil {
		c.addf(at, "%q is invalid: %v", text, err)
	}
	return value, err == nil
}

// longerMeaning reads an ambiguous bound such as 604.800 as thousands, which deletes nothing early under either meaning.
func (c compiler) longerMeaning(key, text string, literal Lifetime) Lifetime {
	ambiguity := checkAmbiguity(text)
	if ambiguity == nil || c.broken[key] {
		return literal
	}
	longer, err := parseLifetime(asThousands(text))
	if err != nil {
		longer = Lifetime(longestTTL)
	}
	c.warnf(key, "%v; until then it counts as %s", ambiguity, longer)
	return longer
}

func (c compiler) parsePropagation(at, text string) metav1.DeletionPropagation {
	for _, policy := range []metav1.DeletionPropagation{"", metav1.DeletePropagationForeground, metav1.DeletePropagationBackground} {
		if strings.EqualFold(text, string(policy)) {
			return policy
		}
	}
	c.addf(at, "%.64q is not allowed: %s", text, suggest(text, "Foreground", "Background"))
	return ""
}

func (c compiler) checkNamespaces(at string, patterns []string) {
	for i, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || !namespacePattern.MatchString(pattern) {
			c.addf(element(at, i), "%.64q can match no namespace: write a name in lower case, or a pattern such as ci-*", pattern)
		}
	}
}

func (c compiler) compileKinds() {
	var own kinds.Catalog
	for i, def := range c.file.Kinds {
		at := element("kinds", i)
		for _, earlier := range own.Of(def.Resource) {
			shared := slices.ContainsFunc(def.Versions, func(version string) bool { return slices.Contains(earlier.Versions, version) })
			if shared || len(def.Versions)+len(earlier.Versions) == 0 {
				c.addf(at+".versions", "%s is defined twice for the same version", def.Resource)
			}
		}
		own = append(own, kinds.Compile(def, func(key string, err error) { c.addf(at+"."+key, "%v", err) }))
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
	c.policyResources = c.resolve("policyResources", c.file.PolicyResources, c.kinds)
	if c.file.PolicyResources == nil { // whereas an empty list means none
		c.policyResources = slices.DeleteFunc([]string{jobResource, podResource}, func(name string) bool {
			return len(c.kinds.Of(name)) == 0
		})
	}
}

func (c compiler) compileOwners() {
	c.watchedKinds, c.safeOwners = map[string]string{}, map[string]bool{}
	for _, kind := range c.kinds {
		c.watchedKinds[schema.GroupKind{Group: kind.Group(), Kind: kind.Kind}.String()] = kind.Resource
		if owner := buildOwners()[kind.Resource]; owner != "" && kind.IsOptional() {
			c.safeOwners[owner] = true
		}
	}
	for i, owner := range c.file.SafeOwners {
		if !ownerPattern.MatchString(owner) {
			c.addf(element("safeOwners", i), "%.64q must be Kind.group, for example Runner.ci.example.com", owner)
		}
	}
	for _, owner := range append(builtInSafeOwners(), c.file.SafeOwners...) {
		c.safeOwners[owner] = true
	}
}

// resolve returns each named resource once. "*" stands for those of all.
func (c compiler) resolve(at string, names []string, all kinds.Catalog) []string {
	var resources []string
	for i, name := range names {
		if c.full() {
			break
		}
		if name == "*" {
			resources = append(resources, all.Resources()...)
		} else if resource, err := c.known.Resolve(name); err != nil {
			c.addf(element(at, i), "%v", err)
		} else if len(all.Of(resource)) == 0 {
			c.addf(element(at, i), "%s is not watched: add it to the top-level resources", resource)
		} else {
			resources = append(resources, resource)
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

func (c compiler) ruleResources(at string, names []string) []string {
	if len(names) == 0 {
		c.addf(at, `is required; write ["*"] for every kind`)
	}
	return c.resolve(at, names, c.kinds)
}

func (c compiler) checkLabelKey(at, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		c.addf(at, "%.64q is not a label key", key)
	}
}
