package source

import (
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
)

// statusWatch follows the status ConfigMap, so that the leader notices when someone else overwrites it.
type statusWatch struct{ unseen atomic.Pointer[status.Data] }

// latest returns what the ConfigMap holds, if that has changed since the last call.
func (w *statusWatch) latest() (_ status.Data, changed bool) {
	if data := w.unseen.Swap(nil); data != nil {
		return *data, true
	}
	return nil, false
}

func (w *statusWatch) Slim(obj metav1.Object) (metav1.Object, bool) { return obj, true }

func (w *statusWatch) Replace(all []metav1.Object) {
	if len(all) > 0 {
		w.Update(all[0])
	}
}

func (w *statusWatch) Update(obj metav1.Object) { w.unseen.Store(new(status.DataOf(obj))) }

// Delete does nothing, since the daemon has no right to make the ConfigMap anew.
func (w *statusWatch) Delete(metav1.Object) {}

// Health does nothing, since the list that ends each gap shows what was missed.
func (w *statusWatch) Health(error) {}
