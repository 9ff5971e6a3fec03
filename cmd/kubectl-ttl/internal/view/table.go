package view

import (
	"io"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
)

// TableLayout chooses the parts of a table of verdicts.
type TableLayout struct {
	Wide       bool
	Namespaces bool
	NoHeaders  bool
}

// Print writes one row for each subject.
func (layout TableLayout) Print(out io.Writer, eval *snapshot.Evaluator, subjects []*snapshot.Subject) error {
	t := cli.NewTable(out)
	row := func(cells ...any) {
		if !layout.Wide {
			cells = cells[:len(cells)-2]
		}
		if !layout.Namespaces {
			cells = cells[1:]
		}
		t.Row(cells...)
	}
	if !layout.NoHeaders {
		row("NAMESPACE", "NAME", "OUTCOME", "FINISHED", "TTL", "SOURCE", "STATE", "EXPIRES", "EXPIRES AT", "WHY")
	}
	for _, one := range subjects {
		v := eval.Verdict(one)
		ttl, source, state, why := "", string(v.Source), string(v.State), ""
		if v.HasTTL {
			ttl = v.TTL.String()
		}
		if v.Rule != "" {
			source += ":" + v.Rule
		}
		if v.Run != nil {
			source += ":podTTL"
		}
		if v.Capped {
			source += ":maxTTL"
		}
		if v.Surplus {
			source += ":keepAtMost"
		}
		if v.Reason != "" {
			state += ":" + string(v.Reason)
		}
		if v.Grace {
			state += ":grace"
		}
		if layout.Wide {
			why = eval.Summary(one)
		}
		row(one.Object.Namespace(), one, v.Outcome, cli.Relative(v.FinishedAt, eval.Now), ttl, source, state,
			cli.Relative(v.ExpiresAt, eval.Now), cli.Timestamp(v.ExpiresAt), why)
	}
	return t.Flush()
}

// ShownUnlessWide bounds a table of names.
const ShownUnlessWide = 20
