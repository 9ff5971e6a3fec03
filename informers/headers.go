package informers

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replyHeaders receives the headers of a reply, which rest.Request hides.
type replyHeaders struct{ http.Header }

type replyHeadersKey struct{}

func recordHeaders(ctx context.Context) (context.Context, *replyHeaders) {
	reply := &replyHeaders{}
	return context.WithValue(ctx, replyHeadersKey{}, reply), reply
}

func (r *replyHeaders) date() time.Time {
	date, _ := http.ParseTime(r.Get("Date"))
	return date
}

// addRetryAfter puts the header into the error. client-go drops it if the body is a Status without it.
func (r *replyHeaders) addRetryAfter(err error) error {
	seconds, _ := strconv.ParseInt(r.Get("Retry-After"), 10, 32)
	if failure, found := errors.AsType[*apierrors.StatusError](err); found && seconds > 0 {
		if failure.ErrStatus.Details == nil {
			failure.ErrStatus.Details = &metav1.StatusDetails{}
		}
		failure.ErrStatus.Details.RetryAfterSeconds = int32(seconds)
	}
	return err
}

type headerRecorder struct{ next http.RoundTripper }

func (h headerRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := h.next.RoundTrip(request)
	if reply, wanted := request.Context().Value(replyHeadersKey{}).(*replyHeaders); wanted && err == nil {
		reply.Header = response.Header
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (h headerRecorder) WrappedRoundTripper() http.RoundTripper { return h.next }
