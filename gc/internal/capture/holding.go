package capture

import (
	"io"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/informers"
)

// holding is what a member has that no part has yet, as of one instant. It is read without the lock, and must be closed.
type holding struct {
	member    *member
	ref       witness.Reference
	ancestors []witness.Reference
	// version and written are the member's.
	version, written int
	gone             bool
	closed           bool
	manifest         *scratch.Buffer
	attempts         []attempt
}

// hold expects the lock.
func (m *member) hold() *holding {
	h := &holding{
		member: m, ref: m.Reference, ancestors: m.ancestors, version: m.version, written: m.written, gone: m.gone, closed: m.closed,
		manifest: m.manifest,
	}
	if h.manifest != nil {
		h.manifest.Hold()
	}
	for _, a := range m.attempts {
		a.tail.Hold()
		h.attempts = append(h.attempts, *a)
	}
	return h
}

func (h *holding) close() {
	if h.manifest != nil {
		h.manifest.Close()
	}
	for _, a := range h.attempts {
		a.tail.Close()
	}
}

// addState adds the manifest, if that is wanted, and the attempts without their logs.
func (h *holding) addState(d *draft.Draft, withManifest bool) error {
	if withManifest && h.manifest != nil {
		data, err := io.ReadAll(h.manifest.Section(0, h.manifest.Size()))
		if err != nil {
			return err
		}
		obj, err := informers.Raw{Resource: h.ref.API, Data: data}.Whole()
		if err != nil {
			return err
		}
		d.AddObject(h.ref.API.GroupResource().String(), obj, h.ref.Finished)
	}
	for _, a := range h.attempts {
		d.AddAttempt(a.status, nil)
	}
	return nil
}

// addLogs follows addState. Only a record says why a log has yet to come, since the first cause that a draft gets is the one it keeps.
func (h *holding) addLogs(d *draft.Draft, isPart bool) {
	for _, a := range h.attempts {
		switch {
		case a.tail != nil, a.log.State == record.Unavailable:
			d.AddAttempt(withLog(a.status, a.log), a.tail)
		case a.log.State == "" && !a.readingSince.IsZero() && !isPart:
			d.AddAttempt(withoutLog(a.status, notFetched(a.failure)), nil)
		}
	}
}

func withLog(attempt record.Container, log record.Log) record.Container {
	attempt.Log = log
	return attempt
}

func withoutLog(attempt record.Container, why string) record.Container {
	return withLog(attempt, record.Log{State: record.Unavailable, Why: why})
}
