package e2e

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
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func (e *env) realCRD(kind workload.Kind) *object {
	e.t.Helper()
	crd, err := kind.CRD()
	e.must(err)
	return crd
}

// checkStates creates an object in each state, and sees the finished ones go and the others stay.
func (e *env) checkStates(d *cluster.Daemon, kind workload.Kind, shape func(workload.Builder) workload.Builder) {
	e.t.Helper()
	var finished, others []*object
	counts := map[string]int{}
	for _, state := range slices.Sorted(maps.Keys(kind.States)) {
		obj := e.create(shape(workload.New(kind.ID, state).State(state)))
		counts[kind.Expect(state)]++
		if slices.Contains(kinds.Outcomes(), kinds.Outcome(kind.Expect(state))) {
			finished = append(finished, obj)
		} else {
			others = append(others, obj)
		}
	}
	// Events come in order, so once this one has gone the daemon has judged all of them.
	last := e.create(shape(workload.New(kind.ID, "last").State("failed")))
	counts["failed"]++
	e.gone(append(finished, last)...)
	for expectation, count := range counts {
		if slices.Contains(kinds.Outcomes(), kinds.Outcome(expectation)) {
			e.reaches(d, count, deletions, "resource="+kind.Resource(), "outcome="+expectation)
		} else if expectation != "unfinished" {
			e.reaches(d, count, objects, "resource="+kind.Resource(), "state=kept", "reason="+expectation)
		}
	}
	e.reaches(d, len(finished)+1, expirations, "resource="+kind.Resource())
	e.untouched(others...)
}

func dueAtOnce(b workload.Builder) workload.Builder { return b.TTL("0") }

func TestEveryBuiltInKind(t *testing.T) {
	e := bareEnv(t)
	var tested []workload.Kind
	var crds []*object
	for _, kind := range workload.Kinds() {
		if kind.Custom || kind.Optional || kind.ID == "MPIJobV2" { // that one shares its CRD's name: see TestCRDsAreFollowed
			continue
		}
		tested = append(tested, kind)
		if kind.RealCRD != "" {
			crds = append(crds, e.realCRD(kind))
		}
	}
	for _, resource := range kinds.BuiltIn().Resources() {
		if !slices.ContainsFunc(tested, func(kind workload.Kind) bool { return kind.Resource() == resource }) {
			t.Errorf("states.yaml lacks %s", resource)
		}
	}
	d := e.prepare(crds...).daemon()

	e.run("RayJob's own TTL field is not ours", func(e *env) {
		ray := e.create(workload.New("RayJob", "no-annotation"))
		e.reaches(d, 1, objects, "resource=rayjobs.ray.io", "reason=no-ttl")
		e.untouched(ray)
	})
	for _, kind := range tested {
		e.run(kind.ID, func(e *env) { e.checkStates(d, kind, dueAtOnce) })
	}
	e.run("Jobs and Pods travel as protobuf, and only finished Pods", func(e *env) {
		reads := e.requests(func(r cluster.Request) bool { return r.Path == "/api/v1/pods" || r.Path == "/apis/batch/v1/jobs" })
		for _, r := range reads {
			if !strings.HasPrefix(r.Accept, "application/vnd.kubernetes.protobuf") ||
				r.Path == "/api/v1/pods" && !strings.Contains(r.Query.Get("fieldSelector"), "phase!=Running") {
				e.t.Errorf("%+v", r)
			}
		}
		if len(reads) < 2 {
			e.t.Errorf("only %d reads", len(reads))
		}
	})
}

func TestOptionalKinds(t *testing.T) {
	ids := []string{"ApacheSpark", "BuildRun", "Build", "DaskJob", "AppWrapper"}
	e := newEnv(t, ids...)
	var resources []string
	var old []*object
	for _, id := range ids {
		resources = append(resources, workload.KindOf(id).Resource())
		plural, group, _ := strings.Cut(workload.KindOf(id).Resource(), ".")
		e.grant(daemonAccount, fmt.Sprintf("{apiGroups: [%s], resources: [%s], verbs: [get, list, watch, delete]}", group, plural))
		old = append(old, e.create(workload.New(id, "old").TTL("0")))
	}
	e.equal(kinds.Optional().Resources(), resources)
	e.configure(`rules: [{resources: ["*", sparkapplications], ttl: 0}]`)
	d := e.daemon()
	e.canary()
	e.untouched(old...)
	e.contains(e.kubectl("ttl kinds").errOut, "this cluster serves daskjobs.kubernetes.dask.org, but", "only once its config names it")
	e.failed(e.try("ttl explain daskjob/old"), 1, "only once its config names it")
	for _, obj := range old {
		e.remove(obj)
	}

	e.configure("rules: [{resources: [" + strings.Join(resources, ", ") + "], ttl: 0}]")
	for _, id := range ids {
		e.run(id, func(e *env) {
			e.reaches(d, 1, ready, "resource="+workload.KindOf(id).Resource())
			e.checkStates(d, workload.KindOf(id), func(b workload.Builder) workload.Builder { return b })
		})
	}
	e.equal("", e.kubectl("ttl kinds").errOut)
	ownedBy := func(name, apiVersion, kind string) *object {
		// The cluster does not serve the owner's kind, so its garbage collector leaves the Build alone.
		owner := workload.Parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: app, uid: '1234'}}", apiVersion, kind))
		return e.create(workload.New("Build", name).OwnedBy(owner))
	}
	foreign := ownedBy("foreign", "example.com/v1", "Release")
	e.gone(ownedBy("configured", "build.openshift.io/v1", "BuildConfig"))
	e.untouched(foreign)
}

func TestCRDsAreFollowed(t *testing.T) {
	e := newEnv(t)
	const mpi = "resource=mpijobs.kubeflow.org"
	d := e.daemon()
	older := workload.KindOf("MPIJobV1").SmallCRD()
	e.must(e.InstallCRDs(e.ctx, older))
	e.reaches(d, 1, ready, mpi)
	e.terminating(e.create(workload.New("MPIJobV1", "evicted").State("evicted").TTL("0")))

	e.patch(workload.New("MPIJobV1", "evicted").Object(), `{"metadata": {"finalizers": null}}`)
	e.remove(older)
	e.eventually("the kind's series are gone", func() bool { return len(e.scrape(d).Series(deletions, mpi)) == 0 })

	// The other operator's version, in which an evicted job is not over.
	newer := workload.KindOf("MPIJobV2")
	e.must(e.InstallCRDs(e.ctx, e.realCRD(newer), workload.KindOf("PipelineRun").SmallCRD()))
	e.collector.Kill()
	e.startCollector()
	e.reaches(d, 1, ready, mpi)
	e.checkStates(d, newer, dueAtOnce)

	e.reaches(d, 1, ready, "resource=pipelineruns.tekton.dev")
	run := e.create(workload.New("PipelineRun", "before-the-upgrade"))
	const version = `"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}`
	e.patch(workload.KindOf("PipelineRun").SmallCRD(), `{"spec": {"versions": [
		{"name": "v2", "served": true, "storage": true, %[1]s}, {"name": "v1", "served": false, "storage": false, %[1]s}]}}`, version)
	e.logs(d, `"synced","resource":"pipelineruns.tekton.dev","version":"v2"`)
	run.SetAPIVersion("tekton.dev/v2")
	e.annotate(run, "ttl", "0")
	e.reaches(d, 1, deletions, "resource=pipelineruns.tekton.dev")
}

func TestABrokenKindStopsOnlyWhatMayOwnIt(t *testing.T) {
	e := newEnv(t, "Workflow", "JobSet", "RayJob", "Backup")
	e.configure(ownKinds) // with no right on Backups
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/apis/ray.io/v1" {
			http.Error(w, "aggregated server down", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	ray, backup := e.create(workload.New("RayJob", "ray").TTL("0")), e.create(workload.New("Backup", "backup").TTL("0"))
	d := e.daemon()
	workflow := e.create(workload.New("Workflow", "workflow").TTL("0"))
	e.gone(e.create(workload.New("JobSet", "set").TTL("0")), e.create(workload.Job("job").TTL("0")))
	e.reaches(d, 1, objects, "reason=error")
	e.reaches(d, 0, ready, "resource=rayjobs.ray.io")
	e.reaches(d, 0, ready, "resource=backups.example.com")
	e.contains(d.Log(), "discovering ray.io/v1", "backups.example.com is forbidden")
	e.untouched(ray, backup, workflow)

	e.proxy.Intercept(nil)
	e.grant(daemonAccount, ownKindsRights)
	e.gone(ray, backup, workflow)
}

const (
	ownKinds = `kinds:
  - &backup
    resource: backups.example.com
    kind: Backup
    succeeded: self.status.phase == "Done"
    failed: condition("Failed")
    finishedAt: conditionTime("Done", "Failed")
  - {<<: *backup, resource: scans.example.com, kind: Scan, versions: [v9, v1]}
`
	ownKindsRights = "{apiGroups: [example.com, olm.operatorframework.io], resources: [backups, scans, " +
		"clusterextensions], verbs: [get, list, watch, delete]}"
)

func TestUsersOwnKinds(t *testing.T) {
	e := bareEnv(t)
	extension := workload.KindOf("ClusterExtension")
	crd := e.realCRD(extension)
	// Today's API has no spec.paused, and would prune it from the paused extension.
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	if schema := versions.([]any)[0].(map[string]any); os.Getenv("E2E_CRDS") != "" {
		e.must(unstructured.SetNestedField(schema, "boolean", "schema", "openAPIV3Schema", "properties",
			"spec", "properties", "paused", "type"))
	}
	e.prepare(crd, workload.KindOf("Backup").SmallCRD(), workload.KindOf("Scan").SmallCRD())
	e.grant(daemonAccount, ownKindsRights)

	e.run("namespaced and cluster-scoped", func(e *env) {
		d := e.daemon()
		e.configure(ownKinds + "minTTL: 0\nrules: [{resources: [Backup, scan], ttl: 0}]")
		for _, id := range []string{"Backup", "Scan"} {
			e.reaches(d, 1, ready, "resource="+workload.KindOf(id).Resource())
			e.checkStates(d, workload.KindOf(id), func(b workload.Builder) workload.Builder { return b })
		}
		e.contains(d.Log(), "status.conditions is not a list")
	})
	e.run("the ClusterExtension example", func(e *env) {
		d := e.daemon("--config=" + cluster.Tool("E2E_ROOT", "deploy", "examples", "clusterextension.yaml"))
		e.checkStates(d, extension, dueAtOnce)
	})
}
