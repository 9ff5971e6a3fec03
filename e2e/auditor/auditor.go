package auditor

import (
	"fmt"
	"slices"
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
	sentAt  time.Time
	version string // Its precondition has this resourceVersion.
	status  int    // It is 0 until there is an answer.
}

// deleted is also true of a request whose answer was lost, if it was for the version that went.
func (r *request) deleted(o *object) bool {
	return r.status/100 == 2 || r.status/100 == 5 && r.version == o.version
}

// restore is the return of a parked ttlSecondsAfterFinished, which lets Kubernetes delete the Job.
type restore struct {
	job *object
	at  step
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
func (a *Auditor) Note(key, revision string, value []byte, seen time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.note(key, value, seen)
	if written := a.byKey[key]; written != nil && written.gone == 0 {
		written.version = revision
	}
	switch {
	case o == nil:
	case o.gone != 0:
		a.unjudged = append(a.unjudged, o)
	case o.facts.at(a.now()-1).parked && !o.facts.at(a.now()).parked:
		a.restored = append(a.restored, restore{o, a.now()})
	}
}

// Deleting takes a DELETE by ttlgc before the API server does. The function that it returns takes the answer's HTTP status.
func (a *Auditor) Deleting(uid types.UID, version string, sentAt time.Time) (answered func(status int)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := &request{sentAt: sentAt, version: version}
	a.requests[uid] = append(a.requests[uid], r)
	return func(status int) {
		a.mu.Lock()
		defer a.mu.Unlock()
		r.status = status
	}
}

// WriterDeletes is for an object that the soak is about to delete itself, as a person would.
func (a *Auditor) WriterDeletes(uid types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byWriter[uid] = true
}

// Knows reports whether the object of that UID has been noted.
func (a *Auditor) Knows(uid types.UID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects[uid] != nil
}

// Judge goes through all that has happened since the last call, but for the DELETEs that await their answer.
// The archive must be in its place.
func (a *Auditor) Judge() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unjudged = slices.DeleteFunc(a.unjudged, func(o *object) bool {
		if slices.ContainsFunc(a.requests[o.uid], func(r *request) bool { return r.status == 0 }) {
			return false
		}
		a.judgeDeparture(o, slices.DeleteFunc(a.requests[o.uid], func(r *request) bool { return !r.deleted(o) }))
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
	longAgo := a.stepAt(a.seen[a.now()].Add(-remembered))
	for _, ns := range a.namespaces {
		ns.objects = slices.DeleteFunc(ns.objects, func(o *object) bool { return o.gone != 0 && o.gone < longAgo })
	}
}

func (a *Auditor) report(o *object, at step, what string) {
	a.Findings = append(a.Findings, a.complain(o, at, what))
}

func (a *Auditor) complain(o *object, at step, what string) string {
	a.reported[o] = true
	return fmt.Sprintf("%s at %s, step %d: %s", o.key, a.seen[at].Format(clockFormat), at, what)
}
