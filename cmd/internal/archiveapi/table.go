package archiveapi

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/gc/archive"
)

// columns are those of kubectl get.
func columns() (all []metav1.TableColumnDefinition) {
	const firstWide = 7 // From here on they show only with -o wide.
	for i, name := range []string{"Name", "Kind", "Object", "Outcome", "Finished", "Cause", "Deleted", "Logs", "UID", "Scheduler"} {
		if all = append(all, metav1.TableColumnDefinition{Name: name, Type: "string"}); i >= firstWide {
			all[i].Priority = 1
		}
	}
	all[0].Format = "name"
	return all
}

// row is a metav1.TableRow whose object need not be encoded beforehand.
type row struct {
	Cells  []string `json:"cells"`
	Object any      `json:"object"`
}

func (f form) rowOf(record Record) (r row) {
	ago := func(t time.Time) string { return duration.HumanDuration(time.Since(t)) + " ago" }
	run, deleted, scheduler := record.Spec, "", ""
	if run.Deletion != nil {
		deleted = ago(run.Deletion.At)
	}
	if run.Scheduler != nil {
		scheduler = run.Scheduler.Kind + "/" + run.Scheduler.Name
	}
	for _, cell := range []string{
		run.ID, run.Kind, run.Name, run.Outcome, ago(run.FinishedAt), archive.DescribeCause(&run), deleted, run.DescribeLogs(),
		run.UID, scheduler,
	} {
		r.Cells = append(r.Cells, cmp.Or(escape.Blank(cell), "-"))
	}
	switch f.inRows {
	case metav1.IncludeNone:
	case metav1.IncludeObject: // kubectl asks so for --sort-by.
		r.Object = record
	default:
		r.Object = f.metadataOf(record)
	}
	return r
}
