package policy

import (
	"fmt"
	"strings"
	"unique"
)

// Fingerprint covers everything in a config that Slim reads for one resource. While it stays the same,
// records need not be made again. Each record carries it, and any config with another keeps the object.
type Fingerprint struct{ text unique.Handle[string] }

// Fingerprint is that of one resource.
func (c *Config) Fingerprint(resource string) Fingerprint { return c.fingerprints[resource] }

// withFingerprints completes a config that has been compiled.
func (c *Config) withFingerprints() *Config {
	c.fingerprints = map[string]Fingerprint{}
	for _, resource := range c.known.Resources() {
		var text strings.Builder
		fmt.Fprintf(&text, "%v %v %q", c.watchedKinds, c.safeOwners, c.file.GitOpsLabels) // fmt sorts map keys
		for _, kind := range c.known.Of(resource) {
			fmt.Fprintf(&text, " %#v", kind.Definition)
		}
		for _, r := range c.rules[resource] {
			fmt.Fprintf(&text, " %q %q %q %q", r.spec.Namespaces, r.spec.Selector, r.spec.WaitFor, r.spec.GroupBy)
		}
		c.fingerprints[resource] = Fingerprint{unique.Make(text.String())}
	}
	return c
}

// fit is false for a record that was made under another config, as when a worker held it across a reload.
func (f *facts) fit(c *Config) bool { return f.fingerprint == c.Fingerprint(f.resource) }

// unanswered stands in for the facts of a record that does not fit. It matches no rule, needs no patch and is kept.
func (f *facts) unanswered(c *Config) facts {
	return facts{
		resource: f.resource, namespace: f.namespace, deletedAt: f.deletedAt,
		problem: "the config has changed since it was read",
		rules:   ruleAnswers{matches: strings.Repeat(string(ruleMissed), len(c.rules[f.resource]))},
	}
}
