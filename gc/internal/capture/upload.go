package capture

import (
	"context"
	"io"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	uploadWorkers = 8
	// gathering is how long what the cluster still has may wait for its part. Most Jobs are saved within that, and so need none.
	gathering         = 3 * time.Second
	pauseAfterFailure = 2 * time.Second
)

// holding is what a member has that no part has yet, as of one instant. It is read without the lock, and must be closed.
type holding struct {
	member    *member
	ref       tracker.Reference
	ancestors []tracker.Reference
	version   int
	gone      bool
	closed    bool
	manifest  *scratch.Buffer
	attempts  []heldAttempt
}

type heldAttempt struct {
	archive.Container
	tail *scratch.Tail
}

// hold expects the lock. For an attempt that is still being read, it says why there is no log yet.
func (m *member) hold() *holding {
	h := &holding{
		member: m, ref: m.Reference, ancestors: m.ancestors, version: m.version, gone: m.gone, closed: m.closed, manifest: m.manifest,
	}
	if h.manifest != nil {
		h.manifest.Hold()
	}
	for _, a := range m.attempts {
		held := heldAttempt{Container: a.status}
		switch {
		case a.tail != nil:
			a.tail.Hold()
			held.Log, held.tail = a.log, a.tail
		case a.log.State == archive.Unavailable:
			held.Log = a.log
		case a.log.State == "" && !a.readingSince.IsZero() && !a.status.NeverRan():
			held.Log = archive.Log{State: archive.Unavailable, Why: notFetched(a.failure)}
		}
		h.attempts = append(h.attempts, held)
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

func (h *holding) raw() (raw informers.Raw, err error) {
	if h.manifest != nil {
		raw.Resource = h.ref.API
		raw.Data, err = io.ReadAll(h.manifest.Section(0, h.manifest.Size()))
	}
	return raw, err
}

func (h *holding) addTo(draft *archive.Draft, raw informers.Raw) error {
	if raw.Data != nil {
		obj, err := raw.Whole()
		if err != nil {
			return err
		}
		draft.AddObject(h.ref.API.GroupResource().String(), obj, h.ref.Finished)
	}
	for _, a := range h.attempts {
		draft.AddAttempt(a.Container, a.tail)
	}
	return nil
}

// runUploads writes a part for each member that is ready, until ctx ends.
func (c *Capturer) runUploads(ctx context.Context) {
	workers := make(slots, uploadWorkers)
	for ; ctx.Err() == nil; wait(ctx, c.wake, 250*time.Millisecond) {
		ready := c.readyMembers(c.Runs.Term() != 0)
		for _, m := range ready {
			if !workers.take(ctx.Done(), nil) {
				return
			}
			c.running.Go(func() {
				defer workers.give()
				c.upload(ctx, m)
			})
		}
		if len(ready) > 0 {
			c.wakeUploads()
		} else {
			timers.Sleep(ctx, 10*time.Millisecond) // A flood of events must not have all members looked at for each.
		}
	}
}

func (c *Capturer) wakeUploads() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// readyMembers gives a few, with those first that the cluster may no longer have. On a standby it gives none, and forgets the old.
func (c *Capturer) readyMembers(leads bool) []*member {
	c.mu.Lock()
	defer c.mu.Unlock()
	var urgent, others []*member
	for m := range c.inHand {
		waited := time.Since(m.unwrittenSince)
		switch {
		case m.run == nil || m.uploading || m.written == m.version:
		case !leads && waited > tracker.StandbyMemory:
			if c.markWritten(m, m.version); m.closed {
				c.drop(m)
			}
		case !leads || time.Now().Before(m.notBefore):
		// Most operators but that of Jobs can delete a Pod as soon as it ends.
		case m.perishable() || m.closed && m.run.Identity.Resource != kinds.JobResource && m.run.UID() != m.UID:
			urgent = append(urgent, m)
		case waited > gathering:
			others = append(others, m)
		}
	}
	ready := append(urgent, others...)
	ready = ready[:min(len(ready), 4*uploadWorkers)]
	for _, m := range ready {
		m.uploading = true
	}
	return ready
}

func (c *Capturer) upload(ctx context.Context, m *member) {
	c.mu.Lock()
	r, known, object, urgent := m.run, m.run.Run, m.object, m.perishable()
	h := m.hold()
	needless := m.dropped || m.written == m.version
	c.mu.Unlock()
	defer h.close()
	if !urgent && object != nil && c.Runs.LineageOf(object).Run.Finished() { // Its record is about to be written, and will have it.
		needless = true
	}
	var part archive.Part
	var err error
	if !needless {
		part, err = c.writePart(ctx, r, known, h)
	}
	if err != nil && ctx.Err() == nil {
		c.Logger.Debug("cannot write what was captured", zap.String("namespace", m.Namespace), zap.String("name", m.Name), zap.Error(err))
	}
	if c.endUpload(h, part, err == nil && !needless) {
		c.Runs.Captured(known.UID())
	}
}

// endUpload reports whether the part has something that no record has.
func (c *Capturer) endUpload(h *holding, part archive.Part, written bool) (news bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := h.member
	m.uploading = false
	switch {
	case !written:
		m.notBefore = time.Now().Add(pauseAfterFailure)
		return false
	case m.dropped || m.written >= h.version: // A record has taken it meanwhile, or its run is gone.
		c.parts.remove([]archive.Part{part})
		return false
	}
	c.parts.add(part)
	c.parts.remove(m.noteOldPart(part, h))
	c.markWritten(m, h.version)
	c.advance(m)
	return true
}

// noteOldPart returns the parts that no record will want, of a container that restarts without end.
func (m *member) noteOldPart(part archive.Part, h *holding) (unwanted []archive.Part) {
	var logs []heldAttempt
	for _, a := range h.attempts {
		if a.tail != nil {
			logs = append(logs, a)
		}
	}
	if len(logs) != 1 || logs[0].Attempt == 1 {
		return nil
	}
	if m.oldParts == nil {
		m.oldParts = map[archive.Part]archive.Container{}
	}
	m.oldParts[part] = logs[0].Container
	for old, of := range m.oldParts {
		if of.Name == logs[0].Name && of.Attempt <= logs[0].Attempt-archive.MostAttempts {
			unwanted = append(unwanted, old)
			delete(m.oldParts, old)
		}
	}
	return unwanted
}

func (c *Capturer) writePart(ctx context.Context, r *run, known tracker.Run, h *holding) (archive.Part, error) {
	draft := archive.NewDraft(known.Identity, c.Contents, time.Now())
	defer draft.Discard()
	raw, err := h.raw()
	if raw.Data == nil && !h.gone { // The manifest shows what is secret in the logs.
		raw, err = c.getRaw(ctx, h.ref)
	}
	if err == nil {
		err = h.addTo(draft, raw)
	}
	if err == nil {
		err = c.shareSecrets(ctx, r, h.ancestors, draft.Masker())
	}
	if err != nil {
		known.Metrics.SavingFailed(metrics.CauseCluster)
		return archive.Part{}, err
	}
	part, err := c.Store.SavePart(ctx, draft, string(h.ref.UID), h.closed)
	if err != nil {
		known.Metrics.SavingFailed(metrics.CauseStore)
	}
	return part, err
}

// shareSecrets teaches a part's masker what is secret in its owners, which it reads once for the run, and the run what is in the part.
func (c *Capturer) shareSecrets(ctx context.Context, r *run, owners []tracker.Reference, part *mask.Masker) error {
	c.mu.Lock()
	uid, last := r.UID(), r.last
	c.mu.Unlock()
	secrets := &r.secrets
	secrets.Lock()
	defer secrets.Unlock()
	if secrets.read == nil {
		secrets.ofOwners, secrets.ofMembers, secrets.read = mask.New(c.Contents.Mask), mask.New(c.Contents.Mask), map[types.UID]bool{}
	}
	learn := func(uid types.UID, raw informers.Raw) {
		if obj, err := raw.Whole(); raw.Data != nil && err == nil && !secrets.read[uid] {
			secrets.ofOwners.Learn(obj.Object)
		}
		secrets.read[uid] = raw.Data != nil || secrets.read[uid]
	}
	if last.Data != nil && !secrets.read[uid] {
		learn(uid, last)
	}
	for _, owner := range owners {
		if secrets.read[owner.UID] {
			continue
		}
		raw, err := c.getRaw(ctx, owner)
		if err != nil {
			return err
		}
		learn(owner.UID, raw)
	}
	secrets.ofMembers.LearnFrom(part)
	part.LearnFrom(secrets.ofOwners)
	return nil
}
