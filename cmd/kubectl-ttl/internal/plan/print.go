package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

func (p report) total() *summaryRow {
	total := &summaryRow{Namespace: "(total)"}
	for _, row := range p.Summary {
		total.Now, total.WithinHour, total.WithinDay = total.Now+row.Now, total.WithinHour+row.WithinHour, total.WithinDay+row.WithinDay
		total.WithinWeek, total.Later, total.Kept = total.WithinWeek+row.WithinWeek, total.Later+row.Later, total.Kept+row.Kept
		total.InGrace, total.WithOwner = total.InGrace+row.InGrace, total.WithOwner+row.WithOwner
	}
	return total
}

// screen is where plan and approve print for people.
type screen struct {
	*cli.Streams
	names     *view.Names
	namespace string // It is the value of -n.
	wide      bool
}

func newScreen(ctx context.Context, streams *cli.Streams, conn *cluster.Connection, judge *verdict.Judge, format cli.Format) screen {
	return screen{streams, view.NamesIn(ctx, conn, judge.KnownKinds()), conn.NamespaceFlag(), format == "wide"}
}

func (o *planOptions) print(s screen, result report, predictions []prediction, approve string) error {
	tried, today := strings.Join(o.files, ", "), "what is applied now"
	if o.conn.ConfigFile != "" {
		tried = strings.TrimSuffix(fmt.Sprintf("%s (hash %s) with %s", o.conn.ConfigFile, result.Hash, tried), " with ")
		today = "the installed config"
	}
	if much := howMuch(predictions, result.VolumeClaims); much != "" {
		s.Paragraphf(cli.Strong, "%s would delete %s: %s.%s", tried, much, when(predictions, o.conn.Now), result.blindSpot())
	} else if len(result.unseen) > 0 {
		s.Paragraphf(cli.Strong, "%s would delete nothing that you can see.%s", tried, result.blindSpot())
	} else {
		s.Paragraphf(cli.Strong, "%s would delete nothing that has finished so far.", tried)
	}
	err := s.printSummary(result)
	if result.total().InGrace > 0 {
		s.Printf("")
		s.Paragraphf(cli.Grace, "To let what would wait in grace go at once, %s.", approve)
	}
	return errors.Join(err, s.printChanges(result, today), s.printCautions(result.cautions))
}

// howToApprove says what would let go all that the plan keeps in grace.
func (o *planOptions) howToApprove(eval *snapshot.Evaluator, subjects []*snapshot.Subject) string {
	waitsForNamespace := func(one *snapshot.Subject) bool {
		v := eval.Verdict(one)
		return v.Grace && !v.Unapproved.Namespace.IsZero()
	}
	switch hash := eval.Judge.Hash(); {
	case o.conn.ConfigFile == "":
		return "run `kubectl ttl approve -n NAMESPACE` once it is applied"
	case eval.Judge.Grace.Approval() == hash && !slices.ContainsFunc(subjects, waitsForNamespace):
		return fmt.Sprintf("ship `approved: %s` with this config", hash)
	}
	return "run `kubectl ttl approve -A` once it is applied"
}

// printSummary leaves out a NOW of 0 beside what waits in grace, where it would suggest that nothing is overdue.
func (s screen) printSummary(result report) error {
	if len(result.Summary) == 0 {
		return nil
	}
	total := result.total()
	layout := cli.Layout{Whole: s.wide, Columns: []cli.Column{
		{Heading: "NAMESPACE"}, {Heading: "KIND"}, {Heading: "NOW", Omitted: total.Now == 0 && total.InGrace > 0},
		{Heading: "IN GRACE", Omitted: total.InGrace == 0}, {Heading: "WITHIN 1H", Spare: 3}, {Heading: "WITHIN 1D", Spare: 2},
		{Heading: "WITHIN 7D"}, {Heading: "LATER"}, {Heading: "KEPT"}, {Heading: "WITH OWNER", Omitted: total.WithOwner == 0, Spare: 1},
	}}
	s.Printf("")
	return layout.Print(s.Out, cli.Rows(append(result.Summary, total), func(r *summaryRow) []any {
		return []any{
			r.Namespace, s.names.Kind(r.Resource), view.Tally(cli.Due, r.Now), view.Tally(cli.Grace, r.InGrace),
			r.WithinHour, r.WithinDay, r.WithinWeek, r.Later, view.Tally(cli.Kept, r.Kept), r.WithOwner,
		}
	}))
}

func (s screen) printChanges(result report, today string) error {
	if result.Changes == nil && (!s.wide || len(result.Deletions) == 0) {
		return nil
	}
	s.Printf("")
	switch {
	case result.Changes == nil:
		return s.printEachChange(result.Deletions)
	case len(result.Changes) == 0:
		s.Printf("Nothing changes against %s.", today)
		return nil
	}
	s.Printf("Changes against %s:", today)
	if s.wide {
		return s.printEachChange(result.Changes)
	}
	return s.printChangeCounts(result.Changes)
}

func (s screen) printEachChange(changes []change) error {
	t := cli.NewTable(s.Out)
	t.Row("NAMESPACE", "KIND", "NAME", "CHANGE", "EXPIRES NOW", "WOULD EXPIRE")
	for _, one := range changes {
		after := one.After
		if one.WithOwner && after != "" {
			after += ", with its owner"
		}
		if one.Grace {
			after += ", after grace"
		}
		t.Row(one.Namespace, one.Resource, one.Name, one.Change, one.Before, after)
	}
	return t.Flush()
}

func (s screen) printChangeCounts(changes []change) error {
	var rows [][]any
	counts := map[string]int{}
	for i, one := range changes { // The changes are sorted, so those of one namespace and kind are adjacent.
		counts[one.Change]++
		if rest := changes[i+1:]; len(rest) == 0 || rest[0].Namespace != one.Namespace || rest[0].Resource != one.Resource {
			rows = append(rows,
				[]any{one.Namespace, s.names.Kind(one.Resource), counts[newlyDeleted], counts[sooner], counts[later], counts[newlyKept]})
			clear(counts)
		}
	}
	return cli.Layout{Columns: []cli.Column{
		{Heading: "NAMESPACE"}, {Heading: "KIND"},
		{Heading: "NEWLY DELETED"}, {Heading: "SOONER"}, {Heading: "LATER"}, {Heading: "NEWLY KEPT"},
	}}.Print(s.Out, slices.Values(rows))
}
