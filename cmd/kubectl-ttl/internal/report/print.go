package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/gc/words"
)

// shownRows is how many rows a table has, unless it is wide.
const shownRows = 5

// printer writes a report as text, for someone who may never have heard of ttlgc.
type printer struct {
	*cli.Streams
	*findings.Report
	wide       bool
	configFile string
}

func (p printer) print() error {
	p.Paragraphf(cli.Strong, "%s", p.Headline())
	if p.Total.Runs > 0 {
		p.Paragraphf(cli.Plain, "%s", p.Lead())
	}
	err := errors.Join(p.printGroups(), p.printForecast(), p.printKept(), p.printStorage(), p.printStuck())
	if len(p.Unseen) > 0 {
		p.heading("Not seen:")
		for _, sentence := range p.Unseen {
			p.Paragraphf(cli.Due, "- %s", sentence)
		}
	}
	if purpose, command := p.next(); command != "" {
		p.heading("%s:", purpose)
		p.Printf("  kubectl ttl %s", command)
	}
	return err
}

func (p printer) heading(format string, args ...any) {
	p.Printf("")
	p.Paragraphf(cli.Strong, format, args...)
}

// shown is how many of some rows to print. A line that stands for one row would save nothing.
func (p printer) shown(rows int) int {
	if p.wide || rows <= shownRows+1 {
		return rows
	}
	return shownRows
}

// printTable prints the first of some rows. Its last column wraps.
func printTable[T any](p printer, headings []string, all []T, cells func(T) []any) error {
	layout, shown := cli.Layout{Whole: p.wide}, p.shown(len(all))
	for i, heading := range headings {
		layout.Columns = append(layout.Columns, cli.Column{Heading: heading, Wraps: i == len(headings)-1})
	}
	err := layout.Print(p.Out, cli.Rows(all[:shown], cells))
	if shown < len(all) {
		p.Printf("%s", moreRows(len(all)-shown))
	}
	return err
}

func moreRows(count int) string { return fmt.Sprintf("(%s more in -o wide)", findings.Number(count)) }

func (p printer) printForecast() error {
	f := p.Forecast
	var err error
	if len(f.Rules) > 0 {
		p.heading("What %s:", map[findings.Basis]string{
			findings.Installed: "the installed config removes", findings.File: "the given config would remove",
			findings.Proposed: "the proposed rules would remove",
		}[f.Basis])
		err = printTable(p, []string{"RULE", "NOW", "IN 30 DAYS", "LIFETIME"}, f.Rules, func(rule findings.Rule) []any {
			return []any{rule.Name, removed(rule.Now), removed(rule.In30Days), rule.Says}
		})
	}
	if f.Basis != findings.Installed && len(f.Days) > 0 && f.Days[0].Objects() > 0 {
		p.Paragraphf(cli.Plain, "What new rules make overdue first waits out a grace period (a day by default), or for your approval.")
	}
	return err
}

// removed counts runs, or for a podTTL the Pods.
func removed(a findings.Amount) string {
	switch {
	case a.Runs > 0:
		return findings.Count(a.Runs, "run")
	case a.Dependents > 0:
		return findings.Count(a.Dependents, "dependent")
	}
	return ""
}

func (p printer) printKept() error {
	kept := p.Forecast.Kept
	if len(kept) == 0 {
		return nil
	}
	reasons := slices.SortedFunc(maps.Keys(kept), func(a, b string) int { return cmp.Or(cmp.Compare(kept[b], kept[a]), cmp.Compare(a, b)) })
	p.heading("The runs that ttlgc leaves alone under that config:")
	return printTable(p, []string{"RUNS", "REASON", "MEANING"}, reasons, func(reason string) []any {
		return []any{findings.Number(kept[reason]), reason, findings.KeptInWords(reason)}
	})
}

func scopeFlag(namespace string) string {
	if namespace == "" {
		return "-A"
	}
	return "-n " + words.ShellWord(namespace)
}

// next is the command that the reader most likely wants now, if there is one.
func (p printer) next() (purpose, command string) {
	scope := scopeFlag(p.Namespace)
	proposes := slices.ContainsFunc(p.Forecast.Rules, func(rule findings.Rule) bool { return rule.Says != "" })
	switch basis := p.Forecast.Basis; {
	case p.Total.Runs == 0 && p.Namespace != "":
		return "Next, look at the whole cluster", "report -A"
	case p.Total.Runs == 0:
		return "", ""
	case basis == findings.File:
		return "Next, see which objects that config changes", "plan " + scope + " -o wide --config " + words.ShellWord(p.configFile)
	case basis == findings.Proposed && proposes:
		return "Next, save the proposed rules, with their evidence, as values for ttlgc's Helm chart",
			"report " + scope + " -o config > ttlgc-values.yaml"
	case basis == findings.Proposed:
		return "No cautious rule would remove anything yet. Next, look at each run", "list " + scope + " --no-config"
	case p.Daemon != findings.Running:
		return "Next, see whether the daemon is at work", "status"
	case p.Forecast.InGrace > 0:
		return "Next, review what is held back; it asks before it lets anything go", "approve " + scope
	case p.Forecast.Kept[string(verdict.ReasonNoTTL)] > 0:
		return "Next, see a few cautious rules for the runs that have no TTL", "report " + scope + " -o config"
	}
	return "Next, see when each run goes, or why it stays", "list " + scope
}
