// Package yamlfile decodes YAML into structs, and reports every fault with its line and path, which no stock decoder does.
package yamlfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/gc/words"
)

// IsNull is true for a key with no value.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func dereference(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

// OneOrMore is a list that may be written as its only item.
type OneOrMore []string

// String is the same for one item, however it was written.
func (l OneOrMore) String() string { return strings.Join(l, ", ") }

// Decode fills target from the node at a path, and carries on past each fault.
func Decode(node *yaml.Node, target reflect.Value, path string, found *Problems) {
	node = dereference(node)
	switch kind := target.Kind(); {
	case IsNull(node):
		// `rules:` with every entry commented out is fine; `dryRun:` with no answer is not.
		if kind != reflect.Slice && kind != reflect.String {
			found.Addf(path, "has no value")
		}
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		Decode(node, target.Elem(), path, found)
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		decodeMapping(node, target, path, map[string]bool{}, found)
	case kind == reflect.Struct:
		found.Addf(path, "must be a mapping of keys to values")
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			found.Locate(Element(path, i), item.Line)
			Decode(item, target.Index(i), Element(path, i), found)
		}
	case target.Type() == reflect.TypeFor[OneOrMore]() && node.Kind == yaml.ScalarNode:
		var only string
		if Decode(node, reflect.ValueOf(&only).Elem(), path, found); only != "" {
			target.Set(reflect.ValueOf(OneOrMore{only}))
		}
	case kind == reflect.Slice:
		found.Addf(path, "must be a list, such as [a, b]")
	case node.Kind != yaml.ScalarNode:
		found.Addf(path, "must be a single value, not a list or a mapping")
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		// Unquoted, the selector `!keep` is an empty value with a tag, which would match everything.
		found.Addf(path, "a value that starts with ! needs quotes")
	default:
		if err := decodeScalar(node, target); err != nil {
			found.Addf(path, "%.64q is not %v", node.Value, err)
		}
	}
}

// decodeScalar goes by the text as written, so that `ttl: 3600` and `ttl: "3600"` are the same.
func decodeScalar(node *yaml.Node, target reflect.Value) error {
	text := strings.TrimSpace(node.Value)
	switch target.Kind() {
	case reflect.Bool:
		yes, no := []string{"true", "yes", "on"}, []string{"false", "no", "off"}
		text = words.LowerASCII(text)
		if !slices.Contains(yes, text) && !slices.Contains(no, text) {
			return errors.New("true or false")
		}
		target.SetBool(slices.Contains(yes, text))
	case reflect.Int:
		number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32)
		if err != nil {
			return errors.New("a whole number")
		}
		target.SetInt(number)
	case reflect.Float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return errors.New("a number")
		}
		target.SetFloat(number)
	default:
		target.SetString(text)
	}
	return nil
}

// decodeMapping skips the keys in taken, which a mapping that merges this one has set.
func decodeMapping(node *yaml.Node, target reflect.Value, path string, taken map[string]bool, found *Problems) {
	keys := Keys(target.Type())
	own := map[string]bool{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], dereference(pair[1])
		keyPath := strings.TrimPrefix(path+"."+key.Value, ".")
		index := slices.Index(keys, key.Value)
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case key.Value == "$schema" && path == "": // how editors find the schema of a JSON file
		case own[key.Value]:
			found.Locate(keyPath, key.Line)
			found.Addf(keyPath, "is given twice")
		case taken[key.Value]:
		case index < 0:
			found.Locate(keyPath, key.Line)
			found.Addf(keyPath, "unknown key: %s", Suggest(key.Value, keys...))
		default:
			own[key.Value], taken[key.Value] = true, true
			found.Locate(keyPath, key.Line)
			Decode(value, target.Field(index), keyPath, found)
		}
	}
	for _, source := range merged {
		source = dereference(source)
		if source.Kind == yaml.MappingNode {
			decodeMapping(source, target, path, taken, found)
		} else {
			found.Addf(path, "<< can only merge a mapping")
		}
	}
}

// Keys lists the YAML keys of a struct's fields, in their order.
func Keys(structType reflect.Type) []string {
	keys := make([]string, structType.NumField())
	for i := range keys {
		keys[i] = structType.Field(i).Tag.Get("yaml")
	}
	return keys
}

// Element is the path of one item of a list.
func Element(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }
