package capture

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// catchUpsPerSecond bounds the reading of the Pods that ended while no watch was open, or that found no room.
	catchUpsPerSecond = 50
	reviewInterval    = time.Minute
	// optOutMemory is how long the descendants of an owner that opts out may outlive it.
	optOutMemory = time.Hour
)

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
	object := m.object
	c.mu.Unlock()
	chain, lineage := c.lineageOf(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.dropped || m.run != nil {
		return
	}
	switch r := c.runOf(chain, lineage); {
	case r != nil:
		c.joinWith(m, r, chain, lineage)
		c.takeInHand(m, nil)
	case lineage.Membership == witness.Outside, min(time.Since(m.seenAt), time.Since(syncedSince)) > longestLag:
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
			if !written[pod.UID()] && !c.isActive(pod.UID()) && limiter.Wait(ctx) == nil {
				c.readAgain(ctx, pod)
			}
		}
	}
}

// readAgain leaves a Pod that it cannot read to the saver, or to the Pod's next event.
func (c *Capturer) readAgain(ctx context.Context, pod *slim.Object) {
	raw, err := c.getRaw(ctx, witness.Reference{API: informers.Pods(), Namespace: pod.Namespace(), Name: pod.Name(), UID: pod.UID()})
	if err == nil && raw.Data != nil && !c.isActive(pod.UID()) {
		c.Saw(witness.Sighting{Object: pod, Raw: raw})
	}
}

// getRaw gives no data if that very object is gone.
func (c *Capturer) getRaw(ctx context.Context, ref witness.Reference) (raw informers.Raw, _ error) {
	obj, err := c.Cluster.GetWhole(ctx, ref.API, ref.Namespace, ref.Name)
	if err != nil || obj.GetUID() != ref.UID {
		return raw, informers.IgnoreGone(err)
	}
	raw.Resource = ref.API
	raw.Data, err = json.Marshal(obj.Object)
	return raw, err
}

// review lets go of what is no longer to be saved, and takes in hand what has found no room, until ctx ends. No event tells of
// an owner or a Namespace that opts out, of a rule that ceases to archive, or of a dry run.
func (c *Capturer) review(ctx context.Context) {
	limiter := rate.NewLimiter(catchUpsPerSecond, 1)
	for timers.Sleep(ctx, reviewInterval) {
		c.mu.Lock()
		maps.DeleteFunc(c.optedOut, func(_ types.UID, seen time.Time) bool { return time.Since(seen) > optOutMemory })
		members, runs := slices.Collect(maps.Values(c.members)), slices.Collect(maps.Values(c.runs))
		c.mu.Unlock()
		for _, m := range members {
			if _, wanted := c.recheck(m); wanted && c.waitsForRoom(m) && limiter.Wait(ctx) == nil {
				c.takeAgain(ctx, m)
			}
		}
		for _, r := range runs {
			c.reviewRun(r)
		}
	}
}

// recheck excludes a member that is no longer to be saved. A run that has departed is saved as it was then.
func (c *Capturer) recheck(m *member) (_ witness.Lineage, wanted bool) {
	c.mu.Lock()
	object, departed := m.object, m.run != nil && m.run.aliases != nil
	c.mu.Unlock()
	if object == nil || departed {
		return witness.Lineage{}, true
	}
	_, lineage := c.lineageOf(object)
	if lineage.Membership == witness.Outside && c.Runs.Synced() {
		c.exclude(object)
		return lineage, false
	}
	return lineage, true
}

func (c *Capturer) waitsForRoom(m *member) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !m.dropped && !c.isInHand(m) && m.needsWork() && c.hasRoomFor(m)
}

// takeAgain takes only the manifest from the cluster, since the watch may have older states to bring yet.
func (c *Capturer) takeAgain(ctx context.Context, m *member) {
	raw, err := c.getRaw(ctx, witness.Reference{API: m.API, Namespace: m.Namespace, Name: m.Name, UID: m.UID})
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && !m.dropped && !c.isInHand(m) {
		c.takeInHand(m, raw.Data)
	}
}

// reviewRun drops a run that nothing claims. The tracker does not know one that is a Pod and still runs.
func (c *Capturer) reviewRun(r *run) {
	c.mu.Lock()
	known := r.Run
	c.mu.Unlock()
	if c.Runs.ClaimOn(known.Identity.Scope(), known.UID()) == witness.MayBeClaimed {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.aliases == nil && c.members[known.UID()] == nil {
		c.dropRun(r)
	}
}
