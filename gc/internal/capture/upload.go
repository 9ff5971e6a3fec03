package capture

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	uploadWorkers = 8
	// gathering is how long what the cluster still has may wait for its part. Most Jobs are saved within that, and so need none.
	gathering = 3 * time.Second
	// gatheringIfFinished is the same for a run whose record is about to be written, and will have it.
	gatheringIfFinished = time.Minute
	// After a failure, a member waits for a quarter of the time that it has waited already, within these bounds.
	pauseAfterFailure        = 2 * time.Second
	longestPauseAfterFailure = 30 * time.Second
)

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
		case !leads && time.Since(m.touchedAt) > witness.StandbyMemory:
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
	ready, most := append(urgent, others...), 4*uploadWorkers
	// Making a part costs time, so a store that fails is tried with one after each pause.
	if failing := !c.storeFailedAt.IsZero(); failing && time.Since(c.storeFailedAt) < pauseAfterFailure {
		most = 0
	} else if failing && len(ready) > 0 {
		most, c.storeFailedAt = 1, time.Now()
	}
	ready = ready[:min(len(ready), most)]
	for _, m := range ready {
		m.uploading = true
	}
	return ready
}

func (c *Capturer) upload(ctx context.Context, m *member) {
	lineage, _ := c.recheck(m)
	c.mu.Lock()
	r := m.run
	known, last := r.Run, r.last
	leftToRecord := lineage.Run.Finished() && !m.perishable() && time.Since(m.unwrittenSince) < gatheringIfFinished
	if m.dropped || m.written == m.version || leftToRecord {
		m.putOffUpload()
		c.mu.Unlock()
		return
	}
	h, secrets, departed := m.hold(), c.secretsOf(r), r.aliases != nil
	c.mu.Unlock()
	defer h.close()

	d := draft.New(known.Identity, c.Contents, time.Now())
	defer d.Discard()
	err := h.addState(d, true)
	if err == nil {
		h.addLogs(d, true)
		err = secrets.share(d.Masker(), h.ancestors, func(owner witness.Reference) (informers.Raw, error) {
			if owner.UID == known.UID() && departed {
				return last, nil
			}
			return c.readOwner(ctx, known, owner)
		})
	}
	var part archive.Part
	if err == nil {
		part, err = c.savePart(ctx, known, d, h)
	}
	if errors.Is(err, archive.ErrForgotten) {
		c.Forgotten(known.Identity, err)
	} else if err != nil && ctx.Err() == nil {
		c.Logger.Debug("cannot write what was captured", zap.String("namespace", m.Namespace), zap.String("name", m.Name), zap.Error(err))
	}
	if c.endUpload(h, part, err) {
		c.Runs.Captured(known.UID())
	}
}

var errRunWent = errors.New("its run is gone, and the watch has yet to bring its last state")

// readOwner gives no data for an owner that is gone, unless that is the run itself.
func (c *Capturer) readOwner(ctx context.Context, run witness.Run, owner witness.Reference) (informers.Raw, error) {
	raw, err := c.getRaw(ctx, owner)
	switch {
	case err != nil:
		run.Metrics.SavingFailed(metrics.CauseCluster)
	case raw.Data == nil && owner.UID == run.UID():
		err = errRunWent
	}
	return raw, err
}

func (c *Capturer) savePart(ctx context.Context, run witness.Run, d *draft.Draft, h *holding) (archive.Part, error) {
	part, err := c.Store.SavePart(ctx, d, string(h.ref.UID), h.closed)
	var failedAt time.Time
	if err != nil && !errors.Is(err, archive.ErrForgotten) {
		failedAt = time.Now()
		run.Metrics.SavingFailed(metrics.CauseStore)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.storeFailedAt = failedAt
	return part, err
}

// endUpload reports whether the part has something that no record has.
func (c *Capturer) endUpload(h *holding, part archive.Part, err error) (news bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := h.member
	switch m.uploading = false; {
	case err != nil:
		m.putOffUpload()
		return false
	case m.dropped || m.written >= h.version: // A record has taken it meanwhile, or its run is gone.
		c.parts.remove(part)
		return false
	}
	c.parts.add(part)
	c.parts.remove(m.notePart(part, h)...)
	c.markWritten(m, h.version)
	c.advance(m)
	return true
}

func (m *member) putOffUpload() {
	m.uploading = false
	m.notBefore = time.Now().Add(min(longestPauseAfterFailure, max(pauseAfterFailure, time.Since(m.unwrittenSince)/4)))
}

// notePart returns the parts that no record will want, of a container that restarts without end.
func (m *member) notePart(part archive.Part, h *holding) (unwanted []archive.Part) {
	var news []record.Container
	latest := map[string]int{}
	for _, a := range h.attempts {
		if latest[a.status.Name] = max(latest[a.status.Name], a.status.Attempt); a.version > h.written {
			news = append(news, a.status)
		}
	}
	for old, attempts := range m.partsWith {
		if !slices.ContainsFunc(attempts, func(a record.Container) bool { return !isLeftOut(a, latest[a.Name]) }) {
			unwanted = append(unwanted, old)
			delete(m.partsWith, old)
		}
	}
	if len(news) > 0 && !slices.ContainsFunc(news, func(a record.Container) bool { return a.Attempt == 1 }) {
		if m.partsWith == nil {
			m.partsWith = map[archive.Part][]record.Container{}
		}
		m.partsWith[part] = news
	}
	return unwanted
}
