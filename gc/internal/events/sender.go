// Package events logs warnings, and sends them as Kubernetes Events.
package events

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// Beyond mostPending waiting Events, a namespace can queue only its first few. The rest come later.
	mostPending         = 5000
	pendingPerNamespace = 20
	eventsPerSecond     = 10
	eventBurst          = 50
	sendTimeout         = 15 * time.Second

	// renewAfter is within the hour for which the API server keeps an Event by default.
	renewAfter = 50 * time.Minute
	// retryAfter is for an Event that was not sent, or that an earlier process sent at an unknown time.
	retryAfter = 5 * time.Minute
)

// Creator is what a Sender needs of informers.Client.
type Creator interface {
	Create(ctx context.Context, resource informers.Resource, namespace string, obj any) error
}

// Sender writes Warning Events, by namespace in turn, without ever making its caller wait.
// client-go's recorder would send each again after a restart or a change of leader; here an Event
// is named after its object and cause, so the API server refuses the repeat.
type Sender struct {
	client Creator
	clock  clock.PassiveClock
	log    *zap.Logger
	queue  *workqueue.Queue[*pendingEvent]
}

type pendingEvent struct {
	about   corev1.ObjectReference
	warning marks.Warning
	raised  *raisedWarning
}

// NewSender returns a Sender that sends nothing until Run.
func NewSender(client Creator, clock clock.PassiveClock, log *zap.Logger) *Sender {
	queue := workqueue.New(workqueue.Options[*pendingEvent]{Namespace: func(event *pendingEvent) string { return event.about.Namespace }})
	return &Sender{client: client, clock: clock, log: log, queue: queue}
}

// Raise logs a warning that is not yet among those in raised. It sends it then, and again whenever that is due.
func (s *Sender) Raise(about corev1.ObjectReference, warning marks.Warning, raised *Raised, dryRun bool) {
	s.raise(about, warning.Message, warning, raised, dryRun)
}

// RaiseOnce is Raise for a warning whose message can change while its occasion stays the same.
func (s *Sender) RaiseOnce(about corev1.ObjectReference, occasion string, warning marks.Warning, raised *Raised) {
	s.raise(about, occasion, warning, raised, false)
}

func (s *Sender) raise(about corev1.ObjectReference, occasion string, warning marks.Warning, raised *Raised, dryRun bool) {
	sum := sha256.Sum256(fmt.Append(nil, about.UID, "\n", warning.Reason, "\n", occasion, "\n", dryRun))
	known, isNew := raised.find([12]byte(sum[:]))
	if isNew {
		s.log.Warn("warning", zap.String("kind", about.Kind), zap.String("namespace", about.Namespace),
			zap.String("name", about.Name), zap.String("reason", warning.Reason), zap.String("message", warning.Message))
	}
	switch now := s.clock.Now(); {
	case !known.due(now):
	case dryRun:
		known.dueAt(now.Add(renewAfter))
	case s.queue.Len() >= mostPending && s.queue.LenOf(about.Namespace) >= pendingPerNamespace:
		known.dueAt(now.Add(retryAfter))
	default:
		known.dueAt(now.Add(renewAfter))
		s.queue.Add(&pendingEvent{about, warning, known})
	}
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, s.queue.ShutDown)()
	limiter := rate.NewLimiter(eventsPerSecond, eventBurst)
	transient := func(err error) bool {
		return ctx.Err() == nil && !apierr.IsRefusal(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err)
	}
	var failure apierr.Lasting
	for event, shutDown := s.queue.Get(); !shutDown; event, shutDown = s.queue.Get() {
		err := retry.OnError(retry.DefaultBackoff, transient, func() error {
			if err := limiter.Wait(ctx); err != nil {
				return err
			}
			return s.send(ctx, event)
		})
		if err != nil {
			event.raised.dueAt(s.clock.Now().Add(retryAfter))
		}
		if err == nil || apierrors.IsAlreadyExists(err) {
			event.raised.sent.Add(1)
			err = nil
		}
		if ctx.Err() == nil {
			failure.Log(s.log, "cannot send an Event", err)
		}
		s.queue.Done(event)
	}
}

// name differs for each renewal, since ttlgc may create Events but not update them.
func (e *pendingEvent) name() string {
	if sent := e.raised.sent.Load(); sent > 0 {
		return fmt.Sprintf("ttlgc.%x.%d", e.raised.id, sent)
	}
	return fmt.Sprintf("ttlgc.%x", e.raised.id)
}

func (s *Sender) send(ctx context.Context, event *pendingEvent) error {
	now := metav1.NewTime(s.clock.Now())
	body := corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Name: event.name()},
		InvolvedObject: event.about,
		Type:           corev1.EventTypeWarning,
		Reason:         event.warning.Reason,
		Message:        event.warning.Message,
		Source:         corev1.EventSource{Component: marks.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return s.client.Create(ctx, informers.Events(), cmp.Or(event.about.Namespace, metav1.NamespaceDefault), body)
}
