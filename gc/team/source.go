package team

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Source is a resource that Rules are read from: one kind of scheduler or, as the zero value, the RetentionPolicies.
type Source struct{ Scheduler *kinds.Scheduler }

// Sources lists the RetentionPolicies, and then those kinds of scheduler.
func Sources(schedulers []*kinds.Scheduler) []Source {
	sources := []Source{{}}
	for _, scheduler := range schedulers {
		sources = append(sources, Source{scheduler})
	}
	return sources
}

// SourceOf returns false for a kind that is neither a policy nor a scheduler.
func SourceOf(kind schema.GroupKind) (Source, bool) {
	scheduler := kinds.SchedulerOf(kind)
	return Source{scheduler}, scheduler != nil || kind == schema.GroupKind{Group: config.PolicyGroup, Kind: config.PolicyKind}
}

// IsPolicies reports whether the source is the RetentionPolicies.
func (s Source) IsPolicies() bool { return s.Scheduler == nil }

// Resource is the source's name with its group, such as "cronjobs.batch".
func (s Source) Resource() string {
	if s.IsPolicies() {
		return config.PolicyResource
	}
	return s.Scheduler.Resource
}

// Versions lists those that ttlgc can read, the preferred one first.
func (s Source) Versions() []string {
	if s.IsPolicies() {
		return []string{config.PolicyVersion}
	}
	return s.Scheduler.Versions
}

// Item is a reduced policy or scheduler. The zero value stands for one that is gone.
type Item struct {
	Namespace string
	policy    *config.RetentionPolicy
	scheduler *Scheduler
}

// Slim reduces an object of the source. It does not compile a policy again that known has in that very version.
func (s Source) Slim(obj metav1.Object, known Rules) Item {
	if s.IsPolicies() {
		return Item{Namespace: obj.GetNamespace(), policy: known.SlimPolicy(obj)}
	}
	return Item{Namespace: obj.GetNamespace(), scheduler: SlimScheduler(s.Scheduler, obj)}
}

// Put returns a copy in which obj is added or replaced. It disregards an object that is neither a policy nor a scheduler.
func (r Rules) Put(obj metav1.Object) Rules {
	if whole, isUnstructured := obj.(*unstructured.Unstructured); isUnstructured {
		if source, found := SourceOf(whole.GroupVersionKind().GroupKind()); found {
			return r.WithItem(source, obj.GetName(), source.Slim(obj, Rules{}))
		}
	}
	return r
}

// WithItem replaces the source's item of that name, or with the zero Item removes it.
func (r Rules) WithItem(source Source, name string, item Item) Rules {
	if source.IsPolicies() {
		return r.WithPolicy(name, item.policy)
	}
	return r.WithScheduler(SchedulerRef{source.Scheduler, name}, item.scheduler)
}

// WithItems replaces all the items of the source.
func (r Rules) WithItems(source Source, items []Item) Rules {
	var policies []*config.RetentionPolicy
	var schedulers []*Scheduler
	for _, item := range items {
		policies, schedulers = append(policies, item.policy), append(schedulers, item.scheduler)
	}
	if source.IsPolicies() {
		return r.WithPolicies(policies)
	}
	return r.WithSchedulers(source.Scheduler, schedulers)
}
