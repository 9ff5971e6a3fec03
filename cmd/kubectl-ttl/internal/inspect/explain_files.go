package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

// fromFiles judges the objects of -f. It takes a Namespace that the files lack to have no labels and no annotations.
func (o *explainOptions) fromFiles(eval *snapshot.Evaluator) (objects []cluster.Fetched, subjects []*snapshot.Subject, err error) {
	read, err := o.streams.ReadObjects(o.files)
	if err != nil {
		return nil, nil, err
	}
	read = slices.DeleteFunc(read, func(obj *unstructured.Unstructured) bool {
		return o.snap.AddRules(eval, obj, cmp.Or(o.conn.NamespaceFlag(), metav1.NamespaceDefault))
	})
	var unsure []string
	for _, obj := range read {
		gvk := obj.GroupVersionKind()
		if gvk.GroupKind().String() == informers.Namespaces().Kind {
			if obj.GetName() == "" {
				return nil, nil, fmt.Errorf("a Namespace in %s has no name", strings.Join(o.files, ", "))
			}
			o.snap.KeepNamespace(obj)
			continue
		}
		definition := eval.Judge.Kinds().ForObject(gvk)
		if gvk.GroupKind().String() == informers.VolumeClaims().Kind {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), o.conn.NamespaceFlag(), metav1.NamespaceDefault))
			if eval.AddVolumeClaim(obj); definition == nil {
				o.stuck.AddClaim(obj)
				continue
			}
		}
		if definition == nil {
			why := "ttlgc does not watch that kind"
			if kinds.Optional().ForObject(gvk) != nil {
				why = cluster.OptionalKindNote
			}
			o.streams.Warnf("skipped %s %s: %s", obj.GetAPIVersion(), gvk.Kind, why)
			continue
		}
		// Only the cluster knows whether a user's own kind has namespaces.
		namespaced := definition.IsOptional() || kinds.BuiltIn().ForObject(gvk) != nil
		if namespace := o.conn.NamespaceFlag(); obj.GetNamespace() == "" && (namespace != "" || namespaced) {
			obj.SetNamespace(cmp.Or(namespace, metav1.NamespaceDefault))
		}
		if o.snap.Namespaces[obj.GetNamespace()] == nil {
			o.snap.Namespaces[obj.GetNamespace()] = &team.Namespace{}
		}
		kind := cluster.ServedKind{Definition: definition,
			API: informers.Resource{GroupVersionResource: gvk.GroupVersion().WithResource(definition.Plural()), Kind: gvk.Kind}}
		objects, subjects = append(objects, cluster.Fetched{Object: obj}), append(subjects, eval.Reduce(kind, obj, true))
		if needsManagedFields(eval, definition, obj) {
			unsure = append(unsure, cluster.DisplayName(kind.API, obj.GetName()))
		}
	}
	if len(unsure) > 0 {
		o.streams.Warnf("the daemon may judge %s otherwise, first %s, since it also reads managedFields; "+
			"kubectl get leaves those out unless you add --show-managed-fields", cli.Count(len(unsure), "object"), unsure[0])
	}
	if len(subjects) == 0 {
		return nil, nil, fmt.Errorf("nothing in %s is of a kind that ttlgc watches", strings.Join(o.files, ", "))
	}
	eval.Rank(subjects, o.snap.Namespaces)
	return objects, subjects, nil
}

// needsManagedFields reports whether obj has no managedFields, and would be reduced differently if it had some.
func needsManagedFields(eval *snapshot.Evaluator, definition *kinds.Kind, obj *unstructured.Unstructured) bool {
	if len(obj.GetManagedFields()) > 0 {
		return false
	}
	written := obj.DeepCopy()
	written.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "anyone", Time: new(metav1.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC))}})
	return *slim.Reduce(eval.Judge.Config, definition, written) != *slim.Reduce(eval.Judge.Config, definition, obj)
}
