// Package recorder reads from the cluster all that goes into one run's record: whole objects, Events and logs.
package recorder

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// requestsPerSecond bounds what saving asks of the API server, however large the backlog. A one-Pod Job takes three.
const requestsPerSecond = 300

// Options say what a record holds.
type Options struct {
	Logs     bool
	LogBytes int64 // of each log's end
	KeepEnv  bool
}

// Recorder is safe for concurrent use.
type Recorder struct {
	options Options
	client  *informers.Client
	log     *zap.Logger
	limiter *rate.Limiter
	surveys surveys
}

// New returns a Recorder.
func New(options Options, client *informers.Client, log *zap.Logger) *Recorder {
	return &Recorder{options: options, client: client, log: log, limiter: rate.NewLimiter(requestsPerSecond, requestsPerSecond/10)}
}

// Reference names a descendant.
type Reference struct {
	API             informers.Resource
	Namespace, Name string
	UID             types.UID
	Owner           types.UID
}

// Run is one that is to be recorded.
type Run struct {
	Identity archive.Identity
	Object   *unstructured.Unstructured
	// Descendants are those that have finished, each after its owner.
	Descendants []Reference
	PodsWatched bool
	// SettledAt and Order say which survey of the namespace will do, and Awaited whom a new one is to serve: see survey.go.
	SettledAt time.Time
	Order     int64
	Awaited   func() map[types.UID]int64
	// GiveUpOnLogs takes a log that cannot be fetched for one that is gone.
	GiveUpOnLogs bool
}

// Get reads a whole object, and returns nil if that very one is gone.
func (r *Recorder) Get(ctx context.Context, ref Reference) (*unstructured.Unstructured, error) {
	if err := r.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	obj, err := r.client.GetWhole(ctx, ref.API, ref.Namespace, ref.Name)
	if apierr.IsGone(err) || err == nil && obj.GetUID() != ref.UID {
		return nil, nil
	}
	return obj, err
}

// Record puts a run's record together. It holds one object in memory at a time. The caller must discard the draft.
func (r *Recorder) Record(ctx context.Context, run Run, now time.Time) (_ *archive.Draft, err error) {
	found, err := r.surveyFor(ctx, run)
	if err != nil {
		return nil, err
	}
	descendants, err := r.allDescendants(ctx, run, found, now)
	if err != nil {
		return nil, err
	}
	containers, err := containersIn(run.Identity.Resource, run.Object)
	if err != nil {
		return nil, err
	}
	expectedPods := podsCountedBy(run)
	draft := archive.NewDraft(run.Identity, run.Object, r.options.KeepEnv, now)
	defer func() {
		if err != nil {
			draft.Discard()
		}
	}()
	more, err := r.addDescendants(ctx, draft, descendants)
	if err != nil {
		return nil, err
	}
	if err := r.addLogs(ctx, draft, run, append(containers, more...)); err != nil {
		return nil, err
	}
	found.addEvents(draft)
	switch missing := expectedPods - countPods(descendants); {
	case !run.PodsWatched:
		draft.AddGap("ttlgc does not watch Pods, so it has none of them")
	case missing > 0:
		draft.AddGap("%d of its %d Pods were gone already", missing, expectedPods)
	}
	return draft, nil
}

// allDescendants adds the Pods that the watch of finished ones does not show.
func (r *Recorder) allDescendants(ctx context.Context, run Run, found *survey, now time.Time) ([]Reference, error) {
	all, known := slices.Clone(run.Descendants), map[types.UID]bool{}
	add := func(pods ...Reference) {
		for _, pod := range pods {
			if !known[pod.UID] {
				all, known[pod.UID] = append(all, pod), true
			}
		}
	}
	for _, ref := range run.Descendants {
		known[ref.UID] = true
	}
	add(found.unfinishedPods[run.Object.GetUID()]...)
	for _, ref := range run.Descendants {
		add(found.unfinishedPods[ref.UID]...)
	}
	// A watch that lags or has gone silent is noticed within two minutes. Later, a Pod that it does not show is gone.
	if !run.PodsWatched || countPods(all) >= podsCountedBy(run) || now.Sub(run.Identity.FinishedAt) > 2*time.Minute {
		return all, nil
	}
	if err := r.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	query := informers.Query{
		Resource: informers.Pods(), Namespace: run.Identity.Namespace,
		LabelSelector: "batch.kubernetes.io/controller-uid=" + run.Identity.UID,
	}
	_, err := r.client.List(ctx, query, func(pod metav1.Object) {
		if ref := referenceTo(pod); ref.Owner == run.Object.GetUID() {
			add(ref)
		}
	})
	return all, err
}

func referenceTo(pod metav1.Object) Reference {
	ref := Reference{API: informers.Pods(), Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUID()}
	if owners := pod.GetOwnerReferences(); len(owners) == 1 {
		ref.Owner = owners[0].UID
	}
	return ref
}

// podsCountedBy is how many Pods a Job says it had, and 0 for any other kind.
func podsCountedBy(run Run) int {
	if run.Identity.Resource != "jobs.batch" {
		return 0
	}
	succeeded, _, _ := unstructured.NestedInt64(run.Object.Object, "status", "succeeded")
	failed, _, _ := unstructured.NestedInt64(run.Object.Object, "status", "failed")
	return int(succeeded + failed)
}

func countPods(refs []Reference) (count int) {
	for _, ref := range refs {
		if ref.API == informers.Pods() {
			count++
		}
	}
	return count
}

// addDescendants adds their manifests, and returns their containers. One that opts out takes all beneath it along.
func (r *Recorder) addDescendants(ctx context.Context, draft *archive.Draft, descendants []Reference) (all []container, _ error) {
	optedOut, gone := map[types.UID]bool{}, 0
	for _, ref := range descendants {
		resource := ref.API.GroupResource().String()
		if optedOut[ref.Owner] || !verdict.MayArchive(resource) {
			optedOut[ref.UID] = true
			continue
		}
		obj, err := r.Get(ctx, ref)
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading %s %s: %w", ref.API.Kind, ref.Name, err)
		case obj == nil:
			gone++
		case marks.OptsOutOfArchive(obj):
			optedOut[ref.UID] = true
		default:
			containers, err := containersIn(resource, obj)
			if err != nil {
				return nil, err
			}
			all = append(all, containers...)
			draft.AddManifest(resource, obj)
		}
	}
	if gone > 0 {
		draft.AddGap("%d of its descendants went while it was being saved", gone)
	}
	if len(optedOut) > 0 {
		draft.AddGap("%d of its descendants are not to be saved", len(optedOut))
	}
	return all, nil
}

// container is one attempt of a container, with its Pod's namespace, which a cluster-scoped owner lacks.
type container struct {
	archive.Container
	namespace string
}

func containersIn(resource string, obj *unstructured.Unstructured) (all []container, _ error) {
	if resource != informers.Pods().Resource {
		return nil, nil
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pod); err != nil {
		return nil, fmt.Errorf("decoding Pod %s: %w", obj.GetName(), err)
	}
	for _, c := range archive.ContainersOf(&pod) {
		all = append(all, container{c, pod.Namespace})
	}
	return all, nil
}
