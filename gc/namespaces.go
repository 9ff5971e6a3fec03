package gc

import (
	"context"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/policy"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	namespacePollInterval = time.Second
	namespaceReadLifetime = time.Second
)

type knownNamespace struct {
	name   string
	uid    types.UID
	record *policy.Namespace
	warned []string
}

// namespace returns nil for a Namespace that has not been read, which keeps its objects.
func (t *tracker) namespace(name string) *policy.Namespace {
	if known := t.namespaces[name]; known != nil {
		return known.record
	}
	return nil
}

func (t *tracker) warnNamespace(name string) {
	known := t.namespaces[name]
	if known == nil || !t.leader {
		return
	}
	for _, warning := range t.config.NamespaceWarnings(name, known.record) {
		// Filed inside the Namespace, where its team looks and where a Role may write.
		about := corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: name, Name: name, UID: known.uid}
		t.events.raise(about, warning, &known.warned, t.dryRun())
	}
}

// setNamespace stores a Namespace, or with nil forgets it. It expects the tracker's lock.
func (c *Collector) setNamespace(name string, known *knownNamespace) {
	t := c.tracker
	if old := t.namespaces[name]; old == known || old != nil && known != nil && old.uid == known.uid && old.record.Equal(known.record) {
		return
	}
	if known == nil {
		delete(t.namespaces, name)
	} else {
		t.namespaces[name] = known
	}
	c.namespaceReads.forget(name)
	t.warnNamespace(name)
	for _, kind := range t.kinds {
		if s := kind.shelves[name]; s != nil {
			t.refresh(s)
		}
	}
}

func slimNamespace(obj metav1.Object) *knownNamespace {
	return &knownNamespace{name: obj.GetName(), uid: obj.GetUID(), record: policy.SlimNamespace(obj)}
}

func (c *Collector) followNamespaces(ctx context.Context) {
	if len(c.options.Namespaces) == 0 {
		informers.Follow(ctx, c.options.Client, informers.Query{Resource: informers.Namespaces()}, &namespaceFeed{collector: c})
	}
	for _, name := range c.options.Namespaces {
		c.running.Go(func() { c.pollNamespace(ctx, name) })
	}
}

// pollNamespace serves --namespace: a Role can get its own Namespace, but not watch it.
func (c *Collector) pollNamespace(ctx context.Context, name string) {
	log := c.log.With(zap.String("namespace", name))
	var failure string
	for {
		obj, _, err := c.options.Client.Get(ctx, informers.Namespaces(), "", name)
		if ctx.Err() != nil {
			return
		}
		logFailure(log, "cannot read a Namespace, so nothing in it is deleted", &failure, err)
		c.tracker.locked(func() {
			var known *knownNamespace
			if err == nil {
				known, c.tracker.namespacesRead = slimNamespace(obj), true
			}
			c.setNamespace(name, known)
		})
		if !sleep(ctx, namespacePollInterval) {
			return
		}
	}
}

// namespaceFeed keeps what it knows while its watch is down, since workers read afresh anyway.
type namespaceFeed struct {
	collector *Collector
	failure   string
}

func (f *namespaceFeed) Slim(obj metav1.Object) (*knownNamespace, bool) {
	return slimNamespace(obj), true
}

func (f *namespaceFeed) Replace(all []*knownNamespace) {
	t := f.collector.tracker
	t.locked(func() {
		missing := maps.Clone(t.namespaces)
		for _, known := range all {
			delete(missing, known.name)
			f.collector.setNamespace(known.name, known)
		}
		for name := range missing {
			f.forget(name)
		}
		t.namespacesRead = true
	})
}

func (f *namespaceFeed) Update(obj metav1.Object) {
	f.collector.tracker.locked(func() { f.collector.setNamespace(obj.GetName(), slimNamespace(obj)) })
}

func (f *namespaceFeed) Delete(obj metav1.Object) {
	f.collector.tracker.locked(func() { f.forget(obj.GetName()) })
}

func (f *namespaceFeed) forget(name string) {
	f.collector.setNamespace(name, nil)
	f.collector.options.Metrics.ForgetNamespace(name)
}

func (f *namespaceFeed) Health(err error) {
	logFailure(f.collector.log, "cannot watch Namespaces; nothing is deleted in one that cannot be read", &f.failure, err)
}

// namespaceReader gives workers a Namespace that is at most a second old, one read serving many.
type namespaceReader struct {
	client *informers.Client

	mu    sync.Mutex
	reads map[string]*namespaceRead
}

type namespaceRead struct {
	started time.Time
	get     func() (*policy.Namespace, error)
}

func (r *namespaceRead) stale() bool { return time.Since(r.started) >= namespaceReadLifetime }

func newNamespaceReader(client *informers.Client) *namespaceReader {
	return &namespaceReader{client: client, reads: map[string]*namespaceRead{}}
}

func (r *namespaceReader) read(ctx context.Context, name string) (*policy.Namespace, error) {
	if name == "" {
		return nil, nil
	}
	r.mu.Lock()
	shared := r.reads[name]
	if shared == nil || shared.stale() {
		maps.DeleteFunc(r.reads, func(_ string, read *namespaceRead) bool { return read.stale() })
		shared = &namespaceRead{started: time.Now(), get: sync.OnceValues(func() (*policy.Namespace, error) {
			obj, _, err := r.client.Get(ctx, informers.Namespaces(), "", name)
			if err != nil {
				return nil, err
			}
			return policy.SlimNamespace(obj), nil
		})}
		r.reads[name] = shared
	}
	r.mu.Unlock()
	return shared.get()
}

// forget ends the sharing of a read that the watch has overtaken.
func (r *namespaceReader) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.reads, name)
}
