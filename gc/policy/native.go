package policy

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// nativeTTL is the kind's own TTL field, and the copy of it that ttlgc may have parked.
type nativeTTL struct {
	field         nativeSeconds
	parkable      bool
	parkedPresent bool
	parked        nativeSeconds // not set if the annotation is unreadable
	text          string        // of whichever is in force
}

type nativeSeconds struct {
	seconds int64
	set     bool
}

// parkable is true for the kinds whose TTL field can be edited without side effects.
// Volcano refuses the edit, and Spark runs the application again.
func parkable(kind *kinds.Kind) bool {
	return (kind.Resource == "jobs.batch" || kind.Resource == "jobsets.jobset.x-k8s.io") &&
		kind.TTLSeconds == "self.spec.ttlSecondsAfterFinished"
}

func readNative(kind *kinds.Kind, status kinds.Status, annotations map[string]string) nativeTTL {
	native := nativeTTL{field: nativeSeconds{status.TTLSeconds, status.HasTTL}, parkable: parkable(kind)}
	if text, present := annotations[ParkedTTLAnnotation]; present && native.parkable {
		native.parkedPresent, native.text = true, shorten(text)
		if seconds, err := strconv.ParseInt(text, 10, 32); err == nil && seconds >= 0 {
			native.parked = nativeSeconds{seconds, true}
		}
	}
	if status.HasTTL {
		native.text = strconv.FormatInt(status.TTLSeconds, 10)
	}
	return native
}

func (n nativeTTL) setting() ttlSetting {
	inForce := n.field
	if !inForce.set {
		inForce = n.parked
	}
	setting := ttlSetting{present: inForce.set || n.parkedPresent, text: n.text}
	switch {
	case !setting.present:
	case !inForce.set:
		setting.problem = ParkedTTLAnnotation + " is not a whole number of seconds"
	case inForce.seconds < 0:
		setting.problem = "it is negative"
	case inForce.seconds > int64(longestTTL/time.Second):
		setting.problem = "it is over 100 years"
	default:
		setting.value.bare = optionalLifetime{Lifetime(time.Duration(inForce.seconds) * time.Second), true}
	}
	return setting
}

// NativePatch is an edit that keeps an object's native TTL from defeating an override.
type NativePatch string

// The edits. Each moves the value between the field and ParkedTTLAnnotation.
const (
	Park    NativePatch = "park"
	Restore NativePatch = "restore"
)

// outlastsNative reports whether the annotation or a hold could keep the object past its native TTL.
func (j *judgement) outlastsNative() bool {
	setting := j.native.setting()
	if !setting.value.bare.set {
		return false
	}
	native := setting.value.bare.value
	if j.heldIndefinitely() || j.ttl.problem != "" {
		return true
	}
	if j.held() && (j.finishedAt.IsZero() || j.finishedAt.Add(time.Duration(native)).Before(j.heldUntil())) {
		return true
	}
	for _, outcome := range kinds.Outcomes() {
		own := j.ttl.value.of(outcome)
		if (j.outcome == "" || j.outcome == outcome) && own.set && min(own.value, j.config.maxTTL) > native {
			return true
		}
	}
	return false
}

func (j *judgement) nativePatch() NativePatch {
	n := j.native
	if !n.parkable || j.deletedAt != 0 {
		return ""
	}
	// With both the field and the annotation there, the manifest was applied again.
	// Parking once more would start a fight with whatever applies it.
	switch outlasts := j.outlastsNative(); {
	case outlasts && !n.parkedPresent:
		return Park
	case !outlasts && n.parkedPresent && (n.parked.set || n.field.set) && !j.nsUnread:
		return Restore
	}
	return ""
}

// MergePatch is the JSON merge patch that makes the edit, provided that the object
// is still the version that r was made from.
func (p NativePatch) MergePatch(r *Record) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			TTL *int64 `json:"ttlSecondsAfterFinished"`
		} `json:"spec"`
	}
	native := r.facts.Value().native
	var parked *string // null removes a key
	switch {
	case p == Park:
		parked = &native.text
	case native.field.set:
		patch.Spec.TTL = &native.field.seconds
	default:
		patch.Spec.TTL = &native.parked.seconds
	}
	patch.Metadata.ResourceVersion = r.ResourceVersion
	patch.Metadata.Annotations = map[string]*string{ParkedTTLAnnotation: parked}
	return json.Marshal(patch)
}
