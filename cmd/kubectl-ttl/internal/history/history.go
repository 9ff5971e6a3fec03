package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

type historyOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	format cli.Format
	limit  int
}

func newHistoryCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &historyOptions{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "history [KIND[/NAME]]",
		Short: "List the records of finished jobs, deleted or not, the newest first",
		Long: "List the records of finished jobs, deleted or not, the newest first.\n" +
			"KIND/NAME is a run, its scheduler, or one of its descendants. A name that ends in * stands for all that start so.",
		Example: `  # What ran in this namespace?
  kubectl ttl history

  # A CronJob's runs of one day
  kubectl ttl history cronjob/nightly --since 'last tuesday' --before wednesday

  # The run that a Pod was of
  kubectl ttl history pod/nightly-29871360-x7k2p

  # One team's failures of the last day, everywhere
  kubectl ttl history -A -l team=data --since 24h --outcome failed

  # Every run whose name starts so, straight from the store
  kubectl ttl history 'job/load-*' --archive s3://bucket/prefix`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	o.archive.AddAllNamespaces(cmd)
	o.format.AddFlag(cmd, "wide", "json", "yaml")
	cmd.Flags().IntVar(&o.limit, "limit", 50, "Show at most this `number` of records, or with 0 all")
	return cmd
}

func (o *historyOptions) run(ctx context.Context, args []string) error {
	if o.limit < 0 {
		return errors.New("--limit cannot be negative")
	}
	search, err := o.archive.Search(ctx, args)
	if err != nil {
		return err
	}
	asked := search.String()
	runs, more, err := search.List(ctx, o.limit)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if run.Error != "" {
			o.streams.Warnf("%s", run.Error)
		}
	}
	switch {
	case o.format.Structured():
		err = o.format.Write(o.streams.Out, map[string][]record.Run{"items": append([]record.Run{}, runs...)})
	case len(runs) == 0:
		fmt.Fprintln(o.streams.ErrOut, escape.Line("No records found for "+asked+search.Caveat()+"."))
	default:
		err = o.printTable(runs)
	}
	if more {
		fmt.Fprintf(o.streams.ErrOut, "These are the newest %d; --limit shows more.\n", len(runs))
	}
	return err
}

// column is one of the table's. It is left out unless it is shown.
type column struct {
	heading string
	shown   bool
	cell    func(*record.Run) string
}

func (o *historyOptions) printTable(runs []record.Run) error {
	wide, uidLength := o.format == "wide", records.ShortUID
	if wide {
		uidLength = 100
	}
	scheduled := slices.ContainsFunc(runs, func(run record.Run) bool { return run.Scheduler != nil })
	columns := slices.DeleteFunc([]column{
		{"NAMESPACE", o.archive.Selection.AllNamespaces, func(run *record.Run) string { return run.Namespace }},
		{"NAME", true, records.Name},
		{"OUTCOME", true, func(run *record.Run) string { return run.Outcome }},
		{"FINISHED", true, func(run *record.Run) string { return cli.ShortDate(run.FinishedAt) }},
		{"TOOK", true, records.Took},
		{"CAUSE", true, archive.DescribeCause},
		{"SCHEDULER", scheduled || wide, records.SchedulerName},
		{"LOGS", true, (*record.Run).DescribeLogs},
		{"DELETED", true, func(run *record.Run) string { return cli.Relative(deletionOf(run).At, o.conn.Now) }},
		{"UID", true, func(run *record.Run) string { return fmt.Sprintf("%.*s", uidLength, run.UID) }},
		{"FINISHED AT", wide, func(run *record.Run) string { return cli.Timestamp(run.FinishedAt) }},
		{"DELETED BY", wide, func(run *record.Run) string {
			return strings.Trim(deletionOf(run).Source+":"+deletionOf(run).Rule, ":")
		}},
		{"MESSAGE", wide, func(run *record.Run) string { return fmt.Sprintf("%.100s", run.Message) }},
	}, func(c column) bool { return !c.shown })
	t, cells := cli.NewTable(o.streams.Out), make([]any, len(columns))
	for i, c := range columns {
		cells[i] = c.heading
	}
	t.Row(cells...)
	for _, run := range runs {
		for i, c := range columns {
			cells[i] = c.cell(&run)
		}
		t.Row(cells...)
	}
	return t.Flush()
}

func deletionOf(run *record.Run) record.Deletion {
	return ptr.Deref(run.Deletion, record.Deletion{})
}
