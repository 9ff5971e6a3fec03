package archive

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// readOrigin takes the labels and the scheduler from the run's masked manifest. A scheduler that the record knows already stays,
// since a run that has been orphaned since was still made by it.
func (r *Record) readOrigin(obj metav1.Object) {
	r.Labels = map[string]string{}
	maps.Copy(r.Labels, obj.GetLabels())
	if made := slim.SchedulerOf(r.Resource, obj); made.Kind != nil {
		r.Scheduler = &Scheduler{Resource: made.Kind.Resource, Kind: made.Kind.Kind, Name: made.Name}
	}
}

// addOrigin completes a record that has its labels and its scheduler only in the manifest.
func (o *opened) addOrigin() error {
	if o.record.Labels != nil {
		return nil
	}
	var manifest metav1.PartialObjectMetadata
	if err := o.decode(o.record.Objects[0].File, &manifest); err != nil {
		return o.damaged(err)
	}
	o.record.readOrigin(&manifest)
	return nil
}
