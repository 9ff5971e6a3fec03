// Package edit has the commands that write annotations: set, hold, release, pause and resume. The first three share an editor,
// which shows what a change will lead to and refuses it before anything is written.
package edit

import (
	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{
		newSetCommand(streams, conn),
		newHoldCommand(streams, conn),
		newReleaseCommand(streams, conn),
		newPauseCommand(streams, conn),
		newResumeCommand(streams, conn),
	}
}
