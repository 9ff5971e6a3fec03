package history

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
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
		Example: `  # What ran in this namespace?
  kubectl ttl history

  # The failures of the last day, everywhere
  kubectl ttl history -A --since 24h --outcome failed

  # Every run of one name, straight from the store
  kubectl ttl history job/nightly --archive s3://bucket/prefix`,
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
		err = o.format.Write(o.streams.Out, map[string][]archive.Run{"items": append([]archive.Run{}, runs...)})
	case len(runs) == 0:
		fmt.Fprintln(o.streams.ErrOut, "No records found.")
	default:
		err = o.printTable(runs)
	}
	if more {
		fmt.Fprintf(o.streams.ErrOut, "These are the newest %d; --limit shows more.\n", len(runs))
	}
	return err
}

func (o *historyOptions) printTable(runs []archive.Run) error {
	t := cli.NewTable(o.streams.Out)
	row := func(cells ...any) {
		if o.format != "wide" {
			cells = cells[:len(cells)-3]
		}
		if !o.archive.Selection.AllNamespaces {
			cells = cells[1:]
		}
		t.Row(cells...)
	}
	row("NAMESPACE", "NAME", "OUTCOME", "FINISHED", "TOOK", "CAUSE", "LOGS", "DELETED", "UID", "FINISHED AT", "DELETED BY", "MESSAGE")
	for _, run := range runs {
		took, deleted, deletedBy, uid := "", "", "", run.UID
		if !run.CreatedAt.IsZero() && !run.FinishedAt.Before(run.CreatedAt) {
			took = duration.HumanDuration(run.FinishedAt.Sub(run.CreatedAt))
		}
		if note := run.Deletion; note != nil {
			deleted, deletedBy = cli.Relative(note.At, o.conn.Now), strings.TrimSuffix(note.Source+":"+note.Rule, ":")
		}
		if o.format != "wide" {
			uid = fmt.Sprintf("%.8s", uid)
		}
		row(run.Namespace, records.Name(&run), run.Outcome, cli.Relative(run.FinishedAt, o.conn.Now), took,
			run.DescribeCause(), run.DescribeLogs(),
			deleted, uid, cli.Timestamp(run.FinishedAt), deletedBy, fmt.Sprintf("%.100s", run.Message))
	}
	return t.Flush()
}
