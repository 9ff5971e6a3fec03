package node

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// twentyFail runs twenty Jobs, of which two start at a time, and expects each to keep its last line and exit code.
// Kubernetes deletes each one's Pod before the Job counts as finished.
func twentyFail(n *harness.Node, exitCode int32, cause string,
	describe func(name string, i int) workload.Builder, end func(*cluster.Object)) []savedRun {
	jobs := make([]*cluster.Object, 20)
	for first := 0; first < len(jobs); first += 2 {
		for i := first; i < first+2; i++ {
			jobs[i] = n.Create(describe(fmt.Sprint("job-", i), i))
		}
		for _, job := range jobs[first : first+2] {
			end(job)
		}
	}
	records := make([]savedRun, len(jobs))
	var pod *corev1.Pod
	for i, job := range jobs {
		pod = n.Started(job.GetName() + "-")
		n.Gone(harness.AsObject(pod))
		records[i] = saved(n, job)
		n.Equal("failed", records[i].Outcome)
		records[i].keeps(pod.Name, exitCode)
	}
	last := records[len(jobs)-1]
	var causes []string
	for _, run := range history(n) {
		causes = append(causes, run.Cause)
	}
	n.Equal(slices.Repeat([]string{cause}, len(jobs)), causes)
	n.Contains(last.plugin("logs"), "last line of "+pod.Name+"\n")
	n.Contains(last.plugin("show"), fmt.Sprint("exited with ", exitCode))
	return records
}

// The kubelet restarts a container at once the first time, and after a back-off the second.
func outOfRetries(n *harness.Node) {
	records := twentyFail(n, failedCode, "exit 3, Error", func(name string, i int) workload.Builder {
		return n.Job(name, corev1.RestartPolicyOnFailure, countAttempts+failAtOnce).With("spec: {backoffLimit: %d}", 1+i%2)
	}, func(job *cluster.Object) { n.Started(job.GetName() + "-") })
	// A request for a log can race with a restart, and no attempt may then get another's.
	for i, r := range records {
		attempts := r.attempts(n.Started(r.Name + "-").Name)
		if len(attempts) == 0 || attempts[len(attempts)-1].Attempt < 2+i%2 {
			r.failf("it lacks attempt %d", 2+i%2)
		}
		for _, attempt := range attempts {
			if log := r.Members[attempt.Log.File]; log != "" && !strings.HasPrefix(log, fmt.Sprintf("attempt %d\n", attempt.Attempt)) {
				r.failf("attempt %d has the log %q", attempt.Attempt, log)
			}
		}
	}
}

// The deadline is set once the script runs, since on a busy Node it could otherwise pass before that.
// The Jobs have retries left, or the Pod that the deadline stops could count against their backoffLimit first.
func pastTheDeadline(n *harness.Node) {
	twentyFail(n, stoppedCode, "DeadlineExceeded", func(name string, _ int) workload.Builder {
		return n.Job(name, corev1.RestartPolicyNever, untilStopped).With("spec: {backoffLimit: 6}")
	}, func(job *cluster.Object) {
		n.Printed(job.GetName()+"-", firstLine)
		n.Patch(job, `{"spec": {"activeDeadlineSeconds": 1}}`)
	})
}

func evictedThroughTheAPI(n *harness.Node) {
	twentyFail(n, stoppedCode, "EvictionByEvictionAPI", func(name string, _ int) workload.Builder {
		return n.Job(name, corev1.RestartPolicyNever, untilStopped)
	}, func(job *cluster.Object) {
		pod := n.Printed(job.GetName()+"-", firstLine)
		n.Must(n.Typed.CoreV1().Pods(n.Home).EvictV1(n.Ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
	})
}

// By the third attempt, the kubelet has removed the first one's log.
func earlierAttempts(n *harness.Node) {
	job := n.Create(n.Job("job", corev1.RestartPolicyOnFailure, countAttempts+`exit $((n < 3 ? 10 + n : 0))`).
		With("spec: {backoffLimit: 6}"))
	pod := n.Ended("job-")
	r := saved(n, job)
	attempts := r.attempts(pod.Name)
	if len(attempts) != 3 {
		r.failf("it has %d attempts, want 3", len(attempts))
		return
	}
	for i, exitCode := range []int32{11, 12, 0} {
		r.has(attempts[i], exitCode, fmt.Sprintf("attempt %d\n", i+1))
		n.Equal(i+1, attempts[i].Attempt)
		n.Equal(i < 2, attempts[i].Previous)
	}
	n.Equal("attempt 3\n", r.plugin("logs"))
	n.Contains(r.plugin("logs", "--previous"), "attempt 2\n")
}

func siblingOfASuccess(n *harness.Node) {
	script := `if [ $JOB_COMPLETION_INDEX = 0 ]; then echo first line; ` + harness.AtGate + `; echo "last line of $POD"; exit; fi; ` +
		untilStopped
	job := n.Create(n.Job("job", corev1.RestartPolicyNever, script).
		With("spec: {completionMode: Indexed, completions: 2, parallelism: 2, successPolicy: {rules: [{succeededIndexes: '0'}]}}"))
	winner, sibling := n.Started("job-0-"), n.Printed("job-1-", firstLine)
	n.OpenGate()
	n.Gone(harness.AsObject(sibling))
	r := saved(n, job)
	n.Equal("succeeded", r.Outcome)
	r.keeps(winner.Name, 0)
	r.keeps(sibling.Name, stoppedCode)
}

// The first step's Pod is deleted as soon as it has ended, as under Argo's podGC.
func earlyStep(n *harness.Node) {
	workflow := startWorkflow(n)
	early := n.Create(n.Pod("early", corev1.RestartPolicyNever, failAtOnce).OwnedBy(workflow))
	n.Ended("early")
	n.Remove(early)
	n.Gone(early)
	n.Create(n.Pod("late", corev1.RestartPolicyNever, failAtOnce).OwnedBy(workflow))
	n.Ended("late")
	fail(n, workflow)
	r := saved(n, workflow)
	r.keeps("early", failedCode)
	r.keeps("late", failedCode)
	n.Contains(r.plugin("logs"), "last line of early\n", "last line of late\n")
}

// The CronJob controller deletes each Job the moment that it has finished.
func cronJobsWithoutHistory(n *harness.Node) {
	n.Home = metav1.NamespaceDefault // RealCronJob makes them there.
	var names []string
	for i := range 10 {
		cronJob := n.RealCronJob(fmt.Sprint("cron-", i), "successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 0")
		script := fmt.Sprintf(`echo first line; echo "last line of $POD"; exit %d`, i%2)
		spec, err := json.Marshal(n.Job("", corev1.RestartPolicyNever, script).Object().Object["spec"])
		n.Must(err)
		n.Patch(cronJob.Object, `{"spec": {"jobTemplate": {"spec": %s}}}`, spec)
		names = append(names, cronJob.Trigger())
		n.Started(names[max(0, i-1)])
	}
	for i, name := range names {
		pod := n.Ended(name)
		job := workload.Job(name).Object()
		job.SetUID(pod.OwnerReferences[0].UID)
		n.Gone(job, harness.AsObject(pod))
		r := saved(n, job)
		n.Equal([]string{"succeeded", "failed"}[i%2], r.Outcome)
		r.keeps(pod.Name, int32(i%2))
	}
	n.Equal(names, slices.Sorted(slices.Values(harness.ArchivedNames(n.Env, ""))))
}

// The rule for this namespace names only Jobs.
func jobsUnderAJobSet(n *harness.Node) {
	jobSet := n.Create(workload.New("JobSet", "set").In(n.Home).State("running"))
	names := []string{"driver", "worker"}
	for _, name := range names {
		n.Create(n.Job(name, corev1.RestartPolicyNever, failAtOnce).OwnedBy(jobSet))
	}
	n.Kubectl("wait --for=condition=Failed job --all -n " + n.Home + " --timeout=" + harness.Patience.String())
	fail(n, jobSet)
	r := saved(n, jobSet)
	for _, name := range names {
		r.keeps(n.Ended(name).Name, failedCode)
	}
	n.Contains(r.plugin("logs"), "last line of driver-", "last line of worker-")
}
