package saver

import (
	"context"
	"fmt"
	"io"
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
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// requestsPerSecond bounds what saving asks of the API server, however large the backlog. A one-Pod Job takes three.
const requestsPerSecond = 300

// cluster is what a recorder needs of informers.Client.
type cluster interface {
	GetWhole(ctx context.Context, resource informers.Resource, namespace, name string) (*unstructured.Unstructured, error)
	List(ctx context.Context, query informers.Query, each func(metav1.Object)) (resourceVersion string, _ error)
	Log(ctx context.Context, namespace, pod, container string, previous bool) (io.ReadCloser, error)
}

// recorder reads from the cluster all that goes into one run's record: whole objects, Events and logs. It is safe for concurrent use.
type recorder struct {
	options Options
	client  cluster
	log     *zap.Logger
	limiter *rate.Limiter
	scans   scans
}

func newRecorder(options Options, client cluster, log *zap.Logger) *recorder {
	return &recorder{options: options, client: client, log: log, limiter: rate.NewLimiter(requestsPerSecond, requestsPerSecond/10)}
}

// reference names a run, or one of its descendants.
type reference struct {
	api             informers.Resource
	namespace, name string
	uid             types.UID
	owner           types.UID
}

// finishedRun is one that is to be recorded.
type finishedRun struct {
	identity archive.Identity
	object   *unstructured.Unstructured
	// descendants are those that have finished, each after its owner.
	descendants []reference
	podsWatched bool
	// settledAt and order say which scan of the namespace will do, and unsavedOrders whom a new one is to serve: see scan.go.
	settledAt     time.Time
	order         int64
	unsavedOrders func() map[types.UID]int64
	// giveUpOnLogs takes a log that cannot be fetched for one that is gone.
	giveUpOnLogs bool
}

// get reads a whole object, and returns nil if that very one is gone.
func (r *recorder) get(ctx context.Context, ref reference) (*unstructured.Unstructured, error) {
	if err := r.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	obj, err := r.client.GetWhole(ctx, ref.api, ref.namespace, ref.name)
	if informers.IsGone(err) || err == nil && obj.GetUID() != ref.uid {
		return nil, nil
	}
	return obj, err
}

// record puts a run's record together. It holds one object in memory at a time. The caller must discard the draft.
func (r *recorder) record(ctx context.Context, run finishedRun, now time.Time) (_ *archive.Draft, err error) {
	found, err := r.scanFor(ctx, run)
	if err != nil {
		return nil, err
	}
	descendants, err := r.allDescendants(ctx, run, found, now)
	if err != nil {
		return nil, err
	}
	containers, err := containersIn(run.identity.Resource, run.object)
	if err != nil {
		return nil, err
	}
	expectedPods := podsCountedBy(run)
	draft := archive.NewDraft(run.identity, run.object, r.options.KeepEnv, now)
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
	case !run.podsWatched:
		draft.AddGap("ttlgc does not watch Pods, so it has none of them")
	case missing > 0:
		draft.AddGap("%d of its %d Pods were gone already", missing, expectedPods)
	}
	return draft, nil
}

// allDescendants adds the Pods that the watch of finished ones does not show.
func (r *recorder) allDescendants(ctx context.Context, run finishedRun, found *scan, now time.Time) ([]reference, error) {
	all, known := slices.Clone(run.descendants), map[types.UID]bool{}
	add := func(pods ...reference) {
		for _, pod := range pods {
			if !known[pod.uid] {
				all, known[pod.uid] = append(all, pod), true
			}
		}
	}
	for _, ref := range run.descendants {
		known[ref.uid] = true
	}
	add(found.unfinishedPods[run.object.GetUID()]...)
	for _, ref := range run.descendants {
		add(found.unfinishedPods[ref.uid]...)
	}
	// A watch that lags or has gone silent is noticed within two minutes. Later, a Pod that it does not show is gone.
	if !run.podsWatched || countPods(all) >= podsCountedBy(run) || now.Sub(run.identity.FinishedAt) > 2*time.Minute {
		return all, nil
	}
	if err := r.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	query := informers.Query{
		Resource: informers.Pods(), Namespace: run.identity.Namespace,
		LabelSelector: "batch.kubernetes.io/controller-uid=" + run.identity.UID,
	}
	_, err := r.client.List(ctx, query, func(pod metav1.Object) {
		if ref := referenceTo(pod); ref.owner == run.object.GetUID() {
			add(ref)
		}
	})
	return all, err
}

func referenceTo(pod metav1.Object) reference {
	ref := reference{api: informers.Pods(), namespace: pod.GetNamespace(), name: pod.GetName(), uid: pod.GetUID()}
	if owners := pod.GetOwnerReferences(); len(owners) == 1 {
		ref.owner = owners[0].UID
	}
	return ref
}

// podsCountedBy is how many Pods a Job says it had, and 0 for any other kind.
func podsCountedBy(run finishedRun) int {
	if run.identity.Resource != kinds.JobResource {
		return 0
	}
	succeeded, _, _ := unstructured.NestedInt64(run.object.Object, "status", "succeeded")
	failed, _, _ := unstructured.NestedInt64(run.object.Object, "status", "failed")
	return int(succeeded + failed)
}

func countPods(refs []reference) (count int) {
	for _, ref := range refs {
		if ref.api == informers.Pods() {
			count++
		}
	}
	return count
}

// addDescendants adds their manifests, and returns their containers. One that opts out takes all beneath it along.
func (r *recorder) addDescendants(ctx context.Context, draft *archive.Draft, descendants []reference) (all []container, _ error) {
	optedOut, gone := map[types.UID]bool{}, 0
	for _, ref := range descendants {
		resource := ref.api.GroupResource().String()
		if optedOut[ref.owner] || !verdict.MayArchive(resource) {
			optedOut[ref.uid] = true
			continue
		}
		obj, err := r.get(ctx, ref)
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading %s %s: %w", ref.api.Kind, ref.name, err)
		case obj == nil:
			gone++
		case marks.OptsOutOfArchive(obj):
			optedOut[ref.uid] = true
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
