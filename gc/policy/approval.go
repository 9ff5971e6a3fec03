package policy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// approvalSlack allows for the clocks of whoever approves, of the daemon and of the API server.
const approvalSlack = 2 * time.Second

// approval is an ApprovedAnnotation that gives a time, as that of a Namespace or a RetentionPolicy does.
type approval struct {
	upTo    int64 // Unix seconds; 0 if there is none, and also for one that is later than its own write
	problem string
}

func readApproval(obj metav1.Object) approval {
	text, present := obj.GetAnnotations()[ApprovedAnnotation]
	if !present {
		return approval{}
	}
	parsed, valid := parseApproval(text)
	if !valid {
		return approval{problem: fmt.Sprintf("%q is not an RFC 3339 time", shorten(text))}
	}
	approved := time.Unix(parsed.upTo, 0)
	for _, entry := range obj.GetManagedFields() {
		if entry.Time != nil && approved.After(entry.Time.Add(approvalSlack)) && Manages(entry, ApprovedAnnotation) {
			return approval{problem: fmt.Sprintf("%s is later than its own write", timestamp(approved))}
		}
	}
	return parsed
}

func parseApproval(text string) (_ approval, valid bool) {
	upTo, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text)))
	if err != nil {
		return approval{}, false
	}
	return approval{upTo: upTo.Unix()}, true
}

// counts gives the approval's time as the first result if it counts, and as the second if it lies in the future.
// One that has ever been seen to lie in the future never counts, and the caller remembers its time.
func (a approval) counts(knownPremature int64, now time.Time) (upTo, premature int64) {
	switch {
	case a.upTo > now.Add(approvalSlack).Unix():
		return 0, a.upTo
	case a.upTo == knownPremature:
		return 0, 0
	}
	return a.upTo, 0
}

// Manages reports whether an entry of managedFields covers a field, label or annotation of that name.
func Manages(entry metav1.ManagedFieldsEntry, name string) bool {
	fields, _ := json.Marshal(entry.FieldsV1)
	return bytes.Contains(fields, []byte(`"f:`+name+`"`))
}

func (a approval) warnings(namespace string) []Warning {
	if a.problem == "" {
		return nil
	}
	return []Warning{warningf("InvalidApproval", "%s approves nothing: %s; use `kubectl ttl approve -n %s`",
		ApprovedAnnotation, a.problem, namespace)}
}

// approvals sorts those of the Namespace and its policies. Each result is 0 if there is none: the latest
// approval that counts, and the first that still lies in the future.
func (n *Namespace) approvals(knownPremature int64, now time.Time) (upTo, premature int64) {
	take := func(a approval) {
		counted, early := a.counts(knownPremature, now)
		if upTo = max(upTo, counted); early != 0 && (premature == 0 || early < premature) {
			premature = early
		}
	}
	take(n.approval)
	for _, p := range n.settings.policies {
		take(p.approval)
	}
	return upTo, premature
}
