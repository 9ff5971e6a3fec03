package archive

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// forgetting is the installed chart with its API, over a bucket with versions that a proxy stands before.
type forgetting struct {
	*harness.Env
	weed   *cluster.Store
	store  harness.Store
	api    *cluster.ArchiveAPI
	daemon *harness.Daemon
	tenant func(line string) harness.Result
	// meddle sees each request for the store, and reports whether that is to be refused.
	meddle atomic.Pointer[func(*http.Request) bool]
}

func TestForget(t *testing.T) {
	f := &forgetting{Env: harness.Bare(t)}
	f.install()
	namespace := f.Namespace("team-brief", "") // Its deletion takes 5 seconds, which the other subtests fill.
	f.store.Saved(f.Create(workload.Job("outlives").In("team-brief")))
	f.Remove(namespace)
	f.Run("a live run is opted out, stays unsaved, and goes by its TTL", f.testLiveRun)
	f.Run("who may", f.testRights)
	f.Run("a bare POST, while a revision is under way", f.testBarePost)
	f.Run("a run that has only parts", f.testOnlyParts)
	f.Run("a store that refuses", f.testRefusals)
	f.Run("Object Lock", f.testLock)
	f.Run("which records go", f.testChoice)
	f.Run("a Namespace's deletion erases no record", func() {
		f.Equal("", f.Kubectl("api-resources --api-group=archive.ttlgc.dev --verbs=delete -o name").Out)
		f.Gone(namespace)
		f.Equal([]string{"outlives"}, harness.ArchivedNames(f.Env, "-n team-brief --archive", f.store.URL))
	})
	f.Run("the API may write to a volume, unless the values say otherwise", func() {
		for api, want := range map[string]string{"": "false", "readOnlyVolume: true": "true"} {
			values := harness.ArchiveValues("file:///a", "enabled: true, "+api)
			f.Contains(f.Helm("template", "ttlgc", harness.Chart(), "--show-only=templates/archive-api.yaml",
				"--values", f.File("values.yaml", values)).Succeeds().Out, `mountPath: "/a", readOnly: `+want)
		}
	})
}

func (f *forgetting) install() {
	f.Controllers = []string{"clusterrole-aggregation", "namespace"}
	f.StartKubeGC()
	harness.StartKubelet(f.Env)
	var err error
	f.weed, err = f.Cluster.StartStore(f.Ctx)
	f.Must(err)
	f.Must(f.weed.Client.EnableVersioning(f.Ctx, cluster.Bucket))
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.weed.Address})
	f.store = harness.BucketStore(f.Env, f.weed, "prod", f.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meddle := f.meddle.Load(); meddle != nil && (*meddle)(r) {
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>not in "+cluster.Bucket+"/prod</Message></Error>", http.StatusForbidden)
		} else {
			proxy.ServeHTTP(w, r)
		}
	})))
	f.api, f.daemon = f.InstallArchive(f.store), f.RunInstalled(cluster.S3Environment()...)
	f.Namespace("team", "")
	tenant := f.Tenant("team")
	tenant.AwaitRight("create records --subresource=forget")
	f.tenant = tenant.Try
}

func (f *forgetting) interfere(meddle func(*http.Request) bool) {
	f.meddle.Store(&meddle)
	f.T.Cleanup(func() { f.meddle.Store(nil) })
}

// saved makes a Job with a Pod, and gives the path of its record's subresource too.
func (f *forgetting) saved(name string) (job *cluster.Object, post string) {
	job = harness.FinishWithPods(f.Env, workload.Job(name).In("team").At(time.Now()), harness.PodOnNode(name+"-pod"))
	return job, recordsAPI + "/namespaces/team/records/" + archive.IDOf(f.store.Saved(job).Identity) + "/forget"
}

// versionsOf lists all that the bucket has of an object, hidden or not.
func (f *forgetting) versionsOf(obj *cluster.Object) (keys []string) {
	all := minio.ListObjectsOptions{Recursive: true, WithVersions: true}
	for version := range f.weed.Client.ListObjectsIter(f.Ctx, cluster.Bucket, all) {
		if f.Must(version.Err); strings.Contains(version.Key, string(obj.GetUID())) && !strings.HasSuffix(version.Key, "/") {
			keys = append(keys, version.Key)
		}
	}
	return keys
}

func (f *forgetting) optedOut(obj *cluster.Object) bool {
	return f.Get(obj).GetAnnotations()["ttlgc.dev/archive"] == "false"
}

func (f *forgetting) testLiveRun() {
	job, _ := f.saved("leaky")
	first := f.store.Saved(job).Key
	f.Create(harness.PodOnNode("leaky-late").In("team").OwnedBy(job))
	f.Eventually("it has a revision", func() bool { return len(f.store.KeysOf(job, "by-time")) == 2 })
	f.store.Write(first, f.store.Read(first))
	f.store.Remove(first) // A lifecycle rule only hides it.

	unasked := f.tenant("ttl forget pod/leaky-pod")
	unasked.Fails(1, "no terminal", "--yes")
	f.Contains(unasked.Out, "job.batch/leaky", "2 revisions", "whole run's record", "deleted with no record")
	f.Equal(false, f.optedOut(job))

	done := f.tenant("ttl forget job/leaky --yes").Succeeds()
	f.Contains(done.Out+done.ErrOut, "opted out", "forgotten", "Pods' logs", "rotate")
	f.Equal(true, f.optedOut(job))
	f.Equal([]string(nil), f.versionsOf(job))
	f.Contains(regexp.MustCompile(`.*forgot a run.*`).FindString(f.api.Log()),
		`"user":"system:serviceaccount:team:tenant"`, "system:serviceaccounts:team", "jobs.batch_leaky_", string(job.GetUID()))
	f.tenant("ttl forget job/leaky --yes").Fails(1, "no record")
	f.Annotate(job, "ttl", "0")
	f.Gone(job)
	f.Equal([]string(nil), f.versionsOf(job))
}

func (f *forgetting) testRights() {
	job, post := f.saved("guarded")
	f.Kubectl("create -n team rolebinding editor --clusterrole=edit --user=editor")
	f.Grant("{kind: User, name: half}", "{apiGroups: [archive.ttlgc.dev, batch], resources: [records, records/forget, jobs], "+
		"verbs: [get, list, create, patch]}")
	f.Try("ttl forget -n team job/guarded --yes --as=editor").Fails(1, `cannot create resource "records/forget"`)
	f.Try("ttl forget -n team job/guarded --yes --as=half").Fails(1, "may not delete jobs.batch")
	f.Try("create --as=half -f /dev/null --raw "+strings.Replace(post, "guarded", "never-was", 1)).Fails(1, "may not delete jobs.batch")
	f.tenant("create -f /dev/null --raw "+strings.Replace(post, "/team/", "/default/", 1)).Fails(1, "forbidden")
	f.tenant("create -f /dev/null --raw "+strings.Replace(post, "guarded", "never-was", 1)).Fails(1, "not found")
	f.tenant("create -f /dev/null --raw "+post+"?dryrun=All").Fails(1, "takes only")
	f.tenant("create --raw "+post+" -f "+f.File("body.json", `{"dryRun": ["All"]}`)).Fails(1, "takes no body")
	f.Try("delete --raw "+strings.TrimSuffix(post, "/forget")).Fails(1, "not supported")

	f.Grant("{kind: User, name: no-patch}", "{apiGroups: [archive.ttlgc.dev, batch], resources: [records, records/forget, jobs], "+
		"verbs: [get, list, create, delete]}")
	f.Try("ttl forget -n team job/guarded --yes --as=no-patch").Fails(1, "cannot opt it out", "nothing of it was removed")
	f.Equal(false, f.optedOut(job))
	f.Equal(1, len(f.store.KeysOf(job, "runs")))

	seedFailure(f.store, record.Identity{Resource: "sweeps.example.com", Name: "wide", UID: "uid-wide", FinishedAt: time.Now()})
	f.Kubectl("create -f /dev/null --raw", recordsAPI+"/records/"+
		regexp.MustCompile(`sweeps[^"]+_uid-wide`).FindString(f.Kubectl("get --raw "+recordsAPI+"/records").Out)+"/forget")
	f.Equal(false, strings.Contains(fmt.Sprint(f.store.Keys()), "uid-wide"))
}

func (f *forgetting) testBarePost() {
	job, post := f.saved("raced")
	var arrived atomic.Bool
	proceed := make(chan struct{})
	f.interfere(func(r *http.Request) bool {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "_2.zip") {
			arrived.Store(true)
			select {
			case <-proceed:
			case <-r.Context().Done():
			}
		}
		return false
	})
	f.Create(harness.PodOnNode("raced-late").In("team").OwnedBy(job))
	f.Eventually("the revision is on its way", arrived.Load)
	f.Contains(f.tenant("create -f /dev/null --raw "+post).Succeeds().Out, `"kind":"Removal"`, `"revisions":1`)
	close(proceed)
	f.daemon.Logs("not saved, since it has been forgotten")
	f.Equal([]string(nil), f.versionsOf(job))
	f.Annotate(job, "ttl", "0")
	f.Gone(job)
	f.Eventually("the note of its deletion is not kept", func() bool { return len(f.versionsOf(job)) == 0 })
	f.Equal(0, f.daemon.Metric("ttlgc_archive_lost_total"))
}

func (f *forgetting) testOnlyParts() {
	job := f.Create(workload.Job("busy").In("team").State("running"))
	f.Create(harness.PodOnNode("busy-next").In("team").State("running").OwnedBy(job))
	f.Remove(f.Create(harness.PodOnNode("busy-first").In("team").At(time.Now()).OwnedBy(job)))
	f.Eventually("it has a part", func() bool { return len(f.store.Parts(job)) > 0 })
	f.Contains(f.tenant("ttl forget pod/busy-next --yes").Succeeds().Out, "of a record to come", "whole run's record", "forgotten")
	f.Equal(true, f.optedOut(job))
	f.Eventually("no part is left", func() bool { return len(f.versionsOf(job)) == 0 })
}

func (f *forgetting) testRefusals() {
	job, _ := f.saved("stuck")
	for cause, refuses := range map[string]func(*http.Request) bool{
		"may only read its store": func(r *http.Request) bool { return r.Method == http.MethodPut || r.Method == http.MethodDelete },
		"s3:PutObject":            func(r *http.Request) bool { return r.Method == http.MethodPut },
		"is only hidden":          func(r *http.Request) bool { return r.URL.Query().Has("versionId") },
	} {
		f.interfere(refuses)
		r := f.tenant("ttl forget job/stuck --yes")
		r.Fails(1, "nothing was removed", cause)
		f.Equal(false, strings.Contains(r.ErrOut, "prod") || strings.Contains(r.ErrOut, "127.0.0.1") || f.optedOut(job))
	}
	f.interfere(func(r *http.Request) bool {
		return r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, ".zip")
	})
	f.tenant("ttl forget job/stuck --yes").Fails(1, "NOT forgotten yet")
	f.Contains(regexp.MustCompile(`.*only in part.*`).FindString(f.api.Log()), "team:tenant", "jobs.batch_stuck_")
	f.meddle.Store(nil)
	f.tenant("ttl forget pod/stuck-pod --yes").Succeeds()
	f.Equal([]string(nil), f.versionsOf(job))
}

// seedFailure writes the record of a failed run that never was. Each descendant is a Pod whose UID is made of its name.
func seedFailure(s harness.Store, id record.Identity, pods ...string) {
	manifest := func(name, uid string) *cluster.Object {
		return workload.Parse(fmt.Sprintf("{apiVersion: v1, kind: Any, metadata: {name: %s, uid: %s}}", name, uid))
	}
	var descendants []*cluster.Object
	for _, pod := range pods {
		descendants = append(descendants, manifest(pod, "uid-"+pod))
	}
	id.Outcome = "failed"
	s.Seed(id, manifest(id.Name, id.UID), descendants...)
}

func (f *forgetting) identity(resource, name, uid string, minute int) record.Identity {
	return record.Identity{
		Resource: resource, Namespace: "default", NamespaceUID: f.ScopeOf("default").UID,
		Name: name, UID: uid, FinishedAt: time.Date(2020, 1, 1, 0, minute, 0, 0, time.UTC),
	}
}

func (f *forgetting) testLock() {
	for _, locked := range []bool{true, false} {
		bucket := fmt.Sprint("locked-", locked)
		f.Must(f.weed.Client.MakeBucket(f.Ctx, bucket, minio.MakeBucketOptions{ObjectLocking: locked}))
		if locked {
			f.Must(f.weed.Client.SetObjectLockConfig(f.Ctx, bucket, new(minio.Compliance), new(uint(1)), new(minio.Days)))
		}
		s := harness.StoreInBucket(f.Env, f.weed, bucket, "prod", "")
		job := f.Create(workload.Job(bucket).Label("plain", ""))
		seedFailure(s, f.identity("jobs.batch", bucket, string(job.GetUID()), 0))
		if r := f.Try("ttl forget --yes job/"+bucket, "--archive", s.URL); locked {
			r.Fails(1, "nothing was removed", "Object Lock")
		} else {
			r.Succeeds()
		}
		f.Equal(locked, len(harness.ArchivedNames(f.Env, "--archive", s.URL)) == 1)
		f.Equal(!locked, f.optedOut(job))
	}
}

func (f *forgetting) testChoice() {
	s := harness.DirectoryStore(f.Env)
	forget := func(line string) harness.Result { return f.Try("ttl forget --yes "+line, "--archive", s.URL) }
	broken := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
	noCluster := " --server " + f.Serve(http.HandlerFunc(broken))
	left := func(uid string) bool { return strings.Contains(fmt.Sprint(s.Keys()), uid) }
	earlier := f.identity("jobs.batch", "twice", "uid-earlier", 0)
	earlier.NamespaceUID = "earlier"
	for _, id := range []record.Identity{
		earlier, f.identity("jobs.batch", "twice", "uid-1st", 1), f.identity("jobs.batch", "twice", "uid-2nd", 2),
		f.identity("jobs.batch", "twice-more", "uid-3rd", 3),
		f.identity("workflows.argoproj.io", "retried", "uid-retried", 1), f.identity("workflows.argoproj.io", "retried", "uid-retried", 2),
		f.identity("pods", "a-1", "uid-a-1", 1), f.identity("pods", "a-2", "uid-namesake", 1), f.identity("pods", "b-1", "uid-b-1", 1),
		f.identity("jobs.batch", "asked", "uid-asked", 1), f.identity("jobs.batch", "offline", "uid-offline", 1),
	} {
		seedFailure(s, id)
	}
	seedFailure(s, f.identity("jobs.batch", "a", "uid-owner-a", 1), "a-1", "a-2")
	seedFailure(s, f.identity("jobs.batch", "b", "uid-owner-b", 1), "b-1")

	forget("job/twice").Fails(1, "2 runs match", "--uid", "--all")
	forget("job/tw*").Fails(1, "3 runs match")
	forget("job/twice --uid uid-1").Succeeds()
	f.Equal([]bool{false, true}, []bool{left("uid-1st"), left("uid-2nd")})
	forget("job/tw* --all"+noCluster).Fails(1, "several Namespaces named default")
	forget("job/tw* --all").Succeeds()
	f.Equal([]bool{false, false, true}, []bool{left("uid-2nd"), left("uid-3rd"), left("uid-earlier")})

	f.Contains(forget("workflow/retried").Succeeds().Out, "has finished 2 times")
	both := forget("job/a").Succeeds().Out
	f.Contains(both, "its own record goes too")
	f.Equal([]string{"(UID uid-a-1)", "(UID uid-owne)"}, regexp.MustCompile(`\(UID .*\)`).FindAllString(both, -1))
	f.Contains(forget("pod/b-1").Succeeds().Out, "whole run's record")
	f.Equal([]bool{false, false, true, false, false},
		[]bool{left("uid-retried"), left("uid-a-1"), left("uid-namesake"), left("uid-b-1"), left("uid-owner-")})

	forget("job/offline"+noCluster).Fails(1, "cannot tell whether it still exists", "--force")
	f.Contains(forget("job/offline --force"+noCluster).Succeeds().ErrOut, "was not opted out")

	if _, err := exec.LookPath("script"); err != nil || runtime.GOOS != "linux" {
		harness.Note(f.T, "did not answer forget's question on a terminal, which needs util-linux's script")
		return
	}
	for _, answer := range []string{"n", "y"} {
		terminal := f.Cluster.Command(f.Ctx, "script", "-qc", "kubectl ttl forget job/asked --archive "+s.URL, os.DevNull)
		terminal.Stdin = strings.NewReader(answer + "\n")
		f.Contains(f.Exec(terminal).Out, "Forget 1 run? [y/N]")
		f.Equal(answer == "n", left("uid-asked"))
	}
}
