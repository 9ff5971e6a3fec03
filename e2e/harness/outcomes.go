package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// Gone waits until each object is.
func (e *Env) Gone(objects ...*cluster.Object) {
	e.T.Helper()
	for _, obj := range objects {
		e.Eventually(fmt.Sprintf("%s %s is gone", obj.GetKind(), obj.GetName()), func() bool { return !e.Cluster.Exists(e.Ctx, obj) })
	}
}

// Terminating waits until each object is.
func (e *Env) Terminating(objects ...*cluster.Object) {
	e.T.Helper()
	for _, obj := range objects {
		e.Eventually(obj.GetName()+" is terminating", func() bool { return e.Get(obj).GetDeletionTimestamp() != nil })
	}
}

// Untouched reports each object that is gone or terminating.
func (e *Env) Untouched(objects ...*cluster.Object) {
	e.T.Helper()
	for _, obj := range objects {
		found, err := e.Cluster.For(obj).Get(e.Ctx, obj.GetName(), metav1.GetOptions{})
		if err != nil || found.GetUID() != obj.GetUID() || found.GetDeletionTimestamp() != nil {
			e.T.Errorf("%s %s was deleted (%v)", obj.GetKind(), obj.GetName(), err)
		}
	}
}

// Spared is Untouched, once the daemon has had its chance to delete the objects: it first sends a Canary of each one's kind.
func (e *Env) Spared(objects ...*cluster.Object) {
	e.T.Helper()
	var kindIDs []string
	for _, obj := range objects {
		kindIDs = append(kindIDs, workload.KindOfObject(obj).ID)
	}
	e.Canary(slices.Compact(slices.Sorted(slices.Values(kindIDs)))...)
	e.Untouched(objects...)
}

// Canary returns once the daemon has deleted an object of each kind that came due after all that went before.
// Each kind has its own watch and queue, so a canary says nothing of the other kinds.
func (e *Env) Canary(kindIDs ...string) {
	e.T.Helper()
	var canaries []*cluster.Object
	for _, id := range kindIDs {
		canaries = append(canaries, e.Create(workload.New(id, "canary-"+rand.String(6)).At(time.Now()).TTL("1s")))
	}
	if len(canaries) == 0 {
		e.T.Fatal("a canary needs a kind")
	}
	e.Gone(canaries...)
}

// Parked waits until the object's own TTL has moved from its field to the annotation, and returns its argument.
func (e *Env) Parked(obj *cluster.Object) *cluster.Object {
	e.T.Helper()
	e.Eventually(obj.GetName()+" is parked", func() bool {
		_, found := e.NativeTTL(obj)
		return !found && e.Get(obj).GetAnnotations()["ttlgc.dev/spec-ttl"] != ""
	})
	return obj
}

// Restored waits until the field is back.
func (e *Env) Restored(obj *cluster.Object) {
	e.T.Helper()
	e.Eventually(obj.GetName()+" has its field back", func() bool {
		_, found := e.NativeTTL(obj)
		return found
	})
}

// NativeTTL reads spec.ttlSecondsAfterFinished.
func (e *Env) NativeTTL(obj *cluster.Object) (seconds int64, found bool) {
	e.T.Helper()
	seconds, found, _ = unstructured.NestedInt64(e.Get(obj).Object, "spec", "ttlSecondsAfterFinished")
	return seconds, found
}

// Warnings waits for an Event with that reason, and returns all such on the object.
func (e *Env) Warnings(obj *cluster.Object, reason string) (events []corev1.Event) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%s has the Event %s", obj.GetName(), reason), func() bool {
		list, err := e.Typed.CoreV1().Events("").List(e.Ctx, metav1.ListOptions{
			FieldSelector: fmt.Sprintf("involvedObject.uid=%s,reason=%s,type=Warning", obj.GetUID(), reason),
		})
		e.Must(err)
		events = list.Items
		return len(events) > 0
	})
	return events
}

// Readiness waits until a policy's status is that of its latest spec and has that reason, and returns the message.
func (e *Env) Readiness(p *cluster.Object, reason string) (message string) {
	e.T.Helper()
	e.Eventually(p.GetName()+" is "+reason, func() bool {
		out := e.Kubectl("get retentionpolicy -n "+p.GetNamespace()+" "+p.GetName(),
			"-o=jsonpath={.metadata.generation} {.status.conditions[0].observedGeneration} {.status.conditions[0].reason} "+
				"{.status.conditions[0].message}").Out
		fields := strings.SplitN(out, " ", 4)
		message = fields[3]
		return fields[0] == fields[1] && fields[2] == reason
	})
	return message
}
