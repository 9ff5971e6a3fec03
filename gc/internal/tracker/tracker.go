// Package tracker knows every finished object, its verdict, and when that verdict will change.
// It queues an object when there is work to do on it. A worker claims the object, has a fresh
// copy of it confirmed, and finishes the claim.
//
// One private lock guards everything here. Exported methods take it, and the others expect it.
// Nothing here calls the API, so the lock is never held for long.
package tracker

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// patchesPerNamespace at once, so that namespaces whose webhooks hang leave workers for the others.
const patchesPerNamespace = 4

// Options are a Tracker's collaborators.
type Options struct {
	Config     *config.Config // until SetConfig
	DryRun     bool           // whatever the config says
	Namespaces []string       // empty for the whole cluster
	Archive    bool           // there is a store for records
	Clock      clock.Clock    // gives deadlines; back-offs use real time
	Logger     *zap.Logger
	Metrics    *metrics.Metrics
	Events     *events.Sender
}

// Tracker starts as a standby, which tracks objects but queues no work.
type Tracker struct {
	options        Options
	clock          clock.Clock
	log            *zap.Logger
	created        time.Time
	patches, saves *Queue
	statuses       *workqueue.Queue[types.NamespacedName] // the policies whose status is out of date
	unlabelled     *workqueue.Queue[*partition]           // those with records that lack a label
	sourcesChanged chan struct{}
	lastTick       atomic.Pointer[time.Time]

	mu              sync.Mutex
	config          *verdict.Judge
	installation    grace.Installation
	grace           graceState
	leader          bool
	term            int               // counts the changes of leader
	pauses          map[string]string // why, by cause
	kinds           map[string]*Kind  // by resource
	namespaces      map[string]*knownNamespace
	namespacesRead  bool
	discovered      bool                       // the resources of settings are known
	settings        map[string]team.Rules      // by namespace, known or not
	settingsFeeds   map[string][]*SettingsFeed // by resource
	runsOf          map[schedulerKey]map[*entry]struct{}
	byUID           map[types.UID]*entry
	childrenOf      map[types.UID]map[*entry]struct{} // by each owner
	volumesOf       map[types.UID][]*slim.VolumeClaim // likewise
	volumeFeeds     map[string]*VolumeFeed            // by namespace, or one under "" for the whole cluster
	unsaved         map[string]map[*entry]unsaved     // by namespace
	storeFailing    bool
	delay           *workqueue.Delay[*entry]
	recreations     *recreations
	warned          map[*entry]struct{} // those whose warnings may need to be sent again
	warningsRenewed time.Time
}

// New returns a Tracker whose deadlines pass unnoticed until Run.
func New(options Options) *Tracker {
	t := &Tracker{
		options:        options,
		clock:          options.Clock,
		log:            options.Logger,
		installation:   grace.Installation{DryRun: options.DryRun, NoArchive: !options.Archive, Namespaces: options.Namespaces},
		config:         verdict.NewJudge(options.Config),
		created:        time.Now(),
		unsaved:        map[string]map[*entry]unsaved{},
		sourcesChanged: make(chan struct{}, 1),
		pauses:         map[string]string{},
		kinds:          map[string]*Kind{},
		namespaces:     map[string]*knownNamespace{},
		settings:       map[string]team.Rules{},
		settingsFeeds:  map[string][]*SettingsFeed{},
		runsOf:         map[schedulerKey]map[*entry]struct{}{},
		byUID:          map[types.UID]*entry{},
		volumesOf:      map[types.UID][]*slim.VolumeClaim{},
		volumeFeeds:    map[string]*VolumeFeed{},
		childrenOf:     map[types.UID]map[*entry]struct{}{},
		delay:          workqueue.NewDelay(func(e *entry) *workqueue.Deadline { return &e.recheck }),
		recreations:    newRecreations(),
		warned:         map[*entry]struct{}{},
	}
	t.forgetChanges()
	t.patches = t.newQueue(patchTask, workqueue.NewMetrics("patches", options.Metrics.Queues()), patchesPerNamespace)
	t.saves = t.newQueue(saveTask, workqueue.NewMetrics("archive", options.Metrics.Queues()), savesPerNamespace)
	t.statuses = workqueue.New(workqueue.Options[types.NamespacedName]{
		Namespace: func(name types.NamespacedName) string { return name.Namespace },
	})
	t.unlabelled = workqueue.New(workqueue.Options[*partition]{Namespace: func(p *partition) string { return p.namespace }})
	t.lastTick.Store(new(time.Now()))
	return t
}

// Patches gives the objects whose native TTL or owner reference is to be moved.
func (t *Tracker) Patches() *Queue { return t.patches }

// Config is the one in force.
func (t *Tracker) Config() *verdict.Judge {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.config
}

// SetConfig puts a config in force. In the same step it retires the feeds whose records
// do not fit it, so that no record is ever judged by a config that it was not made for.
func (t *Tracker) SetConfig(cfg *config.Config) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.config = verdict.InstalledJudge(cfg, t.installation)
	t.signalChange()
	for _, kind := range t.kinds {
		if !kind.fits(cfg) {
			kind.retireFeeds()
		}
	}
	t.followingChanged()
	t.refreshAll()
}

// SetLeader says whether this replica may write.
func (t *Tracker) SetLeader(leader bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leader != leader {
		t.leader, t.term = leader, t.term+1
		t.forgetChanges()
		t.signalChange()
		t.refreshAll()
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
		t.signalChange()
	}
	if t.paused() != wasPaused {
		t.refreshAll()
	}
	return slices.Sorted(maps.Values(t.pauses)), changed
}

func (t *Tracker) paused() bool { return len(t.pauses) > 0 }

func (t *Tracker) dryRun() bool { return t.options.DryRun || t.config.DryRun() }

func (t *Tracker) refreshAll() {
	for _, known := range t.namespaces {
		t.warnNamespace(known)
	}
	for _, kind := range t.kinds {
		for _, p := range kind.partitions {
			t.refresh(p)
		}
	}
}
