package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jmespath-community/go-jmespath/pkg/parsing"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

var namespacePart = regexp.MustCompile(`^[-a-z0-9]{1,63}$`)

// matchAs gives the rule the namespaces, selector and when that match what a JMESPath test does.
// With an error, it leaves out the parts of the test that it cannot translate, so that the rule matches more.
func (r *rule) matchAs(source string) (fault error) {
	defer func() {
		if fault != nil {
			fault = fmt.Errorf("jmespath `%s`: %w", words.Shorten(words.OneLine(source)), fault)
		}
	}()
	root, err := parseJMESPath(source)
	if err != nil {
		return err
	}
	var requirements labels.Requirements
	when := alwaysTrue()
	parts := conjuncts(root)
	for i, part := range parts {
		t, err := scope{variable: self}.test(part)
		fault = cmp.Or(fault, err)
		// A selector is judged first, so it would hide the failure of an earlier part.
		requirement, namespaces := labelRequirement(part), namespacePatterns(part)
		switch {
		case err != nil:
		case !when.fallible && requirement != nil:
			requirements = append(requirements, *requirement)
		case !when.fallible && namespaces != nil && r.Namespaces == nil:
			r.Namespaces = namespaces
		case fault != nil && t.fallible: // The part that was left out may have been its guard.
		case i == len(parts)-1:
			when = when.and(t)
		default:
			t.atTop = t.truthy
			when = when.and(t)
		}
	}
	r.Selector = labels.NewSelector().Add(requirements...).String()
	if when == alwaysTrue() {
		return fault
	}
	if _, err := kinds.CompilePredicate(when.atTop.text); err != nil {
		return fmt.Errorf("in CEL, %w", err)
	}
	r.When = when.atTop.text
	return fault
}

func parseJMESPath(source string) (parsing.ASTNode, error) {
	const mostBytes = 4000
	if len(source) > mostBytes {
		return parsing.ASTNode{}, fmt.Errorf("it is longer than %d bytes", mostBytes)
	}
	if strings.Contains(source, `\\`) {
		return parsing.ASTNode{}, errors.New("JMESPath's dialects disagree on what two backslashes mean")
	}
	return parsing.NewParser().Parse(source)
}

func conjuncts(node parsing.ASTNode) []parsing.ASTNode {
	if node.NodeType != parsing.ASTAndExpression {
		return []parsing.ASTNode{node}
	}
	return append(conjuncts(node.Children[0]), conjuncts(node.Children[1])...)
}

// fieldAndText splits a comparison or a call that has a field on the left and a string on the right.
func fieldAndText(node parsing.ASTNode) (path []any, text string, found bool) {
	if len(node.Children) != 2 || node.NodeType != parsing.ASTComparator && node.NodeType != parsing.ASTFunctionExpression {
		return nil, "", false
	}
	path, err := pathOf(node.Children[0])
	text, isText := textOf(node.Children[1])
	return path, text, err == nil && isText
}

// labelRequirement returns the part of a selector that means the same as the node, or nil.
func labelRequirement(node parsing.ASTNode) *labels.Requirement {
	path, value, found := fieldAndText(node)
	if !found || len(path) != 3 || path[0] != "metadata" || path[1] != "labels" {
		return nil
	}
	key, _ := path[2].(string)
	operator := map[any]selection.Operator{parsing.TOKEQ: selection.Equals, parsing.TOKNE: selection.NotEquals}[node.Value]
	requirement, err := labels.NewRequirement(key, operator, []string{value})
	if err != nil {
		return nil
	}
	return requirement
}

// namespacePatterns returns the namespaces that mean the same as the node, or nil.
func namespacePatterns(node parsing.ASTNode) []string {
	if node.NodeType == parsing.ASTOrExpression {
		if left, right := namespacePatterns(node.Children[0]), namespacePatterns(node.Children[1]); left != nil && right != nil {
			return append(left, right...)
		}
	}
	path, text, found := fieldAndText(node)
	if !found || !slices.Equal(path, []any{"metadata", "namespace"}) || !namespacePart.MatchString(text) {
		return nil
	}
	if node.Value == parsing.TOKEQ {
		return []string{text}
	}
	if strings.Contains(metav1.NamespaceSystem, text) { // No pattern reaches that namespace, and check warns of one that seems to.
		return nil
	}
	return map[any][]string{"starts_with": {text + "*"}, "ends_with": {"*" + text}, "contains": {"*" + text + "*"}}[node.Value]
}

// namesUnfinished reports whether a test asks for work that is pending or running. It does not look under a negation.
func namesUnfinished(source string) bool {
	root, err := parseJMESPath(source)
	return err == nil && asksForUnfinished(root)
}

func asksForUnfinished(node parsing.ASTNode) bool {
	isStatus := func(node parsing.ASTNode, key string) bool {
		path, err := pathOf(node)
		return err == nil && slices.Equal(path, []any{"status", key})
	}
	unfinished := func(phase string) bool { return slices.Contains([]string{"Pending", "Running", "Unknown"}, phase) }
	switch {
	case node.NodeType == parsing.ASTAndExpression, node.NodeType == parsing.ASTOrExpression:
		return slices.ContainsFunc(node.Children, asksForUnfinished)
	case node.NodeType == parsing.ASTFunctionExpression && len(node.Children) == 2:
		phases, _ := textsOf(node.Children[0])
		return isStatus(node.Children[1], "phase") && slices.ContainsFunc(phases, unfinished)
	case node.NodeType != parsing.ASTComparator:
		return isStatus(node, "active")
	case isStatus(node.Children[0], "active"):
		count, _ := node.Children[1].Value.(float64)
		return node.Value == parsing.TOKGT || count > 0 && (node.Value == parsing.TOKEQ || node.Value == parsing.TOKGTE)
	}
	phase, _ := textOf(node.Children[1])
	return node.Value == parsing.TOKEQ && isStatus(node.Children[0], "phase") && unfinished(phase)
}
