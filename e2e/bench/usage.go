package main

import (
	"path/filepath"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// usage is the CPU time of each program, in milliseconds for one run.
type usage map[string]float64

// meter returns the function that gives what has been used since.
func (a *arena) meter() func(runs int) usage {
	before := a.CPUTimes()
	return func(runs int) usage {
		used := usage{}
		for program, total := range a.CPUTimes() {
			used[program] = float64(total-before[program]) / float64(time.Millisecond) / float64(runs)
		}
		return used
	}
}

// reportUsage shows where the time goes in a measure that the CPU bounds.
func (t *table) reportUsage(peer, ours usage) {
	for _, part := range []struct{ name, program string }{
		{"ttlgc", "ttlgc"}, {"the API server", "kube-apiserver"}, {"etcd", filepath.Base(cluster.Tool("E2E_ETCD"))},
		{"the garbage collector", "kube-controller-manager"}, {"the store", filepath.Base(cluster.Tool("E2E_WEED"))},
	} {
		if used, ran := ours[part.program]; ran {
			t.report(peer[part.program], used, "  CPU time of %s for each, ms", part.name)
		}
	}
}
