package page

import (
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// figure is one of the large numbers under the headline.
type figure struct{ Value, Label, Detail, Tone string }

func figuresOf(report *findings.Report) []figure {
	now, _ := report.Forecast.Ends()
	due, noun := now.Runs, "run"
	if due == 0 && now.Dependents > 0 { // A podTTL takes only dependents.
		due, noun = now.Dependents, "dependent"
	}
	never, caveat := report.Total.NeverDeleted.Runs, "as things stand"
	if len(report.Unseen) > 0 {
		caveat = "as far as could be seen"
	}
	claims := slices.Concat(report.Storage.Owned, report.Storage.Mounted)
	stuck := len(report.Stuck.Unfinished) + len(report.Stuck.Terminating)
	return []figure{
		{share(never, report.Total.Runs), "of runs stay for good", caveat, "never"},
		{findings.Number(due), words.Plural(int64(due), noun) + " could go now", "under the " + rulesOf(report.Forecast.Basis), "removed"},
		{findings.Size(findings.BytesOf(claims)), "of storage left behind", "in " + findings.Count(len(claims), "volume"), ""},
		{findings.Number(stuck), words.Plural(int64(stuck), "object") + " stuck", "unfinished or half deleted", ""},
	}
}

func rulesOf(basis findings.Basis) string {
	switch basis {
	case findings.Installed:
		return "installed rules"
	case findings.File:
		return "given rules"
	default:
		return "proposed rules"
	}
}

// gain says what the forecast's chart comes to, and what it leaves out.
func gain(forecast findings.Forecast) string {
	_, last := forecast.Ends()
	text := "Nothing that has finished so far would go within 30 days."
	if last.Objects() > 0 {
		text = fmt.Sprintf("Within 30 days, that is %s and about %s of the cluster's database. Work that has yet to finish is not counted.",
			findings.Count(last.Objects(), "object"), findings.Size(last.Bytes))
	}
	if forecast.Basis != findings.Installed && last.Objects() > 0 {
		text += " By default, what new rules make overdue first waits a day, or until someone approves."
	}
	if forecast.InGrace > 0 {
		text += fmt.Sprintf(" ttlgc is holding back %s, until a waiting time ends or someone approves.",
			findings.Count(forecast.InGrace, "overdue run"))
	}
	return text
}

// share never rounds a part to none or to all.
func share(part, whole int) string {
	switch {
	case part == 0:
		return "0%"
	case part >= whole:
		return "100%"
	case part*100 < whole:
		return "<1%"
	default:
		return fmt.Sprintf("%d%%", min(99, (part*100+whole/2)/whole))
	}
}

// inDays spells out a duration such as 7d, and leaves any that is not in whole days as it is.
func inDays(duration string) string {
	if d, err := ttl.ParseDuration(duration); err == nil && d%ttl.Day == 0 {
		return findings.Count(int(d/ttl.Day), "day")
	}
	return duration
}

// age is rounded down to one unit.
func age(d time.Duration) string {
	switch {
	case d >= ttl.Day:
		return findings.Count(int(d/ttl.Day), "day")
	case d >= time.Hour:
		return findings.Count(int(d/time.Hour), "hour")
	default:
		return fmt.Sprintf("%d min", max(0, d/time.Minute))
	}
}
