package plugin

import (
	"strings"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// holdsWarnOfPruners needs Tekton's kinds, and starts a daemon.
func holdsWarnOfPruners(e *harness.Env) {
	const scheduled, unsure = "scheduled pruner", "unless it is off"
	namespace := e.Namespace("pruned", "annotations: {operator.tekton.dev/prune.keep: '3'}")
	run := e.Create(workload.New("PipelineRun", "run").In("pruned"))
	e.Create(workload.New("TaskRun", "step").In("pruned").OwnedBy(run))
	e.Create(workload.New("TaskRun", "alone").In("pruned"))
	hold := func(target string) string { return e.Kubectl("ttl hold -n pruned --reason audit " + target).ErrOut }
	e.Equal("", hold("pipelinerun/run")) // The annotation does nothing without the operator.
	dump := e.File("pruned.yaml", e.Kubectl("get -n pruned -o yaml namespace/pruned pipelinerun/run").Out)
	e.Contains(e.Kubectl("ttl explain --no-config -f", dump).Out, scheduled, unsure)

	operator := workload.Kind{ClusterScoped: true,
		Base: map[string]any{"apiVersion": "operator.tekton.dev/v1alpha1", "kind": "TektonConfig"}}
	e.InstallCRDs(operator.SmallCRD())
	config := e.CreateObject(workload.Parse(`{apiVersion: operator.tekton.dev/v1alpha1, kind: TektonConfig, metadata: {name: config},
  spec: {pruner: {disabled: true, schedule: "0 8 * * *"}, tektonpruner: {disabled: false}}}`))
	e.Eventually("the operator's kind is discovered", func() bool { return strings.Contains(hold("taskrun/alone"), "history limit") })
	e.Patch(config, `{"spec": {"tektonpruner": {"disabled": true}}}`)
	e.Equal("", hold("pipelinerun/run"))
	e.Grant("{kind: User, name: builder}",
		"{apiGroups: [tekton.dev, ''], resources: [pipelineruns, namespaces], verbs: [get, list, patch]}")
	e.Contains(hold("pipelinerun/run --as builder"), scheduled, unsure)

	e.Patch(config, `{"spec": {"pruner": {"disabled": false}}}`)
	e.Equal("", hold("taskrun/alone"))
	e.Contains(hold("namespace/pruned"), "something else will delete 1 object")
	e.Kubectl("ttl release namespace/pruned")
	e.Kubectl("ttl release -n pruned pipelinerun/run")
	e.Contains(hold("taskrun/step"), scheduled, "its owner run")
	e.Contains(e.Kubectl("ttl explain -n pruned taskrun/step").Out, scheduled, "its owner run")
	e.Patch(namespace, `{"metadata": {"annotations": {"operator.tekton.dev/prune.resources": "pr, TaskRun"}}}`)
	warning := hold("taskrun/alone")
	e.Equal([]bool{true, false}, []bool{strings.Contains(warning, scheduled), strings.Contains(warning, unsure)})
	e.Obey(warning)
	e.Equal("", hold("pipelinerun/run"))

	counted := e.Create(workload.New("PipelineRun", "push").In("pruned").
		Annotate("pipelinesascode.tekton.dev/max-keep-runs", "2").Label("pipelinesascode.tekton.dev/original-prname", "push"))
	warning = hold("pipelinerun/push")
	e.Contains(warning, "max-keep-runs")
	e.Daemon()
	e.Eventually("the run has an Event", func() bool { return len(e.Warnings(counted, "OverrideIneffective")) > 0 })
	e.Obey(warning)
	e.Equal("", hold("pipelinerun/push"))
}
