package archiveapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/budget"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	requestTimeout = 30 * time.Second
	logTimeout     = 5 * time.Minute
	// wholeListTimeout ends a list without a limit just before the API server would.
	wholeListTimeout = 58 * time.Second
)

// Server answers the API's requests. While an APIService is unavailable no Namespace finishes its deletion,
// so discovery and the probes depend on nothing, and wait behind no other request.
type Server struct {
	records *archive.Archive
	client  *informers.Client
	reviews reviewer
	log     *zap.Logger
	proxy   frontProxy
	slots   *slots
	budget  *budget.Budget
}

// NewServer returns a server that refuses every request for records until Run has read whom to trust.
func NewServer(records *archive.Archive, connection *rest.Config, log *zap.Logger) (*Server, error) {
	client, err := informers.NewClient(connection)
	if err != nil {
		return nil, err
	}
	return &Server{
		records: records, client: client, reviews: accessReviews{client},
		log: log, proxy: frontProxy{log: log}, slots: newSlots(), budget: budget.New(),
	}, nil
}

// Run follows the API server's account of its front proxy, until ctx ends.
func (s *Server) Run(ctx context.Context) {
	informers.Follow(ctx, s.client, frontProxyQuery(), &s.proxy)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := Resource()
	version := metav1.GroupVersionForDiscovery{GroupVersion: api.GroupVersion().String(), Version: api.Version}
	// The path is taken as it came, so that an escaped slash or dot can name nothing.
	switch path := r.URL.EscapedPath(); path {
	case "/healthz", "/readyz":
		_, _ = w.Write([]byte("ok\n"))
	case "/apis/" + api.Group:
		writeJSON(w, http.StatusOK, metav1.APIGroup{
			TypeMeta: coreType("APIGroup"), Name: api.Group, Versions: []metav1.GroupVersionForDiscovery{version},
			PreferredVersion: version,
		})
	case "/apis/" + version.GroupVersion:
		// With no verb to delete or watch, neither the Namespace controller nor the garbage collector asks for records.
		writeJSON(w, http.StatusOK, metav1.APIResourceList{
			TypeMeta: coreType("APIResourceList"), GroupVersion: version.GroupVersion, APIResources: []metav1.APIResource{
				{Name: api.Resource, SingularName: "record", Kind: api.Kind, Namespaced: true, Verbs: []string{"get", "list"}},
				{Name: api.Resource + "/" + LogSubresource, Kind: api.Kind, Namespaced: true, Verbs: []string{"get"}},
				{Name: api.Resource + "/" + ForgetSubresource, Kind: RemovalKind, Namespaced: true, Verbs: []string{"create"}},
			},
		})
	case "/openapi/v2":
		writeJSON(w, http.StatusOK, openAPIv2())
	case "/openapi/v3":
		writeJSON(w, http.StatusOK, openAPIv3Index())
	case openAPIv3Path():
		writeJSON(w, http.StatusOK, openAPIv3())
	default:
		out := &reply{ResponseWriter: w}
		if err := s.serveRecords(out, r, path); err != nil {
			s.writeError(out, r, err)
		}
	}
}

// route is what a path asks for. An empty namespace is the whole cluster for a list, and otherwise a cluster-scoped object.
type route struct {
	namespace, id, subresource string
}

func parseRoute(path string) (to route, valid bool) {
	subpath, valid := strings.CutPrefix(path, "/apis/"+Resource().GroupVersion().String()+"/")
	parts := strings.Split(subpath, "/")
	if len(parts) > 2 && parts[0] == "namespaces" {
		to.namespace, parts = parts[1], parts[2:]
		valid = valid && len(validation.IsDNS1123Label(to.namespace)) == 0
	}
	if len(parts) > 1 {
		_, isID := archive.ResourceOf(parts[1])
		to.id, valid = parts[1], valid && isID
	}
	if len(parts) > 2 {
		to.subresource = strings.Join(parts[2:], "/")
		valid = valid && (to.subresource == LogSubresource || to.subresource == ForgetSubresource)
	}
	return to, valid && parts[0] == Resource().Resource
}

func (to route) method() string {
	if to.subresource == ForgetSubresource {
		return http.MethodPost
	}
	return http.MethodGet
}

func (s *Server) serveRecords(w *reply, r *http.Request, path string) error {
	to, valid := parseRoute(path)
	if !valid {
		return apierrors.NewNotFound(Resource().GroupResource(), to.id)
	}
	who, err := s.proxy.authenticate(r)
	if err != nil {
		s.log.Debug("refused a connection", zap.String("from", r.RemoteAddr), zap.Error(err))
		return apierrors.NewUnauthorized("records are served only through the API server")
	}
	if r.Method != to.method() {
		return apierrors.NewMethodNotSupported(Resource().GroupResource(), r.Method)
	}
	timeout := requestTimeout
	var query listQuery
	if to.id == "" {
		if query, err = parseQuery(r.URL.Query()); err != nil {
			return err
		}
		// Tools that prune send such a list for each resource, and stop at an error. It shows nothing, so it need wait for nothing.
		if query.selectsNothing {
			return writeEmptyList(w, r, query)
		}
	}
	if to.subresource == LogSubresource {
		timeout = logTimeout
	} else if query.isWhole {
		timeout = wholeListTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	// Without this, a reader who stops reading would keep the slot for good. The extra second leaves time to send an error.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout + time.Second))
	release, err := s.slots.take(ctx, who.User)
	if err != nil {
		return err
	}
	defer release()
	ctx, share := s.budget.Share(ctx)
	defer share.Release()
	defer w.breakIfSlow(share.IsInTheWay)()
	request := &request{Server: s, route: to, http: r, rights: newRights(ctx, s.reviews, who)}
	switch {
	case to.subresource == LogSubresource:
		return request.copyLog(ctx, w)
	case to.subresource == ForgetSubresource:
		return request.forget(ctx, w)
	case to.id != "" && r.URL.Query().Has(ManifestsParameter):
		return request.copyManifests(ctx, w)
	case to.id != "":
		return request.get(ctx, w)
	}
	return request.list(ctx, w, query)
}

// writeError breaks off a reply that has started, so that it cannot pass for a whole one.
func (s *Server) writeError(w *reply, r *http.Request, err error) {
	if w.hasStarted {
		if r.Context().Err() == nil {
			s.log.Warn("broke off a reply", zap.String("path", r.URL.Path), zap.Error(err))
		}
		panic(http.ErrAbortHandler)
	}
	status := s.statusOf(r, err)
	if status.Code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, int(status.Code), status)
}

// statusOf keeps the store's own errors from the caller, since they name its address.
func (s *Server) statusOf(r *http.Request, err error) metav1.Status {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	switch {
	case isStatus:
	case errors.Is(err, archive.ErrDamaged), errors.Is(err, budget.ErrTooLarge):
		failure = apierrors.NewInternalError(err)
		failure.ErrStatus.Message = err.Error()
	default:
		if r.Context().Err() == nil {
			s.log.Warn("cannot serve a request", zap.String("path", r.URL.Path), zap.Error(err))
		}
		failure = apierrors.NewServiceUnavailable("the archive cannot be read just now; the log of ttlgc-archive has the cause")
	}
	status := failure.Status()
	status.TypeMeta = coreType("Status")
	return status
}

func coreType(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the caller has gone.
}
