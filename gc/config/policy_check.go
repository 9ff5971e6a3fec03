package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/documents"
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
	objects, err := yamlfile.ManifestNodes(manifests)
	lines, together := yamlfile.LinesOf(manifests), map[string][]*RetentionPolicy{}
	for _, obj := range objects {
		switch kind, version := yamlfile.NodeAt(obj, "kind").Value, yamlfile.NodeAt(obj, "apiVersion").Value; {
		case kind == PolicyKind:
			one, p := c.checkPolicy(obj, lines)
			if namespace := yamlfile.NodeAt(obj, "metadata", "namespace").Value; p != nil {
				together[namespace] = append(together[namespace], p)
				if excess := ExcessOf(together[namespace]); excess != "" {
					one.Err = fmt.Errorf("line %d: with it, %s", obj.Line, excess)
				}
			}
			checked = append(checked, one)
		case kind != configKind && kind != PolicyKind+"List" && strings.HasPrefix(version, PolicyGroup+"/"):
			checked = append(checked, CheckedPolicy{
				Name: yamlfile.NodeAt(obj, "metadata", "name").Value, Err: fmt.Errorf("line %d: kind: must be %s", obj.Line, PolicyKind),
			})
		}
	}
	if text, _ := documents.Text(manifests); len(checked) == 0 && !bytes.Contains(text, []byte(PolicyKind)) {
		return nil, nil // whatever else it is, Load names its faults better
	}
	return checked, err
}

// checkPolicy also returns the policy, if it is valid.
func (c *Config) checkPolicy(obj *yaml.Node, lines [][]rune) (CheckedPolicy, *RetentionPolicy) {
	name := yamlfile.NodeAt(obj, "metadata", "name").Value
	if err := yamlfile.Prepare(obj, lines); err != nil {
		return CheckedPolicy{Name: name, Err: err}, nil
	}
	found := &yamlfile.Problems{}
	for pair := range slices.Chunk(obj.Content, 2) {
		found.Locate(pair[0].Value, pair[0].Line)
		checkPolicyKey(pair[0].Value, found)
	}
	if want := PolicyGroup + "/" + PolicyVersion; yamlfile.NodeAt(obj, "apiVersion").Value != want {
		found.Addf("apiVersion", "must be %s", want)
	}
	if name == "" {
		found.Addf("metadata.name", "is required")
	}
	p := compilePolicy(name, yamlfile.NodeAt(obj, "spec"), found)
	for i, r := range p.Rules {
		compiler{c, found}.resolve(policyRulePath(i)+".resources", r.Spec.Resources, c.known)
	}
	if err := found.Err(); err != nil {
		return CheckedPolicy{Name: name, Err: err}, nil
	}
	c.lintPolicy(p, found)
	return CheckedPolicy{Name: name, Rules: len(p.Rules), Warnings: yamlfile.Describe(found.Warnings)}, p
}

// lintPolicy gives a policy the warnings that a config with the same rules would get.
func (c *Config) lintPolicy(p *RetentionPolicy, found *yamlfile.Problems) {
	alone := compiler{&Config{kinds: c.kinds, RulesByResource: map[string][]*Rule{}}, found}
	for _, resource := range c.kinds.Resources() {
		alone.RulesByResource[resource] = slices.DeleteFunc(
			slices.Clone(p.Rules),
			func(r *Rule) bool { return !c.RuleNamesResource(r, resource) },
		)
	}
	for i, r := range p.Rules {
		alone.lintRule(policyRulePath(i), r.Name, r.Spec)
		compiler{c, found}.lintRuleReach(policyRulePath(i), r, slices.Concat(p.Rules[i+1:], c.rules))
	}
	onlyLonger, unwatched := c.LimitedKinds(p, false)
	if len(onlyLonger) > 0 {
		found.Warnf("spec.rules", "%s", DescribeOnlyLonger(onlyLonger))
	}
	if len(unwatched) > 0 {
		found.Warnf("spec.rules", "%s", DescribeUnwatched(unwatched))
	}
}
