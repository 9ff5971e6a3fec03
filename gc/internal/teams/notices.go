package teams

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Notices raises the Events on Namespaces, policies and schedulers, and finds the policies whose status is out of date.
// A standby does neither.
type Notices struct {
	store   *Store
	tracker Tracker
	events  *events.Sender

	staleStatuses *workqueue.Queue[types.NamespacedName]
	waits         map[string][]grace.Waiting   // by namespace, as last announced
	waitEvents    map[types.UID]*events.Raised // by the object that they were raised on
}

func newNotices(store *Store) *Notices {
	return &Notices{
		store: store, tracker: store.tracker, events: store.options.Events,
		staleStatuses: workqueue.New(workqueue.Options[types.NamespacedName]{
			Namespace: func(name types.NamespacedName) string { return name.Namespace },
		}),
	}
}

// Report is for a change that concerns all that a team is told, such as a new config or leader.
func (n *Notices) Report(namespace string) {
	if known := n.store.namespaces[namespace]; known != nil {
		n.reportNamespace(known)
	}
}

// Renew raises again the warnings that still apply, if their Event is about to expire or was never sent.
func (n *Notices) Renew(now time.Time) {
	for _, known := range n.store.namespaces {
		if known.warningsDue(now) {
			n.reportNamespace(known)
		}
	}
}

// WarnScheduler raises a warning on a scheduler, if that is known.
func (n *Notices) WarnScheduler(namespace string, ref team.SchedulerRef, warning marks.Warning) {
	if s := n.store.rules[namespace].Scheduler(ref); s != nil {
		n.warn(namespace, schedulerItem(s), warning)
	}
}

func (n *Notices) reportNamespace(known *knownNamespace) {
	if !n.tracker.Leader() {
		return
	}
	for _, warning := range feedback.NamespaceWarnings(n.tracker.Judge().Config, known.name, known.inForce) {
		n.events.Raise(known.reference(), warning, &known.warnings, n.tracker.DryRun())
	}
	n.reportPolicies(known.name)
	for scheduler := range known.inForce.Rules.Schedulers() {
		n.reportScheduler(known.name, scheduler)
	}
}

func (n *Notices) reportPolicies(namespace string) {
	for _, p := range n.store.rules[namespace].Policies() {
		n.reportPolicy(namespace, p)
	}
}

// reportPolicy raises a policy's warnings, and queues it if its status is out of date.
func (n *Notices) reportPolicy(namespace string, p *config.RetentionPolicy) {
	if !n.tracker.Leader() {
		return
	}
	n.warn(namespace, policyItem(p), feedback.PolicyWarnings(n.tracker.Judge().Config, namespace, n.store.rules[namespace], p)...)
	if n.statusPatch(namespace, p) != nil {
		n.staleStatuses.Add(types.NamespacedName{Namespace: namespace, Name: p.Name})
	}
}

func (n *Notices) reportScheduler(namespace string, s *team.Scheduler) {
	if n.tracker.Leader() && s != nil {
		n.warn(namespace, schedulerItem(s), feedback.SchedulerWarnings(n.tracker.Judge().Config, namespace, s)...)
	}
}

// itemID identifies a policy or a scheduler within its namespace.
type itemID struct {
	resource, name string
	uid            types.UID
}

func policyItem(p *config.RetentionPolicy) itemID {
	return itemID{config.PolicyResource, p.Name, p.UID}
}

func schedulerItem(s *team.Scheduler) itemID { return itemID{s.Kind.Resource, s.Name, s.UID} }

// reference returns false if the item's source is no longer followed.
func (n *Notices) reference(namespace string, item itemID) (_ corev1.ObjectReference, found bool) {
	f := n.store.feedOf(item.resource, namespace)
	if f == nil {
		return corev1.ObjectReference{}, false
	}
	api := f.Query().Resource
	return corev1.ObjectReference{
		APIVersion: api.GroupVersion().String(), Kind: api.Kind, Namespace: namespace, Name: item.name, UID: item.uid,
	}, true
}

func (n *Notices) warn(namespace string, item itemID, warnings ...marks.Warning) {
	known := n.store.namespaces[namespace]
	if known == nil || len(warnings) == 0 {
		return
	}
	about, found := n.reference(namespace, item)
	if !found {
		return
	}
	if known.itemWarnings == nil {
		known.itemWarnings = map[types.UID]*events.Raised{}
	}
	if known.itemWarnings[item.uid] == nil {
		known.itemWarnings[item.uid] = &events.Raised{}
	}
	for _, warning := range warnings {
		n.events.Raise(about, warning, known.itemWarnings[item.uid], n.tracker.DryRun())
	}
}

// forget drops what is remembered of a policy or a scheduler that is gone.
func (n *Notices) forget(namespace string, uid types.UID) {
	if known := n.store.namespaces[namespace]; known != nil {
		delete(known.itemWarnings, uid)
	}
}

func (k *knownNamespace) warningsDue(now time.Time) bool {
	for _, raised := range k.itemWarnings {
		if raised.Due(now) {
			return true
		}
	}
	return k.warnings.Due(now)
}

// reference files an Event inside the Namespace, where its team looks and where a Role may write.
func (k *knownNamespace) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: k.name, Name: k.name, UID: types.UID(k.inForce.UID())}
}
