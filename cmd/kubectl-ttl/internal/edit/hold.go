package edit

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

type holdOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	selection cluster.Selection
	hold      holdFlags
	detach    bool
}

func newHoldCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &holdOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "hold (KIND/NAME... | KIND -l SELECTOR | namespace/NAME) (--reason TEXT | --until TIME)",
		Short: "Keep objects whatever their TTL",
		Example: `  # Until someone releases it
  kubectl ttl hold job/nightly --reason "incident review"

  # For a week from now
  kubectl ttl hold job/nightly --until 7d

  # Everything in a Namespace, through a date
  kubectl ttl hold namespace/ci --until 2030-01-31

  # The same for a tenant, who may not annotate the Namespace
  kubectl ttl hold retentionpolicy/default --until 2030-01-31

  # A CronJob's Job, where neither the daemon nor admission would keep it
  kubectl ttl hold job/backup-29123456 --reason "failed restore" --detach`,
		ValidArgsFunction: conn.CompleteObjects(&o.selection),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.selection.AddFlags(cmd)
	o.hold.addFlags(cmd)
	cmd.Flags().BoolVar(&o.detach, "detach", false, "Also take a finished run out of its CronJob's or CronWorkflow's history")
	return cmd
}

func (o *holdOptions) run(ctx context.Context, args []string) error {
	annotations, err := o.hold.annotations(o.streams, o.conn.Now)
	if err != nil {
		return err
	}
	if len(annotations) == 0 {
		return errors.New("give --reason, for a hold that lasts until it is released, or --until")
	}
	signHold(ctx, o.conn, annotations)
	change := annotationChange{annotations: annotations, detach: o.detach, done: "held"}
	return newEditor(o.streams, o.conn, o.selection, change).apply(ctx, args)
}
