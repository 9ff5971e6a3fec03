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
	Matches  string // one of the bytes below for each rule
	groups   string // each rule's GroupValue, each ended by a comma, which no label value holds
	problems string // the error of each expression that failed
}

const problemSeparator = "\x00"

// These are the answers to one rule.
const (
	RuleMissed      = '-'
	RuleMatched     = 'y'
	RuleWaiting     = 'w' // matched, and its waitFor is false
	RuleFailed      = 'e' // matched, and its waitFor failed
	RuleUnknown     = '?' // Its when failed.
	RuleNotYet      = 'n' // Its when reads the status of an object that has yet to finish.
	RuleNotInTheEnd = 'm' // Such a when is false of the finished object.
)

// answerRules settles all of a match but the namespaceSelector, since a Namespace's labels
// change without any event on the object. All that it reads of a rule belongs in Fingerprint.
func answerRules(rules []*config.Rule, obj *kinds.Object, objectLabels labels.Set, finished bool) ruleAnswers {
	var matches, groups []byte
	var problems []string
	for _, r := range rules {
		answer, err := answerRule(r, obj, objectLabels, finished)
		if err != nil {
			problems = append(problems, words.Shorten(err.Error()))
		}
		if answer != RuleMissed && answer != RuleNotInTheEnd {
			groups = append(groups, GroupValue(r.Spec.GroupBy, objectLabels.Get)...)
		}
		matches, groups = append(matches, answer), append(groups, ',')
	}
	return ruleAnswers{Matches: string(matches), groups: string(groups), problems: strings.Join(problems, problemSeparator)}
}

func answerRule(r *config.Rule, obj *kinds.Object, objectLabels labels.Set, finished bool) (byte, error) {
	if !selects(r, obj, objectLabels) {
		return RuleMissed, nil
	}
	if r.When != nil {
		if !finished && r.When.ReadsStatus() {
			return RuleNotYet, nil
		}
		switch matches, err := r.When.Holds(obj); {
		case err != nil:
			return RuleUnknown, err
		case !matches && r.When.ReadsStatus():
			return RuleNotInTheEnd, nil
		case !matches:
			return RuleMissed, nil
		}
	}
	if finished && r.WaitFor != nil {
		switch open, err := r.WaitFor.Holds(obj); {
		case err != nil:
			return RuleFailed, err
		case !open:
			return RuleWaiting, nil
		}
	}
	return RuleMatched, nil
}

func selects(r *config.Rule, obj *kinds.Object, objectLabels labels.Set) bool {
	return r.CoversNamespace(obj.GetNamespace()) && r.Selector.Matches(objectLabels)
}

// whyPodsStay also keeps the Pods whose deletion would change the answer to a rule, and so could hand the run to a shorter one.
func whyPodsStay(rules []*config.Rule, kind *kinds.Kind, obj *kinds.Object, objectLabels labels.Set) string {
	for _, r := range rules {
		if read := cmp.Or(kind.RecountedIn(r.When), kind.RecountedIn(r.WaitFor)); read != "" && selects(r, obj, objectLabels) {
			return "a rule's when or waitFor reads " + read + ", which changes when they go"
		}
	}
	return kind.WhyPodsStay()
}

// GroupValue joins an object's labels for the keys of a groupBy. It is empty if any of them is, which is usually
// a template's missing variable.
func GroupValue(keys []string, label func(key string) string) (joined string) {
	for _, key := range keys {
		value := label(key)
		if value == "" {
			return ""
		}
		if joined != "" {
			value = joined + " " + value // No label value holds a space.
		}
		joined = value
	}
	return joined
}

// Problem is the error of a rule whose answer is RuleFailed or RuleUnknown.
func (a ruleAnswers) Problem(index int) string {
	earlier := a.Matches[:index]
	failures := strings.Count(earlier, string(RuleFailed)) + strings.Count(earlier, string(RuleUnknown))
	return strings.Split(a.problems, problemSeparator)[failures]
}

// GroupValue is that of the rule with this index.
func (a ruleAnswers) GroupValue(index int) string {
	rest := a.groups
	for range index {
		_, rest, _ = strings.Cut(rest, ",")
	}
	value, _, _ := strings.Cut(rest, ",")
	return value
}
