package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// recordSource is a way to the archive.
type recordSource interface {
	// find returns up to limit records, the newest first, and whether there are more. An empty namespace means all.
	find(ctx context.Context, namespace string, filter archive.Filter, limit int) (runs []archive.Run, more bool, err error)
	// get returns the whole of a record that find gave.
	get(ctx context.Context, run archive.Run) (*archive.Run, error)
	copyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) error
}

const (
	archiveVariable = "TTLGC_ARCHIVE"
	// clusterPatience is how long a reader with direct access waits for a cluster that may be gone.
	clusterPatience = 3 * time.Second
)

// archiveFlags are those of the commands that read records.
type archiveFlags struct {
	url, namespaceUID, uid string
	// clusterGone says why a reader with direct access goes on without the cluster.
	clusterGone error
}

func (s *invocation) addArchiveFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.archive.url, "archive", "", "Read records directly from the store at this `URL` (default $"+archiveVariable+")")
	flags.StringVar(&s.archive.namespaceUID, "namespace-uid", "",
		"With --archive, read an earlier Namespace of this name by its `UID`, or all")
	flags.StringVar(&s.archive.uid, "uid", "", "Take the record with this `UID`, or its start, instead of the newest")
}

func (s *invocation) archiveURL() string { return cmp.Or(s.archive.url, os.Getenv(archiveVariable)) }

// records returns the way to the archive, and a config to resolve kinds by.
func (s *invocation) records(ctx context.Context) (recordSource, *verdict.Judge, error) {
	if s.archiveURL() == "" {
		return s.recordsThroughCluster(ctx)
	}
	store, err := archive.Open(s.archiveURL())
	if err != nil {
		return nil, nil, fmt.Errorf("--archive: %w", err)
	}
	asking, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	config, _, err := s.configOrDefault(asking)
	if err == nil {
		s.archive.clusterGone = s.discover(asking, config)
	}
	return &directRecords{invocation: s, store: store}, config, err
}

// recordNamespace is the namespace to read, which with direct access needs no kubeconfig.
func (s *invocation) recordNamespace(config *verdict.Judge, resource string) string {
	if s.archive.clusterGone == nil && len(config.KnownKinds().Of(resource)) > 0 {
		if kind, err := s.serve(config.KnownKinds(), resource); err == nil && !kind.api.Namespaced {
			return ""
		}
	}
	namespace, err := s.namespace()
	if err != nil {
		return cmp.Or(*s.kube.Namespace, metav1.NamespaceDefault)
	}
	return namespace
}

// recordFilter reads KIND, KIND/NAME or KIND NAME. A kind that is no longer known can be given by its full name.
func (s *invocation) recordFilter(config *verdict.Judge, args []string) (filter archive.Filter, err error) {
	filter.UID = strings.ToLower(s.archive.uid)
	references, err := splitArguments(args)
	if err != nil || len(references) == 0 {
		return filter, err
	}
	if len(references) > 1 {
		return filter, errors.New("give one kind, or one object")
	}
	filter.Name = references[0].name
	if filter.Resource, err = config.KnownKinds().Resolve(references[0].kind); err != nil && strings.Contains(references[0].kind, ".") {
		filter.Resource, err = strings.ToLower(references[0].kind), nil
	}
	return filter, err
}

var errNoRecord = errors.New("the archive has no record of it")

// newestRecord returns the whole record of a name's latest run.
func (s *invocation) newestRecord(ctx context.Context, source recordSource, namespace string, filter archive.Filter) (*archive.Run, error) {
	runs, more, err := source.find(ctx, namespace, filter, 1)
	switch {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, fmt.Errorf("%s/%s in %s: %w", filter.Resource, filter.Name, cmp.Or(namespace, "the cluster"), errNoRecord)
	case more:
		s.warnf("this is the newest of several records of %s; `kubectl ttl history %s/%[1]s` lists them, and --uid picks one",
			filter.Name, filter.Resource)
	}
	return source.get(ctx, runs[0])
}

// directRecords reads the store itself, and needs the cluster only to tell a Namespace from earlier ones of its name.
type directRecords struct {
	*invocation
	store *archive.Archive
	logs  *archive.Logs // of the one record that a command reads; the process's end closes it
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
	} else if filter.Resource != "" && d.archive.clusterGone != nil { // which alone knows whether the kind has namespaces
		names = append(names, "")
	}
	present := d.presentUIDs(ctx, namespace)
	for _, name := range names {
		all, err := d.store.Scopes(ctx, name)
		if err != nil {
			return nil, err
		}
		uid := cmp.Or(d.archive.namespaceUID, present[name], "all")
		chosen := slices.DeleteFunc(slices.Clone(all), func(scope archive.Scope) bool { return uid != "all" && scope.UID != uid })
		if len(chosen) < len(all) && d.archive.namespaceUID == "" {
			d.warnf("an earlier Namespace named %s has records too; --namespace-uid=all shows them", name)
		}
		scopes = append(scopes, chosen...)
	}
	return scopes, nil
}

// presentUIDs lacks the Namespaces that are gone or cannot be read.
func (d *directRecords) presentUIDs(ctx context.Context, namespace string) map[string]string {
	uids := map[string]string{}
	keep := func(obj metav1.Object) { uids[obj.GetName()] = string(obj.GetUID()) }
	switch {
	case d.archive.clusterGone != nil:
	case namespace == "":
		_, _ = d.client.List(ctx, informers.Query{Resource: informers.Namespaces()}, keep)
	default:
		if obj, _, err := d.client.Get(ctx, informers.Namespaces(), "", namespace); err == nil {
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
	return d.logs.Copy(out, c)
}
