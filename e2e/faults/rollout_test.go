package faults

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

func TestAHealthyInstallNeverLooksBroken(t *testing.T) {
	e := harness.New(t)
	listed := make(chan struct{})
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/jobs") {
			select {
			case <-listed:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	leader := e.Spawn(nil, cluster.Electing()...)
	e.StatusShows("a leader", func(s harness.Status) bool { return s.Alive })
	e.Kubectl("ttl status") // Its first list is still under way.
	close(listed)

	for range 2 {
		standby := e.Daemon(cluster.Electing()...)
		leader.Terminate()
		e.Equal(0, leader.ExitCode())
		e.Kubectl("ttl status")
		leader = standby
	}
}
