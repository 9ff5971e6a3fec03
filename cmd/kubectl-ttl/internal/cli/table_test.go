package cli

import (
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestColourLeavesATableAlignedAndEscaped(t *testing.T) {
	render := func(colour bool) string {
		var out strings.Builder
		table := newTable(&out, colour)
		table.Row("NAME", "STATE", "RULE")
		table.Row("a", Bad.Cell("x\033[2J"), "")
		table.Row(Strong.Cell("longer"), Due.Cell(""), 3)
		if err := table.Flush(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = "NAME     STATE      RULE\na        x\\x1b[2J   -\nlonger   -          3\n"
	if got := render(false); got != want {
		t.Errorf("without colour:\n%s", got)
	}
	coloured := render(true)
	if got := regexp.MustCompile("\033\\[\\d+m").ReplaceAllString(coloured, ""); got != want || !strings.Contains(coloured, "\033[31mx") {
		t.Errorf("with colour: %q", coloured)
	}
}

func TestTheEnvironmentTurnsColourOff(t *testing.T) {
	for _, c := range []struct {
		noColor, term string
		want          bool
	}{{"", "xterm", runtime.GOOS != "windows"}, {"1", "xterm", false}, {"0", "xterm", false}, {"", "dumb", false}} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		if got := colourAllowed(); got != c.want {
			t.Errorf("NO_COLOR=%s TERM=%s: colour is %t", c.noColor, c.term, got)
		}
	}
}

func TestACommandIsNotWrapped(t *testing.T) {
	if got := strings.Join(Wrap("run `kubectl ttl approve`, or wait", 10), "|"); got != "run|`kubectl ttl approve`,|or wait" {
		t.Error(got)
	}
}

func TestAParagraphWrapsAtSpacesAndKeepsItsIndent(t *testing.T) {
	var out strings.Builder
	fits, long := strings.Repeat("é", Width-6), strings.Repeat("a-", Width)
	NewStreams(nil, &out, nil).Paragraphf(Bad, "  - %s b c %s d\n", fits, long)
	if want := "  - " + fits + " b\n    c\n    " + long + "\n    d\\n\n"; out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}
