package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// This file has podTTL, by which the finished Pods of a finished run go before it does. The run's rules and policies give
// the lifetime. The Pod is then judged as any object is, but whatever would keep one of its owners from a default keeps it too.

// shortestPodTTL holds whatever minTTL says. An operator that sees a Pod go before its cache shows the run finished makes it again.
const shortestPodTTL = ttl.Lifetime(time.Minute)

// podTTL is what the rules and policies that match a run give its Pods. Its source is empty if that is nothing.
func (j *levels) podTTL() resolution {
	var r resolution
	for i, rule := range j.judge.RulesByResource[j.Resource] {
		if rule.HasPodTTL(j.Outcome) && j.matches(i, rule) {
			r.candidate = podCandidate(ttl.SourceRule, rule, j.Outcome)
			break
		}
	}
	byRule, shortest := r.candidate, max(j.minTTL(), shortestPodTTL)
	r.lifetime = max(byRule.value, shortest)
	asked := j.policyWithPodTTL()
	switch {
	case asked.rule == nil:
		return r
	case j.judge.PoliciesMayShorten(kinds.PodResource):
	case byRule.rule != nil && asked.value > r.lifetime:
		r.beneath = byRule
	default:
		return r
	}
	r.candidate, r.lifetime = asked, max(asked.value, shortest)
	// As with a TTL, the cap makes no deadline out of never.
	if limit := max(j.maxTTL(), shortest, byRule.value); r.lifetime > limit && (asked.value != ttl.Forever || byRule.rule != nil) {
		r.lifetime, r.capped = limit, true
	}
	return r
}

func podCandidate(source ttl.Source, rule *config.Rule, outcome kinds.Outcome) candidate {
	return candidate{source: source, rule: rule, value: rule.PodTTL.Value.Of(outcome).Value, text: rule.PodTTL.Text}
}

// policyWithPodTTL takes the first such rule of each policy, and of those the longest.
func (j *levels) policyWithPodTTL() (longest candidate) {
	m := j.matched.policies
	for i, matching := range m.matching {
		for rule := range matching.Among(m.Policies[i].Rules) {
			if !rule.HasPodTTL(j.Outcome) {
				continue
			}
			if one := podCandidate(ttl.SourcePolicy, rule, j.Outcome); longest.rule == nil || one.value > longest.value {
				longest = one
			}
			break
		}
	}
	return longest
}

// obstacle is why a Pod goes with its run, though a podTTL matches that.
type obstacle uint8

const (
	noObstacle   obstacle = iota
	podsNever             // The podTTL is never.
	ownerRuns             // An owner has not finished, or does not say when it did.
	ownerGoing            // An owner is being deleted.
	ownerInDoubt          // An owner is kept as error.
	podsNeeded            // An owner's controller may need its Pods.
	askedToStay           // The TTL of an owner, or the Pod's own, is never or cannot be read.
	runGoesFirst
)

// podPlan is what podTTL makes of a run's Pods, or of one of them.
type podPlan struct {
	resolution
	deadline time.Time // zero if the Pods go with their run
	obstacle obstacle
	raisedBy *Judgement // the object that has the obstacle
}

func (p podPlan) stoppedBy(o obstacle, at *Judgement) podPlan {
	p.deadline, p.obstacle, p.raisedBy = time.Time{}, o, at
	return p
}

// planForPods is asked of a run.
func (j *Judgement) planForPods() podPlan {
	if j.Outcome == "" || j.isChild() || !j.judge.UsesPodTTL(j.ns.Rules) {
		return podPlan{}
	}
	plan := podPlan{resolution: j.podTTL()}
	// Whoever outranks the podTTL's author, and says never, has not asked for a part of the run to go.
	outranks := j.byTTL.source != ttl.SourceRule && j.byTTL.source != plan.source &&
		(j.byTTL.source != ttl.SourceNamespace || plan.source == ttl.SourceRule)
	switch o := j.obstacleToPods(); {
	case plan.source == "" && o != ownerInDoubt:
		return podPlan{}
	case o != noObstacle:
		return plan.stoppedBy(o, j)
	case plan.lifetime == ttl.Forever:
		return plan.stoppedBy(podsNever, j)
	case j.byTTL.problem != "", j.byTTL.value == ttl.Forever && outranks:
		return plan.stoppedBy(askedToStay, j)
	}
	plan.deadline = j.after(plan.lifetime)
	return j.unlessRunGoesFirst(plan)
}

// podsExpireAt works on a copy, so that the Judgement of a run under no podTTL can stay off the heap.
func (j *Judgement) podsExpireAt() time.Time {
	if !j.judge.UsesPodTTL(j.ns.Rules) {
		return time.Time{}
	}
	run := *j
	return run.planForPods().deadline
}

// unlessRunGoesFirst leaves the Pods of a run that is due to its deletion, which takes them far more cheaply. A run that waits
// in grace is not due. Grace must see its Pods meanwhile, or they would go at once if the run were then given a longer TTL.
func (j *Judgement) unlessRunGoesFirst(plan podPlan) podPlan {
	alone := j.asItsPodsSeeIt()
	var v Verdict
	v.Reason, v.ExpiresAt = alone.expiry()
	if alone.applyGrace(&v); !v.ExpiresAt.IsZero() && !v.ExpiresAt.After(ttl.LaterOf(plan.deadline, j.now)) {
		return plan.stoppedBy(runGoesFirst, j)
	}
	return plan
}

// asItsPodsSeeIt leaves out what a run's descendants say, so that the run and its Pods come to the same.
func (j *Judgement) asItsPodsSeeIt() Judgement {
	run := *j
	run.cascade.unfinished, run.cascade.heldUntil, run.cascade.otherKeep = nil, time.Time{}, nil
	return run
}

// obstacleToPods is asked of each owner.
func (j *Judgement) obstacleToPods() obstacle {
	switch {
	case j.keeps(ReasonError) || j.doubt.source != "":
		return ownerInDoubt
	case j.DeletedAt != 0:
		return ownerGoing
	case j.Outcome == "" || j.finishedAt.IsZero():
		return ownerRuns
	case j.WhyPodsStay != "":
		return podsNeeded
	}
	return noObstacle
}

// podOfRun is what a Pod's owners add to its Judgement.
type podOfRun struct {
	podPlan
	run    *Judgement
	object *slim.Object // the run
	// owners have the podTTL as their winner, so that each says what would keep it from that.
	owners []*Judgement
}

// judgeOwners returns nil for a Pod with no run, or with several, as in a cycle or where two runs share it.
func (j *Judgement) judgeOwners(pod *Case) *podOfRun {
	of := &podOfRun{}
	for _, one := range pod.Owners.all {
		owner := j.judge.Decide(Case{
			Object: one.object, Namespace: pod.Namespace, Rank: one.rank, Cascade: one.cascade, Suspect: j.suspect, Now: j.now,
		})
		if of.owners = append(of.owners, owner); owner.isChild() {
			continue
		}
		if of.run != nil {
			return nil
		}
		of.run, of.object = owner, one.object
	}
	if of.run == nil {
		return nil
	}
	return of
}

// applyPodTTL is asked of a Pod that would otherwise go with its owner.
func (j *Judgement) applyPodTTL(pod *Case) {
	of := j.judgeOwners(pod)
	if of == nil {
		return
	}
	j.ofRun, of.podPlan = of, of.run.planForPods()
	if of.deadline.IsZero() {
		return
	}
	// A Pod can end after its run, and log shippers must still get their time.
	if !j.finishedAt.IsZero() {
		of.deadline = ttl.LaterOf(of.deadline, j.after(of.run.minTTL()))
	}
	self := *j // It is a copy, so that a Judgement of anything but such a Pod can stay off the heap.
	for _, child := range append(slices.Clip(of.owners), &self) {
		if child == of.run {
			continue
		}
		until, o := child.ownTTLKeepsUntil(of.run), noObstacle
		if child != &self {
			o = child.obstacleToPods()
		}
		if until.Equal(ttl.EndOfTime) {
			o = cmp.Or(o, askedToStay)
		}
		if o != noObstacle {
			of.podPlan = of.stoppedBy(o, child)
			return
		}
		of.deadline = ttl.LaterOf(of.deadline, until)
	}
	if of.podPlan = of.run.unlessRunGoesFirst(of.podPlan); of.deadline.IsZero() {
		return
	}
	of.run.cascade.selected = j.matched.archivedBy != nil
	of.run.cascade.archivedBy = j.matched.archivedBy
	for _, one := range of.owners {
		one.takePodTTL(of.resolution, of.run)
	}
	j.takePodTTL(of.resolution, of.run)
	j.matched.propagation = cmp.Or(j.matched.propagation, of.run.matched.propagation)
}

// takePodTTL also lifts what is lifted for the run, since operators copy a run's marks to all that they make.
func (j *Judgement) takePodTTL(r resolution, run *Judgement) {
	j.byTTL, j.winner = r, r
	j.matched.lifted |= (run.Guards.Lifted | run.matched.lifted) &^ marks.GuardChild
}

// ownTTLKeepsUntil is how long the annotation of a run's descendant keeps the Pods. It can only lengthen their life,
// and a copy of the run's own annotation says nothing.
func (j *Judgement) ownTTLKeepsUntil(run *Judgement) time.Time {
	own := j.TTL.Value.Of(j.Outcome)
	switch {
	case j.TTL.Problem != "":
		return ttl.EndOfTime
	case !own.Set || j.TTL == run.TTL:
		return time.Time{}
	}
	return j.afterOrNever(own.Value)
}

// byPodTTL reports whether the object is a Pod that has its deadline from its run's podTTL.
func (j *Judgement) byPodTTL() bool { return j.ofRun != nil && !j.ofRun.deadline.IsZero() }

// ownersOfPod are none unless the object is a Pod that goes by a podTTL.
func (j *Judgement) ownersOfPod() []*Judgement {
	if !j.byPodTTL() {
		return nil
	}
	return j.ofRun.owners
}

// keepsPods is false for the reasons that are about an owner's own lifetime, and for descendant: a Pod takes no sibling with it.
func (r Reason) keepsPods() bool {
	return slices.Contains([]Reason{
		ReasonHold, ReasonReplica, ReasonMisspeltKey, ReasonGate, ReasonOwned, ReasonGitOps, ReasonHelm, ReasonOtherCleaner,
		ReasonVolumes, ReasonNoArchive,
	}, r)
}

// ownerKeptFor returns the topmost owner that keeps the Pod for that reason, or nil.
func (j *Judgement) ownerKeptFor(reason Reason) *Judgement {
	for _, owner := range slices.Backward(j.ownersOfPod()) {
		if reason.keepsPods() && owner.keeps(reason) {
			return owner
		}
	}
	return nil
}

// podsKeptFor is asked of a run, and gives the first reason for which it keeps its Pods from the plan, if there is one.
func (j *Judgement) podsKeptFor(plan podPlan) Reason {
	asOwner := j.asItsPodsSeeIt()
	asOwner.takePodTTL(plan.resolution, j)
	for _, reason := range Reasons() {
		if reason.keepsPods() && asOwner.keeps(reason) {
			return reason
		}
	}
	return ""
}

// PodsGoAtOnce reports whether a podTTL has passed for the run's Pods, and nothing about the run keeps them. It disregards grace.
func (j *Judgement) PodsGoAtOnce() bool {
	plan := j.planForPods()
	return j.cascade.hasPods && !plan.deadline.IsZero() && !plan.deadline.After(j.now) && j.podsKeptFor(plan) == ""
}

// podTTLInDoubt is true for a Pod that something unread may be hiding from a podTTL. Grace must know that, or the Pod
// would go at once when that comes to be read.
func (j *Judgement) podTTLInDoubt() bool {
	return j.Resource == kinds.PodResource && j.isChild() &&
		(j.ownersUnlisted || j.holdsInDoubt() || j.ofRun != nil && j.ofRun.obstacle == ownerInDoubt)
}
