// Package draft puts a record together from the cluster, from parts and from an earlier revision, masks it, and makes a ZIP of it.
package draft

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/ttlgc/ttlgc/gc/archive/internal/census"
	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

// Contents says what records hold.
type Contents struct {
	Logs     bool
	LogBytes int64 // It is kept of each log's end.
	Mask     mask.Options
}

// Draft is a record, or a part of one, that is being put together. The same thing may come to it from several sources: the cluster,
// parts, and an earlier revision. It keeps the best of each. Nothing is masked until all are in, since any manifest can show
// that a value is secret. A Draft is not safe for concurrent use, and Discard must follow.
type Draft struct {
	record   record.Record // Its objects and containers are filled in when it is written.
	contents Contents
	masker   *mask.Masker
	raw      scratch.Buffer // It has the manifests and logs as they came.
	err      error          // It keeps the first failure.

	objects  []*draftObject
	byUID    map[string]*draftObject
	optedOut map[string]bool
	census   census.Census
	attempts attempts
	events   map[eventKey]record.Event // It is nil unless Events could be listed.
	// losses outlast a revision, and lostBefore counts the Pods that the earlier ones have reported as lost.
	losses     map[string]int
	lostBefore int
	// improved says that the draft has something that the revision before it lacks.
	improved bool
}

const (
	podResource = "pods"
	jobResource = "jobs.batch"
)

// span is where something lies in a draft's raw bytes.
type span struct{ from, to int64 }

type draftObject struct {
	record.Object
	version  string
	created  time.Time
	owners   []metav1.OwnerReference
	manifest span
	decoded  map[string]any // It is a copy that takes the place of the span, or nil.
	stored   bool           // The revision before has as much of it.
}

// New starts a record. The run's own object must be the first that is added, unless the draft is for a part.
func New(id record.Identity, contents Contents, now time.Time) *Draft {
	id.FinishedAt = id.FinishedAt.UTC()
	return &Draft{
		record:   record.Record{FormatVersion: record.FormatVersion, Identity: id, SavedAt: now.UTC().Truncate(time.Second)},
		contents: contents, masker: mask.New(contents.Mask), byUID: map[string]*draftObject{}, optedOut: map[string]bool{},
		attempts: newAttempts(contents.LogBytes), losses: map[string]int{},
	}
}

// Discard frees the draft's temporary file.
func (d *Draft) Discard() { d.raw.Close() }

// Masker knows the secrets of the objects that were added, and can be taught others.
func (d *Draft) Masker() *mask.Masker { return d.masker }

// AddObject adds a manifest. If that is a Pod's, it also adds the attempts that its status tells of, and returns them.
func (d *Draft) AddObject(resource string, obj *unstructured.Unstructured, finished bool) []record.Container {
	d.addManifest(record.Object{
		Resource: resource, Kind: obj.GetKind(), Name: obj.GetName(), UID: string(obj.GetUID()), Unfinished: !finished,
	}, obj)
	if resource != podResource {
		return nil
	}
	containers := attemptsIn(obj)
	for _, c := range containers {
		d.AddAttempt(c, nil)
	}
	return containers
}

// attemptsIn finds none in a manifest that is not a Pod's, which no API server would have taken.
func attemptsIn(manifest *unstructured.Unstructured) []record.Container {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &pod) != nil {
		return nil
	}
	return record.ContainersOf(&pod)
}

// addManifest keeps the newest of an object's manifests.
func (d *Draft) addManifest(about record.Object, obj *unstructured.Unstructured) {
	d.masker.Learn(obj.Object)
	known := d.byUID[about.UID]
	if d.optedOut[about.UID] || known != nil && !known.isOlderThan(about, obj) {
		return
	}
	if known == nil {
		known = &draftObject{}
		d.objects, d.byUID[about.UID] = append(d.objects, known), known
	}
	*known = draftObject{
		Object: about, stored: known.stored && known.Unfinished == about.Unfinished,
		version: obj.GetResourceVersion(), created: obj.GetCreationTimestamp().Time, owners: obj.GetOwnerReferences(),
	}
	manifest := withoutManagedFields(obj.Object)
	// Most records are of one Job and one Pod. These are small, and are spared the way through JSON and back.
	if len(d.objects) <= 2 && (about.Resource == podResource || about.Resource == jobResource) {
		known.decoded = runtime.DeepCopyJSON(manifest)
		return
	}
	from := d.raw.Size()
	d.fail(json.NewEncoder(&d.raw).Encode(manifest))
	known.manifest = span{from, d.raw.Size()}
}

// withoutManagedFields leaves out what no record keeps, which can be half of a manifest. The result shares the rest with the original.
func withoutManagedFields(manifest map[string]any) map[string]any {
	manifest = maps.Clone(manifest)
	if metadata, isMap := manifest["metadata"].(map[string]any); isMap {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		manifest["metadata"] = metadata
	}
	return manifest
}

func (o *draftObject) isOlderThan(about record.Object, obj *unstructured.Unstructured) bool {
	if order, err := resourceversion.CompareResourceVersion(o.version, obj.GetResourceVersion()); err == nil {
		return order < 0
	}
	return o.Unfinished && !about.Unfinished
}

// Has reports whether the draft has an object's manifest.
func (d *Draft) Has(uid string) bool { return d.byUID[uid] != nil }

// UIDs gives those of the objects that it has.
func (d *Draft) UIDs() (uids []string) {
	for _, obj := range d.objects {
		uids = append(uids, obj.UID)
	}
	return uids
}

// LeaveOut keeps a descendant that opts out from the record, and all beneath it, from whatever source they come.
func (d *Draft) LeaveOut(resource string, obj *unstructured.Unstructured) {
	d.optedOut[string(obj.GetUID())] = true
	d.masker.Learn(obj.Object)
	d.census.AddOptedOut(resource, obj)
}

// dropOptedOut waits until all is in, since a part can bring an object before the owner that links it to one that opts out.
func (d *Draft) dropOptedOut() {
	ownerOptsOut := func(owner metav1.OwnerReference) bool { return d.optedOut[string(owner.UID)] }
	for known := 0; known < len(d.optedOut); {
		known = len(d.optedOut)
		for _, obj := range d.objects {
			if obj.UID != d.record.UID && slices.ContainsFunc(obj.owners, ownerOptsOut) {
				d.optedOut[obj.UID] = true
			}
		}
	}
	d.objects = slices.DeleteFunc(d.objects, func(obj *draftObject) bool { return d.optedOut[obj.UID] })
	d.attempts.all = slices.DeleteFunc(d.attempts.all, func(a *attempt) bool { return d.optedOut[a.status.PodUID] })
	maps.DeleteFunc(d.events, func(key eventKey, _ record.Event) bool { return d.optedOut[key.uid] })
}

// AddGap says what the record lacks for a reason that the next revision will find again, if it still holds.
func (d *Draft) AddGap(format string, args ...any) {
	d.record.Gaps = append(d.record.Gaps, fmt.Sprintf(format, args...))
}

// AddLoss is AddGap for what no later revision could know of, and so has them all repeat it.
// The gap is the words, after the count if that is not 0. Of several counts for the same words, the largest stays.
func (d *Draft) AddLoss(count int, words string) { d.losses[words] = max(d.losses[words], count) }

func (d *Draft) fail(err error) { d.err = cmp.Or(d.err, err) }

func (d *Draft) read(where span) *io.SectionReader { return d.raw.Section(where.from, where.to) }
