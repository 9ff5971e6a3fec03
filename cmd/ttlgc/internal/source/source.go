// Package source connects the collector to what steers it and to what outlasts it: the config in a file or a ConfigMap,
// the stop button on that ConfigMap, and the status ConfigMap in which the leader reports.
package source

import (
	"bytes"
	"context"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// The causes for which this package pauses deleting.
const (
	stopButtonCause   = "stop-button"
	noGoodConfigCause = "no-good-config"
	unwatchedCause    = "config-unwatched"
)

// Options say where the config is. With neither a File nor a ConfigMap, the default config applies.
type Options struct {
	File      string
	ConfigMap types.NamespacedName
	// Approved is the approval of a File's config. A ConfigMap carries its own.
	Approved string
	// Archive says that the daemon has a store for records.
	Archive bool

	Client  *informers.Client
	Logger  *zap.Logger
	Metrics *metrics.Metrics
}

// Collector is the part of gc.Collector that a Config steers.
type Collector interface {
	SetConfig(cfg *config.Config)
	SetApproved(approval string)
	SetPauseCause(name, why string)
}

// Config reads the config, and keeps a collector up to date with it. Call Load, Attach and Run, in that order.
type Config struct {
	options   Options
	log       *zap.Logger
	collector Collector

	// These three are nil unless the config is in a ConfigMap.
	configMap, statusMap configMap
	button               *stopButton

	lastText []byte // It was either put in force or refused.
	inForce  *config.Config

	mu       sync.Mutex // It guards the next two fields, which the StatusWriter also reads.
	goodText []byte
	refusal  string
}

// New makes no request.
func New(options Options) *Config {
	c := &Config{options: options, log: options.Logger}
	if options.ConfigMap.Name != "" {
		c.configMap = clusterConfigMap{options.Client, options.ConfigMap}
		c.statusMap = statusMapIn(options.Client, options.ConfigMap.Namespace)
	}
	return c
}

// Load returns the config to start on.
func (c *Config) Load(ctx context.Context) (_ *config.Config, err error) {
	switch {
	case c.options.File != "":
		err = c.loadFile()
	case c.configMap != nil:
		err = c.loadConfigMap(ctx)
	default:
		c.inForce = config.Default()
	}
	if err == nil {
		c.logWarnings(c.inForce)
	}
	return c.inForce, err
}

// Attach hands over the collector, which must not run yet.
func (c *Config) Attach(collector Collector) {
	c.collector = collector
	if c.configMap != nil {
		c.button = newStopButton(c.configMap, collector, c.applyConfigMap, c.log)
	}
	collector.SetApproved(c.options.Approved)
	if c.refusal != "" && c.goodText == nil {
		collector.SetPauseCause(noGoodConfigCause, "the config is invalid, and no earlier one is known")
	}
}

// Run passes each change on to the collector, until ctx ends.
func (c *Config) Run(ctx context.Context) {
	switch {
	case c.options.File != "":
		c.followFile(ctx)
	case c.button != nil:
		c.button.run(ctx)
	}
}

// Refresh makes sure that the config and the stop button are as the API server has them now.
func (c *Config) Refresh(ctx context.Context) error {
	if c.button == nil {
		return nil
	}
	return c.button.refresh(ctx)
}

// reload puts a changed config in force. If it is invalid or could not be read, the last good one stays.
func (c *Config) reload(text []byte, readErr error) {
	if readErr == nil && c.lastText != nil && bytes.Equal(text, c.lastText) {
		return
	}
	var cfg *config.Config
	err := readErr
	c.lastText = text
	if err == nil {
		cfg, err = config.Load(text)
	}
	if err == nil {
		c.collector.SetConfig(cfg)
		c.log.Info("config reloaded", zap.String("hash", cfg.Hash()), zap.Strings("changes", cfg.ChangesSince(c.inForce)))
		c.logWarnings(cfg)
		c.inForce = cfg
		c.setState(text, "")
		c.collector.SetPauseCause(noGoodConfigCause, "")
	} else if goodText, refusal := c.state(); err.Error() != refusal {
		c.log.Error("config refused; the last good one stays in force", zap.String("error", err.Error()))
		c.setState(goodText, err.Error())
	}
	c.options.Metrics.SetConfigValid(err == nil)
}

func (c *Config) logWarnings(cfg *config.Config) {
	for _, warning := range cfg.Warnings() {
		c.log.Warn("the config may not say what was meant", zap.String("warning", warning))
	}
	if c.options.Archive && !cfg.Archives() {
		c.log.Warn("ttlgc runs with --archive, but " + config.UnusedArchive)
	}
}

// state returns the text of the config in force, and why a newer one was refused.
func (c *Config) state() (goodText []byte, refusal string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.goodText, c.refusal
}

func (c *Config) setState(goodText []byte, refusal string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.goodText, c.refusal = goodText, refusal
}
