// Package logs has the commands that read what containers printed.
package logs

import (
	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{
		newLogsCommand(streams, conn),
		newGrepCommand(streams, conn),
	}
}
