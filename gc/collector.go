// Package gc deletes finished objects when their verdict says so. An object's way leads through four parts:
//
//  1. Informers (internal/watches) bring it to the tracker (internal/tracker), which takes a verdict on it.
//  2. A delaying workqueue (internal/workqueue) holds it until it is due, and then hands it to a worker.
//  3. The worker makes a fresh GET (internal/fresh), and judges that copy again.
//  4. It sends the DELETE, with that copy's UID and version as preconditions (delete.go).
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
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/fresh"
	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/saver"
	"github.com/ttlgc/ttlgc/gc/internal/sweep"
	"github.com/ttlgc/ttlgc/gc/internal/task"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/internal/watches"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// Options are the choices and collaborators that are fixed for a Collector's life.
type Options struct {
	Client       *informers.Client
	Config       *config.Config // until SetConfig
	ConfigSource ConfigSource
	Namespaces   []string // empty for the whole cluster
	Workers      int      // for deleting
	DryRun       bool
	Clock        clock.WithDelayedExecution
	Logger       *zap.Logger
	Metrics      *metrics.Metrics
	// Reports is nil if the config is a file. The times of changes then last only as long as the process.
	Reports Reports
	// ProbeNamespace is where a Lease may be made to time the cluster's garbage collector.
	// Without it, background deletes go at a flat rate.
	ProbeNamespace string
	// OmittedSchedulers are the resources of the schedulers that are never read, so that their TTLs and holds have no effect.
	OmittedSchedulers []string
	// Archive is nil if there is none. A rule that asks for records then keeps its objects.
	Archive *ArchiveOptions
}

// ArchiveOptions say where records go, and what they hold.
type ArchiveOptions = saver.Options

// ConfigSource is where the config and the causes of a pause come from.
type ConfigSource interface {
	// Refresh reads them afresh, and passes any change to SetConfig and SetPauseCause.
	// Nothing is deleted unless it succeeded within the last second.
	Refresh(ctx context.Context) error
}

// Collector is the daemon's engine. It starts as a standby: see SetLeader.
type Collector struct {
	options Options
	client  *informers.Client
	log     *zap.Logger

	watches       *watches.Watches
	tracker       *tracker.Tracker
	pacer         *pacer.Pacer
	reader        *fresh.Reader
	sweeper       *sweep.Sweeper
	saver         *saver.Saver // nil without an archive
	events        *events.Sender
	failures      task.Failures
	deleteWorkers *task.Workers // shared by all kinds

	wasReady atomic.Bool
}

// New returns a Collector that does nothing until Run.
func New(options Options) *Collector {
	client, log := options.Client, options.Logger
	c := &Collector{
		options: options, client: client, log: log,
		pacer:         pacer.New(limitsOf(options.Config), log),
		reader:        fresh.NewReader(client, options.ConfigSource.Refresh),
		events:        events.NewSender(client, options.Clock, log),
		deleteWorkers: task.NewWorkers(options.Workers),
	}
	c.failures = task.Failures{Pacer: c.pacer, Logger: log}
	c.tracker = tracker.New(tracker.Options{
		Config: options.Config, DryRun: options.DryRun, Namespaces: options.Namespaces, Archive: options.Archive != nil,
		Clock: options.Clock, Logger: log, Metrics: options.Metrics, Events: c.events,
	})
	c.watches = watches.New(watches.Options{
		Client: client, Tracker: c.tracker, Logger: log, Metrics: options.Metrics, Vocabulary: vocabulary(),
		Namespaces: options.Namespaces, OmittedSchedulers: options.OmittedSchedulers,
		RunDeletes: c.runDeletes, NamespaceChanged: c.reader.NamespaceChanged,
	})
	c.sweeper = sweep.New(sweep.Options{Client: client, Tracker: c.tracker, Delete: c.sendDelete, Clock: options.Clock, Logger: log})
	if options.Archive != nil {
		c.saver = saver.New(*options.Archive, saver.Collaborators{
			Client: client, Tracker: c.tracker, Reader: c.reader, Failures: c.failures, Clock: options.Clock, Logger: log,
		})
	}
	c.warnOfNoArchive(options.Config)
	options.Metrics.Observe(c.tracker.Snapshot)
	return c
}

// Run works until ctx ends, and returns when all that it started has stopped.
func (c *Collector) Run(ctx context.Context) {
	parts := []func(context.Context){
		c.watches.Run, c.tracker.Run, c.runPatches, c.sweeper.Run, c.events.Run, c.runReports, c.runPolicyStatuses,
	}
	if c.options.ProbeNamespace != "" {
		parts = append(parts, c.runProbes)
	}
	if c.saver != nil {
		parts = append(parts, c.saver.Run)
	}
	var running sync.WaitGroup
	for _, run := range parts {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
	c.deleteWorkers.Wait()
}

func (c *Collector) runProbes(ctx context.Context) {
	c.pacer.Run(ctx, func(ctx context.Context) error { return pacer.ProbeWithLease(ctx, c.client, c.options.ProbeNamespace) })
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
	c.watches.SetConfig(cfg)
}

// SetApproved takes the approval of the config, in any of the forms that its ConfigMap can carry.
func (c *Collector) SetApproved(approval string) { c.tracker.Changes.SetApproved(approval) }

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
	if !c.watches.Discovered() {
		return errors.New("waiting for API discovery")
	}
	if err := c.tracker.Synced(); err != nil {
		return err
	}
	c.wasReady.Store(true)
	return nil
}

func limitsOf(cfg *config.Config) pacer.Limits {
	return pacer.Limits{Terminating: cfg.MaxTerminating(), PerSecond: cfg.MaxDeletesPerSecond()}
}
