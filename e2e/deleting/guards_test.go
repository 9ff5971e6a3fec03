package deleting

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const (
	keptForDescendant = "reason=descendant"
	keptForVolumes    = "reason=volumes"
)

func TestTheGuardDescendant(t *testing.T) {
	e := harness.New(t, "Workflow", "PipelineRun", "TaskRun", "JobSet")
	e.Configure("propagation: Background\nrules: [{resources: [workflows], ttl: 5m}]")
	// These are there before the daemon, whose list of Jobs comes last.
	parent := e.Create(workload.New("Workflow", "parent"))
	middle := e.Create(workload.New("Workflow", "middle").OwnedBy(parent))
	running := e.Create(workload.Job("running").State("running").FixedStart().OwnedBy(middle))
	listJobs := make(chan struct{})
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/apis/batch/v1/jobs" {
			<-listJobs
		}
		next.ServeHTTP(w, r)
	})
	d := e.Spawn(nil, cluster.ConfigMapFlag)

	e.Run("an owner waits for every kind to be listed", func() {
		defer close(listJobs)
		d.Logs(`"synced","resource":"workflows.argoproj.io"`)
		d.Reaches(1, harness.Objects, "reason=error")
	})
	e.Run("an unfinished one keeps, at any depth", func() {
		d.Reaches(1, harness.Objects, keptForDescendant)
		e.Contains(e.Kubectl("ttl list wf").Out, "kept:descendant")
		e.Contains(e.Kubectl("ttl explain wf/parent").Out, "kept (descendant)", "jobs.batch/running has not finished")
		e.Untouched(parent, middle, running)
		e.SetStatus(running, workload.Job("").FixedStart().Object())
		e.Gone(parent, middle, running)
	})
	e.Run("a running Pod does not, and cannot be held", func() {
		job := e.Create(workload.Job("trainer"))
		server := e.Create(workload.New("Pod", "server").State("running").OwnedBy(job))
		e.Try("ttl hold pod/server --reason x").Fails(1, "use job.batch/trainer")
		e.Annotate(job, "ttl", "0")
		e.Gone(job, server)
	})
	e.Run("a held Pod keeps its Job, and parks its field", func() {
		job := e.Create(workload.Job("crashed").NativeTTL(86400))
		pod := e.Create(workload.New("Pod", "crashed").OwnedBy(job))
		e.Contains(e.Kubectl("ttl hold pod/crashed --reason debugging").Out, "goes with job.batch/crashed, which is kept (descendant)")
		e.Parked(job)
		e.Annotate(job, "ttl", "0")
		d.Reaches(1, harness.Objects, keptForDescendant)
		explanation := e.Kubectl("ttl explain job/crashed").Out
		e.Contains(explanation, "pods/crashed", "debugging")
		e.Untouched(job, pod)
		e.Obey(explanation)
		e.Gone(job, pod)
	})
	e.Run("a held JobSet parks the field of its Jobs", func() {
		set := e.Create(workload.New("JobSet", "set").State("running"))
		job := e.Create(workload.Job("member").NativeTTL(86400).OwnedBy(set))
		e.Canary("JobSet", "Job")
		e.Kubectl("ttl hold jobset/set --reason x")
		e.Parked(job)
		e.Kubectl("ttl release jobset/set")
		e.Restored(job)
	})
	e.Run("release removes the copies of a hold, and no other", func() {
		held := func(kind, name, reason string) workload.Builder {
			return workload.New(kind, name).Annotate("ttlgc.dev/hold", reason)
		}
		pipeline := e.Create(held("PipelineRun", "pipeline", "audit").TTL("0"))
		task := e.Create(held("TaskRun", "task", "audit").OwnedBy(pipeline))
		copied, own := e.Create(held("Pod", "copied", "audit").OwnedBy(task)), e.Create(held("Pod", "own", "mine").OwnedBy(task))
		stranger := e.Create(held("Pod", "stranger", "audit").OwnedBy(e.Create(workload.Job("stranger"))))
		e.Contains(e.Kubectl("ttl release pipelinerun/pipeline").Out, "kept (descendant)", "pods/own", "pod/copied released")
		for obj, want := range map[*cluster.Object]string{task: "", copied: "", own: "mine", stranger: "audit"} {
			e.Equal(want, e.Get(obj).GetAnnotations()["ttlgc.dev/hold"])
		}
		d.Reaches(1, harness.Objects, keptForDescendant)
		e.Annotate(own, "hold", nil)
		e.Gone(pipeline, task, own)
	})
	e.Run("a kind that cannot be read is doubt, and is named", func() {
		e.Proxy.Refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/taskruns") })
		e.Proxy.CutWatches()
		d.Reaches(0, harness.Ready, "resource=taskruns.tekton.dev")
		blind := e.Create(workload.New("PipelineRun", "blind").TTL("0"))
		d.Reaches(1, harness.Objects, "reason=error")
		e.Eventually("explain names it", func() bool {
			return strings.Contains(e.Kubectl("ttl explain pipelinerun/blind").Out, "taskruns.tekton.dev cannot be read")
		})
		e.Untouched(blind)
		e.Proxy.Intercept(nil)
		e.Gone(blind)
	})
}

func TestTheGuardVolumes(t *testing.T) {
	e := harness.New(t, "JobSet", "PipelineRun")
	const rule = "propagation: Background\nrules: [{resources: ['*'], ttl: 5m}]"
	e.Configure("")
	set := e.Create(workload.New("JobSet", "training"))
	checkpoints := e.Create(workload.VolumeClaim("checkpoints", "500Gi").OwnedBy(e.Create(workload.Job("worker").OwnedBy(set))))
	pipeline, job := e.Create(workload.New("PipelineRun", "build")), e.Create(workload.Job("ephemeral"))
	e.Create(workload.VolumeClaim("workspace", "1Gi").OwnedBy(pipeline))
	e.Create(workload.VolumeClaim("temporary", "2Gi").OwnedBy(e.Create(workload.New("Pod", "ephemeral").OwnedBy(job))))
	plan := func(config string) string {
		return e.Kubectl("ttl plan --config", e.File("config.yaml", cluster.ConfigText(config))).Out
	}

	e.Run("plan names the claims that go", func() {
		guarded := plan(rule)
		e.Contains(guarded, "2 PersistentVolumeClaims of 3Gi", "workspace", "temporary")
		e.Equal(false, strings.Contains(guarded, "checkpoints"))
		e.Contains(plan("rules: [{resources: [jobsets], ttl: 5m, ignoreGuards: [volumes]}]"),
			"checkpoints", "500Gi", "jobset.jobset.x-k8s.io/training")
	})
	e.Configure(rule)
	e.Proxy.Refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims") })
	d := e.Daemon()
	e.Run("claims that cannot be read keep what a rule would delete", func() {
		e.Gone(pipeline)
		d.Reaches(2, harness.Objects, "reason=error")
		e.Eventually("explain names them", func() bool {
			return strings.Contains(e.Kubectl("ttl explain job/ephemeral").Out, "persistentvolumeclaims cannot be read")
		})
		e.Spared(set, job)
	})
	e.Run("a rule takes only scratch space", func() {
		e.Gone(job)
		d.Reaches(1, harness.Objects, keptForVolumes)
		e.Eventually("explain names the claim", func() bool {
			explanation := e.Kubectl("ttl explain jobset/training").Out
			return strings.Contains(explanation, "kept (volumes)") && strings.Contains(explanation, "checkpoints (500Gi)")
		})
		e.Untouched(set, checkpoints)
	})
	e.Run("an object goes once its claim has left it", func() {
		owner := e.Create(workload.Job("owner").Annotate("ttlgc.dev/hold", "until the claim is known"))
		claim := e.Create(workload.VolumeClaim("moved", "1Gi").OwnedBy(owner))
		// Claims come in order, so the daemon knows that one once this later one keeps a Job that is not due.
		e.Create(workload.VolumeClaim("later", "1Gi").OwnedBy(e.Create(workload.Job("recent").At(time.Now()))))
		d.Reaches(2, harness.Objects, keptForVolumes)
		e.Annotate(owner, "hold", nil)
		d.Reaches(3, harness.Objects, keptForVolumes)
		e.Patch(claim, `{"metadata": {"ownerReferences": null}}`)
		e.Gone(owner)
		e.Untouched(claim)
	})
	e.Run("its own TTL lifts the guard, and the cluster takes the claim", func() {
		e.Contains(e.Kubectl("ttl set jobset/training 1m --force").ErrOut, "checkpoints (500Gi)")
		e.Gone(set)
		e.Terminating(checkpoints)
		e.Equal(0, len(e.Proxy.Matching(func(r cluster.Request) bool {
			return r.Method != http.MethodGet && strings.Contains(r.Path, "persistentvolumeclaims")
		})))
	})
}

// Each object here comes due by the clock, after its watches have gone silent.
func TestWhatASilentWatchHides(t *testing.T) {
	e := harness.New(t)
	e.Configure("rules: [{resources: [jobs], selector: counted, keepAtMost: 20}, {resources: [jobs], selector: brief, podTTL: 5m}]")
	var silent atomic.Bool
	e.Proxy.Intercept(cluster.SilenceWatches(silent.Load))
	d := e.Daemon()
	counted := func(name string, ago time.Duration) workload.Builder {
		return workload.Job(name).Label("counted", "").At(time.Now().Add(-ago))
	}
	newest, middle := e.CreateMany(10, counted("newest", time.Hour)), e.CreateMany(10, counted("middle", 2*time.Hour))
	small, large := e.Create(workload.Job("small")), e.Create(workload.Job("large"))
	pods := []*cluster.Object{
		e.Create(workload.New("Pod", "small").OwnedBy(small)), e.CreateMany(12, workload.New("Pod", "large").OwnedBy(large))[7],
	}
	soon := time.Now().Add(8 * time.Second).Format(time.RFC3339)
	oldest := e.CreateMany(3, counted("oldest", 3*time.Hour).Annotate("ttlgc.dev/hold-until", soon))
	for _, owner := range []*cluster.Object{small, large} {
		e.Annotate(owner, "hold-until", soon)
		e.Annotate(owner, "ttl", "0")
	}
	brief := e.Create(workload.Job("brief").Label("brief", ""))
	ofBrief := e.Create(workload.New("Pod", "brief").OwnedBy(brief).Annotate("ttlgc.dev/hold-until", soon))
	e.Canary("Job")
	d.Reaches(6, harness.Objects, "reason=hold")
	d.Reaches(13, harness.Objects, "reason=child")

	silent.Store(true)
	for _, obj := range append(pods, brief) {
		e.Annotate(obj, "hold", "x")
	}
	for _, job := range middle {
		e.Remove(job)
	}
	e.Eventually("their time has come, and been dealt with", func() bool {
		return d.Metric(harness.Expirations) > 6 && d.Metric(harness.Objects, "state=due") == 0
	})
	e.Untouched(append(append(newest, oldest...), small, large, ofBrief)...)
	d.Reaches(2, harness.Objects, keptForDescendant)
}

func TestTheStopButtonIsReadLast(t *testing.T) {
	e := harness.New(t)
	var slow, silent atomic.Bool
	answered := make(chan struct{}, 1)
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if cluster.IsWatch(r) && strings.HasSuffix(r.URL.Path, "/configmaps") {
			cluster.SilenceWatches(silent.Load)(w, r, next)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/configmaps/ttlgc") && slow.CompareAndSwap(true, false) {
			w = &lateWriter{ResponseWriter: w, answered: answered}
		}
		next.ServeHTTP(w, r)
	})
	d := e.Daemon()
	e.Canary("Job")
	silent.Store(true)
	slow.Store(true)
	job := e.Create(workload.Job("late").At(time.Now()).TTL("3s"))
	e.Eventually("the button has been read", func() bool { return len(answered) > 0 })
	e.Annotate(harness.ConfigMap(), "hold", "stop")
	e.Eventually("the attempt is over", func() bool { return d.Metric("ttlgc_paused") == 1 || d.Metric(harness.Deletions) > 1 })
	e.Untouched(job)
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
