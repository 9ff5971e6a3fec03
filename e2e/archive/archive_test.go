package archive

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestArchive(t *testing.T) {
	for _, kind := range []string{"directory", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			e, k := harness.Archiving(t, workload.KindOf("PipelineRun").SmallCRD(), workload.KindOf("TaskRun").SmallCRD())
			s := harness.DirectoryStore(e)
			if kind == "bucket" {
				weed, err := e.Cluster.StartStore(e.Ctx)
				e.Must(err)
				s = harness.BucketStore(e, weed, "some/prefix", "")
			}
			e.Configure(harness.ArchiveAll)
			testWriting(e, s, s.Daemon())
			testPodTTL(e, k, s)
			testReading(e, k, s)
		})
	}
}

func testWriting(e *harness.Env, s harness.Store, d *harness.Daemon) {
	e.Run("a record holds what happened, and no secret", func() {
		job := harness.EventfulJob(e, "default", "nightly")
		e.Gone(job)
		e.Equal(1, len(s.KeysOf(job, "by-time")))
		r := s.Saved(job)
		e.Equal(fmt.Sprintf("v1/default/%s/runs/jobs.batch/nightly_%s_%s.zip", e.Get(workload.Namespace("default", "")).GetUID(),
			r.FinishedAt.Format("20060102T150405Z"), job.GetUID()), r.Key)
		e.Contains(r.Members["manifests/jobs.batch/nightly.json"], "job-image", "PASSWORD", "(masked)")
		e.Contains(r.Members["manifests/pods/nightly-pod.json"], "secretKeyRef")
		e.Contains(r.Members["events.json"], "BackoffLimitExceeded", "the image is there")
		e.Contains(r.Members["logs/nightly-pod/setup.log"], "nightly-pod/setup")
		e.Contains(r.Members["logs/nightly-pod/main.previous.log"], "previous: true")
		for _, secret := range []string{"hunter2", "managedFields", "last-applied"} {
			e.Equal(false, strings.Contains(fmt.Sprint(r.Members), secret))
		}
		d.Reaches(3, "ttlgc_archive_logs_total", "state=complete")
		d.Reaches(1, "ttlgc_archive_logs_total", "state=unavailable")
		if unzip, err := exec.LookPath("unzip"); err == nil {
			e.Exec(exec.CommandContext(e.Ctx, unzip, "-t", e.File("record.zip", string(s.Read(r.Key))))).Succeeds()
		} else {
			harness.Note(e.T, "did not try the record with unzip, which is not installed")
		}
	})
	e.Run("it is saved at the finish, with its whole tree", func() {
		b := workload.New("PipelineRun", "build")
		run := e.Create(b.State("running"))
		task := e.Create(workload.New("TaskRun", "build-test").OwnedBy(run))
		e.Create(harness.PodOnNode("done").OwnedBy(task))
		e.Create(harness.PodOnNode("sidecar").State("running").OwnedBy(task))
		e.Create(harness.PodOnNode("private").OwnedBy(task).Annotate("ttlgc.dev/archive", "false"))
		e.Create(harness.PodOnNode("shared").OwnedBy(task, run))
		e.SetStatus(run, b.Object())
		r := s.Saved(run)
		var states []string
		for _, c := range r.Containers {
			states = append(states, fmt.Sprint(c.Pod, " ", c.Log.State))
		}
		e.Equal([]string{"done complete", "shared complete", "sidecar complete"}, slices.Sorted(slices.Values(states)))
		e.Equal(5, len(r.Objects))
		e.Equal(0, len(s.KeysOf(task, "runs")))
		e.Untouched(run)
	})
	e.Run("an object or a Namespace opts out", func() {
		e.Namespace("team-private", `annotations: {ttlgc.dev/archive: "false"}`)
		for _, b := range []workload.Builder{
			workload.Job("a").Annotate("ttlgc.dev/archive", "False"), workload.Job("b").In("team-private"),
			workload.Job("c").Label("plain", ""),
		} {
			job := e.Create(b.TTL("0"))
			e.Gone(job)
			e.Equal(0, len(s.KeysOf(job, "runs")))
		}
	})
	e.Run("a short TTL of its own is parked until the record exists", func() {
		b := workload.Job("hasty").NativeTTL(0).FixedStart()
		job := e.Create(b.State("running"))
		e.Eventually("it is parked", func() bool { return e.Get(job).GetAnnotations()["ttlgc.dev/spec-ttl"] == "0" })
		e.SetStatus(job, b.Object())
		e.Gone(job)
		e.Equal(1, len(s.KeysOf(job, "by-time")))
	})
	e.Run("names of 253 characters", func() {
		long := func(last string) string { return strings.Repeat("n.", 126) + last }
		first, second := e.Create(harness.PodOnNode(long("a")).TTL("0")), e.Create(harness.PodOnNode(long("b")).TTL("0"))
		e.Gone(first, second)
		e.Equal([]string{long("a")}, harness.ArchivedNames(e, "--archive", s.URL, "pod/"+long("a")))
		e.Contains(e.Kubectl("ttl logs --archive", s.URL, "pod/"+long("b")).Out, long("b")+"/main")
	})
	e.Run("a record that expired before its object is written again", func() {
		for _, folder := range []string{"runs", "by-time"} {
			job := e.Create(workload.Job("long-lived-" + folder))
			s.Saved(job)
			s.Remove(s.KeysOf(job, folder)[0])
			e.Annotate(job, "ttl", "0")
			e.Gone(job)
			e.Equal(1, len(s.KeysOf(job, folder)))
		}
	})
}

func testReading(e *harness.Env, k *harness.Kubelet, s harness.Store) {
	direct := "--archive=" + s.URL
	e.Run("show, logs and explain, once it is gone", func() {
		e.Eventually("the deletion is noted", func() bool {
			return strings.Contains(e.Kubectl("ttl show job/nightly", direct).Out, "after a TTL of 0s from its own annotation")
		})
		e.Contains(e.Kubectl("ttl show job nightly", direct).Out, "job.batch/nightly in default: failed", "exited with 137 (OOMKilled)",
			"Attempt 1 exited with 1", "did not start", `it gave up \x1b[2J`)
		e.Contains(e.Kubectl("ttl show job/nightly -o yaml", direct).Out, "kind: Job\n", "image: job-image")
		e.Equal("output of nightly-pod/main, previous: false\n", e.Kubectl("ttl logs job/nightly -c main --tail 1", direct).Out)
		e.Contains(e.Kubectl("ttl logs job/nightly -p", direct).Out, "previous: true")
		all := e.Kubectl("ttl logs job/nightly", direct)
		e.Contains(all.Out, "==> nightly-pod/setup <==\nfirst line", "==> nightly-pod/main <==")
		e.Contains(all.ErrOut, "nightly-pod/never: there is no log: the container did not start")
		e.Try("ttl logs job/nightly -c mian", direct).Fails(1, "no log matches", "nightly-pod/main")
		e.Try("ttl show job/never-was", direct).Fails(1, "no record")
		e.Try("ttl explain job/never-was", direct).Fails(1, "not found", "no record")
		e.Contains(e.Kubectl("ttl explain job/nightly", direct).Out, "ttlgc deleted it at")
		e.Contains(e.Kubectl("ttl explain job/nightly -o json", direct).Out, `"state": "gone"`)
		e.Contains(e.Kubectl("ttl history job/nightly -o wide", direct).Out, "exit 137, OOMKilled", "3 complete, 1 unavailable")
	})
	e.Run("live Pods come first, and the record fills in", func() {
		k.ByPod.Store("sidecar", func(w http.ResponseWriter) { fmt.Fprintln(w, "it ran on") })
		e.Kubectl("delete pod done --force")
		e.Contains(e.Kubectl("ttl logs pipelinerun/build", direct).Out, "it ran on", "output of done/main", "output of private/main")
	})
	team := e.Namespace("team", "")
	run := func(name string, hoursAgo int) workload.Builder {
		return workload.Job(name).In("team").TTL("0").At(time.Now().Add(-time.Duration(hoursAgo) * time.Hour))
	}
	older := harness.FinishWithPods(e, run("twice", 30).State("failed"), harness.PodOnNode("first-try"))
	e.Gone(older)
	between := e.Create(run("between", 20))
	e.Gone(between, harness.FinishWithPods(e, run("twice", 10), harness.PodOnNode("second-try")))
	e.Run("history", func() {
		for line, want := range map[string]string{
			"-n team": "twice between twice", "-n team --limit 2": "twice between", "-n team --since 21h": "twice between",
			"-n team --outcome failed": "twice", "-n team job/twice --outcome succeeded": "twice", "-n team pods": "",
			"-A jobs --outcome failed": "nightly twice",
		} {
			e.Equal(want, strings.Join(harness.ArchivedNames(e, line, direct), " "))
		}
		newest := e.Kubectl("ttl logs -n team job/twice", direct)
		e.Contains(newest.Out+newest.ErrOut, "second-try", "--uid")
		e.Contains(e.Kubectl("ttl logs -n team job/twice", direct, "--uid", string(older.GetUID())[:8]).Out, "first-try")
		e.Try("ttl history --since 1/2/2030", direct).Fails(1, "ambiguous")
	})
	e.Run("a damaged record hides no other", func() {
		key := s.KeysOf(between, "runs")[0]
		for _, content := range [][]byte{s.Read(key)[:100], nil, s.Read(s.KeysOf(older, "runs")[0])} {
			s.Write(key, content)
			listed := e.Kubectl("ttl history -n team", direct)
			e.Contains(listed.ErrOut, "the record is damaged", filepath.Base(key))
			e.Equal(2, strings.Count(listed.Out, "/twice "))
			e.Try("ttl show -n team job/between", direct).Fails(1, "damaged")
		}
	})
	e.Run("the Namespace is gone, and then the cluster", func() {
		e.Remove(team)
		e.Kubectl("replace --raw /api/v1/namespaces/team/finalize -f", e.Manifest(workload.Namespace("team", "")))
		e.Gone(team)
		e.Contains(e.Kubectl("ttl logs -n team job/twice", direct).Out, "second-try")
		e.Namespace("team", "")
		e.Equal(0, len(harness.ArchivedNames(e, "-n team", direct)))
		e.Equal(3, len(harness.ArchivedNames(e, "-n team --namespace-uid all", direct)))
		e.Cluster.KillAPIServer()
		e.Contains(e.Kubectl("ttl explain -n team job/twice", direct).Out, "job.batch/twice in team: succeeded")
		e.Contains(e.Kubectl("ttl logs -n team job/twice", direct, "--kubeconfig="+e.File("empty", "")).Out, "second-try")
	})
}
