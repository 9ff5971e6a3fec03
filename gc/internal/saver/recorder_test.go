package saver

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	"github.com/ttlgc/ttlgc/gc/internal/fixtures"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

// script gives a recorder the answers that a test has set. The run is a Job that counts two Pods, a and b.
type script struct {
	run               finishedRun
	pods              map[string]*unstructured.Unstructured
	unfinished        []string // the Pods in the list of those that have not finished
	byLabel           []string // the Pods in the list by the Job's label
	logErr, eventsErr error
	logHangs          bool

	logReads, scans int
}

func newScript(t *testing.T) *script {
	s := &script{pods: map[string]*unstructured.Unstructured{}, run: finishedRun{
		identity:      archive.Identity{Resource: kinds.JobResource, Namespace: "ci", UID: "job", FinishedAt: time.Now()},
		object:        fixtures.Decode(t, "apiVersion: batch/v1, kind: Job, status: {succeeded: 2}", "name: job, uid: job"),
		podsWatched:   true,
		unsavedOrders: func() map[types.UID]int64 { return map[types.UID]int64{"job": math.MinInt64} },
	}}
	for _, name := range []string{"a", "b"} {
		s.pods[name] = fixtures.Decode(t, fixtures.FinishedPod+", spec: {nodeName: node, containers: [{name: main}]}",
			fmt.Sprintf("name: %s, uid: %[1]s, ownerReferences: [{uid: job}]", name))
		s.run.descendants = append(s.run.descendants, referenceTo(s.pods[name]))
	}
	return s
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

func (s *script) Log(ctx context.Context, _, _, _ string, _ bool) (io.ReadCloser, error) {
	if s.logReads++; s.logHangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return io.NopCloser(strings.NewReader("done\n")), s.logErr
}

// summary gives the record's objects, the state of each log, and its gaps.
func (s *script) summary(ctx context.Context, r *recorder) string {
	draft, err := r.record(ctx, s.run, time.Now())
	if err != nil {
		return "fails"
	}
	defer draft.Discard()
	var words []string
	for _, obj := range draft.Record().Objects {
		words = append(words, obj.Name)
	}
	for _, container := range draft.Record().Containers {
		words = append(words, string(container.Log.State))
	}
	return strings.Join(append([]string{strings.Join(words, " ")}, draft.Record().Gaps...), "; ")
}

func TestWhatARecordHolds(t *testing.T) {
	const whole, noLogs = "job a b complete complete", "job a b unavailable unavailable"
	forbidden, down := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), errors.New("down")
	unseenB := func(s *script) { s.run.descendants = s.run.descendants[:1] }
	for name, tc := range map[string]struct {
		change func(*script)
		want   string
	}{
		"all is there":              {func(*script) {}, whole},
		"a Pod has not finished":    {func(s *script) { unseenB(s); s.unfinished = []string{"b"} }, whole},
		"the watch has yet to show": {func(s *script) { unseenB(s); s.byLabel = []string{"a", "b"} }, whole},
		"a Pod was gone":            {unseenB, "job a complete; 1 of its 2 Pods were gone already"},
		"a Pod goes meanwhile": {
			func(s *script) { delete(s.pods, "b") }, "job a complete; 1 of its descendants went while it was being saved",
		},
		"another Pod has the name": {
			func(s *script) { s.pods["b"].SetUID("other") }, "job a complete; 1 of its descendants went while it was being saved",
		},
		"an owner opts out": {func(s *script) {
			s.pods["a"].SetAnnotations(map[string]string{"ttlgc.dev/archive": "false"})
			s.run.descendants[1].owner = "a"
		}, "job; 2 of its descendants are not to be saved"},
		"Pods are not watched": {
			func(s *script) { s.run.descendants, s.run.podsWatched = nil, false }, "job; ttlgc does not watch Pods, so it has none of them",
		},
		"Events are forbidden":         {func(s *script) { s.eventsErr = forbidden }, whole + "; ttlgc has no right to list Events"},
		"Events cannot be listed":      {func(s *script) { s.eventsErr = down }, "fails"},
		"a log is gone":                {func(s *script) { s.logErr = apierrors.NewBadRequest("gone") }, noLogs},
		"a log may yet come":           {func(s *script) { s.logErr = down }, "fails"},
		"a log hangs":                  {func(s *script) { s.logHangs = true }, "fails"},
		"a log is given up":            {func(s *script) { s.logErr, s.run.giveUpOnLogs = down, true }, noLogs},
		"but never one that is barred": {func(s *script) { s.logErr, s.run.giveUpOnLogs = forbidden, true }, "fails"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScript(t)
				tc.change(s)
				if got := s.summary(t.Context(), newRecorder(Options{Logs: true, LogBytes: 100}, s, zap.NewNop())); got != tc.want {
					t.Errorf("got %q, want %q", got, tc.want)
				}
				if errors.Is(s.logErr, down) && s.logReads != 1 {
					t.Errorf("a Node that is down was asked %d times", s.logReads)
				}
			})
		})
	}
}

func TestOneScanServesTheRunsThatHadSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r, started := newRecorder(Options{}, s, zap.NewNop()), time.Now()
		for i, step := range []struct {
			settledAfter time.Duration
			scans        int
		}{{0, 1}, {0, 1}, {time.Millisecond, 2}, {time.Millisecond, 2}} {
			s.run.settledAt = started.Add(step.settledAfter)
			if s.summary(t.Context(), r); s.scans != step.scans {
				t.Errorf("run %d: %d scans, want %d", i, s.scans, step.scans)
			}
		}
		if took := time.Since(started); took < shortestPause || s.logReads != 0 {
			t.Errorf("two scans took %s, and %d logs were read though logs are off", took, s.logReads)
		}
	})
}

func TestAScanWithTooManyEventsServesOnlyTheFirstRuns(t *testing.T) {
	s, orders := &scan{lastOrder: math.MaxInt64, events: map[types.UID][]archive.Event{}}, map[types.UID]int64{}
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
