package main

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/informers"
)

const patience = 15 * time.Minute

// arena is the control plane of one scenario.
type arena struct {
	*cluster.Cluster
	*table
	asDaemon *rest.Config
	metadata metadata.Interface
}

// contender starts one of the two controllers.
type contender func() (*cluster.Process, error)

// inArena runs a scenario. Kubernetes' garbage collector, if wanted, is up before any object is loaded.
func (b *bench) inArena(ctx context.Context, options cluster.Options, withKubeGC bool, play func(*arena) error) error {
	c, err := cluster.Start(ctx, options)
	if err != nil {
		return err
	}
	defer c.Stop()
	a := &arena{Cluster: c, table: &b.table}
	if a.asDaemon, err = c.InstallRBAC(ctx); err != nil {
		return err
	}
	if a.metadata, err = metadata.NewForConfig(c.Admin); err != nil {
		return err
	}
	// Grace must be off before the first daemon starts, since a shorter one takes effect only once the old one has run out.
	if err := c.Configure(ctx, ""); err != nil {
		return err
	}
	if withKubeGC {
		if _, err := c.StartKubeGC(ctx); err != nil {
			return err
		}
	}
	return play(a)
}

func (a *arena) kubernetes() (*cluster.Process, error) {
	return a.StartControllers("ttl-after-finished")
}

func (a *arena) ttlgc(env ...string) contender {
	return func() (*cluster.Process, error) {
		daemon, err := a.SpawnDaemon(a.asDaemon, env, cluster.ConfigMapFlag)
		if err != nil {
			return nil, err
		}
		return daemon.Process, nil
	}
}

// observer notes when the runs of a namespace are deleted, as watches show it.
type observer struct {
	mu       sync.Mutex
	synced   int
	accepted map[string]time.Time // by name
	first    time.Time
	gone     int
	lastGone time.Time
}

// observe watches the objects of runs of that shape until ctx ends.
func (a *arena) observe(ctx context.Context, namespace string, shape tree) (*observer, error) {
	client, err := informers.NewClient(a.Admin)
	if err != nil {
		return nil, err
	}
	o, resources := &observer{accepted: map[string]time.Time{}}, shape.resources()
	for _, resource := range resources {
		// finalize does what Tekton Chains would, once it has signed the run.
		finalize := func(name string) {
			_, _ = a.Dynamic.Resource(resource.GroupVersionResource).Namespace(namespace).
				Patch(ctx, name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
		}
		go informers.Follow(ctx, client, informers.Query{Resource: resource, Namespace: namespace}, observed{o, finalize})
	}
	return o, o.await(ctx, func() bool { return o.synced >= len(resources) })
}

// observed takes the events of one resource.
type observed struct {
	*observer
	finalize func(name string)
}

// await evaluates done under the observer's lock.
func (o *observer) await(ctx context.Context, done func() bool) error {
	return cluster.Poll(ctx, patience, func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return done()
	})
}

func (o *observer) Slim(metav1.Object) (struct{}, bool) { return struct{}{}, false }

func (o *observer) Replace([]struct{}) {}

func (o *observer) Health(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		o.synced++
	}
}

func (o observed) Update(obj metav1.Object) {
	if obj.GetDeletionTimestamp() == nil {
		return
	}
	o.record(obj, false)
	if slices.Equal(obj.GetFinalizers(), []string{chainsFinalizer}) {
		go o.finalize(obj.GetName())
	}
}

func (o *observer) Delete(obj metav1.Object) { o.record(obj, true) }

func (o *observer) record(obj metav1.Object, gone bool) {
	now := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.accepted[obj.GetName()].IsZero() {
		o.accepted[obj.GetName()] = now
		if o.first.IsZero() {
			o.first = now
		}
	}
	if gone {
		o.gone, o.lastGone = o.gone+1, now
	}
}
