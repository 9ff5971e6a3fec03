package tracker

import (
	"maps"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Changes keeps the change log by which grace is applied. Only the leader does so.
//
// It rests on the tracker's one lock, and on the order that passes.go describes: every verdict has seen a change before that is examined.
type Changes struct {
	tracker *Tracker
	pending chan struct{}

	installation grace.Installation // from which the tracker's Judge is made
	term         int                // It counts the changes of leader.
	examiner     *grace.Examiner
	// unchanged is true while nothing that a digest covers has been touched since the last examination.
	unchanged bool
	global    bool // The term has begun, or a pass with passes.Global has been requested, since the last examination.
	// changedAt has the time of the latest change of each namespace that has one to be examined.
	changedAt map[string]time.Time
}

func newChanges(t *Tracker) *Changes {
	c := &Changes{
		tracker: t, pending: make(chan struct{}, 1),
		installation: grace.Installation{DryRun: t.options.DryRun, NoArchive: !t.options.Archive, Namespaces: t.options.Namespaces},
	}
	c.startTerm(0)
	return c
}

// Pending is signalled when there is something to examine or to report.
func (c *Changes) Pending() <-chan struct{} { return c.pending }

// Term identifies this spell as leader. It is 0 on a standby, and until the Namespaces and their rules have been read.
func (c *Changes) Term() int {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.leader || !t.teams.Loaded() {
		return 0
	}
	return c.term
}

// Examine brings a change log up to date, and judges by the result, which it returns.
// Until then, whatever differs from the log in force counts as changed at this very moment.
//
// It does nothing until a change that concerns all namespaces has been judged in all. A namespace's own change holds up
// no other: until it has been judged, it is left unrecorded.
func (c *Changes) Examine(before *grace.ChangeLog, term int) (_ *grace.ChangeLog, examined bool) {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if term != c.term || t.judgingAll() {
		return before, false
	}
	inForce := c.installation.ChangeLog
	c.installLog(before)
	present := grace.Present{
		State: t.judge.Grace, Namespaces: t.teams.Namespaces(), Listed: map[string]bool{}, Unsettled: map[string]bool{},
		Loading: t.synced() != nil, Unchanged: c.unchanged, Now: t.clock.Now(),
	}
	for _, namespace := range t.passes.With(passes.Change) {
		present.Unsettled[namespace] = true
	}
	suspected := map[string]bool{}
	for namespace := range t.occupied() {
		suspected[namespace] = c.suspects(namespace) && !present.Unsettled[namespace]
	}
	for resource, kind := range t.kinds {
		present.Listed[resource] = kind.listed()
	}
	next := c.examiner.Examine(present)
	c.installLog(next)
	c.unchanged, c.global = true, false
	maps.DeleteFunc(c.changedAt, func(namespace string, _ time.Time) bool { return !present.Unsettled[namespace] })
	for namespace, wasSuspect := range suspected {
		switch ns := t.teams.Namespace(namespace); {
		case !next.SameWaitsFor(inForce, ns):
			t.request(namespace, passes.All)
		case wasSuspect || !next.SameFor(inForce, ns):
			t.request(namespace, passes.Holdable)
		}
	}
	return next, true
}

// Announce tells the teams whose objects wait in grace, in Events and in the status of their policies.
// It takes the waits of a Report, and does nothing if the term has ended since.
func (c *Changes) Announce(waits []grace.Waiting, term int) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	if term == c.term {
		c.tracker.teams.Notices.AnnounceWaits(waits)
	}
}

// SetApproved takes the approval of the config, in any of the forms that its ConfigMap can carry.
func (c *Changes) SetApproved(approval string) {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.installation.Approved != approval {
		c.installation.Approved = approval
		c.install(t.judge.Config)
		t.requestAll(passes.All)
		c.noteInput()
	}
}

// startTerm forgets all that was known of changes. Another leader may have recorded some meanwhile,
// so no default deletes until its log is read.
func (c *Changes) startTerm(term int) {
	c.term, c.examiner, c.unchanged = term, grace.NewExaminer(), false
	c.global, c.changedAt = true, map[string]time.Time{}
	c.tracker.teams.Notices.ForgetWaits()
	c.installLog(grace.UnreadChangeLog())
}

func (c *Changes) installLog(log *grace.ChangeLog) {
	c.installation.ChangeLog = log
	c.install(c.tracker.judge.Config)
}

func (c *Changes) install(cfg *config.Config) {
	c.tracker.judge = verdict.InstalledJudge(cfg, c.installation)
}

// noteInput is for a change of anything but an object: the config, a Namespace or its rules, a feed, a pause or the leader.
func (c *Changes) noteInput() {
	c.unchanged = false
	c.askForExamination()
}

// noteChange makes a namespace suspect until its next examination. An entry that is judged early in a pass could otherwise go,
// although one that comes later is about to start a wait for both.
func (c *Changes) noteChange(namespace string) {
	if c.tracker.leader {
		c.changedAt[namespace] = c.tracker.clock.Now()
	}
}

func (c *Changes) suspects(namespace string) bool {
	_, changed := c.changedAt[namespace]
	return changed || c.examiner.Suspects(namespace)
}

// noteEdit takes a new version of an object that is tracked.
func (c *Changes) noteEdit(before, after *slim.Object) {
	if c.tracker.leader && c.examiner.Edited(before, after) {
		c.askForExamination()
	}
}

// notedVerdict takes the verdict on e, and shows it to the examiner. If that makes the namespace suspect, it takes the verdict again.
func (c *Changes) notedVerdict(e *entry) verdict.Verdict {
	t, namespace := c.tracker, e.partition.namespace
	v := t.verdict(e)
	if !t.leader {
		return v
	}
	suspected, asOf := c.suspects(namespace), t.clock.Now()
	if at, changed := c.changedAt[namespace]; changed && t.unsettled(namespace) {
		asOf = at // What has fallen due while the pass was on its way is not the change's doing.
	}
	if c.examiner.Note(t.judge.Grace, e.object, v.ForGrace, asOf); suspected || !c.examiner.Suspects(namespace) {
		return v
	}
	c.askForExamination()
	return t.verdict(e)
}

func (c *Changes) askForExamination() { signal(c.pending) }
