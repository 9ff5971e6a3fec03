package record

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// ReadOrigin takes the labels and the scheduler from the run's masked manifest. A scheduler that the record knows already stays,
// since a run that has been orphaned since was still made by it.
func (r *Record) ReadOrigin(obj metav1.Object) {
	r.Labels = map[string]string{}
	maps.Copy(r.Labels, obj.GetLabels())
	if made := slim.SchedulerOf(r.Resource, obj); made.Kind != nil {
		r.Scheduler = &Scheduler{Resource: made.Kind.Resource, Kind: made.Kind.Kind, Name: made.Name}
	}
}
