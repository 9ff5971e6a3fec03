package saver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/informers"
)

// Any query for Events, or for Pods that have not finished, reads its whole namespace. So one scan
// of a namespace serves all the runs that were waiting when it began, and keeps only what concerns those.

const (
	unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"
	// mostEvents are kept of one scan. Beyond that, the runs that come last wait for the next.
	mostEvents      = 10_000
	eventsPerObject = 100
	longestMessage  = 1024
	// Scans of one namespace are at least so far apart, and take at most a quarter of the time.
	shortestPause = 500 * time.Millisecond
	unusedFor     = 30 * time.Second
)

type scan struct {
	began          time.Time
	lastOrder      int64                             // of the runs that it serves
	unfinishedPods map[types.UID][]witness.Reference // by owner
	events         map[types.UID][]record.Event
	crowded        map[types.UID]bool // the objects that have more than eventsPerObject
	eventCount     int
	eventsRefused  bool
}

// scans has the latest of each namespace.
type scans struct {
	mu          sync.Mutex
	byNamespace map[string]*latestScan
	refusalSaid sync.Once
}

type latestScan struct {
	mu      sync.Mutex // It is held for a whole scan, so that others wait for it.
	scan    *scan
	nextAt  time.Time
	discard *time.Timer
}

func (s *scans) of(namespace string) *latestScan {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNamespace == nil {
		s.byNamespace = map[string]*latestScan{}
	}
	if s.byNamespace[namespace] == nil {
		s.byNamespace[namespace] = &latestScan{discard: time.AfterFunc(unusedFor, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.byNamespace, namespace)
		})}
	}
	s.byNamespace[namespace].discard.Reset(unusedFor)
	return s.byNamespace[namespace]
}

func (r *recorder) scanFor(ctx context.Context, run finishedRun) (*scan, error) {
	latest := r.scans.of(run.Identity.Namespace)
	latest.mu.Lock()
	defer latest.mu.Unlock()
	if s := latest.scan; s != nil && !s.began.Before(run.settledAt) && run.order <= s.lastOrder {
		return s, nil
	}
	if !timers.Sleep(ctx, time.Until(latest.nextAt)) {
		return nil, ctx.Err()
	}
	s := &scan{
		began: time.Now(), lastOrder: math.MaxInt64, unfinishedPods: map[types.UID][]witness.Reference{},
		events: map[types.UID][]record.Event{}, crowded: map[types.UID]bool{},
	}
	orders := r.unsavedOrders(run.Identity.Namespace)
	orders[run.UID()] = math.MinInt64 // This run comes before all.
	for _, ref := range run.descendants {
		orders[ref.UID] = math.MinInt64
	}
	err := r.listUnfinishedPods(ctx, run, s, orders)
	if err == nil {
		err = r.listEvents(ctx, run, s, orders)
	}
	latest.nextAt = s.began.Add(max(shortestPause, 4*time.Since(s.began)))
	if err != nil {
		latest.nextAt = time.Now().Add(shortestPause)
		return nil, err
	}
	latest.scan = s
	return s, nil
}

func (r *recorder) listUnfinishedPods(ctx context.Context, run finishedRun, s *scan, orders map[types.UID]int64) error {
	if !run.podsWatched || run.Identity.Namespace == "" { // The Pods of a cluster-scoped run could be anywhere.
		return nil
	}
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	query := informers.Query{Resource: informers.Pods(), Namespace: run.Identity.Namespace, FieldSelector: unfinishedPods}
	query.Fields = informers.SelectFields([][]string{{"status"}})
	_, err := r.client.List(ctx, query, func(pod metav1.Object) {
		ref := referenceTo(pod)
		for _, owner := range pod.GetOwnerReferences() {
			if _, wanted := orders[owner.UID]; wanted || owner.Kind == informers.Pods().Kind { // That one may come later in the list.
				s.unfinishedPods[owner.UID] = append(s.unfinishedPods[owner.UID], ref)
			}
		}
	})
	for pending := slices.Collect(maps.Keys(s.unfinishedPods)); len(pending) > 0; pending = pending[1:] {
		order, wanted := orders[pending[0]]
		for _, pod := range s.unfinishedPods[pending[0]] {
			if _, known := orders[pod.UID]; wanted && !known {
				orders[pod.UID], pending = order, append(pending, pod.UID)
			}
		}
	}
	if err != nil {
		return fmt.Errorf("listing the Pods that have not finished: %w", err)
	}
	return nil
}

func (r *recorder) listEvents(ctx context.Context, run finishedRun, s *scan, orders map[types.UID]int64) error {
	if err := r.limiter.Wait(ctx); err != nil {
		return err
	}
	query := informers.Query{Resource: informers.Events(), Namespace: cmp.Or(run.Identity.Namespace, metav1.NamespaceDefault)}
	_, err := r.client.List(ctx, query, func(obj metav1.Object) {
		fields := obj.(*unstructured.Unstructured).Object
		uid, _, _ := unstructured.NestedString(fields, "involvedObject", "uid")
		var event corev1.Event
		if order, wanted := orders[types.UID(uid)]; wanted && order <= s.lastOrder &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &event) == nil {
			s.add(&event, orders)
		}
	})
	if apierrors.IsForbidden(err) { // The chart grants the right only if asked.
		s.eventsRefused = true
		r.scans.refusalSaid.Do(func() { r.log.Info("no right to list Events, so records have none", zap.Error(err)) })
	} else if err != nil {
		return fmt.Errorf("listing Events: %w", err)
	}
	return nil
}

func (s *scan) add(event *corev1.Event, orders map[types.UID]int64) {
	about := event.InvolvedObject
	if len(s.events[about.UID]) >= eventsPerObject {
		s.crowded[about.UID] = true
		return
	}
	at, count := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time), event.Count
	if event.Series != nil {
		at, count = event.Series.LastObservedTime.Time, event.Series.Count
	}
	s.events[about.UID] = append(s.events[about.UID], record.Event{
		UID: string(about.UID), Kind: about.Kind, Name: about.Name, Type: event.Type, Reason: event.Reason,
		Message: shorten(event.Message), Count: count, At: at.UTC(),
	})
	if s.eventCount++; s.eventCount%mostEvents == 0 {
		s.dropLaterHalf(orders)
	}
}

// shorten cuts between words, since half of a secret would not be recognised as one.
func shorten(message string) string {
	if len(message) <= longestMessage {
		return message
	}
	return message[:strings.LastIndexAny(message[:longestMessage], " \n")+1] + "..."
}

// dropLaterHalf never drops the run for which the scan was made, whose order is the lowest.
func (s *scan) dropLaterHalf(orders map[types.UID]int64) {
	uids := slices.SortedFunc(maps.Keys(s.events), func(a, b types.UID) int { return cmp.Compare(orders[a], orders[b]) })
	s.lastOrder = max(orders[uids[len(uids)/2]], math.MinInt64+1) - 1
	for _, uid := range uids {
		if orders[uid] > s.lastOrder {
			s.eventCount -= len(s.events[uid])
			delete(s.events, uid)
		}
	}
}

func (s *scan) addEvents(d *draft.Draft) {
	if s.eventsRefused {
		d.AddGap("ttlgc has no right to list Events")
		return
	}
	var events []record.Event
	crowded := 0
	for _, uid := range d.UIDs() {
		if events = append(events, s.events[types.UID(uid)]...); s.crowded[types.UID(uid)] {
			crowded++
		}
	}
	if crowded > 0 {
		d.AddGap("%d of its objects had more than the %d Events that are kept of each", crowded, eventsPerObject)
	}
	d.AddEvents(events)
}
