package tracker

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/informers"
)

// Presence is what the watches know of whether an object exists.
type Presence int

const (
	// Doubtful is for a kind that has not synced, or whose watch fails.
	Doubtful Presence = iota
	// Present objects exist.
	Present
	// Untracked objects are gone, or else are running again.
	Untracked
	// Unwatched is for a kind that the config does not want, or that the cluster does not serve.
	Unwatched
)

// PresenceOf also returns the API at which an Untracked object can be looked for.
func (t *Tracker) PresenceOf(resource, namespace string, uid types.UID) (Presence, informers.Resource) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kind := t.kinds[resource]
	switch {
	case t.index.byUID.Get(uid) != nil:
		return Present, informers.Resource{}
	case kind == nil:
		return Unwatched, informers.Resource{}
	}
	if f := kind.feedOf(namespace); !f.up() || !f.synced {
		return Doubtful, informers.Resource{}
	}
	return Untracked, kind.api
}

// WorksIn is false for a namespace that --namespace or the config leaves out. The empty name stands for cluster-scoped objects.
func (t *Tracker) WorksIn(namespace string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.worksIn(namespace)
}

func (t *Tracker) worksIn(namespace string) bool {
	limited := t.options.Namespaces
	return (len(limited) == 0 || slices.Contains(limited, namespace)) && !t.judge.ExcludesNamespace(namespace)
}

// NamespaceUID is empty for a Namespace that is gone, or has not been read.
func (t *Tracker) NamespaceUID(name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.teams.Namespace(name).UID()
}
