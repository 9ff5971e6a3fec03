package fieldpath

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Field is a value in an object, with the way to it.
type Field struct {
	Parent *Field // It is nil for the object itself.
	Key    string // It is the index for an element of a list.
	// Name is that of a list's element, if no other element has it.
	Name  string
	Value any
}

// All returns every field of an object, each before those beneath it, and in the order of their keys.
func All(object map[string]any) []*Field { return (&Field{Value: object}).appendAll(nil)[1:] }

func (f *Field) appendAll(all []*Field) []*Field {
	all = append(all, f)
	for _, child := range f.children() {
		all = child.appendAll(all)
	}
	return all
}

func (f *Field) children() (children []*Field) {
	switch typed := f.Value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			children = append(children, &Field{Parent: f, Key: key, Value: typed[key]})
		}
	case []any:
		uses := map[string]int{}
		for i, element := range typed {
			fields, _ := element.(map[string]any)
			name, _ := fields["name"].(string)
			uses[name]++
			children = append(children, &Field{Parent: f, Key: strconv.Itoa(i), Name: name, Value: element})
		}
		for _, child := range children {
			if uses[child.Name] > 1 {
				child.Name = ""
			}
		}
	}
	return children
}

// InList reports whether the field is an element of a list.
func (f *Field) InList() bool {
	if f.Parent == nil {
		return false
	}
	_, isList := f.Parent.Value.([]any)
	return isList
}

// Set changes the field in its object.
func (f *Field) Set(value any) {
	f.Value = value
	switch parent := f.Parent.Value.(type) {
	case map[string]any:
		parent[f.Key] = value
	case []any:
		index, _ := strconv.Atoi(f.Key) // It was made from a number.
		parent[index] = value
	}
}

var (
	plainKey = regexp.MustCompile(`^[-\w]+$`)
	oddRune  = regexp.MustCompile(`[^-\w./]`)
)

// String gives a path that no other field of the object has. Odd characters are written as in a URL, so it is safe to print.
func (f *Field) String() string {
	escaped := func(text string) string {
		return oddRune.ReplaceAllStringFunc(text, func(odd string) string { return fmt.Sprintf("%%%X", odd) })
	}
	switch {
	case f.Parent == nil:
		return ""
	case f.Name != "":
		return f.Parent.String() + "[name=" + escaped(f.Name) + "]"
	case f.InList() || !plainKey.MatchString(f.Key):
		return f.Parent.String() + "[" + escaped(f.Key) + "]"
	}
	return strings.TrimPrefix(f.Parent.String()+"."+f.Key, ".")
}
