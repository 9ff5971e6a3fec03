package config

import (
	"iter"
	"math"
	"math/bits"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Teams write selectors, and every namespace waits while the tracker applies them. So the selectors of a policy are
// turned round into one test for each label, which answers for all its rules at once, however long they are.

// RuleSet has a bit for each rule of one policy, by position.
type RuleSet uint64

// Among gives those rules in order.
func (s RuleSet) Among(rules []*Rule) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		for rest := uint64(s); rest != 0 && yield(rules[bits.TrailingZeros64(rest)]); {
			rest &= rest - 1
		}
	}
}

// LabelTest is all that the rules of one policy ask of one label.
type LabelTest struct {
	ReadBy         RuleSet // in a selector or as groupBy
	needed, banned RuleSet
	listing        RuleSet // those that allow only some values
	values         map[string]valueTest
	ranges         []numberRange
}

type valueTest struct{ listed, excluded RuleSet }

// numberRange excludes both its ends, as > and < do.
type numberRange struct {
	rule         RuleSet
	above, below int64
}

// labelTests are by key.
type labelTests map[string]*LabelTest

// indexSelectors stops once it has more keys than a namespace may use, since such a policy never applies.
func indexSelectors(rules []*Rule) labelTests {
	tests := labelTests{}
	for i, r := range rules {
		if len(tests) > mostLabelKeys {
			break
		}
		for _, key := range r.Spec.GroupBy {
			tests.read(key, 1<<i)
		}
		if r.Selector != nil {
			tests.addSelector(r.Selector, 1<<i)
		}
	}
	return tests
}

func (all labelTests) read(key string, rule RuleSet) *LabelTest {
	if all[key] == nil {
		all[key] = &LabelTest{}
	}
	all[key].ReadBy |= rule
	return all[key]
}

func (all labelTests) addSelector(selector labels.Selector, rule RuleSet) {
	requirements, _ := selector.Requirements()
	allowed := map[*LabelTest]sets.Set[string]{}
	for _, requirement := range requirements {
		test, values := all.read(requirement.Key(), rule), requirement.ValuesUnsorted()
		switch operator := requirement.Operator(); operator {
		case selection.Exists:
			test.needed |= rule
		case selection.DoesNotExist:
			test.banned |= rule
		case selection.NotIn, selection.NotEquals:
			test.mark(values, valueTest{excluded: rule})
		case selection.GreaterThan, selection.LessThan:
			test.needed |= rule
			test.bound(rule, operator, values[0])
		default:
			listed := sets.New(values...)
			if earlier, found := allowed[test]; found {
				listed = listed.Intersection(earlier)
			}
			allowed[test] = listed
		}
	}
	for test, values := range allowed {
		test.needed, test.listing = test.needed|rule, test.listing|rule
		test.mark(values.UnsortedList(), valueTest{listed: rule})
	}
}

func (t *LabelTest) mark(values []string, with valueTest) {
	if t.values == nil {
		t.values = map[string]valueTest{}
	}
	for _, value := range values {
		t.values[value] = valueTest{t.values[value].listed | with.listed, t.values[value].excluded | with.excluded}
	}
}

func (t *LabelTest) bound(rule RuleSet, operator selection.Operator, text string) {
	if len(t.ranges) == 0 || t.ranges[len(t.ranges)-1].rule != rule {
		t.ranges = append(t.ranges, numberRange{rule, math.MinInt64, math.MaxInt64})
	}
	own := &t.ranges[len(t.ranges)-1]
	number, _ := strconv.ParseInt(text, 10, 64) // the selector's parser has checked it
	if operator == selection.GreaterThan {
		own.above = max(own.above, number)
	} else {
		own.below = min(own.below, number)
	}
}

// FailedBy returns the rules that do not match an object, going by this label alone.
func (t *LabelTest) FailedBy(value string, present bool) RuleSet {
	if !present {
		return t.needed
	}
	named := t.values[value]
	failed := t.banned | named.excluded | t.listing&^named.listed
	if len(t.ranges) > 0 {
		number, err := strconv.ParseInt(value, 10, 64)
		for _, r := range t.ranges {
			if err != nil || number <= r.above || number >= r.below {
				failed |= r.rule
			}
		}
	}
	return failed
}
