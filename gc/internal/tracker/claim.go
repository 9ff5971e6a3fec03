package tracker

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/teams"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// Claim is one worker's attempt at one object. Its fields are a snapshot of one instant, and the attempt goes by
// them until Confirm, which alone says what holds now. Finish must follow.
type Claim struct {
	Object    *slim.Object
	API       informers.Resource
	Metrics   *metrics.Resource
	Judge     *verdict.Judge
	Rules     team.Rules        // of the object's namespace
	Scheduler team.SchedulerRef // of the object, or of the run whose podTTL takes it
	RuleAPIs  teams.APIs
	Children  []Child
	PodsKnown bool
	Retried   bool // An earlier attempt did not succeed.

	Propagation metav1.DeletionPropagation
	Edit        verdict.Edit      // empty unless the task is to patch
	Save        *Save             // nil unless the task is to save, or lets something go that needs a record
	RunMetrics  *metrics.Resource // nil unless a podTTL takes the object

	tracker *Tracker
	queue   *Queue
	entry   *entry
	run     *entry         // whose record Save is about: entry itself, unless a podTTL takes that
	owners  []*slim.Object // none unless a podTTL takes the object
	feed    *Feed
	// pushedOutOf has the groups as they were when the worker came to read them, and is nil before that.
	pushedOutOf *[]ranking.Group
}

// Slim reduces a fresh copy of the object in the same way as the tracked one, with the labels that those rules need.
func (c *Claim) Slim(obj metav1.Object, rules team.Rules) *slim.Object {
	return slim.KeepLabels(c.Judge.Config, c.feed.reduce(obj), obj, rules)
}

// Tracked is what the tracker knows of a claimed object at one moment, for a worker's last check.
type Tracked struct {
	Judge   *verdict.Judge
	Object  *slim.Object // nil if the object is no longer tracked
	Groups  ranking.Groups
	Rank    ranking.Rank
	Edit    verdict.Edit
	Saving  verdict.Saving
	Cascade verdict.Cascade
	Owners  verdict.Owners
	// Wanted says that the tracker's own verdict still asks for the claimed task, on this replica.
	Wanted bool
}

// Verdict judges a fresh copy of the object, and of its Namespace, with all else as the tracker has it.
func (t Tracked) Verdict(fresh *slim.Object, ns *team.Namespace, now time.Time) verdict.Verdict {
	whole := verdict.Case{Object: fresh, Namespace: ns, Rank: t.Rank, Cascade: t.Cascade, Owners: t.Owners, Saving: t.Saving, Now: now}
	return t.Judge.Decide(whole).Verdict()
}

// Confirm gives the tracker a fresh copy of the object, or nil if it is gone, and returns what the tracker then knows.
// It returns false if what the worker has read by the claim will not do: the config has since changed what
// a slim object holds, policies or schedulers are now to be read from elsewhere, the owners that were read are no longer the Pod's,
// or the groups are being built anew or are no longer those that pushed the object out.
func (c *Claim) Confirm(fresh *slim.Object) (_ Tracked, current bool) {
	t, e := c.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.feed.Retired() || t.teams.APIsFor(e.partition.namespace, c.Scheduler) != c.RuleAPIs {
		return Tracked{}, false
	}
	t.applyFresh(e, c.Object, fresh)
	if e.gone {
		return Tracked{Judge: t.judge}, true
	}
	if t.awaitsRank(e) || c.pushedOutOf != nil && !slices.Equal(*c.pushedOutOf, e.slot.PushedOutOf(e.object)) {
		return Tracked{}, false
	}
	v, task := t.verdict(e), c.queue.task
	var owners verdict.Owners
	if v.Run != nil {
		owners = t.ownersOf(e)
	}
	if !slices.Equal(owners.Objects(), c.owners) {
		return Tracked{}, false
	}
	return Tracked{
		Judge: t.judge, Object: e.object, Groups: e.slot.Groups(), Rank: e.rank(), Edit: v.Edit,
		Saving: t.Saves.stateOf(e), Cascade: t.cascadeOf(e), Owners: owners,
		Wanted: task.need(e, v).wanted() && task.notBefore(e) == postponement{},
	}, true
}

// Warn raises an Event on the object.
func (c *Claim) Warn(warning marks.Warning) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.tracker.reporter.warn(c.entry, warning)
}

// Patched says that the API server has accepted the claim's edit to that version of the object.
// It spaces out the parking of an object whose controller keeps undoing it.
func (c *Claim) Patched(before *slim.Object) {
	const parksWorthAWarning = 3
	t, e := c.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	p := e.ensureProgress()
	if e.object.ResourceVersion() == before.ResourceVersion() { // The watch event ends this wait.
		t.startBackOff(e, &p.writing, time.Second)
	}
	if c.Edit == verdict.Restore {
		p.parking.attempts = 0
	}
	if c.Edit != verdict.Park {
		return
	}
	t.startBackOff(e, &p.parking, p.parking.next())
	if p.parking.attempts >= parksWorthAWarning {
		t.reporter.warn(e, marks.Warning{
			Reason: verdict.OverrideIneffective,
			Message: "something keeps undoing ttlgc's parking of spec.ttlSecondsAfterFinished, " +
				"so that field still applies; remove it from the manifest",
		})
	}
}

// Result is how an attempt ended. The zero Result asks for no back-off.
type Result struct {
	Retry   bool          // after a back-off that grows with each attempt in a row
	AtLeast time.Duration // the shortest that back-off may be
	Failed  bool          // The API server or the store refused, or did not answer.
	// Saved says that the record is in the archive, and as good as it can be now. With Retry, it is there but is to be bettered.
	Saved bool
	// Lacking says that the record lacks a log that may yet be had, so that this is tried once more before the object goes.
	Lacking bool
	// SkipNamespace is how long the queue is to leave out the object's whole namespace.
	SkipNamespace time.Duration
}

// Finish ends the claim. If the object still needs work, it is queued again.
func (c *Claim) Finish(result Result) {
	t, e := c.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	e.claimed &^= c.queue.task.id()
	c.queue.task.finish(c, result)
	c.queue.entries.Finish(e, result.Failed, result.SkipNamespace)
	t.review(e)
}
