package draft

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// accountOf finds what an object says of its own end, in the places where the known kinds say it.
func accountOf(obj *unstructured.Unstructured) (reason, message string) {
	text := func(fields map[string]any, path ...string) string {
		value, _, _ := unstructured.NestedString(fields, path...)
		return strings.ToValidUTF8(value[:min(len(value), record.LongestAccount)], "")
	}
	status, _ := obj.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		name := text(fields, "type")
		// Tekton reports a failure as Succeeded=False.
		if name == "Succeeded" || text(fields, "status") == "True" && slices.Contains([]string{"Complete", "Completed", "Failed"}, name) {
			reason, message = cmp.Or(text(fields, "reason"), reason), cmp.Or(text(fields, "message"), message)
		}
	}
	return cmp.Or(reason, text(status, "reason"), text(status, "state", "reason")),
		cmp.Or(message, text(status, "message"), text(status, "state", "message"), text(status, "applicationState", "errorMessage"))
}
