package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

// printGroups prints a table for each grouping, all with the same columns.
func (p printer) printGroups() error {
	if p.Total.Runs == 0 {
		return nil
	}
	var tables [][][]string
	add := func(title string, groups []findings.Group) {
		if len(groups) > 0 {
			tables = append(tables, p.groupRows(title, groups))
		}
	}
	add(strings.ToUpper(p.Label), p.Labels)
	if p.Namespace == "" {
		add("NAMESPACE", p.Namespaces)
	}
	add("KIND", p.Kinds)
	add("OUTCOME", p.Outcomes)
	add("AGE", slices.DeleteFunc(slices.Clone(p.Ages), func(g findings.Group) bool { return g.Runs == 0 }))
	if p.wide || len(p.Makers) < p.Total.Runs { // Otherwise no two runs have the same one.
		add("SCHEDULER OR NAME", p.Makers)
	}
	const columnGap = 3 // It is that of a cli.Table.
	widths, room := columnWidths(slices.Concat(tables...)), cli.Width
	for _, width := range widths[1:] {
		room -= width + columnGap
	}
	if !p.wide {
		widths[0] = min(widths[0], room)
	}
	for _, rows := range tables {
		p.Printf("")
		t := cli.NewTable(p.Out)
		for _, row := range rows {
			cells := []any{fmt.Sprintf("%-*s", widths[0], shorten(row[0], widths[0]))}
			for i, cell := range row[1:] {
				cells = append(cells, fmt.Sprintf("%*s", widths[i+1], cell))
			}
			t.Row(cells...)
		}
		if err := t.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// groupRows ends with the sum of the groups that it leaves out.
func (p printer) groupRows(title string, groups []findings.Group) [][]string {
	rows := [][]string{{title, "RUNS", "DEPENDENTS", "SIZE", "OLDEST", "NEVER DELETED", "DUE NOW"}}
	row := func(name string, t findings.Tally) {
		rows = append(rows, []string{
			name, findings.Number(t.Runs), findings.Number(t.Dependents), findings.Size(t.Bytes), p.age(t.Oldest),
			findings.Number(t.NeverDeleted.Runs), findings.Number(t.Removable.Runs),
		})
	}
	shown := p.shown(len(groups))
	for _, g := range groups[:shown] {
		if g.Namespace != "" && p.Namespace == "" {
			g.Name = g.Namespace + ": " + g.Name
		}
		row(g.Name, g.Tally)
	}
	var rest findings.Tally
	for _, g := range groups[shown:] {
		addTo(&rest, g.Tally)
	}
	if rest.Runs > 0 {
		row(moreRows(len(groups)-shown), rest)
	}
	return rows
}

func columnWidths(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	return widths
}

// shorten keeps both ends of a name, since either may tell it from the others.
func shorten(name string, width int) string {
	runes := []rune(name)
	if len(runes) <= width {
		return name
	}
	head := (width - len("...")) / 2
	return string(runes[:head]) + "..." + string(runes[len(runes)-(width-len("...")-head):])
}

func (p printer) age(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return duration.HumanDuration(max(0, p.At.Sub(since)))
}
