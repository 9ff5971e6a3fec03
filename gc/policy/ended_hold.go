package policy

import (
	"encoding/json"
	"time"
)

// The chart's admission policy keeps a held Job from Kubernetes' controllers. It has no clock, and so takes a hold-until
// to last until something on the Job shows that the time has passed. Removing the annotation is the plainest such sign.

// EndHold removes a hold-until that has ended.
const EndHold NativePatch = "end-hold"

// needsHoldEnded is true for a Job that admission may still keep from a controller, although nothing holds it.
func (j editor) needsHoldEnded() bool {
	if j.resource != jobResource || j.finishedAt.IsZero() || !j.finishedAt.Before(j.holds.until) {
		return false
	}
	field := j.native.field
	pastItsField := field.set && j.finishedAt.Add(time.Duration(field.seconds)*time.Second).Before(j.holds.until)
	return (pastItsField || j.madeByCronJob() && !j.run.detached) && !j.keptByAHold() && !j.holdsInDoubt()
}

// endHoldBody is a JSON merge patch, in which null removes a key.
func endHoldBody(r *Record) ([]byte, error) {
	return json.Marshal(map[string]map[string]any{"metadata": {
		"resourceVersion": r.ResourceVersion,
		"annotations":     map[string]any{HoldUntilAnnotation: nil, HeldByAnnotation: nil, HeldAtAnnotation: nil},
	}})
}
