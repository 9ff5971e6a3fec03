package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

// The causes for which the ConfigMap pauses deleting.
const (
	stopButtonCause   = "stop-button"
	noGoodConfigCause = "no-good-config"
	unwatchedCause    = "config-unwatched"
)

// configMapSource applies the config in a ConfigMap, and works the stop button.
// All that it knows comes from reads, one at a time, so none can overtake another. The watch only
// prompts a read, and so does a deletion: the button works even while the watch is silent.
type configMapSource struct {
	*configSource
	changed   chan struct{}
	unwatched bool // belongs to Health

	mu      sync.Mutex
	stopped bool // by the button, or because the ConfigMap is missing or unread
}

func (s *configMapSource) get(ctx context.Context) (metav1.Object, error) {
	namespace, name := s.options.configMapName()
	obj, _, err := s.client.Get(ctx, informers.ConfigMaps(), namespace, name)
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", s.options.configMap, err)
	}
	return obj, nil
}

// load falls back on the last good config. A fault in the ConfigMap would otherwise end every
// replica that restarts, and with none left to park them, Kubernetes would delete held Jobs.
func (s *configMapSource) load(ctx context.Context) error {
	obj, fault := s.get(ctx)
	missing := apierrors.IsNotFound(fault)
	if fault != nil && !missing {
		return fmt.Errorf("cannot read the config: %w", fault)
	}
	if fault == nil {
		s.offered, fault = config.ConfigMapText(obj)
	}
	if fault == nil {
		s.inForce, fault = config.Load(s.offered)
	}
	if fault == nil {
		s.goodText = s.offered
		return nil
	}
	s.refusal = fault.Error()
	s.metrics.SetConfigValid(false)
	text, err := s.lastGoodText(ctx)
	if err != nil { // starting without it would overwrite it
		return fmt.Errorf("%w\nand the last good config cannot be read: %w", fault, err)
	}
	switch s.inForce, err = config.Load(text); {
	case err == nil:
		s.goodText = text
		s.log.Error("config refused; starting on the last good one", zap.String("error", s.refusal))
	case missing: // nothing shows that it ever existed, so the flag is probably wrong
		return fmt.Errorf("cannot read the config: %w", fault)
	default:
		s.inForce = config.Default()
		s.log.Error("config refused, and no earlier one is known; starting paused, which still parks holds", zap.String("error", s.refusal))
	}
	return nil
}

// lastGoodText is empty if no leader has left one that can be used.
func (s *configMapSource) lastGoodText(ctx context.Context) ([]byte, error) {
	namespace, _ := s.options.configMapName()
	obj, _, err := s.client.Get(ctx, informers.ConfigMaps(), namespace, status.ConfigMapName)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, _ := status.Parse(obj) // a damaged one comes back empty
	return stored.LastGoodConfig, nil
}

// refresh reads the ConfigMap and puts it in force. Its steps are ordered so that an edit of both the
// button and the text deletes under neither the old config after a release, nor the new one before a pause.
func (s *configMapSource) refresh(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, err := s.get(ctx)
	if apierrors.IsNotFound(err) {
		const deleted = "the ConfigMap was deleted"
		s.setStopped(deleted)
		s.offer(nil, errors.New(deleted))
		return nil
	}
	if err != nil {
		return err
	}
	hold := marks.HoldsOf(obj).Describe(time.Now())
	if hold != "" {
		s.setStopped(hold)
	}
	s.offer(config.ConfigMapText(obj))
	s.collector.SetApproved(obj.GetAnnotations()[marks.ApprovedAnnotation])
	s.setStopped(hold)
	return nil
}

// setStopped expects the lock. An empty why resumes.
func (s *configMapSource) setStopped(why string) {
	s.stopped = why != ""
	s.collector.SetPauseCause(stopButtonCause, why)
}

func (s *configMapSource) follow(ctx context.Context) {
	namespace, name := s.options.configMapName()
	query := informers.Query{
		Resource: informers.ConfigMaps(), Namespace: namespace, FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String(),
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { informers.Follow(ctx, s.client, query, s) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-time.After(time.Second): // while stopped no deletion prompts a read, and a hold-until ends without an event
			if !s.isStopped() {
				continue
			}
		}
		if err := s.refresh(ctx); err != nil && ctx.Err() == nil {
			s.stopUnread()
		}
	}
}

func (s *configMapSource) isStopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stopped
}

func (s *configMapSource) stopUnread() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		s.setStopped("the ConfigMap has changed, and cannot be read")
	}
}

func (s *configMapSource) promptRead() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *configMapSource) Slim(metav1.Object) (struct{}, bool) { return struct{}{}, false }

func (s *configMapSource) Replace([]struct{}) { s.promptRead() }

func (s *configMapSource) Update(metav1.Object) { s.promptRead() }

func (s *configMapSource) Delete(metav1.Object) { s.promptRead() }

func (s *configMapSource) Health(err error) {
	why := ""
	if err != nil {
		why = "the ConfigMap cannot be watched, so a change of config would go unseen"
	}
	if err != nil && !s.unwatched {
		s.log.Warn("cannot watch the ConfigMap", zap.Error(err))
	}
	s.unwatched = err != nil
	s.collector.SetPauseCause(unwatchedCause, why)
}
