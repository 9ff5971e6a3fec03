package rerun

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/kinds/fieldpath"
	"github.com/ttlgc/ttlgc/gc/words"
)

// fill applies the settings, and takes the other masked values from the first run, unless that is nil. It returns how many it took,
// and fails if any mask is left.
func (d *draft) fill(settings []setting, first *unstructured.Unstructured) (taken int, _ error) {
	// The keys are those of the record, so that a command means the same whether or not the first run is still there.
	k := newKeys(d.object.Object)
	given := givenValues{whole: map[*fieldpath.Field]any{}, within: map[*fieldpath.Field]map[int]string{}}
	for _, s := range settings {
		if err := given.add(k, s); err != nil {
			return 0, fmt.Errorf("--set %s: %w", s.key, err)
		}
	}
	originals, incomplete := d.originals(k, first), map[*fieldpath.Field]any{}
	var lacking []string
	for _, field := range k.all {
		original, isThere := originals[field]
		_, isWhole := given.whole[field]
		switch {
		case isWhole && isWithin(field.Parent, given.whole), given.within[field] != nil && isWithin(field, given.whole):
			return 0, fmt.Errorf("one --set is for %s or a part of it, and another replaces all of that", field)
		case isWithin(field, given.whole), isWithin(field, incomplete):
		case whyIncomplete(field) != "":
			incomplete[field] = nil
			lacking = append(lacking, "--set "+words.ShellWord(field.String())+":=JSON   # all of it, since "+whyIncomplete(field))
		case !isMasked(field):
		case isThere && given.within[field] == nil:
			given.whole[field] = original
			taken++
		default:
			lacking = append(lacking, given.fillText(field, k.shortest(field))...)
		}
	}
	if len(lacking) > 0 {
		return 0, d.describeLacking(lacking)
	}
	for field, value := range given.whole {
		field.Set(value)
	}
	for _, field := range fieldpath.All(d.object.Object) {
		if isMasked(field) || strings.Contains(field.Key, mask.Masked) {
			return 0, fmt.Errorf("%s still holds the text %s, and no run is created with that", field, mask.Masked)
		}
	}
	if d.object.GetNamespace() != d.run.Namespace {
		return 0, errors.New("--set cannot move a run to another namespace")
	}
	return taken, nil
}

// whyIncomplete is empty unless the field is a map that lacks more than a value.
func whyIncomplete(field *fieldpath.Field) string {
	entries, _ := field.Value.(map[string]any)
	for key := range entries {
		if strings.Contains(key, mask.Masked) {
			return "a key is masked"
		}
	}
	if kind := entries["kind"]; (kind == "Secret" || kind == "ConfigMap") && entries["metadata"] != nil &&
		entries["data"] == nil && entries["stringData"] == nil && entries["binaryData"] == nil {
		return "an older ttlgc may have dropped its data"
	}
	return ""
}

// originals gives the first run's values for the masked fields. It takes none from a list that has been edited since, as its elements
// may have moved. It strips that object too, so that the lists agree.
func (d *draft) originals(k keys, first *unstructured.Unstructured) map[*fieldpath.Field]any {
	if first == nil {
		return nil
	}
	if _, refused := d.kind.Strip(first); refused != nil {
		return nil
	}
	values, edited := map[*fieldpath.Field]any{}, map[*fieldpath.Field]any{}
	for _, live := range fieldpath.All(first.Object) {
		field := k.byPath[live.String()]
		if field == nil || isWithin(field, edited) {
			continue
		}
		if _, isList := field.Value.([]any); isList && !fits(field.Value, live.Value) {
			edited[field] = nil
		} else if isMasked(field) && fits(field.Value, live.Value) {
			values[field] = live.Value
		}
	}
	return values
}

// fits reports whether masking a value could have given the record's.
func fits(recorded, original any) bool {
	switch typed := recorded.(type) {
	case map[string]any:
		entries, _ := original.(map[string]any)
		for key, value := range typed {
			if !fits(value, entries[key]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := original.([]any)
		return slices.EqualFunc(typed, list, fits)
	case string:
		if typed == mask.Masked { // It may have been a number, or in an older record anything.
			return original != nil
		}
		if text, isText := original.(string); isText && strings.Contains(typed, mask.Masked) {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(typed), regexp.QuoteMeta(mask.Masked), ".+")
			matched, _ := regexp.MatchString("(?s)^"+pattern+"$", text) // It is false for a text that is too long.
			return matched
		}
	}
	return recorded == original
}

// isWithin reports whether the field, or one above it, is among some.
func isWithin(field *fieldpath.Field, some map[*fieldpath.Field]any) bool {
	_, found := some[field]
	return found || field.Parent != nil && isWithin(field.Parent, some)
}

// givenValues has the new values of fields, and those of single masks by their numbers. Of two for the same place, the later counts.
type givenValues struct {
	whole  map[*fieldpath.Field]any
	within map[*fieldpath.Field]map[int]string
}

func (g givenValues) add(k keys, s setting) error {
	fields, err := k.find(s.key)
	for _, field := range fields {
		text, _ := field.Value.(string)
		switch masks := strings.Count(text, mask.Masked); {
		case s.number == 0:
			if g.whole[field], err = s.valueFor(field); err != nil {
				return err
			}
		case s.number > masks:
			return fmt.Errorf("%s has %s, so there is no #%d", field, cli.Count(masks, "masked value"), s.number)
		case g.within[field] == nil:
			g.within[field] = map[int]string{s.number: s.value}
		default:
			g.within[field][s.number] = s.value
		}
	}
	return err
}

// fillText puts the given values into a field's text, and returns the --set for each mask that has none.
func (g givenValues) fillText(field *fieldpath.Field, key string) (lacking []string) {
	pieces := strings.Split(field.Value.(string), mask.Masked)
	var text strings.Builder
	text.WriteString(pieces[0])
	for i, piece := range pieces[1:] {
		value, isGiven := g.within[field][i+1]
		text.WriteString(value + piece)
		switch {
		case isGiven:
		case field.Value == mask.Masked:
			lacking = append(lacking, "--set "+words.ShellWord(key)+"=VALUE"+flagBefore(field))
		default:
			numbered := words.ShellWord(fmt.Sprint(key, "#", i+1))
			lacking = append(lacking, "--set "+numbered+"=VALUE"+hint("in", around(pieces[i], piece)))
		}
	}
	g.whole[field] = text.String()
	return lacking
}

// flagBefore says what a masked argument is for.
func flagBefore(field *fieldpath.Field) string {
	list, _ := field.Parent.Value.([]any)
	if i, _ := strconv.Atoi(field.Key); i > 0 && i < len(list) {
		if flag, _ := list[i-1].(string); strings.HasPrefix(flag, "-") {
			return hint("after", fmt.Sprintf("%.40s", flag))
		}
	}
	return ""
}

// hint is a comment, so that its line can be pasted. It quotes the record's text too, since zsh knows no comments at its prompt.
func hint(where, text string) string {
	return "   # " + where + " " + words.ShellWord(escape.Line(text))
}

// around gives a mask with what stands next to it on its line.
func around(before, after string) string {
	const reach = 30
	before = before[max(strings.LastIndexByte(before, '\n')+1, len(before)-reach):]
	after, _, _ = strings.Cut(after[:min(len(after), reach)], "\n")
	return strings.ToValidUTF8(before+mask.Masked+after, "")
}

func (d *draft) describeLacking(lacking []string) error {
	var text strings.Builder
	fmt.Fprintf(&text, "the record lacks %s, so nothing was created. Add:", cli.Count(len(lacking), "masked value"))
	for _, line := range lacking {
		text.WriteString("\n  " + line)
	}
	if s := d.run.Scheduler; s != nil {
		text.WriteString("\n" + escape.Line(fmt.Sprintf("`kubectl get %s -o yaml` shows what its %s gives new runs today.",
			words.KubectlTarget(s.Resource, d.run.Namespace, s.Name), s.Kind)))
	}
	return errors.New(text.String())
}
