package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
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

func (o *planOptions) print(result report, approve string) error {
	t := cli.NewTable(o.streams.Out)
	tried := strings.Join(o.files, ", ")
	if o.conn.ConfigFile != "" {
		tried = strings.TrimSuffix(fmt.Sprintf("%s (hash %s) with %s", o.conn.ConfigFile, result.Hash, tried), " with ")
	}
	o.streams.Printf("%s would delete:", tried)
	o.printSummary(t, result)
	err := errors.Join(t.Flush(), view.PrintVolumeClaims(o.streams, result.VolumeClaims, o.format == "wide"))
	if total := result.total(); total.InGrace > 0 {
		o.streams.Printf("")
		o.streams.Printf("%s would be overdue and kept in grace. To let them go at once, %s.", cli.Count(total.InGrace, "object"), approve)
	}
	if len(result.UnusedRules) > 0 {
		o.streams.Printf("")
		o.streams.Printf("Rules that match nothing: %s", strings.Join(result.UnusedRules, ", "))
	}
	o.printChanges(t, result)
	err = errors.Join(err, t.Flush())
	kept := slices.DeleteFunc(slices.Clone(result.Exceptions), func(one exception) bool { return !one.Kept })
	o.printExceptions(t, kept, view.KeptForOtherCleaners(len(kept), o.conn.NamespaceFlag()))
	err = errors.Join(err, t.Flush())
	lost := slices.DeleteFunc(slices.Clone(result.Exceptions), func(one exception) bool { return one.Kept })
	o.printExceptions(t, lost,
		fmt.Sprintf("Another cleaner was told to keep %s that this would delete. Hold what should stay:", cli.Count(len(lost), "object")))
	return errors.Join(err, t.Flush())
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

// printSummary has the last two columns only if there is something in them.
func (o *planOptions) printSummary(t cli.Table, result report) {
	total := result.total()
	row := func(cells ...any) {
		if total.InGrace+total.WithOwner == 0 {
			cells = cells[:len(cells)-2]
		}
		t.Row(cells...)
	}
	row("NAMESPACE", "KIND", "NOW", "WITHIN 1H", "WITHIN 1D", "WITHIN 7D", "LATER", "KEPT", "IN GRACE", "WITH OWNER")
	for _, r := range append(result.Summary, total) {
		row(r.Namespace, r.Resource, r.Now, r.WithinHour, r.WithinDay, r.WithinWeek, r.Later, r.Kept, r.InGrace, r.WithOwner)
	}
}

func (o *planOptions) printChanges(t cli.Table, result report) {
	today := "the installed config"
	if o.conn.ConfigFile == "" {
		today = "what is applied now"
	}
	switch {
	case result.Changes == nil && (o.format != "wide" || len(result.Deletions) == 0):
	case result.Changes == nil:
		o.streams.Printf("")
		printEachChange(t, result.Deletions)
	case len(result.Changes) == 0:
		o.streams.Printf("")
		o.streams.Printf("Nothing changes against %s.", today)
	default:
		o.streams.Printf("")
		o.streams.Printf("Changes against %s:", today)
		if o.format == "wide" {
			printEachChange(t, result.Changes)
		} else {
			printChangeCounts(t, result.Changes)
		}
	}
}

func printEachChange(t cli.Table, changes []change) {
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
}

func printChangeCounts(t cli.Table, changes []change) {
	t.Row("NAMESPACE", "KIND", "NEWLY DELETED", "SOONER", "LATER", "NEWLY KEPT")
	counts := map[string]int{}
	for i, one := range changes { // The changes are sorted, so those of one namespace and kind are adjacent.
		counts[one.Change]++
		if rest := changes[i+1:]; len(rest) == 0 || rest[0].Namespace != one.Namespace || rest[0].Resource != one.Resource {
			t.Row(one.Namespace, one.Resource, counts[newlyDeleted], counts[sooner], counts[later], counts[newlyKept])
			clear(counts)
		}
	}
}

func (o *planOptions) printExceptions(t cli.Table, exceptions []exception, heading string) {
	if len(exceptions) == 0 {
		return
	}
	o.streams.Printf("")
	o.streams.Printf("%s", heading)
	t.Row("NAMESPACE", "KIND", "NAME", "SETTING")
	for i, one := range exceptions {
		if i == view.ShownUnlessWide && o.format != "wide" {
			t.Row("...", "", "", "-o wide shows all")
			break
		}
		t.Row(one.Namespace, one.Resource, one.Name, one.Setting)
	}
}
