package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	oldSign, currentSign = "(-)", "(+)"

	// These bound a list within a line, the lines of one side of a change, the changes of one sort in how the runs went,
	// and the characters of a line.
	mostListed   = 6
	mostLines    = 20
	mostOutcomes = 15
	longestLine  = 200
)

func (p pair) print(ctx context.Context, streams *cli.Streams) error {
	names := namesOf(p.old, p.current)
	old, err := readSide(ctx, p.source, p.old, names)
	if err != nil {
		return err
	}
	current, err := readSide(ctx, p.source, p.current, names)
	if err != nil {
		return err
	}
	streams.Printf("%s:", p.heading)
	table := cli.NewTable(streams.Out)
	for i, run := range []*record.Run{p.old, p.current} {
		took := records.Took(run)
		if took != "" {
			took = "took " + took
		}
		table.Row(fmt.Sprintf("  %c %s@%.*s", "-+"[i], records.Name(run), records.ShortUID, run.UID), run.Outcome,
			cli.Date(run.FinishedAt), took)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	compare(old, current).print(streams)
	return nil
}

func (c *comparison) print(streams *cli.Streams) {
	limits := c.limits()
	streams.Printf("")
	switch changed := slices.Concat(c.digests.all, c.spec.all); {
	case len(changed) > 0:
		streams.Printf("What ran:")
		printChanges(streams, changed)
	case len(limits) > 0:
		streams.Printf("What ran is the same as far as it could be compared, which is not all of it.")
	default:
		streams.Printf("Both ran the same spec, with the same digests.")
	}
	if len(c.ends.all)+len(c.counts.all)+len(c.times.all)+len(c.node.all) > 0 {
		streams.Printf("")
		streams.Printf("How it went:")
	}
	for _, sort := range [][]*change{c.ends.all, c.counts.all, c.times.all, c.node.all} {
		printChanges(streams, sort[:min(len(sort), mostOutcomes)])
		if len(sort) > mostOutcomes {
			streams.Printf("  and %d more of that sort", len(sort)-mostOutcomes)
		}
	}
	if len(limits) > 0 {
		streams.Printf("")
		streams.Printf("Not compared:")
	}
	for _, limit := range limits {
		streams.Printf("  %s", limit)
	}
}

func (c *comparison) limits() (lines []string) {
	if len(c.masked) > 0 {
		distinct := slices.Compact(slices.Sorted(slices.Values(c.masked)))
		lines = append(lines, cli.Count(len(c.masked), "masked value")+": "+listOf(distinct))
	}
	lines = append(lines, c.lacking...)
	for _, gap := range c.old.run.Gaps {
		if slices.Contains(c.current.run.Gaps, gap) {
			lines = append(lines, "for both, "+gap)
		} else {
			lines = append(lines, "for "+oldSign+", "+gap)
		}
	}
	for _, gap := range c.current.run.Gaps {
		if !slices.Contains(c.old.run.Gaps, gap) {
			lines = append(lines, "for "+currentSign+", "+gap)
		}
	}
	return lines
}

func listOf(items []string) string {
	shown := slices.Clone(items[:min(len(items), mostListed)])
	for i := range shown {
		shown[i] = cmp.Or(shown[i], "no named role")
	}
	if len(items) > mostListed {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(items)-mostListed)
	}
	return strings.Join(shown, ", ")
}

func printChanges(streams *cli.Streams, all []*change) {
	for _, c := range all {
		streams.Printf("  %s", strings.TrimPrefix(listOf(c.roles)+": "+c.title, ": "))
		old, current := c.old, c.current
		if len(old) == 1 && len(current) == 1 {
			old, current = changedLines(old[0], current[0])
		} else {
			old, current = linesOf(old), linesOf(current)
		}
		printSide(streams, "-", old, current)
		printSide(streams, "+", current, old)
	}
}

func linesOf(values []string) []string {
	if len(values) == 0 {
		return []string{"(none)"}
	}
	return strings.Split(strings.Join(values, "\n"), "\n")
}

// changedLines leaves out the lines of a script that both texts have, unless only their order has changed.
func changedLines(oldText, currentText string) (old, current []string) {
	old, current = strings.Split(oldText, "\n"), strings.Split(currentText, "\n")
	for len(old) > 0 && len(current) > 0 && old[0] == current[0] {
		old, current = old[1:], current[1:]
	}
	for len(old) > 0 && len(current) > 0 && old[len(old)-1] == current[len(current)-1] {
		old, current = old[:len(old)-1], current[:len(current)-1]
	}
	removed, keptOld := without(old, current)
	added, keptCurrent := without(current, old)
	if slices.Equal(keptOld, keptCurrent) {
		return removed, added
	}
	return old, current
}

func without(lines, others []string) (only, shared []string) {
	left := map[string]int{}
	for _, line := range others {
		left[line]++
	}
	for _, line := range lines {
		if left[line]--; left[line] < 0 {
			only = append(only, line)
		} else {
			shared = append(shared, line)
		}
	}
	return only, shared
}

func printSide(streams *cli.Streams, sign string, lines, others []string) {
	for i, line := range lines[:min(len(lines), mostLines)] {
		other := ""
		if i < len(others) {
			other = others[i]
		}
		streams.Printf("    %s %s", sign, cmp.Or(excerpt(line, other), `""`))
	}
	if len(lines) > mostLines {
		streams.Printf("    %s and %d more", sign, len(lines)-mostLines)
	}
}

// excerpt shortens a long line to the part where it starts to differ from the other.
func excerpt(line, other string) string {
	characters, others := []rune(strings.ReplaceAll(line, "\t", "    ")), []rune(strings.ReplaceAll(other, "\t", "    "))
	if max(len(characters), len(others)) <= longestLine {
		return string(characters)
	}
	same := 0
	for same < min(len(characters), len(others)) && characters[same] == others[same] {
		same++
	}
	from := max(0, same-longestLine/4)
	to := min(len(characters), from+longestLine)
	text := string(characters[from:to])
	if from > 0 {
		text = "[...] " + text
	}
	if to < len(characters) {
		text += " [...]"
	}
	return text
}
