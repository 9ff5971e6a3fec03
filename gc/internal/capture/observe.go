package capture

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// longestLag is how long an owner's watch may take to catch up with that of Pods, once all have synced.
	longestLag = 10 * time.Second
	// catchUpsPerSecond bounds the reading of the Pods that ended while no watch was open.
	catchUpsPerSecond = 50
)

// Saw takes a state of a Pod, or the last of another descendant.
func (c *Capturer) Saw(seen tracker.Sighting) {
	object := seen.Object
	finished := object.Outcome() != ""
	c.mu.Lock()
	known, chain := c.members[object.UID] != nil, c.chainOf(object)
	c.mu.Unlock()
	if !known && seen.Listed && finished { // A list has too many of these, and catchUp picks out those that matter.
		return
	}
	lineage := c.Runs.LineageOf(chain...)

	c.mu.Lock()
	defer c.mu.Unlock()
	m, r := c.members[object.UID], c.runOf(chain, lineage)
	switch {
	case r == nil && lineage.Membership == tracker.Outside:
		if m != nil {
			c.drop(m)
		}
		return
	case r != nil && r.UID() == object.UID && seen.Gone && !finished: // The tracker has never known this run.
		c.forget(r.UID())
		return
	case m != nil:
	// Most of these are the Pods that go after their owner was saved and deleted.
	case r == nil && (seen.Gone || finished && time.Since(object.FinishedAt()) > longestLag):
		return
	case r != nil && finished && lineage.Saved: // The record has it.
		c.dropIfEmpty(r)
		return
	default:
		m = c.addMember(tracker.Reference{API: seen.Raw.Resource, Namespace: object.Namespace(), Name: object.Name, UID: object.UID})
	}
	m.object, m.listed = object, m.listed || seen.Listed
	if r != nil {
		c.joinWith(m, r, chain, lineage)
	}
	m.Finished, m.terminating, m.gone = finished, object.Terminating(), seen.Gone
	c.apply(m, seen.Raw)
}

// chainOf gives an object, and then the Pods above it that still run, as a Spark driver does. It expects the lock.
func (c *Capturer) chainOf(object *slim.Object) []*slim.Object {
	chain := []*slim.Object{object}
	for len(chain) < verdict.DeepestTree {
		owner := c.members[chain[len(chain)-1].Owner]
		if owner == nil || owner.object == nil || owner.Finished && !owner.gone {
			break
		}
		chain = append(chain, owner.object)
	}
	return chain
}

// runOf also knows the runs that have departed, whose descendants the cluster then deletes. It expects the lock.
func (c *Capturer) runOf(chain []*slim.Object, lineage tracker.Lineage) *run {
	switch lineage.Membership {
	case tracker.Member:
		return c.runFor(lineage.Run)
	case tracker.Outside:
		return nil
	case tracker.Undecided:
	}
	owners := chain[len(chain)-1].Owners()
	for _, ancestor := range lineage.Ancestors {
		owners = append(owners, ancestor.Owners...)
	}
	for _, uid := range owners {
		if r := c.departed[uid]; r != nil && !chain[0].Facts().NoArchive {
			return r
		}
	}
	return nil
}

func (c *Capturer) joinWith(m *member, r *run, chain []*slim.Object, lineage tracker.Lineage) {
	c.join(m, r)
	if lineage.Membership != tracker.Member {
		return
	}
	m.ancestors = slices.Clip(lineage.Ancestors)
	for _, pod := range chain[1:] {
		m.ancestors = append(m.ancestors, tracker.Reference{API: informers.Pods(), Namespace: pod.Namespace(), Name: pod.Name, UID: pod.UID})
	}
}

// apply takes a member's new state, and starts what that calls for. It expects the lock.
func (c *Capturer) apply(m *member, raw informers.Raw) {
	if raw.Data != nil && raw.Resource.Resource == kinds.PodResource {
		pod, err := raw.Pod()
		if err != nil {
			c.Logger.Warn("cannot decode a Pod for the archive", zap.String("namespace", m.Namespace), zap.String("name", m.Name), zap.Error(err))
			return
		}
		m.updateAttempts(archive.ContainersOf(pod))
	}
	m.signal()
	_, inHand := c.inHand[m]
	if !inHand && !m.needsWork() {
		c.markWritten(m, m.written)
		return
	}
	if !inHand && (len(c.inHand) >= mostInHand || len(c.inHand) >= mostInHand/2 && !m.perishable()) {
		if m.gone { // The record will count it among its gaps.
			c.drop(m)
		}
		return
	}
	if c.inHand[m] = struct{}{}; raw.Data != nil {
		m.setManifest(raw.Data)
	}
	c.advance(m)
}

// updateAttempts never lets go of an exit code, since the kubelet replaces that with a placeholder once it has lost the container.
func (m *member) updateAttempts(current []archive.Container) {
	for _, a := range m.attempts {
		a.served = false
	}
	for _, status := range current {
		i := slices.IndexFunc(m.attempts, func(a *attempt) bool { return a.status.Name == status.Name && a.status.Attempt == status.Attempt })
		if i < 0 {
			i, m.attempts = len(m.attempts), append(m.attempts, &attempt{})
		}
		a := m.attempts[i]
		if a.served = true; a.status.ExitCode == nil && (!status.NeverRan() || a.status.StartedAt.IsZero()) || status.ExitCode != nil {
			a.status = status
		}
	}
	// A container may restart without end.
	m.attempts = slices.DeleteFunc(m.attempts, func(a *attempt) bool { return !a.served && a.settled && a.version <= m.written })
}

// wantsReading is true for an attempt that has ended, or is about to, or of which a record needs what there is.
func (m *member) wantsReading(a *attempt) bool {
	return !a.settled && !a.status.NeverRan() && (a.status.HasEnded() || !a.served || m.gone || m.Finished ||
		m.terminating && a.status.IsRunning() || a.snapshot && !a.snapped)
}

func (m *member) needsWork() bool {
	return (m.Finished || m.gone) && !m.closed || slices.ContainsFunc(m.attempts, m.wantsReading)
}

// advance starts the reads that a member in hand needs, and has it written once they have ended. It expects the lock.
func (c *Capturer) advance(m *member) {
	if m.run == nil || m.dropped || c.lifetime.Err() != nil {
		return
	}
	for _, a := range m.attempts {
		switch {
		case !a.readingSince.IsZero() || !m.wantsReading(a):
		case c.Contents.Logs:
			a.readingSince = time.Now()
			c.running.Go(func() { c.fetch(c.lifetime, m, a) })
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
			c.apply(m, informers.Raw{})
		}
		m.listed = false
	}
}

// decideAgain asks once more for the run of each member whose owner was not known, until ctx ends.
func (c *Capturer) decideAgain(ctx context.Context) {
	syncedSince := time.Now()
	for timers.Sleep(ctx, 100*time.Millisecond) {
		c.mu.Lock()
		waiting := slices.Collect(maps.Keys(c.undecided))
		c.mu.Unlock()
		if len(waiting) > 0 && !c.Runs.Synced() {
			syncedSince = time.Now()
		}
		for _, m := range waiting {
			c.decide(m, syncedSince)
		}
	}
}

func (c *Capturer) decide(m *member, syncedSince time.Time) {
	c.mu.Lock()
	chain := c.chainOf(m.object)
	c.mu.Unlock()
	lineage := c.Runs.LineageOf(chain...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.dropped || m.run != nil {
		return
	}
	switch r := c.runOf(chain, lineage); {
	case r != nil:
		c.joinWith(m, r, chain, lineage)
		c.apply(m, informers.Raw{})
	case lineage.Membership == tracker.Outside, min(time.Since(m.seenAt), time.Since(syncedSince)) > longestLag:
		c.drop(m)
	}
}

// catchUp captures the Pods that ended unseen, after each list of Pods and at the start of each term, until ctx ends.
func (c *Capturer) catchUp(ctx context.Context) {
	limiter, caughtUpIn := rate.NewLimiter(catchUpsPerSecond, 1), 0
	for timers.Sleep(ctx, 200*time.Millisecond) {
		term := c.Runs.Term()
		c.mu.Lock()
		needed := term != 0 && (c.listed || term != caughtUpIn)
		c.mu.Unlock()
		if !needed || !c.Runs.Synced() || c.parts.load(ctx) != nil {
			continue
		}
		c.mu.Lock()
		c.listed, caughtUpIn = false, term
		c.mu.Unlock()
		written := c.parts.closedObjects()
		for _, pod := range c.Runs.EndedPods() {
			if !written[pod.UID] && !c.isActive(pod.UID) && limiter.Wait(ctx) == nil {
				c.readAgain(ctx, pod)
			}
		}
	}
}

// readAgain leaves a Pod that it cannot read to the saver, or to the Pod's next event.
func (c *Capturer) readAgain(ctx context.Context, pod *slim.Object) {
	if raw, err := c.getRaw(ctx, tracker.Reference{API: informers.Pods(), Namespace: pod.Namespace(), Name: pod.Name, UID: pod.UID}); err == nil &&
		raw.Data != nil && !c.isActive(pod.UID) {
		c.Saw(tracker.Sighting{Object: pod, Raw: raw})
	}
}

// getRaw gives no data if that very object is gone.
func (c *Capturer) getRaw(ctx context.Context, ref tracker.Reference) (raw informers.Raw, _ error) {
	obj, err := c.Cluster.GetWhole(ctx, ref.API, ref.Namespace, ref.Name)
	if err != nil || obj.GetUID() != ref.UID {
		return raw, informers.IgnoreGone(err)
	}
	raw.Resource = ref.API
	raw.Data, err = json.Marshal(obj.Object)
	return raw, err
}

// Departed keeps a run that went unsaved open for its descendants, until Forget.
func (c *Capturer) Departed(departure tracker.Departure) {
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

func (c *Capturer) forget(uid types.UID) {
	if r := c.runs[uid]; r != nil {
		for _, alias := range r.aliases {
			delete(c.departed, alias)
		}
		r.aliases = nil
		for m := range r.members {
			c.drop(m)
		}
		c.dropIfEmpty(r)
	}
	c.parts.remove(c.parts.of(uid))
}
