// Package records has the commands that read the archive: history, show and logs. A Reader finds the records, through the cluster's API
// or directly in the store.
package records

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
		newLogsCommand(streams, conn),
	}
}
