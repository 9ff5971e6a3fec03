// Package tracker knows every finished object, its verdict, and when that verdict will change.
//
// A Feed brings an object (feed.go, update.go), and Tracker.review takes its verdict (schedule.go). The object then waits
// in the delaying workqueue until it needs one of three tasks: to be deleted, patched or saved (task.go). A worker
// takes a Claim from that task's Queue, has a fresh copy of the object confirmed, and finishes the claim.
//
// One private lock guards everything here and in package teams, so that entries, ranks, deadlines and the state of
// grace always agree. Exported methods take it, and the others expect it. Nothing calls the API under it.
// Whatever goes over many entries gives it up about once a millisecond (passes.go).
package tracker

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/internal/teams"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// Options are a Tracker's collaborators.
type Options struct {
	Config     *config.Config // until SetConfig
	DryRun     bool           // whatever the config says
	Namespaces []string       // empty for the whole cluster
	Archive    bool           // There is a store for records.
	Clock      clock.Clock    // for deadlines; back-offs use real time
	Logger     *zap.Logger
	Metrics    *metrics.Metrics
	Events     *events.Sender
}

// Tracker starts as a standby, which tracks objects but queues no work.
type Tracker struct {
	// These parts never change, and take the lock themselves.
	Teams   teams.Inputs
	Changes *Changes
	Labels  *Labels
	Saves   *Saves
	Runs    *Runs
	// Patches gives the objects whose native TTL, owner reference or ended hold is to be edited.
	Patches *Queue

	options       Options
	clock         clock.Clock
	log           *zap.Logger
	lastTick      atomic.Pointer[time.Time]
	passRequested chan struct{}
	// Tests make the slices tiny, and act between them.
	slice         int
	betweenSlices func()

	mu          sync.Mutex
	judge       *verdict.Judge
	leader      bool
	leaderSince time.Time
	pauses      map[string]string // why, by cause
	kinds       map[string]*Kind  // by resource
	teams       *teams.Store
	index       *index
	coverage    *coverage
	delay       *workqueue.Delay[*entry]
	reporter    *reporter
	// selectedBeneath are the runs of which a rule with archive has matched a Pod, which may since have gone.
	selectedBeneath sets.Set[*entry]
	recreations     *recreations
	passes          *passes.Passes[*entry]
	filling         map[string]int // the lists that are being applied, by namespace
	reviews         int            // in all
	spent           int            // of the slice, by the walks that yield
}

// New returns a Tracker whose deadlines pass unnoticed until Run.
func New(options Options) *Tracker {
	t := &Tracker{
		options: options, clock: options.Clock, log: options.Logger,
		judge: verdict.NewJudge(options.Config), pauses: map[string]string{}, kinds: map[string]*Kind{},
		delay:       workqueue.NewDelay(func(e *entry) *workqueue.Deadline { return &e.recheck }),
		recreations: newRecreations(), selectedBeneath: sets.New[*entry](),
		passRequested: make(chan struct{}, 1), slice: sliceBudget, betweenSlices: runtime.Gosched, filling: map[string]int{},
	}
	t.passes = passes.New[*entry](forPasses{t})
	t.teams = teams.NewStore(teams.Options{Tracker: forTeams{t}, Lock: &t.mu, Clock: t.clock, Logger: t.log, Events: options.Events})
	t.index, t.coverage, t.reporter = newIndex(t.teams), newCoverage(t), newReporter(t)
	t.Teams, t.Changes, t.Labels, t.Saves = t.teams.Inputs(), newChanges(t), newLabels(t), newSaves(t)
	t.Runs = &Runs{tracker: t}
	t.Patches = newQueue(t, patching{t}, workqueue.Options[*entry]{
		Metrics: workqueue.NewMetrics("patches", options.Metrics.Queues()), MostAtOnce: patchesPerNamespace,
	})
	t.lastTick.Store(new(time.Now()))
	return t
}

// Judge returns that of the config in force.
func (t *Tracker) Judge() *verdict.Judge {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.judge
}

// SetConfig puts a config in force. In the same step it retires the feeds whose slim objects
// do not fit it, so that none is ever judged by a config that it was not made for.
func (t *Tracker) SetConfig(cfg *config.Config) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cfg.Hash() != t.judge.Hash() {
		clear(t.selectedBeneath)
	}
	t.Changes.install(cfg)
	t.Changes.noteInput()
	for _, kind := range t.kinds {
		if !kind.fits(cfg) {
			kind.retireFeeds()
		}
	}
	t.coverage.update()
	t.requestAll(changeWork | passes.Global)
}

// SetLeader says whether this replica may write.
func (t *Tracker) SetLeader(leader bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leader != leader {
		t.leader, t.leaderSince = leader, t.clock.Now()
		t.Changes.startTerm(t.Changes.term + 1)
		t.Changes.noteInput()
		t.requestAll(passes.All | passes.Change | passes.Global)
	}
}

// SetPause adds a cause for not deleting, or with an empty why removes it.
// It returns all the whys now in force, and whether they changed.
func (t *Tracker) SetPause(cause, why string) (whys []string, changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wasPaused, changed := t.paused(), t.pauses[cause] != why
	if why == "" {
		delete(t.pauses, cause)
	} else {
		t.pauses[cause] = why
	}
	if changed {
		t.Changes.noteInput()
	}
	if t.paused() != wasPaused {
		t.requestAll(passes.Holdable)
	}
	return slices.Sorted(maps.Values(t.pauses)), changed
}

// MayDelete is false on a standby, in a dry run and while deleting is paused.
func (t *Tracker) MayDelete() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.mayWrite() && !t.paused()
}

func (t *Tracker) mayWrite() bool { return t.leader && !t.dryRun() }

func (t *Tracker) paused() bool { return len(t.pauses) > 0 }

func (t *Tracker) dryRun() bool { return t.options.DryRun || t.judge.DryRun() }

// forTeams is the tracker as package teams sees it, which already holds the lock.
type forTeams struct{ tracker *Tracker }

func (f forTeams) Judge() *verdict.Judge { return f.tracker.judge }

func (f forTeams) Leader() bool { return f.tracker.leader }

func (f forTeams) DryRun() bool { return f.tracker.dryRun() }

func (f forTeams) InputsChanged() { f.tracker.Changes.noteInput() }

// ReviewNamespace also reaches the cluster-scoped objects, since a hold in the namespace may be on a descendant of theirs.
func (f forTeams) ReviewNamespace(name string) {
	f.tracker.request(name, changeWork)
	f.tracker.requestForDoubt("")
}

func (f forTeams) ReviewRuns(namespace string, schedulers []team.SchedulerRef, defaultsChanged bool) {
	work := passes.All
	if defaultsChanged {
		work = changeWork
		f.tracker.requestForDoubt("")
	}
	f.tracker.reviewRuns(namespace, schedulers, work)
}

func (f forTeams) Judging(namespace string) bool {
	return f.tracker.passes.Running(namespace).Has(passes.Change)
}

func (f forTeams) Objects(namespace string) int { return f.tracker.size(namespace) }
