package tracker

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// A record keeps only the labels that its namespace's policies read. When a policy comes to read
// another, that kind is listed again in that namespace alone, while its watch and all others go on.

// Lister passes each object of a query to each, as informers.Client.List does.
type Lister func(ctx context.Context, query informers.Query, each func(metav1.Object)) error

// Relabel lists each partition whose records lack a label, until ctx ends. Several may run at once.
func (t *Tracker) Relabel(ctx context.Context, list Lister) {
	// A record that is newer than the list waits for its watch event, and a team may edit without end.
	const betweenLists = time.Second
	defer context.AfterFunc(ctx, t.unlabelled.ShutDown)()
	for p, shutDown := t.unlabelled.Get(); !shutDown; p, shutDown = t.unlabelled.Get() {
		pause := time.Duration(0)
		var err error
		if query, needed := t.relabelQuery(p); needed {
			relabelled := map[*slim.Object]*slim.Object{}
			err = list(ctx, query, func(obj metav1.Object) { t.relabelOne(p, obj, relabelled) })
			t.applyLabels(p, relabelled, err)
			pause = betweenLists
		}
		t.unlabelled.Finish(p, err != nil, pause)
	}
}

func (t *Tracker) lacksLabels(e *entry) bool {
	return !slim.HasLabelsFor(t.config.Config, e.record, t.settings[e.partition.namespace])
}

func (t *Tracker) relabelQuery(p *partition) (query informers.Query, needed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range p.entries {
		if p.synced() && t.lacksLabels(e) {
			query = p.feed().query
			query.Namespace, query.Fields = p.namespace, informers.SelectFields(nil)
			return query, true
		}
	}
	return query, false
}

func (t *Tracker) relabelOne(p *partition, obj metav1.Object, relabelled map[*slim.Object]*slim.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := p.entries[obj.GetName()]; e != nil && e.record.UID == obj.GetUID() && e.record.ResourceVersion == obj.GetResourceVersion() {
		relabelled[e.record] = t.keepLabels(e.record, obj)
	}
}

func (t *Tracker) keepLabels(record *slim.Object, obj metav1.Object) *slim.Object {
	return slim.KeepLabels(t.config.Config, record, obj, t.settings[obj.GetNamespace()])
}

// applyLabels takes a whole list or nothing, so that no verdict rests on a group that is half built.
func (t *Tracker) applyLabels(p *partition, relabelled map[*slim.Object]*slim.Object, listErr error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for before, after := range relabelled {
		if e := p.entries[before.Name]; listErr == nil && e != nil && e.record == before {
			t.put(p.kind, after)
		}
	}
	t.refresh(p) // which queues it again if need be
}
