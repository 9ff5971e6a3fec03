package informers

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

var pods = Resource{corev1.SchemeGroupVersion.WithResource("pods"), "Pod", true}

// decodeEveryWay gives the object as a read, a list and a watch each decode it.
func decodeEveryWay(t *testing.T, resource Resource, single, list, event []byte) []metav1.Object {
	t.Helper()
	fromRead, err := decodeObject(resource, single)
	if err != nil {
		t.Fatalf("a read: %v", err)
	}
	all := []metav1.Object{fromRead}
	items, err := newStream(Query{Resource: resource}, bytes.NewReader(list))
	if err == nil {
		_, err = items.readList(func(obj metav1.Object) { all = append(all, obj) })
	}
	if err != nil || len(all) != 2 {
		t.Fatalf("a list: %d items, %v", len(all)-1, err)
	}
	_, fromWatch, err := (&eventStream{query: Query{Resource: resource}, body: io.NopCloser(bytes.NewReader(event))}).Decode()
	if err != nil {
		t.Fatalf("a watch: %v", err)
	}
	return append(all, fromWatch.(metav1.Object))
}

// survive gives the decoders what may be no API reply at all. They may refuse it, but not panic.
func survive(resource Resource, data []byte) {
	_, _ = decodeObject(resource, data)
	_, _ = decodeMessage(resource, data, SelectFields(nil))
	_, _, _ = (&eventStream{query: Query{Resource: resource}, body: io.NopCloser(bytes.NewReader(data))}).next()
	if items, err := newStream(Query{Resource: resource}, bytes.NewReader(data)); err == nil {
		_, _ = items.readList(func(metav1.Object) {})
	}
}

type message interface {
	Marshal() ([]byte, error)
}

func marshal(t testing.TB, m message) []byte {
	t.Helper()
	data, err := m.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// FuzzProtobuf compares with the generated decoders, on whatever they accept as a Job or a Pod.
func FuzzProtobuf(f *testing.F) {
	for _, job := range sampleList().Items {
		f.Add(marshal(f, &job))
	}
	f.Add(marshal(f, &corev1.Pod{Spec: sampleJob("", nil).Spec.Template.Spec, Status: corev1.PodStatus{Phase: corev1.PodFailed}}))
	f.Add(append(marshal(f, new(sampleJob("first", new(int32(1))))), marshal(f, new(sampleJob("merged", new(int32(2)))))...))
	f.Add(marshal(f, &batchv1.Job{Spec: batchv1.JobSpec{Suspend: new(true)}}))
	f.Add([]byte("\x92\x00\x03\xc0\x00\x05")) // These tags are longer than they need be.
	f.Add(encode(f, sampleList()))
	f.Fuzz(func(t *testing.T, data []byte) {
		survive(jobs, data)
		if job := new(batchv1.Job); job.Unmarshal(data) == nil {
			want := &batchv1.Job{ObjectMeta: job.ObjectMeta, Status: job.Status}
			want.Spec.TTLSecondsAfterFinished = job.Spec.TTLSecondsAfterFinished
			if ptr.Deref(job.Spec.Suspend, false) {
				want.Spec.Suspend = new(true)
			}
			compareProtobuf(t, jobs, data, job, &batchv1.JobList{Items: []batchv1.Job{*job}}, want)
		}
		if pod := new(corev1.Pod); pod.Unmarshal(data) == nil {
			compareProtobuf(t, pods, data, pod, &corev1.PodList{Items: []corev1.Pod{*pod}},
				&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: corev1.PodSpec{RestartPolicy: pod.Spec.RestartPolicy}, Status: pod.Status})
		}
	})
}

// compareProtobuf allows an odd encoding to be refused, but never misread. What a server would send must be read.
func compareProtobuf(t *testing.T, resource Resource, data []byte, whole, list runtime.Object, want message) {
	t.Helper()
	got, err := decodeMessage(resource, data, SelectFields(nil))
	if err == nil && !bytes.Equal(marshal(t, got.(message)), marshal(t, want)) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if _, err := decodeMessage(resource, marshal(t, whole.(message)), SelectFields(nil)); err != nil {
		t.Fatal(err)
	}
	single := encode(t, whole)
	event := marshal(t, &metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: single}})
	framed := append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
	for _, got := range decodeEveryWay(t, resource, single, encode(t, list), framed) {
		if !bytes.Equal(marshal(t, got.(message)), marshal(t, whole.(message))) {
			t.Fatalf("got %v, want %v", got, whole)
		}
	}
}

// FuzzJSON compares with the dynamic client's decoder, on whatever that accepts as an object.
func FuzzJSON(f *testing.F) {
	job, err := json.Marshal(sampleJob("job", new(int32(5))))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(append([]byte(`{"kind": "Job", `), job[1:]...))
	f.Add([]byte(`{"kind": "A", "Kind": "B", "n": [1, 1.0, 1e3, -0, 9007199254740993, 1e19], "s": "\ud800\u00e9", "s": {"": null}}`))
	f.Add([]byte(`{"metadata": {"resourceVersion": "1"}, "items": [null, {}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		survive(jobs, data)
		stock, _, err := unstructured.UnstructuredJSONScheme.Decode(data, nil, nil)
		want, isObject := stock.(*unstructured.Unstructured)
		// Inputs near the limit on nesting are skipped, since a list nests deeper.
		if err != nil || !isObject || data[0] != '{' || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 9000 {
			return
		}
		list, event := fmt.Appendf(nil, `{"items": [%s], "metadata": {}}`, data), fmt.Appendf(nil, `{"type": "ADDED", "object": %s}`, data)
		compareSelection(t, event, want)
		want.SetGroupVersionKind(jobs.GroupVersion().WithKind(jobs.Kind))
		for _, got := range decodeEveryWay(t, jobs, data, list, event) {
			got.(*unstructured.Unstructured).SetGroupVersionKind(want.GroupVersionKind())
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("-stock +ours:\n%s", diff)
			}
		}
	})
}

func compareSelection(t *testing.T, event []byte, whole *unstructured.Unstructured) {
	t.Helper()
	paths := [][]string{{"n"}, {"s", "", "x"}, {"spec", "template", "spec"}, {"status"}, {"status", "conditions"}}
	_, got, err := newJSONStream(Query{Fields: SelectFields(paths)}, bytes.NewReader(event)).nextEvent()
	if err != nil {
		t.Fatalf("a selection: %v", err)
	}
	for _, path := range append(paths, []string{"metadata"}) {
		at := func(obj runtime.Object) string {
			return fmt.Sprint(unstructured.NestedFieldNoCopy(obj.(*unstructured.Unstructured).Object, path...))
		}
		if at(got) != at(whole) {
			t.Fatalf("a selection has %s at %q, want %s", at(got), path, at(whole))
		}
	}
	if _, found, _ := unstructured.NestedFieldNoCopy(got.(*unstructured.Unstructured).Object, "spec", "backoffLimit"); found {
		t.Fatal("a selection has what was not selected")
	}
}
