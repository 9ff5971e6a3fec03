package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive"
)

const (
	archiveAll   = "rules: [{name: saved, resources: ['*'], selector: '!plain', namespaces: [default, 'team*'], archive: true}]"
	records      = "ttlgc_archive_records_total"
	unsaved      = "ttlgc_archive_unsaved_objects"
	archiveFails = "ttlgc_archive_errors_total"
)

const busyPod = `
spec:
  initContainers: [{name: setup, image: i}]
  containers:
    - {name: main, image: i, env: [{name: PASSWORD, value: hunter2}, {name: KEY, valueFrom: {secretKeyRef: {name: db, key: k}}}]}
    - {name: never, image: i}
status:
  initContainerStatuses: [{name: setup, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0}}}]
  containerStatuses:
    - {name: main, image: i, imageID: i, ready: false, restartCount: 1, lastState: {terminated: {exitCode: 1, reason: Error}},
       state: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: $END}}}
    - {name: never, image: i, imageID: i, ready: false, restartCount: 0, state: {waiting: {reason: ErrImagePull}}}`

func (e *env) event(about *object, reason, message string) {
	e.t.Helper()
	e.createObject(workload.Parse(fmt.Sprintf(`
apiVersion: v1
kind: Event
metadata: {generateName: event-, namespace: %s}
involvedObject: {kind: %s, namespace: %[1]s, name: %[3]s, uid: %[4]s}
type: Warning
reason: %[5]s
message: %[6]q`, about.GetNamespace(), about.GetKind(), about.GetName(), about.GetUID(), reason, message)))
}

// eventfulJob makes a failed Job with all that a record can hold, and a TTL that has passed.
func (e *env) eventfulJob(namespace, name string) *object {
	e.t.Helper()
	b := workload.Job(name).In(namespace).TTL("0").FixedStart().
		With("spec: {template: {spec: {containers: [{name: main, image: job-image, env: [{name: PASSWORD, value: hunter2}]}]}}}").
		Annotate("kubectl.kubernetes.io/last-applied-configuration", "hunter2")
	job := e.create(b.State("running"))
	pod := e.create(podOnNode(name + "-pod").In(namespace).State("failed").OwnedBy(job).With(busyPod))
	e.event(job, "BackoffLimitExceeded", "it gave up \x1b[2J")
	e.event(pod, "Pulled", "the image is there")
	_, err := e.SetStatus(e.ctx, job, b.State("failed").Object())
	e.must(err)
	return job
}

func (e *env) history(line string, more ...string) (names []string) {
	e.t.Helper()
	var list struct{ Items []archive.Run }
	e.must(json.Unmarshal([]byte(e.kubectl("ttl history -o json "+line, more...).out), &list))
	for _, run := range list.Items {
		names = append(names, run.Name)
	}
	return names
}

func TestArchive(t *testing.T) {
	for _, kind := range []string{"directory", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			e, k := archivingEnv(bareEnv(t), workload.KindOf("PipelineRun").SmallCRD(), workload.KindOf("TaskRun").SmallCRD())
			s := e.directoryStore()
			if kind == "bucket" {
				weed, err := e.StartStore(e.ctx)
				e.must(err)
				s = e.bucketStore(weed, "some/prefix", "")
			}
			e.configure(archiveAll)
			testWriting(e, k, s, e.archivingDaemon(s))
			testReading(e, k, s)
		})
	}
}

func testWriting(e *env, k *kubelet, s store, d *cluster.Daemon) {
	e.run("a record holds what happened, and no secret", func(e *env) {
		job := e.eventfulJob("default", "nightly")
		e.gone(job)
		e.equal(1, len(s.keysOf(job, "by-time")))
		r := e.saved(s, job)
		e.equal(fmt.Sprintf("v1/default/%s/runs/jobs.batch/nightly_%s_%s.zip", e.get(workload.Namespace("default", "")).GetUID(),
			r.FinishedAt.Format("20060102T150405Z"), job.GetUID()), r.key)
		e.contains(r.members["manifests/jobs.batch/nightly.json"], "job-image", "PASSWORD", "(masked)")
		e.contains(r.members["manifests/pods/nightly-pod.json"], "secretKeyRef")
		e.contains(r.members["events.json"], "BackoffLimitExceeded", "the image is there")
		e.contains(r.members["logs/nightly-pod/setup.log"], "nightly-pod/setup")
		e.contains(r.members["logs/nightly-pod/main.previous.log"], "previous: true")
		for _, secret := range []string{"hunter2", "managedFields", "last-applied"} {
			e.equal(false, strings.Contains(fmt.Sprint(r.members), secret))
		}
		e.reaches(d, 3, "ttlgc_archive_logs_total", "state=complete")
		e.reaches(d, 1, "ttlgc_archive_logs_total", "state=unavailable")
		if unzip, err := exec.LookPath("unzip"); err == nil {
			e.succeeded(e.begin(exec.CommandContext(e.ctx, unzip, "-t", e.file("record.zip", string(s.read(r.key)))))())
		}
	})
	e.run("it is saved at the finish, with its whole tree", func(e *env) {
		b := workload.New("PipelineRun", "build")
		run := e.create(b.State("running"))
		task := e.create(workload.New("TaskRun", "build-test").OwnedBy(run))
		e.create(podOnNode("done").OwnedBy(task))
		e.create(podOnNode("sidecar").State("running").OwnedBy(task))
		e.create(podOnNode("private").OwnedBy(task).Annotate("ttlgc.dev/archive", "false"))
		e.create(podOnNode("apology").OwnedBy(task))
		k.byPod.Store("apology", func(w http.ResponseWriter) { fmt.Fprint(w, "unable to retrieve container logs for containerd://1f") })
		_, err := e.SetStatus(e.ctx, run, b.Object())
		e.must(err)
		r := e.saved(s, run)
		var states []string
		for _, c := range r.Containers {
			states = append(states, fmt.Sprint(c.Pod, " ", c.Log.State))
		}
		e.equal([]string{"apology unavailable", "done complete", "sidecar complete"}, slices.Sorted(slices.Values(states)))
		e.equal(5, len(r.Objects))
		e.equal(0, len(s.keysOf(task, "runs")))
		e.untouched(run)
	})
	e.run("an object or a Namespace opts out", func(e *env) {
		e.namespace("team-private", `annotations: {ttlgc.dev/archive: "false"}`)
		for _, b := range []workload.Builder{
			workload.Job("a").Annotate("ttlgc.dev/archive", "False"), workload.Job("b").In("team-private"),
			workload.Job("c").Label("plain", ""),
		} {
			job := e.create(b.TTL("0"))
			e.gone(job)
			e.equal(0, len(s.keysOf(job, "runs")))
		}
	})
	e.run("a short TTL of its own is parked until the record exists", func(e *env) {
		b := workload.Job("hasty").NativeTTL(0).FixedStart()
		job := e.create(b.State("running"))
		e.eventually("it is parked", func() bool { return e.get(job).GetAnnotations()["ttlgc.dev/spec-ttl"] == "0" })
		_, err := e.SetStatus(e.ctx, job, b.Object())
		e.must(err)
		e.gone(job)
		e.equal(1, len(s.keysOf(job, "by-time")))
	})
	e.run("names of 253 characters", func(e *env) {
		long := func(last string) string { return strings.Repeat("n.", 126) + last }
		first, second := e.create(podOnNode(long("a")).TTL("0")), e.create(podOnNode(long("b")).TTL("0"))
		e.gone(first, second)
		e.equal([]string{long("a")}, e.history("--archive", s.url, "pod/"+long("a")))
		e.contains(e.kubectl("ttl logs --archive", s.url, "pod/"+long("b")).out, long("b")+"/main")
	})
	e.run("a record that expired before its object is written again", func(e *env) {
		for _, folder := range []string{"runs", "by-time"} {
			job := e.create(workload.Job("long-lived-" + folder))
			e.saved(s, job)
			s.remove(s.keysOf(job, folder)[0])
			e.annotate(job, "ttl", "0")
			e.gone(job)
			e.equal(1, len(s.keysOf(job, folder)))
		}
	})
}

func testReading(e *env, k *kubelet, s store) {
	direct := "--archive=" + s.url
	e.run("show, logs and explain, once it is gone", func(e *env) {
		e.eventually("the deletion is noted", func() bool {
			return strings.Contains(e.kubectl("ttl show job/nightly", direct).out, "after a TTL of 0s from its own annotation")
		})
		e.contains(e.kubectl("ttl show job nightly", direct).out, "job.batch/nightly in default: failed", "exited with 137 (OOMKilled)",
			"in its previous attempt", "did not start", `it gave up \x1b[2J`)
		e.contains(e.kubectl("ttl show job/nightly -o yaml", direct).out, "kind: Job\n", "image: job-image")
		e.equal("output of nightly-pod/main, previous: false\n", e.kubectl("ttl logs job/nightly -c main --tail 1", direct).out)
		e.contains(e.kubectl("ttl logs job/nightly -p", direct).out, "previous: true")
		all := e.kubectl("ttl logs job/nightly", direct)
		e.contains(all.out, "==> nightly-pod/setup <==\nfirst line", "==> nightly-pod/main <==")
		e.contains(all.errOut, "nightly-pod/never: there is no log: the container did not start")
		e.failed(e.try("ttl logs job/nightly -c mian", direct), 1, "no log matches", "nightly-pod/main")
		e.failed(e.try("ttl show job/never-was", direct), 1, "no record")
		e.failed(e.try("ttl explain job/never-was", direct), 1, "not found", "no record")
		e.contains(e.kubectl("ttl explain job/nightly", direct).out, "ttlgc deleted it at")
		e.contains(e.kubectl("ttl explain job/nightly -o json", direct).out, `"state": "gone"`)
		e.contains(e.kubectl("ttl history job/nightly", direct).out, "exit 137, OOMKilled", "3 complete, 1 unavailable")
	})
	e.run("live Pods come first, and the record fills in", func(e *env) {
		k.byPod.Store("sidecar", func(w http.ResponseWriter) { fmt.Fprintln(w, "it ran on") })
		e.kubectl("delete pod done --force")
		e.contains(e.kubectl("ttl logs pipelinerun/build", direct).out, "it ran on", "output of done/main", "output of private/main")
	})
	team := e.namespace("team", "")
	run := func(name string, hoursAgo int) workload.Builder {
		return workload.Job(name).In("team").TTL("0").At(time.Now().Add(-time.Duration(hoursAgo) * time.Hour))
	}
	older := e.finishWithPods(run("twice", 30).State("failed"), podOnNode("first-try"))
	e.gone(older)
	between := e.create(run("between", 20))
	e.gone(between, e.finishWithPods(run("twice", 10), podOnNode("second-try")))
	e.run("history", func(e *env) {
		for line, want := range map[string]string{
			"-n team": "twice between twice", "-n team --limit 2": "twice between", "-n team --since 21h": "twice between",
			"-n team --outcome failed": "twice", "-n team job/twice --outcome succeeded": "twice", "-n team pods": "",
			"-A jobs --outcome failed": "nightly twice",
		} {
			e.equal(want, strings.Join(e.history(line, direct), " "))
		}
		newest := e.kubectl("ttl logs -n team job/twice", direct)
		e.contains(newest.out+newest.errOut, "second-try", "--uid")
		e.contains(e.kubectl("ttl logs -n team job/twice", direct, "--uid", string(older.GetUID())[:8]).out, "first-try")
		e.failed(e.try("ttl history --since yesterday", direct), 1, "such as 24h")
	})
	e.run("a damaged record hides no other", func(e *env) {
		key := s.keysOf(between, "runs")[0]
		for _, content := range [][]byte{s.read(key)[:100], nil, s.read(s.keysOf(older, "runs")[0])} {
			s.write(key, content)
			listed := e.kubectl("ttl history -n team", direct)
			e.contains(listed.errOut, "the record is damaged", filepath.Base(key))
			e.equal(2, strings.Count(listed.out, "job.batch/twice"))
			e.failed(e.try("ttl show -n team job/between", direct), 1, "damaged")
		}
	})
	e.run("the Namespace is gone, and then the cluster", func(e *env) {
		e.remove(team)
		e.kubectl("replace --raw /api/v1/namespaces/team/finalize -f", e.manifest(workload.Namespace("team", "")))
		e.gone(team)
		e.contains(e.kubectl("ttl logs -n team job/twice", direct).out, "second-try")
		e.namespace("team", "")
		e.equal(0, len(e.history("-n team", direct)))
		e.equal(3, len(e.history("-n team --namespace-uid all", direct)))
		e.KillAPIServer()
		e.contains(e.kubectl("ttl explain -n team job/twice", direct).out, "job.batch/twice in team: succeeded")
		e.contains(e.kubectl("ttl logs -n team job/twice", direct, "--kubeconfig="+e.file("empty", "")).out, "second-try")
	})
}
