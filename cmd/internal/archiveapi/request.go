package archiveapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/informers"
)

// request is an authenticated request for records. The archive shows nobody what they could not have seen live.
type request struct {
	*Server
	route
	http   *http.Request
	rights *rights
}

// requireRecords repeats the API server's own check, so that nothing rests on the way by which a request came.
func (r *request) requireRecords(verb string) error {
	asked := attributes(verb, r.namespace, Resource().GroupResource().String())
	asked.Version, asked.Name, asked.Subresource = Resource().Version, r.id, r.subresource
	return r.rights.require(r.rights.allowed(asked), r.id, r.namespace, verb+" records")
}

func (r *request) requireKind(resource string) error {
	return r.rights.require(r.rights.mayRead(r.namespace, resource), r.id, r.namespace, "get or list "+resource)
}

// scope returns the scope of the Namespace which has the name now, so that its tenant reads nothing of an earlier one's.
func (r *request) scope(ctx context.Context) (archive.Scope, error) {
	if r.namespace == "" {
		return archive.Scope{}, nil
	}
	obj, _, err := r.client.Get(ctx, informers.Namespaces(), "", r.namespace)
	if apierrors.IsNotFound(err) {
		return archive.Scope{}, apierrors.NewNotFound(informers.Namespaces().GroupResource(), r.namespace)
	}
	if err != nil {
		// The error is not wrapped, since its status must not reach the caller.
		return archive.Scope{}, fmt.Errorf("reading the Namespace: %s", err.Error())
	}
	return archive.Scope{Namespace: r.namespace, UID: string(obj.GetUID())}, nil
}

// scopes adds, for the whole cluster, each present Namespace that has records.
func (r *request) scopes(ctx context.Context) ([]archive.Scope, error) {
	scope, err := r.scope(ctx)
	scopes := []archive.Scope{scope}
	if err != nil || r.namespace != "" {
		return scopes, err
	}
	withRecords, err := r.records.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	_, err = r.client.List(ctx, informers.Query{Resource: informers.Namespaces()}, func(obj metav1.Object) {
		if slices.Contains(withRecords, obj.GetName()) {
			scopes = append(scopes, archive.Scope{Namespace: obj.GetName(), UID: string(obj.GetUID())})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the Namespaces: %s", err.Error())
	}
	return scopes, nil
}

// scopeOfRecord makes the checks that come before the store is touched, so that a refusal does not show whether the record exists.
func (r *request) scopeOfRecord(ctx context.Context) (archive.Scope, error) {
	if err := r.requireRecords("get"); err != nil {
		return archive.Scope{}, err
	}
	if resource, _ := archive.ResourceOf(r.id); !strings.Contains(resource, "~") { // A ~ marks a name that was cut.
		if err := r.requireKind(resource); err != nil {
			return archive.Scope{}, err
		}
	}
	return r.scope(ctx)
}

func (r *request) asStatus(err error) error {
	if errors.Is(err, archive.ErrNotFound) {
		return apierrors.NewNotFound(Resource().GroupResource(), r.id)
	}
	return err
}

func (r *request) get(ctx context.Context, w http.ResponseWriter) error {
	scope, err := r.scopeOfRecord(ctx)
	if err != nil {
		return err
	}
	run, err := r.records.Get(ctx, scope, r.id)
	if err != nil {
		return r.asStatus(err)
	}
	run.Restrict(func(resource string) bool { return r.rights.mayRead(r.namespace, resource) })
	if len(run.Events) > 0 && !r.rights.mayRead(r.namespace, informers.Events().Resource) {
		run.Events, run.Gaps = nil, append(run.Gaps, "you may not read events here, so those are left out")
	}
	if err := r.requireKind(run.Resource); err != nil { // This also fails if any question above went unanswered.
		return err
	}
	if !writeAsTable(w, r.http, List{Items: []Record{recordOf(*run)}}) {
		writeJSON(w, http.StatusOK, recordOf(*run))
	}
	return nil
}

func (r *request) list(ctx context.Context, w http.ResponseWriter) error {
	query, err := parseQuery(r.http)
	if err = cmp.Or(err, r.requireRecords("list")); err != nil {
		return err
	}
	if query.Resource != "" && r.namespace != "" {
		if err := r.requireKind(query.Resource); err != nil {
			return err
		}
	}
	if query.Scopes, err = r.scopes(ctx); err != nil {
		return err
	}
	query.Visible = func(namespace, resource string) bool {
		// A right on the whole cluster spares a question for each namespace.
		return r.rights.mayRead(r.namespace, resource) || r.rights.mayRead(namespace, resource)
	}
	query.Patience = PagePatience
	found, err := r.records.Find(ctx, query)
	if err = cmp.Or(err, r.rights.err()); err != nil {
		return err
	}
	page := List{TypeMeta: typeOf(Resource().Kind + "List"), Items: []Record{}}
	page.Continue = base64.RawURLEncoding.EncodeToString([]byte(found.Next))
	for _, run := range found.Runs {
		page.Items = append(page.Items, recordOf(run))
	}
	if !writeAsTable(w, r.http, page) {
		writeJSON(w, http.StatusOK, page)
	}
	return nil
}
