package tracker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// coverage knows which resources are not being followed, so that an owner could have dependents that the index lacks.
type coverage struct {
	tracker *Tracker
	scopes  map[string]*scope // by namespace, or one under "" for the whole cluster
}

// scope is a namespace that has feeds of its own, or the whole cluster.
type scope struct {
	volumes    *VolumeFeed
	unfollowed verdict.Unfollowed
	anyFailing bool
}

func newCoverage(t *Tracker) *coverage { return &coverage{tracker: t, scopes: map[string]*scope{}} }

func (c *coverage) unfollowedIn(namespace string) verdict.Unfollowed {
	if s := cmp.Or(c.scopes[""], c.scopes[namespace]); s != nil {
		return s.unfollowed
	}
	return verdict.Unfollowed{}.WithLoading(slim.VolumeClaimResource).WithLoading(kinds.PodResource)
}

// update must be called whenever a feed comes, goes, or changes its health.
func (c *coverage) update() {
	t := c.tracker
	resources := slices.Sorted(maps.Keys(t.kinds))
	for name, s := range c.scopes {
		var now verdict.Unfollowed
		var failing []string
		add := func(resource string, up, failed bool) {
			switch {
			case failed:
				now, failing = now.WithFailing(resource), append(failing, resource)
			case !up:
				now = now.WithLoading(resource)
			}
		}
		for _, resource := range resources {
			f := t.kinds[resource].feedOf(name)
			add(resource, f.up(), t.kinds[resource].unwatchable || f != nil && f.Failing())
		}
		add(slim.VolumeClaimResource, s.volumes.up, s.volumes.Failing())
		before := s.unfollowed
		if s.unfollowed = now; now != before {
			t.Changes.noteInput()
		}
		if len(failing) > 0 && !s.anyFailing {
			s.volumes.log.Warn("what may own an object that cannot be read is kept for now", zap.Strings("unread", failing))
		}
		s.anyFailing = len(failing) > 0
		if !now.KeepsAlike(before) {
			for namespace := range t.occupied() {
				if s.volumes.Covers(namespace) {
					t.requestForDoubt(namespace)
				}
			}
		}
	}
}

// volumesState sums up all the feeds of volume claims.
func (c *coverage) volumesState() (loading, failing bool) {
	for _, s := range c.scopes {
		loading, failing = loading || !s.volumes.up && !s.volumes.Failing(), failing || s.volumes.Failing()
	}
	return loading, failing
}

// podsKnown is false if e could own Pods that are not being watched.
func (c *coverage) podsKnown(e *entry) bool {
	pods := c.tracker.kinds[kinds.PodResource]
	return pods != nil && (e.partition.kind == pods || pods.feedOf(e.partition.namespace).up())
}

// descendantsPending reports whether e may have descendants that a watch has yet to bring. That is so while Pods
// are tracked but their watch is down, and for the first moments in which any kind is being listed.
func (c *coverage) descendantsPending(e *entry) bool {
	const longestWait = 5 * time.Second
	p := e.partition
	if p.kind.resource == kinds.PodResource {
		return false
	}
	for _, kind := range c.tracker.kinds {
		if f := kind.feedOf(p.namespace); f != nil && !f.synced && !f.Failing() && time.Since(f.created) < longestWait {
			return true
		}
	}
	return c.tracker.kinds[kinds.PodResource] != nil && p.namespace != "" && !c.podsKnown(e)
}
