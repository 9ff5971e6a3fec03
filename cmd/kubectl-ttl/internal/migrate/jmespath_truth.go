package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jmespath-community/go-jmespath/pkg/parsing"
)

var errBeyondSubset = errors.New("only fields, literals, comparisons, &&, ||, !, " +
	"starts_with, ends_with, contains and a plain [?filter] are translated")

// binding says how loosely a piece of CEL holds together.
type binding int

const (
	primary binding = iota
	comparison
	conjunction
	disjunction
	conditional
)

type celText struct {
	text    string
	binding binding
}

// within returns the text as an operand, where nothing may bind more loosely than the limit.
func (c celText) within(limit binding) string {
	if c.binding > limit {
		return "(" + c.text + ")"
	}
	return c.text
}

// test is the truth of a JMESPath expression, in CEL. JMESPath takes the number 0 for true,
// but kube-janitor leaves the result of the whole expression to Python, which takes it for false.
type test struct {
	truthy, atTop celText
	// fallible says that it can fail, as starts_with does on null. kube-janitor then deletes nothing, and ttlgc keeps the object.
	fallible bool
}

func boolean(text string, binding binding, fallible bool) test {
	return test{celText{text, binding}, celText{text, binding}, fallible}
}

func alwaysTrue() test { return boolean("true", primary, false) }

// and stops at a failure on the left, as JMESPath does. CEL's && and || would let the right side overrule it.
func (t test) and(right test) test {
	if t == alwaysTrue() {
		return right
	}
	join := func(rest celText) celText {
		if t.fallible {
			return choice(t.truthy, rest, celText{text: "false"})
		}
		return celText{t.truthy.within(conjunction) + " && " + rest.within(conjunction), conjunction}
	}
	return test{join(right.truthy), join(right.atTop), t.fallible || right.fallible}
}

func (t test) or(right test) test {
	join := func(rest celText) celText {
		if t.fallible {
			return choice(t.truthy, celText{text: "true"}, rest)
		}
		return celText{t.truthy.within(disjunction) + " || " + rest.within(disjunction), disjunction}
	}
	either := test{join(right.truthy), join(right.atTop), t.fallible || right.fallible}
	if t.atTop != t.truthy { // A 0 on the left is the result.
		either.atTop = choice(t.truthy, t.atTop, right.atTop)
	}
	return either
}

func choice(condition, yes, no celText) celText {
	return celText{condition.within(disjunction) + " ? " + yes.within(disjunction) + " : " + no.text, conditional}
}

func (s scope) test(node parsing.ASTNode) (test, error) {
	switch node.NodeType {
	case parsing.ASTAndExpression, parsing.ASTOrExpression:
		left, leftErr := s.test(node.Children[0])
		right, rightErr := s.test(node.Children[1])
		if node.NodeType == parsing.ASTAndExpression {
			return left.and(right), cmp.Or(leftErr, rightErr)
		}
		return left.or(right), cmp.Or(leftErr, rightErr)
	case parsing.ASTNotExpression:
		inner, err := s.test(node.Children[0])
		return boolean("!"+inner.truthy.within(primary), comparison, inner.fallible), err
	case parsing.ASTComparator:
		return s.compare(node)
	case parsing.ASTFunctionExpression:
		return s.call(node)
	case parsing.ASTFilterProjection:
		return s.filter(node)
	case parsing.ASTCurrentNode:
		if s.variable == self {
			return alwaysTrue(), nil
		}
	}
	v, err := s.operand(node)
	return v.truth(), err
}

func (s scope) compare(node parsing.ASTNode) (test, error) {
	left, leftErr := s.operand(node.Children[0])
	right, rightErr := s.operand(node.Children[1])
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return test{}, err
	}
	operator := map[any]string{
		parsing.TOKEQ: "==", parsing.TOKNE: "!=", parsing.TOKLT: "<", parsing.TOKLTE: "<=", parsing.TOKGT: ">", parsing.TOKGTE: ">=",
	}[node.Value]
	switch {
	case operator == "==" || operator == "!=":
		return boolean(left.valueBeside(right)+" "+operator+" "+right.valueBeside(left), comparison, false), nil
	// Python's JMESPath also orders strings. What it makes of mixed types, CEL does not.
	case right.optional || left.is != right.is || left.is != textType && left.is != numberType:
		return test{}, fmt.Errorf("%s needs a field that is known to be a number or a string, then a literal of that type", operator)
	case left.optional:
		return boolean(fmt.Sprintf("%s.optMap(v, v %s %s).orValue(false)", left.text, operator, right.text), primary, false), nil
	}
	return boolean(left.text+" "+operator+" "+right.text, comparison, false), nil
}

func (s scope) call(node parsing.ASTNode) (test, error) {
	method := map[any]string{"starts_with": "startsWith", "ends_with": "endsWith", "contains": "contains"}[node.Value]
	if method == "" || len(node.Children) != 2 {
		return test{}, errBeyondSubset
	}
	if choices, found := textsOf(node.Children[0]); found && method == "contains" {
		for i, text := range choices {
			choices[i] = strconv.Quote(text)
		}
		v, err := s.operand(node.Children[1])
		return boolean(fmt.Sprintf("%s in [%s]", v.value(), strings.Join(choices, ", ")), comparison, false), err
	}
	subject, err := s.operand(node.Children[0])
	text, isText := textOf(node.Children[1])
	switch {
	case err != nil:
		return test{}, err
	case !isText:
		return test{}, fmt.Errorf("%s is translated only with a string in single quotes as its second argument", node.Value)
	case method == "contains" && subject.is == listType:
		return boolean(strconv.Quote(text)+" in "+subject.value(), comparison, true), nil
	case method == "contains" && subject.is != textType:
		return test{}, errors.New("contains is translated only for a field that is known to be a string or a list")
	}
	return boolean(fmt.Sprintf("%s.%s(%q)", subject.value(), method, text), primary, subject.optional || subject.is != textType), nil
}

// filter translates list[?condition], which is true if any item is left.
func (s scope) filter(node parsing.ASTNode) (test, error) {
	list, listErr := s.operand(node.Children[0])
	condition, err := scope{variable: "item"}.test(node.Children[2])
	if err := cmp.Or(listErr, err); err != nil {
		return test{}, err
	}
	if list.is != listType || node.Children[1].NodeType != parsing.ASTIdentity || condition.fallible {
		return test{}, errBeyondSubset
	}
	return boolean(fmt.Sprintf("%s.orValue([]).exists(item, %s)", list.text, condition.truthy.text), primary, false), nil
}
