package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// facts are the leaves of some objects that play one part in a run, such as the Pods of a step, by their paths.
type facts struct {
	objects int
	byPath  map[string]*fact
}

type fact struct {
	// leaf is the path's end, which is the same in a template and in what was made of it.
	leaf string
	// values has each distinct value as it was written, under its form without generated names.
	values map[string]string
	count  int // So many of the objects have it.
	// isElement marks the fact that a list has an element of that name.
	isElement bool
}

func (f *facts) add(path, leaf, plain, written string) *fact {
	one := f.byPath[path]
	if one == nil {
		one = &fact{leaf: leaf, values: map[string]string{}}
		f.byPath[path] = one
	}
	if _, known := one.values[plain]; !known {
		one.values[plain] = written
	}
	one.count++
	return one
}

// flattener turns one object into facts.
type flattener struct {
	*facts
	names *names
	// derived marks what an operator has made. In what the user wrote, even the run's own name is no noise.
	derived bool
}

// walk takes the name of the field that has the value.
func (f flattener) walk(path, leaf, field string, value any) {
	switch typed := value.(type) {
	case nil:
	case map[string]any:
		f.walkMap(path, leaf, field, typed)
	case []any:
		f.walkList(path, leaf, field, typed)
	default:
		f.addText(path, leaf, field, textOf(value))
	}
}

func (f flattener) addText(path, leaf, field, text string) {
	plain := text
	if f.derived && field != "image" {
		if plain = f.names.plain(text); strings.Contains(path, "Affinity") {
			plain = jobKey.ReplaceAllString(plain, "")
		}
	}
	f.add(path, leaf, plain, text)
}

func (f flattener) walkMap(path, leaf, field string, fields map[string]any) {
	isMarks := field == "labels" || field == "annotations" || field == "matchLabels"
	// Elsewhere an empty map can be a choice, as in emptyDir: {}.
	if len(fields) == 0 && !isMarks && !slices.Contains([]string{
		"", "spec", "metadata", "resources", "computeResources", "securityContext", "inputs", "outputs", "arguments",
	}, field) {
		f.add(path, leaf, "{}", "{}")
	}
	for key, value := range fields {
		if text, _ := value.(string); isMarks && f.names.isNoise(key, text) || f.derived && key == "matchFields" {
			continue
		}
		inner := key
		if strings.HasSuffix(leaf, "]") && (key == "value" || key == "default") || field == "limits" || field == "requests" {
			inner = leaf + "." + key
		}
		f.walk(strings.TrimPrefix(path+"."+key, "."), inner, key, value)
	}
}

func (f flattener) walkList(path, leaf, field string, list []any) {
	key := "name"
	if field == "volumeMounts" {
		key = "mountPath"
	}
	switch keys := keysOf(list, key); {
	case len(list) == 0:
	case keys != nil:
		f.walkKeyed(path, field, key, keys, list)
	case slices.Contains([]string{
		"tolerations", "envFrom", "add", "drop", "values", "accessModes", "runAfter", "dependencies", "ports", "matchExpressions",
		"nodeSelectorTerms", "topologySpreadConstraints", "hostAliases", "supplementalGroups",
	}, field):
		texts := make([]string, len(list))
		for i, element := range list {
			texts[i] = textOf(element)
		}
		if field != "envFrom" { // Of two sources of one variable, the later wins.
			slices.Sort(texts)
		}
		f.addText(path, leaf, field, strings.Join(texts, "\n"))
	case !slices.ContainsFunc(list, isComposite):
		f.addText(path, leaf, field, joinWords(list))
	default:
		for i, element := range list {
			f.walk(fmt.Sprintf("%s[%d]", path, i), leaf, "", element)
		}
	}
}

// walkKeyed matches the elements of a list by their names, so that their order counts only where they run in it.
func (f flattener) walkKeyed(path, field, key string, keys []string, list []any) {
	if (field == "initContainers" || field == "steps") && len(keys) > 1 {
		f.add(path+" (order)", field, strings.Join(keys, ", "), strings.Join(keys, ", "))
	}
	for i, element := range list {
		fields, _ := element.(map[string]any)
		if name, _ := fields["name"].(string); tokenVolume.MatchString(name) || f.derived && plumbing.MatchString(name) {
			continue
		}
		name := keys[i]
		if f.derived && (field == "volumes" || field == "volumeMounts") {
			name = f.names.plain(name)
		}
		at, leaf := path+"["+name+"]", field+"["+name+"]"
		f.add(at, leaf, "(present)", "(present)").isElement = true
		delete(fields, key)
		f.walkMap(at, leaf, "", fields)
	}
}

// keysOf returns nil unless each element has a key of its own.
func keysOf(list []any, key string) (keys []string) {
	seen := map[string]bool{}
	for _, element := range list {
		fields, _ := element.(map[string]any)
		name, _ := fields[key].(string)
		if name == "" || seen[name] {
			return nil
		}
		keys, seen[name] = append(keys, name), true
	}
	return keys
}

func isComposite(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

func textOf(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}

// joinWords writes a command so that its words can be told apart. A script keeps its lines.
func joinWords(list []any) string {
	words := make([]string, len(list))
	for i, element := range list {
		if words[i] = textOf(element); words[i] == "" || strings.ContainsAny(words[i], " \t\n\"") {
			lines := strings.Split(words[i], "\n")
			for n, line := range lines {
				quoted := strconv.Quote(line)
				lines[n] = quoted[1 : len(quoted)-1]
			}
			words[i] = `"` + strings.Join(lines, "\n") + `"`
		}
	}
	return strings.Join(words, " ")
}
