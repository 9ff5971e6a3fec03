package policy

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Namespace is all that a verdict needs to know of an object's Namespace, and of the settings in it.
type Namespace struct {
	labels    labels.Set
	ttl       ttlSetting
	holds     Holds
	approval  approval
	noArchive bool
	uid       string
	key       string // in a History
	settings  Settings
}

// SlimNamespace reduces a Namespace. The result fits every config.
func SlimNamespace(obj metav1.Object) *Namespace {
	return &Namespace{
		labels: obj.GetLabels(), ttl: readTTL(obj.GetLabels(), obj.GetAnnotations()), holds: HoldsOf(obj),
		approval: readApproval(obj), noArchive: OptsOutOfArchive(obj), uid: string(obj.GetUID()), key: shortHash(obj.GetUID()),
	}
}

// With returns a copy that has those settings in it, or nil for nil.
func (n *Namespace) With(settings Settings) *Namespace {
	if n == nil {
		return nil
	}
	filled := *n
	filled.settings = settings
	return &filled
}

// Equal reports whether both give the same verdicts, if they have the same Settings. Either may be nil.
func (n *Namespace) Equal(other *Namespace) bool {
	if n == nil || other == nil {
		return n == other
	}
	return n.ttl == other.ttl && n.holds == other.holds && maps.Equal(n.labels, other.labels) &&
		n.key == other.key && n.approval == other.approval && n.noArchive == other.noArchive
}

// UID is empty for nil.
func (n *Namespace) UID() string {
	if n == nil {
		return ""
	}
	return n.uid
}
