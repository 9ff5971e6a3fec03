package marks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/words"
)

// approvalSlack allows for the clocks of whoever approves, of the daemon and of the API server.
const approvalSlack = 2 * time.Second

// Approval is an ApprovedAnnotation that gives a time, as that of a Namespace or a RetentionPolicy does.
type Approval struct {
	upTo    int64 // Unix seconds; 0 if there is none, and also for one that is later than its own write
	problem string
}

// ReadApproval gives the zero Approval for an object that has none.
func ReadApproval(obj metav1.Object) Approval {
	text, present := obj.GetAnnotations()[ApprovedAnnotation]
	if !present {
		return Approval{}
	}
	parsed, valid := ParseApproval(text)
	if !valid {
		return Approval{problem: fmt.Sprintf("%q is not an RFC 3339 time", words.Shorten(text))}
	}
	approved := time.Unix(parsed.upTo, 0)
	for _, entry := range obj.GetManagedFields() {
		if entry.Time != nil && approved.After(entry.Time.Add(approvalSlack)) && Manages(entry, ApprovedAnnotation) {
			return Approval{problem: fmt.Sprintf("%s is later than its own write", words.Timestamp(approved))}
		}
	}
	return parsed
}

// ParseApproval reads the value alone, and so cannot tell whether it was written in advance.
func ParseApproval(text string) (_ Approval, valid bool) {
	upTo, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text)))
	if err != nil {
		return Approval{}, false
	}
	return Approval{upTo: upTo.Unix()}, true
}

// Counts gives the approval's time as the first result if it counts, and as the second if it lies in the future.
// One that has ever been seen to lie in the future never counts, and the caller remembers its time.
func (a Approval) Counts(knownPremature int64, now time.Time) (upTo, premature int64) {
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

// Warnings says why the annotation approves nothing, if that is so.
func (a Approval) Warnings(namespace string) []Warning {
	if a.problem == "" {
		return nil
	}
	return []Warning{Warningf("InvalidApproval", "%s approves nothing: %s; use `kubectl ttl approve -n %s`",
		ApprovedAnnotation, a.problem, namespace)}
}
