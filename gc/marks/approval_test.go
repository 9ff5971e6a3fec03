package marks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestAnApprovalLaterThanItsOwnWriteNeverCounts(t *testing.T) {
	for approved, counts := range map[string]bool{"2030-01-01T13:00:02Z": true, "2030-01-01T13:00:03Z": false} {
		var meta metav1.ObjectMeta
		if err := yaml.Unmarshal([]byte(`{annotations: {ttlgc.dev/approved: "`+approved+`"}, managedFields: [{time: "2030-01-01T13:00:00Z",
			fieldsV1: {"f:metadata": {"f:annotations": {"f:ttlgc.dev/approved": {}}}}}]}`), &meta); err != nil {
			t.Fatal(err)
		}
		if got := ReadApproval(&meta); (got.upTo != 0) != counts {
			t.Errorf("%s is read as %+v", approved, got)
		}
	}
}
