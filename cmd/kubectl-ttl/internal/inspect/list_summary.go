package inspect

import (
	"fmt"
	"io"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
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

func (o *listOptions) printSummary(out io.Writer, rows []*summaryRow) error {
	t := cli.NewTable(out)
	if !o.noHeaders {
		t.Row("NAMESPACE", "KIND", "UNFINISHED", "SCHEDULED", "DUE", "TERMINATING", "KEPT", "WHY KEPT")
	}
	for _, row := range rows {
		var why []string
		for _, reason := range verdict.Reasons() {
			if n := row.Reasons[reason]; n > 0 {
				why = append(why, fmt.Sprintf("%s=%d", reason, n))
			}
		}
		t.Row(row.Namespace, row.Resource, row.States[verdict.Unfinished], row.States[verdict.Scheduled], row.States[verdict.Due],
			row.States[verdict.Terminating], row.States[verdict.Kept], strings.Join(why, ","))
	}
	return t.Flush()
}
