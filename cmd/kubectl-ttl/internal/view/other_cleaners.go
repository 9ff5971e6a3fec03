package view

import (
	"fmt"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/words"
)

// KeptForOtherCleaners says how many objects the guard other-cleaner keeps in a namespace, or with "" in all, and what to do about it.
func KeptForOtherCleaners(count int, namespace string) string {
	scope := "-A"
	if namespace != "" {
		scope = "-n " + words.ShellWord(namespace)
	}
	return fmt.Sprintf("The guard other-cleaner keeps %s that another cleaner was told to keep. "+
		"`kubectl ttl migrate --holds %s` carries such marks over to holds, and a rule with ignoreGuards: [other-cleaner] disregards them.",
		cli.Count(count, "object"), scope)
}
