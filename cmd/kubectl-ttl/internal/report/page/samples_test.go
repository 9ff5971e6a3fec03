package page

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

var samplesDir = flag.String("samples", "", "a folder for TestSamples to leave its pages in, for a browser")

// hostile would end whatever element or attribute it stands in, and then run a script and fetch a picture from beside the page.
const hostile = `"'></title></text></svg></style></script><script>document.title="ran"</script><img src=x.png>{{.}}&lt;` + "\u202e"

func TestSamples(t *testing.T) {
	for name, report := range map[string]*findings.Report{
		"empty": empty(), "one": sample(1, 1, ordinaryName), "ordinary": ordinary(), "hostile": withHostileText(), "huge": huge(),
	} {
		page := write(t, report)
		if strings.Contains(page, "ZgotmplZ") || strings.Contains(page, "NaN") || strings.Contains(page, "%!") {
			t.Errorf("%s: a value is broken in:\n%s", name, page)
		}
		if page != write(t, report) {
			t.Errorf("%s: the page differs from one time to the next", name)
		}
		if *samplesDir != "" {
			expect.NoError(t, os.WriteFile(filepath.Join(*samplesDir, name+".html"), []byte(page), 0o600))
		}
	}
}

func write(t *testing.T, report *findings.Report) string {
	t.Helper()
	var page strings.Builder
	expect.NoError(t, Write(&page, report))
	return page.String()
}

func empty() *findings.Report {
	return &findings.Report{At: time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC), Stuck: findings.Stuck{After: "7d"}}
}

func ordinaryName(i int) string { return fmt.Sprint("team-", i+1) }

func ordinary() *findings.Report { return sample(12, 1200, ordinaryName) }

func huge() *findings.Report {
	return sample(5000, 400_000, func(i int) string { return fmt.Sprintf("%s%04d", strings.Repeat("w", 249), i) })
}

func withHostileText() *findings.Report {
	r := sample(3, 100, func(int) string { return hostile })
	r.Namespace, r.Stuck.After, r.Unseen, r.Forecast.Kept = hostile, hostile, []string{hostile}, map[string]int{hostile: 1}
	r.Ages[0].Name, r.Kinds[0].Name, r.Outcomes[0].Name = hostile, hostile, hostile
	return r
}

// sample has so many of all that a cluster can have many of. The first namespace has the most runs, the second half of that, and so on.
func sample(groups, mostRuns int, name func(int) string) *findings.Report {
	r := empty()
	r.Cluster, r.Label = name(0), name(0)
	amount := func(runs int) findings.Amount {
		return findings.Amount{Runs: runs, Dependents: runs, Bytes: int64(runs) * 5000}
	}
	group := func(name string, runs, days int) findings.Group {
		return findings.Group{Name: name, Tally: findings.Tally{Amount: amount(runs), NeverDeleted: amount(runs * 3 / 4),
			Removable: amount(runs / 2), Oldest: r.At.Add(-time.Duration(days) * ttl.Day)}}
	}
	runs := 0
	for i := range groups {
		g := group(name(i), mostRuns/(i+1), 1+i*37%400)
		runs += g.Runs
		r.Namespaces, r.Labels = append(r.Namespaces, g), append(r.Labels, g)
		g.Namespace = g.Name
		r.Makers = append(r.Makers, g)
		r.Forecast.Rules = append(r.Forecast.Rules, findings.Rule{Name: g.Name, Says: g.Name, Now: g.Removable, In30Days: g.NeverDeleted})
		since := r.At.Add(-time.Duration(groups-i+7) * ttl.Day)
		claim := findings.Claim{Namespace: g.Name, Name: g.Name, Run: g.Name, Bytes: int64(g.Runs) << 22, LastUsed: since}
		r.Storage.Owned, r.Storage.Mounted = append(r.Storage.Owned, claim), append(r.Storage.Mounted, claim)
		stuck := findings.StuckObject{Resource: "jobs.batch", Namespace: g.Name, Name: g.Name, Since: since,
			Cause: "unschedulable", Detail: strings.Repeat(g.Name+" ", 4)}
		r.Stuck.Unfinished = append(r.Stuck.Unfinished, stuck)
		stuck.Cause, stuck.Detail = "finalizer", "waits for the finalizer example.com/"+g.Name
		r.Stuck.Terminating = append(r.Stuck.Terminating, stuck)
	}
	r.Total = group("", runs, 400).Tally
	r.Kinds, r.Outcomes = []findings.Group{group("jobs.batch", runs, 400)}, []findings.Group{group("succeeded", runs, 400)}
	r.Ages = []findings.Group{group("under a day", runs/100, 0), group("1 to 7 days", 0, 7), group("over 90 days", runs-runs/100, 400)}
	r.Forecast.Basis, r.Forecast.Kept = findings.Proposed, map[string]int{"hold": 2, "keep-last": 2, "volumes": 11}
	for day := range 31 {
		r.Forecast.Days = append(r.Forecast.Days, findings.Day{Amount: amount(runs/2 + runs*day/120)})
	}
	r.Unseen = []string{"Workflows could not be listed, so the figures leave them out."}
	return r
}
