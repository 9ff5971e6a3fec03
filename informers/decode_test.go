package informers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	restwatch "k8s.io/client-go/rest/watch"
)

// These tests cover the decoders. The e2e module covers all that needs an API server.

var jobs = Resource{batchv1.SchemeGroupVersion.WithResource("jobs"), "Job", true}

func sampleJob(name string, ttl *int32) batchv1.Job {
	container := corev1.Container{Name: "main", Image: "example.com/task", Args: []string{"--a", "--b"}}
	for i := range 10 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("NAME_", i), Value: "value"})
	}
	return batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", Annotations: map[string]string{"ttlgc.dev/ttl": "1h"}},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(6)), TTLSecondsAfterFinished: ttl,
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		},
		Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Complete",
			LastTransitionTime: metav1.NewTime(time.Unix(1e9, 0))}}},
	}
}

func encode(t testing.TB, obj runtime.Object) []byte {
	t.Helper()
	encoded, err := runtime.Encode(protobuf.NewSerializer(nil, nil), obj)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func readList(body []byte, paths ...[]string) (items []metav1.Object, meta metav1.ListMeta, err error) {
	list, err := newStream(Query{Resource: jobs, Fields: SelectFields(paths)}, bytes.NewReader(body))
	if err == nil {
		meta, err = list.readList(func(obj metav1.Object) { items = append(items, obj) })
	}
	return items, meta, err
}

func sampleList() *batchv1.JobList {
	return &batchv1.JobList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, Items: []batchv1.Job{
		sampleJob("unset", nil), sampleJob("zero", new(int32(0))), sampleJob("large", new(int32(1<<31-1))),
		sampleJob("negative", new(int32(-1))),
	}}
}

func TestProtobufKeepsAllButTheSpec(t *testing.T) {
	list := sampleList()
	var want []metav1.Object
	for _, job := range list.Items {
		job.Spec = batchv1.JobSpec{TTLSecondsAfterFinished: job.Spec.TTLSecondsAfterFinished}
		want = append(want, &job)
	}
	items, meta, err := readList(encode(t, list), []string{"spec", "ttlSecondsAfterFinished"})
	if diff := cmp.Diff(want, items) + cmp.Diff(list.ListMeta, meta); err != nil || diff != "" {
		t.Errorf("error %v, -want +got:\n%s", err, diff)
	}
}

func TestProtobufKeepsASpecThatIsSelected(t *testing.T) {
	list := sampleList()
	for _, path := range [][]string{{}, {"spec"}, {"spec", "template", "spec"}} {
		items, _, err := readList(encode(t, list), []string{"spec", "ttlSecondsAfterFinished"}, path)
		if diff := cmp.Diff(&list.Items[1], items[1]); err != nil || diff != "" {
			t.Errorf("%q: error %v, -want +got:\n%s", path, err, diff)
		}
	}
}

// A short list would make objects look deleted, and move others up in their keepLast groups.
func TestAListThatIsCutShortIsAnError(t *testing.T) {
	asJSON, err := json.Marshal(sampleList())
	if err != nil {
		t.Fatal(err)
	}
	for name, body := range map[string][]byte{"JSON": asJSON, "protobuf": encode(t, sampleList())} {
		if items, _, err := readList(body); err != nil || len(items) != 4 {
			t.Fatalf("whole %s: %d items, %v", name, len(items), err)
		}
		for length := range body {
			if items, meta, err := readList(body[:length]); err == nil && (len(items) != 4 || meta.Continue == "" || name == "JSON") {
				t.Fatalf("%s cut to %d of %d bytes passed with %d items", name, length, len(body), len(items))
			}
		}
	}
}

func BenchmarkDecodeJob(b *testing.B) {
	encoded, noSpec := encode(b, new(sampleJob("job", nil))), SelectFields(nil)
	serializer := protobuf.NewSerializer(runtime.NewScheme(), runtime.NewScheme())
	for name, decode := range map[string]func() (runtime.Object, error){
		"trimmed": func() (runtime.Object, error) {
			message, _ := openEnvelope(encoded)
			return decodeMessage(jobs, message, noSpec)
		},
		"whole": func() (runtime.Object, error) {
			obj, _, err := serializer.Decode(encoded, nil, &batchv1.Job{})
			return obj, err
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkDecodeJSONEvent(b *testing.B) {
	job := sampleJob("job", nil)
	job.APIVersion, job.Kind = "batch/v1", "Job"
	event, err := json.Marshal(metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Object: &job}})
	if err != nil {
		b.Fatal(err)
	}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	envelopes := jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme, scheme,
		jsonserializer.SerializerOptions{})
	for name, decode := range map[string]func() (watch.EventType, runtime.Object, error){
		"ours": func() (watch.EventType, runtime.Object, error) {
			return newJSONStream(Query{Resource: jobs}, bytes.NewReader(event)).nextEvent()
		},
		"stock": func() (watch.EventType, runtime.Object, error) {
			frames := jsonserializer.Framer.NewFrameReader(io.NopCloser(bytes.NewReader(event)))
			return restwatch.NewDecoder(streaming.NewDecoder(frames, envelopes), unstructured.UnstructuredJSONScheme).Decode()
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
