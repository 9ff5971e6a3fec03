package archive

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// rerunning writes records as the daemon would, and runs the plugin on them.
type rerunning struct {
	*harness.Env
	store harness.Store
}

// leftBehind has, by kind, what a first run has that a new one must not. Each such text is "stale", and each such flag is true.
// The real CRDs would prune a field that the kind does not have.
var leftBehind = map[string]string{
	"Job":              `spec: {suspend: false}`,
	"Pod":              `spec: {nodeName: stale}`,
	"VolcanoJob":       `spec: {volumes: [{mountPath: /a, volumeClaimName: stale, volumeClaim: {accessModes: [ReadWriteOnce]}}]}`,
	"JobSet":           `spec: {suspend: true}`,
	"Workflow":         `spec: {suspend: true}`,
	"PipelineRun":      `spec: {status: stale}`,
	"TaskRun":          `spec: {status: stale, statusMessage: stale}`,
	"PyTorchJob":       `spec: {runPolicy: {suspend: true}, elasticPolicy: {rdzvId: stale}}`,
	"TrainJob":         `spec: {suspend: true, runtimePatches: [{manager: kueue.x-k8s.io/stale}]}`,
	"SparkApplication": `spec: {suspend: true, driver: {podName: stale}}`,
	"RayJob":           `spec: {suspend: true, jobId: stale}`,
	"BroadcastJob":     `spec: {paused: true}`,
}

func rerunnableKinds() []workload.Kind {
	return slices.DeleteFunc(slices.Clone(workload.Kinds()), func(kind workload.Kind) bool {
		return kind.Custom || kind.Optional || kind.ID == "MPIJobV2" // It shares a CRD's name with MPIJobV1, and comes last.
	})
}

func installRerunnableKinds(e *harness.Env) {
	crds := []*cluster.Object{workload.KindOf("Scan").SmallCRD()}
	for _, kind := range rerunnableKinds() {
		if kind.RealCRD != "" {
			crds = append(crds, crdOf(e, kind))
		}
	}
	e.InstallCRDs(crds...)
}

func testRerun(e *harness.Env, s harness.Store) {
	r := rerunning{e, s}
	e.Run("each kind", func() {
		for _, kind := range rerunnableKinds() {
			r.acceptsKind(kind)
		}
	})
	e.Run("real operators' objects", r.acceptsSamples)
	e.Run("masked values", r.maskedValues)
	e.Run("rights and dry runs", r.rightsAndDryRuns)
	e.Run("a part of a run", r.partOfARun)
	e.Run("a manual selector", r.manualSelector)
	e.Run("a kind of one's own", r.ownKind)
	e.Run("another version", func() {
		old := r.save(e.Create(workload.New("MPIJobV1", "old")))
		e.Kubectl("delete crd mpijobs.kubeflow.org")
		e.InstallCRDs(crdOf(e, workload.KindOf("MPIJobV2")))
		r.acceptsKind(workload.KindOf("MPIJobV2"))
		r.try(old).Fails(1, `does not serve mpijobs.kubeflow.org at the record's version, "v1"`)
	})
}

func crdOf(e *harness.Env, kind workload.Kind) *cluster.Object {
	crd, err := kind.CRD()
	e.Must(err)
	return crd
}

// save returns the KIND/NAME of a run.
func (r rerunning) save(run *cluster.Object, pods ...*cluster.Object) string {
	r.T.Helper()
	id := r.IdentityOf(run, "failed", time.Now())
	r.store.Seed(id, run, pods...)
	return id.Resource + "/" + id.Name
}

// command is for the build without the race detector, which starts far sooner.
func (r rerunning) command(args ...string) *exec.Cmd {
	args = append([]string{"rerun", "--archive", r.store.URL}, args...)
	return r.Cluster.Command(r.Ctx, cluster.Tool("E2E_ROOT", "bin", "kubectl-ttl"), args...)
}

func (r rerunning) try(args ...string) harness.Result { return r.Exec(r.command(args...)) }

// create returns the new run as the API server has it.
func (r rerunning) create(args ...string) *cluster.Object {
	r.T.Helper()
	return r.Get(workload.Parse(r.try(append(args, "-o", "json")...).Succeeds().Out))
}

func (r rerunning) json(value any) string {
	text, err := json.Marshal(value)
	r.Must(err)
	return string(text)
}

func (r rerunning) isFresh(first, again *cluster.Object) {
	r.T.Helper()
	status, err := kinds.BuiltIn().ForObject(again.GroupVersionKind()).Evaluate(kinds.NewObject(again))
	r.Must(err)
	r.Equal(first.GetName(), again.GetLabels()["ttlgc.dev/rerun-of"])
	spec := r.json(again.Object["spec"])
	for _, stale := range []string{"stale", `"suspend":true`, `"paused":true`, `"shutdown"`, "Cancelled", string(first.GetUID())} {
		if strings.Contains(spec, stale) || status.Outcome != "" || len(again.GetFinalizers()) > 0 {
			r.T.Fatalf("%s has %s, an outcome or a finalizer: %s", again.GetKind(), stale, r.json(again))
		}
	}
}

func (r rerunning) acceptsKind(kind workload.Kind) {
	r.T.Helper()
	b := workload.New(kind.ID, strings.ToLower(kind.ID)+strings.Repeat("-long", 9)).State("failed")
	if patch := leftBehind[kind.ID]; patch != "" {
		b = b.With("%s", patch)
	}
	first := r.Create(b)
	if want, got := strings.Count(leftBehind[kind.ID], "stale"), strings.Count(r.json(first.Object["spec"]), "stale"); got != want {
		r.T.Errorf("the schema of %s has pruned some of %s", kind.ID, leftBehind[kind.ID])
	}
	r.isFresh(first, r.create(r.save(first)))
}

func (r rerunning) acceptsSamples() {
	files, err := filepath.Glob("testdata/operators/*.json")
	r.Must(err)
	created := 0
	for _, file := range files {
		first := workload.Parse(string(r.Read(file)))
		first.SetNamespace("default")
		if name := r.save(first); first.GetAPIVersion() == "batch/v1" {
			r.try(name).Fails(1, "it was only a part of jobset.jobset.x-k8s.io/")
		} else {
			r.isFresh(first, r.create(name, "--uid", string(first.GetUID())))
			created++
		}
	}
	if created < 10 {
		r.T.Errorf("only %d samples were run again", created)
	}
}

func (r rerunning) maskedValues() {
	first := r.Create(workload.Job("secretive").State("failed").With(`spec: {template: {spec: {containers: [{name: main, image: i,
  env: [{name: REGION, value: north}], args: ["psql postgres://etl:hunter2hunter2@db/x"]}]}}}`))
	name := r.save(first)
	taken := r.try(name, "--set", "REGION=south").Succeeds()
	r.Contains(taken.Out, "Took 1 masked value from that object", "kubectl logs -f -n default jobs.batch/secretive-rerun-")
	r.Contains(r.Kubectl("get jobs -o json -l ttlgc.dev/rerun-of=secretive").Out, "south", "etl:hunter2hunter2@db")

	r.Grant("{kind: User, name: blind}", "{apiGroups: [batch], resources: [jobs], verbs: [create]}")
	r.try(name, "--as", "blind").Fails(1, "lacks 2 masked values")

	r.Kubectl("delete job secretive --cascade=background")
	r.Create(workload.Job("secretive").
		With(`spec: {template: {spec: {containers: [{name: main, image: i, env: [{name: REGION, value: x}]}]}}}`))
	refused := r.try(name, "--dry-run", "-o", "yaml")
	refused.Fails(1, "is another run than the record's", "lacks 2 masked values", "--set REGION=VALUE")
	r.Equal("", refused.Out)
	pasted := ""
	for line := range strings.Lines(refused.ErrOut) {
		if flag, _, found := strings.Cut(line, "=VALUE"); found {
			pasted += flag + "=given"
		}
	}
	again := r.Exec(r.Cluster.Command(r.Ctx, "sh", "-c", strings.Join(r.command(name, "-o", "json").Args, " ")+pasted)).Succeeds()
	r.Contains(again.Out, `"value": "given"`, "psql postgres://etl:given@db/x")
}

func (r rerunning) rightsAndDryRuns() {
	name := r.save(r.Create(workload.Job("plain").State("failed")))
	r.try(name, "--as", "nobody").Fails(1, `was not created`, `User "nobody" cannot create resource "jobs"`)
	r.Contains(r.try(name, "--dry-run=server").Succeeds().Out, "would be created (dry run)")
	r.try(name, "--dry-run=server", "--set", "spec.parallelism=-1").Fails(1, "spec.parallelism")
	r.try(name, "--set", `spec.template.spec.securityContext:={"unheardOf": 1}`).Fails(1, "unknown field")
	noCluster := []string{name, "--kubeconfig", r.File("empty", ""), "--server", r.Serve(http.NotFoundHandler())}
	r.try(noCluster...).Fails(1, "cannot create a new run")
	printed := r.try(append(noCluster, "--dry-run", "-o", "yaml")...).Succeeds()
	r.Equal("", r.Kubectl("get jobs -o name -l ttlgc.dev/rerun-of=plain").Out)
	r.Contains(r.Kubectl("create -f", r.File("printed.yaml", printed.Out)).Out, "job.batch/plain-rerun-")
}

func (r rerunning) partOfARun() {
	job := r.Create(workload.Job("whole").State("failed"))
	r.save(job, r.Create(workload.New("Pod", "whole-abcde").State("failed").OwnedBy(job)))
	r.try("pod/whole-abcde").Fails(1, "was only a part of job.batch/whole", "kubectl ttl rerun -n default jobs.batch/whole --uid")
	r.Equal("", r.Kubectl("get jobs -o name -l ttlgc.dev/rerun-of=whole").Out)
}

func (r rerunning) manualSelector() {
	name := r.save(r.Create(workload.Job("manual").State("failed").
		With(`spec: {manualSelector: true, selector: {matchLabels: {job-name: mine}}, template: {metadata: {labels: {job-name: mine}}}}`)))
	orphan := r.Create(workload.New("Pod", "orphan").Label("job-name", "mine"))
	r.try(name).Fails(1, "would adopt pod/orphan")
	r.Remove(orphan)
	r.Contains(r.json(r.create(name)), `"selector":{"matchLabels":{"job-name":"mine"}}`)
}

// A Scan has no namespace, and no status subresource to drop its status for it.
func (r rerunning) ownKind() {
	name := r.save(r.Create(workload.New("Scan", "weekly").With("spec: {abort: true, depth: 3}")))
	config := func(more string) string {
		return r.File("own.yaml", cluster.ConfigText(fmt.Sprintf(
			`kinds: [{resource: scans.example.com, kind: Scan, succeeded: 'condition("Done")',
  finishedAt: 'conditionTime("Done")', %s}]`, more)))
	}
	r.try(name, "--config", config("")).Fails(1, "cannot be run again", "needs the key rerun")
	again := r.create(name, "--config", config("rerun: {drop: [spec.abort]}"))
	r.Equal(`[{"depth":3},null]`, r.json([]any{again.Object["spec"], again.Object["status"]}))
}
