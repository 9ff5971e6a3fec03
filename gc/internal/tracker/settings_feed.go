package tracker

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

var errNotListed = errors.New("the first list is under way")

// SettingsFeed takes the RetentionPolicies, or the schedulers of one kind, from an informer to the tracker.
// It keeps what it knows while its watch is down, so that the holds among that still park.
type SettingsFeed struct {
	tracker   *Tracker
	resource  string
	scheduler *kinds.Scheduler // nil for policies
	query     informers.Query
	lifetime  context.Context
	retire    context.CancelFunc

	unread  error // why a hold could be there unseen, or nil
	broken  bool  // its watch has failed since its last list
	omitted bool
	resting map[string]bool // by namespace; see recomposeInTurn
	failure apierr.Lasting
}

// Setting is a policy or a scheduler.
type Setting struct {
	namespace string
	policy    *config.RetentionPolicy
	scheduler *team.Scheduler
}

var _ informers.Handler[Setting] = (*SettingsFeed)(nil)

// FollowSettings makes sure that a resource has a feed for each namespace, where "" stands for the whole cluster.
// The scheduler is nil for policies. It returns the new feeds, if there are any.
func (t *Tracker) FollowSettings(resource string, scheduler *kinds.Scheduler, api informers.Resource, namespaces []string) []*SettingsFeed {
	t.mu.Lock()
	defer t.mu.Unlock()
	if current := t.settingsFeeds[resource]; len(current) > 0 && current[0].query.Resource == api {
		return nil
	}
	var feeds []*SettingsFeed
	for _, namespace := range namespaces {
		f := t.newSettingsFeed(resource, scheduler, errNotListed)
		f.query = informers.Query{Resource: api, Namespace: namespace}
		if scheduler != nil {
			f.query.Fields = informers.SelectFields(scheduler.Paths())
		}
		feeds = append(feeds, f)
	}
	t.replaceSettingsFeeds(resource, feeds...)
	return feeds
}

// SetSettingsUndiscovered is for a resource that may be served, though discovery cannot tell. A watch that exists goes on.
func (t *Tracker) SetSettingsUndiscovered(resource string, scheduler *kinds.Scheduler, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.settingsFeeds[resource]) == 0 {
		f := t.newSettingsFeed(resource, scheduler, cause) // with no query, and never run
		f.logHealth(cause)
		t.replaceSettingsFeeds(resource, f)
	}
}

// OmitSettings is for schedulers that may be served, but that the installer has chosen to disregard.
func (t *Tracker) OmitSettings(resource string, scheduler *kinds.Scheduler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.settingsFeeds[resource]) == 0 {
		f := t.newSettingsFeed(resource, scheduler, nil) // with no query, and never run
		f.omitted = true
		t.log.Warn("--omit-rights names a kind of scheduler, so their TTLs, holds and history limits are not followed",
			zap.String("resource", resource))
		t.replaceSettingsFeeds(resource, f)
	}
}

// DropSettings is for a resource that is no longer served or wanted. It forgets all its objects.
func (t *Tracker) DropSettings(resource string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if feeds := t.settingsFeeds[resource]; len(feeds) > 0 {
		for _, f := range feeds {
			f.replace(nil)
		}
		t.replaceSettingsFeeds(resource)
	}
}

func (t *Tracker) newSettingsFeed(resource string, scheduler *kinds.Scheduler, unread error) *SettingsFeed {
	f := &SettingsFeed{tracker: t, resource: resource, scheduler: scheduler, unread: unread, resting: map[string]bool{}}
	f.lifetime, f.retire = context.WithCancel(context.Background())
	return f
}

func (t *Tracker) replaceSettingsFeeds(resource string, feeds ...*SettingsFeed) {
	for _, f := range t.settingsFeeds[resource] {
		f.retire()
	}
	if t.settingsFeeds[resource] = feeds; len(feeds) == 0 {
		delete(t.settingsFeeds, resource)
	}
	t.recomposeAll()
}

// Query is what the feed is to be given.
func (f *SettingsFeed) Query() informers.Query { return f.query }

// Lifetime ends when the feed is retired. Its last callbacks are then ignored.
func (f *SettingsFeed) Lifetime() context.Context { return f.lifetime }

func (f *SettingsFeed) covers(namespace string) bool {
	return f.query.Namespace == "" || f.query.Namespace == namespace
}

// forbidden is true for the schedulers on which the installer has chosen to give no rights.
func (f *SettingsFeed) forbidden() bool { return f.omitted }

func (f *SettingsFeed) failing() bool { return f.failure.Failing() }

// Slim reduces an object during a list.
func (f *SettingsFeed) Slim(obj metav1.Object) (Setting, bool) {
	if f.scheduler != nil {
		return Setting{namespace: obj.GetNamespace(), scheduler: team.SlimScheduler(f.scheduler, obj)}, true
	}
	return Setting{namespace: obj.GetNamespace(), policy: config.SlimPolicy(obj)}, true
}

// whileCurrent applies a callback under the lock, unless the feed is retired.
func (f *SettingsFeed) whileCurrent(apply func(t *Tracker)) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	if f.lifetime.Err() == nil {
		apply(f.tracker)
	}
}

// Replace applies a whole list.
func (f *SettingsFeed) Replace(all []Setting) {
	f.whileCurrent(func(t *Tracker) {
		f.replace(all)
		f.unread, f.broken = nil, false
		t.recomposeAll()
	})
}

func (f *SettingsFeed) replace(all []Setting) {
	t := f.tracker
	policies, schedulers := map[string][]*config.RetentionPolicy{}, map[string][]*team.Scheduler{}
	namespaces := maps.Clone(t.settings)
	for _, one := range all {
		namespaces[one.namespace] = t.settings[one.namespace]
		policies[one.namespace] = append(policies[one.namespace], one.policy)
		schedulers[one.namespace] = append(schedulers[one.namespace], one.scheduler)
	}
	for name, before := range namespaces {
		switch {
		case !f.covers(name):
		case f.scheduler == nil:
			f.setPolicies(name, before.WithPolicies(policies[name]))
		default:
			after := before.WithSchedulers(f.scheduler, schedulers[name])
			t.setSchedulers(name, after, slices.Concat(schedulerRefs(before), schedulerRefs(after))...)
		}
	}
}

func schedulerRefs(settings team.Rules) (refs []team.SchedulerRef) {
	for scheduler := range settings.Schedulers() {
		refs = append(refs, scheduler.SchedulerRef)
	}
	return refs
}

// Update applies a new or changed object.
func (f *SettingsFeed) Update(obj metav1.Object) {
	setting, _ := f.Slim(obj)
	f.set(obj, setting)
}

// Delete forgets an object.
func (f *SettingsFeed) Delete(obj metav1.Object) { f.set(obj, Setting{}) }

func (f *SettingsFeed) set(obj metav1.Object, setting Setting) {
	f.whileCurrent(func(t *Tracker) {
		namespace, ref := obj.GetNamespace(), team.SchedulerRef{Kind: f.scheduler, Name: obj.GetName()}
		if f.scheduler == nil {
			f.setPolicies(namespace, t.settings[namespace].WithPolicy(obj.GetName(), setting.policy))
		} else {
			t.setSchedulers(namespace, t.settings[namespace].WithScheduler(ref, setting.scheduler), ref)
		}
	})
}

// Health takes nil while changes are being followed, and otherwise the cause.
func (f *SettingsFeed) Health(err error) {
	f.whileCurrent(func(t *Tracker) {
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
			t.recomposeAll()
		}
	})
}

func (f *SettingsFeed) logHealth(err error) {
	f.failure.Log(f.tracker.log.With(zap.String("resource", f.resource)),
		"cannot watch a resource that can carry holds; what they could cover is kept until it can be read", err)
}

// SetDiscovered says that each resource of settings that is served has been given its feeds.
func (t *Tracker) SetDiscovered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.discovered {
		t.discovered = true
		t.signalChange()
	}
}

// settingsLoading names a resource whose first list has neither come nor failed, or is empty.
func (t *Tracker) settingsLoading() string {
	for resource, feeds := range t.settingsFeeds {
		if slices.ContainsFunc(feeds, func(f *SettingsFeed) bool { return f.unread != nil && !f.failing() }) {
			return resource
		}
	}
	return ""
}

// SettingsLoading is true until each kind of policy and scheduler has been listed, or has failed.
func (t *Tracker) SettingsLoading() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.settingsLoading() != ""
}

// unreadSettings lists what keeps objects because it cannot be read. A first list that is under way is no fault.
func (t *Tracker) unreadSettings() (all []team.Unread) {
	for _, resource := range slices.Sorted(maps.Keys(t.settingsFeeds)) {
		for _, f := range t.settingsFeeds[resource] {
			if f.unread != nil && f.failing() {
				all = append(all, team.Unread{Resource: resource, Namespace: f.query.Namespace, Cause: f.unread.Error()})
			}
		}
	}
	return all
}

// settingsResources lists those with a feed that passes a test.
func (t *Tracker) settingsResources(test func(*SettingsFeed) bool) (resources []string) {
	for resource, feeds := range t.settingsFeeds {
		if slices.ContainsFunc(feeds, test) {
			resources = append(resources, resource)
		}
	}
	slices.Sort(resources)
	return resources
}
