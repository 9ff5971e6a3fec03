package marks

import (
	"strings"

	"github.com/ttlgc/ttlgc/gc/words"
)

// GuardSet is a set of the guards that can be lifted.
type GuardSet uint8

const (
	GuardOwned GuardSet = 1 << iota
	GuardGitOps
	GuardHelm
	GuardVolumes
	GuardOtherCleaner
	GuardChild // only by a rule, and only for a Pod of Pods
)

// GuardsNamed returns what an entry of ignoreGuards lifts, which is nothing for an unknown name.
func GuardsNamed(name string) GuardSet {
	switch words.LowerASCII(strings.TrimSpace(name)) {
	case "owned":
		return GuardOwned
	case "gitops":
		return GuardGitOps | GuardHelm
	case "helm":
		return GuardHelm
	case "volumes":
		return GuardVolumes
	case "other-cleaner":
		return GuardOtherCleaner
	case "child":
		return GuardChild
	}
	return 0
}
