package policy

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// The names of the RetentionPolicy resource.
const (
	PolicyGroup    = "ttlgc.dev"
	PolicyVersion  = "v1"
	PolicyKind     = "RetentionPolicy"
	PolicyResource = "retentionpolicies." + PolicyGroup
)

// policySpec is the spec of a RetentionPolicy. The chart's CRD mirrors it.
type policySpec struct {
	Rules []policyRuleSpec `yaml:"rules"`
}

// policyRuleSpec has those keys of a rule that a tenant may use.
type policyRuleSpec struct {
	Name        string   `yaml:"name"`
	Resources   []string `yaml:"resources"`
	Selector    string   `yaml:"selector"`
	TTL         string   `yaml:"ttl"`
	KeepLast    int      `yaml:"keepLast"`
	KeepLastFor string   `yaml:"keepLastFor"`
	KeepAtMost  string   `yaml:"keepAtMost"`
	GroupBy     string   `yaml:"groupBy"`
}

// RetentionPolicy is a team's own rules for its namespace. It never changes once made, and fits every
// config: the names of its resources are resolved later, for a reach.
type RetentionPolicy struct {
	Name       string
	UID        types.UID
	version    string // its resourceVersion
	generation int64
	reported   reportedStatus

	rules      []*rule
	labelTests labelTests // which stand in for the rules' selectors
	faults     []string   // with any, the rules do not count
	digest     string
	holds      Holds
	approval   approval
}

// SlimPolicy reduces an unstructured RetentionPolicy. A faulty one keeps what would take a default in its namespace.
func SlimPolicy(obj metav1.Object) *RetentionPolicy {
	var spec yaml.Node
	var content map[string]any
	if u, isUnstructured := obj.(*unstructured.Unstructured); isUnstructured {
		content = u.Object
	}
	found := &problems{}
	if err := spec.Encode(content["spec"]); err != nil {
		found.addf("spec", "%v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(content)) {
		checkPolicyKey(key, found)
	}
	p := compilePolicy(obj.GetName(), &spec, found)
	for _, r := range p.rules {
		r.selector = nil // only lint needs it, and it is far larger than its text
	}
	p.UID, p.version, p.generation, p.reported = obj.GetUID(), obj.GetResourceVersion(), obj.GetGeneration(), readStatus(content)
	p.holds, p.approval = HoldsOf(obj), readApproval(obj)
	return p
}

// checkPolicyKey takes a key of the top level. The CRD keeps unknown keys, since a policy that lost one could match or keep otherwise.
func checkPolicyKey(key string, found *problems) {
	if known := []string{"apiVersion", "kind", "metadata", "spec", "status"}; !slices.Contains(known, key) {
		found.addf(key, "unknown key: %s", suggest(key, known...))
	}
}

// compilePolicy checks all that does not depend on the config.
func compilePolicy(name string, node *yaml.Node, found *problems) *RetentionPolicy {
	var spec policySpec
	if node.Kind != 0 && !isNull(node) {
		decodeNode(node, reflect.ValueOf(&spec).Elem(), "spec", found)
	}
	p := &RetentionPolicy{Name: name, digest: shortHash(settingsOf(reflect.ValueOf(spec)))}
	if len(spec.Rules) > mostRulesOfOne {
		found.addf("spec.rules", "must have at most %d items", mostRulesOfOne)
		spec.Rules = nil
	}
	for i, ruleSpec := range spec.Rules {
		r := compiler{problems: found}.compilePolicyRule(i, ruleSpec)
		if slices.ContainsFunc(p.rules, func(other *rule) bool { return other.name == r.name }) {
			found.addf(policyRulePath(i)+".name", "another rule is also named %q", r.name)
		}
		r.policy = name
		p.rules = append(p.rules, r)
	}
	p.labelTests, p.faults = indexSelectors(p.rules), describeProblems(found.list)
	return p
}

// RuleNames lists the rules in order, as verdicts name them.
func (p *RetentionPolicy) RuleNames() (names []string) {
	for _, r := range p.rules {
		names = append(names, r.fullName())
	}
	return names
}

func policyRulePath(index int) string { return element("spec.rules", index) }

func (c compiler) compilePolicyRule(index int, spec policyRuleSpec) *rule {
	at := policyRulePath(index)
	if len(spec.Resources) == 0 {
		c.addf(at+".resources", `is required; write ["*"] for every kind`)
	}
	if !c.given(at+".ttl") && !c.given(at+".keepAtMost") {
		c.addf(at, "has no effect: give it a ttl or a keepAtMost")
	}
	if setting := parseSetting(spec.TTL); c.given(at+".ttl") && setting.problem != "" { // even a merely ambiguous one
		c.addf(at+".ttl", "%q is invalid: %s", setting.text, setting.problem)
	}
	resources := make([]string, len(spec.Resources))
	for i, name := range spec.Resources {
		resources[i] = strings.ToLower(strings.TrimSpace(name))
	}
	return c.compileRule(at, ruleSpec{
		Name: cmp.Or(spec.Name, element("rules", index)), Resources: resources, Selector: spec.Selector, TTL: spec.TTL,
		KeepLast: spec.KeepLast, KeepLastFor: spec.KeepLastFor, KeepAtMost: spec.KeepAtMost, GroupBy: spec.GroupBy,
	})
}

// faultOf says what makes a policy unusable under this config, or is empty.
func (c *Config) faultOf(p *RetentionPolicy) string {
	if len(p.faults) > 0 {
		return strings.Join(p.faults, "; ")
	}
	for i, r := range p.rules {
		for _, name := range r.spec.Resources {
			if name != "*" && c.resourceNames()[name] == "" { // a verdict cannot afford the search for what was meant
				return fmt.Sprintf("%s.resources: unknown resource %.80q", policyRulePath(i), name)
			}
		}
	}
	return ""
}
