package auditor

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// remembered is how long a change or a departed object can matter to a judgement. It is over the soak's longest grace.
const remembered = 2 * time.Minute

// Auditor is safe for concurrent use.
type Auditor struct {
	// Counts says how often each kind of case was judged. Findings are the broken promises. Read both only after Judge.
	Counts   map[string]int
	Findings []string

	lateness time.Duration
	archive  string

	mu sync.Mutex
	history
	outages  []*outage
	requests map[types.UID][]*request
	byWriter map[types.UID]bool
	unjudged []*object // Their deletion has begun.
	restored []restore
	reported map[*object]bool
}

// request is one DELETE by ttlgc.
type request struct {
	sentAt            time.Time
	answered, refused bool
}

// restore is the return of a parked ttlSecondsAfterFinished, which lets Kubernetes delete the Job.
type restore struct {
	job *object
	at  step
}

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

// New takes how long an edit of another object may go unheeded, and the directory of the archive.
func New(lateness time.Duration, archive string) *Auditor {
	return &Auditor{
		Counts: map[string]int{}, lateness: lateness, archive: archive,
		requests: map[types.UID][]*request{}, byWriter: map[types.UID]bool{}, reported: map[*object]bool{},
		history: history{
			seen: []time.Time{{}}, config: timeline[*Config]{{0, &Config{}}},
			objects: map[types.UID]*object{}, byKey: map[string]*object{}, namespaces: map[string]*namespace{},
		},
	}
}

// Note takes each write to etcd, in the order of the revisions. An empty value is a removal.
func (a *Auditor) Note(key string, value []byte, seen time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch o := a.note(key, value, seen); {
	case o == nil:
	case o.gone != 0:
		a.unjudged = append(a.unjudged, o)
	case o.facts.at(a.now()-1).parked && !o.facts.at(a.now()).parked:
		a.restored = append(a.restored, restore{o, a.now()})
	}
}

// Deleting takes a DELETE by ttlgc before the API server does. The function that it returns takes whether that surely refused it.
func (a *Auditor) Deleting(uid types.UID, sentAt time.Time) (answered func(refused bool)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := &request{sentAt: sentAt}
	a.requests[uid] = append(a.requests[uid], r)
	return func(refused bool) {
		a.mu.Lock()
		defer a.mu.Unlock()
		r.answered, r.refused = true, refused
	}
}

// WriterDeletes is for an object that the soak is about to delete itself, as a person would.
func (a *Auditor) WriterDeletes(uid types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byWriter[uid] = true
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

// Knows reports whether the object of that UID has been noted.
func (a *Auditor) Knows(uid types.UID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects[uid] != nil
}

// Judge goes through all that has happened since the last call, but for the DELETEs that await their answer. The archive must be in its place.
func (a *Auditor) Judge() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unjudged = slices.DeleteFunc(a.unjudged, func(o *object) bool {
		requests := slices.DeleteFunc(a.requests[o.uid], func(r *request) bool { return r.refused })
		if a.requests[o.uid] = requests; slices.ContainsFunc(requests, func(r *request) bool { return !r.answered }) {
			return false
		}
		a.judgeDeparture(o, requests)
		return true
	})
	for _, one := range a.restored {
		a.Counts["restored fields"]++
		job := one.job.facts.at(one.at)
		if length, valid := lifetime(job.ttl, job.failed); job.held || job.ttl != "" && (!valid || length >= time.Hour) {
			a.report(one.job, one.at, "got its ttlSecondsAfterFinished back, though it was to be kept")
		}
	}
	a.restored = nil
	for _, ns := range a.namespaces {
		ns.objects = slices.DeleteFunc(ns.objects, func(o *object) bool { return o.gone != 0 && a.seen[a.now()].Sub(a.seen[o.gone]) > remembered })
	}
}

// judgeDeparture takes those of ttlgc's requests that may have been accepted. One whose answer was lost may not have been.
func (a *Auditor) judgeDeparture(o *object, requests []*request) {
	last := o.facts.at(o.gone - 1)
	switch {
	case len(requests) > 0:
		if fault := a.whyKept(o, requests[len(requests)-1].sentAt); fault != "" {
			a.report(o, o.gone, "was deleted, though "+fault)
		}
	case o.resource == "jobs" && o.owner == nil && !a.byWriter[o.uid]:
		if a.Counts["by Kubernetes' controllers"]++; last.keep(a.seen[o.gone]) {
			a.report(o, o.gone, "was deleted by one of Kubernetes' controllers, though it was held")
		}
	}
}

// whyKept says why ttlgc must not have deleted the object with a request of that time, or is empty.
func (a *Auditor) whyKept(o *object, now time.Time) string {
	at := o.gone - 1
	own := o.facts.at(at)
	if o.owner != nil && !o.owner.facts.at(at).exists {
		if a.Counts["swept"]++; !own.isFinished() || own.keep(now) {
			return "it was held or unfinished, and so for the cluster to remove"
		}
		return ""
	}
	c := occasion{now: now}
	c.read = window{min(at, a.stepAt(now.Add(-a.lateness))), at}
	c.watched = window{min(at, a.stepAt(a.seenBy(now, Silent))), at}
	versions := instant(at)
	switch {
	case a.paused.always(c.read, func(paused bool) bool { return paused }):
		return "the stop button was pressed"
	case o.owner != nil && o.resource != "pods":
		return "it was a child"
	case o.owner != nil:
		versions = c.read
	}
	var faults []string
	for job := range o.run().facts.during(versions) {
		for _, c.settings = range a.settingsDuring(c.read, o.namespace, job.scheduler) {
			fault := a.whyKeptOn(c, o, own, job)
			if fault == "" {
				return ""
			}
			faults = append(faults, fault)
		}
	}
	return strings.Join(slices.Compact(faults), ", or else ")
}

// whyKeptOn is whyKept for one of the ways in which ttlgc may have seen things. If it finds no fault, it counts the case.
func (a *Auditor) whyKeptOn(c occasion, o *object, own, job facts) string {
	r, kind := ruling{}, "by podTTL"
	if o.owner == nil {
		r = c.onJob(o, job)
		kind = "by " + r.level.String()
	} else {
		r = c.onPod(o, own, job)
	}
	if !r.dueBy(c.now) {
		return "it was " + r.String()
	}
	waits := a.waitsFor(o.namespace, r.origin, c.upTo, c.read.to, c.now)
	if i := slices.IndexFunc(waits, func(w wait) bool { return !w.over(c.now) }); i >= 0 {
		return fmt.Sprintf("it was %s, %s", r, waits[i])
	}
	if c.needsRecord(job) {
		if err := a.checkRecord(o.run(), job, c); err != nil {
			return err.Error()
		}
	}
	a.Counts[kind]++
	for _, w := range waits {
		if w.witness == o {
			a.Counts[map[bool]string{true: "after an approval", false: "after a grace"}[w.approved]]++
		}
	}
	if r.byCount {
		a.Counts["by keepAtMost"]++
	}
	if o.owner == nil && c.sourceOf(job).rule.When != "" {
		a.Counts["by when"]++
	}
	return ""
}

func (a *Auditor) report(o *object, at step, what string) {
	a.Findings = append(a.Findings, a.complain(o, at, what))
}

func (a *Auditor) complain(o *object, at step, what string) string {
	a.reported[o] = true
	return fmt.Sprintf("%s at %s, step %d: %s", o.key, a.seen[at].Format(clockFormat), at, what)
}
