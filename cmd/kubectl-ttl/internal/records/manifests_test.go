package records

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// ownersSource serves manifests that have only an owner. Each row has a resource, a name that is the UID too, and the owner's UID.
type ownersSource struct {
	Source
	rows [][3]string
}

func (s ownersSource) Manifests(_ context.Context, _ *record.Run, each func(record.Manifest) error) error {
	for _, row := range s.rows {
		content := fmt.Appendf(nil, `{"metadata": {"ownerReferences": [{"uid": %q}]}}`, row[2])
		obj := record.Object{Resource: row[0], Name: row[1], UID: row[1]}
		if err := each(record.Manifest{Object: obj, Content: content}); err != nil {
			return err
		}
	}
	return nil
}

func TestThePodsBeneathADescendant(t *testing.T) {
	source := ownersSource{rows: [][3]string{
		{"pods", "executor", "driver"}, {"pods", "driver", "a"}, {"jobs.batch", "a", "executor"}, {"jobs.batch", "b", "run"},
		{"pods", "other", "b"},
	}}
	run := &record.Run{}
	run.Containers = []record.Container{
		{Pod: "executor", PodUID: "executor"}, {Pod: "driver"}, {Pod: "other", PodUID: "other"}, {Pod: "passing", PodUID: "passing"},
	}
	for named, want := range map[archive.Named]string{
		{Resource: "jobs.batch", Name: "a"}: "[executor driver] 1",
		{Resource: "jobs.batch", Name: "*"}: "[executor driver other] 1",
		{Resource: "pods", Name: "driver"}:  "[driver] 0",
	} {
		pods, err := PodsBeneath(t.Context(), source, run, named)
		var names []string
		for _, c := range run.Containers {
			if pods.Has(c) {
				names = append(names, c.Pod)
			}
		}
		if diff := cmp.Diff(want, fmt.Sprint(names, pods.Unplaced)); diff != "" || err != nil {
			t.Errorf("%v: %v %s", named, err, diff)
		}
	}
}
