package auditor

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// judgeDeparture takes those of ttlgc's requests that may have deleted the object.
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
