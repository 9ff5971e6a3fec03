package teams

import (
	"errors"
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/internal/feed"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

var errNotListed = errors.New("the first list is under way")

// Feed takes the RetentionPolicies, or the schedulers of one kind, from an informer to the Store.
// It keeps what it knows while its watch is down, so that the holds among that still park.
// A feed with an empty query is never run, and stands for a source that is omitted or cannot be discovered.
type Feed struct {
	feed.Life
	store  *Store
	source team.Source

	unread  error // why a hold could be there unseen, or nil
	broken  bool  // Its watch has failed since its last list.
	omitted bool
}

var _ informers.Handler[team.Item] = (*Feed)(nil)

func newFeed(store *Store, source team.Source, query informers.Query, unread error) *Feed {
	return &Feed{Life: feed.NewLife(query), store: store, source: source, unread: unread}
}

// Slim reduces an object during a list.
func (f *Feed) Slim(obj metav1.Object) (team.Item, bool) {
	return f.source.Slim(obj, team.Rules{}), true
}

// Replace applies a whole list.
func (f *Feed) Replace(all []team.Item) {
	f.unlessRetired(func() {
		f.replace(all)
		f.unread, f.broken = nil, false
		f.store.applyAll()
	})
}

// Update applies a new or changed object.
func (f *Feed) Update(obj metav1.Object) { f.set(obj, f.source.Slim(obj, team.Rules{})) }

// Delete forgets an object.
func (f *Feed) Delete(obj metav1.Object) { f.set(obj, team.Item{}) }

// Health takes nil while changes are being followed, and otherwise the cause.
func (f *Feed) Health(err error) {
	f.unlessRetired(func() {
		// A watch that breaks is as a rule listed again at once, and workers read afresh meanwhile. Only a second
		// failure is doubt, so that a passing one does not have every verdict taken again.
		before := f.unread
		switch {
		case err == nil:
			f.unread = nil
		case errors.Is(before, errNotListed), before == nil && f.broken:
			f.unread = err
		}
		f.broken = err != nil
		f.logHealth(err)
		if !errors.Is(f.unread, before) {
			f.store.applyAll()
		}
	})
}

func (f *Feed) logHealth(err error) {
	f.Failure.Log(f.store.options.Logger.With(zap.String("resource", f.source.Resource())),
		"cannot watch a resource that can carry holds; what they could cover is kept until it can be read", err)
}

// unlessRetired calls apply under the lock.
func (f *Feed) unlessRetired(apply func()) {
	f.store.options.Lock.Lock()
	defer f.store.options.Lock.Unlock()
	if !f.Retired() {
		apply()
	}
}

func (f *Feed) set(obj metav1.Object, item team.Item) {
	f.unlessRetired(func() {
		namespace := obj.GetNamespace()
		after := f.store.rules[namespace].WithItem(f.source, obj.GetName(), item)
		if f.source.IsPolicies() {
			f.setPolicies(namespace, after)
		} else {
			f.setSchedulers(namespace, after, team.SchedulerRef{Kind: f.source.Scheduler, Name: obj.GetName()})
		}
		f.store.applyInTurn(f.store.namespaces[namespace])
	})
}

func (f *Feed) replace(all []team.Item) {
	byNamespace := map[string][]team.Item{}
	for namespace := range f.store.rules { // A namespace that the list does not mention has lost all its items.
		byNamespace[namespace] = nil
	}
	for _, item := range all {
		byNamespace[item.Namespace] = append(byNamespace[item.Namespace], item)
	}
	for namespace, items := range byNamespace {
		if !f.Covers(namespace) {
			continue
		}
		before := f.store.rules[namespace]
		if after := before.WithItems(f.source, items); f.source.IsPolicies() {
			f.setPolicies(namespace, after)
		} else {
			f.setSchedulers(namespace, after, slices.Concat(schedulerRefs(before), schedulerRefs(after))...)
		}
	}
}

func schedulerRefs(rules team.Rules) (refs []team.SchedulerRef) {
	for scheduler := range rules.Schedulers() {
		refs = append(refs, scheduler.SchedulerRef)
	}
	return refs
}

func (f *Feed) setPolicies(namespace string, after team.Rules) {
	s := f.store
	before := s.rules[namespace]
	for _, p := range before.Policies() {
		if now := after.Policy(p.Name); now == nil || now.UID != p.UID {
			s.Notices.forget(namespace, p.UID)
		}
	}
	s.setRules(namespace, after)
	if known := s.namespaces[namespace]; known != nil && !before.SamePolicies(after) {
		known.policiesEdited = true
	}
	for _, p := range after.Policies() {
		if p != before.Policy(p.Name) || after.Excess() != before.Excess() {
			s.Notices.reportPolicy(namespace, p)
		}
	}
}

// setSchedulers is told which schedulers may have changed. One changes with each run, and then only its own runs are reviewed.
func (f *Feed) setSchedulers(namespace string, after team.Rules, touched ...team.SchedulerRef) {
	s := f.store
	before := s.rules[namespace]
	s.setRules(namespace, after)
	known := s.namespaces[namespace]
	for _, ref := range touched {
		was, is := before.Scheduler(ref), after.Scheduler(ref)
		if known == nil || was.Equal(is) {
			continue
		}
		if was != nil && (is == nil || is.UID != was.UID) {
			s.Notices.forget(namespace, was.UID)
		}
		s.Notices.reportScheduler(namespace, is)
		if known.touched == nil {
			known.touched = sets.New[team.SchedulerRef]()
		}
		known.touched.Insert(ref)
	}
}
