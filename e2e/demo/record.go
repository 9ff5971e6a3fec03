package main

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// night is one run of the CronJob. Its image has the same tag each night.
type night struct {
	job, pod, state, digest, log string
	exitCode                     int
	reason                       string
	takes                        time.Duration // It really passes, since the API server sets the time of creation.
}

func nights() []night {
	const start = "loading orders-0412.csv: 48,210 rows\n"
	return []night{
		{"nightly-29871", "nightly-29871-b4n8q", "succeeded", strings.Repeat("5d41402a", 8),
			start + "done\n", 0, "Completed", 3 * time.Second},
		{"nightly-29872", "nightly-29872-k4w9d", "failed", strings.Repeat("9e107d9d", 8),
			start + "error: row 17,204 has 11 columns, and the schema has 12\n", 1, "Error", time.Second},
	}
}

func (d *demo) archiveURL() string { return "file://" + filepath.Join(d.Dir, "archive") }

// findOutWhy has a CronJob's failed run deleted, and then finds, explains and compares it with only the team's kubeconfig.
func (d *demo) findOutWhy(ctx context.Context) error {
	heading("Two nights pass in seconds. A CronJob's second run fails and is deleted. Why did it fail, and what had changed?")
	_, apiErr := d.InstallArchiveAPI(ctx, d.archiveURL())
	if err := errors.Join(apiErr, d.StartKubelet(ctx, "node-1", serveLog)); err != nil {
		return err
	}
	cronJob := workload.CronJob("nightly", "", `schedule: "0 2 * * *", successfulJobsHistoryLimit: 10`)
	cronJob.SetNamespace(teamNamespace)
	cronJob, err := d.Create(ctx, cronJob)
	var job *cluster.Object
	for _, n := range nights() {
		if err == nil {
			job, err = d.runNight(ctx, cronJob, n)
		}
	}
	if err == nil {
		err = d.awaitGone(ctx, job)
	}
	if err != nil {
		return err
	}
	err = d.daemon.Await(ctx, func() bool { // The note of a deletion is written after it.
		listed, _ := d.Kubectl(ctx, "ttl", "history", "cronjob/nightly", "-o=json", "--kubeconfig="+d.tenant).Output()
		return strings.Contains(string(listed), `"deletion"`) && strings.Contains(string(listed), `"succeeded"`)
	})
	if err != nil {
		return err
	}
	return d.kubectlAs(ctx, d.tenant, "ttl history cronjob/nightly", "ttl show cronjob/nightly", "ttl diff cronjob/nightly")
}

func serveLog(w http.ResponseWriter, request cluster.LogRequest) {
	for _, n := range nights() {
		if n.pod == request.Pod {
			request.Answer(w, []byte(n.log))
		}
	}
}

// runNight leaves a Job and its Pod as their controllers would.
func (d *demo) runNight(ctx context.Context, cronJob *cluster.Object, n night) (*cluster.Object, error) {
	const containers = "containers: [{name: main, image: example.com/load-orders:latest}]"
	b := workload.Job(n.job).In(teamNamespace).OwnedBy(cronJob).TTL("7d,failed=2s").FixedStart().
		With("spec: {template: {spec: {%s}}}", containers)
	job, err := d.Create(ctx, b.State("running").Object())
	if err != nil {
		return nil, err
	}
	time.Sleep(n.takes)
	end := time.Now()
	pod := workload.New("Pod", n.pod).In(teamNamespace).OwnedBy(job).State(n.state).At(end).OnNode("node-1").
		With("spec: {%s}", containers).
		With(`status: {containerStatuses: [{name: main, image: i, imageID: "example.com/load-orders@sha256:%s",
  ready: false, restartCount: 0, state: {terminated: {exitCode: %d, reason: %s, finishedAt: $END}}}]}`, n.digest, n.exitCode, n.reason)
	if _, err := d.Create(ctx, pod.Object()); err != nil {
		return nil, err
	}
	if n.exitCode == 0 {
		b = b.With(`status: {conditions: [{type: SuccessCriteriaMet, status: "True", lastTransitionTime: $END},
  {type: Complete, status: "True", reason: CompletionsReached, lastTransitionTime: $END}]}`)
	}
	return d.SetStatus(ctx, job, b.State(n.state).At(end).Object())
}
