// Package harness is what the end-to-end tests share. It gives each test a control plane of its own, and wraps the packages
// cluster and workload in calls that wait for a condition and fail the test. The tests are in the folders beside it, by subject.
package harness

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// Patience bounds every wait. It is generous because speed is the benchmark's business.
// TESTFLAGS=-patience=10s shows a failure sooner.
var Patience = flag.Duration("patience", 2*time.Minute, "how long to wait for a condition")

// Test has the checks that need no cluster.
type Test struct {
	// T is the test or, during Env.Run, its current subtest. Only the test's own goroutine may read it.
	T *testing.T
	// Ctx ends with the whole test.
	Ctx context.Context
}

// Must ends the test on an error.
func (t *Test) Must(err error) {
	t.T.Helper()
	if err != nil {
		t.T.Fatal(err)
	}
}

// Eventually waits until a condition holds, and ends the test if Patience runs out first.
func (t *Test) Eventually(what string, holds func() bool) {
	t.T.Helper()
	if err := cluster.Poll(t.Ctx, *Patience, holds); err != nil {
		t.T.Fatalf("gave up waiting: %s", what)
	}
}

// Equal reports how two values differ, if they do.
func (t *Test) Equal(want, got any) {
	t.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.T.Errorf("-want +got:\n%s", diff)
	}
}

// Contains reports each part that the text lacks.
func (t *Test) Contains(text string, parts ...string) {
	t.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.T.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// Read returns a file's content.
func (t *Test) Read(path string) []byte {
	t.T.Helper()
	content, err := os.ReadFile(path)
	t.Must(err)
	return content
}

// Serve starts a plain HTTP server on loopback, and returns its URL.
func (t *Test) Serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.T.Cleanup(server.Close)
	return server.URL
}
