package policy

import (
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestWhatWasMeantToBeKept(t *testing.T) {
	e := harness.New(t, "PipelineRun", "TaskRun", "Scan")
	const defaults = "maxTTL: 90d\nrules:\n- {name: executors, resources: [pods], ttl: 5m, ignoreGuards: [child]}\n" +
		"- {name: reports, resources: [jobs], selector: report, ttl: 5m, keepLast: 1}\n- {name: all, resources: [jobs], ttl: 5m}\n"
	e.Configure(defaults)
	d := e.Daemon()

	e.Run("a misspelt key keeps, and its Event mends it", func() {
		team := e.Namespace("team", "annotations: {ttlgc.io/Hold: \"it's an audit\"}")
		labelled, inside := e.Create(workload.Job("labelled").Label("ttlgc.dev/ttl", "7d")), e.Create(workload.Job("inside").In("team"))
		e.Gone(e.Create(workload.Job("own-key").Label("ttlgc.dev/tier", "gold")))
		d.Reaches(2, harness.Objects, "reason=misspelt-key")
		e.Obey(e.Warnings(labelled, "MisspeltKey")[0].Message)
		e.Obey(e.Warnings(team, "MisspeltKey")[0].Message)
		d.Reaches(0, harness.Objects, "reason=misspelt-key")
		e.Equal(map[string]string{"ttlgc.dev/hold": "it's an audit"}, e.Get(team).GetAnnotations())
		e.Equal(map[string]string{"ttlgc.dev/ttl": "7d"}, e.Get(labelled).GetAnnotations())
		e.Spared(labelled, inside)
	})
	e.Run("a misspelt stop button stops", func() {
		e.Kubectl("-n ttlgc-system label configmap ttlgc ttlgc.dev/hold=stop")
		d.Reaches(1, "ttlgc_paused")
		e.Try("ttl resume").Fails(1, "still paused", "the label ttlgc.dev/hold")
		e.Kubectl("-n ttlgc-system label configmap ttlgc ttlgc.dev/hold-")
		d.Reaches(0, "ttlgc_paused")
	})
	e.Run("never leaves an old run in its keepLast group", func() {
		old := e.Create(workload.Job("old").Label("report", "").At(time.Now().AddDate(0, 0, -400)))
		e.Kubectl("annotate job old ttlgc.dev/ttl=never")
		e.Contains(e.Warnings(old, "TTLCapped")[0].Message, "capped by maxTTL")
		e.Spared(old)
	})
	e.Run("a TTL on a child says that it cannot work", func() {
		pipeline := e.Create(workload.New("PipelineRun", "pipeline").State("running").TTL("1d"))
		task := e.Create(workload.New("TaskRun", "task").TTL("1d").OwnedBy(pipeline))
		pod := e.Create(workload.New("Pod", "step").TTL("7d").OwnedBy(task))
		e.SetStatus(pipeline, workload.New("PipelineRun", "").Object())
		message := e.Warnings(pod, "OverrideIneffective")[0].Message
		e.Contains(e.Kubectl("ttl explain pod/step").Out, "cannot keep it", "hold -n default pipelineruns.tekton.dev/pipeline",
			"after its Node")
		e.Equal([]string(nil), e.Try("ttl explain taskrun/task -o json").Verdicts()[0].Warnings)
		e.Obey(message)
		e.Equal([]string(nil), e.Try("ttl explain pod/step -o json").Verdicts()[0].Warnings)

		late := e.Create(workload.New("Pod", "late").OwnedBy(e.Create(workload.Job("owner").TTL("1d"))))
		e.Annotate(late, "ttl", "never")
		e.Warnings(late, "OverrideIneffective")
	})
	e.Run("a rule takes a driver's dead executors", func() {
		driver := e.Create(workload.New("Pod", "driver").State("running"))
		wanted := e.Create(workload.New("Pod", "wanted").At(time.Now()).OwnedBy(driver))
		e.Contains(e.Kubectl("ttl hold pod/wanted --reason x").Out, "held")
		e.Gone(e.Create(workload.New("Pod", "executor").OwnedBy(driver)))
		e.Untouched(driver, wanted)
	})
	e.Run("Helm's Jobs stay, and runs that inherited Flux's labels go", func() {
		released := e.Create(workload.Job("released").Annotate("meta.helm.sh/release-name", "shop"))
		restored := e.Create(workload.Job("restored").Label("kustomize.toolkit.fluxcd.io/name", "apps"))
		e.Gone(e.Create(workload.Job("run").Label("kustomize.toolkit.fluxcd.io/name", "apps").OwnedBy(e.CronJob())))
		d.Reaches(1, harness.Objects, "reason=helm")
		e.Untouched(released, restored)
	})
	e.Run("a name that keeps coming back", func() {
		for range 4 {
			e.Gone(e.Create(workload.Job("hook").Annotate("helm.sh/hook", "test")))
		}
		for range 2 {
			e.Gone(e.Create(workload.Job("migrate")))
		}
		d.Reaches(0, "ttlgc_recreations_total")
		third := e.Create(workload.Job("migrate").State("running"))
		e.Obey(e.Warnings(third, "Recreated")[0].Message)
		d.Reaches(1, "ttlgc_recreations_total", harness.OfJobs)
		e.Equal("keep", e.Get(third).GetAnnotations()["ttlgc.dev/hold"])
	})
	e.Run("a namespaceSelector added by a reload spares cluster-scoped objects", func() {
		e.Grant(harness.DaemonAccount, "{apiGroups: [example.com], resources: [scans], verbs: [get, list, watch, delete]}")
		scan := e.Create(workload.New("Scan", "scan"))
		e.Configure(harness.OwnKinds + "\nrules: [{resources: [scans], ttl: 1d}]")
		d.Reaches(1, harness.Objects, "resource=scans.example.com", "state=scheduled")
		e.Configure(harness.OwnKinds + "\nrules: [{resources: [scans], ttl: 5m, namespaceSelector: '!keep'}]")
		d.Reaches(1, harness.Objects, "resource=scans.example.com", "reason=no-ttl")
		e.Untouched(scan)
		e.Contains(e.Kubectl("ttl set scan/scan --clear").Out, "kept (no-ttl)")
	})
}
