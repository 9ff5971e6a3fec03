package cluster

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// replyTimeout is --request-timeout. It bounds the wait for a reply to begin, since client-go's bound on the whole would cut watches.
type replyTimeout struct {
	next  http.RoundTripper
	limit time.Duration
}

func (t replyTimeout) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	timer := time.AfterFunc(t.limit, cancel)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if !timer.Stop() && err != nil {
		err = fmt.Errorf("no reply within the --request-timeout of %s", t.limit)
	}
	return response, err
}

func (t replyTimeout) WrappedRoundTripper() http.RoundTripper { return t.next }
