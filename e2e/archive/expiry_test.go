package archive

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestRecordExpiryReadsTheStopButton(t *testing.T) {
	e, _ := harness.Archiving(t)
	s := harness.DirectoryStore(e)
	e.Configure(harness.ArchiveAll)
	var silent atomic.Bool
	e.Proxy.Intercept(cluster.SilenceWatches(silent.Load))
	d := s.Daemon("--archive-keep=30s")
	s.Saved(e.Create(workload.Job("saved")))
	keys := s.Keys()

	silent.Store(true)
	e.Annotate(harness.ConfigMap(), "hold", "x")
	longAgo := time.Now().Add(-time.Hour)
	for _, key := range keys {
		e.Must(os.Chtimes(filepath.Join(strings.TrimPrefix(s.URL, "file://"), key), longAgo, longAgo))
	}
	e.Eventually("a round has met them", func() bool { return d.Metric("ttlgc_paused") == 1 || len(s.Keys()) < len(keys) })
	e.Equal(keys, s.Keys())

	e.Annotate(harness.ConfigMap(), "hold", nil)
	e.Eventually("they are gone", func() bool { return len(s.Keys()) == 0 })
}
