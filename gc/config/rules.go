package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// Rule is a compiled entry of the rules of the config, or of a RetentionPolicy.
type Rule struct {
	Spec              RuleSpec
	Name              string
	Selector          labels.Selector
	namespaceSelector labels.Selector  // nil if the rule has none
	When              *kinds.Predicate // nil if the rule has none
	TTL, PodTTL       marks.TTL
	KeepLastFor       ttl.Lifetime // forever if the rule sets none
	KeepAtMost        ttl.ByOutcome[int]
	MinTTL, MaxTTL    ttl.OptionalLifetime
	WaitFor           *kinds.Predicate
	Lifted            marks.GuardSet
	Propagation       metav1.DeletionPropagation

	Policy string // the name of its RetentionPolicy, if it is in one
}

// String names the rule in a sentence.
func (r *Rule) String() string {
	if r.Policy == "" {
		return fmt.Sprintf("rule %q", r.Name)
	}
	return fmt.Sprintf("rule %q of %s %s", r.Name, PolicyKind, r.Policy)
}

// FullName names the rule in a Verdict.
func (r *Rule) FullName() string {
	if r.Policy == "" {
		return r.Name
	}
	return r.Policy + "/" + r.Name
}

// CoversNamespace applies the rule's namespaces. A rule reaches kube-system only by naming it.
func (r *Rule) CoversNamespace(namespace string) bool {
	switch namespace {
	case "":
		return len(r.Spec.Namespaces) == 0
	case metav1.NamespaceSystem:
		return slices.Contains(r.Spec.Namespaces, namespace)
	}
	return len(r.Spec.Namespaces) == 0 || matchesAny(r.Spec.Namespaces, namespace)
}

// SelectsNamespace applies the rule's namespaceSelector, which no cluster-scoped object matches.
func (r *Rule) SelectsNamespace(name string, namespaceLabels labels.Set) bool {
	return r.namespaceSelector == nil || name != "" && r.namespaceSelector.Matches(namespaceLabels)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // patterns were checked at load
		return matched
	})
}

// HasTTL reports whether the rule gives a TTL for that outcome.
func (r *Rule) HasTTL(outcome kinds.Outcome) bool { return r.TTL.Value.Of(outcome).Set }

// HasPodTTL reports whether the rule gives a TTL to the Pods of a run with that outcome.
func (r *Rule) HasPodTTL(outcome kinds.Outcome) bool { return r.PodTTL.Value.Of(outcome).Set }

// HasCount reports whether the rule has a keepAtMost for that outcome.
func (r *Rule) HasCount(outcome kinds.Outcome) bool { return r.KeepAtMost.Of(outcome).Set }

func (r *Rule) hasEffect() bool {
	spec := r.Spec
	return r.TTL.Present || r.PodTTL.Present || len(spec.IgnoreGuards)+len(spec.GroupBy) > 0 || spec.KeepLast != 0 || spec.Archive ||
		cmp.Or(spec.KeepAtMost, spec.KeepLastFor, spec.MinTTL, spec.MaxTTL, spec.WaitFor, spec.Propagation) != ""
}
