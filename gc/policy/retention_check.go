package policy

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v3"
)

// CheckedPolicy is the result of checking one RetentionPolicy in a file. Its faults and warnings name their lines.
type CheckedPolicy struct {
	Name     string
	Rules    int
	Err      error
	Warnings []string
}

// CheckPolicies checks each RetentionPolicy among some manifests, as the daemon would under this config.
func (c *Config) CheckPolicies(manifests []byte) (checked []CheckedPolicy, err error) {
	objects, err := manifestNodes(manifests)
	lines := linesOf(manifests)
	for _, obj := range objects {
		if nodeAt(obj, "kind").Value == PolicyKind {
			checked = append(checked, c.checkPolicy(obj, lines))
		}
	}
	if len(checked) == 0 && !bytes.Contains(manifests, []byte(PolicyKind)) {
		return nil, nil // whatever else it is, Load names its faults better
	}
	return checked, err
}

func (c *Config) checkPolicy(obj *yaml.Node, lines [][]rune) CheckedPolicy {
	name := nodeAt(obj, "metadata", "name").Value
	if err := prepareNode(obj, lines); err != nil {
		return CheckedPolicy{Name: name, Err: err}
	}
	found := &problems{}
	for pair := range slices.Chunk(obj.Content, 2) {
		key, known := pair[0], []string{"apiVersion", "kind", "metadata", "spec", "status"}
		found.locate(key.Value, key.Line)
		if !slices.Contains(known, key.Value) {
			found.addf(key.Value, "unknown key: %s", suggest(key.Value, known...))
		}
	}
	if want := PolicyGroup + "/" + PolicyVersion; nodeAt(obj, "apiVersion").Value != want {
		found.addf("apiVersion", "must be %s", want)
	}
	if name == "" {
		found.addf("metadata.name", "is required")
	}
	p := compilePolicy(name, nodeAt(obj, "spec"), found)
	for i, r := range p.rules {
		compiler{c, found}.resolve(policyRulePath(i)+".resources", r.spec.Resources, c.known)
	}
	if err := found.err(); err != nil {
		return CheckedPolicy{Name: name, Err: err}
	}
	c.lintPolicy(p, found)
	return CheckedPolicy{Name: name, Rules: len(p.rules), Warnings: describeProblems(found.warnings)}
}

// lintPolicy gives a policy the warnings that a config with the same rules would get.
func (c *Config) lintPolicy(p *RetentionPolicy, found *problems) {
	alone := compiler{&Config{kinds: c.kinds, rules: map[string][]*rule{}}, found}
	for _, resource := range c.policyResources {
		alone.rules[resource] = slices.DeleteFunc(slices.Clone(p.rules), func(r *rule) bool { return !c.reaches(r, resource) })
	}
	for i, r := range p.rules {
		alone.lintRule(policyRulePath(i), r.name, r.spec)
	}
	if refused := c.outOfReach(p); refused != "" {
		found.warnf("spec.rules", "%s", refused)
	}
}
