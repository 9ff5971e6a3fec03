package archiveapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// writeAsTable answers kubectl get, and returns false for a caller who asked for no table.
func writeAsTable(w http.ResponseWriter, r *http.Request, page List) bool {
	if first, _, _ := strings.Cut(r.Header.Get("Accept"), ","); !strings.Contains(first, "as=Table") {
		return false
	}
	metaType := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: kind}
	}
	table := metav1.Table{TypeMeta: metaType("Table"), ListMeta: page.ListMeta, Rows: []metav1.TableRow{}}
	for _, name := range []string{"Name", "Kind", "Object", "Outcome", "Finished", "Cause", "Deleted", "Logs", "UID"} {
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	table.ColumnDefinitions[0].Format = "name"
	table.ColumnDefinitions[7].Priority, table.ColumnDefinitions[8].Priority = 1, 1 // These two show only with -o wide.
	ago := func(t time.Time) string { return duration.HumanDuration(time.Since(t)) + " ago" }
	for _, record := range page.Items {
		run, deleted := record.Spec, ""
		if run.Deletion != nil {
			deleted = ago(run.Deletion.At)
		}
		var row metav1.TableRow
		for _, cell := range []string{
			run.ID, run.Kind, run.Name, run.Outcome, ago(run.FinishedAt), run.DescribeCause(), deleted, run.DescribeLogs(), run.UID,
		} {
			row.Cells = append(row.Cells, cmp.Or(escape.Blank(cell), "-"))
		}
		var about any = metav1.PartialObjectMetadata{TypeMeta: metaType("PartialObjectMetadata"), ObjectMeta: record.ObjectMeta}
		if r.URL.Query().Get("includeObject") == string(metav1.IncludeObject) { // kubectl asks so for --sort-by.
			about = record
		}
		text, _ := json.Marshal(about) // These types always encode.
		row.Object = runtime.RawExtension{Raw: text}
		table.Rows = append(table.Rows, row)
	}
	writeJSON(w, http.StatusOK, table)
	return true
}
