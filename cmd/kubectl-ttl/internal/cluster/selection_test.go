package cluster

import (
	"fmt"
	"strings"
	"testing"
)

func TestSplitArguments(t *testing.T) {
	for line, want := range map[string]string{
		"":              "[] <nil>",
		"job/a wf/b":    "[{job a} {wf b}] <nil>",
		"job a b":       "[{job a} {job b}] <nil>",
		"jobs,wf":       "[{jobs } {wf }] <nil>",
		"jobs,wf a":     "[{jobs a} {wf a}] <nil>",
		"job/a b":       `[] "b" is not KIND/NAME`,
		"job/":          `[] "job/" is not KIND/NAME`,
		"default/job/a": `[] "default/job/a" is not KIND/NAME`,
	} {
		if got := fmt.Sprintln(SplitArguments(strings.Fields(line))); got != want+"\n" {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
	if _, err := SplitArguments([]string{"job", ""}); err == nil {
		t.Error("an empty name selects every Job")
	}
}
