package tracker

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// Labels sees to it that each slim object has the labels that its namespace's policies read. To save memory it has no others.
// When a policy comes to read another, that kind is listed again in that namespace alone, while all watches go on.
type Labels struct {
	tracker *Tracker
	lacking *workqueue.Queue[*partition]
}

func newLabels(t *Tracker) *Labels {
	return &Labels{t, workqueue.New(workqueue.Options[*partition]{Namespace: func(p *partition) string { return p.namespace }})}
}

// Lister passes each object of a query to each, as informers.Client.List does.
type Lister func(ctx context.Context, query informers.Query, each func(metav1.Object)) error

// Run lists each partition whose objects lack a label, until ctx ends. Several may run at once.
func (l *Labels) Run(ctx context.Context, list Lister) {
	defer context.AfterFunc(ctx, l.lacking.ShutDown)()
	for p, shutDown := l.lacking.Get(); !shutDown; p, shutDown = l.lacking.Get() {
		pause, err := l.relabel(ctx, p, list)
		l.lacking.Finish(p, err != nil, pause)
	}
}

// relabel holds the lock only between the steps of the list. It returns how long the namespace is to rest.
func (l *Labels) relabel(ctx context.Context, p *partition, list Lister) (pause time.Duration, _ error) {
	// An object that is newer than the list waits for its watch event, and a team may edit without end.
	const betweenLists = time.Second
	t := l.tracker
	t.mu.Lock()
	query, needed := l.queryFor(p)
	t.mu.Unlock()
	if !needed {
		return 0, nil
	}
	relabelled := map[*slim.Object]*slim.Object{}
	err := list(ctx, query, func(obj metav1.Object) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if object := p.unchanged(obj); object != nil {
			relabelled[object] = l.keep(object, obj)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil || len(relabelled) == 0 {
		l.lacking.Add(p)
		return betweenLists, err
	}
	t.fill([]string{p.namespace}, changeWork, func() { // The pass queues the partition again if need be.
		for before, after := range relabelled {
			t.yield(verdictCost)
			if e := p.entries.Get(before.Name()); e != nil && e.object == before {
				t.put(p.kind, after)
			}
		}
	})
	return betweenLists, err
}

// queryFor yields.
func (l *Labels) queryFor(p *partition) (query informers.Query, needed bool) {
	for _, e := range p.entries.All() {
		if l.tracker.yield(2 * lookCost); !e.gone && p.synced() && l.lackedBy(e) {
			query = p.feed().Query()
			query.Namespace, query.Fields, query.KeepRaw = p.namespace, informers.SelectFields(nil), false
			return query, true
		}
	}
	return query, false
}

// check queues e's partition if e lacks a label.
func (l *Labels) check(e *entry) {
	if l.lackedBy(e) {
		l.lacking.Add(e.partition)
	}
}

func (l *Labels) lackedBy(e *entry) bool {
	return !slim.HasLabelsFor(l.tracker.judge.Config, e.object, l.tracker.teams.Rules(e.partition.namespace))
}

// keep gives a slim object those labels of obj that the policies read.
func (l *Labels) keep(object *slim.Object, obj metav1.Object) *slim.Object {
	return slim.KeepLabels(l.tracker.judge.Config, object, obj, l.tracker.teams.Rules(obj.GetNamespace()))
}
