// Package capture takes what a record needs while the cluster still has it: a container's log when it exits, the log of a Pod
// that is being deleted, and the last state of whatever goes before its run is saved.
//
// observe.go follows the watches, and review.go makes up for what they do not tell. fetch.go reads each attempt's log, and upload.go
// writes all that to the store as parts, so that it outlasts this process. record.go hands it to a record, live.go adds the logs
// that only a kubelet has, and parts.go removes what no run claims.
//
// A standby captures as the leader does, but writes nothing, and forgets after a while. So it has what a leader that died had not written.
package capture

import (
	"context"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// roomForLogs is shared by the logs that wait, beyond the scratch.SureTail of each.
const roomForLogs = 128 << 20

// Cluster is what a Capturer needs of informers.Client.
type Cluster interface {
	GetWhole(ctx context.Context, resource informers.Resource, namespace, name string) (*unstructured.Unstructured, error)
	OpenLog(ctx context.Context, namespace, pod string, options corev1.PodLogOptions) (io.ReadCloser, error)
}

// Runs is what a Capturer needs of tracker.Runs.
type Runs interface {
	LineageOf(chain ...*slim.Object) witness.Lineage
	EndedPods() []*slim.Object
	Captured(run types.UID)
	ClaimOn(scope record.Scope, run types.UID) witness.PartsClaim
	Lost(resource string, run types.UID) bool
	Term() int
	Synced() bool
	MayDelete() bool
}

// Options are a Capturer's collaborators.
type Options struct {
	Store    *archive.Archive
	Contents draft.Contents
	Cluster  Cluster
	Runs     Runs
	Logger   *zap.Logger
}

// Capturer is safe for concurrent use.
type Capturer struct {
	Options
	logs    *logReader
	room    *scratch.Room
	parts   *partIndex
	wake    chan struct{}
	running sync.WaitGroup
	// lifetime is that of the reads, which the watches may start before Run.
	lifetime context.Context
	stop     context.CancelFunc

	// mu may be taken under the tracker's lock, so Runs is never called under it.
	mu sync.Mutex
	roster
	listed bool // A list of Pods has ended since the last catch-up.
	// storeFailedAt is zero unless the last part could not be written.
	storeFailedAt time.Time
}

// New returns a Capturer that writes nothing until Run.
func New(options Options) *Capturer {
	c := &Capturer{
		Options: options, logs: newLogReader(options.Cluster, options.Logger), wake: make(chan struct{}, 1),
		room:   scratch.NewRoom(max(roomForLogs, 2*options.Contents.LogBytes)),
		roster: newRoster(),
	}
	c.parts = newPartIndex(options, c.isActive)
	c.lifetime, c.stop = context.WithCancel(context.Background())
	return c
}

// Run works until ctx ends, and returns when all that it started has stopped.
func (c *Capturer) Run(ctx context.Context) {
	c.running.Go(func() { c.parts.run(ctx) })
	c.running.Go(func() { c.catchUp(ctx) })
	c.running.Go(func() { c.decideAgain(ctx) })
	c.running.Go(func() { c.review(ctx) })
	c.runUploads(ctx)
	c.mu.Lock()
	c.stop() // No read starts after this.
	c.mu.Unlock()
	c.running.Wait()
}

// isActive reports whether this process still has business with a run that the tracker may not know.
func (c *Capturer) isActive(uid types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runs[uid] != nil || c.members[uid] != nil
}
