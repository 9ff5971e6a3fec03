package auditor

import (
	"slices"
	"time"
)

// Outage is a kind of time in which ttlgc's watches bring nothing.
type Outage int

const (
	// Silent is one that ttlgc cannot notice at once, so it may delete what a new descendant or claim should have kept.
	Silent Outage = iota
	// Cut is one that it can notice. It may still take several changes for one.
	Cut
)

type outage struct {
	kind       Outage
	start, end time.Time // The end is zero while it lasts.
}

// Begin notes an outage, and returns the function that ends it.
func (a *Auditor) Begin(kind Outage, start time.Time) (end func(time.Time)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := &outage{kind: kind, start: start}
	a.outages = append(a.outages, o)
	return func(end time.Time) {
		a.mu.Lock()
		defer a.mu.Unlock()
		o.end = end
	}
}

// seenBy is the time up to which the watches had surely brought everything by t, with those kinds of outage.
func (a *Auditor) seenBy(t time.Time, kinds ...Outage) time.Time {
	t = t.Add(-a.lateness)
	for _, o := range slices.Backward(a.outages) {
		if slices.Contains(kinds, o.kind) && t.After(o.start.Add(-a.lateness)) && (o.end.IsZero() || t.Before(o.end)) {
			t = o.start.Add(-a.lateness)
		}
	}
	return t
}
