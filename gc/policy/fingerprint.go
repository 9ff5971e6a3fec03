package policy

import (
	"fmt"
	"strings"
	"unique"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Fingerprint covers everything in a config that Slim reads for one resource. While it stays the same,
// records need not be made again. Each record carries it, and any config with another keeps the object.
type Fingerprint struct{ text unique.Handle[string] }

// Fingerprint is that of the kind's records.
func (c *Config) Fingerprint(kind *kinds.Kind) Fingerprint { return c.fingerprints[kind.Resource] }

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

// fits is false for a record that was made under another config, as when a worker held it across a reload.
func (c *Config) fits(f *facts) bool { return f.fingerprint == c.fingerprints[f.resource] }

// unanswered stands in for the facts of a record that does not fit. It matches no rule, needs no patch and is kept.
func (c *Config) unanswered(f *facts) facts {
	return facts{
		resource: f.resource, namespace: f.namespace, deletedAt: f.deletedAt,
		problem: "the config has changed since it was read",
		rules:   ruleAnswers{matches: strings.Repeat(string(ruleMissed), len(c.rules[f.resource]))},
	}
}
