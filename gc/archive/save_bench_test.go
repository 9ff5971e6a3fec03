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

// BenchmarkSaving puts the record of a Job together, and writes it to a directory. A failure also has its Pods ranked.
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
	for _, c := range []struct {
		outcome, phase string
		pods, exitCode int64
	}{{"succeeded", "Succeeded", 1, 0}, {"succeeded", "Succeeded", 5000, 0}, {"failed", "Failed", 5000, 1}} {
		pod.Object["status"] = map[string]any{"phase": c.phase, "containerStatuses": []any{map[string]any{
			"name": "main", "state": map[string]any{"terminated": map[string]any{"exitCode": c.exitCode, "message": log}},
		}}}
		b.Run(fmt.Sprint(c.pods, "-pods-", c.outcome), func(b *testing.B) {
			a, err := Open("file://" + b.TempDir())
			must(err)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				id := identity(fmt.Sprint("job-", i))
				id.Outcome = c.outcome
				job.SetUID(types.UID(id.UID))
				d := draft.New(id, draft.Contents{Logs: true, LogBytes: 1 << 20}, noon)
				d.AddObject(id.Resource, job, true)
				for j := range c.pods {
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
