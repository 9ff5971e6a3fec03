package tracker

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Report is the leader's state at one instant, for its status and its log.
type Report struct {
	ChangeLog *grace.ChangeLog
	Judge     *verdict.Judge
	Pauses    []string // why deleting is paused
	NotReady  []string // the resources that are served but not watched
	// Omitted are the resources of the schedulers that the daemon has been told to disregard.
	Omitted []string
	Unread  []team.Unread
	Archive ArchiveReport
	Backlog *Backlog // It is nil while Loading.

	// Waits are those in grace. They are not complete while Loading says that a first list is under way.
	Waits   []grace.Waiting
	Loading bool
	// InGrace is the number of objects that wait, and GraceEnds when the first of them goes, if it does unapproved.
	InGrace, NamespacesInGrace int
	GraceEnds                  time.Time
}

// ArchiveReport says how saving goes. Its texts are fit for everyone who may read the status.
type ArchiveReport struct {
	Unsaved     int       // the runs that wait for their record
	OldestSince time.Time // since when the first of them has
	Failure     string    // empty while the store works
	Warnings    []string  // of what the store does only in part
}

// report yields.
func (s *Saves) report() ArchiveReport {
	r, oldest := ArchiveReport{Failure: s.failure, Warnings: s.warnings}, s.uptime()
	for _, entries := range s.unsaved {
		for _, state := range entries {
			r.Unsaved, oldest = r.Unsaved+1, min(oldest, state.since)
			s.tracker.yield(lookCost)
		}
	}
	if r.Unsaved > 0 {
		r.OldestSince = s.created.Add(oldest)
	}
	return r
}

// Report changes nothing. It leaves to the caller ChangeLog, which that is to store, and Backlog, which costs a walk over all entries.
func (t *Tracker) Report() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	archive := t.Saves.report() // This comes first, so that all else is of one instant.
	r := Report{
		Judge: t.judge, Pauses: slices.Sorted(maps.Values(t.pauses)), Unread: t.teams.Unread(), Omitted: t.teams.Omitted(),
		Archive: archive,
		Waits:   t.Changes.examiner.Waiting(t.judge.Grace, t.teams.Namespace, t.clock.Now()), Loading: t.synced() != nil,
	}
	for _, resource := range slices.Sorted(maps.Keys(t.kinds)) {
		if t.kinds[resource].failing() {
			r.NotReady = append(r.NotReady, resource)
		}
	}
	r.NotReady = append(r.NotReady, t.failingInputs()...)
	total, namespaces := grace.SumOf(r.Waits), sets.New[string]()
	for _, waiting := range r.Waits {
		namespaces.Insert(waiting.Namespace)
	}
	r.InGrace, r.NamespacesInGrace, r.GraceEnds = total.Objects, namespaces.Len(), total.Until
	return r
}

// failingInputs lists the resources of policies, schedulers and volume claims whose watch fails.
func (t *Tracker) failingInputs() []string {
	resources := t.teams.Failing()
	if _, failing := t.coverage.volumesState(); failing {
		resources = append(resources, slim.VolumeClaimResource)
	}
	return resources
}
