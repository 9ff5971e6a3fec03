package main

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTextForATerminal(t *testing.T) {
	const log = "ok \u00e9\u4e16\t\"x\"\n\x1b]0;title\a\x1b[2J\r\u009b\u202e\xff\xe4\xb8"
	for name, reader := range map[string]io.Reader{"whole": strings.NewReader(log),
		"by byte": iotest.OneByteReader(strings.NewReader(log))} {
		var out bytes.Buffer
		e := &escaper{out: &out}
		if _, err := io.Copy(e, reader); err != nil || e.Close() != nil {
			t.Fatal(err)
		}
		if want := "ok \u00e9\u4e16\t\"x\"\n" + `\x1b]0;title\a\x1b[2J\r\u009b\u202e\xff\xe4\xb8`; out.String() != want {
			t.Errorf("%s: got %q, want %q", name, &out, want)
		}
	}
}

func TestLastLines(t *testing.T) {
	for _, test := range []struct {
		text  string
		count int
		want  string
	}{{"a\nb\nc\n", 2, "b\nc\n"}, {"a\nb\nc", 1, "c\n"}, {"a\n\n", 5, "a\n\n"}, {"a\nb", 0, ""}, {"a\nb", -1, "a\nb\n"}, {"", 3, ""}} {
		var out bytes.Buffer
		lines := &lastLines{out: &out, count: test.count, endLine: true}
		if _, err := io.Copy(lines, iotest.OneByteReader(strings.NewReader(test.text))); err != nil || lines.Close() != nil {
			t.Fatal(err)
		}
		if out.String() != test.want {
			t.Errorf("the last %d of %q: got %q", test.count, test.text, &out)
		}
	}
}
