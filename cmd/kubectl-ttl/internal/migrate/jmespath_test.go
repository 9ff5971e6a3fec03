package migrate

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jmespath-community/go-jmespath"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) expression(depth int) string {
	switch choice := g.IntN(5); {
	case depth > 0 && choice <= 1:
		return g.expression(depth-1) + g.pick(" && ", " && ", " || ") + g.expression(depth-1)
	case depth > 0 && choice == 2:
		return g.pick("!(", "(") + g.expression(depth-1) + ")"
	}
	text := g.pick("metadata.name", "metadata.namespace", "metadata.namespace", "metadata.labels.app", `metadata.labels."a.b/c"`,
		"metadata.annotations.in", "status.phase", "spec.template.metadata.labels.app")
	field := g.pick(text, "status.succeeded", "status.any", "status.any.deep", "metadata.labels", "metadata.ownerReferences",
		"metadata.ownerReferences[0].kind", "metadata.ownerReferences[1]")
	word := g.pick("'a'", "'ab'", "'b'", "''", `'a"b'`)
	value := g.pick(word, word, "`0`", "`1`", "`1.5`", "`true`", "`false`", "`null`")
	return g.pick(field, field, value, field+g.pick(" == ", " != ")+value, text+g.pick(" == ", " != ")+word, value+" == "+field,
		text+" == "+field, "status.succeeded"+g.pick(" < ", " <= ", " > ", " >= ")+g.pick("`0`", "`1`", "`1.5`"),
		g.pick("starts_with(", "ends_with(", "contains(")+g.pick(text, "metadata.labels.app || "+word)+", "+word+")",
		"starts_with(status.any, 'a')", "contains(metadata.finalizers, "+word+")",
		"contains("+g.pick("['a', '']", "`[\"b\"]`")+", "+text+")",
		"metadata.ownerReferences[?"+g.pick("kind == "+word, "controller", "kind != 'a' && !controller")+"]")
}

// object leaves each field out now and then.
func (g generator) object() []byte {
	fields := func(pairs ...string) string {
		var present []string
		for i := 0; i < len(pairs); i += 2 {
			if g.IntN(4) > 0 || strings.HasPrefix(pairs[i], "name") {
				present = append(present, fmt.Sprintf("%q: %s", pairs[i], pairs[i+1]))
			}
		}
		return "{" + strings.Join(present, ", ") + "}"
	}
	name := func() string { return g.pick(`"a"`, `"ab"`, `"b"`, `"ba"`) }
	word := func() string { return g.pick(name(), name(), `""`) }
	owner := func() string { return fields("kind", word(), "controller", g.pick("true", "false")) }
	metadata := fields("name", name(), "namespace", name(), "labels", fields("app", word(), "a.b/c", word()),
		"annotations", fields("in", g.pick(word(), `"a\"b"`)), "finalizers", "["+g.pick("", word())+"]",
		"ownerReferences", "["+g.pick("", owner(), owner()+", "+owner())+"]")
	spec := fields("template", fields("metadata", fields("labels", fields("app", word()))))
	status := fields("phase", word(), "succeeded", g.pick("0", "1", "2"),
		"any", g.pick(word(), "0", "1", "1.5", "true", "false", "null", "{}", `{"deep": 0}`, `{"deep": "a"}`))
	return fmt.Appendf(nil, `{"apiVersion": "batch/v1", "kind": "Job", "metadata": %s, "spec": %s, "status": %s}`, metadata, spec, status)
}

// matcher compiles a rule's three filters. Its function gives "true", "false" or "error".
func matcher(t *testing.T, r rule) func(*unstructured.Unstructured) string {
	t.Helper()
	selector, err := labels.Parse(r.Selector)
	if err != nil {
		t.Fatal(err)
	}
	if r.When == "" {
		r.When = "true"
	}
	when, err := kinds.CompilePredicate(r.When)
	if err != nil {
		t.Fatal(err)
	}
	compiled := config.Rule{Spec: config.RuleSpec{Namespaces: r.Namespaces}}
	return func(obj *unstructured.Unstructured) string {
		if !compiled.CoversNamespace(obj.GetNamespace()) || !selector.Matches(labels.Set(obj.GetLabels())) {
			return "false"
		}
		holds, err := when.Holds(kinds.NewObject(obj))
		if err != nil {
			return "error"
		}
		return fmt.Sprint(holds)
	}
}

// throughCheck returns the rule as it is printed, in a config that check --strict accepts.
func throughCheck(t *testing.T, r rule) rule {
	t.Helper()
	r.Name, r.Resources, r.TTL = "a", []string{"jobs"}, "1h"
	d := &draft{rules: []rule{r}}
	text, err := d.checkedText()
	if err != nil || strings.Contains(text, "check warns") {
		t.Fatalf("%v\n%s", err, text)
	}
	return d.rules[0]
}

// asJanitor is the library's result as Python's bool takes it.
func asJanitor(compiled jmespath.JMESPath, data any) string {
	result, err := compiled.Search(data)
	if err != nil {
		return "error"
	}
	encoded, _ := json.Marshal(result)
	return fmt.Sprint(!map[string]bool{"null": true, "false": true, "0": true, `""`: true, "[]": true, "{}": true}[string(encoded)])
}

func TestTranslatedTestsAgreeWithJMESPath(t *testing.T) {
	const expressions = 600
	g := generator{rand.New(rand.NewPCG(1, 2))}
	objects, data := make([]unstructured.Unstructured, 40), make([]any, 40)
	for i := range objects {
		text := g.object()
		if objects[i].UnmarshalJSON(text) != nil || json.Unmarshal(text, &data[i]) != nil {
			t.Fatalf("bad object %s", text)
		}
	}
	results := map[string]int{}
	for range expressions {
		source := g.expression(3)
		beyondSubset := g.IntN(8) == 0
		if beyondSubset {
			source = "length(metadata.name) > `1` && " + source
		}
		var r rule
		fault := r.matchAs(source)
		if (fault != nil) != beyondSubset {
			t.Fatalf("%s: got %v", source, fault)
		}
		r = throughCheck(t, r)
		matches, compiled := matcher(t, r), jmespath.MustCompile(source)
		for i := range objects {
			got, want := matches(&objects[i]), asJanitor(compiled, data[i])
			// A shield may match more.
			if results[want]++; got != want && (fault == nil || want == "true") {
				t.Fatalf("%s\nas %+v\non %v\ngives %s, want %s", source, r, data[i], got, want)
			}
		}
	}
	if len(results) != 3 {
		t.Errorf("the samples lack a result: %v", results)
	}
}

// The library in Go does not order strings, but the one in Python that kube-janitor uses does.
func TestStringsAreOrdered(t *testing.T) {
	var r rule
	if err := r.matchAs("metadata.creationTimestamp > '2029-06-01'"); err != nil {
		t.Fatal(err)
	}
	for created, want := range map[any]string{"2029-06-01T00:00:00Z": "true", "2029-05-31T23:59:59Z": "false"} {
		obj := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"creationTimestamp": created}}}
		if got := matcher(t, r)(obj); got != want {
			t.Errorf("%s: got %s", created, got)
		}
	}
}

func TestTestsThatAreNotTranslated(t *testing.T) {
	for source, want := range map[string]string{
		"!metadata.labels.keep": "write !(a.b)", `metadata.labels.env == "dev"`: "single quotes",
		"metadata.labels.a-b": "only fields", "metadata.name ==": "SyntaxError", "": "SyntaxError",
		`metadata.name == 'a\\b'`: "backslashes",
		"metadata.labels.n > `1`": "a literal of that type", "contains(status.other, 'a')": "known to be a string or a list",
		"status.conditions[?type == 'Failed'].reason": "only fields", "status.conditions[-1]": "only fields",
		strings.Repeat("(", 5000): "longer than",
	} {
		if err := new(rule).matchAs(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", source, err, want)
		}
	}
}
