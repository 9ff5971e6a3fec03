package rerun

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/kinds/fieldpath"
	"github.com/ttlgc/ttlgc/gc/words"
)

// setting is one --set. No message repeats its value, which may be a secret.
type setting struct {
	key    string
	number int // It counts the masks within the field's text from 1, and is 0 for the whole field.
	isJSON bool
	value  string
}

// settingSyntax ends the key at the first = outside brackets.
var settingSyntax = regexp.MustCompile(`(?s)^((?:[^=\[]|\[[^\]]*\])+?)(?:#([1-9]\d{0,5})|(:))?=(.*)$`)

func parseSettings(texts []string) (settings []setting, _ error) {
	for _, text := range texts {
		match := settingSyntax.FindStringSubmatch(text)
		if match == nil {
			return nil, errors.New("each --set must be KEY=TEXT or KEY:=JSON, where KEY is a variable, a parameter or a path")
		}
		number, _ := strconv.Atoi(match[2]) // It is 0 if there is none.
		settings = append(settings, setting{key: match[1], number: number, isJSON: match[3] != "", value: match[4]})
	}
	return settings, nil
}

// valueFor keeps the type of a field that is no text.
func (s setting) valueFor(field *fieldpath.Field) (value any, _ error) {
	if _, isText := field.Value.(string); isText && !s.isJSON {
		return s.value, nil
	}
	err := json.Unmarshal([]byte(s.value), &value)
	if s.isJSON && err != nil {
		return nil, errors.New("what follows := is not JSON")
	}
	if want := typeOf(field.Value); !s.isJSON && (err != nil || typeOf(value) != want) {
		return nil, fmt.Errorf("%s takes %s", field, want)
	}
	return value, nil
}

func typeOf(value any) string {
	switch value.(type) {
	case int64, float64:
		return "a number"
	case bool:
		return "true or false"
	case []any:
		return "a list in JSON"
	case map[string]any:
		return "an object in JSON"
	}
	return "JSON after :="
}

// keys finds the fields of one object by what a user may call them.
type keys struct {
	object map[string]any
	all    []*fieldpath.Field
	byPath map[string]*fieldpath.Field
	byName map[string][]*fieldpath.Field
}

func newKeys(object map[string]any) keys {
	k := keys{object, fieldpath.All(object), map[string]*fieldpath.Field{}, map[string][]*fieldpath.Field{}}
	masked := map[string][]*fieldpath.Field{}
	for _, field := range k.all {
		k.byPath[field.String()] = field
		if name := variableName(field); name != "" && isMasked(field) {
			masked[name] = append(masked[name], field)
		} else if name != "" {
			k.byName[name] = append(k.byName[name], field)
		}
	}
	// A name means its masked fields first, since the others mostly only pass the value on.
	for name, fields := range masked {
		k.byName[name] = fields
	}
	return k
}

func isMasked(field *fieldpath.Field) bool {
	text, _ := field.Value.(string)
	return strings.Contains(text, mask.Masked)
}

var plainName = regexp.MustCompile(`^\w[-\w./]*$`)

// variableName is that of a variable or a parameter whose value the field is, or the key of a masked entry of a map, or else empty.
func variableName(field *fieldpath.Field) string {
	siblings, isMap := field.Parent.Value.(map[string]any)
	name, _ := siblings["name"].(string)
	switch {
	case name != "" && field.Parent.InList() && (field.Key == "value" || field.Key == "default"):
	case isMap && (isMasked(field) || slices.Contains([]string{"envVars", "sparkConf", "hadoopConf"}, field.Parent.Key)):
		name = field.Key
	default:
		return ""
	}
	if !plainName.MatchString(name) {
		return ""
	}
	return name
}

// shortest returns the key that is easiest to type among those that mean this field alone.
func (k keys) shortest(field *fieldpath.Field) string {
	if name := variableName(field); len(k.byName[name]) == 1 && k.byPath[name] == nil {
		return name
	}
	return field.String()
}

// find returns several fields only for a path with a * in it.
func (k keys) find(key string) ([]*fieldpath.Field, error) {
	if field := k.byPath[key]; field != nil {
		return []*fieldpath.Field{field}, nil
	}
	fields := k.byName[key]
	if path, err := fieldpath.Parse(key); len(fields) == 0 && err == nil {
		for _, found := range path.Find(k.object) {
			fields = append(fields, k.byPath[found.String()])
		}
	}
	switch {
	case len(fields) == 0:
		return nil, errors.New("the new run has no such variable, parameter or field")
	case len(fields) > 1 && !strings.Contains(key, "*"):
		var paths strings.Builder
		for _, field := range fields {
			paths.WriteString("\n  " + words.ShellWord(field.String()))
		}
		return nil, fmt.Errorf("that could be any of these, so give its path, or one with * for several:%s", &paths)
	}
	return fields, nil
}
