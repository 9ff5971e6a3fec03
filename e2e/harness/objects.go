package harness

import (
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// Create makes the object, with its status.
func (e *Env) Create(b workload.Builder) *cluster.Object {
	e.T.Helper()
	return e.CreateObject(b.Object())
}

// CreateObject is Create for an object that is already built.
func (e *Env) CreateObject(obj *cluster.Object) *cluster.Object {
	e.T.Helper()
	created, err := e.Cluster.Create(e.Ctx, obj)
	e.Must(err)
	return created
}

// CreateMany makes copies, with a number after the name.
func (e *Env) CreateMany(n int, b workload.Builder) []*cluster.Object {
	e.T.Helper()
	objects := make([]*cluster.Object, n)
	var creating errgroup.Group
	creating.SetLimit(4)
	for i := range objects {
		creating.Go(func() (err error) {
			obj := b.Object()
			obj.SetName(fmt.Sprintf("%s-%d", obj.GetName(), i))
			objects[i], err = e.Cluster.Create(e.Ctx, obj)
			return err
		})
	}
	e.Must(creating.Wait())
	return objects
}

// Namespace creates one, with metadata given as YAML.
func (e *Env) Namespace(name, metadata string) *cluster.Object {
	e.T.Helper()
	return e.CreateObject(workload.Namespace(name, metadata))
}

// Get reads an object again.
func (e *Env) Get(obj *cluster.Object) *cluster.Object {
	e.T.Helper()
	found, err := e.Cluster.For(obj).Get(e.Ctx, obj.GetName(), metav1.GetOptions{})
	e.Must(err)
	return found
}

// Patch applies a merge patch, which is formatted as by Printf.
func (e *Env) Patch(obj *cluster.Object, format string, args ...any) {
	e.T.Helper()
	_, err := e.Cluster.For(obj).Patch(e.Ctx, obj.GetName(), types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	e.Must(err)
}

// Annotate sets one of ttlgc's annotations, or with nil removes it.
func (e *Env) Annotate(obj *cluster.Object, key string, value any) {
	e.T.Helper()
	text, err := json.Marshal(value)
	e.Must(err)
	e.Patch(obj, `{"metadata": {"annotations": {"ttlgc.dev/%s": %s}}}`, key, text)
}

// SetStatus gives an object the status of another, as its controller would.
func (e *Env) SetStatus(obj, like *cluster.Object) *cluster.Object {
	e.T.Helper()
	updated, err := e.Cluster.SetStatus(e.Ctx, obj, like)
	e.Must(err)
	return updated
}

// Remove deletes an object in the background.
func (e *Env) Remove(obj *cluster.Object) {
	e.T.Helper()
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	e.Must(e.Cluster.For(obj).Delete(e.Ctx, obj.GetName(), options))
}

// Configure replaces the installed config. Grace is off unless the body sets it.
func (e *Env) Configure(body string) {
	e.T.Helper()
	e.Must(e.Cluster.Configure(e.Ctx, body))
}

// ConfigMap names the daemon's ConfigMap, on which a hold is the stop button.
func ConfigMap() *cluster.Object {
	return workload.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ttlgc-system, name: ttlgc}}")
}
