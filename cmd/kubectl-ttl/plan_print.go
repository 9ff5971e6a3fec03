package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// shownUnlessWide bounds a table of names.
const shownUnlessWide = 20

func (p plan) total() *planRow {
	total := &planRow{Namespace: "(total)"}
	for _, row := range p.Summary {
		total.Now, total.WithinHour, total.WithinDay = total.Now+row.Now, total.WithinHour+row.WithinHour, total.WithinDay+row.WithinDay
		total.WithinWeek, total.Later, total.Kept = total.WithinWeek+row.WithinWeek, total.Later+row.Later, total.Kept+row.Kept
		total.InGrace, total.WithOwner = total.InGrace+row.InGrace, total.WithOwner+row.WithOwner
	}
	return total
}

func (c *planCommand) print(result plan, approve string) error {
	t := newTable(c.out)
	tried := strings.Join(c.files, ", ")
	if c.configFile != "" {
		tried = strings.TrimSuffix(fmt.Sprintf("%s (hash %s) with %s", c.configFile, result.Hash, tried), " with ")
	}
	c.printf("%s would delete:", tried)
	c.printSummary(t, result)
	err := errors.Join(t.Flush(), c.printVolumeClaims(result.VolumeClaims, c.format == "wide"))
	if total := result.total(); total.InGrace > 0 {
		c.printf("")
		c.printf("%s would be overdue and kept in grace. To let them go at once, %s.", count(total.InGrace, "object"), approve)
	}
	if len(result.UnusedRules) > 0 {
		c.printf("")
		c.printf("Rules that match nothing: %s", strings.Join(result.UnusedRules, ", "))
	}
	c.printChanges(t, result)
	err = errors.Join(err, t.Flush())
	c.printExceptions(t, result.Exceptions)
	return errors.Join(err, t.Flush())
}

// howToApprove says what would let go all that the plan keeps in grace.
func (c *planCommand) howToApprove(j *judge, subjects []*subject) string {
	waitsForNamespace := func(one *subject) bool {
		v := j.verdict(one)
		return v.Grace && !v.Unapproved.Namespace.IsZero()
	}
	switch hash := j.config.Hash(); {
	case c.configFile == "":
		return "run `kubectl ttl approve -n NAMESPACE` once it is applied"
	case j.config.Grace.Approval() == hash && !slices.ContainsFunc(subjects, waitsForNamespace):
		return fmt.Sprintf("ship `approved: %s` with this config", hash)
	}
	return "run `kubectl ttl approve -A` once it is applied"
}

// printSummary has the last two columns only if there is something in them.
func (c *planCommand) printSummary(t table, result plan) {
	total := result.total()
	row := func(cells ...any) {
		if total.InGrace+total.WithOwner == 0 {
			cells = cells[:len(cells)-2]
		}
		t.row(cells...)
	}
	row("NAMESPACE", "KIND", "NOW", "WITHIN 1H", "WITHIN 1D", "WITHIN 7D", "LATER", "KEPT", "IN GRACE", "WITH OWNER")
	for _, r := range append(result.Summary, total) {
		row(r.Namespace, r.Resource, r.Now, r.WithinHour, r.WithinDay, r.WithinWeek, r.Later, r.Kept, r.InGrace, r.WithOwner)
	}
}

func (c *planCommand) printChanges(t table, result plan) {
	today := "the installed config"
	if c.configFile == "" {
		today = "what is applied now"
	}
	switch {
	case result.Changes == nil && (c.format != "wide" || len(result.Deletions) == 0):
	case result.Changes == nil:
		c.printf("")
		printEachChange(t, result.Deletions)
	case len(result.Changes) == 0:
		c.printf("")
		c.printf("Nothing changes against %s.", today)
	default:
		c.printf("")
		c.printf("Changes against %s:", today)
		if c.format == "wide" {
			printEachChange(t, result.Changes)
		} else {
			printChangeCounts(t, result.Changes)
		}
	}
}

func printEachChange(t table, changes []change) {
	t.row("NAMESPACE", "KIND", "NAME", "CHANGE", "EXPIRES NOW", "WOULD EXPIRE")
	for _, one := range changes {
		after := one.After
		if one.WithOwner && after != "" {
			after += ", with its owner"
		}
		if one.Grace {
			after += ", after grace"
		}
		t.row(one.Namespace, one.Resource, one.Name, one.Change, one.Before, after)
	}
}

func printChangeCounts(t table, changes []change) {
	t.row("NAMESPACE", "KIND", "NEWLY DELETED", "SOONER", "LATER", "NEWLY KEPT")
	counts := map[string]int{}
	for i, one := range changes { // sorted, so each namespace and kind is one run
		counts[one.Change]++
		if rest := changes[i+1:]; len(rest) == 0 || rest[0].Namespace != one.Namespace || rest[0].Resource != one.Resource {
			t.row(one.Namespace, one.Resource, counts[newlyDeleted], counts[sooner], counts[later], counts[newlyKept])
			clear(counts)
		}
	}
}

func (c *planCommand) printExceptions(t table, exceptions []exception) {
	if len(exceptions) == 0 {
		return
	}
	c.printf("")
	c.printf("Another cleaner was told to keep %s that this would delete. Hold what should stay:", count(len(exceptions), "object"))
	t.row("NAMESPACE", "KIND", "NAME", "SETTING")
	for i, one := range exceptions {
		if i == shownUnlessWide && c.format != "wide" {
			t.row("...", "", "", "-o wide shows all")
			break
		}
		t.row(one.Namespace, one.Resource, one.Name, one.Setting)
	}
}
