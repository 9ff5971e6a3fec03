package tracker

import (
	"slices"

	"github.com/ttlgc/ttlgc/gc/verdict"
)

// gaugeClass is the series of ttlgc_objects that an entry counts in.
type gaugeClass struct {
	state  verdict.State
	reason verdict.Reason
	grace  bool
}

// shownClass is a gaugeClass in one byte: its index in gaugeClasses.
type shownClass uint8

const notJudged shownClass = 0

var gaugeClasses = func() []gaugeClass {
	all := []gaugeClass{
		notJudged: {}, {state: verdict.Scheduled}, {state: verdict.Scheduled, grace: true}, {state: verdict.Due},
		{state: verdict.Unfinished}, {state: verdict.Terminating},
	}
	for _, reason := range verdict.Reasons() {
		all = append(all, gaugeClass{state: verdict.Kept, reason: reason})
	}
	return all
}()

func (c gaugeClass) packed() shownClass { return shownClass(slices.Index(gaugeClasses, c)) }

func (c shownClass) unpacked() gaugeClass { return gaugeClasses[c] }

// classify also says since when the entry has been due or terminating, in Unix seconds.
func classify(e *entry, v *verdict.Verdict) (class gaugeClass, since int64) {
	switch {
	case v.State == verdict.Terminating && v.Outcome == "": // The gauges count only finished objects.
		return gaugeClass{state: verdict.Unfinished}, 0
	case v.State == verdict.Terminating:
		return gaugeClass{state: verdict.Terminating}, v.DeletedAt.Unix()
	case e.deleteAccepted(): // The watch has yet to show it.
		return gaugeClass{state: verdict.Terminating}, e.progress.removal.acceptedAt.Unix()
	}
	return gaugeClass{v.State, v.Reason, v.Grace && v.State == verdict.Scheduled}, v.ExpiresAt.Unix()
}

// show keeps the partition's counts, so that a scrape need not walk its entries.
func (e *entry) show(class shownClass) {
	shown := e.partition.shown
	if class == e.shownAs {
		return
	}
	if shown[e.shownAs]--; shown[e.shownAs] <= 0 {
		delete(shown, e.shownAs)
	}
	if e.shownAs = class; class != notJudged {
		shown[class]++
	}
}

// shows reports whether any entry is in one of those states.
func (p *partition) shows(states ...verdict.State) bool {
	return slices.ContainsFunc(states, func(state verdict.State) bool { return p.shown[gaugeClass{state: state}.packed()] > 0 })
}
