package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

type historyCommand struct {
	*invocation
	format         outputFormat
	since, outcome string
	limit          int
}

func newHistoryCommand(s *invocation) *cobra.Command {
	c := &historyCommand{invocation: s}
	cmd := &cobra.Command{
		Use:   "history [KIND[/NAME]]",
		Short: "List the records of finished jobs, deleted or not, the newest first",
		Example: `  # What ran in this namespace?
  kubectl ttl history

  # The failures of the last day, everywhere
  kubectl ttl history -A --since 24h --outcome failed

  # Every run of one name, straight from the store
  kubectl ttl history job/nightly --archive s3://bucket/prefix`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	s.addArchiveFlags(cmd)
	c.format.addFlag(cmd, "wide", "json", "yaml")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	cmd.Flags().StringVar(&c.since, "since", "", "Only what finished within this `duration`, such as 24h, or since this date or time")
	cmd.Flags().StringVar(&c.outcome, "outcome", "", "Only this `outcome`: "+strings.Join(asStrings(kinds.Outcomes()), ", "))
	cmd.Flags().IntVar(&c.limit, "limit", 50, "Show at most this `number` of records, or with 0 all")
	return cmd
}

func (c *historyCommand) run(ctx context.Context, args []string) error {
	const all = 1 << 30
	var flagged archive.Filter
	if err := c.readFlags(&flagged); err != nil {
		return err
	}
	source, config, err := c.records(ctx)
	if err != nil {
		return err
	}
	filter, err := c.recordFilter(config, args)
	if err != nil {
		return err
	}
	filter.Since, filter.Outcome = flagged.Since, flagged.Outcome
	if c.limit == 0 {
		c.limit = all
	}
	runs, more, err := source.find(ctx, c.recordNamespace(config, filter.Resource), filter, c.limit)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if run.Error != "" {
			c.warnf("%s", run.Error)
		}
	}
	switch {
	case c.format.structured():
		err = c.format.write(c.out, map[string][]archive.Run{"items": append([]archive.Run{}, runs...)})
	case len(runs) == 0:
		fmt.Fprintln(c.errOut, "No records found.")
	default:
		err = c.printTable(runs)
	}
	if more {
		fmt.Fprintf(c.errOut, "These are the newest %d; --limit shows more.\n", len(runs))
	}
	return err
}

func (c *historyCommand) readFlags(filter *archive.Filter) (err error) {
	if c.limit < 0 {
		return errors.New("--limit cannot be negative")
	}
	if filter.Outcome = strings.ToLower(c.outcome); c.outcome != "" {
		if err := oneOf("--outcome", asStrings(kinds.Outcomes()), filter.Outcome); err != nil {
			return err
		}
	}
	if c.since == "" {
		return nil
	}
	if within, err := ttl.ParseDuration(c.since); err == nil {
		filter.Since = c.now.Add(-within)
	} else if filter.Since, err = parseMoment(c.since); err != nil {
		return fmt.Errorf("--since: %w, nor a duration such as 24h or 7d", err)
	}
	return nil
}

func (c *historyCommand) printTable(runs []archive.Run) error {
	t := newTable(c.out)
	row := func(cells ...any) {
		if c.format != "wide" {
			cells = cells[:len(cells)-3]
		}
		if !c.allNamespaces {
			cells = cells[1:]
		}
		t.row(cells...)
	}
	row("NAMESPACE", "NAME", "OUTCOME", "FINISHED", "TOOK", "CAUSE", "LOGS", "DELETED", "UID", "FINISHED AT", "DELETED BY", "MESSAGE")
	for _, run := range runs {
		took, deleted, deletedBy, uid := "", "", "", run.UID
		if !run.CreatedAt.IsZero() && !run.FinishedAt.Before(run.CreatedAt) {
			took = duration.HumanDuration(run.FinishedAt.Sub(run.CreatedAt))
		}
		if note := run.Deletion; note != nil {
			deleted, deletedBy = relative(note.At, c.now), strings.TrimSuffix(note.Source+":"+note.Rule, ":")
		}
		if c.format != "wide" {
			uid = fmt.Sprintf("%.8s", uid)
		}
		row(run.Namespace, recordName(&run), run.Outcome, relative(run.FinishedAt, c.now), took, run.DescribeCause(), run.DescribeLogs(),
			deleted, uid, timestamp(run.FinishedAt), deletedBy, fmt.Sprintf("%.100s", run.Message))
	}
	return t.Flush()
}

// recordName is the object's name as kubectl prints it.
func recordName(run *archive.Run) string {
	if run.Kind == "" {
		return run.Resource + "/" + run.Name
	}
	return strings.TrimSuffix(strings.ToLower(run.Kind)+"."+schema.ParseGroupResource(run.Resource).Group, ".") + "/" + run.Name
}
