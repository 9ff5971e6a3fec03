package deleting

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func realCRD(e *harness.Env, kind workload.Kind) *cluster.Object {
	e.T.Helper()
	crd, err := kind.CRD()
	e.Must(err)
	return crd
}

// checkStates creates an object in each state, and sees the finished ones go and the others stay.
func checkStates(e *harness.Env, d *harness.Daemon, kind workload.Kind, shape func(workload.Builder) workload.Builder) {
	e.T.Helper()
	var finished, others []*cluster.Object
	counts := map[string]int{}
	for _, state := range slices.Sorted(maps.Keys(kind.States)) {
		obj := e.Create(shape(workload.New(kind.ID, state).State(state)))
		counts[kind.Expect(state)]++
		if slices.Contains(kinds.Outcomes(), kinds.Outcome(kind.Expect(state))) {
			finished = append(finished, obj)
		} else {
			others = append(others, obj)
		}
	}
	// Events come in order, so once this one has gone the daemon has judged all of them.
	last := e.Create(shape(workload.New(kind.ID, "last").State("failed")))
	counts["failed"]++
	e.Gone(append(finished, last)...)
	for expectation, count := range counts {
		if slices.Contains(kinds.Outcomes(), kinds.Outcome(expectation)) {
			d.Reaches(count, harness.Deletions, "resource="+kind.Resource(), "outcome="+expectation)
		} else if expectation != "unfinished" {
			d.Reaches(count, harness.Objects, "resource="+kind.Resource(), "state=kept", "reason="+expectation)
		}
	}
	d.Reaches(len(finished)+1, harness.Expirations, "resource="+kind.Resource())
	e.Untouched(others...)
}

func dueAtOnce(b workload.Builder) workload.Builder { return b.TTL("0") }

func TestEveryBuiltInKind(t *testing.T) {
	e := harness.Bare(t)
	var tested []workload.Kind
	var crds []*cluster.Object
	for _, kind := range workload.Kinds() {
		if kind.Custom || kind.Optional || kind.ID == "MPIJobV2" { // It shares a CRD's name; TestCRDsAreFollowed has it.
			continue
		}
		tested = append(tested, kind)
		if kind.RealCRD != "" {
			crds = append(crds, realCRD(e, kind))
		}
	}
	for _, resource := range kinds.BuiltIn().Resources() {
		if !slices.ContainsFunc(tested, func(kind workload.Kind) bool { return kind.Resource() == resource }) {
			t.Errorf("states.yaml lacks %s", resource)
		}
	}
	if folder := os.Getenv("E2E_CRDS"); folder != "" {
		harness.Note(t, "used the projects' real CRDs, from "+folder)
	} else {
		harness.Note(t, "used small stand-ins for the CRDs, since E2E_CRDS names no folder of the projects' real ones")
	}
	d := e.Prepare(crds...).Daemon()

	e.Run("RayJob's own TTL field is not ours", func() {
		ray := e.Create(workload.New("RayJob", "no-annotation"))
		d.Reaches(1, harness.Objects, "resource=rayjobs.ray.io", "reason=no-ttl")
		e.Untouched(ray)
	})
	for _, kind := range tested {
		e.Run(kind.ID, func() { checkStates(e, d, kind, dueAtOnce) })
	}
	e.Run("Jobs and Pods travel as protobuf, and only finished Pods", func() {
		reads := e.Proxy.Matching(func(r cluster.Request) bool { return r.Path == "/api/v1/pods" || r.Path == "/apis/batch/v1/jobs" })
		for _, r := range reads {
			if !strings.HasPrefix(r.Accept, "application/vnd.kubernetes.protobuf") ||
				r.Path == "/api/v1/pods" && !strings.Contains(r.Query.Get("fieldSelector"), "phase!=Running") {
				e.T.Errorf("%+v", r)
			}
		}
		if len(reads) < 2 {
			e.T.Errorf("only %d reads", len(reads))
		}
	})
}

func TestOptionalKinds(t *testing.T) {
	ids := []string{"ApacheSpark", "BuildRun", "Build", "DaskJob", "AppWrapper"}
	e := harness.New(t, ids...)
	var resources []string
	var old []*cluster.Object
	for _, id := range ids {
		resources = append(resources, workload.KindOf(id).Resource())
		plural, group, _ := strings.Cut(workload.KindOf(id).Resource(), ".")
		e.Grant(harness.DaemonAccount, fmt.Sprintf("{apiGroups: [%s], resources: [%s], verbs: [get, list, watch, delete]}", group, plural))
		old = append(old, e.Create(workload.New(id, "old").TTL("0")))
	}
	e.Equal(kinds.Optional().Resources(), resources)
	e.Configure(`rules: [{resources: ["*", sparkapplications], ttl: 0}]`)
	d := e.Daemon()
	d.Reaches(1, harness.Ready, harness.OfJobs)
	for _, resource := range resources {
		e.Equal(0, len(d.Metrics().Series(harness.Ready, "resource="+resource))) // A ready daemon has one for each kind that it watches.
	}
	e.Untouched(old...)
	e.Contains(e.Kubectl("ttl kinds").ErrOut, "this cluster serves daskjobs.kubernetes.dask.org, but", "only once its config names it")
	e.Try("ttl explain daskjob/old").Fails(1, "only once its config names it")
	for _, obj := range old {
		e.Remove(obj)
	}

	e.Configure("rules: [{resources: [" + strings.Join(resources, ", ") + "], ttl: 0}]")
	for _, id := range ids {
		e.Run(id, func() {
			d.Reaches(1, harness.Ready, "resource="+workload.KindOf(id).Resource())
			checkStates(e, d, workload.KindOf(id), func(b workload.Builder) workload.Builder { return b })
		})
	}
	e.Equal("", e.Kubectl("ttl kinds").ErrOut)
	ownedBy := func(name, apiVersion, kind string) *cluster.Object {
		// The cluster does not serve the owner's kind, so its garbage collector leaves the Build alone.
		owner := workload.Parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: app, uid: '1234'}}", apiVersion, kind))
		return e.Create(workload.New("Build", name).OwnedBy(owner))
	}
	foreign := ownedBy("foreign", "example.com/v1", "Release")
	e.Gone(ownedBy("configured", "build.openshift.io/v1", "BuildConfig"))
	e.Untouched(foreign)
}

func TestCRDsAreFollowed(t *testing.T) {
	e := harness.New(t)
	const mpi = "resource=mpijobs.kubeflow.org"
	d := e.Daemon()
	older := workload.KindOf("MPIJobV1").SmallCRD()
	e.InstallCRDs(older)
	d.Reaches(1, harness.Ready, mpi)
	e.Terminating(e.Create(workload.New("MPIJobV1", "evicted").State("evicted").TTL("0")))

	e.Patch(workload.New("MPIJobV1", "evicted").Object(), `{"metadata": {"finalizers": null}}`)
	e.Remove(older)
	e.Eventually("the kind's series are gone", func() bool { return len(d.Metrics().Series(harness.Deletions, mpi)) == 0 })

	// This is the other operator's version, in which an evicted job is not over.
	newer := workload.KindOf("MPIJobV2")
	e.InstallCRDs(realCRD(e, newer), workload.KindOf("PipelineRun").SmallCRD())
	e.KubeGC.Kill()
	e.StartKubeGC()
	d.Reaches(1, harness.Ready, mpi)
	checkStates(e, d, newer, dueAtOnce)

	d.Reaches(1, harness.Ready, "resource=pipelineruns.tekton.dev")
	run := e.Create(workload.New("PipelineRun", "before-the-upgrade"))
	const version = `"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}`
	e.Patch(workload.KindOf("PipelineRun").SmallCRD(), `{"spec": {"versions": [
		{"name": "v2", "served": true, "storage": true, %[1]s}, {"name": "v1", "served": false, "storage": false, %[1]s}]}}`, version)
	d.Logs(`"synced","resource":"pipelineruns.tekton.dev","version":"v2"`)
	run.SetAPIVersion("tekton.dev/v2")
	e.Annotate(run, "ttl", "0")
	d.Reaches(1, harness.Deletions, "resource=pipelineruns.tekton.dev")
}

func TestABrokenKindStopsOnlyWhatMayOwnIt(t *testing.T) {
	e := harness.New(t, "Workflow", "JobSet", "RayJob", "Backup")
	e.Configure(harness.OwnKinds) // The daemon has no right on Backups.
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/apis/ray.io/v1" {
			http.Error(w, "aggregated server down", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	ray, backup := e.Create(workload.New("RayJob", "ray").TTL("0")), e.Create(workload.New("Backup", "backup").TTL("0"))
	d := e.Daemon()
	workflow := e.Create(workload.New("Workflow", "workflow").TTL("0"))
	e.Gone(e.Create(workload.New("JobSet", "set").TTL("0")), e.Create(workload.Job("job").TTL("0")))
	d.Reaches(1, harness.Objects, "reason=error")
	d.Reaches(0, harness.Ready, "resource=rayjobs.ray.io")
	d.Reaches(0, harness.Ready, "resource=backups.example.com")
	e.Contains(d.Log(), "discovering ray.io/v1", "backups.example.com is forbidden")
	e.Untouched(ray, backup, workflow)

	e.Proxy.Intercept(nil)
	e.Grant(harness.DaemonAccount, ownKindsRights)
	e.Gone(ray, backup, workflow)
}

func TestUsersOwnKinds(t *testing.T) {
	e := harness.Bare(t)
	extension := workload.KindOf("ClusterExtension")
	crd := realCRD(e, extension)
	// Today's API has no spec.paused, and would prune it from the paused extension.
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	if schema := versions.([]any)[0].(map[string]any); os.Getenv("E2E_CRDS") != "" {
		e.Must(unstructured.SetNestedField(schema, "boolean", "schema", "openAPIV3Schema", "properties",
			"spec", "properties", "paused", "type"))
	}
	e.Prepare(crd, workload.KindOf("Backup").SmallCRD(), workload.KindOf("Scan").SmallCRD())
	e.Grant(harness.DaemonAccount, ownKindsRights)

	e.Run("namespaced and cluster-scoped", func() {
		d := e.Daemon()
		e.Configure(harness.OwnKinds + "minTTL: 0\nrules: [{resources: [Backup, scan], ttl: 0}]")
		for _, id := range []string{"Backup", "Scan"} {
			d.Reaches(1, harness.Ready, "resource="+workload.KindOf(id).Resource())
			checkStates(e, d, workload.KindOf(id), func(b workload.Builder) workload.Builder { return b })
		}
		e.Contains(d.Log(), "status.conditions is not a list")
	})
	e.Run("the ClusterExtension example", func() {
		d := e.Daemon("--config=" + cluster.Tool("E2E_ROOT", "deploy", "examples", "clusterextension.yaml"))
		checkStates(e, d, extension, dueAtOnce)
	})
}

const ownKindsRights = "{apiGroups: [example.com, olm.operatorframework.io], resources: [backups, scans, clusterextensions], " +
	"verbs: [get, list, watch, delete]}"
