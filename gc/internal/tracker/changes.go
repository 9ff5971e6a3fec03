package tracker

import (
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Changes keeps the change log by which grace is applied. Only the leader does so.
//
// It rests on the tracker's one lock. Every verdict in a namespace has seen a change of its Namespace, policies
// or schedulers before the next examination, and an examination sees the Namespaces and the verdicts of one instant.
type Changes struct {
	tracker *Tracker
	pending chan struct{}

	installation grace.Installation // from which the tracker's Judge is made
	term         int                // It counts the changes of leader.
	examiner     *grace.Examiner
	// unchanged is true while nothing that a digest covers has been touched since the last examination.
	unchanged bool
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
func (c *Changes) Examine(before *grace.ChangeLog, term int) *grace.ChangeLog {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if term != c.term {
		return before
	}
	inForce := c.installation.ChangeLog
	c.installLog(before)
	present := grace.Present{
		State: t.judge.Grace, Namespaces: t.teams.Namespaces(), Listed: map[string]bool{},
		Loading: t.synced() != nil, Unchanged: c.unchanged, Now: t.clock.Now(),
	}
	suspected := map[string]bool{"": c.examiner.Suspects("")}
	for name := range present.Namespaces {
		if c.examiner.Suspects(name) {
			suspected[name] = true
		}
	}
	for resource, kind := range t.kinds {
		present.Listed[resource] = kind.listed()
	}
	next := c.examiner.Examine(present)
	c.installLog(next)
	c.unchanged = true
	t.reviewPartitions(func(p *partition) bool {
		return suspected[p.namespace] || !next.SameFor(inForce, t.teams.Namespace(p.namespace))
	})
	return next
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
		t.reviewAll()
		c.noteInput()
	}
}

// startTerm forgets all that was known of changes. Another leader may have recorded some meanwhile,
// so no default deletes until its log is read.
func (c *Changes) startTerm(term int) {
	c.term, c.examiner, c.unchanged = term, grace.NewExaminer(), false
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
	suspected := c.examiner.Suspects(namespace)
	if c.examiner.Note(t.judge.Grace, e.object, v.ForGrace, t.clock.Now()); suspected || !c.examiner.Suspects(namespace) {
		return v
	}
	c.askForExamination()
	return t.verdict(e)
}

func (c *Changes) askForExamination() {
	select {
	case c.pending <- struct{}{}:
	default:
	}
}
