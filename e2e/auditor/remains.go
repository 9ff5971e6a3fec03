package auditor

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file judges what is left once the writers have stopped and every change is approved.

// remaining has the finished Jobs and Pods that are not being deleted, and whose owner is not.
func (a *Auditor) remaining() (objects []*object) {
	for _, o := range a.byKey {
		if o.facts.at(a.now()).isFinished() && (o.owner == nil || o.owner.gone == 0) {
			objects = append(objects, o)
		}
	}
	return objects
}

// Neglected describes each object that was due by that time and is still there,
// and each clumsy wish to keep one that no Event has answered.
func (a *Auditor) Neglected(by time.Time) (neglected []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range a.remaining() {
		own := o.facts.at(a.now())
		_, valid := lifetime(own.ttl, own.failed)
		if r := a.rulingAt(o, a.now(), by); r.dueBy(by) {
			neglected = append(neglected, a.complain(o, a.now(), "is still there, though it was "+r.String()))
		} else if o.owner == nil && !o.warned && (own.misspelt || own.ttl != "" && !valid) {
			neglected = append(neglected, a.complain(o, a.now(), "has a misspelt key or an invalid TTL, and no Event says so"))
		}
	}
	return neglected
}

// Listed is what `kubectl ttl list` says of a Job.
type Listed struct{ Namespace, Name, Reason, ExpiresAt string }

// Misexplained compares the plugin's verdicts with the model's at that time. It skips children, and the Jobs that have gone since.
func (a *Auditor) Misexplained(items []Listed, at time.Time) (wrong []string) {
	listed := map[string]Listed{}
	for _, item := range items {
		listed[item.Namespace+"/"+item.Name] = item
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Counts["explained"] = 0
	for _, o := range a.remaining() {
		if o.owner != nil {
			continue
		}
		a.Counts["explained"]++
		r, said := a.rulingAt(o, a.now(), at), listed[o.namespace.name+"/"+o.name]
		if len(r.reasons) == 0 && said.ExpiresAt != r.due.UTC().Format(time.RFC3339) ||
			len(r.reasons) > 0 && (said.ExpiresAt != "" || !slices.Contains(r.reasons, said.Reason)) {
			wrong = append(wrong, a.complain(o, a.now(), fmt.Sprintf("is %s, and the plugin says %+v", r, said)))
		}
	}
	return wrong
}

// LoseRecords judges what has happened so far, and then calls lose with the path of each record in a namespace whose Job is still there.
func (a *Auditor) LoseRecords(namespace string, lose func(path string)) {
	a.Judge()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range a.remaining() {
		if o.namespace.name != namespace || o.owner != nil {
			continue
		}
		// An earlier revision would be left behind by the loss of a later one.
		if path := a.recordPath(o, o.facts.at(a.now()), time.Now()); strings.HasSuffix(path, string(o.uid)+".zip") {
			lose(path)
			a.Counts["lost records"]++
		}
	}
}
