package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// verdict is an item of the plugin's JSON output. Decoding is strict, since the keys are a contract.
type verdict struct {
	Resource   string   `json:"resource"`
	Namespace  string   `json:"namespace"`
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Reason     string   `json:"reason"`
	Grace      bool     `json:"grace"`
	Outcome    string   `json:"outcome"`
	FinishedAt string   `json:"finishedAt"`
	ExpiresAt  string   `json:"expiresAt"`
	TTL        string   `json:"ttl"`
	Source     string   `json:"source"`
	Rule       string   `json:"rule"`
	Message    string   `json:"message"`
	Warnings   []string `json:"warnings"`
}

func (e *env) verdicts(r result) []verdict {
	e.t.Helper()
	var list struct {
		Items []verdict `json:"items"`
	}
	e.must(yaml.UnmarshalStrict([]byte(e.succeeded(r).out), &list))
	return list.Items
}

func (e *env) equal(want, got any) {
	e.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		e.t.Errorf("-want +got:\n%s", diff)
	}
}

// squeezed makes tables comparable whatever their padding.
func squeezed(text string) string { return regexp.MustCompile(` +`).ReplaceAllString(text, " ") }

const pluginConfig = `rules:
  - {name: reports, resources: [jobs], selector: app, ttl: 5m, keepLast: 1, groupBy: app}
  - {name: flows, resources: [wf], ttl: "30m,failed=3d"}
`

func TestListAgreesWithTheDaemon(t *testing.T) {
	e := newEnv(t, "Workflow", "PipelineRun", "TaskRun", "SparkApplication", "VolcanoJob", "RayJob")
	e.configure(pluginConfig)
	e.namespace("defaulted", "annotations: {ttlgc.dev/ttl: 10m}")
	e.namespace("held", "annotations: {ttlgc.dev/hold: audit}")
	var population []*object
	for i, id := range []string{"Job", "Workflow", "PipelineRun", "VolcanoJob", "RayJob"} {
		for state := range workload.KindOf(id).States {
			for j, namespace := range []string{"default", "defaulted", "held"} {
				b := workload.New(id, state).State(state).In(namespace)
				variants := []workload.Builder{b, b.TTL("0"), b.TTL("failed=1d"), b.TTL("1y"), b.Label("app", "a"),
					b.Label("helm.toolkit.fluxcd.io/name", "x")}
				population = append(population, e.create(variants[(len(state)+i+j)%len(variants)]))
			}
		}
	}
	population = append(population, e.createMany(3, workload.Job("report").Label("app", "report"))...)
	due := map[string]bool{}
	listed := e.verdicts(e.try("ttl list -A -o json"))
	for _, v := range listed {
		if v.State == "due" {
			due[v.Resource+" "+v.Namespace+"/"+v.Name] = true
		}
	}
	if len(listed) != len(population) || len(due) < 10 {
		t.Fatalf("%d of %d listed, %d due", len(listed), len(population), len(due))
	}
	d := e.daemon()
	e.reaches(d, len(due), deletions)
	e.canary()
	for _, obj := range population {
		resource := strings.ToLower(obj.GetKind()) + "s." + obj.GroupVersionKind().Group
		if due[resource+" "+obj.GetNamespace()+"/"+obj.GetName()] {
			e.gone(obj)
		} else {
			e.untouched(obj)
		}
	}
}

func TestPluginQuestions(t *testing.T) {
	e := newEnv(t, "Workflow", "PipelineRun", "TaskRun")
	e.configure(pluginConfig)
	e.namespace("team", "annotations: {ttlgc.dev/ttl: 1d}")
	end := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	e.create(workload.Job("override").In("team").At(end).TTL("7d").NativeTTL(60))
	e.create(workload.Job("held").In("team").Annotate("ttlgc.dev/hold", "\x1b[2Jwipe\nthe screen"))
	e.create(workload.Job("new").Label("app", "a").At(end))
	e.create(workload.Job("old").Label("app", "a").Label("only", "this").At(end.Add(-time.Hour)))
	e.create(workload.Job("plain"))
	e.create(workload.New("Workflow", "flow").State("failed"))
	e.create(workload.New("TaskRun", "task").OwnedBy(e.create(workload.New("PipelineRun", "pipeline").State("running"))))

	e.run("list", func(e *env) {
		e.contains(squeezed(e.kubectl("ttl list").out),
			"NAME OUTCOME FINISHED TTL SOURCE STATE EXPIRES\n", "job.batch/new succeeded 60m ago 5m rule:reports kept:keep-last -\n",
			"workflow.argoproj.io/flow failed 60m ago 3d rule:flows scheduled in 2d22h\n",
			"pipelinerun.tekton.dev/pipeline - - - - unfinished -\n")
		e.equal("job.batch/old\n", e.kubectl("ttl list -l only=this --state due -o name").out) // ranked before the filter
		e.equal("job.batch/old\n", e.kubectl("ttl list job old --state due -o name").out)
		e.equal("job.batch/plain\ntaskrun.tekton.dev/task\n",
			e.kubectl("ttl list jobs,tr -A --reason no-ttl,child -o name --context private").out)
		e.contains(squeezed(e.kubectl("ttl list -A --summary").out), "default jobs.batch 0 0 1 0 2 no-ttl=1,keep-last=1\n",
			"team jobs.batch 0 1 0 0 1 hold=1\n")
		e.contains(e.kubectl("ttl list -n team -o wide").out, `"\x1b[2Jwipe\nthe screen"`)
		e.equal([]verdict{{
			Resource: "jobs.batch", Namespace: "team", Name: "override", State: "scheduled", Outcome: "succeeded",
			TTL: "7d", Source: "object",
			FinishedAt: end.Format(time.RFC3339), ExpiresAt: end.AddDate(0, 0, 7).Format(time.RFC3339),
			Message: "it succeeded, and its TTL is 7d, from its annotation ttlgc.dev/ttl",
		}}, e.verdicts(e.try("ttl list job/override -n team -o json")))
		e.equal(e.verdicts(e.try("ttl list -A -o json")), e.verdicts(e.try("ttl list -A -o yaml")))
		e.equal([]verdict{}, e.verdicts(e.try("ttl list -n kube-public -o json")))
		e.failed(e.try("ttl list --state gone"), 1, "is not one of")
		e.failed(e.try("ttl list jbos"), 1, "did you mean jobs.batch?")
		e.failed(e.try("ttl list rayjobs"), 1, "does not serve it")
	})
	e.run("as a user with few rights", func(e *env) {
		e.grant("{kind: User, name: viewer}", "{apiGroups: [batch, ''], resources: [jobs, namespaces], verbs: [get, list]}")
		r := e.kubectl("ttl list -o name --as viewer")
		e.equal("job.batch/new\njob.batch/old\njob.batch/plain\n", r.out)
		e.contains(r.errOut, "Warning: skipped the kinds that you may not list: pods, workflows.argoproj.io, "+
			"pipelineruns.tekton.dev, taskruns.tekton.dev\n", "cannot list persistentvolumeclaims")
		e.equal(2, strings.Count(r.errOut, "\n"))
		e.failed(e.try("ttl list --as nobody"), 1, "may not list any")
		unread := e.try("ttl list --as viewer --config-map default/secret")
		e.failed(unread, 1, "cannot read the config", "--no-config")
		e.equal("", unread.out)
		e.equal("no-ttl", e.verdicts(e.try("ttl list job/old -o json --no-config"))[0].Reason)
	})
	e.run("explain", func(e *env) {
		e.contains(e.kubectl("ttl explain job override -n team").out, `because this is true: condition("Complete")`,
			"Its TTL is 7d, from its annotation", "That overrides 1m from its spec",
			"That overrides 1d from the annotation ttlgc.dev/ttl on Namespace team",
			"still applies until the ttlgc daemon has parked it")
		e.contains(e.kubectl("ttl explain tr/task").out, "kept (child)", "Its owner is pipelinerun.tekton.dev/pipeline")
		e.contains(e.kubectl("ttl explain job/new").out, `among the newest 1 of its group, which rule "reports" keeps`)
		e.failed(e.try("ttl explain job/missing"), 1, "not found")
	})
	e.run("explain -f and check need no cluster", func(e *env) {
		config := e.file("config.yaml", cluster.ConfigText(pluginConfig))
		live := e.verdicts(e.try("ttl list jobs -A -o json"))
		for _, format := range []string{"yaml", "json"} {
			command := e.Kubectl(e.ctx, "ttl", "explain", "-f", "-", "-o", "json", "--config", config, "--kubeconfig", os.DevNull)
			command.Stdin = strings.NewReader(e.kubectl("get jobs,namespaces -A -o " + format).out)
			e.equal(live, e.verdicts(e.begin(command)()))
		}
		flow := e.file("flow.yaml", e.kubectl("get workflow flow -o yaml").out)
		e.equal("due", e.verdicts(e.try("ttl explain -o json --now 2100-01-01T00:00:00Z -f", flow, "--config", config))[0].State)
		e.contains(e.kubectl("ttl explain -f", flow).errOut, "no rules")
		e.contains(e.kubectl("ttl check", config).out, "is valid: 2 rules")
		e.failed(e.try("ttl check", e.file("bad.yaml", cluster.ConfigText("minTtl: 1\nmaxTTL: 1y"))), 1, "line 3: minTtl", "line 4: maxTTL")
	})
	e.run("plan", func(e *env) {
		proposed := e.file("new.yaml", cluster.ConfigText("resources: [jobs]\nmaxTTL: 12h\nrules: [{resources: [jobs], ttl: 90m}]"))
		e.contains(squeezed(e.kubectl("ttl plan --config", proposed).out),
			"default jobs.batch 1 3 3 3 0 0\n", "team jobs.batch 0 0 1 1 0 1\n", "(total) - 1 3 4 4 0 1\n",
			"default jobs.batch 2 0 0 0\n", "default workflows.argoproj.io 0 0 0 1\n", "team jobs.batch 0 1 0 0\n")
		var plan struct {
			Changes []struct{ Name, Change string }
		}
		e.must(json.Unmarshal([]byte(e.kubectl("ttl plan -n team -o json --config", proposed).out), &plan))
		e.equal("[{override sooner}]", fmt.Sprint(plan.Changes))
		e.contains(e.kubectl("ttl plan --config", e.file("same.yaml", cluster.ConfigText(pluginConfig))).out, "Nothing changes")
	})
	e.run("kinds, help and completion", func(e *env) {
		e.contains(squeezed(e.kubectl("ttl kinds").out), "workflows.argoproj.io Workflow wf true true true v1alpha1\n",
			"rayjobs.ray.io RayJob - true true false -\n")
		for _, command := range strings.Fields("list explain plan check kinds wait set hold release pause resume status approve") {
			e.contains(e.kubectl("ttl --help").out, "\n  "+command+" ")
			e.contains(e.kubectl("ttl "+command+" --help").out, "Examples:", "kubectl ttl "+command)
		}
		e.must(os.Symlink(cluster.Tool("E2E_BIN", "kubectl-ttl"), filepath.Join(e.Dir, "kubectl_complete-ttl")))
		command := e.Kubectl(e.ctx, "__complete", "ttl", "explain", "job/o")
		i := slices.IndexFunc(command.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
		command.Env[i] += string(os.PathListSeparator) + e.Dir
		e.equal("job/old\n:4\n", e.begin(command)().out)
	})
}

func TestPluginEdits(t *testing.T) {
	e := newEnv(t, "Workflow")
	annotation := func(obj *object, key string) string { return e.get(obj).GetAnnotations()["ttlgc.dev/"+key] }
	job := e.create(workload.Job("job").Label("app", "a"))
	pod := e.create(workload.New("Pod", "pod").Label("app", "a").OwnedBy(job))
	recent := e.create(workload.Job("recent").Label("app", "a").At(time.Now()))

	e.run("set", func(e *env) {
		e.contains(e.kubectl("ttl set job/job 7d").out, "job.batch/job TTL set: scheduled, expires in 6d22h")
		e.contains(fmt.Sprint(e.get(job).GetManagedFields()), "{ttlgc Update")
		e.failed(e.try("ttl set job/job 1month"), 1, "months vary")
		e.failed(e.try("ttl set job job -5m"), 1, "negative")
		e.failed(e.try("ttl set jobs 1h"), 1, "say which objects")
		e.failed(e.try("ttl set pod/pod 1h"), 1, "use job.batch/job")
		e.failed(e.try("ttl set jobs -l app=a 30m"), 1, "job.batch/job: expired", "--force")
		e.equal([]string{"7d", ""}, []string{annotation(job, "ttl"), annotation(recent, "ttl")})
		e.contains(e.kubectl("ttl set -l app=a 30m --force").out, "deletes it at once")
		e.equal([]string{"30m", "30m", ""}, []string{annotation(job, "ttl"), annotation(recent, "ttl"), annotation(pod, "ttl")})
		e.contains(e.kubectl("ttl set job job recent --clear").out, "TTL cleared: kept (no-ttl)")
		e.equal("", annotation(job, "ttl"))
	})
	e.run("a Namespace", func(e *env) {
		e.failed(e.try("ttl set namespace/default 30m"), 1, "1 due now", "--force")
		e.contains(e.kubectl("ttl set ns default 2h").out, "0 due now, 2 scheduled", "the next expires in 5")
		e.contains(e.kubectl("ttl hold namespace/default --reason audit").out, "0 scheduled, 3 kept")
		e.contains(e.kubectl("ttl release job/job").out, "Namespace default is held")
		e.contains(e.kubectl("ttl release namespace/default").out, "2 scheduled")
	})
	e.run("hold and release", func(e *env) {
		e.failed(e.try("ttl hold job/job"), 1, "--reason")
		e.failed(e.try("ttl hold job/job --until 2020-01-01"), 1, "already past")
		e.failed(e.try("ttl hold job/job --until tomorrow"), 1, "neither a date")
		e.contains(e.kubectl("ttl hold job/job --until 2999-01-31").out, "kept (hold)", "2999-02-01T00:00:00Z")
		e.contains(e.kubectl("ttl hold jobs -l app=a --reason", "on call").out,
			`job.batch/recent held: kept (hold): it is held by ttlgc.dev/hold="on call"`)
		e.contains(e.kubectl("ttl release job/job").out, "released: scheduled")
		e.equal([]string{"", "", "on call"}, []string{annotation(job, "hold"), annotation(job, "hold-until"), annotation(recent, "hold")})
	})
	e.run("what would defeat them", func(e *env) {
		e.create(workload.New("Workflow", "flow").With("spec: {ttlStrategy: {secondsAfterCompletion: 7200}}"))
		e.contains(e.kubectl("ttl set wf/flow 7d").errOut, "Its own controller will delete it 7200 seconds after")
		manifest, err := workload.Job("applied").TTL("1d").NativeTTL(60).Object().MarshalJSON()
		e.must(err)
		e.kubectl("apply -f", e.file("job.json", string(manifest)))
		e.contains(e.kubectl("ttl set job/applied 7d").errOut, "its manifest sets ttlgc.dev/ttl",
			"applying its manifest again would bring the field back")

		cron := e.cronJob()
		scheduled := e.create(workload.Job("scheduled").OwnedBy(cron))
		e.create(workload.Job("active").State("running").OwnedBy(cron))
		e.contains(e.kubectl("ttl hold job/scheduled --reason x").errOut, "history limit", "--detach")
		e.failed(e.try("ttl hold job/active --reason x --detach"), 1, "still running")
		e.equal("", e.kubectl("ttl hold job/scheduled --reason x --detach").errOut)
		e.equal(0, len(e.get(scheduled).GetOwnerReferences()))
	})
	e.run("pause, and a config that cannot be read", func(e *env) {
		e.kubectl("ttl pause")
		e.contains(e.kubectl("ttl list").errOut, "ttlgc is paused")
		e.kubectl("ttl resume")
		e.equal("", e.kubectl("ttl list").errOut)
		e.configure("nonsense: true")
		e.failed(e.try("ttl list"), 1, "nonsense: unknown key")
		e.kubectl("annotate namespace default ttlgc.dev/ttl-")
		e.failed(e.try("ttl set job/job --clear"), 1, "could not be read", "--force")
		e.failed(e.try("ttl set job/job failed=1d"), 1, "could not be read", "--force")
		e.contains(e.kubectl("ttl hold job/job --reason urgent").errOut, "not taken into account")
	})
}
