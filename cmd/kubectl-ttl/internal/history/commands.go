// Package history has the commands that list records and tell what happened: history and show.
package history

import (
	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{
		newHistoryCommand(streams, conn),
		newShowCommand(streams, conn),
	}
}
