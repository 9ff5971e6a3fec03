package slim

import (
	"strconv"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// nativeTTL is the kind's own TTL field, and the copy of it that ttlgc may have parked.
type nativeTTL struct {
	Field         nativeSeconds
	Parkable      bool
	ParkedPresent bool
	Parked        nativeSeconds // not set if the annotation is unreadable
	Text          string        // of whichever is in force
}

type nativeSeconds struct {
	Seconds int64
	Set     bool
}

// parkable is true for the kinds whose TTL field can be edited without side effects.
// Volcano refuses the edit, and Spark runs the application again.
func parkable(kind *kinds.Kind) bool {
	return (kind.Resource == kinds.JobResource || kind.Resource == kinds.JobSetResource) &&
		kind.TTLSeconds == "self.spec.ttlSecondsAfterFinished"
}

func readNative(kind *kinds.Kind, status kinds.Status, annotations map[string]string) nativeTTL {
	native := nativeTTL{Field: nativeSeconds{status.TTLSeconds, status.HasTTL}, Parkable: parkable(kind)}
	if text, present := annotations[marks.ParkedTTLAnnotation]; present && native.Parkable {
		native.ParkedPresent, native.Text = true, words.Shorten(text)
		if seconds, err := strconv.ParseInt(text, 10, 32); err == nil && seconds >= 0 {
			native.Parked = nativeSeconds{seconds, true}
		}
	}
	if status.HasTTL {
		native.Text = strconv.FormatInt(status.TTLSeconds, 10)
	}
	return native
}

func (n nativeTTL) InForce() marks.TTL {
	inForce := n.Field
	if !inForce.Set {
		inForce = n.Parked
	}
	setting := marks.TTL{Present: inForce.Set || n.ParkedPresent, Text: n.Text}
	switch {
	case !setting.Present:
	case !inForce.Set:
		setting.Problem = marks.ParkedTTLAnnotation + " is not a whole number of seconds"
	case inForce.Seconds < 0:
		setting.Problem = "it is negative"
	case inForce.Seconds > int64(ttl.Longest/time.Second):
		setting.Problem = "it is over 100 years"
	default:
		setting.Value.Bare = ttl.OptionalLifetime{Value: ttl.Lifetime(time.Duration(inForce.Seconds) * time.Second), Set: true}
	}
	return setting
}
