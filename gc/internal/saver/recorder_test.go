package saver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/fixtures"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

// script gives a recorder the answers that a test has set. The run is a Job that counts two Pods, a and b.
type script struct {
	run        finishedRun
	job        *unstructured.Unstructured
	pods       map[string]*unstructured.Unstructured
	unfinished []string // the Pods in the list of those that have not finished
	byLabel    []string // the Pods in the list by the Job's label
	eventsErr  error

	scans int
}

func newScript(t *testing.T) *script {
	s := &script{
		pods: map[string]*unstructured.Unstructured{}, run: finishedRun{podsWatched: true},
		job: fixtures.Decode(t, "apiVersion: batch/v1, kind: Job, status: {succeeded: 2}", "name: job, uid: job"),
	}
	s.run.Identity = record.Identity{Resource: kinds.JobResource, Namespace: "ci", UID: "job", FinishedAt: time.Now()}
	for _, name := range []string{"a", "b"} {
		s.pods[name] = fixtures.Decode(t, fixtures.FinishedPod+", spec: {nodeName: node, containers: [{name: main}]}",
			fmt.Sprintf("name: %s, uid: %[1]s, ownerReferences: [{uid: job, apiVersion: batch/v1, kind: Job}]", name))
		s.run.descendants = append(s.run.descendants, referenceTo(s.pods[name]))
	}
	return s
}

func (s *script) recorder() *recorder {
	return newRecorder(s, func(string) map[types.UID]int64 { return map[types.UID]int64{} }, zap.NewNop())
}

func (s *script) GetWhole(_ context.Context, _ informers.Resource, _, name string) (*unstructured.Unstructured, error) {
	if s.pods[name] == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return s.pods[name], nil
}

func (s *script) List(_ context.Context, query informers.Query, each func(metav1.Object)) (string, error) {
	names := s.unfinished
	switch {
	case query.Resource == informers.Events():
		s.scans++
		return "", s.eventsErr
	case query.LabelSelector != "":
		names = s.byLabel
	}
	for _, name := range names {
		each(s.pods[name])
	}
	return "", nil
}

// summary gives the record's objects and its gaps.
func (s *script) summary(t *testing.T, r *recorder) string {
	d := draft.New(s.run.Identity, draft.Contents{}, time.Now())
	defer d.Discard()
	read, err := r.addObjects(t.Context(), d, s.run, s.job)
	if err != nil {
		return "fails"
	}
	read.finish(d)
	store, _ := archive.Open("file://" + t.TempDir())
	saved, err := store.Save(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, obj := range saved.Objects {
		names = append(names, obj.Name)
	}
	return strings.Join(append([]string{strings.Join(names, " ")}, saved.Gaps...), "; ")
}

func TestWhatARecordHolds(t *testing.T) {
	const whole, lacksOne = "job a b", "1 of its 2 Pods were gone already"
	const went = "job a; 1 of its descendants went while it was being saved; " + lacksOne
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	unseenB := func(s *script) { s.run.descendants = s.run.descendants[:1] }
	ownB := func(s *script, owners ...metav1.OwnerReference) { s.pods["b"].SetOwnerReferences(owners) }
	for name, tc := range map[string]struct {
		change func(*script)
		want   string
	}{
		"all is there":           {func(*script) {}, whole},
		"a Pod has not finished": {func(s *script) { unseenB(s); s.unfinished = []string{"b"} }, whole},
		"and has two owners": {func(s *script) {
			unseenB(s)
			s.unfinished = []string{"b"}
			ownB(s, metav1.OwnerReference{UID: "group"}, metav1.OwnerReference{UID: "job"})
		}, whole},
		"a running Pod comes before the one that owns it": {func(s *script) {
			s.run.descendants, s.unfinished = nil, []string{"b", "a"}
			ownB(s, metav1.OwnerReference{UID: "a", Kind: "Pod"})
		}, whole},
		"the watch has yet to show": {func(s *script) { unseenB(s); s.byLabel = []string{"a", "b"} }, whole},
		"a Pod was gone":            {unseenB, "job a; " + lacksOne},
		"a Pod goes meanwhile":      {func(s *script) { delete(s.pods, "b") }, went},
		"another Pod has the name":  {func(s *script) { s.pods["b"].SetUID("other") }, went},
		"an owner opts out": {func(s *script) {
			s.pods["a"].SetAnnotations(map[string]string{"ttlgc.dev/archive": "false"})
			s.run.descendants[1].Owners = []types.UID{"a"}
		}, "job; 2 of its descendants are not to be saved"},
		"Events are forbidden":    {func(s *script) { s.eventsErr = forbidden }, whole + "; ttlgc has no right to list Events"},
		"Events cannot be listed": {func(s *script) { s.eventsErr = errors.New("down") }, "fails"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			tc.change(s)
			if got := s.summary(t, s.recorder()); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestOneScanServesTheRunsThatHadSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r, started := s.recorder(), time.Now()
		for i, step := range []struct {
			settledAfter time.Duration
			scans        int
		}{{0, 1}, {0, 1}, {time.Millisecond, 2}, {time.Millisecond, 2}} {
			s.run.settledAt = started.Add(step.settledAfter)
			if _, err := r.scanFor(t.Context(), s.run); err != nil || s.scans != step.scans {
				t.Errorf("run %d: %d scans, want %d: %v", i, s.scans, step.scans, err)
			}
		}
		if took := time.Since(started); took < shortestPause {
			t.Errorf("two scans took %s", took)
		}
	})
}

func TestAScanWithTooManyEventsServesOnlyTheFirstRuns(t *testing.T) {
	s, orders := &scan{lastOrder: math.MaxInt64, events: map[types.UID][]record.Event{}}, map[types.UID]int64{}
	for i := range int64(mostEvents) {
		uid := types.UID(fmt.Sprint(i))
		orders[uid] = i
		s.add(&corev1.Event{InvolvedObject: corev1.ObjectReference{UID: uid}}, orders)
	}
	var kept []int64
	for uid := range s.events {
		kept = append(kept, orders[uid])
	}
	if len(kept) != mostEvents/2 || slices.Max(kept) != s.lastOrder {
		t.Errorf("it keeps the Events of %d runs up to %d, and claims to serve those up to %d", len(kept), slices.Max(kept), s.lastOrder)
	}
}

func TestALongMessageIsNotCutWithinAWord(t *testing.T) {
	start := strings.Repeat("x", longestMessage-10) + " "
	if got := shorten(start + "a-long-secret"); got != start+"..." {
		t.Errorf("it ends in %q", got[len(start):])
	}
}
