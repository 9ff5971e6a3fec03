// Package diff has the command that compares two runs.
package diff

import (
	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

// Commands returns the commands of this family.
func Commands(*cli.Streams, *cluster.Connection) []*cobra.Command { return nil }
