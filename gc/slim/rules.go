package slim

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// ruleAnswers is what one object answered to the rules of its resource.
// It is made of strings so that it can be interned.
type ruleAnswers struct {
	Matches string // one of the bytes below for each rule
	groups  string // each rule's groupBy value, each ended by a comma, which no label value holds
	Problem string // the error of the first waitFor that failed
}

const (
	RuleMissed  = '-'
	ruleMatched = 'y'
	RuleWaiting = 'w' // matched, and its waitFor is false
	RuleFailed  = 'e' // matched, and its waitFor failed
)

// answerRules settles all of a match but the namespaceSelector, since a Namespace's labels
// change without any event on the object. All that it reads of a rule belongs in Fingerprint.
func answerRules(rules []*config.Rule, obj *kinds.Object, objectLabels labels.Set, finished bool) ruleAnswers {
	var answers ruleAnswers
	var matches, groups []byte
	for _, r := range rules {
		answer := byte(RuleMissed)
		if r.CoversNamespace(obj.GetNamespace()) && r.Selector.Matches(objectLabels) {
			answer = ruleMatched
			groups = append(groups, objectLabels[r.Spec.GroupBy]...)
		}
		if answer == ruleMatched && finished && r.WaitFor != nil {
			switch open, err := r.WaitFor.Holds(obj); {
			case err != nil:
				answer, answers.Problem = RuleFailed, cmp.Or(answers.Problem, words.Shorten(err.Error()))
			case !open:
				answer = RuleWaiting
			}
		}
		matches, groups = append(matches, answer), append(groups, ',')
	}
	answers.Matches, answers.groups = string(matches), string(groups)
	return answers
}

func (a ruleAnswers) GroupValue(index int) string {
	rest := a.groups
	for range index {
		_, rest, _ = strings.Cut(rest, ",")
	}
	value, _, _ := strings.Cut(rest, ",")
	return value
}
