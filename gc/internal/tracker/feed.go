package tracker

import (
	"context"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Feed takes the objects of one kind, in one namespace or all, from an informer to the tracker.
// It is retired when its records would come out differently.
type Feed struct {
	tracker    *Tracker
	kind       *Kind
	definition *kinds.Kind
	config     *config.Config // for Slim alone; any config with the same fingerprint would do
	query      informers.Query
	log        *zap.Logger
	created    time.Time
	lifetime   context.Context
	retire     context.CancelFunc

	synced        bool
	upSince       time.Time // zero while changes are not being followed
	currentAsOf   time.Time // all changes before this are known to have come
	failure       apierr.Lasting
	problemLogged time.Time
}

var _ informers.Handler[*slim.Object] = (*Feed)(nil)

func newFeed(kind *Kind, definition *kinds.Kind, namespace string) *Feed {
	t := kind.tracker
	f := &Feed{
		tracker:    t,
		kind:       kind,
		definition: definition,
		config:     t.config.Config,
		created:    time.Now(),
		query: informers.Query{
			Resource:  kind.api,
			Namespace: namespace,
			Fields:    informers.SelectFields(slim.Paths(t.config.Config, definition)),
		},
		log: t.log.With(zap.String("resource", kind.resource), zap.String("version", kind.api.Version)),
	}
	if kind.resource == podResource {
		f.query.FieldSelector = informers.FinishedPods
	}
	if namespace != "" {
		f.log = f.log.With(zap.String("namespace", namespace))
	}
	f.lifetime, f.retire = context.WithCancel(context.Background())
	return f
}

// Query is what the feed is to be given.
func (f *Feed) Query() informers.Query { return f.query }

// Lifetime ends when the feed is retired. Its last callbacks are then ignored.
func (f *Feed) Lifetime() context.Context { return f.lifetime }

func (f *Feed) retired() bool { return f.lifetime.Err() != nil }

func (f *Feed) covers(p *partition) bool {
	return f.query.Namespace == "" || f.query.Namespace == p.namespace
}

// Slim reuses the record of an unchanged object, so that a re-list costs little memory.
func (f *Feed) Slim(obj metav1.Object) (*slim.Object, bool) {
	record, settings, cfg := f.lookUp(obj)
	if record == nil {
		record = slim.Reduce(f.config, f.definition, obj)
	}
	return slim.KeepLabels(cfg.Config, record, obj, settings), record.NeedsTracking()
}

// lookUp returns the object's record if it is unchanged, and what says which of its labels are to be kept.
func (f *Feed) lookUp(obj metav1.Object) (unchanged *slim.Object, _ team.Rules, _ *verdict.Judge) {
	t := f.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	e := f.kind.find(obj.GetNamespace(), obj.GetName())
	if e != nil && f.synced && !f.retired() && e.record.UID == obj.GetUID() && e.record.ResourceVersion == obj.GetResourceVersion() {
		unchanged = e.record
	}
	return unchanged, t.settings[obj.GetNamespace()], t.config
}

// Replace applies a whole list.
func (f *Feed) Replace(records []*slim.Object) {
	t := f.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.retired() {
		return
	}
	for _, record := range records {
		f.logProblem(record)
		t.put(f.kind, record).listed = true
	}
	f.synced = true
	for _, p := range f.kind.partitions {
		if !f.covers(p) {
			continue
		}
		for _, e := range p.entries {
			switch {
			case !e.listed:
				t.remove(e)
			case e.deleteAccepted() && t.verdict(e).State != verdict.Terminating: // an etcd restore has brought it back
				t.endRemoval(e, false)
			}
			e.listed = false
		}
		t.refresh(p)
	}
	f.log.Info("synced", zap.Int("tracked", len(records)))
}

// Update applies a new or changed object.
func (f *Feed) Update(obj metav1.Object) {
	record := slim.Reduce(f.config, f.definition, obj) // before the lock, since expressions take time
	t := f.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.retired() {
		return
	}
	f.logProblem(record)
	if record.Terminating() {
		f.noteEcho(obj)
	}
	if t.recreations.cameBackAgain(f.kind.resource, obj) {
		f.kind.metrics.Recreated()
		t.options.Events.Raise(f.kind.reference(record), recreatedWarning(record), &events.Raised{}, t.dryRun())
	}
	t.update(f.kind, obj.GetNamespace(), obj.GetName(), ifItMatters(t.keepLabels(record, obj)))
}

func ifItMatters(record *slim.Object) *slim.Object {
	if record == nil || !record.NeedsTracking() {
		return nil
	}
	return record
}

// Delete forgets an object.
func (f *Feed) Delete(obj metav1.Object) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	if !f.retired() {
		f.noteEcho(obj)
		f.tracker.update(f.kind, obj.GetNamespace(), obj.GetName(), nil)
	}
}

func (f *Feed) logProblem(record *slim.Object) {
	if record.Problem() != "" && time.Since(f.problemLogged) > time.Minute { // one bad expression can fail on every object
		f.problemLogged = time.Now()
		f.tracker.log.Warn("an expression failed, so the object is kept", ObjectFields(record, zap.String("error", record.Problem()))...)
	}
}

// Health takes nil while changes are being followed, and otherwise the cause.
func (f *Feed) Health(err error) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	if f.retired() {
		return
	}
	defer f.tracker.followingChanged()
	wasFailing := f.failure.Failing()
	f.failure.Log(f.log, "cannot watch a resource", err)
	if err != nil {
		f.upSince = time.Time{}
		return
	}
	f.upSince = time.Now()
	if wasFailing {
		f.log.Info("watching again")
		f.endBackOffs()
	}
}

// endBackOffs is for the end of an outage, which probably failed deletes as well as the watch.
func (f *Feed) endBackOffs() {
	for _, p := range f.kind.partitions {
		for _, e := range p.entries {
			if f.covers(p) && e.backingOff() {
				e.endBackOff()
				f.tracker.review(e)
			}
		}
	}
}

// up is false for a nil feed.
func (f *Feed) up() bool { return f != nil && !f.upSince.IsZero() }

// caughtUp reports whether the watch has been open long enough to have delivered what it missed.
func (f *Feed) caughtUp() bool { return f.up() && time.Since(f.upSince) > time.Second }
