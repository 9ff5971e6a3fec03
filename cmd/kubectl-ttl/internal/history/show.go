package history

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
)

type showOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	format cli.Format
}

func newShowCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &showOptions{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "show KIND/NAME",
		Short: "Say what happened to a job, and what failed first, from its record",
		Example: `  # Why did it last fail?
  kubectl ttl show cronjob/nightly --outcome failed

  # Which run was this Pod part of, and how did it end?
  kubectl ttl show pod/nightly-29000000-k4w9d

  # Its manifest
  kubectl ttl show job/nightly -o yaml`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	o.format.AddFlag(cmd, "yaml", "json", "record")
	return cmd
}

func (o *showOptions) run(ctx context.Context, args []string) error {
	search, err := o.archive.SearchOne(ctx, args)
	if err != nil {
		return err
	}
	run, err := search.Newest(ctx)
	switch {
	case err != nil:
		return err
	case o.format == "record":
		return o.writeEscaped("json", run)
	case o.format.Structured():
		return o.writeEscaped(o.format, run.Manifest)
	}
	t := &teller{streams: o.streams, source: search.Source, run: run, named: search.Filter.Descendant}
	t.tell(ctx, o.conn.Now, askCluster(ctx, o.conn, search, o.archive.ClusterGone, run))
	return nil
}

func (o *showOptions) writeEscaped(format cli.Format, value any) error {
	out := cli.EscapeOnTerminal(o.streams.Out)
	return errors.Join(format.Write(out, value), out.Close())
}
