package page

import (
	"errors"
	"html"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/expect"
)

func says(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(html.UnescapeString(page), part) {
			t.Errorf("the page lacks %q", part)
		}
	}
}

func TestThePageSaysWhatWasFound(t *testing.T) {
	report := ordinary()
	page := write(t, report)
	says(t, page, report.Headline(), report.Outlook())
	says(t, page, "The 6 heaviest of 12 namespaces", "team-1: 2,400 objects, of which 1,800 will never be deleted",
		"Within 30 days, that is 5,582 objects", findings.KeptInWords("volumes"),
		"Unfinished for over 7 days", "By the label team-1", "example.com/team-12", "Workflows could not be listed")
	expect.Equal(t, 3, strings.Count(page, `role="img"`))
}

func TestTheLargeFigures(t *testing.T) {
	report := ordinary()
	expect.Equal(t, []figure{
		{"75%", "of runs stay for good", "as far as could be seen", "never"},
		{"1,861", "runs could go now", "under the proposed rules", "removed"},
		{"29 GiB", "of storage left behind", "in 24 volumes", ""},
		{"24", "objects stuck", "unfinished or half deleted", ""},
	}, figuresOf(report))
	report.Forecast.Basis, report.Forecast.InGrace, report.Forecast.Days[0].Runs = findings.Installed, 3, 0
	says(t, write(t, report), "dependents could go now", "under the installed rules", "holding back 3 overdue runs")
}

func TestFindingNothingDoesNotReassureWhenSomethingWasUnseen(t *testing.T) {
	report := empty()
	expect.Equal(t, 2, strings.Count(write(t, report), "None was found."))
	report.Unseen = []string{"Pods could not be listed."}
	expect.Equal(t, 2, strings.Count(write(t, report), "None was found in what could be seen."))
}

func TestTextStaysText(t *testing.T) {
	page := write(t, withHostileText())
	for part, want := range map[string]int{"<script": 1, "</script": 1, "</style": 1, "<img": 0, "\u202e": 0} {
		if got := strings.Count(page, part); got != want {
			t.Errorf("%q is there %d times, want %d", part, got, want)
		}
	}
	says(t, page, `<img src=x.png>{{.}}&lt;\u202e`)
}

func TestAHugeClusterMakesAPageThatCanBeMailed(t *testing.T) {
	page := write(t, huge())
	if len(page) > 2<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
	says(t, page, "the 200 heaviest of 5,000.", "the 200 largest of 5,000.", "the 200 oldest of 5,000.", "in 10,000 volumes")
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	full := errors.New("the disk is full")
	expect.NoError(t, reader.CloseWithError(full))
	expect.Is(t, Write(writer, ordinary()), full)
}

func TestBarsAreInProportionToTheirAxis(t *testing.T) {
	group := func(runs, never int) findings.Group {
		return findings.Group{Tally: findings.Tally{Amount: findings.Amount{Runs: runs}, NeverDeleted: findings.Amount{Runs: never}}}
	}
	chart := barsOf("", []findings.Group{group(1500, 500), group(1, 0), group(2000, 2000)})
	expect.Equal(t, []tick{{"0.00%", "0"}, {"25.00%", "500"}, {"50.00%", "1k"}, {"75.00%", "1.5k"}, {"100.00%", "2k"}}, chart.Ticks)
	var widths []string
	for _, b := range chart.Bars {
		widths = append(widths, b.Width+" "+b.NeverWidth)
	}
	expect.Equal(t, []string{"75.00% 25.00%", "0.60% 0.00%", "100.00% 100.00%"}, widths)
}

func TestAScaleCoversItsValueInFewSteps(t *testing.T) {
	for value := range 12_000 {
		if steps := scale(value); len(steps) < 2 || len(steps) > 6 || steps[len(steps)-1] < value {
			t.Fatalf("%d: %v", value, steps)
		}
	}
}

func TestRounding(t *testing.T) {
	expect.Equal(t, []string{"0%", "<1%", "67%", "99%", "100%"},
		[]string{share(0, 0), share(1, 999), share(2, 3), share(998, 999), share(4, 4)})
	expect.Equal(t, []string{"0 min", "59 min", "1 hour", "1 day"},
		[]string{age(-time.Hour), age(time.Hour - 1), age(time.Hour), age(47 * time.Hour)})
	expect.Equal(t, []string{"14 days", "36h"}, []string{inDays("14d"), inDays("36h")})
	expect.Equal(t, []string{"ääää", "ää…z"}, []string{abridge("ääää", 4), abridge("ääääz", 4)})
}
