package archive

import (
	"fmt"
	"net/http"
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

// Each round of a daemon with this flag comes a second after the last. A file is made old by its date.
const shortKeep = "--archive-keep=10s"

func TestRecordExpiry(t *testing.T) {
	e, _ := harness.Archiving(t, workload.KindOf("Workflow").SmallCRD())
	s := harness.DirectoryStore(e)
	root := strings.TrimPrefix(s.URL, "file://")
	age := func() {
		longAgo := time.Now().Add(-time.Hour)
		for _, key := range s.Keys() {
			if err := os.Chtimes(filepath.Join(root, key), longAgo, longAgo); !os.IsNotExist(err) {
				e.Must(err)
			}
		}
	}
	filesOf := func(obj *cluster.Object) int {
		return len(s.KeysOf(obj, "by-time")) + len(s.KeysOf(obj, "runs")) + len(s.KeysOf(obj, "deleted"))
	}
	expires := func(obj *cluster.Object) {
		e.T.Helper()
		e.Eventually("the record of "+obj.GetName()+" is gone", func() bool {
			age()
			return filesOf(obj) == 0
		})
	}
	saved := func(b workload.Builder) *cluster.Object {
		obj := e.Create(b)
		s.Saved(obj)
		return obj
	}
	// awaitRounds returns after a whole round: one that notes an object as gone comes before the one that removes its record.
	awaitRounds := func() {
		age()
		canary := saved(workload.Job("canary"))
		e.Remove(canary)
		expires(canary)
	}
	e.Configure(harness.ArchiveAll)
	e.Run("the stop button is read, though the watches are silent", func() {
		var silent atomic.Bool
		e.Proxy.Intercept(cluster.SilenceWatches(silent.Load))
		defer e.Proxy.Intercept(nil)
		first, job := s.Daemon(), e.Create(workload.Job("stopped").TTL("0"))
		e.Eventually("its deletion is noted", func() bool { return filesOf(job) == 3 })
		first.Kill()
		d := s.Daemon("--archive-keep=30s")
		silent.Store(true)
		e.Annotate(harness.ConfigMap(), "hold", "x")
		age()
		e.Eventually("a round has met the record", func() bool { return d.Metric("ttlgc_paused") == 1 || filesOf(job) < 3 })
		e.Equal(3, filesOf(job))
		e.Annotate(harness.ConfigMap(), "hold", nil)
		expires(job)
	})
	for _, name := range []string{"team-a", "team-b", "team-c"} {
		e.Namespace(name, "")
	}
	first := s.Daemon()
	held, retried := saved(workload.Job("held").NativeTTL(7200)), saved(workload.New("Workflow", "retried").State("failed"))
	doubted := saved(workload.New("Workflow", "doubted"))
	theirs, excluded := saved(workload.Job("theirs").In("team-a")), saved(workload.Job("excluded").In("team-b"))
	saved(workload.Job("last-tenant").In("team-c"))
	e.Annotate(held, "hold", "x")
	e.SetStatus(e.Get(retried), workload.New("Workflow", "retried").State("running").Object())
	e.Remove(theirs)
	e.Remove(excluded)
	first.Kill()

	e.Run("--namespace leaves another daemon's records", func() {
		s.Daemon(shortKeep, "--namespace=default")
		awaitRounds()
		e.Equal([]int{2, 2}, []int{filesOf(theirs), filesOf(excluded)})
	})
	e.Configure("excludeNamespaces: [team-b]\n" + harness.ArchiveAll)
	d := s.Daemon(shortKeep)
	e.Run("so does excludeNamespaces", func() {
		expires(theirs)
		awaitRounds()
		e.Equal(2, filesOf(excluded))
	})
	e.Run("old records go, and nothing else", func() {
		job := saved(workload.Job("deleted"))
		foreign := filepath.Dir(s.KeysOf(job, "runs")[0]) + "/notes.txt"
		s.Write(foreign, nil)
		e.Annotate(job, "ttl", "0")
		expires(job)
		e.Contains(fmt.Sprint(s.Keys()), foreign)
	})
	e.Run("a hold outlasts the keep, and so does a run that is retried", func() {
		awaitRounds()
		e.Equal([]int{2, 2}, []int{filesOf(held), filesOf(retried)})
	})
	e.Run("a Namespace is gone", func() {
		e.Must(os.Rename(filepath.Join(root, "v1", "team-c"), filepath.Join(root, "v1", "team-gone")))
		e.Eventually("it is cleared", func() bool {
			age()
			return !strings.Contains(fmt.Sprint(s.Keys()), "team-gone")
		})
	})
	e.Run("doubt keeps", func() {
		d.Kill()
		e.Remove(doubted)
		e.Proxy.Refuse(http.StatusServiceUnavailable, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/workflows") })
		s.Daemon(shortKeep).Logs("their objects may still exist")
		awaitRounds()
		e.Equal(2, filesOf(doubted))
	})
	e.Run("a kind is no longer watched", func() {
		e.Proxy.Intercept(nil)
		e.Configure("resources: [jobs, pods]\n" + harness.ArchiveAll)
		s.Daemon(shortKeep)
		expires(doubted)
		awaitRounds()
		e.Equal(2, filesOf(retried))
	})
}
