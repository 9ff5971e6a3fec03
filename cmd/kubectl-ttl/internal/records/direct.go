package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// directRecords reads the store itself, and needs the cluster only to tell a Namespace from earlier ones of its name.
type directRecords struct {
	reader *Reader
	store  *archive.Archive
	// known has the scopes of the last search, since finding them takes a request for each namespace, and each page needs them.
	known struct {
		namespace, resource string
		scopes              []record.Scope
	}
}

func (d *directRecords) find(ctx context.Context, namespace string, query archive.Query) (page archive.Page, err error) {
	if query.After == "" || d.known.namespace != namespace || d.known.resource != query.Resource {
		d.known.namespace, d.known.resource = namespace, query.Resource
		d.known.scopes, err = d.scopes(ctx, namespace, query.Filter)
	}
	if err == nil {
		query.Scopes, query.Patience = d.known.scopes, archiveapi.PagePatience
		page, err = d.store.Find(ctx, query)
	}
	return page, d.failed(err)
}

func (d *directRecords) failed(err error) error {
	if err == nil || errors.Is(err, archive.ErrDamaged) {
		return err
	}
	return fmt.Errorf("reading %s: %w", d.store, err)
}

func (d *directRecords) scopes(ctx context.Context, namespace string, filter archive.Filter) (scopes []record.Scope, err error) {
	names := []string{namespace}
	if namespace == "" {
		if names, err = d.store.Namespaces(ctx); err != nil {
			return nil, err
		}
	} else if filter.Resource != "" && d.reader.ClusterGone != nil { // Only the cluster knows whether the kind has namespaces.
		names = append(names, "")
	}
	present := d.presentUIDs(ctx, namespace)
	for _, name := range names {
		all, err := d.store.Scopes(ctx, name)
		if err != nil {
			return nil, err
		}
		uid := cmp.Or(d.reader.NamespaceUID, present[name], "all")
		chosen := slices.DeleteFunc(slices.Clone(all), func(scope record.Scope) bool { return uid != "all" && scope.UID != uid })
		if len(chosen) < len(all) && d.reader.NamespaceUID == "" {
			d.reader.streams.Warnf("an earlier Namespace named %s has records too; --namespace-uid=all shows them", name)
		}
		scopes = append(scopes, chosen...)
	}
	return scopes, nil
}

// presentUIDs returns the UIDs of Namespaces by name. It lacks those that are gone or cannot be read.
func (d *directRecords) presentUIDs(ctx context.Context, namespace string) map[string]string {
	uids := map[string]string{}
	keep := func(obj metav1.Object) { uids[obj.GetName()] = string(obj.GetUID()) }
	switch {
	case d.reader.ClusterGone != nil:
	case namespace == "":
		_, _ = d.reader.conn.Client.List(ctx, informers.Query{Resource: informers.Namespaces()}, keep)
	default:
		if obj, _, err := d.reader.conn.Client.Get(ctx, informers.Namespaces(), "", namespace); err == nil {
			keep(obj)
		}
	}
	return uids
}

func (d *directRecords) Get(ctx context.Context, run record.Run) (*record.Run, error) {
	whole, err := d.store.Get(ctx, run.Scope(), run.ID)
	return whole, d.failed(err)
}
