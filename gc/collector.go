// Package gc deletes finished objects when their verdict says so.
//
// Informers feed the tracker, which takes a verdict on each object and queues it when it is due.
// worker.go tells the rest: the pacer's permit, the fresh read, the last check and the DELETE.
package gc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// Options are the settings and collaborators that are fixed for a Collector's life.
type Options struct {
	Client     *informers.Client
	Config     *config.Config // until SetConfig
	Namespaces []string       // empty for the whole cluster
	Workers    int
	DryRun     bool
	Clock      clock.WithDelayedExecution
	Logger     *zap.Logger
	Metrics    *metrics.Metrics
	Settings   ConfigSource // Deprecated: use ConfigSource.
	// ConfigSource is asked before each delete, in case its watch has gone silent.
	ConfigSource ConfigSource
	Reports      Reports // may be nil, and the times of changes then last only as long as the process
	// ProbeNamespace is where a Lease may be made to time the cluster's garbage collector.
	// Without it, background deletes go at a flat rate.
	ProbeNamespace string
	// OmittedSchedulers are the resources of the schedulers that are never read, so that their TTLs and holds have no effect.
	OmittedSchedulers []string
	Archive           *ArchiveOptions // nil without one, and a rule that asks for records then keeps its objects
}

// ConfigSource is where the config and the causes of a pause come from.
type ConfigSource interface {
	// Refresh reads them afresh, and passes any change to SetConfig and SetPauseCause.
	// Nothing is deleted unless it succeeded within the last second.
	Refresh(ctx context.Context) error
}

// Collector is the daemon's engine. It starts as a standby: see SetLeader.
type Collector struct {
	options    Options
	client     *informers.Client
	log        *zap.Logger
	tracker    *tracker.Tracker
	pacer      *pacer.Pacer
	events     *events.Sender
	kinds      *watchedKinds
	saver      *saver // nil without an archive
	lateSweeps *workqueue.Typed[lateSweep]

	deleteWorkers  *semaphore.Weighted
	namespaceReads *sharedReads[string, *team.Namespace]
	settingsReads  *sharedReads[struct{}, struct{}]
	policyReads    *sharedReads[string, []*config.RetentionPolicy]
	schedulerReads *sharedReads[schedulerName, *team.Scheduler]
	groupReads     *sharedReads[ranking.Group, bool]

	running  sync.WaitGroup
	wasReady atomic.Bool
}

// New returns a Collector that does nothing until Run.
func New(options Options) *Collector {
	if options.ConfigSource == nil {
		options.ConfigSource = options.Settings
	}
	c := &Collector{
		options:        options,
		client:         options.Client,
		log:            options.Logger,
		pacer:          pacer.New(limitsOf(options.Config), options.Logger),
		events:         events.NewSender(options.Client, options.Clock, options.Logger),
		saver:          newSaver(options),
		lateSweeps:     workqueue.NewTyped[lateSweep](),
		deleteWorkers:  semaphore.NewWeighted(int64(options.Workers)),
		namespaceReads: newSharedReads[string, *team.Namespace](),
		settingsReads:  newSharedReads[struct{}, struct{}](),
		policyReads:    newSharedReads[string, []*config.RetentionPolicy](),
		schedulerReads: newSharedReads[schedulerName, *team.Scheduler](),
		groupReads:     newSharedReads[ranking.Group, bool](),
	}
	c.tracker = tracker.New(tracker.Options{
		Config: options.Config, DryRun: options.DryRun, Namespaces: options.Namespaces, Archive: options.Archive != nil,
		Clock: options.Clock, Logger: options.Logger, Metrics: options.Metrics, Events: c.events,
	})
	c.kinds = newWatchedKinds(c)
	c.warnOfNoArchive(options.Config)
	options.Metrics.Observe(c.tracker.Snapshot)
	return c
}

// Run works until ctx ends, and returns when all that it started has stopped.
func (c *Collector) Run(ctx context.Context) {
	c.running.Go(func() { c.followNamespaces(ctx) })
	for _, scope := range c.kinds.scopes() {
		feed := c.tracker.NewVolumeFeed(scope)
		c.running.Go(func() { informers.Follow(ctx, c.client, feed.Query(), feed) })
	}
	c.running.Go(func() { c.kinds.follow(ctx) })
	c.running.Go(func() { c.events.Run(ctx) })
	c.running.Go(func() { c.keepHistory(ctx) })
	c.running.Go(func() { c.runPatches(ctx) })
	c.running.Go(func() { c.runLateSweeps(ctx) })
	c.running.Go(func() { c.runPolicyStatuses(ctx) })
	for range relabelWorkers {
		c.running.Go(func() { c.runRelabelling(ctx) })
	}
	if c.options.ProbeNamespace != "" {
		c.running.Go(func() {
			c.pacer.Run(ctx, func(ctx context.Context) error { return pacer.ProbeWithLease(ctx, c.client, c.options.ProbeNamespace) })
		})
	}
	if c.saver != nil {
		c.runArchive(ctx)
	}
	c.tracker.Run(ctx)
	c.running.Wait()
}

func (c *Collector) runArchive(ctx context.Context) {
	c.running.Go(func() { c.runSaves(ctx) })
	for range noteWorkers {
		c.running.Go(func() { c.runDeletionNotes(ctx) })
	}
	if c.saver.Keep > 0 {
		c.running.Go(func() { c.runRecordExpiry(ctx) })
	}
}

// warnOfNoArchive says why a config's objects will all be kept.
func (c *Collector) warnOfNoArchive(cfg *config.Config) {
	if cfg.Archives() && c.saver == nil {
		c.log.Warn("a rule has archive: true, but ttlgc runs without --archive, so it keeps all that the rule matches")
	}
}

// SetConfig puts a config in force. No deletion is confirmed under the old one once it returns.
func (c *Collector) SetConfig(cfg *config.Config) {
	c.warnOfNoArchive(cfg)
	c.pacer.Configure(limitsOf(cfg))
	c.kinds.setConfig(cfg)
}

// SetApproved takes the approval of the config, in any of the forms that its ConfigMap can carry.
func (c *Collector) SetApproved(approval string) { c.tracker.SetApproved(approval) }

// SetPauseCause adds a named cause for not deleting, or with an empty why removes it.
// Deleting resumes when no cause is left.
func (c *Collector) SetPauseCause(name, why string) {
	switch whys, changed := c.tracker.SetPause(name, why); {
	case !changed:
	case len(whys) > 0:
		c.log.Warn("deleting is paused", zap.String("cause", strings.Join(whys, "; ")))
	default:
		c.log.Info("deleting is resumed")
	}
}

// SetLeader says whether this replica may write. A standby tracks objects all the same.
func (c *Collector) SetLeader(leader bool) { c.tracker.SetLeader(leader) }

// Alive fails if deadlines have stopped being followed. It never depends on the API server.
func (c *Collector) Alive() error {
	if stalled := c.tracker.SinceLastTick(); stalled > time.Minute {
		return fmt.Errorf("deadlines have not been followed for %s", stalled.Round(time.Second))
	}
	return nil
}

// Ready fails until the Namespaces are known and every served kind has synced or failed.
// It does not fail again later: an outage must not take the metrics off their Service.
func (c *Collector) Ready() error {
	if c.wasReady.Load() {
		return nil
	}
	if !c.kinds.discovered() {
		return errors.New("waiting for API discovery")
	}
	if err := c.tracker.Synced(); err != nil {
		return err
	}
	c.wasReady.Store(true)
	return nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func limitsOf(cfg *config.Config) pacer.Limits {
	return pacer.Limits{Terminating: cfg.MaxTerminating(), PerSecond: cfg.MaxDeletesPerSecond()}
}
