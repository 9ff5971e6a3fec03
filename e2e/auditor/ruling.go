package auditor

import (
	"slices"
	"strings"
	"time"
)

const (
	shortestPodTTL = time.Minute
	// countedWithin is how long after its finish a run waits for its CronJob to count it.
	countedWithin = 5 * time.Minute
)

// ruling is what the manual says of one Job or Pod, grace aside.
type ruling struct {
	origin
	// reasons keep it whatever the time. They have the names that `kubectl ttl list` gives.
	reasons []string
	due     time.Time
	// byCount says that its rank, and not the TTL alone, lets it go.
	byCount bool
}

func (r *ruling) keepIf(keeps bool, reason string) {
	if keeps {
		r.reasons = append(r.reasons, reason)
	}
}

func (r *ruling) notBefore(t time.Time) {
	if t.After(r.due) {
		r.due = t
	}
}

func (r ruling) dueBy(t time.Time) bool { return len(r.reasons) == 0 && !r.due.After(t) }

func (r ruling) String() string {
	if len(r.reasons) > 0 {
		return "kept as " + strings.Join(r.reasons, " and ")
	}
	return "due at " + r.due.Format(time.TimeOnly) + " by its " + strings.TrimSpace(r.level.String()+" "+r.name)
}

// occasion says when a ruling is made, and how much ttlgc may not have known then.
// Another object keeps only if it has done so all through the window in which ttlgc could have missed that.
type occasion struct {
	settings
	now time.Time
	// read is the window for what ttlgc reads afresh, and watched the longer one for what only a watch can show it.
	read, watched window
}

// onJob is for a Job that no Job owns, with those facts.
func (c occasion) onJob(o *object, job facts) ruling {
	from := c.sourceOf(job)
	r := ruling{origin: from.origin}
	c.applyKeepers(&r, o, job, from)
	length, valid := lifetime(from.text, job.failed)
	r.keepIf(from.text == "", "no-ttl")
	r.keepIf(valid && length == forever && from.rule.KeepAtMost == 0, "never")
	if r.isDefault() {
		length = max(length, duration(c.config.MinTTL))
	}
	c.applyCounts(&r, o, job, from, length)
	r.notBefore(job.heldUntil)
	r.keepIf(slices.ContainsFunc(o.children, c.keepsOwner), "descendant")
	if cronJob := o.namespace.schedulers[job.scheduler]; cronJob != nil && cronJob.active.always(c.read, o.isAmong) {
		r.notBefore(job.after(countedWithin))
	}
	return r
}

// applyKeepers adds what keeps both a Job and its Pods from the origin of the ruling. It takes the source of the Job's own TTL.
func (c occasion) applyKeepers(r *ruling, o *object, job facts, from source) {
	_, valid := lifetime(from.text, job.failed)
	valid = valid && (!c.lastRelease || !strings.HasPrefix(from.text, NewOutcomeName))
	r.keepIf(!job.isFinished(), "unfinished")
	r.keepIf(c.expressionFails(job) || from.text == invalidPolicy, "error")
	r.keepIf(job.held || c.held(), "hold")
	r.keepIf(job.misspelt, "misspelt-key")
	r.keepIf(from.text != "" && from.text != invalidPolicy && !valid, "invalid-ttl")
	r.keepIf(job.gitops, "gitops")
	r.keepIf(job.otherCleaner && r.isDefault(), "other-cleaner")
	r.keepIf(r.level >= byNamespace && slices.ContainsFunc(o.children, func(child *object) bool {
		return child.resource == "persistentvolumeclaims" && child.facts.always(c.watched, func(f facts) bool { return f.exists })
	}), "volumes")
}

func (c occasion) keepsOwner(child *object) bool {
	tracked := func(f facts) bool { return f.exists && (f.isFinished() || child.resource == "jobs") }
	keeps := func(f facts) bool { return f.exists && (f.keep(c.now) || !f.isFinished()) }
	return child.facts.always(c.watched, tracked) && child.facts.always(c.read, keeps)
}

// applyCounts sets the deadline, from the Job's lifetime and its rank.
func (c occasion) applyCounts(r *ruling, o *object, job facts, from source, length time.Duration) {
	counts := from.rule
	if counts.KeepLast+counts.KeepAtMost == 0 {
		r.due = job.after(length)
		return
	}
	switch newer := c.newerMembers(o, job, from.origin); {
	case newer >= counts.KeepAtMost && counts.KeepAtMost > 0:
		r.byCount, r.due = job.after(length).After(c.now), job.after(min(length, duration(c.config.MinTTL)))
	case newer < counts.KeepLast:
		r.due = job.after(max(length, duration(counts.KeepLastFor)))
	default:
		r.due = job.after(length)
	}
}

// newerMembers counts those that were in the Job's group at any time in the window. A scheduler's runs have no group label.
func (c occasion) newerMembers(o *object, job facts, by origin) (newer int) {
	for _, other := range o.namespace.objects {
		if other.resource == "jobs" && other.owner == nil && other.facts.ever(c.read, func(f facts) bool {
			order := f.finished.Compare(job.finished)
			return f.group == job.group && f.failed == job.failed && (order > 0 || order == 0 && other.name > o.name) &&
				c.sourceOf(f).origin == by && !c.expressionFails(f)
		}) {
			newer++
		}
	}
	return newer
}

// onPod is for a Pod of a Job that is still there, with those facts.
func (c occasion) onPod(o *object, pod, job facts) ruling {
	from, ofJob := c.podSourceOf(job), c.sourceOf(job)
	r := ruling{origin: from.origin}
	c.applyKeepers(&r, o.owner, job, ofJob)
	length, _ := lifetime(from.text, job.failed)
	jobLength, _ := lifetime(ofJob.text, job.failed)
	r.keepIf(from.text == "" || length == forever || jobLength == forever && ofJob.level < from.level, "child")
	r.keepIf(c.hasInvalidPolicy(), "error")
	r.keepIf(!pod.isFinished(), "unfinished")
	r.keepIf(pod.held || pod.misspelt, "hold")
	minTTL := duration(c.config.MinTTL)
	for _, t := range []time.Time{job.after(max(length, minTTL, shortestPodTTL)), pod.after(minTTL), job.heldUntil, pod.heldUntil} {
		r.notBefore(t)
	}
	return r
}

// rulingAt is exact: it allows for no lateness. A Pod whose Job is due no later than it simply goes with that.
func (h *history) rulingAt(o *object, at step, now time.Time) ruling {
	r := h.ownRulingAt(o, at, now)
	if o.owner != nil && o.resource == "pods" {
		ofJob := h.ownRulingAt(o.owner, at, now)
		ofJob.reasons = slices.DeleteFunc(ofJob.reasons, func(reason string) bool { return reason == "descendant" })
		r.keepIf(ofJob.dueBy(r.due) || ofJob.dueBy(now), "child")
	}
	return r
}

// ownRulingAt gives a Pod its podTTL even if its Job is due, as ttlgc does while that Job waits in grace.
func (h *history) ownRulingAt(o *object, at step, now time.Time) ruling {
	job := o.run().facts.at(at)
	c := occasion{h.settingsDuring(instant(at), o.namespace, job.scheduler)[0], now, instant(at), instant(at)}
	switch {
	case o.owner == nil:
		return c.onJob(o, job)
	case o.resource != "pods":
		return ruling{reasons: []string{"child"}}
	}
	return c.onPod(o, o.facts.at(at), job)
}
