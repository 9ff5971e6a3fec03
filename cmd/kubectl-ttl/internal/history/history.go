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
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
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

func (o *historyOptions) printTable(runs []record.Run) error {
	wide, uidLength := o.format == "wide", records.ShortUID
	if wide {
		uidLength = 100
	}
	scheduled := slices.ContainsFunc(runs, func(run record.Run) bool { return run.Scheduler != nil })
	uid := cli.Column{Heading: "UID", Spare: 3}
	if namesRepeat(runs) {
		uid.Spare = 0
	}
	layout := cli.Layout{Whole: wide, Columns: []cli.Column{
		{Heading: "NAMESPACE", Omitted: !o.archive.Selection.AllNamespaces}, {Heading: "NAME"}, {Heading: "OUTCOME"}, {Heading: "FINISHED"},
		{Heading: "TOOK", Spare: 1}, {Heading: "SCHEDULER", Omitted: !scheduled && !wide, Spare: 5}, {Heading: "LOGS", Spare: 4},
		{Heading: "DELETED", Spare: 2}, uid, {Heading: "CAUSE", Wraps: true},
		{Heading: "FINISHED AT", Omitted: !wide}, {Heading: "DELETED BY", Omitted: !wide}, {Heading: "MESSAGE", Omitted: !wide},
	}}
	names := view.NamesOf(kinds.BuiltIn()) // An optional kind keeps its group, since a user's own kind would take its short name.
	return layout.Print(o.streams.Out, cli.Rows(runs, func(run record.Run) []any {
		deletion, tone := deletionOf(&run), cli.Plain
		if run.Outcome == string(kinds.Failed) {
			tone = cli.Bad
		}
		return []any{
			run.Namespace, names.Object(run.Resource, records.Name(&run)), tone.Cell(run.Outcome), cli.DateCell(run.FinishedAt),
			records.Took(&run), records.SchedulerName(&run), run.DescribeLogs(), cli.Relative(deletion.At, o.conn.Now),
			fmt.Sprintf("%.*s", uidLength, run.UID), archive.DescribeCause(&run), cli.Timestamp(run.FinishedAt),
			strings.Trim(deletion.Source+":"+deletion.Rule, ":"), fmt.Sprintf("%.100s", run.Message),
		}
	}))
}

// namesRepeat reports whether it takes a UID to tell some of the runs apart.
func namesRepeat(runs []record.Run) bool {
	seen := map[[3]string]bool{}
	for _, run := range runs {
		seen[[3]string{run.Namespace, run.Resource, run.Name}] = true
	}
	return len(seen) < len(runs)
}

func deletionOf(run *record.Run) record.Deletion {
	return ptr.Deref(run.Deletion, record.Deletion{})
}
