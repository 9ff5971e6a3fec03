package saver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/internal/capture"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// requestsPerSecond bounds what saving asks of the API server, however large the backlog. A one-Pod Job takes three.
const requestsPerSecond = 600

// cluster is what a recorder needs of informers.Client.
type cluster interface {
	GetWhole(ctx context.Context, resource informers.Resource, namespace, name string) (*unstructured.Unstructured, error)
	List(ctx context.Context, query informers.Query, each func(metav1.Object)) (resourceVersion string, _ error)
}

// recorder reads the objects and Events of one run's record from the cluster. It is safe for concurrent use.
type recorder struct {
	client cluster
	// unsavedOrders says whom a new scan of a namespace is to serve: see scan.go.
	unsavedOrders func(namespace string) map[types.UID]int64
	log           *zap.Logger
	limiter       *rate.Limiter
	scans         scans
}

func newRecorder(client cluster, unsavedOrders func(string) map[types.UID]int64, log *zap.Logger) *recorder {
	return &recorder{
		client: client, unsavedOrders: unsavedOrders, log: log, limiter: rate.NewLimiter(requestsPerSecond, requestsPerSecond/10),
	}
}

// get reads a whole object, and returns nil if that very one is gone.
func (r *recorder) get(ctx context.Context, ref witness.Reference) (*unstructured.Unstructured, error) {
	if err := r.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	obj, err := r.client.GetWhole(ctx, ref.API, ref.Namespace, ref.Name)
	if informers.IsGone(err) || err == nil && obj.GetUID() != ref.UID {
		return nil, nil
	}
	return obj, err
}

// reading is what a recorder has found of one run.
type reading struct {
	scan *scan
	pods []capture.LivePod
	gone []types.UID // the descendants that went meanwhile
}

// addObjects adds the run's own object, and each descendant that the cluster still has. It holds one in memory at a time.
func (r *recorder) addObjects(ctx context.Context, d *draft.Draft, run finishedRun,
	obj *unstructured.Unstructured) (*reading, error) {
	found, err := r.scanFor(ctx, run)
	if err != nil {
		return nil, err
	}
	descendants, err := r.allDescendants(ctx, run, obj, found)
	if err != nil {
		return nil, err
	}
	read := &reading{scan: found}
	if attempts := d.AddObject(run.Identity.Resource, obj, true); attempts != nil && !run.departed {
		read.pods = append(read.pods, capture.LivePod{Reference: referenceTo(obj), Attempts: attempts})
	}
	if !run.podsWatched {
		d.AddGap("ttlgc does not watch Pods, so it has none of them")
	}
	return read, r.addDescendants(ctx, d, descendants, read)
}

// allDescendants adds the Pods that the tracker does not know.
func (r *recorder) allDescendants(ctx context.Context, run finishedRun, obj *unstructured.Unstructured,
	found *scan) ([]witness.Reference, error) {
	all, known, pods := slices.Clone(run.descendants), map[types.UID]bool{run.UID(): true}, 0
	add := func(refs ...witness.Reference) {
		for _, ref := range refs {
			if !known[ref.UID] {
				all, known[ref.UID] = append(all, ref), true
			}
		}
	}
	for _, ref := range run.descendants {
		known[ref.UID] = true
	}
	add(found.unfinishedPods[run.UID()]...)
	for i := 0; i < len(all); i++ { // It grows meanwhile, since a Pod that runs can own others.
		if add(found.unfinishedPods[all[i].UID]...); all[i].API == informers.Pods() {
			pods++
		}
	}
	// A watch that lags or has gone silent is noticed within two minutes. Later, a Pod that it does not show is gone.
	if !run.podsWatched || pods >= podsCountedBy(run, obj) || time.Since(run.Identity.FinishedAt) > 2*time.Minute {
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
		if ref := referenceTo(pod); slices.Contains(ref.Owners, run.UID()) {
			add(ref)
		}
	})
	return all, err
}

func referenceTo(pod metav1.Object) witness.Reference {
	ref := witness.Reference{
		API: informers.Pods(), Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUID(),
		Finished: !informers.IsUnfinishedPod(pod),
	}
	for _, owner := range pod.GetOwnerReferences() {
		ref.Owners = append(ref.Owners, owner.UID)
	}
	return ref
}

// podsCountedBy is how many Pods a Job says it had, and 0 for any other kind.
func podsCountedBy(run finishedRun, obj *unstructured.Unstructured) int {
	if run.Identity.Resource != kinds.JobResource {
		return 0
	}
	succeeded, _, _ := unstructured.NestedInt64(obj.Object, "status", "succeeded")
	failed, _, _ := unstructured.NestedInt64(obj.Object, "status", "failed")
	return int(succeeded + failed)
}

// addDescendants leaves out one that opts out, with all beneath it.
func (r *recorder) addDescendants(ctx context.Context, d *draft.Draft, descendants []witness.Reference, read *reading) error {
	optedOut := map[types.UID]bool{}
	for _, ref := range descendants {
		resource := ref.API.GroupResource().String()
		if slices.ContainsFunc(ref.Owners, func(owner types.UID) bool { return optedOut[owner] }) || !verdict.MayArchive(resource) {
			optedOut[ref.UID] = true
			unread := &unstructured.Unstructured{}
			unread.SetName(ref.Name)
			unread.SetUID(ref.UID)
			d.LeaveOut(resource, unread)
			continue
		}
		obj, err := r.get(ctx, ref)
		switch {
		case err != nil:
			return fmt.Errorf("reading %s %s: %w", ref.API.Kind, ref.Name, err)
		case obj == nil:
			read.gone = append(read.gone, ref.UID)
		case marks.OptsOutOfArchive(obj):
			optedOut[ref.UID] = true
			d.LeaveOut(resource, obj)
		case resource == kinds.PodResource:
			ref = referenceTo(obj)
			read.pods = append(read.pods, capture.LivePod{Reference: ref, Attempts: d.AddObject(resource, obj, ref.Finished)})
		default:
			d.AddObject(resource, obj, ref.Finished)
		}
	}
	if len(optedOut) > 0 {
		d.AddLoss(len(optedOut), "of its descendants are not to be saved")
	}
	return nil
}

// finish adds the Events, and says which descendants no other source has made up for.
func (read *reading) finish(d *draft.Draft) {
	if gone := slices.DeleteFunc(read.gone, func(uid types.UID) bool { return d.Has(string(uid)) }); len(gone) > 0 {
		d.AddLoss(len(gone), "of its descendants went while it was being saved")
	}
	read.scan.addEvents(d)
}
