package inspect

import (
	"fmt"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

type summaryRow struct {
	Namespace string                 `json:"namespace"`
	Resource  string                 `json:"resource"`
	States    map[verdict.State]int  `json:"states"`
	Reasons   map[verdict.Reason]int `json:"reasons"`
}

// summarize expects sorted subjects.
func summarize(eval *snapshot.Evaluator, subjects []*snapshot.Subject) []*summaryRow {
	rows := []*summaryRow{}
	var row *summaryRow
	for _, one := range subjects {
		namespace, resource := one.Object.Namespace(), one.Object.Resource()
		if row == nil || row.Namespace != namespace || row.Resource != resource {
			row = &summaryRow{namespace, resource, map[verdict.State]int{}, map[verdict.Reason]int{}}
			rows = append(rows, row)
		}
		v := eval.Verdict(one)
		row.States[v.State]++
		if v.Reason != "" {
			row.Reasons[v.Reason]++
		}
	}
	return rows
}

func totalOf(rows []*summaryRow) *summaryRow {
	total := &summaryRow{"(total)", "", map[verdict.State]int{}, map[verdict.Reason]int{}}
	for _, row := range rows {
		for state, n := range row.States {
			total.States[state] += n
		}
		for reason, n := range row.Reasons {
			total.Reasons[reason] += n
		}
	}
	return total
}

func (o *listOptions) printSummary(names *view.Names, rows []*summaryRow) error {
	total := totalOf(rows)
	if !o.noHeaders {
		rows = append(rows, total)
	}
	columns := []cli.Column{{Heading: "NAMESPACE"}, {Heading: "KIND"}}
	for _, state := range []verdict.State{verdict.Unfinished, verdict.Scheduled, verdict.Due, verdict.Terminating, verdict.Kept} {
		column := cli.Column{Heading: strings.ToUpper(string(state))}
		if total.States[state] == 0 {
			column.Spare = 1
		}
		columns = append(columns, column)
	}
	columns = append(columns, cli.Column{Heading: "WHY KEPT", Wraps: true})
	layout := cli.Layout{Columns: columns, Whole: o.format == "wide" || o.noHeaders, NoHeaders: o.noHeaders}
	return layout.Print(o.streams.Out, cli.Rows(rows, func(row *summaryRow) []any {
		var why reasonCounts
		for _, reason := range verdict.Reasons() {
			if n := row.Reasons[reason]; n > 0 {
				why = append(why, fmt.Sprintf("%s=%d", reason, n))
			}
		}
		return []any{
			row.Namespace, names.Kind(row.Resource), row.States[verdict.Unfinished], row.States[verdict.Scheduled],
			view.Tally(cli.Due, row.States[verdict.Due]), view.Tally(cli.Due, row.States[verdict.Terminating]),
			view.Tally(cli.Kept, row.States[verdict.Kept]), why,
		}
	}))
}

// reasonCounts is one word in a table that fits, and several in a tight one, so that it can wrap.
type reasonCounts []string

func (r reasonCounts) String() string { return strings.Join(r, ",") }

func (r reasonCounts) Abbreviated() string { return strings.Join(r, " ") }
