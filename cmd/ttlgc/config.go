package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const filePollInterval = 500 * time.Millisecond

// configSource reads the config from where the flags say, and keeps the collector up to date with it.
type configSource struct {
	options   *options
	client    *informers.Client
	log       *zap.Logger
	metrics   *metrics.Metrics
	collector *gc.Collector
	configMap *configMapSource // nil unless the config is in one

	offered []byte // the last text that was put in force or refused
	inForce *config.Config

	mu       sync.Mutex // guards these two, which the status also reads
	goodText []byte
	refusal  string
}

// state returns the text of the config in force, and why a newer one was refused.
func (s *configSource) state() (goodText []byte, refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.goodText, s.refusal
}

func (s *configSource) setState(goodText []byte, refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.goodText, s.refusal = goodText, refusal
}

func newConfigSource(options *options, client *informers.Client, log *zap.Logger, metrics *metrics.Metrics) *configSource {
	s := &configSource{options: options, client: client, log: log, metrics: metrics}
	if options.configMap != "" {
		s.configMap = &configMapSource{configSource: s, changed: make(chan struct{}, 1)}
	}
	return s
}

// load reads the config for start-up.
func (s *configSource) load(ctx context.Context) (cfg *config.Config, err error) {
	switch {
	case s.options.configFile != "":
		err = s.loadFile()
	case s.options.configMap != "":
		err = s.configMap.load(ctx)
	default:
		s.inForce = config.Default()
	}
	if err == nil {
		s.logWarnings(s.inForce)
	}
	return s.inForce, err
}

func (s *configSource) loadFile() (err error) {
	if s.offered, err = config.ReadFile(s.options.configFile); err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	if s.inForce, err = config.Load(s.offered); err != nil {
		return fmt.Errorf("invalid config in %s:\n%w", s.options.configFile, err)
	}
	s.goodText = s.offered
	return nil
}

// attach hands over the collector, which must not run yet.
func (s *configSource) attach(collector *gc.Collector) {
	s.collector = collector
	collector.SetApproved(s.options.approved)
	if s.refusal != "" && s.goodText == nil {
		collector.SetPauseCause(noGoodConfigCause, "the config is invalid, and no earlier one is known")
	}
}

func (s *configSource) logWarnings(cfg *config.Config) {
	for _, warning := range cfg.Warnings() {
		s.log.Warn("the config may not say what was meant", zap.String("warning", warning))
	}
}

// Refresh makes sure that the config and the stop button are as the API server has them now.
func (s *configSource) Refresh(ctx context.Context) error {
	if s.configMap == nil {
		return nil
	}
	return s.configMap.refresh(ctx)
}

func (s *configSource) follow(ctx context.Context) {
	switch {
	case s.options.configFile != "":
		s.followFile(ctx)
	case s.options.configMap != "":
		s.configMap.follow(ctx)
	}
}

// followFile polls, which also sees the symlink swap of a mounted ConfigMap. It wants the same
// text twice in a row, since half a file can be a valid config whose last rule lacks its selector.
func (s *configSource) followFile(ctx context.Context) {
	previous := s.offered
	for ticks := time.Tick(filePollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		text, err := config.ReadFile(s.options.configFile)
		if bytes.Equal(text, previous) {
			s.offer(text, err)
		}
		previous = text
	}
}

// offer puts a changed config in force, or leaves the last good one there.
func (s *configSource) offer(text []byte, readErr error) {
	if readErr == nil && s.offered != nil && bytes.Equal(text, s.offered) {
		return
	}
	var cfg *config.Config
	err := readErr
	s.offered = text
	if err == nil {
		cfg, err = config.Load(text)
	}
	if err == nil {
		s.collector.SetConfig(cfg)
		s.log.Info("config reloaded", zap.String("hash", cfg.Hash()), zap.Strings("changes", cfg.ChangesSince(s.inForce)))
		s.logWarnings(cfg)
		s.inForce = cfg
		s.setState(text, "")
		s.collector.SetPauseCause(noGoodConfigCause, "")
	} else if goodText, refusal := s.state(); err.Error() != refusal {
		s.log.Error("config refused; the last good one stays in force", zap.String("error", err.Error()))
		s.setState(goodText, err.Error())
	}
	s.metrics.SetConfigValid(err == nil)
}
