package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestAHealthyInstallNeverLooksBroken(t *testing.T) {
	e := newEnv(t)
	listed := make(chan struct{})
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/jobs") {
			select {
			case <-listed:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	leader := e.spawn(nil, electing...)
	e.statusShows("a leader", func(s status) bool { return s.Alive })
	e.kubectl("ttl status") // while its first list is under way
	close(listed)

	for range 2 {
		standby := e.daemon(electing...)
		leader.Terminate()
		e.equal(0, leader.ExitCode())
		e.kubectl("ttl status")
		leader = standby
	}
}
