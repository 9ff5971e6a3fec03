package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

const (
	archiveVariable = "TTLGC_ARCHIVE"
	// clusterPatience is how long a reader with direct access waits for a cluster that may be gone.
	clusterPatience = 3 * time.Second
)

// Reader holds the flags that say where records are, and which are meant.
type Reader struct {
	// ClusterGone says why a reader with direct access goes on without the cluster.
	ClusterGone error
	// NamespaceUID is set if the user asks for an earlier Namespace, or for all of a name.
	NamespaceUID string
	Selection    cluster.Selection

	streams *cli.Streams
	conn    *cluster.Connection

	flags                            *pflag.FlagSet
	url, uid, outcome, since, before string

	// These are set by the first search.
	judge       *verdict.Judge
	source      Source
	unavailable error
}

// NewReader returns a reader whose flags have yet to be added to a command.
func NewReader(streams *cli.Streams, conn *cluster.Connection) *Reader {
	return &Reader{streams: streams, conn: conn}
}

// AddFlags adds the flags of every command that reads records.
func (r *Reader) AddFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	r.flags = flags
	flags.StringVar(&r.url, "archive", "", "Read records directly from the store at this `URL` (default $"+archiveVariable+")")
	flags.StringVar(&r.NamespaceUID, "namespace-uid", "", "With --archive, read an earlier Namespace of this name by its `UID`, or all")
	flags.StringVar(&r.uid, "uid", "", "Take the record with this `UID`, or its start, instead of the newest")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = r.complete
	}
}

// AddFilters adds -l, --outcome, --since and --before.
func (r *Reader) AddFilters(cmd *cobra.Command) {
	flags, outcomes := cmd.Flags(), cli.AsStrings(kinds.Outcomes())
	flags.StringVarP(&r.Selection.Selector, "selector", "l", "", "Only runs that match this label `selector`")
	flags.StringVar(&r.outcome, "outcome", "", "Only runs with this `outcome`: "+strings.Join(outcomes, ", "))
	flags.StringVar(&r.since, "since", "", "Only runs that finished at or after this `time`, such as 24h, tuesday or '2030-01-31 14:00'")
	flags.StringVar(&r.before, "before", "", "Only runs that finished before this `time`, which is written as for --since")
	_ = cmd.RegisterFlagCompletionFunc("outcome", cobra.FixedCompletions(outcomes, cobra.ShellCompDirectiveNoFileComp))
}

// AddAllNamespaces adds -A.
func (r *Reader) AddAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&r.Selection.AllNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
}

func (r *Reader) archiveURL() string { return cmp.Or(r.url, os.Getenv(archiveVariable)) }

// IsDirect reports whether the user has named a store.
func (r *Reader) IsDirect() bool { return r.archiveURL() != "" }

// Search reads the flags, and the arguments KIND, KIND/NAME or KIND NAME, or none. It succeeds in a cluster that serves no records,
// since live objects may do without them, and the search then fails.
func (r *Reader) Search(ctx context.Context, args []string) (*Search, error) {
	filter, err := r.flaggedFilter()
	if err != nil {
		return nil, err
	}
	references, err := cluster.SplitArguments(args)
	if err != nil {
		return nil, err
	}
	if len(references) > 1 {
		return nil, errors.New("give one kind, or one object")
	}
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	if len(references) == 1 {
		if err := r.addReference(&filter, references[0]); err != nil {
			return nil, err
		}
	}
	return &Search{Source: r.source, Judge: r.judge, Namespace: r.namespaceOf(filter.Resource), Filter: filter, reader: r}, nil
}

// ErrNotNamed says that the arguments leave open which run is meant.
var ErrNotNamed = errors.New("say which run: KIND/NAME")

// SearchOne is Search for a command that takes one run, and so needs a name or some filter.
func (r *Reader) SearchOne(ctx context.Context, args []string) (*Search, error) {
	if isNamed := len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "/"); !isNamed &&
		r.uid+r.outcome+r.since+r.before+r.Selection.Selector == "" {
		return nil, ErrNotNamed
	}
	return r.Search(ctx, args)
}

func (r *Reader) flaggedFilter() (filter archive.Filter, err error) {
	for _, name := range []string{"uid", "outcome", "since", "before", "selector"} {
		// An unset shell variable must not choose other runs than were meant.
		if r.flags != nil && r.flags.Changed(name) && strings.TrimSpace(r.flags.Lookup(name).Value.String()) == "" {
			return filter, fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	filter.UID, filter.Outcome = strings.ToLower(strings.TrimSpace(r.uid)), strings.ToLower(strings.TrimSpace(r.outcome))
	if r.outcome != "" {
		if err := cli.OneOf("--outcome", cli.AsStrings(kinds.Outcomes()), filter.Outcome); err != nil {
			return filter, err
		}
	}
	if r.since != "" {
		if filter.Since, err = cli.ParsePast(r.since, r.conn.Now); err != nil {
			return filter, fmt.Errorf("--since: %w", err)
		}
	}
	if r.before != "" {
		if filter.Before, err = cli.ParsePast(r.before, r.conn.Now); err != nil {
			return filter, fmt.Errorf("--before: %w", err)
		}
		if !filter.Since.Before(filter.Before) {
			return filter, fmt.Errorf("nothing can have finished since %s and before %s", cli.Date(filter.Since), cli.Date(filter.Before))
		}
	}
	if r.Selection.Selector != "" {
		filter.Labels, err = r.Selection.LabelSelector()
	}
	return filter, err
}

// open finds the way to the archive, and a config to resolve kinds by.
func (r *Reader) open(ctx context.Context) (err error) {
	switch {
	case r.judge != nil:
		return nil
	case !r.IsDirect():
		return r.openThroughCluster(ctx)
	}
	store, err := archive.Open(r.archiveURL())
	if err != nil {
		return fmt.Errorf("--archive: %w", err)
	}
	asking, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	if r.judge, _, err = r.conn.ConfigOrDefault(asking); err == nil {
		r.source, r.ClusterGone = &directRecords{reader: r, store: store}, r.conn.Discover(asking, r.judge)
	}
	return err
}

// addReference takes a kind that is no longer known by its full name.
func (r *Reader) addReference(filter *archive.Filter, ref cluster.Reference) (err error) {
	name := strings.TrimSpace(ref.Name)
	if strings.ContainsAny(strings.TrimSuffix(name, "*"), "*?[") {
		return fmt.Errorf("%q: a name can have one *, at its end, and no other pattern", ref.Name)
	}
	resource, err := r.judge.KnownKinds().Resolve(ref.Kind)
	switch scheduler := kinds.SchedulerNamed(ref.Kind); {
	case err == nil:
	case scheduler != nil:
		filter.Resource, filter.Scheduler = scheduler.Runs, archive.Named{Resource: scheduler.Resource, Name: name}
		return nil
	case strings.Contains(ref.Kind, "."):
		resource = strings.ToLower(ref.Kind)
	default:
		return err
	}
	filter.Resource, filter.Name = resource, name
	return nil
}

// namespaceOf says where to look, which with direct access needs no kubeconfig.
func (r *Reader) namespaceOf(resource string) string {
	if r.ClusterGone == nil && len(r.judge.KnownKinds().Of(resource)) > 0 {
		if kind, err := r.conn.ServedKind(r.judge.KnownKinds(), resource); err == nil && !kind.API.Namespaced {
			return ""
		}
	}
	namespace, err := r.conn.Namespace(r.Selection)
	if err != nil {
		return cmp.Or(r.conn.NamespaceFlag(), metav1.NamespaceDefault)
	}
	return namespace
}
