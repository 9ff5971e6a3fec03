package source

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/marks"
)

const (
	configMapDeleted = "the ConfigMap was deleted"
	// stoppedPollInterval spaces the reads while deleting is stopped. No deletion prompts one then, and a hold-until ends without an event.
	stoppedPollInterval = time.Second
)

// stopButton pauses deleting while the config's ConfigMap has a hold, is missing, or may have changed unseen.
// All that it knows comes from reads, which it makes one at a time, so none can overtake another. The watch only
// prompts a read, and so does each deletion: the button works even while the watch is silent.
type stopButton struct {
	configMap configMap
	collector Collector
	// apply gets each reading of the ConfigMap, or nil if that is gone.
	apply func(metav1.Object)
	log   *zap.Logger

	changed   chan struct{}
	unwatched bool // Only Health uses it.

	mu      sync.Mutex // It is held from a read until that is in force.
	stopped bool
}

func newStopButton(configMap configMap, collector Collector, apply func(metav1.Object), log *zap.Logger) *stopButton {
	return &stopButton{configMap: configMap, collector: collector, apply: apply, log: log, changed: make(chan struct{}, 1)}
}

// run reads the ConfigMap whenever it may have changed, until ctx ends.
func (b *stopButton) run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { b.configMap.follow(ctx, b) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.changed:
		case <-time.After(stoppedPollInterval):
			if !b.isStopped() {
				continue
			}
		}
		if err := b.refresh(ctx); err != nil && ctx.Err() == nil {
			b.stopUnread()
		}
	}
}

// refresh reads the ConfigMap and puts it in force. It pauses before it applies the config, and resumes after. So an edit
// of both the button and the text deletes under neither the old config after a release, nor the new one before a pause.
func (b *stopButton) refresh(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	obj, err := b.configMap.read(ctx)
	if apierrors.IsNotFound(err) {
		b.setStopped(configMapDeleted)
		b.apply(nil)
		return nil
	}
	if err != nil {
		return err
	}
	hold := marks.HoldsOf(obj).Describe(time.Now())
	if hold != "" {
		b.setStopped(hold)
	}
	b.apply(obj)
	b.setStopped(hold)
	return nil
}

// setStopped expects the lock. An empty why resumes.
func (b *stopButton) setStopped(why string) {
	b.stopped = why != ""
	b.collector.SetPauseCause(stopButtonCause, why)
}

func (b *stopButton) isStopped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stopped
}

// stopUnread leaves an earlier cause in place, since that says more.
func (b *stopButton) stopUnread() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stopped {
		b.setStopped("the ConfigMap has changed, and cannot be read")
	}
}

func (b *stopButton) promptRead() {
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// The methods below make the button an informers.Handler, which disregards what the events carry.

func (b *stopButton) Slim(metav1.Object) (metav1.Object, bool) { return nil, false }

func (b *stopButton) Replace([]metav1.Object) { b.promptRead() }

func (b *stopButton) Update(metav1.Object) { b.promptRead() }

func (b *stopButton) Delete(metav1.Object) { b.promptRead() }

func (b *stopButton) Health(err error) {
	why := ""
	if err != nil {
		why = "the ConfigMap cannot be watched, so a change of config would go unseen"
	}
	if err != nil && !b.unwatched {
		b.log.Warn("cannot watch the ConfigMap", zap.Error(err))
	}
	b.unwatched = err != nil
	b.collector.SetPauseCause(unwatchedCause, why)
}
