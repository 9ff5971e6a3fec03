package logs

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// liveAttempts gives the containers of the Pods beneath the members of a run that are named. The error is the first that has hidden any.
func (o *logsOptions) liveAttempts(ctx context.Context, search *records.Search, line lineage, named archive.Named) ([]liveAttempt, error) {
	if search.NamesOne() && named.Matches(line[0].resource(), line[0].name) {
		line = line[:1]
	}
	var logs []liveAttempt
	names, failure := o.podsOf(ctx, search.Judge, line, named)
	for _, name := range names {
		var pod corev1.Pod
		whole, err := o.conn.Client.GetWhole(ctx, informers.Pods(), name.Namespace, name.Name)
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &pod)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			failure = cmp.Or(failure, err)
		}
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		for _, container := range record.ContainersOf(&pod) {
			restarts := container.Sidecar || pod.Spec.RestartPolicy != corev1.RestartPolicyNever
			logs = append(logs, liveAttempt{container, pod.Namespace, restarts && !finished})
		}
	}
	return logs, failure
}

// member is an object of a live run.
type member struct {
	types.NamespacedName
	resource string
	uid      types.UID
	created  time.Time
}

// family has the children of each object.
type family map[types.UID][]member

// beneath gives some members and all their descendants, each once.
func (f family) beneath(roots []member) (tree []member) {
	seen := map[types.UID]bool{} // An object can have several owners, and references can form a cycle.
	for i := 0; i < len(roots); i++ {
		if one := roots[i]; !seen[one.uid] {
			seen[one.uid], tree, roots = true, append(tree, one), append(roots, f[one.uid]...)
		}
	}
	return tree
}

// familyOf lists the kinds that a run may own. It is no failure that the user may not list some, unless no Pod is found.
func (o *logsOptions) familyOf(ctx context.Context, judge *verdict.Judge, run *liveObject) (_ family, refused []string, failure error) {
	children := family{}
	for _, t := range o.conn.EveryKind(judge.WatchingAll(), run.namespace) {
		if run.kind.API == informers.Pods() || run.resource() == kinds.JobResource && t.API != informers.Pods() {
			continue
		}
		query := informers.Query{Resource: t.API, Namespace: t.Namespace, Fields: informers.SelectFields(nil)}
		_, err := o.conn.Client.List(ctx, query, func(obj metav1.Object) {
			name := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
			for _, owner := range obj.GetOwnerReferences() {
				child := member{name, t.Definition.Resource, obj.GetUID(), obj.GetCreationTimestamp().Time}
				children[owner.UID] = append(children[owner.UID], child)
			}
		})
		if apierrors.IsForbidden(err) && t.API != informers.Pods() {
			refused = append(refused, t.Definition.Resource)
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	return children, refused, failure
}

// podsOf follows owner references, and returns the Pods by age.
func (o *logsOptions) podsOf(ctx context.Context, judge *verdict.Judge, line lineage,
	named archive.Named) (names []types.NamespacedName, _ error) {
	children, refused, failure := o.familyOf(ctx, judge, line.run())
	var known []member
	for _, obj := range line {
		known = append(known, member{types.NamespacedName{Namespace: obj.namespace, Name: obj.name}, obj.resource(), obj.uid, obj.created})
	}
	tree := children.beneath(slices.DeleteFunc(children.beneath(known), func(one member) bool {
		return !named.Matches(one.resource, one.Name)
	}))
	slices.SortStableFunc(tree, func(a, b member) int { return a.created.Compare(b.created) })
	for _, one := range tree {
		wanted := one.Name == o.choice.Pod || strings.HasPrefix(string(one.uid), o.choice.Pod)
		if one.resource == informers.Pods().Resource && wanted {
			names = append(names, one.NamespacedName)
		}
	}
	if len(names) == 0 && len(refused) > 0 && failure == nil {
		failure = fmt.Errorf("you may not list %s, through which it may own some", strings.Join(refused, ", "))
	}
	return names, failure
}

// spareLines are asked of the kubelet beyond --tail, since it counts each 16 KiB of a long line as one.
const spareLines = 256

// openLive returns no stream and no error for a log that is empty.
func (o *logsOptions) openLive(ctx context.Context, l liveAttempt) (io.ReadCloser, error) {
	if l.Log.State == record.Unavailable {
		return nil, errors.New(l.Log.Why)
	}
	options := corev1.PodLogOptions{Container: l.Name, Previous: l.Previous}
	if o.tail >= 0 {
		options.TailLines = new(int64(min(o.tail, math.MaxInt32)) + spareLines)
	}
	log, err := o.conn.Client.OpenLog(ctx, l.namespace, l.Pod, options)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(log, record.LongestKubeletError)
	switch start, err := buffered.Peek(record.LongestKubeletError); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, errors.Join(err, log.Close())
	case record.IsKubeletError(start):
		return nil, errors.Join(errors.New("the kubelet said: "+string(bytes.TrimSpace(start))), log.Close())
	case len(start) == 0:
		return nil, log.Close()
	}
	return struct {
		io.Reader
		io.Closer
	}{buffered, log}, nil
}
