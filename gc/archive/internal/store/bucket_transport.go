package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// storeTransport does what minio-go leaves undone. It gives each request a deadline, and so each page of a list.
// It fails a reply that claims success and is not a store's, which minio-go would take for an empty list or a finished write.
type storeTransport struct {
	next     http.RoundTripper
	patience time.Duration
	// versioned is set once a reply has shown that the bucket keeps versions. Asking for that would need another right.
	versioned atomic.Bool
}

func (t *storeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	deadline := time.AfterFunc(t.patience+timeFor(request.ContentLength, slowestUpload), func() { cancel(ErrSlow) })
	reply, err := t.next.RoundTrip(request.WithContext(ctx))
	deadline.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, orSlow(ctx, err)
	}
	reply.Body = &timedBody{ReadCloser: reply.Body, ctx: ctx, cancel: cancel, deadline: deadline, patience: t.patience, left: t.patience}
	if reply.StatusCode/100 != 2 {
		return reply, nil
	}
	if err := checkReply(request, reply); err != nil {
		_ = reply.Body.Close()
		return nil, err
	}
	if version := reply.Header.Get("X-Amz-Version-Id"); version != "" && version != "null" ||
		reply.Header.Get("X-Amz-Delete-Marker") == "true" {
		t.versioned.Store(true)
	}
	return reply, nil
}

// listRoot finds the first element of a list of a bucket's files or versions. Stores differ in the rest of its name.
var listRoot = regexp.MustCompile(`<(\w+:)?List(Bucket|Object|Version)`)

// checkReply cannot go by the content type of a write or a delete, since some stores call their empty replies text/html.
func checkReply(request *http.Request, reply *http.Response) (err error) {
	var start []byte
	var genuine bool
	contentType := reply.Header.Get("Content-Type")
	switch query := request.URL.Query(); {
	case request.Method == http.MethodPut || request.Method == http.MethodDelete:
		start, err = peek(reply)
		genuine = len(bytes.TrimSpace(start)) == 0 && (request.Method == http.MethodDelete || reply.Header.Get("ETag") != "")
	case query.Has("prefix"):
		start, err = peek(reply)
		genuine = listRoot.Match(start)
	default:
		genuine = !strings.HasPrefix(strings.ToLower(contentType), "text/html") && reply.Header.Get("Last-Modified") != ""
	}
	if err == nil && !genuine {
		return errNotAStore.with(fmt.Errorf("status %d, of the type %.40q", reply.StatusCode, contentType))
	}
	return err
}

// peek returns the start of a body, and leaves that to be read again.
func peek(reply *http.Response) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(reply.Body, 512))
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), reply.Body), reply.Body}
	return start, err
}

// timedBody fails if its server stalls or trickles. Only the time spent in Read counts, so a log may be piped to a pager.
type timedBody struct {
	io.ReadCloser
	ctx            context.Context //nolint:containedctx // It is that of the request, which lasts as long as the body.
	cancel         context.CancelCauseFunc
	deadline       *time.Timer
	patience, left time.Duration
}

func (b *timedBody) Read(data []byte) (int, error) {
	started := time.Now()
	b.deadline.Reset(b.left)
	read, err := b.ReadCloser.Read(data)
	b.deadline.Stop()
	b.left = min(b.patience, b.left-time.Since(started)+timeFor(int64(read), slowestDownload))
	if err != nil && !errors.Is(err, io.EOF) {
		err = orSlow(b.ctx, err)
	}
	return read, err
}

func (b *timedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
