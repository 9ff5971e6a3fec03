package informers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	watchLifetime = 5 * time.Minute
	// watchOpenTimeout ends a watch request that the server never answers.
	watchOpenTimeout = 20 * time.Second
	// watchEndTimeout is how long past its lifetime a watch may stay open.
	watchEndTimeout = 10 * time.Second
)

// Watch opens one watch, for callers that need every event and so resume it themselves.
func (c *Client) Watch(ctx context.Context, query Query, options metav1.ListOptions) (watch.Interface, error) {
	options.TimeoutSeconds = new(int64(watchLifetime / time.Second))
	events, err := c.openWatch(ctx, query, options)
	if err != nil {
		return nil, err
	}
	return watch.NewStreamWatcher(events, decodeErrorReporter{}), nil
}

// eventStream is an open watch.
type eventStream struct {
	query  Query
	body   io.ReadCloser
	events stream // It is nil until the first byte has come.
	endsAt time.Time
	cancel func()
}

// openWatch needs options.TimeoutSeconds.
func (c *Client) openWatch(ctx context.Context, query Query, options metav1.ListOptions) (*eventStream, error) {
	options.Watch = true
	ctx, cancel := context.WithCancel(ctx)
	timeout := time.AfterFunc(watchOpenTimeout, cancel)
	stop := func() {
		timeout.Stop()
		cancel()
	}
	body, err := c.open(ctx, query, options)
	if err != nil {
		stop()
		return nil, err
	}
	lifetime := time.Duration(*options.TimeoutSeconds) * time.Second
	endsAt := time.Now().Add(lifetime)
	timeout.Reset(lifetime + watchEndTimeout)
	return &eventStream{query: query, body: body, endsAt: endsAt, cancel: stop}, nil
}

// expired reports whether the watch has had its lifetime, which the server began to count a little earlier.
func (s *eventStream) expired() bool { return time.Until(s.endsAt) < time.Second }

// overdue reports whether the watch was given up because the server did not end it.
func (s *eventStream) overdue() bool { return time.Since(s.endsAt) >= watchEndTimeout }

// Decode returns the next event as it came.
func (s *eventStream) Decode() (_ watch.EventType, _ runtime.Object, err error) {
	if s.events == nil {
		if s.events, err = newStream(s.query, s.body); err != nil {
			return "", nil, err
		}
	}
	return s.events.nextEvent()
}

// next is Decode with an error event turned into an error, and with anything that is no event refused.
func (s *eventStream) next() (watch.EventType, metav1.Object, error) {
	change, decoded, err := s.Decode()
	if err != nil {
		return "", nil, err
	}
	if wrapped, has := decoded.(*withRaw); has && change == watch.Error {
		decoded = wrapped.object
	}
	if change == watch.Error {
		return "", nil, apierrors.FromObject(decoded)
	}
	obj, isObject := decoded.(metav1.Object)
	if !isObject || obj.GetResourceVersion() == "" {
		return "", nil, fmt.Errorf("the reply is no watch event of %s", s.query.Resource.GroupResource())
	}
	return change, obj, nil
}

// Close ends the watch.
func (s *eventStream) Close() {
	s.cancel()
	_ = s.body.Close()
}

// isServerError is true for the API server's own answer, as opposed to a broken connection or reply.
func isServerError(err error) bool {
	_, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus
}

type decodeErrorReporter struct{}

func (decodeErrorReporter) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}
}
