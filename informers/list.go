package informers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// FinishedPods selects Pods that are Succeeded or Failed, or have no phase. A field selector has no "or".
const FinishedPods = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"

// IsUnfinishedPod is true for the Pods that FinishedPods leaves out.
func IsUnfinishedPod(pod metav1.Object) bool {
	var phase corev1.PodPhase
	switch typed := pod.(type) {
	case *corev1.Pod:
		phase = typed.Status.Phase
	case *unstructured.Unstructured:
		text, _, _ := unstructured.NestedString(typed.Object, "status", "phase")
		phase = corev1.PodPhase(text)
	}
	return phase == corev1.PodPending || phase == corev1.PodRunning || phase == corev1.PodUnknown
}

// Query is a set of objects to list or follow.
type Query struct {
	Resource      Resource
	Namespace     string // It is empty for all.
	FieldSelector string
	LabelSelector string
	Fields        *Fields // It is nil for whole objects.
	// KeepRaw has each Pod, and the last state of any other object, come with its Raw: see Unwrap.
	KeepRaw bool
	// RawOfAll has every object come with its Raw, whose length is its size on the wire.
	RawOfAll bool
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
func newStream(query Query, body io.Reader) (stream, error) {
	reader := bufio.NewReaderSize(body, 16<<10)
	first, err := reader.Peek(1)
	switch {
	case err != nil:
		return nil, err
	case first[0] == '{':
		return newJSONStream(query, reader), nil
	}
	return &protobufStream{query: query, reader: reader}, nil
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

// Probe asks for one object of a list, to learn whether the list can be read.
func (c *Client) Probe(ctx context.Context, query Query) error {
	_, err := c.listPage(ctx, query, metav1.ListOptions{Limit: 1}, func(metav1.Object) {})
	return err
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
	items, err := newStream(query, body)
	if err == nil {
		page, err = items.readList(each)
	}
	if err == nil && page.ResourceVersion == "" {
		err = errors.New("the reply has no resourceVersion")
	}
	if err != nil {
		return page, fmt.Errorf("reading a list of %s: %w", query.Resource.GroupResource(), err)
	}
	_, _ = io.Copy(io.Discard, body) // Only a drained connection can be used again.
	return page, nil
}
