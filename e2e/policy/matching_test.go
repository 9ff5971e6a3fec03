package policy

import (
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func testWhenAndGroups(e *harness.Env, d *harness.Daemon) {
	e.Run("when reads fields that no kind's definition does", func() {
		e.Namespace("when", "")
		pod := func(name string) workload.Builder { return workload.New("Pod", name).In("when").State("failed") }
		evicted, killed := e.Create(pod("evicted").With("status: {reason: Evicted}")), e.Create(pod("killed").Exited(137, "OOMKilled"))
		crashed, named := e.Create(pod("crashed").Exited(1, "Error")), e.Create(workload.Job("sim-1").In("when"))
		other, broken := e.Create(workload.Job("other").In("when")), e.Create(workload.Job("broken").In("when").Label("broken", ""))
		onNode, serial := e.Create(pod("on-node").OnNode("spot-1")), e.Create(workload.Job("serial").In("when"))
		const rules = `rules:
  - {name: spot, resources: [pods], namespaces: [when], when: 'self.spec.nodeName == "spot-1" && self.kind == "Pod"', ttl: 10m}
  - {name: serial, resources: [jobs], namespaces: [when], ttl: 10m,
     when: 'self.metadata.name == "serial" && self.spec.template.spec.containers.all(c, c.image != "")'}
  - {name: evicted, resources: [pods], namespaces: [when], when: self.status.reason == "Evicted", ttl: 10m}
  - {name: killed, resources: [pods], namespaces: [when], ttl: 10m,
     when: "self.status.containerStatuses.exists(c, c.state.terminated.exitCode == 137)"}
  - {name: broken, resources: [jobs], namespaces: [when], selector: broken, when: self.metadata.name > 1, ttl: 10m}
  - {name: sim, resources: [jobs], namespaces: [when], when: self.metadata.name.startsWith("sim-"), ttl: 10m}
  - {name: rest, resources: [pods, jobs], namespaces: [when], ttl: 7d}`
		file := e.File("when.yaml", "apiVersion: ttlgc.dev/v1\nkind: Config\n"+rules)
		e.Contains(e.Kubectl("ttl list -n when -o wide --config", file).Out, "rule:spot", "rule:serial")
		e.Contains(e.Kubectl("ttl explain -n when pod/on-node --config", file).Out, `10m, from rule "spot"`)
		e.Contains(e.Kubectl("ttl explain -f", e.Manifest(onNode), "--config", file).Out, `10m, from rule "spot"`)
		e.Contains(e.Kubectl("ttl plan -n when --config", file).Out, "Rules that match nothing in when: broken\n")
		e.Configure(rules)
		e.Gone(evicted, killed, named, onNode, serial)
		d.Reaches(2, harness.Objects, "object_namespace=when", "state=scheduled")
		d.Reaches(1, harness.Objects, "object_namespace=when", "reason=error")
		e.Untouched(crashed, other, broken)
	})
	e.Run("a policy groups by two labels", func() {
		e.Namespace("groups", "")
		run := func(repository, pipeline string, hoursAgo time.Duration) *cluster.Object {
			return e.Create(workload.Job(fmt.Sprint(repository, pipeline, int(hoursAgo))).In("groups").
				Label("repository", repository).Label("pipeline", pipeline).At(time.Now().Add(-hoursAgo * time.Hour)))
		}
		kept := []*cluster.Object{
			run("shop", "push", 1), run("shop", "pull", 3), run("blog", "push", 4), run("shop", "", 5), run("shop", "", 6),
		}
		older := run("shop", "push", 2)
		e.CreateObject(workload.Policy("groups", "team", "{resources: [jobs], keepAtMost: 1, groupBy: [repository, pipeline]}"))
		e.Gone(older)
		e.Spared(kept...)
	})
}

func testPodTTL(e *harness.Env, d *harness.Daemon) {
	e.Namespace("pods", "")
	pod := func(owner *cluster.Object) *cluster.Object {
		return e.Create(workload.New("Pod", owner.GetName()+"-pod").In("pods").OwnedBy(owner))
	}
	job := func(name string) workload.Builder { return workload.Job(name).In("pods") }
	flow := e.Create(workload.New("Workflow", "flow").In("pods"))
	step, failed := e.Create(job("step").OwnedBy(flow)), e.Create(job("failed").State("failed"))
	held, running := e.Create(job("held").Annotate("ttlgc.dev/hold", "x")), e.Create(job("running").State("running").FixedStart())
	ofFlow, ofStep, ofFailed, ofHeld, ofRunning := pod(flow), pod(step), pod(failed), pod(held), pod(running)
	const rules = "rules: [{name: runs, resources: [jobs, workflows], namespaces: [pods], ttl: 30d, podTTL: '15m,failed=2d'}]"

	e.Run("plan shows what a podTTL would take", func() {
		e.Configure("")
		file := e.File("pods.yaml", "apiVersion: ttlgc.dev/v1\nkind: Config\ngrace: 0\n"+rules)
		e.Contains(harness.Squeezed(e.Kubectl("ttl plan -n pods --config", file).Out), "pods pods 2 2 2 3 0 2")
	})
	e.Run("a finished run's Pods go, and it stays", func() {
		e.Configure(rules)
		e.Gone(ofFlow, ofStep)
		d.Reaches(2, "ttlgc_pod_ttl_deletions_total", "resource=workflows.argoproj.io", "object_namespace=pods")
		e.Contains(d.Log(), `"podOf":"workflows.argoproj.io/flow"`)
		e.Spared(flow, step, failed, ofFailed, ofHeld, ofRunning)
	})
	e.Run("list and explain read the owners by themselves", func() {
		e.Contains(harness.Squeezed(e.Kubectl("ttl list pods -n pods -o wide").Out),
			"2d rule:runs:podTTL scheduled", "15m rule:runs:podTTL kept:hold", "kept:child")
		e.Contains(e.Kubectl("ttl explain -n pods pod/failed-pod").Out, "Its run jobs.batch/failed failed", "the run itself stays")
		e.Contains(e.Kubectl("ttl explain -n pods job/failed").Out, "The TTL of its finished Pods is 2d")
		e.Contains(e.Kubectl("ttl list -n pods pod/failed-pod -o json").Out, `"podOf": "jobs.batch/failed"`)
	})
	e.Run("they follow their run, and a team's policy", func() {
		e.Annotate(held, "hold", nil)
		e.SetStatus(running, job("running").FixedStart().Object())
		e.Gone(ofHeld, ofRunning)
		e.CreateObject(workload.Policy("pods", "team", "{resources: [jobs], podTTL: 10m}"))
		e.Gone(ofFailed)
		e.Spared(held, running, failed)
	})
}
