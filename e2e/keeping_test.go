package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// obey runs the command that a message quotes, as someone who pastes it into a shell would.
func (e *env) obey(message string) {
	e.t.Helper()
	quoted := regexp.MustCompile("`(kubectl [^`]+)`").FindStringSubmatch(message)
	if quoted == nil {
		e.t.Fatalf("no command in %q", message)
	}
	e.succeeded(e.begin(e.Command(e.ctx, "sh", "-c", quoted[1]))())
}

func TestWhatWasMeantToBeKept(t *testing.T) {
	e := newEnv(t, "PipelineRun", "TaskRun", "Scan")
	const defaults = "maxTTL: 90d\nrules:\n- {name: executors, resources: [pods], ttl: 5m, ignoreGuards: [child]}\n" +
		"- {name: reports, resources: [jobs], selector: report, ttl: 5m, keepLast: 1}\n- {name: all, resources: [jobs], ttl: 5m}\n"
	e.configure(defaults)
	d := e.daemon()

	e.run("a misspelt key keeps, and its Event mends it", func(e *env) {
		team := e.namespace("team", "annotations: {ttlgc.io/Hold: \"it's an audit\"}")
		labelled, inside := e.create(workload.Job("labelled").Label("ttlgc.dev/ttl", "7d")), e.create(workload.Job("inside").In("team"))
		e.gone(e.create(workload.Job("own-key").Label("ttlgc.dev/tier", "gold")))
		e.reaches(d, 2, objects, "reason=misspelt-key")
		e.obey(e.warnings(labelled, "MisspeltKey")[0].Message)
		e.obey(e.warnings(team, "MisspeltKey")[0].Message)
		e.reaches(d, 0, objects, "reason=misspelt-key")
		e.equal(map[string]string{"ttlgc.dev/hold": "it's an audit"}, e.get(team).GetAnnotations())
		e.equal(map[string]string{"ttlgc.dev/ttl": "7d"}, e.get(labelled).GetAnnotations())
		e.canary()
		e.untouched(labelled, inside)
	})
	e.run("a misspelt stop button stops", func(e *env) {
		e.kubectl("-n ttlgc-system label configmap ttlgc ttlgc.dev/hold=stop")
		e.reaches(d, 1, "ttlgc_paused")
		e.failed(e.try("ttl resume"), 1, "still paused", "the label ttlgc.dev/hold")
		e.kubectl("-n ttlgc-system label configmap ttlgc ttlgc.dev/hold-")
		e.reaches(d, 0, "ttlgc_paused")
	})
	e.run("never leaves an old run in its keepLast group", func(e *env) {
		old := e.create(workload.Job("old").Label("report", "").At(time.Now().AddDate(0, 0, -400)))
		e.kubectl("annotate job old ttlgc.dev/ttl=never")
		e.contains(e.warnings(old, "TTLCapped")[0].Message, "capped by maxTTL")
		e.canary()
		e.untouched(old)
	})
	e.run("a TTL on a child says that it cannot work", func(e *env) {
		pipeline := e.create(workload.New("PipelineRun", "pipeline").State("running").TTL("1d"))
		task := e.create(workload.New("TaskRun", "task").TTL("1d").OwnedBy(pipeline))
		pod := e.create(workload.New("Pod", "step").TTL("7d").OwnedBy(task))
		_, err := e.SetStatus(e.ctx, pipeline, workload.New("PipelineRun", "").Object())
		e.must(err)
		message := e.warnings(pod, "OverrideIneffective")[0].Message
		e.contains(e.kubectl("ttl explain pod/step").out, "cannot keep it", "hold -n default pipelineruns.tekton.dev/pipeline",
			"after its Node")
		e.equal([]string(nil), e.verdicts(e.try("ttl explain taskrun/task -o json"))[0].Warnings)
		e.obey(message)
		e.equal([]string(nil), e.verdicts(e.try("ttl explain pod/step -o json"))[0].Warnings)

		late := e.create(workload.New("Pod", "late").OwnedBy(e.create(workload.Job("owner").TTL("1d"))))
		e.annotate(late, "ttl", "never")
		e.warnings(late, "OverrideIneffective")
	})
	e.run("a rule takes a driver's dead executors", func(e *env) {
		driver := e.create(workload.New("Pod", "driver").State("running"))
		wanted := e.create(workload.New("Pod", "wanted").At(time.Now()).OwnedBy(driver))
		e.contains(e.kubectl("ttl hold pod/wanted --reason x").out, "held")
		e.gone(e.create(workload.New("Pod", "executor").OwnedBy(driver)))
		e.untouched(driver, wanted)
	})
	e.run("Helm's Jobs stay, and runs that inherited Flux's labels go", func(e *env) {
		released := e.create(workload.Job("released").Annotate("meta.helm.sh/release-name", "shop"))
		restored := e.create(workload.Job("restored").Label("kustomize.toolkit.fluxcd.io/name", "apps"))
		e.gone(e.create(workload.Job("run").Label("kustomize.toolkit.fluxcd.io/name", "apps").OwnedBy(e.cronJob())))
		e.reaches(d, 1, objects, "reason=helm")
		e.untouched(released, restored)
	})
	e.run("a name that keeps coming back", func(e *env) {
		for range 4 {
			e.gone(e.create(workload.Job("hook").Annotate("helm.sh/hook", "test")))
		}
		for range 2 {
			e.gone(e.create(workload.Job("migrate")))
		}
		e.reaches(d, 0, "ttlgc_recreations_total")
		third := e.create(workload.Job("migrate").State("running"))
		e.obey(e.warnings(third, "Recreated")[0].Message)
		e.reaches(d, 1, "ttlgc_recreations_total", ofJobs)
		e.equal("keep", e.get(third).GetAnnotations()["ttlgc.dev/hold"])
	})
	e.run("a namespaceSelector added by a reload spares cluster-scoped objects", func(e *env) {
		e.grant(daemonAccount, "{apiGroups: [example.com], resources: [scans], verbs: [get, list, watch, delete]}")
		scan := e.create(workload.New("Scan", "scan"))
		e.configure(ownKinds + "\nrules: [{resources: [scans], ttl: 1d}]")
		e.reaches(d, 1, objects, "resource=scans.example.com", "state=scheduled")
		e.configure(ownKinds + "\nrules: [{resources: [scans], ttl: 5m, namespaceSelector: '!keep'}]")
		e.reaches(d, 1, objects, "resource=scans.example.com", "reason=no-ttl")
		e.untouched(scan)
		e.contains(e.kubectl("ttl set scan/scan --clear").out, "kept (no-ttl)")
	})
}

func (e *env) nativeTTL(obj *object) (seconds int64, found bool) {
	e.t.Helper()
	seconds, found, _ = unstructured.NestedInt64(e.get(obj).Object, "spec", "ttlSecondsAfterFinished")
	return seconds, found
}

func (e *env) parked(obj *object) *object {
	e.t.Helper()
	e.eventually(obj.GetName()+" is parked", func() bool {
		_, found := e.nativeTTL(obj)
		return !found && e.get(obj).GetAnnotations()["ttlgc.dev/spec-ttl"] != ""
	})
	return obj
}

func (e *env) restored(obj *object) {
	e.t.Helper()
	e.eventually(obj.GetName()+" has its field back", func() bool {
		_, found := e.nativeTTL(obj)
		return found
	})
}

// withoutDate drops the header that net/http would add.
type withoutDate struct{ http.ResponseWriter }

func (w withoutDate) WriteHeader(code int) {
	w.Header()["Date"] = nil
	w.ResponseWriter.WriteHeader(code)
}

func (w withoutDate) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestParkingAgainstOthers(t *testing.T) {
	e := newEnv(t)
	d := e.daemon()
	const day = 86400

	e.run("what a guard keeps is left to Kubernetes once its annotation has run out", func(e *env) {
		job := e.parked(e.create(workload.Job("guarded").NativeTTL(60).TTL("7d").Label("helm.toolkit.fluxcd.io/name", "x")))
		e.annotate(job, "ttl", "30m")
		e.restored(job)
		e.untouched(job)
	})
	e.run("a controller that undoes parking is not fought", func(e *env) {
		job := e.create(workload.Job("contested").NativeTTL(day).TTL("7d"))
		started := time.Now()
		for range 5 {
			e.patch(e.parked(job),
				`{"metadata": {"annotations": {"ttlgc.dev/spec-ttl": null}}, "spec": {"ttlSecondsAfterFinished": %d}}`, day)
		}
		if took := time.Since(started); took < 3*time.Second { // 0.25 + 0.5 + 1 + 2
			e.t.Errorf("parked five times in %s: it does not back off", took)
		}
		e.contains(e.warnings(job, "OverrideIneffective")[0].Message, "keeps undoing")
	})
	e.run("a hold outlasts server-side apply, and leaves no conflict", func(e *env) {
		apply := func(seconds int) (*object, error) {
			job := workload.Job("applied").NativeTTL(seconds).With("status: null").Object()
			manifest, err := job.MarshalJSON()
			e.must(err)
			return e.For(job).Patch(e.ctx, job.GetName(), types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: "deployer"})
		}
		job, err := apply(day)
		e.must(err)
		e.kubectl("ttl hold job/applied --reason x")
		e.parked(job)
		_, err = apply(day)
		e.must(err)
		e.parked(job)
		e.kubectl("ttl release job/applied")
		e.eventually("the field is back, and is not ttlgc's", func() bool {
			_, found := e.nativeTTL(job)
			return found && !strings.Contains(fmt.Sprint(e.get(job).GetManagedFields()), "{ttlgc ")
		})
		_, err = apply(2 * day)
		e.must(err)
	})
	e.run("a reply with no Date stops deletes, but not parking", func(e *env) {
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(withoutDate{w}, r) })
		due := e.create(workload.Job("due").TTL("0"))
		e.parked(e.create(workload.Job("held").NativeTTL(day).Annotate("ttlgc.dev/hold", "x")))
		e.logs(d, "no Date header")
		e.untouched(due)
		e.proxy.Intercept(nil)
		e.gone(due)
	})
}

func TestThePluginWarnsOfLosses(t *testing.T) {
	e := bareEnv(t)
	_, err := e.InstallRBAC(e.ctx)
	e.must(err)
	e.configure(pluginConfig)

	e.run("an edit that pushes a sibling out of its group", func(e *env) {
		e.create(workload.Job("new").Label("app", "a").At(time.Now()).TTL("1d"))
		e.create(workload.Job("old").Label("app", "a"))
		e.failed(e.try("ttl set job/new --clear"), 1, "job.batch/old", "keepLast", "--force")
		e.contains(e.kubectl("ttl set job/new --clear --force").errOut, "job.batch/old")
	})
	e.run("a release that lets several go", func(e *env) {
		team := e.namespace("team", "annotations: {ttlgc.dev/hold: x}")
		held := func(name string) workload.Builder {
			return workload.Job(name).Label("held", "").Annotate("ttlgc.dev/hold", "x")
		}
		e.create(held("expired").TTL("0"))
		e.create(held("parked").Annotate("ttlgc.dev/spec-ttl", "60").Label("helm.toolkit.fluxcd.io/name", "x"))
		e.createMany(2, workload.Job("inside").In("team").TTL("0"))
		e.failed(e.try("ttl release jobs -l held"), 1, "2 objects", "job.batch/expired, job.batch/parked", "--force")
		e.failed(e.try("ttl release namespace/team"), 1, "2 objects", "--force")
		e.equal("x", e.get(team).GetAnnotations()["ttlgc.dev/hold"])
		e.kubectl("ttl release job/expired")
		e.kubectl("ttl release namespace/team --force")
	})
	e.run("a dump without managedFields", func(e *env) {
		e.create(workload.New("Pod", "evicted").State("evicted").TTL("30m"))
		plain := e.kubectl("ttl explain --no-config -f", e.file("plain.yaml", e.kubectl("get pods,jobs -o yaml").out))
		e.contains(plain.errOut, "pod/evicted", "--show-managed-fields")
		e.equal(1, strings.Count(plain.errOut, "\n"))
		whole := e.kubectl("ttl explain --no-config -o json -f",
			e.file("whole.yaml", e.kubectl("get pods -o yaml --show-managed-fields").out))
		e.equal([]string{"", "scheduled"}, []string{whole.errOut, e.verdicts(whole)[0].State})
	})
	e.run("check warns of an ambiguous rule, which still loads", func(e *env) {
		config := e.file("comma.yaml", cluster.ConfigText("rules: [{resources: [jobs], ttl: 'failed=1,5d'}]"))
		e.contains(e.kubectl("ttl check", config).errOut, "line 3: rules[0].ttl: this rule keeps its objects", "1.5d")
	})
}
