package archive

import (
	"testing"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// Each subtest runs its own daemon, and can run alone.
func TestCommandsOnSavedRuns(t *testing.T) {
	e := harness.Bare(t)
	e.Controllers = []string{"clusterrole-aggregation"}
	e.InstallCRDs(workload.KindOf("JobSet").SmallCRD())
	e.StartKubeGC()
	kubelet, s := harness.StartKubelet(e), harness.DirectoryStore(e)
	e.InstallArchive(s)
	e.Namespace("team", "")
	e.Run("finding", func() { testFindingRuns(e, s) })
	for _, key := range s.Keys() { // A search of all namespaces would find these.
		s.Remove(key)
	}
	e.Run("logs and grep", func() { testLogsAndGrep(e, kubelet, s) })
}

// No daemon runs, and no controller. Each subtest seeds the records of runs that have names of their own.
func TestCommandsOnSeededRecords(t *testing.T) {
	e := harness.Bare(t)
	installRerunnableKinds(e)
	s := harness.DirectoryStore(e)
	e.InstallArchive(s)
	e.Run("show and diff", func() { testShowAndDiff(e, s) })
	e.Run("rerun", func() { testRerun(e, s) })
}
