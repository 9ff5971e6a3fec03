// Package inspect has the commands that say how things stand and change nothing: list, explain, check, kinds and status.
package inspect

import (
	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{
		newListCommand(streams, conn),
		newExplainCommand(streams, conn),
		newCheckCommand(streams, conn),
		newKindsCommand(streams, conn),
		newStatusCommand(streams, conn),
	}
}
