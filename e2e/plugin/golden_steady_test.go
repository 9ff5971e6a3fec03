package plugin

import (
	"regexp"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/harness"
)

// shownStart is when the scene starts in the golden files.
var shownStart = time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)

var (
	timestamp   = regexp.MustCompile(`([A-Z][a-z]{2} )?\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?|\d{8}T\d{6}Z`)
	timeLayouts = []string{time.RFC3339, "Mon 2006-01-02 15:04:05", "Mon 2006-01-02 15:04", "2006-01-02 15:04", "20060102T150405Z"}
)

// A mask in a table is as wide as what it hides. The sizes of volumes are in GiB, and so stay.
var masks = []struct {
	varying *regexp.Regexp
	fixed   string
}{
	{regexp.MustCompile(`about [\d.]+ KiB`), "about ## KiB"},
	{regexp.MustCompile(`(\d\.\d| \d\d) KiB`), "### KiB"},
	{regexp.MustCompile(`"bytes": [1-9]\d{0,5}\b`), `"bytes": ####`},
	{regexp.MustCompile(`\b(for |\()\d+(s|m|m\d+s)\b`), "${1}#s"},
	{regexp.MustCompile(` on \d{4}-\d\d-\d\d\b`), " on " + shownStart.Format(time.DateOnly)},
	{regexp.MustCompile(`-rerun-\w{5}\b`), "-rerun-#####"},
	{regexp.MustCompile(`("namespaceUID": ")[^"]+`), "${1}#"},
	{regexp.MustCompile(`(Version: +|"version": ")[^"\n]+`), "${1}#"},
}

// steady replaces what differs from run to run. A time keeps its layout and its distance from the start, in whole ticks.
func steady(text string, start time.Time) string {
	text = timestamp.ReplaceAllStringFunc(text, func(found string) string {
		for _, layout := range timeLayouts {
			if t, err := time.Parse(layout, found); err == nil {
				return shownStart.Add(t.Sub(start)).Truncate(tick).Format(layout)
			}
		}
		return found
	})
	for _, mask := range masks {
		text = mask.varying.ReplaceAllString(text, mask.fixed)
	}
	return text
}

// These are the cases that only a slow machine or another version of Kubernetes would bring.
func TestSteadyOutput(t *testing.T) {
	test, start := harness.Test{T: t}, time.Date(2027, 12, 31, 23, 59, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"since 2028-01-01T00:28:59.5Z":   "since 2030-06-15T12:00:00Z",
		"at Wed 2027-12-29 23:29:00 UTC": "at Thu 2030-06-13 11:30:00 UTC",
		"for 9s, for 2m3s, for 12m":      "for #s, for #s, for #s",
		"for 12d (2d ago), Grace: 30m":   "for 12d (2d ago), Grace: 30m",
		"1   9.9 KiB\n2    10 KiB":       "1   ### KiB\n2   ### KiB",
		`10 GiB, "bytes": 10737418240`:   `10 GiB, "bytes": 10737418240`,
	} {
		test.Equal(want, steady(text, start))
	}
}
