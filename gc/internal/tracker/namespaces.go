package tracker

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Namespace is what the tracker keeps of one.
type Namespace struct {
	Name   string
	uid    types.UID
	record *team.Namespace
}

// SlimNamespace reduces a Namespace.
func SlimNamespace(obj metav1.Object) Namespace {
	return Namespace{Name: obj.GetName(), uid: obj.GetUID(), record: team.SlimNamespace(obj)}
}

type knownNamespace struct {
	Namespace       // its record has the settings in it
	settings        team.Rules
	warnings        events.Raised
	settingWarnings map[types.UID]*events.Raised // of its policies and schedulers
}

func (n *knownNamespace) setSettings(settings team.Rules) {
	n.settings, n.record = settings, n.record.With(settings)
}

func (n *knownNamespace) warningsDue(now time.Time) bool {
	for _, raised := range n.settingWarnings {
		if raised.Due(now) {
			return true
		}
	}
	return n.warnings.Due(now)
}

// namespace returns nil for a Namespace that has not been read, which keeps its objects.
func (t *Tracker) namespace(name string) *team.Namespace {
	if known := t.namespaces[name]; known != nil {
		return known.record
	}
	return nil
}

// SetNamespace stores a Namespace, and reports whether that changed anything.
func (t *Tracker) SetNamespace(ns Namespace) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.namespaces[ns.Name]; old != nil && old.uid == ns.uid && old.record.Equal(ns.record) {
		return false
	}
	if old := t.namespaces[ns.Name]; old == nil || old.uid != ns.uid {
		t.namespaces[ns.Name] = &knownNamespace{}
	}
	t.namespaces[ns.Name].Namespace = ns
	t.namespaces[ns.Name].setSettings(t.settingsIn(ns.Name))
	t.signalChange()
	t.warnNamespace(t.namespaces[ns.Name])
	t.refreshNamespace(ns.Name)
	return true
}

// SetNamespacesRead says that each Namespace has been looked for once.
func (t *Tracker) SetNamespacesRead() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.namespacesRead = true
	t.signalChange()
}

// ForgetNamespace is for one that is gone or cannot be read.
func (t *Tracker) ForgetNamespace(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.namespaces[name] != nil {
		delete(t.namespaces, name)
		t.refreshNamespace(name)
	}
}

// refreshNamespace also reaches the cluster-scoped objects, since a hold there may be on a descendant of theirs.
func (t *Tracker) refreshNamespace(name string) {
	for _, kind := range t.kinds {
		for _, p := range [...]*partition{kind.partitions[name], kind.partitions[""]} {
			if p != nil {
				t.refresh(p)
			}
		}
	}
}

func (t *Tracker) warnNamespace(known *knownNamespace) {
	if !t.leader {
		return
	}
	for _, warning := range feedback.NamespaceWarnings(t.config.Config, known.Name, known.record) {
		t.options.Events.Raise(known.reference(), warning, &known.warnings, t.dryRun())
	}
	t.reportPolicies(known.Name)
	for scheduler := range known.settings.Schedulers() {
		t.reportScheduler(known.Name, scheduler)
	}
}

// reference files an Event inside the Namespace, where its team looks and where a Role may write.
func (n *knownNamespace) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: n.Name, Name: n.Name, UID: n.uid}
}
