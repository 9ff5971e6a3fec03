package tracker

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

// listPods comes before the list of Jobs, so that each Pod is first seen without its owner.
func (w *world) listPods() {
	if w.pods == nil || w.podFeed != nil && !w.podFeed.Retired() {
		return
	}
	kind := w.tracker.kinds["pods"]
	w.podFeed = kind.NewFeeds(w.tracker.Judge().Kinds().Of("pods")[0], informers.Resource{}, []string{""})[0]
	kind.api.Version = "v1"
	var objects []Listed
	for _, pod := range w.pods {
		object, _ := w.podFeed.Slim(pod)
		objects = append(objects, object)
	}
	w.podFeed.Replace(objects)
	w.podFeed.Health(nil)
}

func podOf(name, job string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: name, UID: types.UID(name), ResourceVersion: "1",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", UID: types.UID(job)}}},
		Status: corev1.PodStatus{Phase: corev1.PodSucceeded},
	}
}

// withAPod starts a world in which the Job old and its Pod finished three days ago.
func withAPod(t *testing.T, start inputs, fields string) *world {
	w := newWorld(t, start)
	w.pods = map[string]*corev1.Pod{"pod": podOf("pod", "old")}
	w.start()
	w.add("old", 0, fields)
	w.after(3 * day)
	return w
}

func TestAPodFollowsItsRun(t *testing.T) {
	fiveDays := rule("ttl: 30d, podTTL: 5d")
	hold := func(job *batchv1.Job) { job.Annotations = map[string]string{marks.HoldAnnotation: ""} }
	inBubbles(t, map[string]func(*testing.T){
		"to the second": func(t *testing.T) {
			w := withAPod(t, inputs{config: fiveDays}, "")
			w.after(2*day - time.Second)
			w.after(time.Second, "pod")
			w.after(25*day, "old")
		},
		"when that is held and released": func(t *testing.T) {
			w := withAPod(t, inputs{config: fiveDays}, "")
			w.edit("old", hold)
			w.after(5 * day)
			w.edit("old", func(job *batchv1.Job) { job.Annotations = nil })
			w.after(0, "pod")
		},
		"when its hold ends": func(t *testing.T) {
			w := withAPod(t, inputs{config: fiveDays}, "metadata: {"+annotated("hold-until", "2030-01-11T12:00:00Z")+"}")
			w.after(7*day - time.Second)
			w.after(time.Second, "pod")
		},
		"when its scheduler is held": func(t *testing.T) {
			w := withAPod(t, inputs{config: fiveDays, cronJob: cronJobWith("hold-until", "2030-01-11T12:00:00Z")}, ofCronJob)
			w.edit("old", func(job *batchv1.Job) { job.Labels = map[string]string{"a": "b"} })
			w.after(7*day - time.Second)
			w.after(time.Second, "pod")
		},
		"when that runs again": func(t *testing.T) {
			w := withAPod(t, inputs{config: fiveDays}, "")
			w.feed.Update(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "old", UID: types.UID("old")}})
			w.after(time.Second)
			if shown := w.tracker.index.byUID.Get("pod").shownAs.unpacked(); shown.reason != "child" {
				t.Errorf("it is shown as %+v", shown)
			}
			w.after(5 * day)
		},
	})
}

func TestANewPodTTLWaitsInGrace(t *testing.T) {
	without, with := rule("ttl: 30d"), rule("ttl: 30d, podTTL: 15m")
	aDay := func(w *world) {
		w.t.Helper()
		w.after(almostADay)
		w.after(time.Minute, "pod")
	}
	inBubbles(t, map[string]func(*testing.T){
		"in the config": func(t *testing.T) {
			w := withAPod(t, inputs{config: without}, "")
			w.config = with
			aDay(w)
		},
		"in a new rule, for which Jobs are listed again": func(t *testing.T) {
			w := withAPod(t, inputs{}, "")
			w.config = with
			aDay(w)
		},
		"in a policy": func(t *testing.T) {
			w := withAPod(t, inputs{config: without}, "")
			w.policy = teamRule("podTTL: 15m")
			aDay(w)
		},
		"set while the daemon was down": func(t *testing.T) {
			w := withAPod(t, inputs{config: without}, "")
			w.stop()
			w.config = with
			w.start()
			aDay(w)
		},
		"set while Jobs cannot be read": func(t *testing.T) {
			w := withAPod(t, inputs{}, "metadata: {"+annotated("hold-until", "2030-01-04T15:00:00Z")+"}")
			w.config, w.jobsUnreadable = with, true
			w.after(time.Hour)
			w.jobsUnreadable = false
			w.after(almostADay - time.Hour)
			w.after(time.Minute, "pod")
		},
		"beside a wrong TTL, from which the run is rescued": func(t *testing.T) {
			w := withAPod(t, inputs{config: without}, "")
			w.config = "rules: [{name: pods, resources: [jobs], podTTL: 15m}, {name: runs, resources: [jobs], ttl: 30m}]"
			w.after(0)
			w.edit("old", func(job *batchv1.Job) { job.Annotations = map[string]string{marks.TTLAnnotation: "90d"} })
			aDay(w)
		},
		"and can be taken back": func(t *testing.T) {
			w := withAPod(t, inputs{config: without}, "")
			w.config = with
			w.after(almostADay)
			w.config = without
			w.after(5 * day)
		},
	})
}

func TestAPodWaitsForItsRunsRecord(t *testing.T) {
	inBubbles(t, map[string]func(*testing.T){"until it is saved": func(t *testing.T) {
		w := withAPod(t, inputs{config: "grace: 0, " + rule("ttl: 30d, podTTL: 5d"), archive: true}, "")
		w.config = "grace: 0, " + rule("ttl: 30d, podTTL: 15m, archive: true")
		w.apply()
		w.catchUp()
		w.examine()
		pods, run := w.tracker.kinds["pods"].foreground, w.tracker.index.byUID.Get("old")
		for _, why := range []string{"unsaved", "missing from the store"} {
			elapse(time.Second)
			w.clock.Step(time.Second)
			if w.tracker.wake(); pods.entries.Len() > 0 {
				t.Fatalf("the Pod is queued while its run is %s", why)
			}
			w.tracker.Saves.Queue.Next().Finish(Result{Saved: true, Lacking: true})
			claim := pods.Next()
			if claim.Save.Identity != w.tracker.Saves.identity(run) {
				t.Fatalf("the claim on the Pod would confirm %+v", claim.Save)
			}
			claim.RecordMissing()
			claim.Finish(Result{})
		}
	}})
}

// BenchmarkDrainByPodTTL deletes Pods a millisecond apart. One with a mark or a claim bears on its run, which is reviewed when it goes.
func BenchmarkDrainByPodTTL(b *testing.B) {
	for _, shape := range []struct {
		runs, podsEach int
		mark           string
	}{{1, 5000, "note"}, {1, 5000, "janitor/ttl"}, {100_000, 1, "note"}} {
		b.Run(fmt.Sprintf("%d runs of %d Pods with %s", shape.runs, shape.podsEach, shape.mark), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				w := newWorld(b, inputs{config: "grace: 0, " + rule("ttl: 30d, podTTL: 15m")})
				w.pods = map[string]*corev1.Pod{}
				for i := range shape.runs * shape.podsEach {
					pod, run := podOf(fmt.Sprint("pod", i), fmt.Sprint("run", i%shape.runs)), fmt.Sprint("run", i)
					pod.Annotations, pod.CreationTimestamp = map[string]string{shape.mark: "1m"}, metav1.NewTime(w.clock.Now())
					pod.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &pod.CreationTimestamp}}
					if w.pods[pod.Name] = pod; i < shape.runs {
						w.add(run, 0, "")
					}
				}
				w.start()
				w.clock.Step(time.Hour)
				b.StartTimer()
				for queue := w.tracker.kinds["pods"].foreground; len(w.pods) > 0; w.clock.Step(time.Millisecond) {
					w.tracker.wake()
					claim := queue.Next()
					w.carryOut(claim)
					claim.Finish(Result{})
				}
			}
		})
	}
}
