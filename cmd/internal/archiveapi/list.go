package archiveapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// heldBack is how many bytes of a list without a limit wait before the first is sent. Until then it can still get a warning or an error.
const heldBack = 1 << 20

func writeEmptyList(w *reply, r *http.Request, query listQuery) error {
	form := formOf(r, true)
	if query.toolsLabel != "" && form.kind == tableKind { // A tool would print the warning at each deployment.
		w.warn(fmt.Sprintf("records leave the label %s out of their metadata, so that no tool prunes them; "+
			"`kubectl ttl history -l` selects by it", query.toolsLabel))
	}
	return form.startList(w, w, "").end()
}

func (r *request) list(ctx context.Context, w *reply, query listQuery) (err error) {
	if err := r.requireRecords("list"); err != nil {
		return err
	}
	for _, resource := range []string{query.Resource, query.Descendant.Resource} {
		if resource != "" && r.namespace != "" {
			if err := r.requireKind(resource); err != nil {
				return err
			}
		}
	}
	if query.Scopes, err = r.scopes(ctx); apierrors.IsNotFound(err) {
		w.warn(NoNamespace + r.namespace + "; the records of one that is gone can be read only from the store, with --archive")
		return writeEmptyList(w, r.http, query)
	} else if err != nil {
		return err
	}
	query.Scopes = slices.DeleteFunc(query.Scopes, func(scope record.Scope) bool { return !query.admits(NamespaceField, scope.Namespace) })
	query.Visible, query.Patience = r.mayList, PagePatience
	if query.After == "" {
		if err := r.warnOfHiddenKinds(ctx, w, query.Query); err != nil {
			return err
		}
	}
	switch err = r.writePages(ctx, w, query); {
	case err == nil || ctx.Err() == nil:
	case query.isWhole:
		return apierrors.NewTimeoutError("the whole list takes too long; ask for it in pages, with limit and continue", 0)
	case len(query.Scopes) > 1: // A page ends only once the search has got some way in each namespace.
		return apierrors.NewTimeoutError("searching all namespaces takes too long; search one, or a shorter time", 0)
	}
	return err
}

// writePages writes one, or for a list without a limit all, as one list.
func (r *request) writePages(ctx context.Context, w *reply, query listQuery) error {
	var list *listWriter
	out := bufio.NewWriter(w)
	if query.isWhole {
		out = bufio.NewWriterSize(w, heldBack)
	}
	for {
		page, err := r.records.Find(ctx, query.Query)
		if list == nil {
			page.Warnings = append(page.Warnings, r.warnOfHiddenPods(page.Runs)...)
		}
		if err = cmp.Or(err, r.rights.err()); err != nil {
			return err
		}
		if w.hasStarted && len(page.Warnings) > 0 {
			return fmt.Errorf("it is too late to warn that %s", page.Warnings[0])
		}
		w.warn(page.Warnings...)
		if list == nil {
			next := base64.RawURLEncoding.EncodeToString([]byte(page.Next))
			if query.isWhole {
				next = ""
			}
			list = formOf(r.http, true).startList(w, out, next)
		}
		for _, run := range page.Runs {
			if query.admits(IDField, run.ID) {
				list.add(recordOf(run))
			}
		}
		if query.After = page.Next; page.Next == "" || !query.isWhole || list.err != nil {
			return cmp.Or(list.end(), out.Flush())
		}
	}
}

// mayList asks about the whole cluster first if the list is of that, which spares a question for each namespace.
func (r *request) mayList(namespace, resource string) bool {
	return r.rights.mayRead(r.namespace, resource) || r.rights.mayRead(namespace, resource)
}

// scopes adds, for the whole cluster, each present Namespace that has records.
func (r *request) scopes(ctx context.Context) ([]record.Scope, error) {
	scope, err := r.scope(ctx)
	scopes := []record.Scope{scope}
	if err != nil || r.namespace != "" {
		return scopes, err
	}
	withRecords, err := r.records.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(withRecords)
	_, err = r.client.List(ctx, informers.Query{Resource: informers.Namespaces()}, func(obj metav1.Object) {
		if _, found := slices.BinarySearch(withRecords, obj.GetName()); found {
			scopes = append(scopes, record.Scope{Namespace: obj.GetName(), UID: string(obj.GetUID())})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the Namespaces: %s", err.Error())
	}
	return scopes, nil
}

// warnOfHiddenKinds goes by the kinds that have records, and not by what matches, so that it tells nothing of a run's name or labels.
func (r *request) warnOfHiddenKinds(ctx context.Context, w *reply, query archive.Query) error {
	if r.namespace == "" && r.rights.allowed(attributes("list", "", "*.*")) {
		return nil
	}
	var mu sync.Mutex
	hidden := map[string]bool{}
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(requestsAtOnce)
	for _, scope := range query.Scopes {
		asking.Go(func() (err error) {
			resources := []string{query.Resource}
			if query.Resource == "" {
				resources, err = r.records.Resources(ctx, scope)
			}
			if ofID, isID := archive.ResourceOf(query.ID); isID {
				resources = slices.DeleteFunc(resources, func(resource string) bool { return resource != ofID })
			}
			if query.Descendant.Resource != "" && len(resources) > 0 {
				resources = append(resources, query.Descendant.Resource)
			}
			resources = slices.DeleteFunc(resources, func(resource string) bool { return r.mayList(scope.Namespace, resource) })
			mu.Lock()
			defer mu.Unlock()
			for _, resource := range resources {
				hidden[resource] = true
			}
			return err
		})
	}
	if err := cmp.Or(asking.Wait(), r.rights.err()); err != nil {
		return err
	}
	if len(hidden) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(hidden)), ", ")
		w.warn("some records are left out, since " + r.rights.lacks("get or list "+names, r.namespace))
	}
	return nil
}

// warnOfHiddenPods is for tables, which have no room for the gap that each such run has.
func (r *request) warnOfHiddenPods(runs []record.Run) []string {
	pods := informers.Pods().Resource
	if !slices.ContainsFunc(runs, func(run record.Run) bool { return len(run.Gaps) > 0 && !r.mayList(run.Namespace, pods) }) {
		return nil
	}
	return []string{"exit codes and logs are left out, since " + r.rights.lacks("get or list "+pods, r.namespace)}
}
