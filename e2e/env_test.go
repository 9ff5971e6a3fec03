// Package e2e tests the built programs against a real control plane. Run `make test`.
package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// patience bounds every wait. It is generous because speed is the benchmark's business.
// TESTFLAGS=-patience=10s shows a failure sooner.
var patience = flag.Duration("patience", 2*time.Minute, "how long to wait for a condition")

type object = cluster.Object

// env is one test's own control plane, with the shipped RBAC and a proxy for the daemon.
type env struct {
	*cluster.Cluster
	t         *testing.T
	ctx       context.Context
	proxy     *cluster.Proxy
	asDaemon  *rest.Config
	collector *cluster.Process
	// controllers run beside the collector.
	controllers []string
}

// bareEnv has an API server and nothing else.
func bareEnv(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	e := &env{Cluster: c, t: t, ctx: t.Context()}
	e.proxy, err = c.StartProxy()
	e.must(err)
	t.Cleanup(e.proxy.Close)
	return e
}

// newEnv installs small CRDs for the kinds, and then starts the cluster's collector.
func newEnv(t *testing.T, kindIDs ...string) *env {
	t.Helper()
	var crds []*object
	for _, id := range kindIDs {
		crds = append(crds, workload.KindOf(id).SmallCRD())
	}
	return bareEnv(t).prepare(crds...)
}

func (e *env) prepare(crds ...*object) *env {
	e.t.Helper()
	var err error
	e.asDaemon, err = e.InstallRBAC(e.ctx)
	e.must(err)
	e.configure("")
	e.must(e.InstallCRDs(e.ctx, crds...))
	e.startCollector()
	return e
}

func (e *env) startCollector() {
	e.t.Helper()
	var err error
	e.collector, err = e.StartCollector(e.ctx, e.controllers...)
	e.must(err)
}

// run is t.Run with an env that reports to the subtest.
func (e *env) run(name string, test func(e *env)) {
	e.t.Run(name, func(t *testing.T) {
		sub := *e
		sub.t = t
		defer e.proxy.Intercept(nil)
		test(&sub)
	})
}

func (e *env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *env) eventually(what string, holds func() bool) {
	e.t.Helper()
	if err := cluster.Poll(e.ctx, *patience, holds); err != nil {
		e.t.Fatalf("gave up waiting: %s", what)
	}
}

func (e *env) create(b workload.Builder) *object {
	e.t.Helper()
	return e.createObject(b.Object())
}

func (e *env) createObject(obj *object) *object {
	e.t.Helper()
	created, err := e.Create(e.ctx, obj)
	e.must(err)
	return created
}

// createMany makes copies, with a number after the name.
func (e *env) createMany(n int, b workload.Builder) []*object {
	e.t.Helper()
	objects := make([]*object, n)
	var creating errgroup.Group
	creating.SetLimit(4)
	for i := range objects {
		creating.Go(func() (err error) {
			obj := b.Object()
			obj.SetName(fmt.Sprintf("%s-%d", obj.GetName(), i))
			objects[i], err = e.Create(e.ctx, obj)
			return err
		})
	}
	e.must(creating.Wait())
	return objects
}

func (e *env) namespace(name, metadata string) *object {
	e.t.Helper()
	return e.createObject(workload.Namespace(name, metadata))
}

func (e *env) get(obj *object) *object {
	e.t.Helper()
	found, err := e.For(obj).Get(e.ctx, obj.GetName(), metav1.GetOptions{})
	e.must(err)
	return found
}

func (e *env) patch(obj *object, format string, args ...any) {
	e.t.Helper()
	_, err := e.For(obj).Patch(e.ctx, obj.GetName(), types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	e.must(err)
}

// annotate sets one of ttlgc's annotations, or with nil removes it.
func (e *env) annotate(obj *object, key string, value any) {
	e.t.Helper()
	text, err := json.Marshal(value)
	e.must(err)
	e.patch(obj, `{"metadata": {"annotations": {"ttlgc.dev/%s": %s}}}`, key, text)
}

func (e *env) remove(obj *object) {
	e.t.Helper()
	e.must(e.For(obj).Delete(e.ctx, obj.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

func (e *env) gone(objects ...*object) {
	e.t.Helper()
	for _, obj := range objects {
		e.eventually(fmt.Sprintf("%s %s is gone", obj.GetKind(), obj.GetName()), func() bool { return !e.Exists(e.ctx, obj) })
	}
}

func (e *env) terminating(objects ...*object) {
	e.t.Helper()
	for _, obj := range objects {
		e.eventually(obj.GetName()+" is terminating", func() bool { return e.get(obj).GetDeletionTimestamp() != nil })
	}
}

// untouched fails for any object that is gone or terminating.
func (e *env) untouched(objects ...*object) {
	e.t.Helper()
	for _, obj := range objects {
		found, err := e.For(obj).Get(e.ctx, obj.GetName(), metav1.GetOptions{})
		if err != nil || found.GetUID() != obj.GetUID() || found.GetDeletionTimestamp() != nil {
			e.t.Errorf("%s %s was deleted (%v)", obj.GetKind(), obj.GetName(), err)
		}
	}
}

// canary returns once the daemon has deleted a Job that came due after all that went before.
func (e *env) canary() {
	e.t.Helper()
	e.gone(e.create(workload.Job("canary-" + rand.String(6)).At(time.Now()).TTL("1s")))
}

// warnings waits for an Event with that reason, and returns all such on the object.
func (e *env) warnings(obj *object, reason string) (events []corev1.Event) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s has the Event %s", obj.GetName(), reason), func() bool {
		list, err := e.Typed.CoreV1().Events("").List(e.ctx, metav1.ListOptions{
			FieldSelector: fmt.Sprintf("involvedObject.uid=%s,reason=%s,type=Warning", obj.GetUID(), reason),
		})
		e.must(err)
		events = list.Items
		return len(events) > 0
	})
	return events
}

func (e *env) configure(body string) {
	e.t.Helper()
	e.must(e.Configure(e.ctx, body))
}

func (e *env) configMap() *object {
	return workload.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ttlgc-system, name: ttlgc}}")
}

// grant lets a subject, given as YAML, do what a rule says in the whole cluster.
func (e *env) grant(subject, rule string) {
	e.t.Helper()
	name := "test-" + rand.String(6)
	const head = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: %[1]s}\n"
	e.createObject(workload.Parse(fmt.Sprintf(head+"kind: ClusterRole\nrules: [%[2]s]", name, rule)))
	e.createObject(workload.Parse(fmt.Sprintf(head+"kind: ClusterRoleBinding\nroleRef: {kind: ClusterRole, "+
		"name: %[1]s}\nsubjects: [%[2]s]", name, subject)))
}

const daemonAccount = "{kind: ServiceAccount, namespace: ttlgc-system, name: ttlgc}"

func (e *env) file(name, content string) string {
	e.t.Helper()
	path := filepath.Join(e.Dir, name)
	e.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (e *env) contains(text string, parts ...string) {
	e.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			e.t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (e *env) requests(matches func(cluster.Request) bool) []cluster.Request {
	return slices.DeleteFunc(e.proxy.Requests(), func(r cluster.Request) bool { return !matches(r) })
}

// isStatus is true for the leader's reports, which it makes while idle and in a dry run too.
func isStatus(r cluster.Request) bool { return strings.HasSuffix(r.Path, "/configmaps/ttlgc-status") }

// serve starts a plain HTTP server on loopback, and returns its URL.
func (e *env) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	e.t.Cleanup(server.Close)
	return server.URL
}

func (e *env) read(path string) []byte {
	e.t.Helper()
	content, err := os.ReadFile(path)
	e.must(err)
	return content
}
