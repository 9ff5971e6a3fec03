package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/stuck"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

type explainOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	snap    *snapshot.Snapshot
	archive *records.Reader

	selection cluster.Selection
	format    cli.Format
	files     []string
	at        string

	stuck      stuck.Finder
	podsSeenIn []string // These are namespaces, where "" stands for all.
}

func newExplainCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &explainOptions{streams: streams, conn: conn, snap: snapshot.New(streams, conn), archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:     "explain (KIND/NAME... | -f FILE)",
		Aliases: []string{"why"},
		Short:   "Say why an object will be deleted or kept",
		Example: `  # An object in the cluster
  kubectl ttl explain job/nightly

  # The same, with the expressions that tell how it ended
  kubectl ttl explain job/nightly -o wide

  # What a CronJob asks for its runs, and where each of them stands
  kubectl ttl explain cronjob/nightly

  # Test your rules and kinds with no cluster. Namespaces, RetentionPolicies, CronJobs and claims in the file count too
  kubectl ttl explain -f objects.yaml --config config.yaml --now 2030-01-31T12:00:00Z -o json`,
		ValidArgsFunction: conn.CompleteObjects(&o.selection),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.selection.AddFlags(cmd)
	o.archive.AddFlags(cmd)
	o.format.AddFlag(cmd, "wide", "json", "yaml")
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "Judge the objects in this `file` (- for standard input), with no cluster")
	cmd.Flags().StringVar(&o.at, "now", "", "Judge as of this RFC 3339 `time`, or the start of this date in UTC")
	return cmd
}

func (o *explainOptions) run(ctx context.Context, args []string) (err error) {
	if o.at != "" {
		if o.conn.Now, err = cli.ParseMoment(o.at); err != nil {
			return fmt.Errorf("--now: %w", err)
		}
	}
	offline := len(o.files) > 0
	if offline && (len(args) > 0 || o.selection.Selector != "") {
		return errors.New("give -f or objects in the cluster, not both")
	}
	judge, err := o.chooseJudge(ctx, offline)
	if err != nil && !offline && o.archive.IsDirect() { // The whole cluster may be gone.
		return o.explainFromRecord(ctx, args, errors.New(err.Error())) // It must not pass for the object's NotFound.
	}
	if err != nil {
		return err
	}
	eval := o.snap.NewEvaluator(judge)
	eval.DoubtsOwners, eval.Unfollowed = true, o.conn.DaemonFacts.Unfollowed(judge)
	var objects []cluster.Fetched
	var subjects []*snapshot.Subject
	if offline {
		objects, subjects, err = o.fromFiles(eval)
	} else if objects, subjects, err = o.fromCluster(ctx, eval, args); err != nil {
		return o.explainFromRecord(ctx, args, err)
	}
	if err != nil {
		return err
	}
	if o.format.Structured() {
		return view.WriteItems(o.streams.Out, o.format, eval, subjects)
	}
	workloads, schedulers := cluster.SplitSchedulers(objects)
	o.readStuck(ctx, judge, workloads, subjects)
	for i, one := range workloads {
		if i > 0 {
			o.streams.Printf("")
		}
		o.print(eval, subjects[i], one.Object)
	}
	for i, scheduler := range schedulers {
		if i+len(workloads) > 0 {
			o.streams.Printf("")
		}
		if err := o.printScheduler(ctx, eval, scheduler, subjects[len(workloads):]); err != nil {
			return err
		}
	}
	return nil
}

// chooseJudge does not ask the cluster for its config when the objects are in files.
func (o *explainOptions) chooseJudge(ctx context.Context, offline bool) (*verdict.Judge, error) {
	if offline && !o.conn.ConfigWasNamed() {
		o.streams.Warnf("no --config was given, so these verdicts are for a daemon with no rules")
		return verdict.NewJudge(config.Default()), nil
	}
	return o.conn.Config(ctx)
}

func (o *explainOptions) fromCluster(ctx context.Context, eval *snapshot.Evaluator,
	args []string) ([]cluster.Fetched, []*snapshot.Subject, error) {
	targets, err := o.conn.Targets(ctx, eval.Judge, o.selection, args)
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(cluster.RequireJudgeable(targets), o.selection.RequireExplicit(targets)); err != nil {
		return nil, nil, err
	}
	objects, err := o.snap.Fetch(ctx, eval.Judge, targets, o.selection.Selector)
	if err != nil {
		return nil, nil, err
	}
	subjects, err := o.snap.SubjectsOrRuns(ctx, eval, objects)
	return objects, subjects, err
}
