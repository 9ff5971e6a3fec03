package policy

import (
	"bytes"
	"fmt"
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
	lines, together := linesOf(manifests), map[string][]*RetentionPolicy{}
	for _, obj := range objects {
		if nodeAt(obj, "kind").Value == PolicyKind {
			one, p := c.checkPolicy(obj, lines)
			if namespace := nodeAt(obj, "metadata", "namespace").Value; p != nil {
				together[namespace] = append(together[namespace], p)
				if excess := excessOf(together[namespace]); excess != "" {
					one.Err = fmt.Errorf("line %d: with it, %s", obj.Line, excess)
				}
			}
			checked = append(checked, one)
		}
	}
	if len(checked) == 0 && !bytes.Contains(manifests, []byte(PolicyKind)) {
		return nil, nil // whatever else it is, Load names its faults better
	}
	return checked, err
}

// checkPolicy also returns the policy, if it is valid.
func (c *Config) checkPolicy(obj *yaml.Node, lines [][]rune) (CheckedPolicy, *RetentionPolicy) {
	name := nodeAt(obj, "metadata", "name").Value
	if err := prepareNode(obj, lines); err != nil {
		return CheckedPolicy{Name: name, Err: err}, nil
	}
	found := &problems{}
	for pair := range slices.Chunk(obj.Content, 2) {
		found.locate(pair[0].Value, pair[0].Line)
		checkPolicyKey(pair[0].Value, found)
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
		return CheckedPolicy{Name: name, Err: err}, nil
	}
	c.lintPolicy(p, found)
	return CheckedPolicy{Name: name, Rules: len(p.rules), Warnings: describeProblems(found.warnings)}, p
}

// lintPolicy gives a policy the warnings that a config with the same rules would get.
func (c *Config) lintPolicy(p *RetentionPolicy, found *problems) {
	alone := compiler{&Config{kinds: c.kinds, rules: map[string][]*rule{}}, found}
	for _, resource := range c.kinds.Resources() {
		alone.rules[resource] = slices.DeleteFunc(slices.Clone(p.rules), func(r *rule) bool { return !c.names(r, resource) })
	}
	for i, r := range p.rules {
		alone.lintRule(policyRulePath(i), r.name, r.spec)
	}
	onlyLonger, unwatched := c.limitedKinds(p, false)
	if len(onlyLonger) > 0 {
		found.warnf("spec.rules", "%s", describeOnlyLonger(onlyLonger))
	}
	if len(unwatched) > 0 {
		found.warnf("spec.rules", "%s", describeUnwatched(unwatched))
	}
}
