package plugin

import (
	"net/http"
	"strings"
	"sync"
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

	typo := e.File("typo.yaml", cluster.ConfigText("excludeNamespaces: [moving-on, 'mov*']"))
	e.Kubectl("ttl check --strict", typo)
	e.Try("ttl check --strict --config-map ttlgc-system/ttlgc", typo).Fails(1, "has moving-on, but no such namespace", "its 1 warning")

	unasked := e.Try("ttl migrate --holds -n moving")
	unasked.Fails(1, "Hold 3 objects?", "nothing was held")
	e.Contains(harness.Squeezed(unasked.Out), "job/forever until released janitor/ttl=forever\n", "Namespace moving is not held")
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

	e.Kubectl("annotate --overwrite -n moving job/running janitor/ttl=forever")
	e.Equal("", annotation(running, "ignore-guards"))
	holdsMadeMeanwhileStay(e, running)

	rules := e.File("janitor.yaml", "rules: [{id: a, resources: [jobs, secrets], jmespath: metadata.name, ttl: 1d}]")
	both := e.Try("ttl migrate --holds -n moving", rules)
	both.Fails(2, "keep kube-janitor for secrets", "No mark of another cleaner needs a hold")
	e.Kubectl("ttl check --strict", e.File("migrated.yaml", both.Out))
}

// holdsMadeMeanwhileStay takes a Job whose mark needs a hold, and holds it just before the patch of migrate arrives.
func holdsMadeMeanwhileStay(e *harness.Env, job *cluster.Object) {
	kubeconfig, err := e.Cluster.WriteKubeconfig(e.Proxy.Route(e.Cluster.Admin))
	e.Must(err)
	var first sync.Once
	e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			first.Do(func() { e.Annotate(job, "hold", "audit") })
		}
		next.ServeHTTP(w, r)
	})
	e.Contains(e.Kubectl("ttl migrate --holds -n moving --yes --kubeconfig", kubeconfig).Out, job.GetName(), "Held 0 objects")
	e.Equal("audit", e.Get(job).GetAnnotations()["ttlgc.dev/hold"])
}

// editsCountPods works in a namespace of its own too.
func editsCountPods(e *harness.Env) {
	e.Namespace("emptied", "")
	config := "--config=" + e.File("pods.yaml", cluster.ConfigText("rules: [{resources: [jobs], ttl: 30d, podTTL: 5m}]"))
	cron := workload.CronJob("nightly", "annotations: {ttlgc.dev/hold: x}", "schedule: '0 0 * * *'")
	cron.SetNamespace("emptied")
	cron = e.CreateObject(cron)
	held := func(name string) workload.Builder { return workload.Job(name).Annotate("ttlgc.dev/hold", "x") }
	for _, b := range []workload.Builder{held("a"), held("b"), workload.Job("c").OwnedBy(cron), workload.Job("d").OwnedBy(cron)} {
		job := e.Create(b.In("emptied"))
		e.Create(workload.New("Pod", job.GetName()).In("emptied").OwnedBy(job))
	}
	both := cluster.ConfigText("rules: [{resources: [jobs], ttl: 30d, podTTL: 5m}, {resources: [pods], ttl: 1d}]")
	e.Equal("", e.Kubectl("ttl plan -n emptied --config", e.File("both.yaml", both)).ErrOut)
	e.Try("ttl release -n emptied job/a job/b", config).Fails(1, "the Pods of 2 runs would be deleted at once", "--force")
	e.Contains(e.Kubectl("ttl release -n emptied job/a", config).Out, "deletes its Pods at once")
	e.Try("ttl release -n emptied cronjob/nightly", config).Fails(1, "2 objects would be deleted at once: pod/c, pod/d")
	e.Contains(e.Kubectl("ttl release -n emptied cronjob/nightly --force", config).Out,
		"0 due now, 2 scheduled", "of their Pods, by podTTL: 2 due now")
}
