// Package capture takes what a record needs while the cluster still has it: a container's log when it exits, the log of a Pod
// that is being deleted, and the last state of whatever goes before its run is saved.
//
// observe.go follows the watches, and fetch.go reads each attempt's log. upload.go writes all that to the store as parts, so that
// it outlasts this process. record.go hands it to a record, and parts.go removes what no run claims.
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
	"github.com/ttlgc/ttlgc/gc/archive/mask"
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
	listed            bool // A list of Pods has ended since the last catch-up.
}

// run has the members of one run.
type run struct {
	tracker.Run
	members map[*member]struct{}
	last    informers.Raw // its own last state, if it has departed
	aliases []types.UID   // its keys in Capturer.departed

	secrets struct {
		sync.Mutex
		// ofOwners knows those of the members' owners, whose UIDs are in read. A part is masked with them.
		ofOwners *mask.Masker
		read     map[types.UID]bool
		// ofMembers knows those that were masked in the parts, since the record can no longer learn them from there.
		ofMembers *mask.Masker
	}
}

// member is a Pod of a run, or any other descendant once it is gone.
type member struct {
	tracker.Reference
	object    *slim.Object // nil if only the saver has shown it
	run       *run         // nil while that is undecided
	ancestors []tracker.Reference
	seenAt    time.Time
	attempts  []*attempt
	// changed is closed, and replaced, at each new state.
	changed chan struct{}

	terminating, gone bool
	listed            bool // The list that is under way has shown it.
	dropped           bool // It is no longer among Capturer.members.

	// manifest is the latest state. It is there only while the member is in hand, and not if the watch has missed its deletion.
	manifest *scratch.Buffer
	// version counts what has been captured, and written is the last version that a part or a record has.
	version, written int
	unwrittenSince   time.Time
	notBefore        time.Time // for the next upload
	uploading        bool
	closed           bool // The version that says that it has ended has been made.
	// oldParts have nothing but the log of one attempt, which a record leaves out once enough have followed.
	oldParts map[archive.Part]archive.Container
}

// attempt is one of a container.
type attempt struct {
	status archive.Container
	// served is false once the Pod's status no longer tells of it, and so the kubelet no longer serves its log.
	served bool
	log    archive.Log
	tail   *scratch.Tail // nil once it is written, or if the log has no file
	// version is the member's, as of when the attempt last had something new.
	version int

	readingSince time.Time // zero unless a goroutine is at it
	failure      error     // of the last try
	settled      bool      // Nothing more is to be read.
	// snapshot asks for the log of a container that still runs, and snapped says that this has been tried.
	snapshot, snapped bool
}

// New returns a Capturer that writes nothing until Run.
func New(options Options) *Capturer {
	c := &Capturer{
		Options: options, logs: newLogReader(options.Cluster, options.Logger), wake: make(chan struct{}, 1),
		room:    scratch.NewRoom(max(roomForLogs, 2*options.Contents.LogBytes)),
		members: map[types.UID]*member{}, runs: map[types.UID]*run{}, departed: map[types.UID]*run{},
		inHand: map[*member]struct{}{}, undecided: map[*member]struct{}{},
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
	if len(r.members) == 0 && r.aliases == nil && c.runs[r.UID()] == r {
		delete(c.runs, r.UID())
	}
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

func (c *Capturer) letGo(m *member) {
	m.setManifest(nil)
	delete(c.inHand, m)
}

func (m *member) setManifest(data []byte) {
	if m.manifest != nil {
		m.manifest.Close()
	}
	if m.manifest = nil; data != nil {
		m.manifest = &scratch.Buffer{}
		if _, err := m.manifest.Write(data); err != nil { // The disk is full. It is read again if the object is still there.
			m.setManifest(nil)
		}
	}
}

// freeLogs spares what has been followed, since that is written again once it is known to be whole.
func (m *member) freeLogs(version int) {
	for _, a := range m.attempts {
		if a.version <= version && (m.dropped || a.readingSince.IsZero()) {
			a.tail.Close()
			a.tail = nil
		}
	}
}

func (m *member) signal() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// touch notes that there is something new to write.
func (m *member) touch() int {
	if m.written == m.version {
		m.unwrittenSince = time.Now()
	}
	m.version++
	return m.version
}

// readingSince is when the oldest read that is under way began, or zero.
func (m *member) readingSince() (since time.Time) {
	for _, a := range m.attempts {
		if !a.readingSince.IsZero() && (since.IsZero() || a.readingSince.Before(since)) {
			since = a.readingSince
		}
	}
	return since
}

// perishable is true if the cluster is about to lose something of the member, or has lost it. A restart loses the log before the last.
func (m *member) perishable() bool {
	for _, a := range m.attempts {
		if a.status.Previous || !m.Finished && a.status.ExitCode != nil && *a.status.ExitCode != 0 || a.status.PodReason != "" {
			return true
		}
	}
	return m.terminating || m.gone
}
