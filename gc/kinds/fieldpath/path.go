// Package fieldpath names the fields of a decoded object, as in spec.containers[name=main].env[0].value, and finds and changes them.
package fieldpath

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Path selects fields. Its steps are .key, [key] for a key with dots, [0], and [field=value] for the elements of a list that have that.
// In a key, an index or a value, * stands for any text. The step ** goes down any number of levels.
type Path []step

type step struct {
	anyDepth bool
	field    string // If it is set, the pattern is for this field of a list's element.
	pattern  *regexp.Regexp
}

var stepSyntax = regexp.MustCompile(`^(?:\.([^.\[\]=\s]+)|\[(?:([^\[\]=]+)=)?([^\[\]=]+)\])`)

// Parse reads a path.
func Parse(text string) (path Path, _ error) {
	for rest := "." + text; rest != ""; {
		match := stepSyntax.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%.100q is not a path such as spec.suspend or spec.steps[name=a].labels[example.com/id]", text)
		}
		pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(match[1]+match[3]), `\*`, ".*") + "$")
		if err != nil {
			return nil, err
		}
		path, rest = append(path, step{anyDepth: match[1] == "**", field: match[2], pattern: pattern}), rest[len(match[0]):]
	}
	if path[len(path)-1].anyDepth {
		return nil, errors.New("a path cannot end in **")
	}
	return path, nil
}

// Find returns the fields that the path selects.
func (p Path) Find(object map[string]any) []*Field {
	fields := []*Field{{Value: object}}
	for _, s := range p {
		var next []*Field
		for _, field := range fields {
			if s.anyDepth {
				next = field.appendAll(next)
			} else {
				next = append(next, slices.DeleteFunc(field.children(), func(child *Field) bool { return !s.matches(child) })...)
			}
		}
		fields = next
	}
	return fields
}

func (s step) matches(f *Field) bool {
	if s.field == "" {
		return s.pattern.MatchString(f.Key)
	}
	fields, _ := f.Value.(map[string]any)
	value, found := fields[s.field]
	return found && f.InList() && s.pattern.MatchString(fmt.Sprint(value))
}

// Drop removes the fields that the path selects.
func (p Path) Drop(object map[string]any) {
	fields := p.Find(object)
	for _, field := range fields {
		field.Set(dropped{})
	}
	if len(fields) > 0 {
		sweep(object)
	}
}

// dropped holds a field's place until all are marked, so that no index moves meanwhile.
type dropped struct{}

func sweep(value any) any {
	switch typed := value.(type) {
	case map[string]any:
		maps.DeleteFunc(typed, func(_ string, child any) bool { return child == dropped{} })
		for key, child := range typed {
			typed[key] = sweep(child)
		}
	case []any:
		typed = slices.DeleteFunc(typed, func(child any) bool { return child == dropped{} })
		for i, child := range typed {
			typed[i] = sweep(child)
		}
		return typed
	}
	return value
}
