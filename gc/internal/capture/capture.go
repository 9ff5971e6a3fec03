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
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// mostInHand is how many objects may have something that is being read or waits for the store. Half is for those that are about to go.
	mostInHand = 4096
	// roomForLogs is shared by the logs that wait, beyond the scratch.SureTail of each.
	roomForLogs = 128 << 20
)

// Cluster is what a Capturer needs of informers.Client.
type Cluster interface {
	GetWhole(ctx context.Context, resource informers.Resource, namespace, name string) (*unstructured.Unstructured, error)
	OpenLog(ctx context.Context, namespace, pod string, options corev1.PodLogOptions) (io.ReadCloser, error)
}

// Runs is what a Capturer needs of tracker.Saves.
type Runs interface {
	LineageOf(chain ...*slim.Object) tracker.Lineage
	EndedPods() []*slim.Object
	Captured(run types.UID)
	ClaimOn(scope archive.Scope, run types.UID) tracker.PartsClaim
	Lost(resource string)
	Term() int
	Synced() bool
	MayDelete() bool
}

// Options are a Capturer's collaborators.
type Options struct {
	Store    *archive.Archive
	Contents archive.Contents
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
	mu      sync.Mutex
	members map[types.UID]*member
	runs    map[types.UID]*run
	// departed has the runs that went unsaved, by their own UID and by those of their descendants.
	departed map[types.UID]*run
	// inHand are the members that have their manifest, and undecided those whose run is not known yet.
	inHand, undecided map[*member]struct{}
	// optedOut has the owners that the tracker cannot tell of, since they are gone or are Pods that run, and when each was last seen.
	optedOut map[types.UID]time.Time
	listed   bool // A list of Pods has ended since the last catch-up.
	// storeFailedAt is zero unless the last part could not be written.
	storeFailedAt time.Time
}

// run has the members of one run.
type run struct {
	tracker.Run
	members map[*member]struct{}
	last    informers.Raw // its own last state, if it has departed
	aliases []types.UID   // its keys in Capturer.departed
	// secrets is nil until a part needs it. It keeps the run from being dropped with its last member, until a record has the parts.
	secrets *secrets
}

// New returns a Capturer that writes nothing until Run.
func New(options Options) *Capturer {
	c := &Capturer{
		Options: options, logs: newLogReader(options.Cluster, options.Logger), wake: make(chan struct{}, 1),
		room:    scratch.NewRoom(max(roomForLogs, 2*options.Contents.LogBytes)),
		members: map[types.UID]*member{}, runs: map[types.UID]*run{}, departed: map[types.UID]*run{},
		inHand: map[*member]struct{}{}, undecided: map[*member]struct{}{}, optedOut: map[types.UID]time.Time{},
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

// The methods below expect the lock.

func (c *Capturer) runFor(known tracker.Run) *run {
	r := c.runs[known.UID()]
	if r == nil {
		r = &run{members: map[*member]struct{}{}}
		c.runs[known.UID()] = r
	}
	if r.aliases == nil {
		r.Run = known
	}
	return r
}

func (c *Capturer) secretsOf(r *run) *secrets {
	if r.secrets == nil {
		r.secrets = newSecrets(c.Contents.Mask)
	}
	return r.secrets
}

func (c *Capturer) addMember(ref tracker.Reference) *member {
	m := &member{Reference: ref, seenAt: time.Now(), changed: make(chan struct{})}
	c.members[m.UID], c.undecided[m] = m, struct{}{}
	return m
}

func (c *Capturer) join(m *member, r *run) {
	if m.run != r {
		c.leaveRun(m)
		m.run, r.members[m] = r, struct{}{}
	}
	delete(c.undecided, m)
}

func (c *Capturer) leaveRun(m *member) {
	if r := m.run; r != nil {
		delete(r.members, m)
		c.dropIfEmpty(r)
	}
}

func (c *Capturer) dropIfEmpty(r *run) {
	if len(r.members) == 0 && r.aliases == nil && r.secrets == nil && c.runs[r.UID()] == r {
		delete(c.runs, r.UID())
	}
}

// dropRun leaves the run's parts alone.
func (c *Capturer) dropRun(r *run) {
	for _, alias := range r.aliases {
		delete(c.departed, alias)
	}
	r.aliases, r.secrets = nil, nil
	for m := range r.members {
		c.drop(m)
	}
	c.dropIfEmpty(r)
}

// drop forgets a member, with all that has not been written of it.
func (c *Capturer) drop(m *member) {
	if m.dropped {
		return
	}
	m.dropped = true
	m.signal()
	m.freeLogs(m.version)
	c.letGo(m)
	c.leaveRun(m)
	delete(c.members, m.UID)
	delete(c.undecided, m)
}

// markWritten frees what a part or a record now has. It forgets a member that is gone and has nothing more to come.
func (c *Capturer) markWritten(m *member, version int) {
	m.written = max(m.written, version)
	m.freeLogs(version)
	if m.written < m.version || !m.readingSince().IsZero() {
		return
	}
	if c.letGo(m); m.gone {
		c.drop(m)
	}
}

func (c *Capturer) isInHand(m *member) bool {
	_, inHand := c.inHand[m]
	return inHand
}

func (c *Capturer) hasRoomFor(m *member) bool {
	return len(c.inHand) < mostInHand/2 || len(c.inHand) < mostInHand && m.perishable()
}

func (c *Capturer) letGo(m *member) {
	m.freeManifest()
	delete(c.inHand, m)
}
