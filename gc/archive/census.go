package archive

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// census compares what the statuses in a record count or name with what the record holds. Its zero value is ready for use.
type census struct{ expected, pods int }

// add notes one of the record's manifests.
func (c *census) add(resource string, obj *unstructured.Unstructured) {
	switch resource {
	case "pods":
		c.pods++
	case "jobs.batch":
		succeeded, _, _ := unstructured.NestedInt64(obj.Object, "status", "succeeded")
		failed, _, _ := unstructured.NestedInt64(obj.Object, "status", "failed")
		c.expected += int(succeeded + failed)
	}
}

// addOptedOut notes an object that is left out on purpose.
func (c *census) addOptedOut(resource string, _ *unstructured.Unstructured) {
	if resource == "pods" {
		c.pods++
	}
}

// gaps says what is missing.
func (c *census) gaps() (sentences []string, missingPods int) {
	if missing := c.expected - c.pods; missing > 0 {
		return []string{fmt.Sprintf("%d of its %d Pods were gone already", missing, c.expected)}, missing
	}
	return nil, 0
}
