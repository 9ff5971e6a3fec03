package verdict

import (
	"k8s.io/apimachinery/pkg/types"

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

// Body is the patch that makes any of the edits, provided that the object is still the version that object was made from.
func (p Edit) Body(object *slim.Object) (format types.PatchType, body []byte, err error) {
	switch p {
	case Detach, Attach:
		body, err = p.ownerPatchBody(object)
		return types.StrategicMergePatchType, body, err
	case EndHold:
		body, err = endHoldBody(object)
	default:
		body, err = p.fieldPatchBody(object)
	}
	return types.MergePatchType, body, err
}

// editor works out the edits that keep other controllers from deleting an object, or that hand it back to them.
type editor struct{ *Judgement }
