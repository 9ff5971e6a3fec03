package marks

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Holds are the two hold annotations of an object, a Namespace or ttlgc's ConfigMap.
type Holds struct {
	held       bool
	reason     string
	Until      time.Time
	unreadable bool // hold-until is there but is no time, which holds for good
	zoneless   bool // hold-until has a time of day and no zone
	untilText  string
	Misspelt   MisspeltKey // which also holds for good
}

// HoldsOf extracts the holds of an object.
func HoldsOf(obj metav1.Object) Holds { return ReadHolds(obj.GetLabels(), obj.GetAnnotations()) }

// ReadHolds is HoldsOf for a caller that has the labels and annotations at hand.
func ReadHolds(labels, annotations map[string]string) Holds {
	holds := Holds{Misspelt: findMisspelt(labels, annotations, HoldAnnotation, HoldUntilAnnotation)}
	holds.reason, holds.held = annotations[HoldAnnotation]
	holds.reason = words.Shorten(holds.reason)
	if text, present := annotations[HoldUntilAnnotation]; present {
		moment, err := ttl.ParseMoment(text)
		holds.unreadable, holds.zoneless, holds.untilText = err != nil, moment.Zoneless, words.Shorten(text)
		if err == nil {
			holds.Until = moment.End()
		}
	}
	return holds
}

// ParseHoldUntil gives the end of a hold-until.
func ParseHoldUntil(text string) (time.Time, error) {
	moment, err := ttl.ParseMoment(text)
	if err != nil {
		return time.Time{}, err
	}
	return moment.End(), nil
}

// Active reports whether a hold is in force at now.
func (h Holds) Active(now time.Time) bool { return h.Indefinite() || now.Before(h.Until) }

// Indefinite reports whether a hold lasts until someone removes it.
func (h Holds) Indefinite() bool { return h.held || h.unreadable || h.Misspelt.Found() }

// End is zero without a hold, and ttl.EndOfTime for one that lasts until it is removed.
func (h Holds) End() time.Time {
	if h.Indefinite() {
		return ttl.EndOfTime
	}
	return h.Until
}

// WellSpelt leaves out a misspelt key, which keeps objects under a reason of its own.
func (h Holds) WellSpelt() Holds {
	h.Misspelt = MisspeltKey{}
	return h
}

// Describe says what holds, and is empty if nothing does.
func (h Holds) Describe(now time.Time) string {
	var parts []string
	if h.held {
		parts = append(parts, fmt.Sprintf("%s=%q", HoldAnnotation, h.reason))
	}
	if h.unreadable {
		parts = append(parts, fmt.Sprintf("%s=%q, which is not a date or time and so holds until it is corrected",
			HoldUntilAnnotation, h.untilText))
	} else if now.Before(h.Until) {
		until := fmt.Sprintf("%s until %s", HoldUntilAnnotation, h.Until.Format(time.RFC3339))
		if h.zoneless {
			until += " (it names no time zone, and so is read as UTC)"
		}
		parts = append(parts, until)
	}
	if h.Misspelt.Found() {
		parts = append(parts, "a misspelt key: "+h.Misspelt.fault())
	}
	return strings.Join(parts, " and ")
}

// Meaning is for a digest. It leaves out the reason of a hold, and is nil if there is no hold.
func (h Holds) Meaning() []string {
	switch {
	case h.Indefinite():
		return []string{HoldAnnotation}
	case !h.Until.IsZero():
		return []string{HoldUntilAnnotation, words.Timestamp(h.Until)}
	}
	return nil
}
