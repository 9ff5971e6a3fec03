package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/ttlgc/ttlgc/gc/verdict"
)

type summaryRow struct {
	Namespace string                 `json:"namespace"`
	Resource  string                 `json:"resource"`
	States    map[verdict.State]int  `json:"states"`
	Reasons   map[verdict.Reason]int `json:"reasons"`
}

// summarize expects sorted subjects.
func summarize(j *judge, subjects []*subject) []*summaryRow {
	rows := []*summaryRow{}
	var row *summaryRow
	for _, one := range subjects {
		namespace, resource := one.record.Namespace(), one.record.Resource()
		if row == nil || row.Namespace != namespace || row.Resource != resource {
			row = &summaryRow{namespace, resource, map[verdict.State]int{}, map[verdict.Reason]int{}}
			rows = append(rows, row)
		}
		v := j.verdict(one)
		row.States[v.State]++
		if v.Reason != "" {
			row.Reasons[v.Reason]++
		}
	}
	return rows
}

func (c *listCommand) printSummary(out io.Writer, rows []*summaryRow) error {
	t := newTable(out)
	if !c.noHeaders {
		t.row("NAMESPACE", "KIND", "UNFINISHED", "SCHEDULED", "DUE", "TERMINATING", "KEPT", "WHY KEPT")
	}
	for _, row := range rows {
		var why []string
		for _, reason := range verdict.Reasons() {
			if n := row.Reasons[reason]; n > 0 {
				why = append(why, fmt.Sprintf("%s=%d", reason, n))
			}
		}
		t.row(row.Namespace, row.Resource, row.States[verdict.Unfinished], row.States[verdict.Scheduled], row.States[verdict.Due],
			row.States[verdict.Terminating], row.States[verdict.Kept], strings.Join(why, ","))
	}
	return t.Flush()
}
