package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/informers"
)

// directRecords reads the store itself, and needs the cluster only to tell a Namespace from earlier ones of its name.
type directRecords struct {
	reader *Reader
	store  *archive.Archive
	logs   *archive.Logs // These are of the one record that a command reads. The end of the process closes them.
}

func (d *directRecords) find(ctx context.Context, namespace string, filter archive.Filter, limit int) ([]archive.Run, bool, error) {
	scopes, err := d.scopes(ctx, namespace, filter)
	if err != nil {
		return nil, false, d.failed(err)
	}
	runs, next, err := d.store.Find(ctx, archive.Query{Filter: filter, Scopes: scopes, Limit: limit})
	return runs, next != "", d.failed(err)
}

func (d *directRecords) failed(err error) error {
	if err == nil || errors.Is(err, archive.ErrDamaged) {
		return err
	}
	return fmt.Errorf("reading %s: %w", d.store, err)
}

func (d *directRecords) scopes(ctx context.Context, namespace string, filter archive.Filter) (scopes []archive.Scope, err error) {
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
		uid := cmp.Or(d.reader.namespaceUID, present[name], "all")
		chosen := slices.DeleteFunc(slices.Clone(all), func(scope archive.Scope) bool { return uid != "all" && scope.UID != uid })
		if len(chosen) < len(all) && d.reader.namespaceUID == "" {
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

func (d *directRecords) get(ctx context.Context, run archive.Run) (*archive.Run, error) {
	whole, err := d.store.Get(ctx, run.Scope(), run.ID)
	return whole, d.failed(err)
}

func (d *directRecords) copyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) (err error) {
	if d.logs == nil {
		if d.logs, err = d.store.OpenLogs(ctx, run.Scope(), run.ID); err != nil {
			return d.failed(err)
		}
	}
	if d.logs.Record().Revision != run.Revision { // The same file may now hold another attempt.
		return errors.New("its record has just got a new revision; try again")
	}
	return d.logs.Copy(out, c)
}
