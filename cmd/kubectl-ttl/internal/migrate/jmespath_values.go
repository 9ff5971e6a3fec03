package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jmespath-community/go-jmespath/pkg/parsing"
)

const self = "self"

var celIdentifier = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// scope is what a JMESPath expression's fields belong to: the object, or an item of a list in it.
type scope struct{ variable string }

type valueType int

const (
	unknownType valueType = iota
	textType
	numberType
	listType
	otherType // It is known not to be a number.
)

// operand is a field or a literal in CEL.
type operand struct {
	text     string
	is       valueType
	optional bool // The text gives one of CEL's optionals.
}

// value is null for an absent field, as in JMESPath. Without dyn, CEL would take null for the field's type.
func (v operand) value() string {
	if v.optional {
		return v.text + ".orValue(dyn(null))"
	}
	return v.text
}

// valueBeside is a shorter form of value, for a test of equality with another operand.
func (v operand) valueBeside(other operand) string {
	if v.optional && strings.HasPrefix(other.text, `"`) && other.text != `""` {
		return v.text + `.orValue("")`
	}
	return v.value()
}

func (v operand) truth() test {
	switch {
	case slices.Contains([]string{"true", "self.metadata", "self.metadata.name", "self.metadata.namespace"}, v.text):
		return alwaysTrue()
	case v.is == textType && v.optional:
		return boolean(v.text+`.orValue("") != ""`, comparison, false)
	case v.is == listType:
		return boolean("size("+v.text+".orValue([])) > 0", comparison, false)
	case v.is == numberType && v.optional:
		return test{truthy: celText{text: v.text + ".hasValue()"}, atTop: celText{v.text + ".orValue(0) != 0", comparison}}
	}
	t := boolean("optional.ofNonZeroValue("+v.value()+").hasValue()", primary, false)
	switch v.is {
	case numberType:
		t.truthy = alwaysTrue().truthy
	case unknownType:
		t.truthy = celText{t.truthy.text + " || " + v.value() + " == 0", disjunction}
	default:
	}
	return t
}

func (s scope) operand(node parsing.ASTNode) (operand, error) {
	switch node.NodeType {
	case parsing.ASTLiteral:
		return literal(node.Value)
	case parsing.ASTOrExpression: // It gives a field a default.
		field, err := s.operand(node.Children[0])
		fallback, isText := textOf(node.Children[1])
		switch {
		case err != nil || !isText || field.is != textType || !field.optional:
			return operand{}, cmp.Or(err, errBeyondSubset)
		case fallback == "":
			return operand{text: field.text + `.orValue("")`, is: textType}, nil
		}
		return operand{text: fmt.Sprintf("coalesce(%s, %q)", field.text, fallback), is: textType}, nil
	}
	path, err := pathOf(node)
	if err != nil {
		return operand{}, err
	}
	return s.field(path)
}

func literal(value any) (operand, error) {
	switch typed := value.(type) {
	case nil:
		return operand{text: "null", is: otherType}, nil
	case bool:
		return operand{text: strconv.FormatBool(typed), is: otherType}, nil
	case string:
		return operand{text: strconv.Quote(typed), is: textType}, nil
	case float64:
		if math.Abs(typed) < 1<<53 { // The parser has rounded a larger one.
			return operand{text: strconv.FormatFloat(typed, 'f', -1, 64), is: numberType}, nil
		}
	}
	return operand{}, errors.New("a literal list, object or huge number is not translated")
}

func textOf(node parsing.ASTNode) (text string, found bool) {
	text, found = node.Value.(string)
	return text, found && node.NodeType == parsing.ASTLiteral
}

// textsOf returns the items of a list of strings.
func textsOf(node parsing.ASTNode) (texts []string, found bool) {
	items, _ := node.Value.([]any)
	if node.NodeType == parsing.ASTMultiSelectList {
		for _, child := range node.Children {
			if child.NodeType != parsing.ASTLiteral {
				return nil, false
			}
			items = append(items, child.Value)
		}
	}
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, len(texts) > 0
}

// pathOf returns the keys and the indexes that a node follows.
func pathOf(node parsing.ASTNode) ([]any, error) {
	switch index, _ := node.Value.(int); {
	case node.NodeType == parsing.ASTField, node.NodeType == parsing.ASTIndex && index >= 0:
		return []any{node.Value}, nil
	case node.NodeType != parsing.ASTSubexpression && node.NodeType != parsing.ASTIndexExpression:
		return nil, errBeyondSubset
	case node.Children[0].NodeType == parsing.ASTNotExpression:
		return nil, errors.New("!a.b means (!a).b, which is never true: write !(a.b) if that is meant")
	}
	left, leftErr := pathOf(node.Children[0])
	right, rightErr := pathOf(node.Children[1])
	return append(left, right...), cmp.Or(leftErr, rightErr)
}

func (s scope) field(path []any) (operand, error) {
	if s.variable == self {
		if err := checkTopField(path[0]); err != nil {
			return operand{}, err
		}
	}
	v := operand{text: s.variable, is: s.typeOf(path)}
	for i, step := range path {
		switch key, isKey := step.(string); {
		case s.variable == self && path[0] == "metadata" && (i == 0 || i == 1 && (key == "name" || key == "namespace")):
			v.text += "." + key // Every object has these.
			continue
		case !isKey:
			v.text += fmt.Sprintf("[?%d]", step)
		case celIdentifier.MatchString(key) && !slices.Contains([]string{"in", "true", "false", "null"}, key):
			v.text += ".?" + key
		default:
			v.text += fmt.Sprintf("[?%q]", key)
		}
		v.optional = true
	}
	return v, nil
}

func checkTopField(key any) error {
	switch key {
	case "apiVersion", "kind", "metadata", "spec", "status":
		return nil
	case "_context":
		return errors.New("_context is kube-janitor's own")
	}
	return fmt.Errorf("objects have no field %.64q: a string needs single quotes, and true or a number backticks", fmt.Sprint(key))
}

// typeOf knows the fields that have one type in every kind of run.
func (s scope) typeOf(path []any) valueType {
	switch n := len(path); {
	case s.variable != self || n < 2:
		return unknownType
	case n >= 3 && path[n-3] == "metadata" && (path[n-2] == "labels" || path[n-2] == "annotations"): // A template has them too.
		return textType
	case n > 2:
		return unknownType
	}
	switch fmt.Sprint(path[0], ".", path[1]) {
	case "metadata.name", "metadata.namespace", "metadata.generateName", "metadata.creationTimestamp",
		"status.phase", "status.reason", "status.message", "status.startTime", "status.completionTime":
		return textType
	case "metadata.generation", "status.active", "status.succeeded", "status.failed", "spec.ttlSecondsAfterFinished":
		return numberType
	case "metadata.ownerReferences", "metadata.finalizers", "status.conditions", "status.containerStatuses", "status.initContainerStatuses":
		return listType
	case "metadata.labels", "metadata.annotations":
		return otherType
	}
	return unknownType
}
