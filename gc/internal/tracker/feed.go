package tracker

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/feed"
	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// Feed takes the objects of one kind, in one namespace or all, from an informer to the tracker.
// It is retired when its slim objects would come out differently.
type Feed struct {
	feed.Life
	tracker    *Tracker
	kind       *Kind
	definition *kinds.Kind
	config     *config.Config // for reducing objects; any config with the same fingerprint would do
	log        *zap.Logger
	created    time.Time

	synced        bool
	upSince       time.Time // zero while changes are not being followed
	currentAsOf   time.Time // All changes before this are known to have come.
	problemLogged time.Time
	// unfinished has the unfinishedSince of each top-level run. Most of those have no entry.
	unfinished map[types.UID]int64
}

// Listed is what a Feed keeps of an object until the list is complete.
type Listed struct {
	object          *slim.Object
	unfinishedSince int64
}

var _ informers.Handler[Listed] = (*Feed)(nil)

func newFeed(kind *Kind, definition *kinds.Kind, namespace string) *Feed {
	t := kind.tracker
	paths := append(slim.Paths(t.judge.Config, definition), kinds.StartPaths()...)
	if kind.resource != kinds.JobResource && kind.resource != kinds.PodResource { // Any more of their spec would have all of it decoded.
		paths = append(paths, kinds.NeverEndsPath())
	}
	fields := informers.SelectFields(paths)
	query := informers.Query{Resource: kind.api, Namespace: namespace, Fields: fields}
	query.KeepRaw = t.Runs.witness != nil && t.judge.Archives()
	if kind.resource == kinds.PodResource && !query.KeepRaw {
		query.FieldSelector = informers.FinishedPods
	}
	log := t.log.With(zap.String("resource", kind.resource), zap.String("version", kind.api.Version))
	if namespace != "" {
		log = log.With(zap.String("namespace", namespace))
	}
	return &Feed{
		Life: feed.NewLife(query), tracker: t, kind: kind, definition: definition, config: t.judge.Config, log: log, created: time.Now(),
		unfinished: map[types.UID]int64{},
	}
}

// Slim reduces an object during a list. It reuses the slim object of one that is unchanged, so that a second list costs little memory.
func (f *Feed) Slim(obj metav1.Object) (Listed, bool) {
	obj, raw := informers.Unwrap(obj)
	if f.isUnfinishedPod(obj) {
		f.show(witness.Sighting{Object: f.reduce(obj), Raw: raw, Listed: true})
		return Listed{}, false
	}
	t := f.tracker
	var object *slim.Object
	t.mu.Lock()
	if f.synced && !f.Retired() {
		object = f.kind.partitions[obj.GetNamespace()].unchanged(obj)
	}
	cfg, rules := t.judge.Config, t.teams.Rules(obj.GetNamespace())
	t.mu.Unlock()
	if object == nil {
		object = f.reduce(obj)
	}
	f.show(witness.Sighting{Object: object, Raw: raw, Listed: true})
	since := unfinishedSince(object, obj)
	return Listed{slim.KeepLabels(cfg, object, obj, rules), since}, object.NeedsTracking() || since != 0
}

// isUnfinishedPod is true for what the watch brings only for the witness. The tracker knows no such Pod.
func (f *Feed) isUnfinishedPod(obj metav1.Object) bool {
	return f.kind.resource == kinds.PodResource && f.Query().KeepRaw && informers.IsUnfinishedPod(obj)
}

// show must be called without the lock.
func (f *Feed) show(seen witness.Sighting) {
	if seen.Raw.Data != nil && (f.kind.resource == kinds.PodResource || len(seen.Object.Owners()) > 0) {
		f.tracker.Runs.witness.Saw(seen)
	}
}

// reduce is called without the lock, since expressions take time.
func (f *Feed) reduce(obj metav1.Object) *slim.Object {
	return slim.Reduce(f.config, f.definition, obj)
}

// Replace applies a whole list.
func (f *Feed) Replace(items []Listed) {
	f.replace(items)
	if query := f.Query(); query.KeepRaw && f.kind.resource == kinds.PodResource {
		f.tracker.Runs.witness.ListedPods(query.Namespace)
	}
}

// replace gives up the lock as it goes, and stops if the feed is retired meanwhile. A later list is applied as the events
// that the watch has missed, so it takes no verdict on an object that is unchanged.
func (f *Feed) replace(items []Listed) {
	t := f.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	f.eachEntry(func(e *entry) { e.listed = false })
	unfinished, tracked, changed := map[types.UID]int64{}, 0, []*slim.Object(nil)
	for _, item := range items {
		if t.yield(verdictCost / 2); f.Retired() {
			return
		}
		object := item.object
		if item.unfinishedSince != 0 {
			unfinished[object.UID()] = item.unfinishedSince
		}
		if !object.NeedsTracking() {
			continue
		}
		f.logProblem(object)
		tracked++
		e := f.kind.find(object.Namespace(), object.Name())
		if !f.synced { // Nothing is judged until the list is complete.
			e = t.put(f.kind, object)
		} else if e == nil || e.object != object || e.deleteAccepted() {
			changed = append(changed, object)
		}
		if e != nil {
			e.listed = true
		}
	}
	if f.unfinished = unfinished; f.synced {
		f.dropUnlisted() // What has gone must not count among the newest of a group, against what comes.
		f.applyChanged(changed)
	} else if !f.Retired() {
		f.synced = true
		covered := slices.Collect(maps.Keys(f.kind.partitions))
		covered = slices.DeleteFunc(covered, func(namespace string) bool { return !f.Covers(namespace) })
		t.fill(covered, changeWork|passes.Global, f.dropUnlisted)
	}
	f.log.Info("synced", zap.Int("tracked", tracked))
}

func (f *Feed) dropUnlisted() {
	t := f.tracker
	f.eachEntry(func(e *entry) {
		switch {
		case !e.listed:
			t.drop(e, informers.Raw{})
			t.spent += verdictCost
		case t.filling[e.partition.namespace] > 0:
			t.noticeRestore(e)
		}
	})
}

func (f *Feed) applyChanged(objects []*slim.Object) {
	t := f.tracker
	for _, object := range objects {
		if t.yield(2 * verdictCost); f.Retired() {
			return
		}
		t.update(f.kind, object.Namespace(), object.Name(), object)
		t.noticeRestore(f.kind.find(object.Namespace(), object.Name()))
	}
}

// eachEntry yields, and stops if the feed is retired.
func (f *Feed) eachEntry(visit func(*entry)) {
	for _, p := range f.kind.partitions {
		if !f.Covers(p.namespace) {
			continue
		}
		for _, e := range p.entries.All() {
			if f.tracker.yield(lookCost); f.Retired() {
				return
			}
			if !e.gone {
				visit(e)
			}
		}
	}
}

// Update applies a new or changed object.
func (f *Feed) Update(obj metav1.Object) {
	obj, raw := informers.Unwrap(obj)
	object := f.reduce(obj)
	if !f.isUnfinishedPod(obj) {
		f.update(obj, object)
	}
	f.show(witness.Sighting{Object: object, Raw: raw})
}

func (f *Feed) update(obj metav1.Object, object *slim.Object) {
	t := f.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.Retired() {
		return
	}
	f.logProblem(object)
	f.noteUnfinished(object.UID(), unfinishedSince(object, obj))
	if object.Terminating() {
		f.noteDeletion(obj)
	}
	if t.recreations.cameBackAgain(object, obj.GetCreationTimestamp().Time) {
		f.kind.metrics.Recreated()
		t.options.Events.Raise(f.kind.reference(object), recreatedWarning(object), &events.Raised{}, t.dryRun())
	}
	t.update(f.kind, obj.GetNamespace(), obj.GetName(), t.Labels.keep(object, obj))
}

// Delete forgets an object.
func (f *Feed) Delete(obj metav1.Object) {
	obj, raw := informers.Unwrap(obj)
	var last *slim.Object
	if raw.Data != nil {
		last = f.reduce(obj)
		f.show(witness.Sighting{Object: last, Raw: raw, Gone: true})
	}
	t := f.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.Retired() {
		return
	}
	delete(f.unfinished, obj.GetUID())
	if !f.isUnfinishedPod(obj) {
		f.noteDeletion(obj)
	}
	e := f.kind.find(obj.GetNamespace(), obj.GetName())
	if e != nil && last != nil && last.UID() == e.object.UID() && last.Outcome() != "" && e.object.Outcome() == "" {
		t.update(f.kind, obj.GetNamespace(), obj.GetName(), t.Labels.keep(last, obj)) // One write has both finished and freed it.
	}
	if e != nil {
		t.drop(e, raw)
	}
}

func (f *Feed) logProblem(object *slim.Object) {
	if object.Problem() != "" && time.Since(f.problemLogged) > time.Minute { // One bad expression can fail on every object.
		f.problemLogged = time.Now()
		f.tracker.log.Warn("an expression failed, so the object is kept", ObjectFields(object, zap.String("error", object.Problem()))...)
	}
}

// Health takes nil while changes are being followed, and otherwise the cause.
func (f *Feed) Health(err error) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	if f.Retired() {
		return
	}
	wasFailing := f.Failing()
	f.Failure.Log(f.log, "cannot watch a resource", err)
	if f.upSince = (time.Time{}); err == nil {
		f.upSince = time.Now()
	}
	if f.tracker.coverage.update(); wasFailing && err == nil {
		f.log.Info("watching again")
		f.endBackOffs()
	}
}

// endBackOffs is for the end of an outage, which probably failed deletes as well as the watch.
func (f *Feed) endBackOffs() {
	f.eachEntry(func(e *entry) {
		if e.endWriteBackOff() {
			f.tracker.delay.ScheduleInBulk(e, f.tracker.clock.Now())
		}
	})
}

// up is false for a nil feed.
func (f *Feed) up() bool { return f != nil && !f.upSince.IsZero() }

// caughtUp reports whether the watch has been open long enough to have delivered what it missed.
func (f *Feed) caughtUp() bool { return f.up() && time.Since(f.upSince) > time.Second }
