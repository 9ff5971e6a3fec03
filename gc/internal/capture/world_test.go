package capture

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	jobUID    = "the-job"
	jobSecret = "owners-Zq81kd02Lx"
	podSecret = "pods-Hw73mf91Ty"
)

var (
	defaults = sync.OnceValue(config.Default)
	jobs     = informers.Resource{GroupVersionResource: batchv1.SchemeGroupVersion.WithResource("jobs"), Kind: "Job"}
)

// world is one Job under a Capturer. It plays the tracker and the saver, and kubelet_test.go plays the cluster.
type world struct {
	*Capturer
	t         *testing.T
	directory string
	registry  *metrics.Metrics
	counters  *metrics.Resource

	lock sync.Mutex // It guards the rest, and the Pods.
	pods map[string]*pod
	job  *unstructured.Unstructured // nil once it is gone
	// These are the tracker's answers.
	term            int
	membership      witness.Membership
	claim           witness.PartsClaim
	finished, saved bool
	// These count calls.
	captured, lost, ownerReads int
	nodeHangs                  bool
}

// play runs a test in synctest's bubble.
func play(t *testing.T, name string, test func(*world)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			w := &world{
				t: t, directory: filepath.Join(t.TempDir(), "store"), pods: map[string]*pod{}, term: 1, membership: witness.Member,
				registry: metrics.New("test", false),
				job: &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": "batch/v1", "kind": "Job", "metadata": map[string]any{"namespace": "ci", "name": "job", "uid": jobUID},
					"spec": map[string]any{"password": jobSecret},
				}},
			}
			w.counters = w.registry.AddResource(kinds.JobResource, metrics.Vocabulary{})
			w.check(os.Mkdir(w.directory, 0o750))
			w.start(true)
			test(w)
		})
	})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// start begins a new process, which has nothing but the store in common with the last.
func (w *world) start(logs bool) {
	if w.Capturer != nil {
		w.stop()
	}
	store, err := archive.Open("file://" + w.directory)
	w.check(err)
	c := New(Options{Store: store, Contents: draft.Contents{Logs: logs, LogBytes: 1 << 20}, Cluster: w, Runs: w, Logger: zap.NewNop()})
	w.Capturer = c
	var running sync.WaitGroup
	running.Go(func() { c.Run(c.lifetime) })
	w.t.Cleanup(func() {
		c.stop()
		running.Wait()
	})
}

func (w *world) set(change func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	change()
}

func get[T any](w *world, field *T) (value T) {
	w.set(func() { value = *field })
	return value
}

// pass lets the bubble's time go by, and all work end that is due by then.
func (*world) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func (w *world) setStoreDown(down bool) {
	synctest.Wait()
	from, to := w.directory, w.directory+"-away"
	if !down {
		from, to = to, from
	}
	if err := os.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		w.check(err)
	}
}

func (w *world) jobRun() witness.Run {
	id := record.Identity{Resource: kinds.JobResource, Namespace: "ci", NamespaceUID: "ci-uid", Name: "job", UID: jobUID}
	if get(w, &w.finished) {
		id.Outcome, id.FinishedAt = "failed", time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return witness.Run{Identity: id, Metrics: w.counters}
}

func (w *world) LineageOf(chain ...*slim.Object) witness.Lineage {
	switch membership := get(w, &w.membership); {
	case membership != witness.Member:
		return witness.Lineage{Membership: membership}
	case chain[0].Facts().NoArchive:
		return witness.Lineage{}
	}
	return witness.Lineage{
		Membership: witness.Member, Run: w.jobRun(), Saved: get(w, &w.saved),
		Ancestors: []witness.Reference{{API: jobs, Namespace: "ci", Name: "job", UID: jobUID}},
	}
}

func (w *world) EndedPods() (ended []*slim.Object) {
	for _, p := range w.livePods() {
		if obj := p.object(); !informers.IsUnfinishedPod(obj) {
			ended = append(ended, reduce(kinds.PodResource, obj))
		}
	}
	return ended
}

func (w *world) Captured(types.UID)                                 { w.set(func() { w.captured++ }) }
func (w *world) ClaimOn(record.Scope, types.UID) witness.PartsClaim { return get(w, &w.claim) }
func (w *world) Term() int                                          { return get(w, &w.term) }
func (*world) Synced() bool                                         { return true }
func (w *world) MayDelete() bool                                    { return w.Term() != 0 }

func reduce(resource string, obj metav1.Object) *slim.Object {
	return slim.Reduce(defaults(), kinds.BuiltIn().Of(resource)[0], obj)
}

func (w *world) raw(resource informers.Resource, obj any) informers.Raw {
	data, err := json.Marshal(obj)
	w.check(err)
	return informers.Raw{Resource: resource, Data: data}
}

func (w *world) livePods() (live []*pod) {
	w.set(func() {
		for _, name := range slices.Sorted(maps.Keys(w.pods)) {
			live = append(live, w.pods[name])
		}
	})
	return live
}

func whole(p *pod) *unstructured.Unstructured {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(p.object())
	return &unstructured.Unstructured{Object: content}
}

// savedRun is a saved one, with the text of each of its files.
type savedRun struct {
	record.Record
	t     *testing.T
	files map[string]string
}

// save ends the Job, and does what the saver does until its record is whole.
func (w *world) save() savedRun {
	w.t.Helper()
	w.set(func() { w.finished = true })
	for started := time.Now(); time.Since(started) < 3*time.Hour; w.pass(time.Second) {
		if _, reading := w.Reading(jobUID); reading {
			continue
		}
		if saved, done := w.trySave(); done {
			return savedRun{saved, w.t, w.unzip("runs")}
		}
	}
	w.t.Fatal("the run is never saved")
	return savedRun{}
}

func (w *world) trySave() (_ record.Record, done bool) {
	ctx, run := context.Background(), w.jobRun()
	w.check(w.Load(ctx))
	d := draft.New(run.Identity, w.Contents, time.Now())
	defer d.Discard()
	d.AddObject(kinds.JobResource, get(w, &w.job), true)
	var live []LivePod
	for _, p := range w.livePods() {
		obj := whole(p)
		if marks.OptsOutOfArchive(obj) {
			d.LeaveOut(kinds.PodResource, obj)
			continue
		}
		ref := witness.Reference{API: informers.Pods(), Namespace: "ci", Name: p.name, UID: obj.GetUID()}
		ref.Finished = !informers.IsUnfinishedPod(obj)
		live = append(live, LivePod{ref, d.AddObject(kinds.PodResource, obj, ref.Finished)})
	}
	receipt, err := w.AddTo(ctx, d, jobUID)
	w.check(err)
	all, err := w.AddLogs(ctx, d, run, live, func() error { return nil })
	w.check(err)
	if _, reading := w.Reading(jobUID); !all || reading || w.Outdates(receipt) {
		return record.Record{}, false
	}
	saved, err := w.Store.Save(ctx, d)
	w.check(err)
	w.Recorded(receipt)
	w.set(func() { w.saved = true })
	return saved.Record, true
}

func (w *world) zips(folder string) (paths []string) {
	synctest.Wait()
	w.check(filepath.WalkDir(w.directory, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(filepath.ToSlash(path), "/"+folder+"/") && strings.HasSuffix(path, ".zip") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// unzip joins the files of one name in all the ZIPs beneath a folder.
func (w *world) unzip(folder string) map[string]string {
	files := map[string]string{}
	for _, path := range w.zips(folder) {
		opened, err := zip.OpenReader(path)
		w.check(err)
		for _, member := range opened.File {
			content, err := member.Open()
			w.check(err)
			text, err := io.ReadAll(content)
			w.check(err)
			files[member.Name] += string(text)
		}
		w.check(opened.Close())
	}
	return files
}

func (w *world) storeFailures() int {
	page := httptest.NewRecorder()
	w.registry.Handler(nil, nil).ServeHTTP(page, httptest.NewRequestWithContext(w.t.Context(), http.MethodGet, "/metrics", nil))
	count, err := strconv.Atoi(regexp.MustCompile(`cause="store".*} (\d+)`).FindStringSubmatch(page.Body.String())[1])
	w.check(err)
	return count
}

func (w *world) wantParts(count int) {
	w.t.Helper()
	if got := len(w.zips("_parts")); got != count {
		w.t.Errorf("the store has %d parts, want %d", got, count)
	}
}

func (w *world) wantNoSecretIn(folder string) {
	w.t.Helper()
	for name, text := range w.unzip(folder) {
		if strings.Contains(text, jobSecret) || strings.Contains(text, podSecret) {
			w.t.Errorf("%s in %s has a secret", name, folder)
		}
	}
}

func (w *world) wantReading(want bool) {
	w.t.Helper()
	if _, reading := w.Reading(jobUID); reading != want {
		w.t.Fatalf("reading is %t at %s", reading, time.Now().UTC().Format(time.TimeOnly))
	}
}

func (w *world) wantNothingHeld() {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.members)+len(w.runs)+len(w.departed)+len(w.inHand)+len(w.undecided) > 0 {
		w.t.Errorf("it holds %d members, %d runs, %d departed, %d in hand and %d undecided",
			len(w.members), len(w.runs), len(w.departed), len(w.inHand), len(w.undecided))
	}
	if !w.room.Take(roomForLogs) {
		w.t.Fatal("some room for logs has not been given back")
	}
	w.room.Give(roomForLogs)
	if nodes := w.logs.nodes; len(nodes.streams)+len(nodes.reads)+len(nodes.slowReads) > 0 {
		w.t.Error("some request has not given back its turn")
	}
}

func (r savedRun) attempt(p *pod, number int) (record.Container, bool) {
	i := slices.IndexFunc(r.Containers, func(c record.Container) bool { return c.PodUID == p.uid && c.Attempt == number })
	if i < 0 {
		return record.Container{}, false
	}
	return r.Containers[i], true
}

func (r savedRun) want(p *pod, number int, state record.LogState, text string) {
	r.t.Helper()
	if c, _ := r.attempt(p, number); c.Log.State != state || r.files[c.Log.File] != text {
		r.t.Errorf("attempt %d of %s has %+v with %.80q, want it %s with %.80q", number, p.name, c.Log, r.files[c.Log.File], state, text)
	}
}

func (w *world) Lost(string, types.UID) bool {
	w.set(func() { w.lost++ })
	return true
}
