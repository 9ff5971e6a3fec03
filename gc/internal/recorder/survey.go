package recorder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/informers"
)

// Any query for Events, or for Pods that have not finished, scans its whole namespace. So one survey
// of a namespace serves all the runs that were waiting when it began, and keeps only what concerns those.

const (
	unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"
	// mostEvents are kept of one survey. Beyond that, the runs that come last wait for the next.
	mostEvents      = 10_000
	eventsPerObject = 100
	longestMessage  = 1024
	// Surveys of one namespace are at least so far apart, and take at most a quarter of the time.
	shortestPause = 500 * time.Millisecond
	unusedFor     = 30 * time.Second
)

type survey struct {
	began          time.Time
	lastOrder      int64                     // of the runs that it serves
	unfinishedPods map[types.UID][]Reference // by owner
	events         map[types.UID][]archive.Event
	eventCount     int
	eventsRefused  bool
}

// surveys has the latest of each namespace.
type surveys struct {
	mu          sync.Mutex
	byNamespace map[string]*latestSurvey
	refusalSaid sync.Once
}

type latestSurvey struct {
	mu      sync.Mutex // held for a whole survey, so that others wait for it
	survey  *survey
	nextAt  time.Time
	discard *time.Timer
}

func (s *surveys) of(namespace string) *latestSurvey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNamespace == nil {
		s.byNamespace = map[string]*latestSurvey{}
	}
	if s.byNamespace[namespace] == nil {
		s.byNamespace[namespace] = &latestSurvey{discard: time.AfterFunc(unusedFor, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.byNamespace, namespace)
		})}
	}
	s.byNamespace[namespace].discard.Reset(unusedFor)
	return s.byNamespace[namespace]
}

func (r *Recorder) surveyFor(ctx context.Context, run Run) (*survey, error) {
	latest := r.surveys.of(run.Identity.Namespace)
	latest.mu.Lock()
	defer latest.mu.Unlock()
	if s := latest.survey; s != nil && !s.began.Before(run.SettledAt) && run.Order <= s.lastOrder {
		return s, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Until(latest.nextAt)):
	}
	s := &survey{
		began: time.Now(), lastOrder: math.MaxInt64, unfinishedPods: map[types.UID][]Reference{}, events: map[types.UID][]archive.Event{},
	}
	awaited := run.Awaited()
	err := r.listUnfinishedPods(ctx, run, s, awaited)
	if err == nil {
		err = r.listEvents(ctx, run, s, awaited)
	}
	latest.nextAt = s.began.Add(max(shortestPause, 4*time.Since(s.began)))
	if err != nil {
		latest.nextAt = time.Now().Add(shortestPause)
		return nil, err
	}
	latest.survey = s
	return s, nil
}

func (r *Recorder) listUnfinishedPods(ctx context.Context, run Run, s *survey, awaited map[types.UID]int64) error {
	if !run.PodsWatched || run.Identity.Namespace == "" { // the Pods of a cluster-scoped run could be anywhere
		return nil
	}
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	query := informers.Query{Resource: informers.Pods(), Namespace: run.Identity.Namespace, FieldSelector: unfinishedPods}
	_, err := r.client.List(ctx, query, func(pod metav1.Object) {
		ref := referenceTo(pod)
		if order, wanted := awaited[ref.Owner]; wanted {
			s.unfinishedPods[ref.Owner], awaited[ref.UID] = append(s.unfinishedPods[ref.Owner], ref), order
		}
	})
	if err != nil {
		return fmt.Errorf("listing the Pods that have not finished: %w", err)
	}
	return nil
}

func (r *Recorder) listEvents(ctx context.Context, run Run, s *survey, awaited map[types.UID]int64) error {
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	query := informers.Query{Resource: informers.Events(), Namespace: cmp.Or(run.Identity.Namespace, metav1.NamespaceDefault)}
	_, err := r.client.List(ctx, query, func(obj metav1.Object) {
		fields := obj.(*unstructured.Unstructured).Object
		uid, _, _ := unstructured.NestedString(fields, "involvedObject", "uid")
		var event corev1.Event
		if order, wanted := awaited[types.UID(uid)]; wanted && order <= s.lastOrder &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &event) == nil {
			s.add(&event, awaited)
		}
	})
	if apierrors.IsForbidden(err) { // the chart grants it only if asked
		s.eventsRefused = true
		r.surveys.refusalSaid.Do(func() { r.log.Info("no right to list Events, so records have none", zap.Error(err)) })
	} else if err != nil {
		return fmt.Errorf("listing Events: %w", err)
	}
	return nil
}

func (s *survey) add(event *corev1.Event, orders map[types.UID]int64) {
	about := event.InvolvedObject
	if len(s.events[about.UID]) >= eventsPerObject {
		return
	}
	at, count := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time), event.Count
	if event.Series != nil {
		at, count = event.Series.LastObservedTime.Time, event.Series.Count
	}
	s.events[about.UID] = append(s.events[about.UID], archive.Event{
		UID: string(about.UID), Kind: about.Kind, Name: about.Name, Type: event.Type, Reason: event.Reason,
		Message: fmt.Sprintf("%.*s", longestMessage, event.Message), Count: count, At: at.UTC(),
	})
	if s.eventCount++; s.eventCount%mostEvents == 0 {
		s.dropLaterHalf(orders)
	}
}

// dropLaterHalf never drops the run for which the survey was made, whose order is the lowest.
func (s *survey) dropLaterHalf(orders map[types.UID]int64) {
	uids := slices.SortedFunc(maps.Keys(s.events), func(a, b types.UID) int { return cmp.Compare(orders[a], orders[b]) })
	s.lastOrder = max(orders[uids[len(uids)/2]], math.MinInt64+1) - 1
	for _, uid := range uids {
		if orders[uid] > s.lastOrder {
			s.eventCount -= len(s.events[uid])
			delete(s.events, uid)
		}
	}
}

func (s *survey) addEvents(draft *archive.Draft) {
	if s.eventsRefused {
		draft.AddGap("ttlgc has no right to list Events")
		return
	}
	var events []archive.Event
	for _, obj := range draft.Record().Objects {
		events = append(events, s.events[types.UID(obj.UID)]...)
	}
	draft.AddEvents(events)
}
