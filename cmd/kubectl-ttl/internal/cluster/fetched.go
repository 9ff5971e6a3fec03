package cluster

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Fetched is an object with the target that names it alone.
type Fetched struct {
	Target
	Object metav1.Object
}

// NarrowTo narrows a target to one of the objects that it matched.
func (t Target) NarrowTo(obj metav1.Object) Fetched {
	t.Namespace, t.Name = obj.GetNamespace(), obj.GetName()
	return Fetched{t, obj}
}

// SplitSchedulers parts the schedulers from the other objects, and keeps the order of each.
func SplitSchedulers(objects []Fetched) (others, schedulers []Fetched) {
	for _, one := range objects {
		if one.Scheduler != nil {
			schedulers = append(schedulers, one)
		} else {
			others = append(others, one)
		}
	}
	return others, schedulers
}
