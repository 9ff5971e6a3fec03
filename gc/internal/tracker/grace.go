package tracker

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// This file keeps the History by which grace is applied. Only the leader does so.

// graceState is what the tracker knows of changes and waits during one term.
type graceState struct {
	examiner *grace.Examiner
	// unchanged is true while nothing that a digest covers has been touched since the last examination.
	unchanged bool
	waiting   map[string][]grace.Waiting   // by namespace, as last announced
	notices   map[types.UID]*events.Raised // the Events about them, by what they were raised on
}

// Changed is signalled when there is something to examine or to report.
func (t *Tracker) Changed() <-chan struct{} { return t.sourcesChanged }

// signalChange is for a change of the config, a Namespace or its settings, a pause or the leader.
func (t *Tracker) signalChange() {
	t.grace.unchanged = false
	t.askForExamination()
}

func (t *Tracker) askForExamination() {
	select {
	case t.sourcesChanged <- struct{}{}:
	default:
	}
}

// forgetChanges starts a term. Another leader may have recorded changes meanwhile, so no default deletes until they are read.
func (t *Tracker) forgetChanges() {
	t.grace = graceState{examiner: grace.NewExaminer()}
	t.install(grace.UnreadChangeLog())
}

func (t *Tracker) install(history *grace.ChangeLog) {
	t.installation.ChangeLog = history
	t.config = verdict.InstalledJudge(t.config.Config, t.installation)
}

// notedVerdict takes the verdict on e, and shows it to the examiner.
func (t *Tracker) notedVerdict(e *entry) verdict.Verdict {
	v := t.verdict(e)
	if !t.leader {
		return v
	}
	examiner, namespace := t.grace.examiner, e.partition.namespace
	suspected := examiner.Suspects(namespace)
	if examiner.Note(t.config.Grace, e.record, v.ForGrace, t.clock.Now()); suspected || !examiner.Suspects(namespace) {
		return v
	}
	t.askForExamination()
	return t.verdict(e)
}

// noteEdit takes a new version of an object that is tracked.
func (t *Tracker) noteEdit(before, after *slim.Object) {
	if t.leader && t.grace.examiner.Edited(before, after) {
		t.askForExamination()
	}
}

// Term identifies this spell as leader. It is 0 on a standby, and until the Namespaces and their settings have been read.
func (t *Tracker) Term() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.leader || !t.namespacesRead || !t.discovered || t.settingsLoading() != "" {
		return 0
	}
	return t.term
}

// ExamineChanges brings a history up to date, and judges by the result, which it returns.
// Until then, whatever differs from the history in force counts as changed at this very moment.
func (t *Tracker) ExamineChanges(before *grace.ChangeLog, term int) *grace.ChangeLog {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term != t.term {
		return before
	}
	inForce, unchanged := t.installation.ChangeLog, t.grace.unchanged
	t.install(before)
	present := grace.Present{
		State: t.config.Grace, Namespaces: map[string]*team.Namespace{}, Listed: map[string]bool{},
		Loading: t.synced() != nil, Unchanged: unchanged, Now: t.clock.Now(),
	}
	suspected := map[string]bool{"": t.grace.examiner.Suspects("")}
	for name, known := range t.namespaces {
		present.Namespaces[name] = known.record
		if t.grace.examiner.Suspects(name) {
			suspected[name] = true
		}
	}
	for resource, kind := range t.kinds {
		present.Listed[resource] = kind.listed()
	}
	next := t.grace.examiner.Examine(present)
	t.install(next)
	t.grace.unchanged = true
	for _, kind := range t.kinds {
		for _, p := range kind.partitions {
			if suspected[p.namespace] || !next.SameFor(inForce, t.namespace(p.namespace)) {
				t.refresh(p)
			}
		}
	}
	return next
}

// listed reports whether every object of the kind has a verdict, be it from a watch that has since failed.
func (k *Kind) listed() bool {
	for f := range maps.Values(k.feeds) {
		if !f.synced {
			return false
		}
	}
	return len(k.feeds) > 0
}

// SetApproved takes the approval of the config, in any of the forms that its ConfigMap can carry.
func (t *Tracker) SetApproved(approval string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.installation.Approved != approval {
		t.installation.Approved = approval
		t.install(t.installation.ChangeLog)
		t.refreshAll()
		t.signalChange()
	}
}
