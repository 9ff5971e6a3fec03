package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

// outbox notes each Event that a Sender tries to create, and gives the answer that the test has set.
type outbox struct {
	*Sender
	mu     sync.Mutex
	answer error
	names  []string
}

func (o *outbox) Create(_ context.Context, _ informers.Resource, _ string, obj any) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.names = append(o.names, obj.(corev1.Event).Name)
	return o.answer
}

func (o *outbox) answerWith(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answer = err
}

// attempts lets the Sender work, and wants so many attempts since the last call.
func (o *outbox) attempts(t *testing.T, want int) (names []string) {
	t.Helper()
	time.Sleep(10 * time.Second)
	o.mu.Lock()
	defer o.mu.Unlock()
	if names, o.names = o.names, nil; len(names) != want {
		t.Fatalf("tried to send %v, want %d attempts", names, want)
	}
	return names
}

func runningOutbox(t *testing.T) *outbox {
	o := &outbox{}
	o.Sender = NewSender(o, clock.RealClock{}, zap.NewNop())
	go o.Run(t.Context())
	return o
}

func jobIn(namespace string) corev1.ObjectReference {
	return corev1.ObjectReference{Namespace: namespace, Name: "job", UID: types.UID(namespace)}
}

func saying(message string) marks.Warning { return marks.Warning{Reason: "Test", Message: message} }

func TestAWarningIsSentOnceAndRenewedUnderANewName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, raised := runningOutbox(t), &Raised{}
		o.Raise(jobIn("a"), saying("one"), raised, false)
		first := o.attempts(t, 1)
		time.Sleep(renewAfter - time.Minute)
		o.Raise(jobIn("a"), saying("one"), raised, false)
		o.attempts(t, 0)
		if time.Sleep(time.Minute); !raised.Due(time.Now()) {
			t.Error("it is not due for renewal")
		}
		o.Raise(jobIn("a"), saying("one"), raised, false)
		if second := o.attempts(t, 1); second[0] != first[0]+".1" {
			t.Errorf("%s was renewed as %s", first, second)
		}
	})
}

func TestAfterARestartTheNameIsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after, raised := runningOutbox(t), runningOutbox(t), &Raised{}
		before.Raise(jobIn("a"), saying("one"), &Raised{}, false)
		after.answerWith(apierrors.NewAlreadyExists(schema.GroupResource{}, ""))
		after.Raise(jobIn("a"), saying("one"), raised, false)
		name := before.attempts(t, 1)
		if again := after.attempts(t, 1); !slices.Equal(name, again) {
			t.Errorf("sent %s, and then %s", name, again)
		}
		time.Sleep(retryAfter) // The earlier Event is of unknown age, so it is renewed soon.
		after.Raise(jobIn("a"), saying("one"), raised, false)
		if renewed := after.attempts(t, 1); renewed[0] != name[0]+".1" {
			t.Errorf("%s was renewed as %s", name, renewed)
		}
	})
}

func TestAnEventThatFailsComesAgainUnderItsName(t *testing.T) {
	for name, tc := range map[string]struct {
		answer   error
		attempts int
	}{
		"a refusal": {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), 1},
		"an outage": {errors.New("down"), 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o, raised := runningOutbox(t), &Raised{}
				o.answerWith(tc.answer)
				o.Raise(jobIn("a"), saying("one"), raised, false)
				failed := o.attempts(t, tc.attempts)
				o.answerWith(nil)
				time.Sleep(retryAfter)
				o.Raise(jobIn("a"), saying("one"), raised, false)
				if sent := o.attempts(t, 1); sent[0] != failed[0] {
					t.Errorf("%s came again as %s", failed, sent)
				}
			})
		})
	}
}

func TestWhatCountsAsANewWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, raised := runningOutbox(t), &Raised{}
		o.Raise(jobIn("a"), saying("one"), raised, true)
		o.attempts(t, 0)
		o.Raise(jobIn("a"), saying("one"), raised, false) // The end of the dry run must not hide it.
		o.Raise(jobIn("a"), saying("two"), raised, false)
		o.attempts(t, 2)
		o.RaiseOnce(jobIn("a"), "a change", saying("5 objects wait"), raised)
		o.RaiseOnce(jobIn("a"), "a change", saying("6 objects wait"), raised)
		o.attempts(t, 1)
	})
}

func TestAFloodLeavesRoomForOtherNamespaces(t *testing.T) {
	sender := NewSender(&outbox{}, clock.RealClock{}, zap.NewNop())
	for i := range mostPending + 100 {
		sender.Raise(jobIn("flood"), saying(fmt.Sprint(i)), &Raised{}, false)
	}
	sender.Raise(jobIn("quiet"), saying("one"), &Raised{}, false)
	if flood, quiet := sender.queue.LenOf("flood"), sender.queue.LenOf("quiet"); flood != mostPending || quiet != 1 {
		t.Errorf("%d Events of the flood wait, and %d others", flood, quiet)
	}
}
