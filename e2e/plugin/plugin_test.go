package plugin

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const reportsAndFlows = `rules:
  - {name: reports, resources: [jobs], selector: app, ttl: 5m, keepLast: 1, groupBy: app}
  - {name: flows, resources: [wf], ttl: "30m,failed=3d"}
`

func TestListAgreesWithTheDaemon(t *testing.T) {
	e := harness.New(t, "Workflow", "PipelineRun", "TaskRun", "SparkApplication", "VolcanoJob", "RayJob")
	e.Configure(reportsAndFlows)
	e.Namespace("defaulted", "annotations: {ttlgc.dev/ttl: 10m}")
	e.Namespace("held", "annotations: {ttlgc.dev/hold: audit}")
	var population []*cluster.Object
	kindIDs := []string{"Job", "Workflow", "PipelineRun", "VolcanoJob", "RayJob"}
	for i, id := range kindIDs {
		for state := range workload.KindOf(id).States {
			for j, namespace := range []string{"default", "defaulted", "held"} {
				b := workload.New(id, state).State(state).In(namespace)
				variants := []workload.Builder{b, b.TTL("0"), b.TTL("failed=1d"), b.TTL("1y"), b.Label("app", "a"),
					b.Label("helm.toolkit.fluxcd.io/name", "x")}
				population = append(population, e.Create(variants[(len(state)+i+j)%len(variants)]))
			}
		}
	}
	population = append(population, e.CreateMany(3, workload.Job("report").Label("app", "report"))...)
	due := map[string]bool{}
	listed := e.Try("ttl list -A -o json").Verdicts()
	for _, v := range listed {
		if v.State == "due" {
			due[v.Resource+" "+v.Namespace+"/"+v.Name] = true
		}
	}
	if len(listed) != len(population) || len(due) < 10 {
		t.Fatalf("%d of %d listed, %d due", len(listed), len(population), len(due))
	}
	d := e.Daemon()
	d.Reaches(len(due), harness.Deletions)
	e.Canary(kindIDs...)
	for _, obj := range population {
		resource := strings.ToLower(obj.GetKind()) + "s." + obj.GroupVersionKind().Group
		if due[resource+" "+obj.GetNamespace()+"/"+obj.GetName()] {
			e.Gone(obj)
		} else {
			e.Untouched(obj)
		}
	}
	reportKnowsTheDaemon(e)
}

func TestPluginQuestions(t *testing.T) {
	e := harness.New(t, "Workflow", "PipelineRun", "TaskRun")
	e.Configure(reportsAndFlows)
	e.Namespace("team", "annotations: {ttlgc.dev/ttl: 1d}")
	end := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	e.Create(workload.Job("override").In("team").At(end).TTL("7d").NativeTTL(60))
	e.Create(workload.Job("held").In("team").Annotate("ttlgc.dev/hold", "\x1b[2Jwipe\nthe screen"))
	e.Create(workload.Job("new").Label("app", "a").At(end))
	e.Create(workload.Job("old").Label("app", "a").Label("only", "this").At(end.Add(-time.Hour)))
	e.Create(workload.Job("plain"))
	e.Create(workload.New("Workflow", "flow").State("failed"))
	e.Create(workload.New("TaskRun", "task").OwnedBy(e.Create(workload.New("PipelineRun", "pipeline").State("running"))))

	e.Run("list", func() {
		table := e.Kubectl("ttl list").Out
		e.Contains(harness.Squeezed(table),
			"NAME OUTCOME FINISHED TTL SOURCE STATE EXPIRES OWNS\n", "job/new succeeded 60m ago 5m rule:reports kept:keep-last - -\n",
			"workflow/flow failed 60m ago 3d rule:flows scheduled in 2d22h -\n", "pipelinerun/pipeline - - - - unfinished - 1\n")
		e.Equal(false, strings.Contains(table, "taskrun"))
		e.Equal("pipelinerun.tekton.dev/pipeline\n", e.Kubectl("get pipelinerun/pipeline -o name").Out)
		for _, asked := range []string{"--children", "tr", "--reason child", "--no-headers"} {
			e.Contains(harness.Squeezed(e.Kubectl("ttl list "+asked).Out), "/task succeeded 60m ago - owner kept:child -")
		}
		e.Equal("job.batch/old\n", e.Kubectl("ttl list -l only=this --state due -o name").Out) // Ranking comes before the filter.
		e.Equal("job.batch/old\n", e.Kubectl("ttl list job old --state due -o name").Out)
		e.Equal("job.batch/plain\ntaskrun.tekton.dev/task\n",
			e.Kubectl("ttl list jobs,tr -A --reason no-ttl,child -o name --context private").Out)
		e.Contains(harness.Squeezed(e.Kubectl("ttl list -A --summary").Out), "team jobs 0 1 0 0 1 hold=1\n", "(total) - 1 2 1 0 4 hold=1")
		counts := harness.Squeezed(e.Kubectl("ttl list -A --summary --no-headers").Out)
		e.Contains(counts, "default jobs.batch 0 0 1 0 2 no-ttl=1,keep-last=1\n")
		e.Equal(false, strings.Contains(counts, "total"))
		e.Contains(e.Kubectl("ttl list -n team -o wide").Out, `"\x1b[2Jwipe\nthe screen"`)
		e.Equal([]harness.Verdict{{
			Resource: "jobs.batch", Namespace: "team", Name: "override", State: "scheduled", Outcome: "succeeded",
			TTL: "7d", Source: "object",
			FinishedAt: end.Format(time.RFC3339), ExpiresAt: end.AddDate(0, 0, 7).Format(time.RFC3339),
			Message: "it succeeded, and its TTL is 7d, from its annotation ttlgc.dev/ttl",
		}}, e.Try("ttl list job/override -n team -o json").Verdicts())
		e.Equal(e.Try("ttl list -A -o json").Verdicts(), e.Try("ttl list -A -o yaml").Verdicts())
		e.Equal([]harness.Verdict{}, e.Try("ttl list -n kube-public -o json").Verdicts())
		e.Try("ttl list --state gone").Fails(1, "is not one of")
		e.Try("ttl list jbos").Fails(1, "did you mean jobs.batch?")
		e.Try("ttl list rayjobs").Fails(1, "does not serve it")
	})
	e.Run("as a user with few rights", func() {
		e.Grant("{kind: User, name: viewer}", "{apiGroups: [batch, ''], resources: [jobs, namespaces], verbs: [get, list]}")
		r := e.Kubectl("ttl list -o name --as viewer")
		e.Equal("job.batch/new\njob.batch/old\njob.batch/plain\n", r.Out)
		e.Contains(r.ErrOut, "Warning: skipped the kinds that you may not list: pods, workflows.argoproj.io, "+
			"pipelineruns.tekton.dev, taskruns.tekton.dev\n", "cannot list persistentvolumeclaims")
		e.Equal(2, strings.Count(r.ErrOut, "\n"))
		e.Try("ttl list --as nobody").Fails(1, "may not list any")
		unread := e.Try("ttl list --as viewer --config-map default/secret")
		unread.Fails(1, "cannot read the config", "--no-config")
		e.Equal("", unread.Out)
		e.Equal("no-ttl", e.Try("ttl list job/old -o json --no-config").Verdicts()[0].Reason)
	})
	e.Run("explain", func() {
		e.Contains(e.Kubectl("ttl explain job override -n team -o wide").Out, `because this is true: condition("Complete")`,
			"Its TTL is 7d, from its annotation", "That overrides 1m from its spec",
			"That overrides 1d from the annotation ttlgc.dev/ttl on Namespace team",
			"still applies until the ttlgc daemon has parked it")
		e.Contains(e.Kubectl("ttl explain tr/task").Out, "kept (child)", "Its owner is pipelinerun.tekton.dev/pipeline")
		e.Contains(e.Kubectl("ttl explain job/new").Out, `among the newest 1 of its group, which rule "reports" keeps`)
		e.Try("ttl explain job/missing").Fails(1, "not found")
	})
	e.Run("explain -f and check need no cluster", func() {
		config := e.File("config.yaml", cluster.ConfigText(reportsAndFlows))
		live := e.Try("ttl list jobs -A -o json").Verdicts()
		for _, format := range []string{"yaml", "json"} {
			command := e.Cluster.Kubectl(e.Ctx, "ttl", "explain", "-f", "-", "-o", "json", "--config", config, "--kubeconfig", os.DevNull)
			command.Stdin = strings.NewReader(e.Kubectl("get jobs,namespaces -A -o " + format).Out)
			e.Equal(live, e.Exec(command).Verdicts())
		}
		flow := e.File("flow.yaml", e.Kubectl("get workflow flow -o yaml").Out)
		e.Equal("due", e.Try("ttl explain -o json --now 2100-01-01T00:00:00Z -f", flow, "--config", config).Verdicts()[0].State)
		e.Contains(e.Kubectl("ttl explain -f", flow).ErrOut, "no rules")
		e.Contains(e.Kubectl("ttl check", config).Out, "is valid: 2 rules")
		e.Try("ttl check", e.File("bad.yaml", cluster.ConfigText("minTtl: 1\nmaxTTL: 1y"))).Fails(1, "line 3: minTtl", "line 4: maxTTL")
	})
	e.Run("plan", func() {
		proposed := e.File("new.yaml", cluster.ConfigText("resources: [jobs]\nmaxTTL: 12h\nrules: [{resources: [jobs], ttl: 90m}]"))
		e.Contains(harness.Squeezed(e.Kubectl("ttl plan --config", proposed).Out),
			"default jobs.batch 1 3 3 3 0 0\n", "team jobs.batch 0 0 1 1 0 1\n", "(total) - 1 3 4 4 0 1\n",
			"default jobs.batch 2 0 0 0\n", "default workflows.argoproj.io 0 0 0 1\n", "team jobs.batch 0 1 0 0\n")
		var plan struct {
			Changes []struct{ Name, Change string }
		}
		e.Must(json.Unmarshal([]byte(e.Kubectl("ttl plan -n team -o json --config", proposed).Out), &plan))
		e.Equal("[{override sooner}]", fmt.Sprint(plan.Changes))
		e.Contains(e.Kubectl("ttl plan --config", e.File("same.yaml", cluster.ConfigText(reportsAndFlows))).Out, "Nothing changes")
	})
	e.Run("kinds, help and completion", func() {
		e.Contains(harness.Squeezed(e.Kubectl("ttl kinds -o wide").Out), "workflows.argoproj.io Workflow wf true true true v1alpha1\n",
			"rayjobs.ray.io RayJob - true true false -\n")
		for _, command := range strings.Fields("list explain plan check kinds wait set hold release pause resume status approve") {
			e.Contains(e.Kubectl("ttl --help").Out, "\n  "+command+" ")
			e.Contains(e.Kubectl("ttl "+command+" --help").Out, "Examples:", "kubectl ttl "+command)
		}
		e.Must(os.Symlink(cluster.Tool("E2E_BIN", "kubectl-ttl"), filepath.Join(e.Cluster.Dir, "kubectl_complete-ttl")))
		command := e.Cluster.Kubectl(e.Ctx, "__complete", "ttl", "explain", "job/o")
		i := slices.IndexFunc(command.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
		command.Env[i] += string(os.PathListSeparator) + e.Cluster.Dir
		e.Equal("job/old\n:4\n", e.Exec(command).Out)
	})
	e.Run("holds warn of Tekton's pruners", func() { holdsWarnOfPruners(e) })
	e.Run("report", func() { reportsClutter(e) }) // It comes last, since it takes the config away.
}

func TestPluginEdits(t *testing.T) {
	e := harness.New(t, "Workflow")
	annotation := func(obj *cluster.Object, key string) string { return e.Get(obj).GetAnnotations()["ttlgc.dev/"+key] }
	job := e.Create(workload.Job("job").Label("app", "a"))
	pod := e.Create(workload.New("Pod", "pod").Label("app", "a").OwnedBy(job))
	recent := e.Create(workload.Job("recent").Label("app", "a").At(time.Now()))

	e.Run("set", func() {
		e.Contains(e.Kubectl("ttl set job/job 7d").Out, "job.batch/job TTL set: scheduled, expires in 6d22h")
		e.Contains(fmt.Sprint(e.Get(job).GetManagedFields()), "{ttlgc Update")
		e.Try("ttl set job/job 1month").Fails(1, "months vary")
		e.Try("ttl set job job -5m").Fails(1, "negative")
		e.Try("ttl set jobs 1h").Fails(1, "say which objects")
		e.Try("ttl set pod/pod 1h").Fails(1, "use job.batch/job")
		e.Try("ttl set jobs -l app=a 30m").Fails(1, "job.batch/job: expired", "--force")
		e.Equal([]string{"7d", ""}, []string{annotation(job, "ttl"), annotation(recent, "ttl")})
		e.Contains(e.Kubectl("ttl set -l app=a 30m --force").Out, "deletes it at once")
		e.Equal([]string{"30m", "30m", ""}, []string{annotation(job, "ttl"), annotation(recent, "ttl"), annotation(pod, "ttl")})
		e.Contains(e.Kubectl("ttl set job job recent --clear").Out, "TTL cleared: kept (no-ttl)")
		e.Equal("", annotation(job, "ttl"))
	})
	e.Run("a Namespace", func() {
		e.Try("ttl set namespace/default 30m").Fails(1, "1 due now", "--force")
		e.Contains(e.Kubectl("ttl set ns default 2h").Out, "0 due now, 2 scheduled", "the next expires in 5")
		e.Contains(e.Kubectl("ttl hold namespace/default --reason audit").Out, "0 scheduled, 3 kept")
		e.Contains(e.Kubectl("ttl release job/job").Out, "Namespace default is held")
		e.Contains(e.Kubectl("ttl release namespace/default").Out, "2 scheduled")
	})
	e.Run("hold and release", func() {
		e.Try("ttl hold job/job").Fails(1, "--reason")
		e.Try("ttl hold job/job --until 2020-01-01").Fails(1, "already past")
		e.Try("ttl hold job/job --until tomorrow").Fails(1, "neither a date")
		e.Contains(e.Kubectl("ttl hold job/job --until 2999-01-31").Out, "kept (hold)", "2999-02-01T00:00:00Z")
		e.Contains(e.Kubectl("ttl hold jobs -l app=a --reason", "on call").Out,
			`job.batch/recent held: kept (hold): it is held by ttlgc.dev/hold="on call"`)
		e.Contains(e.Kubectl("ttl release job/job").Out, "released: scheduled")
		e.Equal([]string{"", "", "on call"}, []string{annotation(job, "hold"), annotation(job, "hold-until"), annotation(recent, "hold")})
	})
	e.Run("what would defeat them", func() {
		e.Create(workload.New("Workflow", "flow").With("spec: {ttlStrategy: {secondsAfterCompletion: 7200}}"))
		e.Contains(e.Kubectl("ttl set wf/flow 7d").ErrOut, "Its own controller will delete it 7200 seconds after")
		manifest, err := workload.Job("applied").TTL("1d").NativeTTL(60).Object().MarshalJSON()
		e.Must(err)
		e.Kubectl("apply -f", e.File("job.json", string(manifest)))
		e.Contains(e.Kubectl("ttl set job/applied 7d").ErrOut, "its manifest sets ttlgc.dev/ttl",
			"applying its manifest again would bring the field back")

		cron := e.CronJob()
		scheduled := e.Create(workload.Job("scheduled").OwnedBy(cron))
		e.Create(workload.Job("active").State("running").OwnedBy(cron))
		e.Contains(e.Kubectl("ttl hold job/scheduled --reason x").ErrOut, "history limit", "--detach")
		e.Try("ttl hold job/active --reason x --detach").Fails(1, "still running")
		e.Equal("", e.Kubectl("ttl hold job/scheduled --reason x --detach").ErrOut)
		e.Equal(0, len(e.Get(scheduled).GetOwnerReferences()))
	})
	e.Run("pause, and a config that cannot be read", func() {
		e.Kubectl("ttl pause")
		e.Contains(e.Kubectl("ttl list").ErrOut, "ttlgc is paused")
		e.Kubectl("ttl resume")
		e.Equal("", e.Kubectl("ttl list").ErrOut)
		e.Configure("nonsense: true")
		e.Try("ttl list").Fails(1, "nonsense: unknown key")
		e.Kubectl("annotate namespace default ttlgc.dev/ttl-")
		e.Try("ttl set job/job --clear").Fails(1, "could not be read", "--force")
		e.Try("ttl set job/job failed=1d").Fails(1, "could not be read", "--force")
		e.Contains(e.Kubectl("ttl hold job/job --reason urgent").ErrOut, "not taken into account")
	})
}

func warnsOfLosses(e *harness.Env) {
	e.Configure(reportsAndFlows)

	e.Run("an edit that pushes a sibling out of its group", func() {
		e.Create(workload.Job("new").Label("app", "a").At(time.Now()).TTL("1d"))
		e.Create(workload.Job("old").Label("app", "a"))
		e.Try("ttl set job/new --clear").Fails(1, "job.batch/old", "keepLast", "--force")
		e.Contains(e.Kubectl("ttl set job/new --clear --force").ErrOut, "job.batch/old")
	})
	e.Run("a release that lets several go", func() {
		team := e.Namespace("team", "annotations: {ttlgc.dev/hold: x}")
		held := func(name string) workload.Builder {
			return workload.Job(name).Label("held", "").Annotate("ttlgc.dev/hold", "x")
		}
		e.Create(held("expired").TTL("0"))
		e.Create(held("parked").Annotate("ttlgc.dev/spec-ttl", "60").Label("helm.toolkit.fluxcd.io/name", "x"))
		e.CreateMany(2, workload.Job("inside").In("team").TTL("0"))
		e.Try("ttl release jobs -l held").Fails(1, "2 objects", "job.batch/expired, job.batch/parked", "--force")
		e.Try("ttl release namespace/team").Fails(1, "2 objects", "--force")
		e.Equal("x", e.Get(team).GetAnnotations()["ttlgc.dev/hold"])
		e.Kubectl("ttl release job/expired")
		e.Kubectl("ttl release namespace/team --force")
	})
	e.Run("a dump without managedFields", func() {
		e.Create(workload.New("Pod", "evicted").State("evicted").TTL("30m"))
		plain := e.Kubectl("ttl explain --no-config -f", e.File("plain.yaml", e.Kubectl("get pods,jobs -o yaml").Out))
		e.Contains(plain.ErrOut, "pod/evicted", "--show-managed-fields")
		e.Equal(1, strings.Count(plain.ErrOut, "\n"))
		whole := e.Kubectl("ttl explain --no-config -o json -f",
			e.File("whole.yaml", e.Kubectl("get pods -o yaml --show-managed-fields").Out))
		e.Equal([]string{"", "scheduled"}, []string{whole.ErrOut, whole.Verdicts()[0].State})
	})
	e.Run("check warns of an ambiguous rule, which still loads", func() {
		config := e.File("comma.yaml", cluster.ConfigText("rules: [{resources: [jobs], ttl: 'failed=1,5d'}]"))
		e.Contains(e.Kubectl("ttl check", config).ErrOut, "line 3: rules[0].ttl: this rule keeps its objects", "1.5d")
	})
}
