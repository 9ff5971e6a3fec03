package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/verdict"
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

// Reader finds records, through the cluster or directly in the store, as its flags say.
type Reader struct {
	// ClusterGone says why a reader with direct access goes on without the cluster.
	ClusterGone error

	streams *cli.Streams
	conn    *cluster.Connection

	url, namespaceUID, uid string
}

// NewReader returns a reader whose flags have yet to be added to a command.
func NewReader(streams *cli.Streams, conn *cluster.Connection) *Reader {
	return &Reader{streams: streams, conn: conn}
}

// AddFlags adds the flags of every command that reads records.
func (r *Reader) AddFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.url, "archive", "", "Read records directly from the store at this `URL` (default $"+archiveVariable+")")
	flags.StringVar(&r.namespaceUID, "namespace-uid", "",
		"With --archive, read an earlier Namespace of this name by its `UID`, or all")
	flags.StringVar(&r.uid, "uid", "", "Take the record with this `UID`, or its start, instead of the newest")
}

func (r *Reader) archiveURL() string { return cmp.Or(r.url, os.Getenv(archiveVariable)) }

// IsDirect reports whether the user has named a store.
func (r *Reader) IsDirect() bool { return r.archiveURL() != "" }

// openSource returns the way to the archive, and a config to resolve kinds by.
func (r *Reader) openSource(ctx context.Context) (recordSource, *verdict.Judge, error) {
	if !r.IsDirect() {
		return r.recordsThroughCluster(ctx)
	}
	store, err := archive.Open(r.archiveURL())
	if err != nil {
		return nil, nil, fmt.Errorf("--archive: %w", err)
	}
	asking, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	judge, _, err := r.conn.ConfigOrDefault(asking)
	if err == nil {
		r.ClusterGone = r.conn.Discover(asking, judge)
	}
	return &directRecords{reader: r, store: store}, judge, err
}

// recordNamespace is the namespace to read, which with direct access needs no kubeconfig.
func (r *Reader) recordNamespace(judge *verdict.Judge, selection cluster.Selection, resource string) string {
	if r.ClusterGone == nil && len(judge.KnownKinds().Of(resource)) > 0 {
		if kind, err := r.conn.ServedKind(judge.KnownKinds(), resource); err == nil && !kind.API.Namespaced {
			return ""
		}
	}
	namespace, err := r.conn.Namespace(selection)
	if err != nil {
		return cmp.Or(r.conn.NamespaceFlag(), metav1.NamespaceDefault)
	}
	return namespace
}

// recordFilter reads KIND, KIND/NAME or KIND NAME. A kind that is no longer known can be given by its full name.
func (r *Reader) recordFilter(judge *verdict.Judge, args []string) (filter archive.Filter, err error) {
	filter.UID = strings.ToLower(r.uid)
	references, err := cluster.SplitArguments(args)
	if err != nil || len(references) == 0 {
		return filter, err
	}
	if len(references) > 1 {
		return filter, errors.New("give one kind, or one object")
	}
	filter.Name = references[0].Name
	if filter.Resource, err = judge.KnownKinds().Resolve(references[0].Kind); err != nil && strings.Contains(references[0].Kind, ".") {
		filter.Resource, err = strings.ToLower(references[0].Kind), nil
	}
	return filter, err
}

var errNoRecord = errors.New("the archive has no record of it")

// newestRecord returns the whole record of a name's latest run.
func (r *Reader) newestRecord(ctx context.Context, source recordSource, namespace string, filter archive.Filter) (*archive.Run, error) {
	runs, more, err := source.find(ctx, namespace, filter, 1)
	switch {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, fmt.Errorf("%s/%s in %s: %w", filter.Resource, filter.Name, cmp.Or(namespace, "the cluster"), errNoRecord)
	case more:
		r.streams.Warnf("this is the newest of several records of %s; `kubectl ttl history %s/%[1]s` lists them, and --uid picks one",
			filter.Name, filter.Resource)
	}
	return source.get(ctx, runs[0])
}

var errOneObject = errors.New("say which object: KIND/NAME")

// RecordOf returns the whole record of the one object that the arguments name.
func (r *Reader) RecordOf(ctx context.Context, selection cluster.Selection, args []string) (*archive.Run, error) {
	source, judge, err := r.openSource(ctx)
	if err != nil {
		return nil, err
	}
	filter, err := r.recordFilter(judge, args)
	if err == nil && filter.Name == "" {
		err = errOneObject
	}
	if err != nil {
		return nil, err
	}
	return r.newestRecord(ctx, source, r.recordNamespace(judge, selection, filter.Resource), filter)
}
