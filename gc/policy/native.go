package policy

import (
	"cmp"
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
	return (kind.Resource == jobResource || kind.Resource == jobSetResource) &&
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
		setting.value.bare = optionalLifetime{value: Lifetime(time.Duration(inForce.seconds) * time.Second), set: true}
	}
	return setting
}

// NativePatch is an edit that keeps another controller's own clean-up from defeating an override.
type NativePatch string

// The edits. The first two move the native TTL between its field and ParkedTTLAnnotation,
// and the others a Job's reference to its CronJob between the owners and OwnerAnnotation.
const (
	Park    NativePatch = "park"
	Restore NativePatch = "restore"
	Detach  NativePatch = "detach"
	Attach  NativePatch = "attach"
)

// Protects is true for the edits that can only keep an object for longer. The others let Kubernetes delete it.
func (p NativePatch) Protects() bool { return p == Park || p == Detach }

// wantsParked reports whether the native TTL is to be kept out of its field. If time alone
// will end that, other than by the end of a hold, it also says when.
func (j editor) wantsParked() (wanted bool, until time.Time) {
	native := j.native.setting().value
	switch {
	case j.holdOutlasts(native), j.descendantOutlasts(native), j.ownerOutlasts(native):
		return true, time.Time{}
	case !j.annotationOutlasts(native):
		return false, time.Time{}
	case !j.guardedForGood(), !j.winner.valid(), j.finishedAt.IsZero(), j.winner.lifetime == forever:
		return true, time.Time{}
	}
	// ttlgc will not delete it, so once its TTL has passed it is left to Kubernetes.
	until = j.after(j.winner.lifetime)
	return j.now.Before(until), until
}

// nativePatch returns the edit that is needed now, and when to look again.
func (j editor) nativePatch() (NativePatch, time.Time) {
	n := j.native
	if !n.parkable || j.deletedAt != 0 {
		return "", time.Time{}
	}
	wanted, until := j.wantsParked()
	forRecord, forRecordFrom := j.parksForRecord()
	wanted = wanted || forRecord
	if !wanted && (n.parkedPresent || n.field.set) {
		if end := j.parkedForGrace(); !end.IsZero() {
			wanted, until = true, zeroIfEndless(end)
		}
	}
	switch {
	case !wanted && n.parkedPresent && (n.parked.set || n.field.set) && !j.holdsInDoubt():
		return Restore, time.Time{}
	case !wanted:
		return "", forRecordFrom
	case n.field.set: // even if it was parked before, and its manifest was applied again
		return Park, until
	}
	return "", until
}

// soonestNativeDeadline takes a running object to finish now.
func (j editor) soonestNativeDeadline() time.Time {
	return cmp.Or(j.finishedAt, j.now).Add(time.Duration(j.native.setting().value.bare.value))
}

// fieldPatchBody is the JSON merge patch that parks or restores, provided that the object
// is still the version that r was made from.
func (p NativePatch) fieldPatchBody(r *Record) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			TTL *int64 `json:"ttlSecondsAfterFinished"`
		} `json:"spec"`
	}
	native := r.Facts().native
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
