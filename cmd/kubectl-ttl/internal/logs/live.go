package logs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// liveObject is a run that is still in the cluster.
type liveObject struct {
	uid        string
	finished   bool
	finishedAt time.Time
}

// liveRun returns nil if the run is gone or cannot be read, and otherwise also the containers of its Pods.
func (o *logsOptions) liveRun(ctx context.Context, judge *verdict.Judge, namespace string,
	filter archive.Filter) (*liveObject, []liveAttempt) {
	if o.archive.ClusterGone != nil || o.archive.NamespaceUID != "" || len(judge.KnownKinds().Of(filter.Resource)) == 0 {
		return nil, nil
	}
	kind, err := o.conn.ServedKind(judge.KnownKinds(), filter.Resource)
	if err != nil {
		return nil, nil
	}
	obj, _, err := o.conn.Client.Get(ctx, kind.API, namespace, filter.Name)
	if err != nil || !strings.HasPrefix(string(obj.GetUID()), filter.UID) {
		return nil, nil
	}
	status, _ := kind.Definition.Evaluate(kinds.NewObject(obj))
	var logs []liveAttempt
	for _, name := range o.podsOf(ctx, judge, kind, obj) {
		var pod corev1.Pod
		whole, err := o.conn.Client.GetWhole(ctx, informers.Pods(), name.Namespace, name.Name)
		if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &pod) != nil {
			continue // The record may have it.
		}
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		for _, container := range archive.ContainersOf(&pod) {
			restarts := container.Sidecar || pod.Spec.RestartPolicy != corev1.RestartPolicyNever
			logs = append(logs, liveAttempt{container, pod.Namespace, restarts && !finished})
		}
	}
	return &liveObject{string(obj.GetUID()), status.Outcome != "", status.FinishedAt}, logs
}

// podsOf follows owner references through the kinds that the user may list, and returns the Pods by age.
func (o *logsOptions) podsOf(ctx context.Context, judge *verdict.Judge, kind cluster.ServedKind,
	top metav1.Object) (names []types.NamespacedName) {
	type member struct {
		types.NamespacedName
		uid     types.UID
		created time.Time
		isPod   bool
	}
	memberOf := func(obj metav1.Object, api informers.Resource) member {
		name := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
		return member{name, obj.GetUID(), obj.GetCreationTimestamp().Time, api == informers.Pods()}
	}
	childrenOf := map[types.UID][]member{}
	for _, t := range o.conn.EveryKind(judge.WatchingAll(), top.GetNamespace()) {
		if ownsOnlyPods := kind.Definition.Resource == kinds.JobResource || kind.API == informers.Pods(); ownsOnlyPods &&
			t.API != informers.Pods() {
			continue
		}
		query := informers.Query{Resource: t.API, Namespace: t.Namespace, Fields: informers.SelectFields(nil)}
		_, _ = o.conn.Client.List(ctx, query, func(obj metav1.Object) {
			for _, owner := range obj.GetOwnerReferences() {
				childrenOf[owner.UID] = append(childrenOf[owner.UID], memberOf(obj, t.API))
			}
		})
	}
	tree := []member{memberOf(top, kind.API)}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, childrenOf[tree[i].uid]...)
		delete(childrenOf, tree[i].uid) // References can form a cycle.
	}
	slices.SortStableFunc(tree, func(a, b member) int { return a.created.Compare(b.created) })
	for _, one := range tree {
		wanted := one.Name == o.choice.Pod || strings.HasPrefix(string(one.uid), o.choice.Pod)
		if one.isPod && wanted && !slices.Contains(names, one.NamespacedName) {
			names = append(names, one.NamespacedName)
		}
	}
	return names
}

// openLive returns no stream and no error for a log that is empty.
func (o *logsOptions) openLive(ctx context.Context, l liveAttempt) (io.ReadCloser, error) {
	if l.Log.State == archive.Unavailable {
		return nil, errors.New(l.Log.Why)
	}
	log, err := o.conn.Client.OpenLog(ctx, l.namespace, l.Pod, corev1.PodLogOptions{Container: l.Name, Previous: l.Previous})
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(log, archive.LongestKubeletError)
	switch start, err := buffered.Peek(archive.LongestKubeletError); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, errors.Join(err, log.Close())
	case archive.IsKubeletError(start):
		return nil, errors.Join(errors.New("the kubelet said: "+string(bytes.TrimSpace(start))), log.Close())
	case len(start) == 0:
		return nil, log.Close()
	}
	return struct {
		io.Reader
		io.Closer
	}{buffered, log}, nil
}
