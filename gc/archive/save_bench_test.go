package archive

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
)

// BenchmarkSaving puts the record of a Job together, and writes it to a directory.
func BenchmarkSaving(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	job := &unstructured.Unstructured{}
	text, err := os.ReadFile("../kinds/testdata/samples/job-ok-leader-0.json")
	must(err)
	must(job.UnmarshalJSON(text))
	pod, log := job.DeepCopy(), strings.Repeat("step 7 of 9 is done, and took 12 ms\n", 30)
	pod.Object["spec"] = map[string]any{"nodeName": "node", "containers": []any{map[string]any{"name": "main", "image": "busybox"}}}
	pod.Object["status"] = map[string]any{"phase": "Succeeded"}
	for _, pods := range []int{1, 5000} {
		b.Run(fmt.Sprint(pods, "-pods"), func(b *testing.B) {
			a, err := Open("file://" + b.TempDir())
			must(err)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				id := identity(fmt.Sprint("job-", i))
				job.SetUID(types.UID(id.UID))
				d := draft.New(id, draft.Contents{Logs: true, LogBytes: 1 << 20}, noon)
				d.AddObject(id.Resource, job, true)
				for j := range pods {
					pod.SetName(fmt.Sprint("pod-", j))
					pod.SetUID(types.UID(fmt.Sprint("uid-", j)))
					for _, c := range d.AddObject(podResource, pod, true) {
						addLog(d, c, log)
					}
				}
				d.AddEvents(nil)
				_, err := a.Save(b.Context(), d)
				must(err)
				d.Discard()
			}
		})
	}
}
