package archive

import (
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// saveWithPod writes a run's record as the daemon would, with one Pod whose image has that digest.
func saveWithPod(e *harness.Env, s harness.Store, run *cluster.Object, end time.Time, outcome, digest string, exitCode int) {
	e.T.Helper()
	pod := workload.New("Pod", run.GetName()+"-pod").State(outcome).OnNode("node").OwnedBy(run).With(`status: {containerStatuses: [{
  name: main, imageID: "task@sha256:%s", state: {terminated: {exitCode: %d, reason: Error}}}]}`, digest, exitCode).Object()
	pod.SetUID(run.GetUID() + "-pod")
	s.Seed(e.IdentityOf(run, outcome, end), run, pod)
}

// The commands' own packages test what they make of a record. This is for what needs the cluster.
func testShowAndDiff(e *harness.Env, s harness.Store) {
	url, cronJob, end := s.URL, e.CronJob(), time.Now().Add(-time.Hour).Truncate(time.Second)
	good := e.Create(workload.Job("good").OwnedBy(cronJob).At(end.Add(-time.Hour)))
	bad := e.Create(workload.Job("bad").OwnedBy(cronJob).State("failed").At(end))
	flow := e.Create(workload.New("Workflow", "flow").State("failed").At(end))
	saveWithPod(e, s, good, end.Add(-time.Hour), "succeeded", "aaaa", 0)
	saveWithPod(e, s, bad, end, "failed", "bbbb", 3)
	saveWithPod(e, s, flow, end, "failed", "bbbb", 3)

	e.Run("the API gives the same as the store", func() {
		for line, parts := range map[string][]string{
			"show job/bad":                      {"Failed first: Pod bad-pod", "| last words of bad-pod", "made by cronjob.batch/cron-"},
			"show pod/good-pod":                 {"job.batch/good in default: succeeded", "pod/good-pod succeeded"},
			"diff cronjob/" + cronJob.GetName(): {"has another digest", "- sha256:aaaa", "+ exit 3"},
		} {
			served := e.Kubectl("ttl " + line).Out
			e.Contains(served, parts...)
			_, direct, _ := strings.Cut(e.Kubectl("ttl "+line, "--archive="+url).Out, "\n") // The first line has an age.
			e.Contains(served, direct)
		}
		e.Contains(e.Kubectl("ttl explain pod/bad-pod -o json").Out, `"name": "bad-pod"`, "in the record of job.batch/bad")
	})
	e.Run("a caller is told what they may not read", func() {
		allow := func(group, resource string) {
			e.Grant("{kind: User, name: reader}", fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [list]}", group, resource))
		}
		e.Grant("{kind: User, name: reader}", "{apiGroups: [archive.ttlgc.dev], resources: [records, records/log], verbs: [get, list]}")
		allow("batch", "jobs")
		id := strings.TrimPrefix(strings.TrimSpace(e.Kubectl("get records -o name --field-selector=spec.uid="+string(bad.GetUID())).Out),
			"record.archive.ttlgc.dev/")
		manifests := "get --as=reader --raw " + recordsAPI + "/namespaces/default/records/" + id + "?manifests"
		e.Equal(false, strings.Contains(e.Kubectl(manifests).Out, "bad-pod"))
		e.Try(strings.Replace(manifests, "jobs.batch", "workflows.argoproj.io", 1)).Fails(1, "may not get or list workflows")
		e.Contains(e.Kubectl("ttl show job/bad --as=reader").Out, "may not read pods", "still there is unknown", "forbidden")
		e.Contains(e.Kubectl("ttl diff job/bad --as=reader").Out, "not all of it", "for both, you may not read pods")
		allow("", "pods")
		e.Contains(e.Kubectl(manifests).Out, "bad-pod")
		e.Contains(e.Kubectl("ttl show job/bad --as=reader").Out, "Failed first: Pod bad-pod", "log cannot be read", "may not get pods/log")
	})
	e.Run("whether it is still there", func() {
		says := func(words string) {
			e.T.Helper()
			e.Contains(e.Kubectl("ttl show workflow/flow").Out, words)
		}
		says("It is still there.")
		e.SetStatus(flow, workload.New("Workflow", "").State("running").Object())
		says("is running again")
		e.SetStatus(flow, workload.New("Workflow", "").At(time.Now()).Object())
		says("has ended again since: succeeded")
		e.Patch(flow, `{"metadata": {"finalizers": ["example.com/slow"]}}`)
		e.Kubectl("delete workflow flow --wait=false")
		says("being deleted, and waits for the finalizers [example.com/slow]")
		e.Patch(flow, `{"metadata": {"finalizers": null}}`)
		says("It is gone from this cluster. ttlgc has noted no deletion")
		e.Create(workload.New("Workflow", "flow"))
		says("another object has its name now")
	})
}
