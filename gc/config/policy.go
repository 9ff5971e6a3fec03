package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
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
	Name        string             `yaml:"name"`
	Resources   []string           `yaml:"resources"`
	Selector    string             `yaml:"selector"`
	TTL         string             `yaml:"ttl"`
	PodTTL      string             `yaml:"podTTL"`
	KeepLast    int                `yaml:"keepLast"`
	KeepLastFor string             `yaml:"keepLastFor"`
	KeepAtMost  string             `yaml:"keepAtMost"`
	GroupBy     yamlfile.OneOrMore `yaml:"groupBy"`
}

// RetentionPolicy is a team's own rules for its namespace. It never changes once made, and fits every
// config: the names of its resources are resolved later, for a reach.
type RetentionPolicy struct {
	Name       string
	UID        types.UID
	Version    string // its resourceVersion
	Generation int64
	Reported   ReportedStatus

	Rules      []*Rule
	LabelTests labelTests // which stand in for the rules' selectors
	Faults     []string   // with any, the rules do not count
	Digest     string
	Holds      marks.Holds
	Approval   marks.Approval
}

// SlimPolicy reduces an unstructured RetentionPolicy. A faulty one keeps what would take a default in its namespace.
func SlimPolicy(obj metav1.Object) *RetentionPolicy {
	var spec yaml.Node
	content := kinds.Content(obj)
	found := &yamlfile.Problems{}
	if err := spec.Encode(content["spec"]); err != nil {
		found.Addf("spec", "%v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(content)) {
		checkPolicyKey(key, found)
	}
	p := compilePolicy(obj.GetName(), &spec, found)
	for _, r := range p.Rules {
		r.Selector = nil // only lint needs it, and it is far larger than its text
	}
	p.UID, p.Version, p.Generation, p.Reported = obj.GetUID(), obj.GetResourceVersion(), obj.GetGeneration(), readStatus(content)
	p.Holds, p.Approval = marks.HoldsOf(obj), marks.ReadApproval(obj)
	return p
}

// checkPolicyKey takes a key of the top level. The CRD keeps unknown keys, since a policy that lost one could match or keep otherwise.
func checkPolicyKey(key string, found *yamlfile.Problems) {
	if known := []string{"apiVersion", "kind", "metadata", "spec", "status"}; !slices.Contains(known, key) {
		found.Addf(key, "unknown key: %s", yamlfile.Suggest(key, known...))
	}
}

// compilePolicy checks all that does not depend on the config.
func compilePolicy(name string, node *yaml.Node, found *yamlfile.Problems) *RetentionPolicy {
	var spec policySpec
	if node.Kind != 0 && !yamlfile.IsNull(node) {
		yamlfile.Decode(node, reflect.ValueOf(&spec).Elem(), "spec", found)
	}
	p := &RetentionPolicy{Name: name, Digest: shorthash.Of(valuesByKey(reflect.ValueOf(spec)))}
	if len(spec.Rules) > mostRulesOfOne {
		found.Addf("spec.rules", "must have at most %d items", mostRulesOfOne)
		spec.Rules = nil
	}
	for i, ruleSpec := range spec.Rules {
		r := compiler{Problems: found}.compilePolicyRule(i, ruleSpec)
		if slices.ContainsFunc(p.Rules, func(other *Rule) bool { return other.Name == r.Name }) {
			found.Addf(policyRulePath(i)+".name", "another rule is also named %q", r.Name)
		}
		r.Policy = name
		p.Rules = append(p.Rules, r)
	}
	p.LabelTests, p.Faults = indexSelectors(p.Rules), yamlfile.Describe(found.List)
	return p
}

func policyRulePath(index int) string { return yamlfile.Element("spec.rules", index) }

func (c compiler) compilePolicyRule(index int, spec policyRuleSpec) *Rule {
	at := policyRulePath(index)
	if len(spec.Resources) == 0 {
		c.Addf(at+".resources", `is required; write ["*"] for every kind`)
	}
	if !c.Given(at+".ttl") && !c.Given(at+".podTTL") && !c.Given(at+".keepAtMost") {
		c.Addf(at, "has no effect: give it a ttl, a podTTL or a keepAtMost")
	}
	c.refuseInvalidTTL(at+".ttl", spec.TTL)
	resources := make([]string, len(spec.Resources))
	for i, name := range spec.Resources {
		resources[i] = strings.ToLower(strings.TrimSpace(name))
	}
	return c.compileRule(at, RuleSpec{
		Name: cmp.Or(spec.Name, yamlfile.Element("rules", index)), Resources: resources, Selector: spec.Selector, TTL: spec.TTL,
		PodTTL: spec.PodTTL, KeepLast: spec.KeepLast, KeepLastFor: spec.KeepLastFor, KeepAtMost: spec.KeepAtMost, GroupBy: spec.GroupBy,
	})
}

// FaultOf says what makes a policy unusable under this config, or is empty.
func (c *Config) FaultOf(p *RetentionPolicy) string {
	if len(p.Faults) > 0 {
		return strings.Join(p.Faults, "; ")
	}
	for i, r := range p.Rules {
		for _, name := range r.Spec.Resources {
			if name != "*" && c.resourceNames()[name] == "" { // a verdict cannot afford the search for what was meant
				return fmt.Sprintf("%s.resources: unknown resource %.80q", policyRulePath(i), name)
			}
		}
	}
	return ""
}
