package verdict

import (
	"encoding/json"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// The chart's admission policy keeps a held Job from Kubernetes' controllers. It has no clock, and so takes a hold-until
// to last until something on the Job shows that the time has passed. Removing the annotation is the plainest such sign.

// EndHold removes a hold-until that has ended.
const EndHold Edit = "end-hold"

// needsHoldEnded is true for a Job that admission may still keep from a controller, although nothing holds it.
func (j editor) needsHoldEnded() bool {
	if j.Resource != kinds.JobResource || j.finishedAt.IsZero() || !j.finishedAt.Before(j.Holds.Until) {
		return false
	}
	field := j.Native.Field
	pastItsField := field.Set && j.finishedAt.Add(time.Duration(field.Seconds)*time.Second).Before(j.Holds.Until)
	return (pastItsField || j.madeByCronJob() && !j.run.Detached) && !j.keptByAHold() && !j.holdsInDoubt()
}

// endHoldBody is a JSON merge patch, in which null removes a key.
func endHoldBody(object *slim.Object) ([]byte, error) {
	return json.Marshal(map[string]map[string]any{"metadata": {
		"resourceVersion": object.ResourceVersion(),
		"annotations":     map[string]any{marks.HoldUntilAnnotation: nil, marks.HeldByAnnotation: nil, marks.HeldAtAnnotation: nil},
	}})
}
