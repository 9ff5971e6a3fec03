package plugin

import (
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// carryOverHolds needs Tekton's kinds. It works in a namespace of its own, so that it can share a control plane.
func carryOverHolds(e *harness.Env) {
	const rule = "rules: [{name: all, resources: ['*'], namespaces: [moving], ttl: 5m}]\n"
	e.Configure(rule)
	namespace := e.Namespace("moving", "annotations: {operator.tekton.dev/prune.skip: 'true'}")
	job := func(name, mark string) workload.Builder {
		return workload.Job(name).In("moving").Annotate("janitor/ttl", mark)
	}
	annotation := func(obj *cluster.Object, key string) string { return e.Get(obj).GetAnnotations()["ttlgc.dev/"+key] }
	forever := e.Create(job("forever", "forever").Annotate("ttlgc.dev/ignore-guards", "helm"))
	copied := e.Create(workload.New("Pod", "copy").In("moving").OwnedBy(forever).Annotate("janitor/ttl", "forever"))
	running := e.Create(job("running", "30d").State("running"))
	longer := e.Create(job("longer", "1d").Annotate("ttlgc.dev/hold-until", "2999-01-01"))
	plain := e.Create(workload.Job("plain").In("moving").Annotate("example.com/release", "true"))
	run := e.Create(workload.New("PipelineRun", "run").In("moving"))
	task := e.Create(workload.New("TaskRun", "task").In("moving").OwnedBy(run))

	e.Equal("job.batch/forever\npipelinerun.tekton.dev/run\n", e.Kubectl("ttl list -n moving --reason other-cleaner -o name").Out)
	e.Contains(e.Try("ttl approve -n moving").Out, "other-cleaner keeps 2 objects", "migrate --holds -n moving")
	planned := e.Kubectl("ttl plan -n moving --config", e.File("moving.yaml", cluster.ConfigText(`
excludeNamespaces: [moving-on, default]
rules:
  - {resources: [jobs], selector: example.com/release, ttl: 30d}
  - {resources: [jobs], ttl: 5m}
  - {resources: [pods], ttl: 5m}`)))
	e.Contains(planned.Out, "other-cleaner keeps 1 object", "janitor/ttl=forever")
	e.Contains(planned.ErrOut, "only ever an annotation", "has moving-on, but no such namespace", "give a rule for jobs.batch a podTTL")
	e.Equal(3, strings.Count(planned.ErrOut, "\n"))

	unasked := e.Try("ttl migrate --holds -n moving")
	unasked.Fails(1, "Hold 3 objects?", "nothing was held")
	e.Contains(harness.Squeezed(unasked.Out), "job.batch/forever janitor/ttl=forever until released\n", "Namespace moving is not held")
	e.Untouched(forever)

	e.Grant("{kind: User, name: reader}", "{apiGroups: [batch], resources: [jobs], verbs: [get, list]}")
	e.Try("ttl migrate --holds -n moving --yes --as reader").Fails(1, "the marks on Namespaces were not seen",
		"the marks on pipelineruns.tekton.dev were not seen", "job.batch/forever in moving was not held")

	e.Contains(e.Kubectl("ttl migrate --holds -n moving --yes").Out, "Held 3 objects")
	e.Equal([]string{"carried over from janitor/ttl=forever", "helm,other-cleaner", "admin"},
		[]string{annotation(forever, "hold"), annotation(forever, "ignore-guards"), annotation(forever, "held-by")})
	e.Equal(running.GetCreationTimestamp().UTC().AddDate(0, 0, 30).Format(time.RFC3339), annotation(running, "hold-until"))
	e.Contains(annotation(run, "hold"), "prune.skip=true on its Namespace")
	e.Equal("", annotation(namespace, "hold"))
	for _, obj := range []*cluster.Object{copied, longer, plain, task} {
		e.Untouched(obj)
	}

	e.Contains(e.Kubectl("ttl release -n moving job/forever").Out, "deletes it at once")
	e.Contains(e.Kubectl("ttl migrate --holds -n moving").Out, "No mark of another cleaner needs a hold")

	rules := e.File("janitor.yaml", "rules: [{id: a, resources: [jobs, secrets], jmespath: metadata.name, ttl: 1d}]")
	both := e.Try("ttl migrate --holds -n moving", rules)
	both.Fails(2, "keep kube-janitor for secrets", "No mark of another cleaner needs a hold")
	e.Kubectl("ttl check --strict", e.File("migrated.yaml", both.Out))
}
