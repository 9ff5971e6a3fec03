package teams

import (
	"sync"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/team/teamapi"
	"github.com/ttlgc/ttlgc/informers"
)

// Inputs is the side of a Store that discovery and the informers write to. It is safe for concurrent use.
type Inputs struct {
	lock  sync.Locker
	store *Store
}

// Inputs needs no lock.
func (s *Store) Inputs() Inputs { return Inputs{s.options.Lock, s} }

// SetNamespace stores a Namespace, and reports whether that changed anything.
func (in Inputs) SetNamespace(name string, ns *team.Namespace) (changed bool) {
	in.lock.Lock()
	defer in.lock.Unlock()
	s := in.store
	known := s.namespaces[name]
	switch {
	case known == nil || known.latest.UID() != ns.UID():
		s.namespaces[name] = &knownNamespace{name: name, latest: ns}
		s.apply(s.namespaces[name])
	case known.latest.Equal(ns):
		return false
	default:
		known.latest = ns
		s.applyInTurn(known)
	}
	return true
}

// ForgetNamespace is for one that is gone or cannot be read.
func (in Inputs) ForgetNamespace(name string) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if s := in.store; s.namespaces[name] != nil {
		delete(s.namespaces, name)
		s.tracker.ReviewNamespace(name)
	}
}

// SetNamespacesRead says that each Namespace has been looked for once.
func (in Inputs) SetNamespacesRead() {
	in.lock.Lock()
	defer in.lock.Unlock()
	in.store.namespacesRead = true
	in.store.tracker.InputsChanged()
}

// Follow makes sure that a source has a feed for each namespace, where "" stands for the whole cluster.
// It returns the feeds that are new.
func (in Inputs) Follow(source team.Source, api informers.Resource, namespaces []string) (feeds []*Feed) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if current := in.store.feeds[source.Resource()]; len(current) > 0 && current[0].Query().Resource == api {
		return nil
	}
	for _, namespace := range namespaces {
		feeds = append(feeds, newFeed(in.store, source, teamapi.Query(source, api, namespace), errNotListed))
	}
	in.replaceFeeds(source, feeds...)
	return feeds
}

// SetUndiscovered is for a source that may be served, though discovery cannot tell. A watch that exists goes on.
func (in Inputs) SetUndiscovered(source team.Source, cause error) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if len(in.store.feeds[source.Resource()]) == 0 {
		placeholder := newFeed(in.store, source, informers.Query{}, cause)
		placeholder.logHealth(cause)
		in.replaceFeeds(source, placeholder)
	}
}

// Omit is for schedulers that may be served, but that the installer has chosen to disregard.
func (in Inputs) Omit(source team.Source) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if len(in.store.feeds[source.Resource()]) == 0 {
		placeholder := newFeed(in.store, source, informers.Query{}, nil)
		placeholder.omitted = true
		in.store.options.Logger.Warn(
			"--omit-rights names a kind of scheduler, so their TTLs, holds and history limits are not followed",
			zap.String("resource", source.Resource()))
		in.replaceFeeds(source, placeholder)
	}
}

// Drop is for a source that is no longer served or wanted. It forgets all its objects.
func (in Inputs) Drop(source team.Source) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if feeds := in.store.feeds[source.Resource()]; len(feeds) > 0 {
		for _, f := range feeds {
			f.replace(nil)
		}
		in.replaceFeeds(source)
	}
}

func (in Inputs) replaceFeeds(source team.Source, feeds ...*Feed) {
	s, resource := in.store, source.Resource()
	for _, f := range s.feeds[resource] {
		f.Retire()
	}
	if s.feeds[resource] = feeds; len(feeds) == 0 {
		delete(s.feeds, resource)
	}
	s.applyAll()
}

// SetDiscovered says that each source that is served has been given its feeds.
func (in Inputs) SetDiscovered() {
	in.lock.Lock()
	defer in.lock.Unlock()
	if s := in.store; !s.discovered {
		s.discovered = true
		s.tracker.InputsChanged()
	}
}

// Loading is true until each source has been listed, or has failed.
func (in Inputs) Loading() bool {
	in.lock.Lock()
	defer in.lock.Unlock()
	return in.store.Loading() != ""
}
