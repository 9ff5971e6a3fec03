package archiveapi

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// reply is the answer to a request for records.
type reply struct {
	http.ResponseWriter
	hasStarted bool
	isWriting  atomic.Bool
}

// Unwrap is for http.ResponseController.
func (w *reply) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *reply) Write(data []byte) (int, error) {
	w.hasStarted = true
	w.isWriting.Store(true)
	defer w.isWriting.Store(false)
	return w.ResponseWriter.Write(data)
}

// FlushError is for http.ResponseController.
func (w *reply) FlushError() error {
	w.hasStarted = true
	w.isWriting.Store(true)
	defer w.isWriting.Store(false)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// warn adds headers, which kubectl prints.
func (w *reply) warn(texts ...string) {
	const persistent, mostWarnings = 299, 10
	for _, text := range texts {
		header, err := utilnet.NewWarningHeader(persistent, "-", escape.Blank(fmt.Sprintf("%.1000s", text)))
		if known := w.Header().Values("Warning"); err == nil && len(known) < mostWarnings && !slices.Contains(known, header) {
			w.Header().Add("Warning", header)
		}
	}
}

// breakIfSlow ends a reply that has spent some seconds waiting for its reader, once it is in the way of others.
func (w *reply) breakIfSlow(isInTheWay func() bool) (stop func()) {
	const tick, slowAfter = 250 * time.Millisecond, 2 * time.Second
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticks := time.NewTicker(tick)
		defer ticks.Stop()
		for waited := time.Duration(0); ; {
			select {
			case <-done:
				return
			case <-ticks.C:
			}
			if !w.isWriting.Load() {
				continue
			}
			if waited += tick; waited >= slowAfter && isInTheWay() {
				_ = http.NewResponseController(w).SetWriteDeadline(time.Now()) // Both versions of HTTP support it.
				return
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}
