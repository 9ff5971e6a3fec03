package view

import (
	"io"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// ShownUnlessWide bounds a table of names.
const ShownUnlessWide = 20

// TableLayout chooses the parts of a table of verdicts.
type TableLayout struct {
	Wide       bool
	Namespaces bool
	// NoHeaders is for scripts, so the columns then do not depend on what is in them.
	NoHeaders bool
	// NoFate leaves out the state and the expiry, where the command is about to change them.
	NoFate bool
	Names  *Names
}

// Print writes one row for each subject.
func (layout TableLayout) Print(out io.Writer, eval *snapshot.Evaluator, subjects []*snapshot.Subject) error {
	children := eval.CountChildren(subjects)
	table := cli.Layout{Whole: layout.Wide || layout.NoHeaders, NoHeaders: layout.NoHeaders, Columns: []cli.Column{
		{Heading: "NAMESPACE", Omitted: !layout.Namespaces}, {Heading: "NAME"}, {Heading: "OUTCOME"},
		{Heading: "FINISHED", Spare: 2}, {Heading: "TTL", Spare: 1}, {Heading: "SOURCE", Spare: 3},
		{Heading: "STATE", Omitted: layout.NoFate}, {Heading: "EXPIRES", Omitted: layout.NoFate},
		{Heading: "OWNS", Omitted: len(children) == 0 || layout.NoHeaders},
		{Heading: "EXPIRES AT", Omitted: !layout.Wide}, {Heading: "WHY", Omitted: !layout.Wide},
	}}
	return table.Print(out, cli.Rows(subjects, func(one *snapshot.Subject) []any {
		v := eval.Verdict(one)
		var ttl, count, expiresAt, why any = "", "", "", ""
		source := Source(v)
		if eval.GoesWithOwner(one, v) {
			source = "owner"
		} else if v.HasTTL {
			ttl = v.TTL
		}
		if children[one] > 0 {
			count = children[one]
		}
		if layout.Wide {
			expiresAt, why = cli.Timestamp(expiry(v)), eval.Summary(one)
		}
		return []any{
			one.Object.Namespace(), layout.Names.Object(one.Object.Resource(), one.String()), v.Outcome,
			cli.Relative(v.FinishedAt, eval.Now), ttl, source,
			Tone(v).Cell(state(v)), cli.Relative(expiry(v), eval.Now), count, expiresAt, why,
		}
	}))
}

// Source says in one word where a verdict's TTL comes from, as in "rule:ci:maxTTL".
func Source(v verdict.Verdict) string {
	source := string(v.Source)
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
	return source
}

func state(v verdict.Verdict) string {
	text := string(v.State)
	if v.Reason != "" {
		text += ":" + string(v.Reason)
	}
	if v.Grace {
		text += ":grace"
	}
	return text
}

// Tone is the colour of a verdict.
func Tone(v verdict.Verdict) cli.Tone {
	switch {
	case v.Reason == verdict.ReasonError, v.Reason == verdict.ReasonInvalidTTL, v.Reason == verdict.ReasonMisspeltKey:
		return cli.Bad
	case v.Grace:
		return cli.Grace
	case v.State == verdict.Due, v.State == verdict.Terminating:
		return cli.Due
	case v.State == verdict.Kept && v.Reason != verdict.ReasonChild:
		return cli.Kept
	}
	return cli.Plain
}

// Tally is the cell for a count, which has the tone unless it is 0.
func Tally(tone cli.Tone, n int) cli.Toned {
	if n == 0 {
		tone = cli.Plain
	}
	return tone.Cell(n)
}

// PrintFirst prints a table of all the rows if wide. Otherwise it fits the first few to the screen, and says how many more there are.
func PrintFirst[T any](streams *cli.Streams, wide bool, columns []cli.Column, all []T, cells func(T) []any) error {
	shown := all
	if !wide {
		shown = all[:min(len(all), ShownUnlessWide)]
	}
	err := cli.Layout{Columns: columns, Whole: wide}.Print(streams.Out, cli.Rows(shown, cells))
	if more := len(all) - len(shown); more > 0 {
		streams.Printf("... and %d more; -o wide shows all.", more)
	}
	return err
}
