package archive

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// attemptWithLog is an entry of record.json with the text of its log. That is complete, unless the entry says otherwise.
type attemptWithLog struct {
	record.Container
	text string
}

// writeRecordByHand follows docs/archive-format.md, so that readers are tested apart from the writer. It returns the record's ID.
func writeRecordByHand(e *harness.Env, s harness.Store, job *cluster.Object, finish time.Time, all []attemptWithLog) string {
	e.T.Helper()
	saved := record.Record{
		FormatVersion: 1, Kind: "Job", Objects: []record.Object{{Resource: "jobs.batch", File: "manifests/job.json"}},
		Identity: record.Identity{
			Resource: "jobs.batch", Namespace: "default", NamespaceUID: string(e.Get(workload.Namespace("default", "")).GetUID()),
			Name: job.GetName(), UID: string(job.GetUID()), Outcome: "succeeded", FinishedAt: finish,
		},
	}
	var content bytes.Buffer
	members := zip.NewWriter(&content)
	add := func(name, text string) {
		member, err := members.Create(name)
		e.Must(err)
		fmt.Fprint(member, text)
	}
	add("manifests/job.json", "{}")
	for i, one := range all {
		if one.Log.State == "" {
			one.Log.State = record.Complete
		}
		if one.Log.State != record.Unavailable {
			one.Log.File, one.Log.Bytes = fmt.Sprintf("logs/%d.log", i), int64(len(one.text))
			add(one.Log.File, one.text)
		}
		saved.Containers = append(saved.Containers, one.Container)
	}
	text, err := json.Marshal(saved)
	e.Must(err)
	add("record.json", string(text))
	e.Must(members.Close())

	scope, name := "v1/default/"+saved.NamespaceUID, saved.Name+"_"+finish.Format("20060102T150405Z")
	marker := fmt.Sprintf("%s/by-time/%012d_jobs.batch_%s_%s_succeeded", scope, 253402300799-finish.Unix(), saved.Name, saved.UID)
	for key, data := range map[string][]byte{scope + "/runs/jobs.batch/" + name + "_" + saved.UID + ".zip": content.Bytes(), marker: nil} {
		e.Must(os.MkdirAll(filepath.Join(strings.TrimPrefix(s.URL, "file://"), filepath.Dir(key)), 0o700))
		s.Write(key, data)
	}
	return "jobs.batch_" + name + "_" + saved.UID[:8]
}

// testReadingAttempts needs the archive's API, and a store that is a directory.
func testReadingAttempts(e *harness.Env, k *harness.Kubelet, s harness.Store) {
	finish := time.Now().UTC().Truncate(time.Second)
	job := e.Create(workload.Job("retried").Annotate(marks.ArchiveAnnotation, "false").At(finish))
	const restartedTwice = `status: {containerStatuses: [{name: main, image: i, imageID: i, ready: false, restartCount: 2,
  lastState: {terminated: {exitCode: 1}}, state: {terminated: {exitCode: 0}}}]}`
	live := e.Create(harness.PodOnNode("live").OwnedBy(job).With(restartedTwice))
	liveUID := string(live.GetUID())
	looping := e.Create(harness.PodOnNode("looping").OwnedBy(job).State("running").With("spec: {restartPolicy: OnFailure}"))
	e.Create(harness.PodOnNode("replaced").OwnedBy(job))
	attempt := func(pod, uid string, number int, previous bool, text string) attemptWithLog {
		return attemptWithLog{record.Container{Pod: pod, PodUID: uid, Name: "main", Attempt: number, Previous: previous}, text}
	}
	rotated, unstarted := attempt("rotated", "d", 3, false, ""), attempt("unstarted", "e", 2, false, "")
	rotated.Log = record.Log{State: record.Uncertain, Why: "it may have been rotated"}
	unstarted.Log = record.Log{State: record.Unavailable, Why: "its Node went"}
	ended := attempt("looping", string(looping.GetUID()), 1, false, "g1\n")
	ended.ExitCode = new(int32)
	id := writeRecordByHand(e, s, job, finish, []attemptWithLog{
		attempt("reborn", "aaaaaaaa-1", 1, true, "a1\n"), attempt("reborn", "aaaaaaaa-1", 2, true, "a2\n"),
		attempt("reborn", "bbbbbbbb-2", 1, true, "b1\n"), attempt("reborn", "bbbbbbbb-2", 2, false, "b2\n"),
		attempt("rotated", "d", 1, true, "d1\n"), rotated, attempt("unstarted", "e", 1, true, "e1\n"), unstarted,
		attempt("live", liveUID, 1, true, "l1\n"), attempt("live", liveUID, 2, true, "l2\n"), attempt("live", liveUID, 3, false, "l3\n"),
		ended, attempt("replaced", "ffffffff-1", 1, false, "f1\n"),
	})

	prints := func(flags, want string, warnings ...string) {
		e.T.Helper()
		served, direct := e.Kubectl("ttl logs job/retried "+flags), e.Kubectl("ttl logs job/retried "+flags, "--archive="+s.URL)
		e.Equal(want, served.Out)
		e.Contains(served.ErrOut, warnings...)
		e.Equal(served.Out+served.ErrOut, direct.Out+direct.ErrOut)
	}
	prints("--pod reborn", "b2\n", "ran more than once (attempt 1 of Pod aaaaaaaa, attempt 2 of Pod aaaaaaaa, attempt 1 of Pod bbbbbbbb)")
	prints("--pod reborn --previous", "b1\n")
	prints("--pod reborn --attempt 2", "==> reborn/main (attempt 2 of Pod aaaaaaaa) <==\na2\n==> reborn/main <==\nb2\n")
	prints("--pod aaaaaaaa", "a2\n")
	prints("--pod aaaaaaaa --previous", "a1\n")
	prints("--pod rotated", "d1\n", "its log is empty: it may have been rotated; in its place comes rotated/main (attempt 1)")
	prints("--pod rotated --attempt 3", "", "it may have been rotated")
	prints("--pod rotated --previous", "d1\n", "attempt 2 was not kept")
	prints("--pod unstarted", "e1\n", "there is no log: its Node went")
	e.Try("ttl logs job/retried --pod unstarted --attempt 2").Fails(1, "its Node went")
	e.Try("ttl logs job/retried --attempt 4").Fails(1, "no log matches", "rotated/main (attempt 1), rotated/main (attempt 3)")
	e.Try("ttl logs job/retried --attempt 0").Fails(1, "from 1 on")
	e.Try("ttl logs job/retried --attempt 1 -p").Fails(1, "does not go with --previous")

	prints("--pod looping", "g1\n")
	prints("--pod replaced --tail 1", "output of replaced/main, previous: false\n")
	prints("--pod replaced --previous", "f1\n")
	prints("--pod live --tail 1", "output of live/main, previous: false\n")
	prints("--pod live --attempt 2 --tail 1", "output of live/main, previous: true\n")
	prints("--pod live --attempt 1", "l1\n")
	for _, serve := range []func(http.ResponseWriter){
		func(http.ResponseWriter) {},
		func(w http.ResponseWriter) { fmt.Fprint(w, "unable to retrieve container logs for containerd://1f") },
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) },
	} {
		k.ByPod.Store("live", serve)
		prints("--pod live", "l3\n")
	}

	log := "get --raw " + recordsAPI + "/namespaces/default/records/" + id + "/log?"
	for query, want := range map[string]string{
		"pod=reborn": "b2\n", "pod=reborn&previous=true": "b1\n", "podUID=aaaa&attempt=1": "a1\n", "pod=live&attempt=2": "l2\n",
	} {
		e.Equal(want, e.Kubectl(log+query).Out)
	}
	e.Try(log+"pod=reborn&attempt=1").Fails(1, "2 containers match", "podUID")
	e.Try(log+"pod=reborn&attempt=last").Fails(1, "not a number")
}
