package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// rule is a compiled entry of the rules of the config, or of a RetentionPolicy.
type rule struct {
	spec              ruleSpec
	name              string
	selector          labels.Selector
	namespaceSelector labels.Selector // nil if the rule has none
	ttl               ttlSetting
	keepLastFor       Lifetime // forever if the rule sets none
	keepAtMost        byOutcome[int]
	minTTL, maxTTL    optionalLifetime
	waitFor           *kinds.Predicate
	lifted            guardSet
	propagation       metav1.DeletionPropagation

	policy string // the name of its RetentionPolicy, if it is in one
}

// String names the rule in a sentence.
func (r *rule) String() string {
	if r.policy == "" {
		return fmt.Sprintf("rule %q", r.name)
	}
	return fmt.Sprintf("rule %q of %s %s", r.name, PolicyKind, r.policy)
}

// fullName names the rule in a Verdict.
func (r *rule) fullName() string {
	if r.policy == "" {
		return r.name
	}
	return r.policy + "/" + r.name
}

// ruleAnswers is what one object answered to the rules of its resource.
// It is made of strings so that it can be interned.
type ruleAnswers struct {
	matches string // one of the bytes below for each rule
	groups  string // each rule's groupBy value, each ended by a comma, which no label value holds
	problem string // the error of the first waitFor that failed
}

const (
	ruleMissed  = '-'
	ruleMatched = 'y'
	ruleWaiting = 'w' // matched, and its waitFor is false
	ruleFailed  = 'e' // matched, and its waitFor failed
)

// answerRules settles all of a match but the namespaceSelector, since a Namespace's labels
// change without any event on the object. All that it reads of a rule belongs in Fingerprint.
func answerRules(rules []*rule, obj *kinds.Object, objectLabels labels.Set, finished bool) ruleAnswers {
	var answers ruleAnswers
	var matches, groups []byte
	for _, r := range rules {
		answer := byte(ruleMissed)
		if r.coversNamespace(obj.GetNamespace()) && r.selector.Matches(objectLabels) {
			answer = ruleMatched
			groups = append(groups, objectLabels[r.spec.GroupBy]...)
		}
		if answer == ruleMatched && finished && r.waitFor != nil {
			switch open, err := r.waitFor.Holds(obj); {
			case err != nil:
				answer, answers.problem = ruleFailed, cmp.Or(answers.problem, shorten(err.Error()))
			case !open:
				answer = ruleWaiting
			}
		}
		matches, groups = append(matches, answer), append(groups, ',')
	}
	answers.matches, answers.groups = string(matches), string(groups)
	return answers
}

func (a ruleAnswers) groupValue(index int) string {
	rest := a.groups
	for range index {
		_, rest, _ = strings.Cut(rest, ",")
	}
	value, _, _ := strings.Cut(rest, ",")
	return value
}

func (r *rule) coversNamespace(namespace string) bool {
	switch namespace {
	case "":
		return len(r.spec.Namespaces) == 0
	case metav1.NamespaceSystem:
		return slices.Contains(r.spec.Namespaces, namespace)
	}
	return len(r.spec.Namespaces) == 0 || matchesAny(r.spec.Namespaces, namespace)
}

func (r *rule) selectsNamespace(name string, namespaceLabels labels.Set) bool {
	return r.namespaceSelector == nil || name != "" && r.namespaceSelector.Matches(namespaceLabels)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // patterns were checked at load
		return matched
	})
}
