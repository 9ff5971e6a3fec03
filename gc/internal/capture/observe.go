package capture

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// longestLag is how long an owner's watch may take to catch up with that of Pods, once all have synced.
const longestLag = 10 * time.Second

// Saw takes a state of a Pod, or the last of another descendant.
func (c *Capturer) Saw(seen witness.Sighting) {
	object := seen.Object
	c.mu.Lock()
	known := c.members[object.UID()] != nil
	if object.Facts().NoArchive && (known || object.Resource() != kinds.PodResource) {
		c.optedOut[object.UID()] = time.Now()
	} else if !object.Facts().NoArchive {
		delete(c.optedOut, object.UID())
	}
	c.mu.Unlock()
	if !known && seen.Listed && object.Outcome() != "" { // A list has too many of these, and catchUp picks out those that matter.
		return
	}
	switch chain, lineage := c.lineageOf(object); {
	case lineage.Membership == witness.Outside:
		c.exclude(object)
	case c.take(seen, chain, lineage) && lineage.Saved: // The run must not be deleted while this is being read.
		c.Runs.Captured(lineage.Run.UID())
	}
}

// lineageOf adds what only the Capturer knows to the tracker's answer.
func (c *Capturer) lineageOf(object *slim.Object) ([]*slim.Object, witness.Lineage) {
	c.mu.Lock()
	chain := c.chainOf(object)
	optsOut := slices.ContainsFunc(chain, c.optsOut)
	c.mu.Unlock()
	if optsOut {
		return chain, witness.Lineage{Membership: witness.Outside}
	}
	return chain, c.Runs.LineageOf(chain...)
}

// exclude forgets an object that is not to be saved, and removes its parts. On a standby, or in a dry run, the store keeps those.
func (c *Capturer) exclude(object *slim.Object) {
	c.mu.Lock()
	if m := c.members[object.UID()]; m != nil {
		c.drop(m)
	}
	// One that is orphaned, or outlives its run, leaves its parts to that run's record.
	parts := slices.DeleteFunc(c.parts.ofObject(object.UID()), func(part archive.Part) bool {
		ownerless := len(object.Owners()) == 0 || c.departed[types.UID(part.RunUID)] != nil
		return ownerless && part.RunUID != part.ObjectUID && !c.optsOut(object)
	})
	c.mu.Unlock()
	if len(parts) > 0 && c.Runs.Synced() {
		c.parts.remove(parts...)
	}
}

// take makes an object a member, unless no record needs it. It reports whether that is then in hand.
func (c *Capturer) take(seen witness.Sighting, chain []*slim.Object, lineage witness.Lineage) (inHand bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	object, finished := seen.Object, seen.Object.Outcome() != ""
	m, r := c.members[object.UID()], c.runOf(chain, lineage)
	switch {
	case r != nil && r.UID() == object.UID() && seen.Gone && !finished: // The tracker has never known this run.
		c.forget(r.UID())
		return false
	case m != nil:
	// Most of these are the Pods that go after their owner was saved and deleted.
	case r == nil && (seen.Gone || finished && time.Since(object.FinishedAt()) > longestLag):
		return false
	case r != nil && finished && lineage.Saved: // The record has it.
		c.dropIfEmpty(r)
		return false
	default:
		m = c.addMember(witness.Reference{API: seen.Raw.Resource, Namespace: object.Namespace(), Name: object.Name(), UID: object.UID()})
	}
	m.object, m.listed = object, m.listed || seen.Listed
	if r != nil {
		c.joinWith(m, r, chain, lineage)
	}
	m.Finished, m.terminating, m.gone = finished, object.Terminating(), seen.Gone
	c.readStatus(m, seen.Raw)
	return c.takeInHand(m, seen.Raw.Data)
}

// readStatus expects the lock.
func (c *Capturer) readStatus(m *member, raw informers.Raw) {
	if raw.Resource.Resource != kinds.PodResource {
		return
	}
	pod, err := raw.Pod()
	if err != nil {
		c.Logger.Warn("cannot decode a Pod for the archive",
			zap.String("namespace", m.Namespace), zap.String("name", m.Name), zap.Error(err))
		return
	}
	m.updateAttempts(record.ContainersOf(pod))
}

// takeInHand starts what a member's new state calls for, if there is room. The manifest may be nil. It expects the lock.
func (c *Capturer) takeInHand(m *member, manifest []byte) (inHand bool) {
	m.signal()
	if !c.isInHand(m) && !m.needsWork() {
		c.markWritten(m, m.written)
		return false
	}
	if !c.isInHand(m) && !c.hasRoomFor(m) {
		if m.gone { // The record will count it among its gaps.
			c.drop(m)
		}
		return false
	}
	if manifest != nil {
		m.setManifest(manifest)
	}
	if m.manifest != nil || m.gone {
		c.inHand[m] = struct{}{}
		c.advance(m)
	}
	return c.isInHand(m)
}

// advance starts the reads that a member in hand needs, and has it written once they have ended. It expects the lock.
func (c *Capturer) advance(m *member) {
	if m.run == nil || !c.isInHand(m) || c.lifetime.Err() != nil {
		return
	}
	for _, a := range m.attempts {
		switch {
		case !a.readingSince.IsZero() || !m.wantsReading(a):
		case c.Contents.Logs:
			a.readingSince = time.Now()
			c.running.Go(func() { newFetch(c, m, a).run(c.lifetime) })
		case a.status.HasEnded() || !a.served || m.gone || m.Finished: // Its exit code is all that is wanted.
			a.settled, a.version = true, m.touch()
		}
	}
	if (m.Finished || m.gone) && !m.closed && m.readingSince().IsZero() {
		m.closed = true
		m.touch()
	}
	if m.written == m.version {
		c.markWritten(m, m.written)
		return
	}
	c.wakeUploads()
}

// ListedPods ends the members that a list has not shown. Their last state was missed, so only what was seen of their attempts is kept.
func (c *Capturer) ListedPods(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed = true
	for _, m := range c.members {
		if namespace != "" && m.Namespace != namespace {
			continue
		}
		if !m.listed && !m.gone && m.object != nil {
			m.gone = true
			c.takeInHand(m, nil)
		}
		m.listed = false
	}
}

// Departed keeps a run that went unsaved open for its descendants, until Forget.
func (c *Capturer) Departed(departure witness.Departure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runFor(departure.Run)
	r.Run, r.last, r.aliases = departure.Run, departure.Last, append(r.aliases, r.UID())
	for _, descendant := range departure.Descendants {
		r.aliases = append(r.aliases, descendant.UID)
	}
	for _, uid := range r.aliases {
		c.departed[uid] = r
	}
}

// Forget is for a run that is gone, and will get no more of a record. Its parts are removed.
func (c *Capturer) Forget(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(uid)
}

// Forgotten drops a run of which a write has given archive.ErrForgotten. It takes that error.
func (c *Capturer) Forgotten(run record.Identity, err error) {
	c.Forget(types.UID(run.UID))
	log := c.Logger.With(zap.String("resource", run.Resource), zap.String("namespace", run.Namespace), zap.String("name", run.Name),
		zap.String("uid", run.UID))
	if errors.Is(err, archive.ErrRemains) {
		log.Error("cannot erase a forgotten run; if it has a record again, repeat `kubectl ttl forget`", zap.Error(err))
	} else {
		log.Info("not saved, since it has been forgotten")
	}
}

func (c *Capturer) forget(uid types.UID) {
	if r := c.runs[uid]; r != nil {
		c.dropRun(r)
	}
	c.parts.remove(c.parts.of(uid)...)
}
