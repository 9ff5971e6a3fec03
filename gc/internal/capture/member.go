package capture

import (
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// member is a Pod of a run, or any other descendant once it is gone. The Capturer's lock guards it, and its attempts.
type member struct {
	witness.Reference
	object    *slim.Object // nil if only the saver has shown it
	run       *run         // nil while that is undecided
	ancestors []witness.Reference
	seenAt    time.Time // at first
	attempts  []*attempt
	// changed is closed, and replaced, at each new state.
	changed chan struct{}

	terminating, gone bool
	listed            bool // The list that is under way has shown it.
	dropped           bool // It is no longer among roster.members.

	// manifest is the latest state. It is there only while the member is in hand. No log is read without it, since it shows what
	// is secret there. So only a member that is gone can be in hand and lack it.
	manifest *scratch.Buffer
	// version counts what has been captured, and written is the last version that a part or a record has.
	version, written int
	unwrittenSince   time.Time
	touchedAt        time.Time // when the last version was made
	notBefore        time.Time // for the next upload
	uploading        bool
	closed           bool // The version that says that it has ended has been made.
	// partsWith has the attempts that were new in each part, so that it can go once no record would keep any of them.
	partsWith map[archive.Part][]record.Container
}

// attempt is one of a container.
type attempt struct {
	status record.Container
	// served is false once the Pod's status no longer tells of it, and so the kubelet no longer serves its log.
	served bool
	log    record.Log
	tail   *scratch.Tail // nil once it is written, or if the log has no file
	// version is the member's, as of when the attempt last had something new.
	version int

	readingSince time.Time // zero unless a goroutine is at it
	failure      error     // of the last try
	settled      bool      // Nothing more is to be read.
	// snapshot asks for the log of a container that still runs, and snapped says that this has been tried.
	snapshot, snapped bool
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
	m.version, m.touchedAt = m.version+1, time.Now()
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

// wantsReading is true for an attempt that has ended, or is about to, or of which a record needs what there is.
func (m *member) wantsReading(a *attempt) bool {
	return !a.settled && !a.status.NeverRan() && (a.status.HasEnded() || !a.served || m.gone || m.Finished ||
		m.terminating && a.status.IsRunning() || a.snapshot && !a.snapped)
}

func (m *member) needsWork() bool {
	return (m.Finished || m.gone) && !m.closed || slices.ContainsFunc(m.attempts, m.wantsReading)
}

// perishable is true if the cluster is about to lose something of the member, or has lost it. A restart loses the log before the last.
func (m *member) perishable() bool {
	return m.terminating || m.gone || slices.ContainsFunc(m.attempts, func(a *attempt) bool {
		return a.status.Previous || a.status.PodReason != "" || m.mayRestartAfter(a.status)
	})
}

// mayRestartAfter is true for an attempt that has ended, and that another may follow.
func (m *member) mayRestartAfter(a record.Container) bool {
	always := a.Sidecar || m.object != nil && m.object.Facts().Service
	return !m.Finished && a.ExitCode != nil && (a.Previous || always || *a.ExitCode != 0)
}

// setManifest keeps the one before if the disk is full, since that still shows what is secret in the logs.
func (m *member) setManifest(data []byte) {
	manifest := &scratch.Buffer{}
	if _, err := manifest.Write(data); err != nil {
		manifest.Close()
		return
	}
	m.freeManifest()
	m.manifest = manifest
}

func (m *member) freeManifest() {
	if m.manifest != nil {
		m.manifest.Close()
		m.manifest = nil
	}
}

// attemptOf returns nil for one that the member does not have.
func (m *member) attemptOf(status record.Container) *attempt {
	for _, a := range m.attempts {
		if a.status.Name == status.Name && a.status.Attempt == status.Attempt {
			return a
		}
	}
	return nil
}

// updateAttempts takes those that the Pod's status tells of now.
func (m *member) updateAttempts(current []record.Container) {
	for _, a := range m.attempts {
		a.served = false
	}
	latest := map[string]int{}
	for _, status := range current {
		a := m.attemptOf(status)
		if a == nil {
			a = &attempt{}
			m.attempts = append(m.attempts, a)
		}
		a.update(status)
		latest[status.Name] = status.Attempt
	}
	// A container may restart without end, also while the store is down.
	m.attempts = slices.DeleteFunc(m.attempts, func(a *attempt) bool {
		written := a.settled && a.version <= m.written
		if a.served || !a.readingSince.IsZero() || !written && !a.status.NeverRan() && !isLeftOut(a.status, latest[a.status.Name]) {
			return false
		}
		a.tail.Close()
		return true
	})
}

// isLeftOut is true for an attempt that no record keeps, since it is not the first and enough have followed it.
func isLeftOut(a record.Container, latest int) bool {
	return a.Attempt > 1 && a.Attempt <= latest-draft.MostAttempts
}

// update never lets go of an exit code, since the kubelet replaces that with a placeholder once it has lost the container.
func (a *attempt) update(status record.Container) {
	a.served = true
	if status.ExitCode == nil && (a.status.ExitCode != nil || status.NeverRan() && !a.status.StartedAt.IsZero()) {
		return
	}
	if status.ExitCode != nil && a.status.IsRunning() { // Whatever was read or given up while it ran, it has an end to read now.
		a.settled = false
	}
	a.status = status
}
