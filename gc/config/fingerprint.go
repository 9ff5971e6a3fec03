package config

import (
	"fmt"
	"strings"
	"unique"
)

// Fingerprint covers everything in a config that slim.Reduce reads for one resource. While it stays the same,
// objects need not be reduced again. Each slim object carries it, and any config with another keeps the object.
type Fingerprint struct{ text unique.Handle[string] }

// Fingerprint is that of one resource.
func (c *Config) Fingerprint(resource string) Fingerprint { return c.fingerprints[resource] }

// withFingerprints completes a config that has been compiled.
func (c *Config) withFingerprints() *Config {
	c.fingerprints = map[string]Fingerprint{}
	for _, resource := range c.known.Resources() {
		var text strings.Builder
		fmt.Fprintf(&text, "%v %v %q %t", c.WatchedByKind, c.SafeOwners, c.file.GitOpsLabels, c.Archives()) // fmt sorts map keys
		for _, kind := range c.known.Of(resource) {
			definition := kind.Definition
			definition.Rerun = nil
			fmt.Fprintf(&text, " %#v", definition)
		}
		for _, r := range c.RulesByResource[resource] {
			fmt.Fprintf(&text, " %q %q %q %q %q", r.Spec.Namespaces, r.Spec.Selector, r.Spec.When, r.Spec.WaitFor, r.Spec.GroupBy)
		}
		c.fingerprints[resource] = Fingerprint{unique.Make(text.String())}
	}
	return c
}
