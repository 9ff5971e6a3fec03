package archive

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// These tests need no root, so a stand-in serves the logs. Package node has what rests on how a kubelet behaves.

const (
	lostPods   = "ttlgc_archive_lost_pods_total"
	stillRuns  = "status: {containerStatuses: [{name: main, image: i, imageID: i, ready: true, restartCount: 0, state: {running: {}}}]}"
	nodeOfStep = "status: {nodes: {%[1]s: {id: %[1]s, name: %[1]s, displayName: %[1]s, type: Pod, phase: Succeeded}}}"
)

func removeAtOnce(e *harness.Env, pod *cluster.Object) {
	e.T.Helper()
	e.Must(e.Cluster.For(pod).Delete(e.Ctx, pod.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

func awaitParts(e *harness.Env, s harness.Store, run *cluster.Object, wanted bool) {
	e.T.Helper()
	e.Eventually(fmt.Sprint(run.GetName(), " has parts: ", wanted), func() bool { return len(s.Parts(run)) > 0 == wanted })
}

func TestCapture(t *testing.T) {
	var crds []*cluster.Object
	for _, id := range []string{"Workflow", "PipelineRun", "TaskRun", "JobSet"} {
		crds = append(crds, workload.KindOf(id).SmallCRD())
	}
	e, k := harness.Archiving(t, crds...)
	s := harness.DirectoryStore(e)
	e.Configure(harness.ArchiveAll)
	testWhatGoesEarly(e, k, s)
	testRevisions(e, s)
	testSelection(e, s)
	testFailover(e, k, s)
}

func testWhatGoesEarly(e *harness.Env, k *harness.Kubelet, s harness.Store) {
	step := func(run *cluster.Object, name string) *cluster.Object {
		return e.Create(harness.PodOnNode(name).OwnedBy(run).Annotate("workflows.argoproj.io/node-id", name))
	}
	e.Run("a step that goes before its run ends, across a kill -9", func() {
		b := workload.New("Workflow", "train").Label("workflows.argoproj.io/completed", "true").
			With("spec: {arguments: {parameters: [{name: api-token, value: t0ken-of-the-run}]}}")
		run := e.Create(b.State("running"))
		unseen := step(run, "unseen") // It ends before any daemon runs.
		d := s.Daemon()
		k.ByPod.Store("early", func(w http.ResponseWriter) { fmt.Fprintln(w, "it used t0ken-of-the-run") })
		early := step(run, "early")
		e.Eventually("both are in the store", func() bool { return len(s.Parts(run)) == 2 })
		for _, key := range s.Parts(run) {
			e.Equal(false, strings.Contains(fmt.Sprint(s.Unzip(key)), "t0ken"))
		}
		d.Kill()
		removeAtOnce(e, early)
		removeAtOnce(e, unseen)
		removeAtOnce(e, step(run, "missed"))
		d = s.Daemon()
		e.SetStatus(run, b.With(nodeOfStep, "early").With(nodeOfStep, "unseen").With(nodeOfStep, "missed").Object())
		r := s.Saved(run)
		e.Equal("it used (masked)\n", r.Members["logs/early/main.log"])
		e.Contains(r.Members["logs/unseen/main.log"], "output of unseen")
		e.Contains(fmt.Sprint(r.Gaps), "missed")
		d.Reaches(1, lostPods)
		awaitParts(e, s, run, false)
	})
	e.Run("a Pod that is being deleted is followed", func() {
		s.Daemon()
		b := workload.Job("stopped").State("failed").TTL("0").FixedStart()
		job := e.Create(b.State("running"))
		var exited atomic.Bool
		followed, exit := make(chan struct{}, 1), make(chan struct{})
		e.Must(e.Cluster.StartKubelet(e.Ctx, "following", func(w http.ResponseWriter, r cluster.LogRequest) {
			if exited.Load() || !r.Follow {
				http.Error(w, `container "main" in pod "stopped" is terminated`, http.StatusBadRequest)
				return
			}
			r.Answer(w, []byte("working\n"))
			followed <- struct{}{}
			<-exit
			r.Answer(w, []byte("got SIGTERM\n"))
		}))
		described := workload.New("Pod", "stopped").OnNode("following").OwnedBy(job)
		pod := e.Create(described.State("running").With(stillRuns))
		e.Remove(pod)
		e.Eventually("it is followed", func() bool { return len(followed) > 0 })
		ended := described.State("failed").At(time.Now()).Exited(3, "Error").Object()
		exited.Store(true)
		close(exit)
		e.SetStatus(e.Get(pod), ended)
		removeAtOnce(e, pod)
		e.SetStatus(job, b.Object())
		e.Gone(job)
		r := s.Saved(job)
		e.Equal("working\ngot SIGTERM\n", r.Members["logs/stopped/main.log"])
		e.Equal(int32(3), *r.Containers[0].ExitCode)
		e.Equal(record.Complete, r.Containers[0].Log.State)
	})
	e.Run("a run that is deleted at its finish is saved, and one that is deleted before is not", func() {
		d := s.Daemon()
		b := workload.New("PipelineRun", "pruned")
		run, given := e.Create(b.State("running")), e.Create(workload.New("Workflow", "given-up").State("running"))
		e.Create(harness.PodOnNode("pruned").OwnedBy(e.Create(workload.New("TaskRun", "pruned").OwnedBy(run))))
		step(given, "given-up")
		awaitParts(e, s, run, true)
		awaitParts(e, s, given, true)
		e.Remove(e.SetStatus(run, b.Object()))
		e.Remove(given)
		r := s.Saved(run)
		e.Equal(3, len(r.Objects))
		e.Contains(r.Members["logs/pruned/main.log"], "output of pruned")
		awaitParts(e, s, run, false)
		awaitParts(e, s, given, false)
		e.Equal(0, len(s.KeysOf(given, "runs")))
		d.Reaches(0, lost)
	})
	e.Run("a run that goes while no daemon runs is counted, and its parts are removed", func() {
		d := s.Daemon()
		run := e.Create(workload.New("Workflow", "unseen").State("running"))
		other := e.Create(workload.New("Workflow", "lasting").State("running"))
		step(run, "of-unseen")
		step(other, "of-lasting")
		awaitParts(e, s, run, true)
		awaitParts(e, s, other, true)
		d.Kill()
		e.Remove(run)
		for _, key := range append(s.Parts(run), s.Parts(other)...) { // Their names say when they were written.
			fields := strings.Split(key, "_")
			fields[3] = fmt.Sprint(time.Now().Add(-time.Hour).UnixNano())
			s.Write(strings.Join(fields, "_"), s.Read(key))
			s.Remove(key)
		}
		s.Daemon().Reaches(1, lost)
		awaitParts(e, s, run, false)
		e.Equal(1, len(s.Parts(other)))
	})
}

func testRevisions(e *harness.Env, s harness.Store) {
	e.Run("a late child makes a revision, which has all that the first had", func() {
		s.Daemon()
		b, task := workload.New("PipelineRun", "late").TTL("1d"), workload.New("TaskRun", "late")
		run := e.Create(b.State("running"))
		first := e.Create(harness.PodOnNode("punctual").OwnedBy(run))
		child := e.Create(task.State("running").OwnedBy(run))
		e.SetStatus(run, b.Object())
		e.Equal(0, s.Saved(run).Revision)
		removeAtOnce(e, first)
		e.Create(harness.PodOnNode("late").OwnedBy(child))
		e.SetStatus(child, task.Object())
		e.Annotate(run, "ttl", "0")
		e.Gone(run)
		r := s.Saved(run)
		e.Contains(fmt.Sprint(r.Members), "output of punctual", "output of late")
		e.Equal(false, strings.Contains(r.Members["record.json"], "unfinished"))
		e.Equal([]string{"late"}, harness.ArchivedNames(e, "pipelinerun/late --archive", s.URL))
		e.Contains(e.Kubectl("ttl logs pipelinerun/late --archive", s.URL).Out, "output of late")
	})
	e.Run("logs that are switched on later are saved before the Pods go", func() {
		d := e.Daemon(cluster.ConfigMapFlag, "--archive="+s.URL)
		var jobs []*cluster.Object
		for i := range 12 { // So many are found again by a list.
			name := fmt.Sprint("quiet-", i)
			jobs = append(jobs, harness.FinishWithPods(e, workload.Job(name), harness.PodOnNode(name)))
		}
		for _, job := range jobs {
			e.Contains(s.Saved(job).Containers[0].Log.Why, "without --archive-logs")
		}
		d.Kill()
		s.Daemon().Reaches(0, unsaved)
		for _, job := range jobs {
			e.Annotate(job, "ttl", "0")
		}
		e.Gone(jobs...)
		for _, job := range jobs {
			e.Contains(s.Saved(job).Members["logs/"+job.GetName()+"/main.log"], "output of "+job.GetName())
		}
	})
	e.Run("neither a marker nor an empty ZIP passes for a record", func() {
		d := s.Daemon()
		jobs := e.CreateMany(40, workload.Job("expired"))
		d.Reaches(len(jobs), records)
		d.Kill()
		for i, job := range jobs {
			if key := s.Saved(job).Key; i%2 == 0 {
				s.Remove(key)
			} else {
				s.Write(key, nil)
			}
			e.Annotate(job, "ttl", "0")
		}
		s.Daemon()
		e.Gone(jobs...)
		for _, job := range jobs {
			e.Equal(job.GetName(), s.Saved(job).Name)
		}
	})
	e.Run("an old Job that someone else deletes is saved again if a lifecycle rule has taken its record", func() {
		s.Daemon()
		job := e.Create(workload.Job("outlived").At(time.Now().Add(-48 * time.Hour)))
		s.Remove(s.Saved(job).Key)
		e.Remove(job)
		e.Equal("outlived", s.Saved(job).Name)
	})
	e.Run("a Job is handed back to Kubernetes only with its record", func() {
		s.Daemon()
		job := e.Parked(e.Create(workload.Job("held").NativeTTL(86400).Annotate("ttlgc.dev/hold", "audit")))
		s.Remove(s.Saved(job).Key)
		e.Annotate(job, "hold", nil)
		e.Restored(job)
		e.Equal(1, len(s.KeysOf(job, "runs")))
	})
}

func testSelection(e *harness.Env, s harness.Store) {
	e.Run("a Pod that restarts for ever is no run", func() {
		s.Daemon()
		service := e.Create(harness.PodOnNode("service").With("spec: {restartPolicy: Always}").TTL("0"))
		e.Gone(service)
		e.Equal(0, len(s.KeysOf(service, "runs")))
	})
	e.Run("a Pod has one record, though the kubelet's later writes move its finish", func() {
		d, b := s.Daemon(), harness.PodOnNode("bare")
		pod := e.Create(b)
		s.Saved(pod)
		moved := b.With("status: {conditions: [{type: PodReadyToStartContainers, status: 'False', lastTransitionTime: %q}]}",
			time.Now().Add(-time.Minute).UTC().Format(time.RFC3339))
		e.SetStatus(pod, moved.Object())
		e.Canary("Pod")
		d.Kill()
		s.Daemon()
		e.Annotate(pod, "ttl", "0")
		e.Gone(pod)
		e.Equal(1, len(s.KeysOf(pod, "runs")))
	})
	e.Run("a rule that selects a descendant saves its owner", func() {
		e.Configure("rules: [{resources: [jobs], selector: saved, archive: true}]")
		defer e.Configure(harness.ArchiveAll)
		s.Daemon()
		for name, label := range map[string]string{"chosen": "saved", "other": "plain"} {
			b := workload.New("JobSet", name).TTL("0")
			set := e.Create(b.State("running"))
			e.Create(harness.PodOnNode(name).OwnedBy(e.Create(workload.Job(name).Label(label, "").OwnedBy(set))))
			e.Canary("Job")
			e.Gone(e.SetStatus(set, b.Object()))
			if label == "saved" {
				e.Contains(s.Saved(set).Members["logs/chosen/main.log"], "output of chosen")
			} else {
				e.Equal(0, len(s.KeysOf(set, "runs")))
			}
		}
	})
}

func testFailover(e *harness.Env, k *harness.Kubelet, s harness.Store) {
	e.Run("a standby saves what went while no one led, and counts what it cannot", func() {
		leader := s.Daemon(cluster.Electing()...)
		leader.Reaches(1, "ttlgc_leader")
		standby := s.Daemon(cluster.Electing()...)
		b := workload.Job("between").At(time.Now()).FixedStart()
		job := e.Create(b.State("running"))
		var asked atomic.Bool
		k.ByPod.Store("between", func(w http.ResponseWriter) {
			fmt.Fprintln(w, "its last words")
			asked.Store(true)
		})
		leader.Kill()
		e.Create(harness.PodOnNode("between").At(time.Now()).OwnedBy(job))
		e.Eventually("the standby has read the log", asked.Load)
		e.Remove(e.SetStatus(job, b.Object()))
		old := e.Create(workload.Job("long-finished"))
		e.Remove(old)
		e.Equal("its last words\n", s.Saved(job).Members["logs/between/main.log"])
		e.Eventually("the other is counted or saved", func() bool { return standby.Metric(lost)+len(s.KeysOf(old, "runs")) == 1 })
	})
}
