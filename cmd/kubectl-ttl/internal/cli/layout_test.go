package cli

import (
	"slices"
	"strings"
	"testing"
)

type abbreviated [2]string

func (a abbreviated) String() string      { return a[0] }
func (a abbreviated) Abbreviated() string { return a[1] }

func TestALayoutGivesUpOnlyWhatItMust(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	pad := func(n int) string { return strings.Repeat(" ", n) }
	columns := []Column{{Heading: "A"}, {Heading: "B", Spare: 2}, {Heading: "C", Spare: 1}, {Heading: "D", Wraps: true}}
	for name, c := range map[string]struct {
		row   []any
		whole bool
		want  string
	}{
		"it just fits":       {row: []any{abbreviated{x(88), "a"}, "b", "", "d"}, want: x(88) + "   b   -   d"},
		"it is abbreviated":  {row: []any{abbreviated{x(89), "a"}, "b", "c", "d"}, want: "a  b  c  d"},
		"a spare one goes":   {row: []any{x(94), "b", "c", "d"}, want: x(94) + "  c  d"},
		"a smaller one fits": {row: []any{x(94), "b", "cc", "d"}, want: x(94) + "  b  d"},
		"a name is not cut":  {row: []any{x(120), "b", "c", ""}, want: x(120) + "  -"},
		"the last wraps":     {row: []any{x(78), "b", "c", x(15) + " " + x(10)}, want: x(78) + "  " + x(15) + "\n" + pad(80) + x(10)},
		"or goes beneath":    {row: []any{x(78), "b", "c", x(21)}, want: x(78) + "\n    " + x(21)},
		"whole":              {row: []any{abbreviated{x(99), "a"}, "b", "c", "d e"}, whole: true, want: x(99) + "   b   c   d e"},
		"text is escaped":    {row: []any{"a\n", Bad.Cell("\033"), 1, "d\t"}, want: `a\n   \x1b   1   d\t`},
	} {
		var out strings.Builder
		layout := Layout{Columns: columns, Whole: c.whole, NoHeaders: true}
		if err := layout.Print(&out, slices.Values([][]any{c.row})); err != nil || out.String() != c.want+"\n" {
			t.Errorf("%s: %v, got\n%swant\n%s", name, err, &out, c.want)
		}
	}
}

func TestOneLongNameChangesNoOtherRow(t *testing.T) {
	layout := Layout{Columns: []Column{{Heading: "NAME"}, {Heading: "SOURCE", Spare: 1}, {Heading: "STATE"}}}
	long := strings.Repeat("x", 90)
	var out strings.Builder
	err := layout.Print(&out, slices.Values([][]any{{"a", "rule", "due"}, {long, "rule", "due"}, {"b", "object", "kept"}}))
	if want := "NAME  SOURCE  STATE\na     rule    due\n" + long + "  rule  due\nb     object  kept\n"; err != nil || out.String() != want {
		t.Errorf("%v, got\n%swant\n%s", err, &out, want)
	}
}

func TestFoldingKeepsCommandsWhole(t *testing.T) {
	filler := strings.Repeat("x", 80)
	for text, want := range map[string]string{
		" `kubectl ttl hold job/a` ends it":  "\n    `kubectl ttl hold job/a` ends it",
		" run: kubectl ttl hold job/a":       " run: kubectl ttl hold job/a",
		" \"a`b\"; `kubectl ttl hold job/a`": " \"a`b\"; `kubectl ttl hold job/a`",
	} {
		if got := fold("  ", filler+text); got != "  "+filler+want {
			t.Errorf("got:\n%s", got)
		}
	}
}
