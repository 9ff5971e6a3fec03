package harness

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// Env is one test's own control plane. Making one marks the test as parallel.
type Env struct {
	Test
	Cluster *cluster.Cluster
	// Typed is the administrator's client.
	Typed kubernetes.Interface
	// Proxy stands between the daemon and the API server.
	Proxy *cluster.Proxy
	// AsDaemon is a connection with the rights of the daemon's ServiceAccount.
	AsDaemon *rest.Config
	// KubeGC is the kube-controller-manager that runs Kubernetes' garbage collector.
	KubeGC *cluster.Process
	// Controllers names those that StartKubeGC runs beside the garbage collector.
	Controllers []string
}

// New returns an Env with the shipped RBAC, an empty config, small CRDs for the kinds, and Kubernetes' garbage collector.
func New(t *testing.T, kindIDs ...string) *Env {
	t.Helper()
	var crds []*cluster.Object
	for _, id := range kindIDs {
		crds = append(crds, workload.KindOf(id).SmallCRD())
	}
	return Bare(t).Prepare(crds...)
}

// Bare returns an Env with an API server and nothing else.
func Bare(t *testing.T) *Env {
	t.Helper()
	return BareWith(t, cluster.Options{})
}

// BareWith is Bare for a control plane with those options.
func BareWith(t *testing.T, options cluster.Options) *Env {
	t.Helper()
	awaitTurn(t)
	e := &Env{Test: Test{T: t, Ctx: t.Context()}}
	var err error
	e.Cluster, err = cluster.Start(e.Ctx, options)
	e.Must(err)
	t.Cleanup(e.Cluster.Stop)
	e.Typed = kubernetes.NewForConfigOrDie(e.Cluster.Admin)
	e.Proxy, err = e.Cluster.StartProxy()
	e.Must(err)
	t.Cleanup(e.Proxy.Close)
	return e
}

// Offline returns an Env that can write files and run programs, but has no API server.
func Offline(t *testing.T) *Env {
	t.Helper()
	awaitTurn(t)
	e := &Env{Test: Test{T: t, Ctx: t.Context()}, Cluster: &cluster.Cluster{Dir: t.TempDir()}}
	t.Cleanup(e.Cluster.Stop)
	return e
}

// Prepare gives a Bare Env what New would. The CRDs come first, since the garbage collector takes 30 s to notice a new one.
func (e *Env) Prepare(crds ...*cluster.Object) *Env {
	e.T.Helper()
	var err error
	e.AsDaemon, err = e.Cluster.InstallRBAC(e.Ctx)
	e.Must(err)
	e.Configure("")
	e.InstallCRDs(crds...)
	e.StartKubeGC()
	return e
}

// InstallCRDs returns once they are served.
func (e *Env) InstallCRDs(crds ...*cluster.Object) {
	e.T.Helper()
	e.Must(e.Cluster.InstallCRDs(e.Ctx, crds...))
}

// StartKubeGC starts Kubernetes' garbage collector and the other Controllers.
func (e *Env) StartKubeGC() {
	e.T.Helper()
	var err error
	e.KubeGC, err = e.Cluster.StartKubeGC(e.Ctx, e.Controllers...)
	e.Must(err)
}

// Run runs a subtest, to which the Env and all that it has made report meanwhile.
// The subtest's interceptor, and the daemons that it starts, end with it.
func (e *Env) Run(name string, subtest func()) {
	parent := e.T
	defer func() { e.T = parent }()
	parent.Run(name, func(t *testing.T) {
		e.T = t
		defer e.Proxy.Intercept(nil)
		subtest()
	})
}

// File writes a file in the Env's own folder, and returns its path.
func (e *Env) File(name, content string) string {
	e.T.Helper()
	path := filepath.Join(e.Cluster.Dir, name)
	e.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Manifest is File for an object. Each call overwrites the last one's file.
func (e *Env) Manifest(obj *cluster.Object) string {
	e.T.Helper()
	text, err := obj.MarshalJSON()
	e.Must(err)
	return e.File("manifest.json", string(text))
}
