package logs

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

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
