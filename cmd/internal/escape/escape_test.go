package escape

import (
	"strings"
	"testing"
)

func TestALineCannotDriveTheTerminal(t *testing.T) {
	const text = "é \"a\"\x1b[2J\n\u202e"
	if got, want := Line(text), `é "a"\x1b[2J\n\u202e`; got != want {
		t.Errorf("Line gives %q, want %q", got, want)
	}
	if got, want := Blank(text), `é "a" [2J  `; got != want {
		t.Errorf("Blank gives %q, want %q", got, want)
	}
}

func TestAStreamMayBeCutAnywhere(t *testing.T) {
	const text, want = "é€\t\x1b[0m\xff\n\xe2\x82", "é€\t" + `\x1b[0m\xff` + "\n" + `\xe2\x82`
	for cut := range len(text) {
		var got strings.Builder
		w := NewWriter(&got)
		_, _ = w.Write([]byte(text[:cut]))
		_, _ = w.Write([]byte(text[cut:]))
		if err := w.Close(); err != nil || got.String() != want {
			t.Errorf("cut at %d: got %q, %v", cut, got.String(), err)
		}
	}
}
