package verdict

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// Edit is an edit that keeps another controller's own clean-up from defeating an override.
type Edit string

// The edits. The first two move the native TTL between its field and ParkedTTLAnnotation,
// and the others a Job's reference to its CronJob between the owners and OwnerAnnotation.
const (
	Park    Edit = "park"
	Restore Edit = "restore"
	Detach  Edit = "detach"
	Attach  Edit = "attach"
)

// Protects is true for the edits that can only keep an object for longer. The others let Kubernetes delete it.
func (p Edit) Protects() bool { return p == Park || p == Detach }

// MergePatch is the JSON merge patch that makes any of the edits, provided that the cluster still has that version of decoded.
// The object is the reduction of decoded.
func (p Edit) MergePatch(object *slim.Object, decoded metav1.Object) ([]byte, error) {
	switch p {
	case Park, Restore:
		return p.fieldPatchBody(object)
	case EndHold:
		return endHoldBody(object)
	}
	patch, err := p.OwnerPatch(object, decoded)
	if err != nil {
		return nil, err
	}
	return patch.Body()
}

// editor works out the edits that keep other controllers from deleting an object, or that hand it back to them.
type editor struct{ *Judgement }
