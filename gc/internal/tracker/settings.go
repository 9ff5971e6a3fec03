package tracker

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/informers"
)

// This file applies a change of one namespace's policies or schedulers, to that namespace alone.

// settingsIn returns those of a namespace, and marks the resources that are unread there.
func (t *Tracker) settingsIn(namespace string) team.Rules {
	settings := t.settings[namespace]
	for resource := range t.settingsFeeds {
		if f := t.settingsFeedOf(resource, namespace); f != nil && f.unread != nil {
			settings = settings.WithUnread(resource, f.unread.Error())
		}
	}
	return settings
}

func (t *Tracker) settingsFeedOf(resource, namespace string) *SettingsFeed {
	for _, f := range t.settingsFeeds[resource] {
		if f.covers(namespace) {
			return f
		}
	}
	return nil
}

// recompose gives a Namespace its present settings. Where more than holds and active runs have changed,
// it takes all the namespace's verdicts again, and returns true.
func (t *Tracker) recompose(name string) (refreshed bool) {
	known := t.namespaces[name]
	if known == nil {
		return false
	}
	before := known.settings
	known.setSettings(t.settingsIn(name))
	if known.settings.SameDefaults(before) && known.settings.SamePolicies(before) {
		return false
	}
	t.signalChange()
	t.refreshNamespace(name)
	return true
}

func (t *Tracker) recomposeAll() {
	for name := range t.namespaces {
		t.recompose(name)
	}
	t.signalChange()
}

func (t *Tracker) storeSettings(namespace string, settings team.Rules) {
	t.settings[namespace] = settings
	for range settings.Schedulers() {
		return
	}
	if len(settings.Policies()) == 0 {
		delete(t.settings, namespace)
	}
}

func (f *SettingsFeed) setPolicies(namespace string, settings team.Rules) {
	t := f.tracker
	before := t.settings[namespace]
	for _, p := range before.Policies() {
		if now := settings.Policy(p.Name); now == nil || now.UID != p.UID {
			t.forgetWarnings(namespace, p.UID)
		}
	}
	t.storeSettings(namespace, settings)
	f.recomposeInTurn(namespace)
	for _, p := range settings.Policies() {
		if p != before.Policy(p.Name) || settings.Excess() != before.Excess() {
			t.reportPolicy(namespace, p)
		}
	}
}

// recomposeInTurn rests a namespace whose verdicts took long, and then applies all that has changed meanwhile in one step.
// A hundred policies that are applied together would otherwise keep the lock from the other namespaces a hundred times.
// Nothing is deleted by the older policies meanwhile, since workers read them afresh.
func (f *SettingsFeed) recomposeInTurn(namespace string) {
	const long, restFactor = 10 * time.Millisecond, 4
	if f.resting[namespace] {
		return
	}
	started := time.Now()
	f.tracker.recompose(namespace)
	if took := time.Since(started); took > long {
		f.resting[namespace] = true
		time.AfterFunc(restFactor*took, func() {
			f.whileCurrent(func(*Tracker) {
				delete(f.resting, namespace)
				f.recomposeInTurn(namespace)
			})
		})
	}
}

// setSchedulers takes those that may have changed. A scheduler changes with each run, and then only its own runs are reviewed.
func (t *Tracker) setSchedulers(namespace string, settings team.Rules, changed ...team.SchedulerRef) {
	before := t.settings[namespace]
	t.storeSettings(namespace, settings)
	refreshed := t.recompose(namespace)
	for _, ref := range changed {
		was, is := before.Scheduler(ref), settings.Scheduler(ref)
		if was.Equal(is) {
			continue
		}
		if was != nil && (is == nil || is.UID != was.UID) {
			t.forgetWarnings(namespace, was.UID)
		}
		t.reportScheduler(namespace, is)
		for run := range t.runsOf[schedulerKey{namespace, ref}] {
			if !refreshed {
				t.review(run)
			}
		}
	}
}

// schedulerKey names a scheduler in the whole cluster.
type schedulerKey struct {
	namespace string
	team.SchedulerRef
}

func (t *Tracker) reportPolicies(namespace string) {
	for _, p := range t.settings[namespace].Policies() {
		t.reportPolicy(namespace, p)
	}
}

// reportPolicy raises a policy's warnings, and queues it if its status is out of date.
func (t *Tracker) reportPolicy(namespace string, p *config.RetentionPolicy) {
	if !t.leader {
		return
	}
	t.warnSetting(
		config.PolicyResource,
		namespace,
		p.Name,
		p.UID,
		feedback.PolicyWarnings(t.config.Config, namespace, t.settings[namespace], p)...)
	if t.statusPatch(namespace, p) != nil {
		t.statuses.Add(types.NamespacedName{Namespace: namespace, Name: p.Name})
	}
}

func (t *Tracker) reportScheduler(namespace string, s *team.Scheduler) {
	if t.leader && s != nil {
		t.warnSetting(s.Kind.Resource, namespace, s.Name, s.UID, feedback.SchedulerWarnings(t.config.Config, namespace, s)...)
	}
}

// warnSetting raises Events on a policy or a scheduler.
func (t *Tracker) warnSetting(resource, namespace, name string, uid types.UID, warnings ...marks.Warning) {
	known, f := t.namespaces[namespace], t.settingsFeedOf(resource, namespace)
	if known == nil || f == nil || len(warnings) == 0 {
		return
	}
	if known.settingWarnings == nil {
		known.settingWarnings = map[types.UID]*events.Raised{}
	}
	if known.settingWarnings[uid] == nil {
		known.settingWarnings[uid] = &events.Raised{}
	}
	api := f.query.Resource
	about := corev1.ObjectReference{APIVersion: api.GroupVersion().String(), Kind: api.Kind, Namespace: namespace, Name: name, UID: uid}
	for _, warning := range warnings {
		t.options.Events.Raise(about, warning, known.settingWarnings[uid], t.dryRun())
	}
}

func (t *Tracker) forgetWarnings(namespace string, uid types.UID) {
	if known := t.namespaces[namespace]; known != nil {
		delete(known.settingWarnings, uid)
	}
}

// warnOfHistoryLimit tells the scheduler rather than each of its runs. It is silent where the TTL is
// the administrator's, since a rule for the whole cluster is longer than the history of most CronJobs.
func (t *Tracker) warnOfHistoryLimit(e *entry, source ttl.Source, warning marks.Warning) {
	namespace := e.partition.namespace
	if s := t.settings[namespace].Scheduler(e.record.Scheduler()); s != nil &&
		!slices.Contains([]ttl.Source{ttl.SourceNamespace, ttl.SourceRule}, source) {
		t.warnSetting(s.Kind.Resource, namespace, s.Name, s.UID, warning)
	}
}

// SettingsSource returns where to read a resource afresh for a claimed object. It returns false if there is
// nothing to read: the resource is not served, or cannot be found, or is omitted.
func (c *Claim) SettingsSource(resource string) (informers.Resource, bool) {
	t := c.queue.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.settingsFeedOf(resource, c.Record.Namespace())
	if f == nil || c.Record.Namespace() == "" || f.query.Resource == (informers.Resource{}) {
		return informers.Resource{}, false
	}
	return f.query.Resource, true
}

// Settings are those that the tracker has for the claimed object's namespace.
func (c *Claim) Settings() team.Rules {
	c.queue.tracker.mu.Lock()
	defer c.queue.tracker.mu.Unlock()
	return c.queue.tracker.settingsIn(c.Record.Namespace())
}
