package informers

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

func TestOnlyALastStateComesWhole(t *testing.T) {
	job := sampleJob("job", nil)
	job.TypeMeta = metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}
	const asJSON = `{"metadata": {"name": "job"}, "spec": {"template": {"spec": {"containers": [{}]}}}}`
	for _, change := range []string{"MODIFIED", "DELETED"} {
		event := marshal(t, &metav1.WatchEvent{Type: change, Object: runtime.RawExtension{Raw: encode(t, &job)}})
		for format, body := range map[string][]byte{
			"protobuf": append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...),
			"JSON":     fmt.Appendf(nil, `{"type": %q, "object": %s}`, change, asJSON),
		} {
			events, err := newStream(Query{Resource: jobs, Fields: SelectFields(nil), KeepRaw: true}, bytes.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			_, decoded, err := events.nextEvent()
			if err != nil {
				t.Fatal(err)
			}
			obj, raw := Unwrap(decoded.(metav1.Object))
			_, typed := obj.(*batchv1.Job)
			if obj.GetName() != "job" || typed != (format == "protobuf") || (raw.Data != nil) != (change == "DELETED") {
				t.Fatalf("%s in %s gives %T, with %d raw bytes", change, format, obj, len(raw.Data))
			}
			if whole, err := raw.Whole(); raw.Data != nil {
				containers, _, _ := unstructured.NestedSlice(whole.Object, "spec", "template", "spec", "containers")
				if err != nil || whole.GetKind() != "Job" || len(containers) != 1 {
					t.Errorf("%s: its last state is %v: %v", format, whole, err)
				}
			}
		}
	}
}

func TestALogThatIsNotReadTakesLittleMemory(t *testing.T) {
	var sent atomic.Int64
	blocked := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		defer close(blocked)
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(time.Second)) // A slow machine only sends less.
		for line := make([]byte, 1<<10); control.Flush() == nil; sent.Add(1 << 10) {
			_, _ = w.Write(line)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		t.Fatal(err)
	}
	log, err := client.OpenLog(t.Context(), "ns", "pod", corev1.PodLogOptions{Follow: true})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if <-blocked; sent.Load() > 2*followWindow {
		t.Errorf("the server could send %d bytes ahead", sent.Load())
	}
}

func TestEveryItemOfAListCanComeWithItsBytes(t *testing.T) {
	mount := func(claim string) corev1.Volume {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}
		return corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}}
	}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod"}}
	pod.Spec.Volumes = []corev1.Volume{mount("a"), {Name: "other"}, mount("b")}
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{pod}}
	asJSON, err := json.Marshal(pod)
	if err != nil {
		t.Fatal(err)
	}
	for size, body := range map[int][]byte{pod.Size(): encode(t, list), len(asJSON): fmt.Appendf(nil, `{"items": [%s]}`, asJSON)} {
		for _, fields := range []*Fields{nil, SelectFields(nil)} {
			items, err := newStream(Query{Resource: Pods(), Fields: fields, RawOfAll: true}, bytes.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			var got string
			_, err = items.readList(func(wrapped metav1.Object) {
				obj, raw := Unwrap(wrapped)
				claims, err := raw.ClaimNames()
				got += fmt.Sprintln(obj.GetName(), len(raw.Data), claims, err)
			})
			if want := fmt.Sprintln("pod", size, "[a b] <nil>"); got != want || err != nil {
				t.Errorf("got %q, want %q: %v", got, want, err)
			}
		}
	}
}
