package informers

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
)

// Raw is a whole object as it came from the server, in JSON or protobuf. It is decoded only if someone needs more than a handler gets.
type Raw struct {
	Resource Resource
	Data     []byte // It is nil if the object came without. A handler must copy it to keep it.
}

type withRaw struct {
	object
	raw Raw
}

// Unwrap must be the first thing that is done with an object of a Query that has KeepRaw or RawOfAll.
func Unwrap(obj metav1.Object) (metav1.Object, Raw) {
	if wrapped, has := obj.(*withRaw); has {
		return wrapped.object, wrapped.raw
	}
	return obj, Raw{}
}

// keepsRaw is true for the last state of any object, and for each state of a Pod, whose log can go before it does.
func (q Query) keepsRaw(deleted bool) bool {
	return q.RawOfAll || q.KeepRaw && (deleted || q.Resource.GroupResource() == Pods().GroupResource())
}

func (r Raw) isJSON() bool { return len(r.Data) > 0 && r.Data[0] == '{' }

// Pod decodes a Pod.
func (r Raw) Pod() (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if r.isJSON() {
		return pod, kjson.UnmarshalCaseSensitivePreserveInts(r.Data, pod)
	}
	return pod, pod.Unmarshal(r.Data)
}

// ClaimNames lists the PersistentVolumeClaims that an object names in its volumes or templates. Of protobuf it decodes nothing else.
func (r Raw) ClaimNames() (names []string, err error) {
	if r.isJSON() {
		var content any
		if bytes.Contains(r.Data, []byte(`"claimName"`)) {
			err = kjson.UnmarshalCaseSensitivePreserveInts(r.Data, &content)
		}
		return claimsIn(content), err
	}
	path := []protowire.Number{objectSpec, podSpecVolumes, volumeSource, sourceClaim, claimName}
	if _, isJob := newTyped(r.Resource).(*batchv1.Job); isJob {
		path = append([]protowire.Number{objectSpec, jobSpecTemplate}, path...)
	}
	err = eachFieldAt(r.Data, path, func(name []byte) { names = append(names, string(name)) })
	return names, err
}

func claimsIn(value any) (names []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			names = append(names, claimsIn(item)...)
		}
	case map[string]any:
		if name, _, _ := unstructured.NestedString(value, "persistentVolumeClaim", "claimName"); name != "" {
			return []string{name}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			names = append(names, claimsIn(value[key])...)
		}
	}
	return names
}

// Whole decodes any object. One that came as protobuf lacks the fields that are newer than this program.
func (r Raw) Whole() (whole *unstructured.Unstructured, err error) {
	whole = &unstructured.Unstructured{}
	var typed interface{ Unmarshal([]byte) error } = &corev1.Pod{}
	if _, isJob := newTyped(r.Resource).(*batchv1.Job); isJob {
		typed = &batchv1.Job{}
	}
	if r.isJSON() {
		err = kjson.UnmarshalCaseSensitivePreserveInts(r.Data, &whole.Object)
	} else if err = typed.Unmarshal(r.Data); err == nil {
		whole.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	}
	if err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", r.Resource.Kind, err)
	}
	whole.SetGroupVersionKind(r.Resource.GroupVersion().WithKind(r.Resource.Kind)) // Protobuf and the items of a list leave these out.
	return whole, nil
}
