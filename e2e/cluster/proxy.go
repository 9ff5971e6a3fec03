package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Interceptor sees a request first, and passes it to the API server by calling next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy stands between a client and the API server on loopback, to record, hold and break requests.
type Proxy struct {
	server *httptest.Server

	mu        sync.Mutex
	intercept Interceptor
	requests  []Request
	watches   *openWatches
}

// openWatches are those that began since the last cut.
type openWatches struct {
	lifetime context.Context
	cut      context.CancelFunc
	serving  sync.WaitGroup
}

func newOpenWatches() *openWatches {
	lifetime, cut := context.WithCancel(context.Background())
	return &openWatches{lifetime: lifetime, cut: cut}
}

// Request is one that the proxy has seen.
type Request struct {
	Method, Path string
	Query        url.Values
	Accept       string
}

var discoveryPath = regexp.MustCompile(`^/(apis|api/v1|apis/[^/]+/[^/]+)$`)

// IsDiscovery reports whether the request asks what the server serves.
func (r Request) IsDiscovery() bool { return discoveryPath.MatchString(r.Path) }

// IsStatusReport reports whether the request is for the daemon's status, which a leader writes while idle and in a dry run too.
func (r Request) IsStatusReport() bool { return strings.HasSuffix(r.Path, "/configmaps/ttlgc-status") }

// IsDelete reports whether a request is a DELETE.
func IsDelete(r *http.Request) bool { return r.Method == http.MethodDelete }

// IsWatch reports whether a request opens a watch.
func IsWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

// StartProxy returns a proxy that passes everything on, the client's own token included.
func (c *Cluster) StartProxy() (*Proxy, error) {
	upstream, err := url.Parse(c.Admin.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: c.Admin.TLSClientConfig})
	if err != nil {
		return nil, err
	}
	certificate, err := c.Certificate()
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0) // Tests break requests on purpose.
	next := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}
	p := &Proxy{watches: newOpenWatches()}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, next) }))
	p.server.EnableHTTP2, p.server.TLS, p.server.Config.ErrorLog = true, &tls.Config{Certificates: []tls.Certificate{certificate}}, quiet
	p.server.StartTLS()
	return p, nil
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	p.mu.Lock()
	intercept := p.intercept
	p.requests = append(p.requests, Request{r.Method, r.URL.Path, r.URL.Query(), r.Header.Get("Accept")})
	if IsWatch(r) {
		p.watches.serving.Add(1)
		defer p.watches.serving.Done()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(p.watches.lifetime, cancel)()
		r = r.WithContext(ctx)
	}
	p.mu.Unlock()
	if intercept == nil {
		next.ServeHTTP(w, r)
	} else {
		intercept(w, r, next)
	}
}

// Route returns a copy of a connection that goes through the proxy.
func (p *Proxy) Route(connection *rest.Config) *rest.Config {
	connection = rest.CopyConfig(connection)
	connection.Host = p.server.URL
	return connection
}

// Intercept replaces the interceptor; nil removes it.
func (p *Proxy) Intercept(intercept Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Refuse replaces the interceptor with one that answers the matching requests with an API error.
func (p *Proxy) Refuse(code int, matches func(*http.Request) bool) {
	p.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !matches(r) {
			next.ServeHTTP(w, r)
			return
		}
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "2")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = fmt.Fprint(w, StatusJSON(code))
	})
}

// StatusJSON is the body of an API error with that code.
func StatusJSON(code int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "refused by the test"}`, code)
}

// CutWatches breaks every open watch. Once it returns, none of them carries another event.
func (p *Proxy) CutWatches() {
	p.mu.Lock()
	open := p.watches
	p.watches = newOpenWatches()
	p.mu.Unlock()
	open.cut()
	open.serving.Wait()
}

// Requests lists all that came so far.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Matching is Requests with a filter.
func (p *Proxy) Matching(matches func(Request) bool) []Request {
	return slices.DeleteFunc(p.Requests(), func(r Request) bool { return !matches(r) })
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	_ = p.server.Listener.Close()
	p.server.CloseClientConnections()
	p.CutWatches()
	p.server.Close()
}

// SilenceWatches is an Interceptor that leaves watches open but drops their events, from the moment
// that silent is first true until they end. A watch that has lost an event never carries another.
func SilenceWatches(silent func() bool) Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if IsWatch(r) {
			w = &silencedWriter{ResponseWriter: w, silent: silent}
		}
		next.ServeHTTP(w, r)
	}
}

type silencedWriter struct {
	http.ResponseWriter
	silent  func() bool
	dropped bool
}

func (w *silencedWriter) Write(data []byte) (int, error) {
	w.dropped = w.dropped || w.silent()
	if w.dropped {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the reverse proxy flush.
func (w *silencedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
