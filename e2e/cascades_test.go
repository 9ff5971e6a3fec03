package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const (
	keptForDescendant = "reason=descendant"
	keptForVolumes    = "reason=volumes"
)

func TestTheGuardDescendant(t *testing.T) {
	e := newEnv(t, "Workflow", "PipelineRun", "TaskRun", "JobSet")
	e.configure("propagation: Background\nrules: [{resources: [workflows], ttl: 5m}]")
	// These are there before the daemon, whose list of Jobs comes last.
	parent := e.create(workload.New("Workflow", "parent"))
	middle := e.create(workload.New("Workflow", "middle").OwnedBy(parent))
	running := e.create(workload.Job("running").State("running").FixedStart().OwnedBy(middle))
	listJobs := make(chan struct{})
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/apis/batch/v1/jobs" {
			<-listJobs
		}
		next.ServeHTTP(w, r)
	})
	d := e.spawn(nil, cluster.ConfigMapFlag)

	e.run("an owner waits for every kind to be listed", func(e *env) {
		defer close(listJobs)
		e.logs(d, `"synced","resource":"workflows.argoproj.io"`)
		e.reaches(d, 1, objects, "reason=error")
	})
	e.run("an unfinished one keeps, at any depth", func(e *env) {
		e.reaches(d, 1, objects, keptForDescendant)
		e.contains(e.kubectl("ttl list wf").out, "kept:descendant")
		e.contains(e.kubectl("ttl explain wf/parent").out, "kept (descendant)", "jobs.batch/running has not finished")
		e.untouched(parent, middle, running)
		_, err := e.SetStatus(e.ctx, running, workload.Job("").FixedStart().Object())
		e.must(err)
		e.gone(parent, middle, running)
	})
	e.run("a running Pod does not, and cannot be held", func(e *env) {
		job := e.create(workload.Job("trainer"))
		server := e.create(workload.New("Pod", "server").State("running").OwnedBy(job))
		e.failed(e.try("ttl hold pod/server --reason x"), 1, "use job.batch/trainer")
		e.annotate(job, "ttl", "0")
		e.gone(job, server)
	})
	e.run("a held Pod keeps its Job, and parks its field", func(e *env) {
		job := e.create(workload.Job("crashed").NativeTTL(86400))
		pod := e.create(workload.New("Pod", "crashed").OwnedBy(job))
		e.contains(e.kubectl("ttl hold pod/crashed --reason debugging").out, "goes with job.batch/crashed, which is kept (descendant)")
		e.parked(job)
		e.annotate(job, "ttl", "0")
		e.reaches(d, 1, objects, keptForDescendant)
		explanation := e.kubectl("ttl explain job/crashed").out
		e.contains(explanation, "pods/crashed", "debugging")
		e.untouched(job, pod)
		e.obey(explanation)
		e.gone(job, pod)
	})
	e.run("a held JobSet parks the field of its Jobs", func(e *env) {
		set := e.create(workload.New("JobSet", "set").State("running"))
		job := e.create(workload.Job("member").NativeTTL(86400).OwnedBy(set))
		e.canary()
		e.kubectl("ttl hold jobset/set --reason x")
		e.parked(job)
		e.kubectl("ttl release jobset/set")
		e.restored(job)
	})
	e.run("release removes the copies of a hold, and no other", func(e *env) {
		held := func(kind, name, reason string) workload.Builder {
			return workload.New(kind, name).Annotate("ttlgc.dev/hold", reason)
		}
		pipeline := e.create(held("PipelineRun", "pipeline", "audit").TTL("0"))
		task := e.create(held("TaskRun", "task", "audit").OwnedBy(pipeline))
		copied, own := e.create(held("Pod", "copied", "audit").OwnedBy(task)), e.create(held("Pod", "own", "mine").OwnedBy(task))
		stranger := e.create(held("Pod", "stranger", "audit").OwnedBy(e.create(workload.Job("stranger"))))
		e.contains(e.kubectl("ttl release pipelinerun/pipeline").out, "kept (descendant)", "pods/own", "pod/copied released")
		for obj, want := range map[*object]string{task: "", copied: "", own: "mine", stranger: "audit"} {
			e.equal(want, e.get(obj).GetAnnotations()["ttlgc.dev/hold"])
		}
		e.reaches(d, 1, objects, keptForDescendant)
		e.annotate(own, "hold", nil)
		e.gone(pipeline, task, own)
	})
	e.run("a kind that cannot be read is doubt, and is named", func(e *env) {
		e.refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/taskruns") })
		e.proxy.CutWatches()
		e.reaches(d, 0, ready, "resource=taskruns.tekton.dev")
		blind := e.create(workload.New("PipelineRun", "blind").TTL("0"))
		e.reaches(d, 1, objects, "reason=error")
		e.eventually("explain names it", func() bool {
			return strings.Contains(e.kubectl("ttl explain pipelinerun/blind").out, "taskruns.tekton.dev cannot be read")
		})
		e.canary()
		e.untouched(blind)
		e.proxy.Intercept(nil)
		e.gone(blind)
	})
}

func TestTheGuardVolumes(t *testing.T) {
	e := newEnv(t, "JobSet", "PipelineRun")
	const rule = "propagation: Background\nrules: [{resources: ['*'], ttl: 5m}]"
	e.configure("")
	set := e.create(workload.New("JobSet", "training"))
	checkpoints := e.create(workload.VolumeClaim("checkpoints", "500Gi").OwnedBy(e.create(workload.Job("worker").OwnedBy(set))))
	pipeline, job := e.create(workload.New("PipelineRun", "build")), e.create(workload.Job("ephemeral"))
	e.create(workload.VolumeClaim("workspace", "1Gi").OwnedBy(pipeline))
	e.create(workload.VolumeClaim("temporary", "2Gi").OwnedBy(e.create(workload.New("Pod", "ephemeral").OwnedBy(job))))
	plan := func(e *env, config string) string {
		return e.kubectl("ttl plan --config", e.file("config.yaml", cluster.ConfigText(config))).out
	}

	e.run("plan names the claims that go", func(e *env) {
		guarded := plan(e, rule)
		e.contains(guarded, "2 PersistentVolumeClaims of 3Gi", "workspace", "temporary")
		e.equal(false, strings.Contains(guarded, "checkpoints"))
		e.contains(plan(e, "rules: [{resources: [jobsets], ttl: 5m, ignoreGuards: [volumes]}]"),
			"checkpoints", "500Gi", "jobset.jobset.x-k8s.io/training")
	})
	e.configure(rule)
	e.refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims") })
	d := e.daemon()
	e.run("claims that cannot be read keep what a rule would delete", func(e *env) {
		e.gone(pipeline)
		e.reaches(d, 2, objects, "reason=error")
		e.eventually("explain names them", func() bool {
			return strings.Contains(e.kubectl("ttl explain job/ephemeral").out, "persistentvolumeclaims cannot be read")
		})
		e.canary()
		e.untouched(set, job)
	})
	e.run("a rule takes only scratch space", func(e *env) {
		e.gone(job)
		e.reaches(d, 1, objects, keptForVolumes)
		e.eventually("explain names the claim", func() bool {
			explanation := e.kubectl("ttl explain jobset/training").out
			return strings.Contains(explanation, "kept (volumes)") && strings.Contains(explanation, "checkpoints (500Gi)")
		})
		e.untouched(set, checkpoints)
	})
	e.run("an object goes once its claim has left it", func(e *env) {
		owner := e.create(workload.Job("owner").Annotate("ttlgc.dev/hold", "until the claim is known"))
		claim := e.create(workload.VolumeClaim("moved", "1Gi").OwnedBy(owner))
		e.canary()
		e.annotate(owner, "hold", nil)
		e.reaches(d, 2, objects, keptForVolumes)
		e.patch(claim, `{"metadata": {"ownerReferences": null}}`)
		e.gone(owner)
		e.untouched(claim)
	})
	e.run("its own TTL lifts the guard, and the cluster takes the claim", func(e *env) {
		e.contains(e.kubectl("ttl set jobset/training 1m --force").errOut, "checkpoints (500Gi)")
		e.gone(set)
		e.terminating(checkpoints)
		e.equal(0, len(e.requests(func(r cluster.Request) bool {
			return r.Method != http.MethodGet && strings.Contains(r.Path, "persistentvolumeclaims")
		})))
	})
}

// Each object here comes due by the clock, after its watches have gone silent.
func TestWhatASilentWatchHides(t *testing.T) {
	e := newEnv(t)
	e.configure("rules: [{resources: [jobs], selector: counted, keepAtMost: 20}]")
	var silent atomic.Bool
	e.proxy.Intercept(cluster.SilenceWatches(silent.Load))
	d := e.daemon()
	counted := func(name string, ago time.Duration) workload.Builder {
		return workload.Job(name).Label("counted", "").At(time.Now().Add(-ago))
	}
	newest, middle := e.createMany(10, counted("newest", time.Hour)), e.createMany(10, counted("middle", 2*time.Hour))
	small, large := e.create(workload.Job("small")), e.create(workload.Job("large"))
	pods := []*object{
		e.create(workload.New("Pod", "small").OwnedBy(small)), e.createMany(12, workload.New("Pod", "large").OwnedBy(large))[7],
	}
	soon := time.Now().Add(8 * time.Second).Format(time.RFC3339)
	oldest := e.createMany(3, counted("oldest", 3*time.Hour).Annotate("ttlgc.dev/hold-until", soon))
	for _, owner := range []*object{small, large} {
		e.annotate(owner, "hold-until", soon)
		e.annotate(owner, "ttl", "0")
	}
	e.canary()
	e.reaches(d, 5, objects, "reason=hold")
	e.reaches(d, 13, objects, "reason=child")

	silent.Store(true)
	for _, pod := range pods {
		e.annotate(pod, "hold", "x")
	}
	for _, job := range middle {
		e.remove(job)
	}
	e.eventually("their time has come, and been dealt with", func() bool {
		return e.metric(d, expirations) > 5 && e.metric(d, objects, "state=due") == 0
	})
	e.untouched(append(append(newest, oldest...), small, large)...)
	e.reaches(d, 2, objects, keptForDescendant)
}

func TestTheStopButtonIsReadLast(t *testing.T) {
	e := newEnv(t)
	var slow, silent atomic.Bool
	answered := make(chan struct{}, 1)
	e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if cluster.IsWatch(r) && strings.HasSuffix(r.URL.Path, "/configmaps") {
			cluster.SilenceWatches(silent.Load)(w, r, next)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/configmaps/ttlgc") && slow.CompareAndSwap(true, false) {
			w = &lateWriter{ResponseWriter: w, answered: answered}
		}
		next.ServeHTTP(w, r)
	})
	d := e.daemon()
	e.canary()
	silent.Store(true)
	slow.Store(true)
	job := e.create(workload.Job("late").At(time.Now()).TTL("3s"))
	e.eventually("the button has been read", func() bool { return len(answered) > 0 })
	e.annotate(e.configMap(), "hold", "stop")
	e.eventually("the attempt is over", func() bool { return e.metric(d, "ttlgc_paused") == 1 || e.metric(d, deletions) > 1 })
	e.untouched(job)
}

// lateWriter holds a reply back for some seconds after the API server has given it.
type lateWriter struct {
	http.ResponseWriter
	answered chan struct{}
}

func (w *lateWriter) WriteHeader(code int) {
	w.answered <- struct{}{}
	time.Sleep(3 * time.Second)
	w.ResponseWriter.WriteHeader(code)
}
