package edit

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

type resumeOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
}

func newResumeCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &resumeOptions{streams: streams, conn: conn}
	return &cobra.Command{
		Use:     "resume",
		Short:   "Let ttlgc delete again",
		Example: "  # See what will go at once, then resume\n  kubectl ttl list -A --state due\n  kubectl ttl resume",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
}

func (o *resumeOptions) run(ctx context.Context) error {
	holds, err := pressStopButton(ctx, o.conn, noHolds())
	if err != nil {
		return err
	}
	if holds.Active(o.conn.Now) {
		return fmt.Errorf("ttlgc is still paused by %s; remove that key from its ConfigMap", holds.Describe(o.conn.Now))
	}
	o.streams.Printf("ttlgc is resumed.")
	return nil
}
