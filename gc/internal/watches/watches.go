// Package watches keeps an informer running for all that the tracker must know: the Namespaces, the volume claims,
// the policies and schedulers, and each kind that the config wants and the cluster serves.
package watches

import (
	"context"
	"sync"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const relabelWorkers = 4

// Options are the collaborators of Watches.
type Options struct {
	Client     *informers.Client
	Tracker    *tracker.Tracker
	Logger     *zap.Logger
	Metrics    *metrics.Metrics
	Vocabulary metrics.Vocabulary // for the series of each kind
	Namespaces []string           // empty for the whole cluster
	// OmittedSchedulers are the resources of the schedulers that are never read.
	OmittedSchedulers []string

	// RunDeletes is run on a goroutine for each queue of a kind that has started. It must return when that is shut down, or ctx ends.
	RunDeletes func(ctx context.Context, due *tracker.Queue)
	// NamespaceChanged is called once the tracker has taken the change.
	NamespaceChanged func(name string)
}

// Watches is safe for concurrent use.
type Watches struct {
	Options
	running    sync.WaitGroup
	rediscover chan struct{}

	mu       sync.Mutex      // It is taken before the tracker's lock, and also held across a change of config.
	lifetime context.Context // nil before the first discovery, and once nothing more may be started
	served   *informers.Served
	kinds    map[string]*watchedKind // by resource
}

// New returns Watches that start nothing until Run.
func New(options Options) *Watches {
	return &Watches{Options: options, rediscover: make(chan struct{}, 1), kinds: map[string]*watchedKind{}}
}

// Run works until ctx ends, and returns when all that it started has stopped.
func (w *Watches) Run(ctx context.Context) {
	w.running.Go(func() { w.followNamespaces(ctx) })
	for _, scope := range w.scopes() {
		feed := w.Tracker.NewVolumeFeed(scope)
		w.running.Go(func() { informers.Follow(ctx, w.Client, feed.Query(), feed) })
	}
	for range relabelWorkers {
		w.running.Go(func() { w.relabel(ctx) })
	}
	w.followDiscovery(ctx)
	w.mu.Lock()
	w.lifetime = nil
	w.mu.Unlock()
	w.running.Wait()
}

// SetConfig puts a config in force in the tracker, and in the same step starts and stops the informers that differ.
func (w *Watches) SetConfig(cfg *config.Config) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Tracker.SetConfig(cfg)
	w.reconcile()
	select {
	case w.rediscover <- struct{}{}:
	default:
	}
}

// Discovered reports whether API discovery has succeeded once.
func (w *Watches) Discovered() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.served != nil
}

// scopes are the namespaces to watch, where "" stands for the whole cluster.
func (w *Watches) scopes() []string {
	if len(w.Namespaces) > 0 {
		return w.Namespaces
	}
	return []string{""}
}

// relabel lists a namespace's objects again when one of its policies goes by a new label.
func (w *Watches) relabel(ctx context.Context) {
	var failure apierr.Lasting
	w.Tracker.Labels.Run(ctx, func(ctx context.Context, query informers.Query, each func(metav1.Object)) error {
		_, err := w.Client.List(ctx, query, each)
		if ctx.Err() == nil {
			failure.Log(w.Logger.With(zap.Stringer("resource", query.Resource.GroupResource()), zap.String("namespace", query.Namespace)),
				"cannot read the labels that a RetentionPolicy goes by; what would take a default there is kept", err)
		}
		return err
	})
}
