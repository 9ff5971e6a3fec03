package archive

import (
	"bytes"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	records      = "ttlgc_archive_records_total"
	unsaved      = "ttlgc_archive_unsaved_objects"
	lost         = "ttlgc_archive_lost_total"
	archiveFails = "ttlgc_archive_errors_total"
)

// plainCanary returns once the daemon has deleted a Job that needs no record.
func plainCanary(e *harness.Env) {
	e.T.Helper()
	e.Gone(e.Create(workload.Job("plain-"+strings.ToLower(rand.Text())).Label("plain", "").At(time.Now()).TTL("1s")))
}

func TestStoreFaults(t *testing.T) {
	e, k := harness.Archiving(t)
	weed, err := e.Cluster.StartStore(e.Ctx)
	e.Must(err)
	proxy := proxyStore(e, weed)
	s := harness.BucketStore(e, weed, "faults", proxy.url)
	e.Configure(harness.ArchiveAll)

	e.Run("without --archive, such a rule keeps its objects", func() {
		d, job := e.Daemon(), e.Create(workload.Job("no-store").TTL("0"))
		d.Reaches(1, harness.Objects, "reason=no-archive")
		e.StatusShows("the fault", func(s harness.Status) bool { return s.Alive && !s.Working })
		e.Contains(e.Kubectl("ttl explain job/no-store").Out, "runs without --archive")
		e.Untouched(job)
	})
	e.Run("the store refuses the key", func() {
		d := e.Spawn([]string{"AWS_ACCESS_KEY_ID=" + cluster.AccessKey, "AWS_SECRET_ACCESS_KEY=wrong"},
			cluster.ConfigMapFlag, "--archive="+s.URL)
		d.Logs("cannot save to the archive")
		plainCanary(e)
		e.Untouched(e.Get(workload.Job("no-store").Object()))
	})
	d := s.Daemon()
	d.Reaches(1, records)
	for name, fault := range map[string]cluster.Interceptor{
		"down": func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"full": func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodPut {
				next.ServeHTTP(w, r)
				return
			}
			w.WriteHeader(http.StatusInsufficientStorage)
			fmt.Fprint(w, "<Error><Code>XMinioStorageFull</Code><Message>Storage is full</Message></Error>")
		},
	} {
		e.Run("the store is "+name, func() {
			proxy.set(fault)
			due := harness.FinishWithPods(e, workload.Job(name).TTL("0"), harness.PodOnNode(name))
			native, taken := e.Create(workload.Job(name+"-native").NativeTTL(7200)), e.Create(workload.Job(name+"-taken").At(time.Now()))
			e.Eventually("its own TTL is parked", func() bool { return e.Get(native).GetAnnotations()["ttlgc.dev/spec-ttl"] != "" })
			e.StatusShows("the fault", func(s harness.Status) bool { return !s.Working })
			e.Remove(taken)
			plainCanary(e)
			e.Untouched(due)
			proxy.intercept.Store(nil)
			e.Gone(due)
			e.Contains(fmt.Sprint(s.Saved(due).Members), "output of "+name)
			e.Contains(s.Saved(taken).Members["manifests/jobs.batch/"+name+"-taken.json"], `"kind": "Job"`, "example.com/task")
			d.Reaches(0, lost)
			e.Eventually("it is restored", func() bool { return e.Get(native).GetAnnotations()["ttlgc.dev/spec-ttl"] == "" })
		})
	}
	e.Run("a proxy answers writes with a page of its own", func() {
		job := e.Create(workload.Job("proxied").State("running").TTL("0").FixedStart())
		before := d.Metric(archiveFails, "cause=store")
		proxy.set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodPut {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("ETag", `"made-up"`)
		})
		e.SetStatus(job, workload.Job("proxied").FixedStart().Object())
		d.Exceeds(before, archiveFails, "cause=store")
		plainCanary(e)
		e.Untouched(job)
		proxy.intercept.Store(nil)
		e.Gone(job)
		s.Saved(job)
	})
	e.Run("one record that the store refuses hides no other", func() {
		proxy.set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.Contains(r.URL.Path, "/proxied_") {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		defer proxy.intercept.Store(nil)
		listed := e.Kubectl("ttl history", "--archive="+s.URL)
		e.Contains(listed.Out, "/down ", "(unreadable record)")
		e.Contains(listed.ErrOut, "proxied", "cannot be read now")
	})
	e.Run("the store is slow", func() {
		jobs := e.CreateMany(20, workload.Job("slow"))
		s.Saved(jobs[0])
		d.Reaches(0, unsaved)
		answer := make(chan struct{})
		proxy.set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			select {
			case <-answer:
				next.ServeHTTP(w, r)
			case <-e.Ctx.Done():
			}
		})
		for _, job := range jobs {
			e.Annotate(job, "ttl", "0")
		}
		plainCanary(e)
		e.Untouched(jobs...)
		close(answer)
		e.Gone(jobs...)
	})
	e.Run("kill -9 in mid-write", func() {
		noise := make([]byte, 1<<20)
		_, _ = rand.Read(noise)
		for i := range noise {
			noise[i] |= 0x80 // By chance, some text in it would say that it is a secret.
		}
		k.ByPod.Store("noisy", func(w http.ResponseWriter) { _, _ = w.Write(noise) })
		var halfway atomic.Bool
		proxy.set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.ContentLength > 1<<19 {
				r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, 1<<19), readerFunc(func([]byte) (int, error) {
					d.Kill()
					halfway.Store(true)
					return 0, io.ErrUnexpectedEOF
				})))
			}
			next.ServeHTTP(w, r)
		})
		job := harness.FinishWithPods(e, workload.Job("killed").TTL("0"), harness.PodOnNode("noisy"))
		e.Eventually("half is written", halfway.Load)
		proxy.intercept.Store(nil)
		e.Equal(0, len(s.KeysOf(job, "runs"))+len(s.KeysOf(job, "by-time")))
		e.Untouched(job)
		s.Daemon()
		e.Gone(job)
		log := e.Kubectl("ttl logs job/killed", "--archive="+s.URL)
		e.Equal("", log.ErrOut)
		e.Equal(true, log.Out == string(noise))
	})
	e.Run("a backlog shares its queries, and a restart asks for no single record", func() {
		const backlog = 120
		e.Namespace("team", "")
		e.CreateMany(backlog, workload.Job("old").In("team"))
		inTeam := func(r cluster.Request) bool { return strings.Contains(r.Path, "/namespaces/team/") }
		d := s.Daemon()
		d.Reaches(backlog, records)
		if events := e.Proxy.Matching(func(r cluster.Request) bool {
			return inTeam(r) &&
				strings.HasSuffix(r.Path, "/events")
		}); len(events) > 2 {
			e.T.Errorf("%d lists of Events", len(events))
		}
		d.Kill()
		toCluster, toStore := len(e.Proxy.Matching(inTeam)), proxy.requests.Load()
		d = s.Daemon()
		e.Gone(e.Create(workload.Job("after-the-restart").TTL("0")))
		d.Reaches(0, unsaved)
		e.Equal(toCluster, len(e.Proxy.Matching(inTeam)))
		if asked := proxy.requests.Load() - toStore; asked > backlog/2 {
			e.T.Errorf("%d requests to the store", asked)
		}
	})
	e.Run("web identity, and a CA of one's own", func() {
		secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: weed.Address}))
		defer secure.Close()
		ca := e.File("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
		keys := cluster.S3Environment()
		tokenService := e.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("WebIdentityToken") == "token" {
				fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
					<AssumeRoleWithWebIdentityResult>
					<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
					<Expiration>2999-01-01T00:00:00Z</Expiration>
					</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
					cluster.AccessKey, strings.TrimPrefix(keys[1], "AWS_SECRET_ACCESS_KEY="))
			}
		}))
		history := func(location string) harness.Result {
			command := e.Cluster.Kubectl(e.Ctx, "ttl", "history", "--archive", location)
			command.Env = append(command.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=",
				"AWS_WEB_IDENTITY_TOKEN_FILE="+e.File("token", "token"), "AWS_ENDPOINT_URL_STS="+tokenService)
			return e.Exec(command)
		}
		history(weed.URL("faults", secure.URL)).Fails(1, "certificate")
		e.Contains(history(weed.URL("faults", secure.URL)+"&ca="+ca).Succeeds().Out, "/killed ")
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

func TestClusterFaultsWhileSaving(t *testing.T) {
	e, k := harness.Archiving(t, workload.KindOf("Workflow").SmallCRD())
	s := harness.DirectoryStore(e)
	e.Configure("propagation: Background\n" + harness.ArchiveAll)
	d := s.Daemon()

	e.Run("a Workflow is retried after it was saved", func() {
		b := workload.New("Workflow", "retried")
		run := e.Create(b.State("failed"))
		e.Equal("failed", s.Saved(run).Outcome)
		for _, next := range []workload.Builder{b.State("running"), b.At(time.Now())} {
			e.SetStatus(e.Get(run), next.Object())
		}
		e.Annotate(run, "ttl", "0")
		e.Gone(run)
		e.Equal(2, len(s.KeysOf(run, "by-time")))
		e.Equal("succeeded", s.Saved(run).Outcome)
	})
	e.Run("the Node is gone, which blocks nothing", func() {
		job := harness.FinishWithPods(e, workload.Job("evicted").TTL("0"), workload.New("Pod", "evicted").OnNode("spot-1"),
			workload.New("Pod", "pending"))
		e.Gone(job)
		e.Contains(s.Saved(job).Members["record.json"], "its Node spot-1 is gone", "never scheduled")
	})
	e.Run("the kubelet fails, which does", func() {
		k.ByPod.Store("cut-off", func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) })
		job := harness.FinishWithPods(e, workload.Job("cut-off").TTL("0"), harness.PodOnNode("cut-off"))
		d.Exceeds(1, archiveFails, "cause=cluster")
		e.Spared(job)
		k.ByPod.Delete("cut-off")
		e.Gone(job)
		e.Equal(record.Complete, s.Saved(job).Containers[0].Log.State)
	})
	e.Run("the kubelet's error is no log, and is not final", func() {
		var asked atomic.Int64
		k.ByPod.Store("apology", func(w http.ResponseWriter) {
			if asked.Add(1) > 3 {
				fmt.Fprintln(w, "here it is")
			} else {
				fmt.Fprint(w, "unable to retrieve container logs for containerd://1f")
			}
		})
		job := harness.FinishWithPods(e, workload.Job("apology").TTL("0"), harness.PodOnNode("apology"))
		e.Gone(job)
		e.Equal("here it is\n", s.Saved(job).Members["logs/apology/main.log"])
	})
	e.Run("a Node that hangs holds up only the deletion of its own runs", func() {
		answer := make(chan struct{})
		e.Must(e.Cluster.StartKubelet(e.Ctx, "hung", func(w http.ResponseWriter, r cluster.LogRequest) {
			select {
			case <-answer:
				r.Answer(w, []byte("at last\n"))
			case <-r.Abandoned:
			}
		}))
		var stuck []*cluster.Object
		for i := range 18 {
			namespace := fmt.Sprint("team-", i%3)
			if i < 3 {
				e.Namespace(namespace, "")
			}
			name := fmt.Sprint("stuck-", i)
			pod := workload.New("Pod", name).OnNode("hung")
			stuck = append(stuck, harness.FinishWithPods(e, workload.Job(name).In(namespace).TTL("0"), pod))
		}
		e.Gone(harness.FinishWithPods(e, workload.Job("healthy").In("team-0").TTL("0"), harness.PodOnNode("healthy")))
		e.Contains(s.Saved(stuck[0]).Containers[0].Log.Why, "its Node has not answered")
		e.Spared(stuck...)
		close(answer)
		e.Gone(stuck...)
		e.Equal("at last\n", s.Saved(stuck[0]).Members["logs/stuck-0/main.log"])
	})
	e.Run("the directory is gone", func() {
		root := strings.TrimPrefix(s.URL, "file://")
		e.Must(os.Rename(root, root+".away"))
		job := e.Create(workload.Job("unmounted").TTL("0"))
		d.Exceeds(0, archiveFails, "cause=store")
		e.Untouched(job)
		e.Must(os.Rename(root+".away", root))
		e.Gone(job)
	})
	e.Run("a log of 100 MB", func() {
		k.ByPod.Store("chatty", func(w http.ResponseWriter) {
			megabyte := bytes.Repeat([]byte(strings.Repeat("x", 99)+"\n"), 10_000)
			for range 100 {
				_, _ = w.Write(megabyte)
			}
			fmt.Fprintln(w, "the last words")
		})
		job := harness.FinishWithPods(e, workload.Job("chatty").TTL("0"), harness.PodOnNode("chatty"))
		e.Gone(job)
		log := e.Kubectl("ttl logs job/chatty", "--archive="+s.URL)
		e.Equal(1<<20, len(log.Out))
		e.Equal(true, strings.HasSuffix(log.Out, "xx\nthe last words\n"))
		e.Contains(log.ErrOut, "only the last 1048576 of its 100000015 bytes")
	})
	e.Run("a run of 1,000 Pods", func() {
		b := workload.Job("wide").TTL("0").FixedStart()
		job := e.Create(b.State("running"))
		e.CreateMany(1000, harness.PodOnNode("wide").OwnedBy(job))
		e.SetStatus(job, b.Object())
		e.Gone(job)
		e.Equal(1000, strings.Count(e.Kubectl("ttl logs job/wide", "--archive="+s.URL).Out, "output of wide-"))
	})
}

// storeProxy stands between the daemon and SeaweedFS, to count and break requests.
type storeProxy struct {
	url       string
	requests  atomic.Int64
	intercept atomic.Pointer[cluster.Interceptor]
}

func proxyStore(e *harness.Env, weed *cluster.Store) *storeProxy {
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: weed.Address}) // It keeps the Host, which is signed.
	next.ErrorLog = log.New(io.Discard, "", 0)
	p := &storeProxy{}
	p.url = e.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if intercept := p.intercept.Load(); intercept != nil {
			(*intercept)(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	return p
}

func (p *storeProxy) set(intercept cluster.Interceptor) { p.intercept.Store(&intercept) }
