package verdict

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// wantsParked reports whether the native TTL is to be kept out of its field. If time alone
// will end that, other than by the end of a hold, it also says when.
func (j editor) wantsParked() (wanted bool, until time.Time) {
	native := j.Native.InForce().Value
	switch {
	case j.holdOutlasts(native), j.descendantOutlasts(native), j.ownerOutlasts(native):
		return true, time.Time{}
	case !j.annotationOutlasts(native):
		return false, time.Time{}
	case !j.guardedForGood(), !j.winner.valid(), j.finishedAt.IsZero(), j.winner.lifetime == ttl.Forever:
		return true, time.Time{}
	}
	// ttlgc will not delete it, so once its TTL has passed it is left to Kubernetes.
	until = j.after(j.winner.lifetime)
	return j.now.Before(until), until
}

// parkingEdit returns the edit that is needed now, and when to look again.
func (j editor) parkingEdit() (Edit, time.Time) {
	n := j.Native
	if !n.Parkable || j.DeletedAt != 0 {
		return "", time.Time{}
	}
	wanted, until := j.wantsParked()
	forRecord, forRecordFrom := j.parksForRecord()
	wanted = wanted || forRecord
	if !wanted && (n.ParkedPresent || n.Field.Set) {
		if end := j.parkedForGrace(); !end.IsZero() {
			wanted, until = true, ttl.ZeroIfEndless(end)
		}
	}
	switch {
	case !wanted && n.ParkedPresent && (n.Parked.Set || n.Field.Set) && !j.holdsInDoubt():
		return Restore, time.Time{}
	case !wanted:
		return "", forRecordFrom
	case n.Field.Set: // even if it was parked before, and its manifest was applied again
		return Park, until
	}
	return "", until
}

// soonestNativeDeadline takes a running object to finish now.
func (j editor) soonestNativeDeadline() time.Time {
	return cmp.Or(j.finishedAt, j.now).Add(time.Duration(j.Native.InForce().Value.Bare.Value))
}

// fieldPatchBody is the JSON merge patch that parks or restores, provided that the object
// is still the version that object was made from.
func (p Edit) fieldPatchBody(object *slim.Object) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			TTL *int64 `json:"ttlSecondsAfterFinished"`
		} `json:"spec"`
	}
	native := object.Facts().Native
	var parked *string // null removes a key
	switch {
	case p == Park:
		parked = &native.Text
	case native.Field.Set:
		patch.Spec.TTL = &native.Field.Seconds
	default:
		patch.Spec.TTL = &native.Parked.Seconds
	}
	patch.Metadata.ResourceVersion = object.ResourceVersion()
	patch.Metadata.Annotations = map[string]*string{marks.ParkedTTLAnnotation: parked}
	return json.Marshal(patch)
}

// timeToSave is how long before its native TTL fires an unsaved Job has that parked.
const timeToSave = time.Minute

// parksForRecord reports whether the native TTL could fire before the record exists. If time alone will make it so, it says when.
func (j editor) parksForRecord() (wanted bool, from time.Time) {
	native := j.Native.InForce().Value.Bare
	switch fails := j.saving == SavingFails || j.judge.installation.NoArchive; {
	case !native.Set || !j.needsRecord(), j.saving == Saved && !fails:
		return false, time.Time{}
	// What is parked stays so, or a store that comes and goes would have it moved to and fro.
	case fails, j.Native.ParkedPresent, time.Duration(native.Value) < timeToSave:
		return true, time.Time{}
	case j.finishedAt.IsZero():
		return false, time.Time{}
	}
	from = j.after(native.Value).Add(-timeToSave)
	if j.now.Before(from) {
		return false, from
	}
	return true, time.Time{}
}

// parkedForGrace says until when grace keeps a native TTL out of its field, where Kubernetes would act on it, or is zero.
// That covers a field which a change would give back, and while that wait lasts, the newer runs of the same scheduler.
func (j editor) parkedForGrace() time.Time {
	origin, covered := j.origin()
	if ownField := !j.TTL.Present && (j.winner.source == ttl.SourceSpec || j.Outcome == ""); ownField {
		origin, covered = grace.Origin{Source: ttl.SourceSpec, Scheduler: j.run.SchedulerRef}, j.Native.ParkedPresent || j.run.Kind != nil
	} else if !j.Native.ParkedPresent {
		return time.Time{}
	}
	if !covered || !j.judge.Grace.Applies(j.now) {
		return time.Time{}
	}
	overdueFrom := ttl.EndOfTime
	if j.Native.ParkedPresent && !j.finishedAt.IsZero() { // it is not handed back while a change is being examined
		overdueFrom = ttl.EarlierOf(j.now, j.after(j.winner.lifetime))
	}
	_, all, _ := j.wait(origin, overdueFrom)
	if end := j.judge.Grace.End(all, j.now); end.After(j.now) {
		return end
	}
	return time.Time{}
}
