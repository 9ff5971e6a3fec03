package kinds

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const nativeTTLField = "ttlSecondsAfterFinished"

// Object is a decoded API object, ready for expressions. It is not safe for concurrent use.
type Object struct {
	metav1.Object
	self       map[string]any
	conditions []condition // It has only those that are True.
	err        error       // It says why the conditions could not be read.
}

type condition struct {
	name  string
	since time.Time
	err   error // It says why the time could not be read.
}

// NewObject wraps a *batchv1.Job, a *corev1.Pod or an *unstructured.Unstructured.
func NewObject(decoded metav1.Object) *Object {
	obj := &Object{Object: decoded}
	switch typed := decoded.(type) {
	case *batchv1.Job:
		obj.self = typedSelf("batch/v1", "Job", &typed.ObjectMeta, jobSpec(&typed.Spec), &typed.Status)
		for _, c := range typed.Status.Conditions {
			obj.addCondition(string(c.Status), condition{name: string(c.Type), since: c.LastTransitionTime.Time})
		}
	case *corev1.Pod:
		obj.self = typedSelf("v1", "Pod", &typed.ObjectMeta, &lazyStruct{source: &typed.Spec}, &typed.Status)
		for _, c := range typed.Status.Conditions {
			obj.addCondition(string(c.Status), condition{name: string(c.Type), since: c.LastTransitionTime.Time})
		}
	case *unstructured.Unstructured:
		obj.readUnstructured(typed)
	default:
		obj.err = fmt.Errorf("cannot read an object of type %T", decoded)
	}
	return obj
}

// Content returns the fields of an object that was decoded from JSON, without a copy. It returns nil for a typed Job or Pod,
// and the accessors of package unstructured find nothing in nil.
func Content(obj metav1.Object) map[string]any {
	if u, isUnstructured := obj.(*unstructured.Unstructured); isUnstructured {
		return u.Object
	}
	return nil
}

func typedSelf(apiVersion, kind, metadata, spec, status any) map[string]any {
	return map[string]any{
		"apiVersion": apiVersion, "kind": kind,
		"metadata": &lazyStruct{source: metadata}, "spec": spec, "status": &lazyStruct{source: status},
	}
}

// jobSpec spares the conversion for a spec that was skipped but for its TTL, which is read of every Job. Any other has containers.
func jobSpec(spec *batchv1.JobSpec) any {
	if len(spec.Template.Spec.Containers) > 0 {
		return &lazyStruct{source: spec}
	}
	fields := map[string]any{}
	if ttl := spec.TTLSecondsAfterFinished; ttl != nil {
		fields[nativeTTLField] = int64(*ttl)
	}
	return fields
}

func (o *Object) readUnstructured(u *unstructured.Unstructured) {
	o.self = u.Object
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "conditions")
	list, isList := field.([]any)
	if field != nil && !isList {
		o.err = fmt.Errorf("status.conditions is not a list")
	}
	for _, item := range list {
		fields, _ := item.(map[string]any)
		name, _ := fields["type"].(string)
		status, isText := fields["status"].(string)
		if !isText && fields["status"] != nil {
			o.err = fmt.Errorf(`the status of condition %.64q is not a string such as "True"`, name)
		}
		text, _ := fields["lastTransitionTime"].(string)
		since, err := parseTime(text)
		o.addCondition(status, condition{name, since, err})
	}
}

func (o *Object) addCondition(status string, c condition) {
	if status == string(metav1.ConditionTrue) {
		o.conditions = append(o.conditions, c)
	}
}

// lastWrite is the latest managedFields time, or zero.
func (o *Object) lastWrite() time.Time {
	var last time.Time
	content := Content(o.Object)
	if content == nil {
		for _, entry := range o.GetManagedFields() {
			if entry.Time != nil {
				last = later(last, entry.Time.Time)
			}
		}
		return last
	}
	// GetManagedFields would encode every field set again just to reach the times.
	field, _, _ := unstructured.NestedFieldNoCopy(content, "metadata", "managedFields")
	entries, _ := field.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		text, _ := fields["time"].(string)
		written, _ := parseTime(text)
		last = later(last, written)
	}
	return last
}

// lazyStruct is converted only if an expression reaches it: converting is most of the cost
// of judging a typed object, and the built-in Job definition needs none of it.
type lazyStruct struct {
	source    any
	converted map[string]any
}

func (l *lazyStruct) fields() (map[string]any, error) {
	var err error
	if l.converted == nil {
		l.converted, err = runtime.DefaultUnstructuredConverter.ToUnstructured(l.source)
	}
	return l.converted, err
}

func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%.64q is not an RFC 3339 time", text)
	}
	return parsed, nil
}

// isSet rejects Go's zero time and the Unix epoch, which controllers write for "unknown".
func isSet(t time.Time) bool { return t.Unix() > 0 }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
