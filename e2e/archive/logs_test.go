package archive

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// The stand-in for the kubelet prints "first line", and then "output of POD/CONTAINER" with whether that is the previous attempt.
func testLogsAndGrep(e *harness.Env, kubelet *harness.Kubelet, s harness.Store) {
	e.RunInstalled()
	nightly := e.CreateObject(workload.CronJob("nightly", "", `schedule: "@daily"`))
	ago := func(hours time.Duration) time.Time { return time.Now().Add(-hours * time.Hour) }
	run := func(b workload.Builder) *cluster.Object {
		return harness.FinishWithPods(e, b, harness.PodOnNode(b.Object().GetName()+"-pod"))
	}
	set := workload.New("JobSet", "set").TTL("0").At(ago(9))
	top := e.Create(set.State("running"))
	for _, name := range []string{"set-a", "set-b"} {
		run(workload.Job(name).OwnedBy(top))
	}
	e.SetStatus(top, set.Object())
	first := run(workload.Job("nightly-1").OwnedBy(nightly).TTL("0").State("failed").At(ago(5)).Label("team", "data"))
	kept := run(workload.Job("nightly-2").OwnedBy(nightly).At(ago(3)))
	e.Gone(top, first, run(workload.Job("between").In("team").TTL("0").At(ago(4))), harness.EventfulJob(e, "default", "eventful"))
	s.Saved(kept)
	kubelet.ByPod.Store("nightly-2-pod", func(w http.ResponseWriter) { fmt.Fprintln(w, "output of the-kubelet/main") })

	// ttl runs a command through the API and on the store, which must give the same.
	ttl := func(line string, more ...string) harness.Result {
		e.T.Helper()
		served, direct := e.Try("ttl "+line, more...), e.Try("ttl "+line, append(more, "--archive="+s.URL)...)
		e.Equal(served.Out, direct.Out)
		e.Equal(served.Status, direct.Status)
		return served
	}
	podsIn := func(r harness.Result) (pods string) {
		for _, match := range regexp.MustCompile(`output of (\S+)/`).FindAllStringSubmatch(r.Out, -1) {
			pods += " " + match[1]
		}
		return strings.TrimSpace(pods)
	}
	prints := func(line, pods string, notes ...string) {
		e.T.Helper()
		r := ttl(line).Succeeds()
		e.Equal(line+": "+pods, line+": "+podsIn(r))
		e.Contains(r.ErrOut, notes...)
	}

	e.Run("logs takes the newest that matches, from its Pods if they are there", func() {
		prints("logs cronjob/nightly", "the-kubelet", "The newest match is job.batch/nightly-2 (succeeded ")
		prints("logs cronjob/nightly --outcome failed", "nightly-1-pod", "job.batch/nightly-1 (failed ")
		prints("logs job/night* --before 4h", "nightly-1-pod")
		prints("logs -l team=data", "nightly-1-pod")
		prints("logs pod/set-b-pod", "set-b-pod", "pods/set-b-pod is part of jobset.jobset.x-k8s.io/set")
		prints("logs job/set-a", "set-a-pod")
		prints("logs pod/nightly-2-pod --outcome succeeded", "the-kubelet", "is part of job.batch/nightly-2")
		ttl("logs job/nightly-2 --outcome failed").Fails(1, "no record")
		kubelet.ByPod.Store("nightly-2-pod", func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) })
		prints("logs pod/nightly-2-pod", "nightly-2-pod")
	})
	e.Run("a run that goes on, or has no record, is newer", func() {
		b := workload.Job("nightly-3").OwnedBy(nightly).Annotate(marks.ArchiveAnnotation, "false").FixedStart()
		job := e.Create(b.State("running"))
		e.Create(harness.PodOnNode("nightly-3-pod").OwnedBy(job))
		prints("logs cronjob/nightly", "nightly-3-pod", "job.batch/nightly-3 (not finished, ")
		prints("logs pod/nightly-*", "nightly-3-pod")
		prints("logs cronjob/nightly --since 1d", "nightly-2-pod", "job.batch/nightly-3 has not finished")
		prints("grep output cronjob/nightly", "nightly-2-pod nightly-1-pod", "job.batch/nightly-3 has not finished")
		e.SetStatus(job, b.Object())
		prints("logs cronjob/nightly", "nightly-3-pod", "job.batch/nightly-3 (succeeded ")
		prints("grep output cronjob/nightly", "nightly-2-pod nightly-1-pod", "job.batch/nightly-3 has no record to search")
	})
	e.Run("grep goes from the newest to the oldest, and its lines lead to their logs", func() {
		prints("grep -A output.*main", "eventful-pod eventful-pod nightly-2-pod between-pod nightly-1-pod set-a-pod set-b-pod")
		prints("grep -i OUTPUT cronjob/nightly --limit 1", "nightly-2-pod", "older ones unsearched")
		prints("grep output job/set-b", "set-b-pod")
		prints("grep output pod/set-a-pod", "set-a-pod")
		lines := strings.Split(ttl("grep -A -C 1 previous:.true|between").Succeeds().Out, "\n")
		if len(lines) != 6 {
			e.T.Fatalf("got %q", lines)
		}
		for _, line := range []string{lines[1], lines[4]} {
			origin, text, _ := strings.Cut(line, ": ")
			e.Equal("first line\n"+text+"\n", e.Kubectl("ttl logs "+origin).Out)
			e.Kubectl("ttl show " + strings.Split(origin, "--pod")[0])
		}
		none := ttl("grep OUTPUT cronjob/nightly")
		e.Equal("1", fmt.Sprint(none.Status, none.Out))
		ttl("grep output job/never-was").Fails(2, "no record to search")
	})
	e.Run("each record of a request needs the right to its own log", func() {
		id := func(name string) string {
			return regexp.MustCompile(`jobs.batch_` + name + `_\S+`).FindString(e.Kubectl("get records").Out)
		}
		allow := func(rule string) { e.Grant("{kind: User, name: reader}", rule) }
		allow("{apiGroups: [archive.ttlgc.dev, batch, ''], resources: [records, jobs, pods], verbs: [get, list]}")
		e.Try("ttl grep output jobs --as=reader").Fails(2, "records/log", "3 of 3 runs could not be searched")
		allow("{apiGroups: [archive.ttlgc.dev], resources: [records/log], verbs: [get], resourceNames: [" + id("nightly-2") + "]}")
		e.Try("ttl grep output cronjob/nightly --as=reader").Fails(2, "may not get pods/log")
		e.Try("ttl logs cronjob/nightly --as=reader").Fails(1, "pods/log")
		allow("{apiGroups: [''], resources: [pods/log], verbs: [get]}")
		some := e.Try("ttl grep output jobs --as=reader")
		some.Fails(2, "2 of 3 runs could not be searched")
		e.Equal("nightly-2-pod", podsIn(some))
	})
	e.Run("a damaged record hides no other", func() {
		s.Write(s.KeysOf(kept, "runs")[0], []byte("no ZIP"))
		r := ttl("grep output job/nightly-*")
		r.Fails(2, "damaged", "1 of 2 runs could not be searched")
		e.Equal("nightly-1-pod", podsIn(r))
	})
}
