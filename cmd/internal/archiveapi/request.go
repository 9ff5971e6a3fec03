package archiveapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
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
	what := fmt.Sprintf("%s %s of the API group %s", verb, path.Join(asked.Resource, r.subresource), asked.Group)
	return r.rights.require(r.rights.allowed(asked), r.id, r.namespace, what)
}

func (r *request) requireKind(resource string) error {
	return r.rights.require(r.rights.mayRead(r.namespace, resource), r.id, r.namespace, "get or list "+resource)
}

// requireRecord leaves a resource whose name was cut, and so has a ~, to be asked about once the record has given it whole.
func (r *request) requireRecord(resource string) error {
	if err := r.requireRecords("get"); err != nil || strings.Contains(resource, "~") {
		return err
	}
	return r.requireKind(resource)
}

// scope returns the scope of the Namespace which has the name now, so that its tenant reads nothing of an earlier one's.
func (r *request) scope(ctx context.Context) (record.Scope, error) {
	if r.namespace == "" {
		return record.Scope{}, nil
	}
	obj, _, err := r.client.Get(ctx, informers.Namespaces(), "", r.namespace)
	if apierrors.IsNotFound(err) {
		return record.Scope{}, apierrors.NewNotFound(informers.Namespaces().GroupResource(), r.namespace)
	}
	if err != nil {
		// The error is not wrapped, since its status must not reach the caller.
		return record.Scope{}, fmt.Errorf("reading the Namespace: %s", err.Error())
	}
	return record.Scope{Namespace: r.namespace, UID: string(obj.GetUID())}, nil
}

// scopeOfRecord makes the checks that come before the store is touched, so that a refusal does not show whether the record exists.
func (r *request) scopeOfRecord(ctx context.Context) (record.Scope, error) {
	resource, _ := archive.ResourceOf(r.id)
	if err := r.requireRecord(resource); err != nil {
		return record.Scope{}, err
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
	return formOf(r.http, false).writeOne(w, recordOf(*run))
}
