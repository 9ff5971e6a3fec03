// Package migrate holds the command that translates other cleaners' configs, and carries their exceptions over to holds.
package migrate

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

type options struct {
	streams *cli.Streams
	conn    *cluster.Connection

	withHolds bool
	holds     holdsOptions
}

// Commands returns the command migrate.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	o := &options{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "migrate [FILE...]",
		Short: "Translate another cleaner's config, and carry its exceptions over to holds",
		RunE:  func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	cmd.Flags().BoolVar(&o.withHolds, "holds", false, "Carry the other cleaners' exceptions in the cluster over to holds, after asking")
	o.holds.addFlags(cmd)
	return []*cobra.Command{cmd}
}

func (o *options) run(ctx context.Context, paths []string) error {
	if len(paths) > 0 || !o.withHolds {
		return errors.New("give --holds")
	}
	return carryOverHolds(ctx, o.streams, o.conn, o.holds)
}
