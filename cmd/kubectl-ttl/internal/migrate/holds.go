package migrate

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

// holdsOptions are the flags that only --holds reads.
type holdsOptions struct{}

func (*holdsOptions) addFlags(*cobra.Command) {}

func carryOverHolds(context.Context, *cli.Streams, *cluster.Connection, holdsOptions) error {
	return errors.ErrUnsupported
}
