package edit

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

type releaseOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	selection cluster.Selection
	force     bool
}

func newReleaseCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &releaseOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:               "release (KIND/NAME... | KIND -l SELECTOR | namespace/NAME)",
		Short:             "End both kinds of hold",
		Example:           "  kubectl ttl release job/nightly",
		ValidArgsFunction: conn.CompleteObjects(&o.selection),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.selection.AddFlags(cmd)
	cmd.Flags().BoolVar(&o.force, "force", false, "Go ahead even if several objects are then deleted at once")
	return cmd
}

func (o *releaseOptions) run(ctx context.Context, args []string) error {
	change := annotationChange{annotations: noHolds(), attach: true, refuseSeveral: !o.force, done: "released"}
	return newEditor(o.streams, o.conn, o.selection, change).apply(ctx, args)
}
