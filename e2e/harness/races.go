package harness

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// HoldRequest creates an object, holds the daemon's first such request for it while meddle runs,
// and then lets the request through.
func HoldRequest(e *Env, method string, b workload.Builder, meddle func(*cluster.Object)) *cluster.Object {
	e.T.Helper()
	arrived, proceed := make(chan struct{}), make(chan struct{})
	defer close(proceed)
	var first sync.Once
	suffix := "/" + b.Object().GetName()
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method && strings.HasSuffix(r.URL.Path, suffix) {
			first.Do(func() {
				close(arrived)
				<-proceed
			})
		}
		next.ServeHTTP(w, r)
	})
	obj := e.Create(b)
	select {
	case <-arrived:
	case <-time.After(*Patience):
		e.T.Fatalf("no %s came", method)
	}
	meddle(obj)
	return obj
}
