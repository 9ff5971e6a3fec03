package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive"
)

// plainCanary returns once the daemon has deleted a Job that needs no record.
func (e *env) plainCanary() {
	e.t.Helper()
	e.gone(e.create(workload.Job("plain-"+strings.ToLower(rand.Text())).Label("plain", "").At(time.Now()).TTL("1s")))
}

func TestStoreFaults(t *testing.T) {
	e, k := archivingEnv(bareEnv(t))
	weed, err := e.StartStore(e.ctx)
	e.must(err)
	proxy := e.proxyStore(weed)
	s := e.bucketStore(weed, "faults", proxy.url)
	e.configure(archiveAll)

	e.run("without --archive, such a rule keeps its objects", func(e *env) {
		d, job := e.daemon(), e.create(workload.Job("no-store").TTL("0"))
		e.reaches(d, 1, objects, "reason=no-archive")
		e.statusShows("the fault", func(s status) bool { return s.Alive && !s.Working })
		e.contains(e.kubectl("ttl explain job/no-store").out, "runs without --archive")
		e.untouched(job)
	})
	e.run("the store refuses the key", func(e *env) {
		d := e.spawn([]string{"AWS_ACCESS_KEY_ID=" + cluster.AccessKey, "AWS_SECRET_ACCESS_KEY=wrong"},
			cluster.ConfigMapFlag, "--archive="+s.url)
		e.logs(d, "cannot save to the archive")
		e.plainCanary()
		e.untouched(e.get(workload.Job("no-store").Object()))
	})
	d := e.archivingDaemon(s)
	e.reaches(d, 1, records)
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
		e.run("the store is "+name, func(e *env) {
			proxy.set(fault)
			due := e.finishWithPods(workload.Job(name).TTL("0"), podOnNode(name))
			native, lost := e.create(workload.Job(name+"-native").NativeTTL(7200)), e.create(workload.Job(name+"-lost").At(time.Now()))
			e.eventually("its own TTL is parked", func() bool { return e.get(native).GetAnnotations()["ttlgc.dev/spec-ttl"] != "" })
			e.statusShows("the fault", func(s status) bool { return !s.Working })
			losses := e.metric(d, "ttlgc_archive_lost_total")
			e.remove(lost)
			e.reaches(d, losses+1, "ttlgc_archive_lost_total")
			e.plainCanary()
			e.untouched(due)
			proxy.intercept.Store(nil)
			e.gone(due)
			e.contains(fmt.Sprint(e.saved(s, due).members), "output of "+name)
			e.eventually("it is restored", func() bool { return e.get(native).GetAnnotations()["ttlgc.dev/spec-ttl"] == "" })
		})
	}
	e.run("the store is slow", func(e *env) {
		jobs := e.createMany(20, workload.Job("slow"))
		e.saved(s, jobs[0])
		e.reaches(d, 0, unsaved)
		answer := make(chan struct{})
		proxy.set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			select {
			case <-answer:
				next.ServeHTTP(w, r)
			case <-e.ctx.Done():
			}
		})
		for _, job := range jobs {
			e.annotate(job, "ttl", "0")
		}
		e.plainCanary()
		e.untouched(jobs...)
		close(answer)
		e.gone(jobs...)
	})
	e.run("kill -9 in mid-write", func(e *env) {
		noise := make([]byte, 1<<20)
		_, _ = rand.Read(noise)
		k.byPod.Store("noisy", func(w http.ResponseWriter) { _, _ = w.Write(noise) })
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
		job := e.finishWithPods(workload.Job("killed").TTL("0"), podOnNode("noisy"))
		e.eventually("half is written", halfway.Load)
		proxy.intercept.Store(nil)
		e.equal(0, len(s.keysOf(job, "runs"))+len(s.keysOf(job, "by-time")))
		e.untouched(job)
		e.archivingDaemon(s)
		e.gone(job)
		e.equal(true, bytes.Equal(noise, []byte(e.kubectl("ttl logs job/killed", "--archive="+s.url).out)))
	})
	e.run("a backlog shares its queries, and a restart asks for no single record", func(e *env) {
		const backlog = 120
		e.namespace("team", "")
		e.createMany(backlog, workload.Job("old").In("team"))
		inTeam := func(r cluster.Request) bool { return strings.Contains(r.Path, "/namespaces/team/") }
		d := e.archivingDaemon(s)
		e.reaches(d, backlog, records)
		if events := e.requests(func(r cluster.Request) bool {
			return inTeam(r) &&
				strings.HasSuffix(r.Path, "/events")
		}); len(events) > 2 {
			e.t.Errorf("%d lists of Events", len(events))
		}
		d.Kill()
		toCluster, toStore := len(e.requests(inTeam)), proxy.requests.Load()
		d = e.archivingDaemon(s)
		e.eventually("it has asked the store", func() bool { return proxy.requests.Load() > toStore })
		e.reaches(d, 0, unsaved)
		e.equal(toCluster, len(e.requests(inTeam)))
		if asked := proxy.requests.Load() - toStore; asked > 15 {
			e.t.Errorf("%d requests to the store", asked)
		}
	})
	e.run("web identity, and a CA of one's own", func(e *env) {
		secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: weed.Address}))
		defer secure.Close()
		ca := e.file("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
		keys := cluster.S3Environment()
		tokenService := e.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("WebIdentityToken") == "token" {
				fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
					<AssumeRoleWithWebIdentityResult>
					<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
					<Expiration>2999-01-01T00:00:00Z</Expiration>
					</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
					cluster.AccessKey, strings.TrimPrefix(keys[1], "AWS_SECRET_ACCESS_KEY="))
			}
		}))
		history := func(location string) result {
			command := e.Kubectl(e.ctx, "ttl", "history", "--archive", location)
			command.Env = append(command.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=",
				"AWS_WEB_IDENTITY_TOKEN_FILE="+e.file("token", "token"), "AWS_ENDPOINT_URL_STS="+tokenService)
			return e.begin(command)()
		}
		e.failed(history(weed.URL("faults", secure.URL)), 1, "certificate")
		e.contains(e.succeeded(history(weed.URL("faults", secure.URL)+"&ca="+ca)).out, "job.batch/killed")
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

func TestClusterFaultsWhileSaving(t *testing.T) {
	e, k := archivingEnv(bareEnv(t), workload.KindOf("Workflow").SmallCRD())
	s := e.directoryStore()
	e.configure("propagation: Background\n" + archiveAll)
	d := e.archivingDaemon(s)

	e.run("a Workflow is retried after it was saved", func(e *env) {
		b := workload.New("Workflow", "retried")
		run := e.create(b.State("failed"))
		e.equal("failed", e.saved(s, run).Outcome)
		for _, next := range []workload.Builder{b.State("running"), b.At(time.Now())} {
			_, err := e.SetStatus(e.ctx, e.get(run), next.Object())
			e.must(err)
		}
		e.annotate(run, "ttl", "0")
		e.gone(run)
		e.equal(2, len(s.keysOf(run, "by-time")))
		e.equal("succeeded", e.saved(s, run).Outcome)
	})
	e.run("the Node is gone, which blocks nothing", func(e *env) {
		job := e.finishWithPods(workload.Job("evicted").TTL("0"), workload.New("Pod", "evicted").OnNode("spot-1"),
			workload.New("Pod", "pending"))
		e.gone(job)
		e.contains(e.saved(s, job).members["record.json"], "its Node spot-1 is gone", "never scheduled")
	})
	e.run("the kubelet fails, which does", func(e *env) {
		k.byPod.Store("cut-off", func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) })
		job := e.finishWithPods(workload.Job("cut-off").TTL("0"), podOnNode("cut-off"))
		e.exceeds(d, 1, archiveFails, "cause=cluster")
		e.canary()
		e.untouched(job)
		k.byPod.Delete("cut-off")
		e.gone(job)
		e.equal(archive.Complete, e.saved(s, job).Containers[0].Log.State)
	})
	e.run("the directory is gone", func(e *env) {
		root := strings.TrimPrefix(s.url, "file://")
		e.must(os.Rename(root, root+".away"))
		job := e.create(workload.Job("unmounted").TTL("0"))
		e.exceeds(d, 0, archiveFails, "cause=store")
		e.untouched(job)
		e.must(os.Rename(root+".away", root))
		e.gone(job)
	})
	e.run("a log of 1 GB", func(e *env) {
		k.byPod.Store("chatty", func(w http.ResponseWriter) {
			megabyte := bytes.Repeat([]byte(strings.Repeat("x", 99)+"\n"), 10_000)
			for range 1000 {
				_, _ = w.Write(megabyte)
			}
			fmt.Fprintln(w, "the last words")
		})
		job := e.finishWithPods(workload.Job("chatty").TTL("0"), podOnNode("chatty"))
		e.gone(job)
		log := e.kubectl("ttl logs job/chatty", "--archive="+s.url)
		e.equal(1<<20, len(log.out))
		e.equal(true, strings.HasSuffix(log.out, "xx\nthe last words\n"))
		e.contains(log.errOut, "only the last 1048576 of its 1000000015 bytes")
	})
	e.run("a run of 1,000 Pods", func(e *env) {
		b := workload.Job("wide").TTL("0").FixedStart()
		job := e.create(b.State("running"))
		e.createMany(1000, podOnNode("wide").OwnedBy(job))
		_, err := e.SetStatus(e.ctx, job, b.Object())
		e.must(err)
		e.gone(job)
		e.equal(1000, strings.Count(e.kubectl("ttl logs job/wide", "--archive="+s.url).out, "output of wide-"))
	})
	e.run("--archive-keep removes old records, and nothing else", func(e *env) {
		d.Kill()
		root, longAgo := strings.TrimPrefix(s.url, "file://"), time.Now().Add(-48*time.Hour)
		foreign := filepath.Dir(s.keys()[0]) + "/notes.txt"
		s.write(foreign, nil)
		for _, key := range s.keys() {
			e.must(os.Chtimes(filepath.Join(root, key), longAgo, longAgo))
		}
		e.archivingDaemon(s, "--archive-keep=1d")
		recent := e.create(workload.Job("recent").At(longAgo))
		e.saved(s, recent)
		e.eventually("the old ones are gone", func() bool { return len(s.keys()) == 3 })
		e.contains(fmt.Sprint(s.keys()), foreign)
	})
}
