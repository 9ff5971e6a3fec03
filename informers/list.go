package informers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	pageSize      = 500
	pageTimeout   = time.Minute
	watchLifetime = 5 * time.Minute
	// watchOpenTimeout ends a watch request that the server never answers.
	watchOpenTimeout = 20 * time.Second
)

// FinishedPods selects Pods that are Succeeded or Failed, or have no phase. A field selector has no "or".
const FinishedPods = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"

// Query is a set of objects to list or follow.
type Query struct {
	Resource      Resource
	Namespace     string // empty for all
	FieldSelector string
	LabelSelector string
}

func (c *Client) open(ctx context.Context, query Query, options metav1.ListOptions) (io.ReadCloser, error) {
	options.FieldSelector, options.LabelSelector = query.FieldSelector, query.LabelSelector
	return c.Request(http.MethodGet, query.Resource, query.Namespace).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Stream(ctx)
}

type stream interface {
	nextEvent() (watch.EventType, runtime.Object, error)
	readList(each func(metav1.Object)) (metav1.ListMeta, error)
}

// newStream waits for the first byte, which tells JSON from protobuf.
func newStream(resource Resource, body io.Reader) (stream, error) {
	reader := bufio.NewReaderSize(body, 16<<10)
	first, err := reader.Peek(1)
	switch {
	case err != nil:
		return nil, err
	case first[0] == '{':
		return newJSONStream(resource, reader), nil
	}
	return &protobufStream{resource: resource, reader: reader}, nil
}

// List passes every object of one consistent snapshot to each, and returns the snapshot's
// resourceVersion. Unlike client-go's pager it never falls back on an unpaged request.
func (c *Client) List(ctx context.Context, query Query, each func(metav1.Object)) (string, error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.listPage(ctx, query, options, each)
		if err != nil || page.Continue == "" {
			return page.ResourceVersion, err
		}
		options.Continue = page.Continue
	}
}

func (c *Client) listPage(ctx context.Context, query Query, options metav1.ListOptions, each func(metav1.Object)) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, err := c.open(ctx, query, options)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	var page metav1.ListMeta
	items, err := newStream(query.Resource, body)
	if err == nil {
		page, err = items.readList(each)
	}
	if err == nil && page.ResourceVersion == "" {
		err = errors.New("the reply has no resourceVersion")
	}
	if err != nil {
		return page, fmt.Errorf("reading a list of %s: %w", query.Resource.GroupResource(), err)
	}
	_, _ = io.Copy(io.Discard, body) // so that the connection can be used again
	return page, nil
}

// Watch opens one watch, for callers that need every event and so resume it themselves.
func (c *Client) Watch(ctx context.Context, query Query, options metav1.ListOptions) (watch.Interface, error) {
	options.TimeoutSeconds = new(int64(watchLifetime / time.Second))
	return c.watch(ctx, query, options, func() {})
}

// watch opens a watch, and calls ended once when it is over.
func (c *Client) watch(ctx context.Context, query Query, options metav1.ListOptions, ended func()) (watch.Interface, error) {
	options.Watch = true
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+watchOpenTimeout)
	unanswered := time.AfterFunc(watchOpenTimeout, cancel)
	body, err := c.open(ctx, query, options)
	unanswered.Stop()
	if err != nil {
		cancel()
		return nil, err
	}
	decoder := &eventDecoder{resource: query.Resource, body: body, cancel: cancel, ended: ended}
	return watch.NewStreamWatcher(decoder, decodeErrorReporter{}), nil
}

type eventDecoder struct {
	resource Resource
	body     io.ReadCloser
	events   stream
	cancel   context.CancelFunc
	ended    func()
}

func (d *eventDecoder) Decode() (_ watch.EventType, _ runtime.Object, err error) {
	if d.events == nil {
		if d.events, err = newStream(d.resource, d.body); err != nil {
			return "", nil, err
		}
	}
	return d.events.nextEvent()
}

func (d *eventDecoder) Close() {
	d.cancel()
	_ = d.body.Close()
	d.ended()
}

type decodeErrorReporter struct{}

func (decodeErrorReporter) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}
}
