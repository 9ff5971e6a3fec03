package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive"
)

// store is a test's view of an archive, which goes through none of the product's code.
type store struct {
	url    string
	keys   func() []string
	read   func(key string) []byte
	write  func(key string, content []byte)
	remove func(key string)
}

func (e *env) directoryStore() store {
	root := filepath.Join(e.Dir, "archive")
	return store{
		url: "file://" + root,
		keys: func() (keys []string) {
			_ = fs.WalkDir(os.DirFS(root), "v1", func(key string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					keys = append(keys, key)
				}
				return nil
			})
			return keys
		},
		read:   func(key string) []byte { return e.read(filepath.Join(root, key)) },
		write:  func(key string, content []byte) { e.must(os.WriteFile(filepath.Join(root, key), content, 0o600)) },
		remove: func(key string) { e.must(os.Remove(filepath.Join(root, key))) },
	}
}

func (e *env) bucketStore(weed *cluster.Store, prefix, endpoint string) store {
	return store{
		url: weed.URL(prefix, endpoint),
		keys: func() (keys []string) {
			for object := range weed.Client.ListObjectsIter(e.ctx, cluster.Bucket,
				minio.ListObjectsOptions{Prefix: prefix + "/", Recursive: true}) {
				e.must(object.Err)
				keys = append(keys, strings.TrimPrefix(object.Key, prefix+"/"))
			}
			return keys
		},
		read: func(key string) []byte {
			object, err := weed.Client.GetObject(e.ctx, cluster.Bucket, prefix+"/"+key, minio.GetObjectOptions{})
			e.must(err)
			defer object.Close()
			content, err := io.ReadAll(object)
			e.must(err)
			return content
		},
		write: func(key string, content []byte) {
			_, err := weed.Client.PutObject(e.ctx, cluster.Bucket, prefix+"/"+key, bytes.NewReader(content),
				int64(len(content)), minio.PutObjectOptions{})
			e.must(err)
		},
		remove: func(key string) {
			e.must(weed.Client.RemoveObject(e.ctx, cluster.Bucket, prefix+"/"+key, minio.RemoveObjectOptions{}))
		},
	}
}

// keysOf lists the files of an object in one folder of the format.
func (s store) keysOf(obj *object, folder string) []string {
	return slices.DeleteFunc(s.keys(), func(key string) bool {
		return !strings.Contains(key, "/"+folder+"/") || !strings.Contains(key, "_"+string(obj.GetUID()))
	})
}

// savedRecord is a ZIP's members, and its record.json.
type savedRecord struct {
	archive.Record
	key     string
	members map[string]string
}

// saved waits until an object has a record that counts as written, and returns its newest.
func (e *env) saved(s store, obj *object) savedRecord {
	e.t.Helper()
	e.eventually(obj.GetName()+" has a record", func() bool { return len(s.keysOf(obj, "by-time")) > 0 })
	r := savedRecord{key: slices.Max(s.keysOf(obj, "runs")), members: map[string]string{}}
	content := s.read(r.key)
	members, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	e.must(err)
	for _, member := range members.File {
		text, err := fs.ReadFile(members, member.Name)
		e.must(err)
		r.members[member.Name] = string(text)
	}
	e.must(json.Unmarshal([]byte(r.members["record.json"]), &r.Record))
	return r
}

// storeProxy stands between the daemon and SeaweedFS, to count and break requests.
type storeProxy struct {
	url       string
	requests  atomic.Int64
	intercept atomic.Pointer[cluster.Interceptor]
}

func (e *env) proxyStore(weed *cluster.Store) *storeProxy {
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: weed.Address}) // it keeps the Host, which is signed
	next.ErrorLog = log.New(io.Discard, "", 0)
	p := &storeProxy{}
	p.url = e.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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

const node = "node"

// kubelet serves one line for each container, unless a test has given its Pod a handler.
type kubelet struct{ byPod sync.Map }

func (e *env) startKubelet() *kubelet {
	k := &kubelet{}
	e.must(e.StartKubelet(e.ctx, node, func(w http.ResponseWriter, r cluster.LogRequest) {
		if serve, special := k.byPod.Load(r.Pod); special {
			serve.(func(http.ResponseWriter))(w)
		} else {
			fmt.Fprintf(w, "first line\noutput of %s/%s, previous: %t\n", r.Pod, r.Container, r.Previous)
		}
	}))
	return k
}

// archivingEnv has a Node, and a daemon's rights for logs and Events.
func archivingEnv(e *env, crds ...*object) (*env, *kubelet) {
	e.prepare(crds...)
	e.must(e.AllowArchiving(e.ctx))
	return e, e.startKubelet()
}

func (e *env) archivingDaemon(s store, args ...string) *cluster.Daemon {
	e.t.Helper()
	d := e.spawn(cluster.S3Environment(), append([]string{cluster.ConfigMapFlag, "--archive=" + s.url, "--archive-logs"}, args...)...)
	e.must(d.AwaitReady(e.ctx))
	return d
}

// finishWithPods starts a run, gives it Pods, and then lets it finish as it was described.
func (e *env) finishWithPods(b workload.Builder, pods ...workload.Builder) *object {
	e.t.Helper()
	finished := b.FixedStart().Object()
	run := e.create(b.State("running").FixedStart())
	for _, pod := range pods {
		e.create(pod.In(run.GetNamespace()).OwnedBy(run))
	}
	_, err := e.SetStatus(e.ctx, run, finished)
	e.must(err)
	return run
}

func podOnNode(name string) workload.Builder { return workload.New("Pod", name).OnNode(node) }
