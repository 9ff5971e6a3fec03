package informers

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// HTTP/2 lets a server send so many bytes of a log ahead of its reader. At Go's default of 4 MiB, the logs of a thousand Pods that are
// deleted at once could fill any memory limit.
const (
	readWindow   = 256 << 10
	followWindow = 32 << 10
)

// newLogClient has connections of its own, so that a flood of logs also holds up no watch.
func newLogClient(config *rest.Config, window int) (*rest.RESTClient, error) {
	return rest.UnversionedRESTClientFor(WithWindow(config, window))
}

// WithWindow returns a config for connections of their own, on which the server may send each reply so many bytes ahead of its reader.
func WithWindow(config *rest.Config, window int) *rest.Config {
	config = rest.CopyConfig(config)
	if config.Dial == nil && config.Transport == nil { // With a dialer, client-go shares no transport between clients.
		config.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	config.WrapTransport = transport.Wrappers(config.WrapTransport, func(outer http.RoundTripper) http.RoundTripper {
		inner := outer
		for wrapper, wraps := inner.(utilnet.RoundTripperWrapper); wraps; wrapper, wraps = inner.(utilnet.RoundTripperWrapper) {
			inner = wrapper.WrappedRoundTripper()
		}
		if base, isBase := inner.(*http.Transport); isBase {
			base.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: window}
		}
		return outer
	})
	return config
}

var logParameters = func() runtime.ParameterCodec {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Version: "v1"}, &corev1.PodLogOptions{})
	return runtime.NewParameterCodec(scheme)
}()

// OpenLog opens a container's log. It makes one attempt, and has no deadline but that of ctx.
func (c *Client) OpenLog(ctx context.Context, namespace, pod string, options corev1.PodLogOptions) (io.ReadCloser, error) {
	client := c.reading
	if options.Follow {
		client = c.following
	}
	return client.Get().AbsPath(versionPath(corev1.SchemeGroupVersion)).Namespace(namespace).Resource(Pods().Resource).Name(pod).
		SubResource("log").SpecificallyVersionedParams(&options, logParameters, corev1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON+", */*").MaxRetries(0).Stream(ctx)
}
