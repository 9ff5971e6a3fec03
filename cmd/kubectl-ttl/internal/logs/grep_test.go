package logs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// grepped takes logs with a | between them, which come in pieces of a size.
func grepped(t *testing.T, pattern string, context int, onTerminal bool, logs string, size int) (_ string, failure error) {
	t.Helper()
	compiled, err := compilePattern(pattern, true)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	m := newMatcher(compiled, context, &out)
	m.onTerminal = onTerminal
	for log := range strings.SplitSeq(logs, "|") {
		m.begin("")
		for piece := range slices.Chunk([]byte(log), size) {
			m.add(piece)
			clear(piece) // The next piece takes its place.
		}
		failure = errors.Join(failure, m.end(), m.flush())
	}
	return out.String(), failure
}

func TestMatchingLines(t *testing.T) {
	for name, c := range map[string]struct {
		pattern    string
		context    int
		logs, want string
	}{
		"no end, and the next log":        {"^x", 0, "a\nX1|x2\n", ": X1\n: x2\n"},
		"CRLF":                            {"x$", 0, "x\r\nx\ry\r\n", ": x\n"},
		"a pattern from a file with CRLF": {"x$\r\ny\r", 0, "x\ny1\nz\n", ": x\n: y1\n"},
		"empty lines":                     {"^$", 0, "a\n\nb\n|", ": \n"},
		"binary":                          {"x", 0, "\x00\xffx\xfe\n\x00\n", ": \x00\xffx\xfe\n"},
		"a pattern on each line":          {"^a\nb$", 0, "a1\n1a\n1B\n", ": a1\n: 1B\n"},
		"context that adjoins":            {"x", 1, "1\n2\nx\n3\n4\nx\nx\n5\n6", "- 2\n: x\n- 3\n- 4\n: x\n: x\n- 5\n"},
		"context with a gap":              {"x", 1, "x\n1\n2\n3\nx", ": x\n- 1\n--\n- 3\n: x\n"},
		"context within one log":          {"x", 2, "x|1\n|x\n", ": x\n--\n: x\n"},
	} {
		for _, size := range []int{1, 3, 100} {
			if got, err := grepped(t, c.pattern, c.context, false, c.logs, size); err != nil || got != c.want {
				t.Errorf("%s, in pieces of %d: got %q, %v, want %q", name, size, got, err, c.want)
			}
		}
	}
}

func TestLongLines(t *testing.T) {
	line := strings.Repeat("é", 5000) + "x" + strings.Repeat("é", 5000)
	if got, _ := grepped(t, "x", 0, false, line, 999); got != ": "+line+"\n" {
		t.Errorf("a pipe gets %d bytes", len(got))
	}
	want := ": [9750 bytes]" + strings.Repeat("é", 125) + "x" + strings.Repeat("é", 375) + "[9250 bytes]\n"
	if got, _ := grepped(t, "x", 0, true, line, 999); got != want {
		t.Errorf("a terminal gets %q", got)
	}
	if got, err := grepped(t, "x", 0, false, strings.Repeat("a", longestLine)+"x\nx2", longestLine); got != ": x2\n" ||
		!errors.Is(err, errLongLine) {
		t.Errorf("after a line that is too long: got %.100q, %v", got, err)
	}
}

func TestOriginsAreArgumentsOfLogs(t *testing.T) {
	run := &record.Run{Record: record.Record{Kind: "Workflow", Identity: record.Identity{
		Resource: "workflows.argoproj.io", Namespace: "ci", Name: "etl", UID: "0123456789", FinishedAt: plugintest.Now(),
	}}}
	const etl, before = "workflow.argoproj.io/etl ", "--uid 01234567 --before 2030-01-01T12:00:01Z --pod p -c main"
	for _, c := range []struct {
		origins         origins
		container, want string
	}{
		{origins{withNamespace: true}, "attempt: 2", etl + "-n ci --uid 01234567 --pod p -c main"},
		{origins{}, "attempt: 2, previous: true", etl + "--uid 01234567 --pod p -c main --attempt 2"},
		{origins{}, `previous: true, pod: "$(a)\n"`, etl + `--uid 01234567 --pod '$(a)\n' -c main --previous`},
		{origins{seen: map[string]bool{run.UID: true}}, "attempt: 1", etl + before},
		{origins{filter: archive.Filter{Outcome: "failed"}}, "attempt: 1", etl + before},
	} {
		if got := c.origins.of(run, plugintest.Containers(t, c.container)[0]); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestGrepSaysWhatItDidNotSearch(t *testing.T) {
	var sum tally
	run := &record.Run{Record: record.Record{Gaps: []string{"a gap"}, Identity: record.Identity{FinishedAt: time.Now()}}}
	add := func(containers string) {
		for _, c := range plugintest.Containers(t, containers) {
			sum.addLog(run, c, nil)
		}
	}
	says := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if strings.Count(text, part) != 1 {
				t.Errorf("want %q once in %q", part, text)
			}
		}
	}
	add(`log: {state: unavailable, why: ttlgc runs without --archive-logs}
		log: {state: unavailable, why: the container did not start}
		log: {state: unavailable, why: its Node went}`)
	if sum.addRun(run, nil); sum.err() == nil {
		t.Error("a search of no log passes for one that found nothing")
	}
	if add("log: {state: truncated} \n log: {state: truncated} \n log: {state: uncertain}"); sum.err() != nil {
		t.Error(sum.err())
	}
	says(strings.Join(sum.warnings(true), "\n"),
		"2 truncated logs; 1 uncertain log; 1 unavailable log; 1 log not saved", "1 record with gaps", "after the newest 1 run")
	for range 3 {
		sum.addRun(run, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right")))
	}
	says(sum.err().Error(), "no right", "3 of 4 runs could not be searched")
}

func TestFindingNothingPromisesNoMoreThanWasSearched(t *testing.T) {
	s := plugintest.NewStore(t)
	s.Logs = map[string]string{"p0": "old\r\n"}
	for i := range 3 {
		s.Save("failed", fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: j%d, labels: {third: '%t'}}}", i, i == 0),
			fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p%d}, spec: {nodeName: n1, containers: [{name: main}]},
				status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 1}}}]}}`, i))
	}
	for line, want := range map[string][]string{
		"old":                          {"-c main: old\n", "status 0"},
		`old\r$`:                       {"-c main: old\n", "status 0"},
		"old --limit 2":                {"older ones unsearched", "status 1"},
		"old --limit 2 -l third!=true": {"!unsearched", "status 1"},
		`new\|old`:                     {`\| stands for the sign itself`, "status 1"},
		`\<old\>`:                      {`\< stands for the sign itself`, "status 1"},
		`new\\|older`:                  {"!stands for", "status 1"},
		"-A 3 connection.refused":      {"no record to search", "status 2"},
		"old --since=":                 {"--since is empty", "status 2"},
		"old --outcome succeeded":      {"no record to search", "status 1"},
	} {
		out, err := s.Run(Commands, "grep "+line)
		t.Run(line, func(t *testing.T) { plugintest.Says(t, withStatus(out, err), want...) })
	}
	withSmallDefault := func(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
		cmd := newGrepCommand(streams, conn)
		_ = cmd.Flags().Lookup("limit").Value.Set("2")
		return []*cobra.Command{cmd}
	}
	plugintest.Says(t, withStatus(s.Run(withSmallDefault, "grep old")), "older ones unsearched", "status 2")
	plugintest.Says(t, withStatus(s.Run(withSmallDefault, "grep main")), "older ones unsearched", "status 0")
}

func withStatus(out string, err error) string {
	if err == nil {
		return out + "status 0"
	}
	return fmt.Sprint(out, err, " status ", cli.ExitStatus(err))
}
