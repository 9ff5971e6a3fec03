package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestRecordExpiryReadsTheStopButton(t *testing.T) {
	e, _ := archivingEnv(bareEnv(t))
	s := e.directoryStore()
	e.configure(archiveAll)
	var silent atomic.Bool
	e.proxy.Intercept(cluster.SilenceWatches(silent.Load))
	d := e.archivingDaemon(s, "--archive-keep=30s")
	e.saved(s, e.create(workload.Job("saved")))
	keys := s.keys()

	silent.Store(true)
	e.annotate(e.configMap(), "hold", "x")
	longAgo := time.Now().Add(-time.Hour)
	for _, key := range keys {
		e.must(os.Chtimes(filepath.Join(strings.TrimPrefix(s.url, "file://"), key), longAgo, longAgo))
	}
	e.eventually("a round has met them", func() bool { return e.metric(d, "ttlgc_paused") == 1 || len(s.keys()) < len(keys) })
	e.equal(keys, s.keys())

	e.annotate(e.configMap(), "hold", nil)
	e.eventually("they are gone", func() bool { return len(s.keys()) == 0 })
}
