package draft

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// eventKey is the same for an Event that has been counted again.
type eventKey struct{ uid, reason, message string }

// AddEvents adds Events about the run's objects. A record that gets none, not even an empty list, says that they could not be listed.
func (d *Draft) AddEvents(events []record.Event) {
	if d.events == nil {
		d.events = map[eventKey]record.Event{}
	}
	for _, event := range events {
		event.Message = d.masker.Text(event.Message) // One from an earlier revision has been masked, and must compare equal.
		key := eventKey{event.UID, event.Reason, event.Message}
		if known, found := d.events[key]; !found || event.At.After(known.At) {
			d.events[key] = event
		}
	}
}

// finalEvents gives them oldest first. If they are more than a reader takes, Warnings and the newest stay.
func (d *Draft) finalEvents() []record.Event {
	events := slices.SortedFunc(maps.Values(d.events), func(a, b record.Event) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	for i := range events {
		events[i].Message = d.masker.Text(events[i].Message)
	}
	slices.Reverse(events)
	kept, left := fit(events, roomForEvents, func(event record.Event) bool { return event.Type == corev1.EventTypeWarning })
	if len(left) > 0 {
		d.AddLoss(len(left), "of its Events were left out, since they were too large together")
	}
	slices.Reverse(kept)
	return kept
}
