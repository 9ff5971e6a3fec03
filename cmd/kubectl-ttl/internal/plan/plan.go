// Package plan has the command plan, which judges the live cluster under a proposed config or policy, and compares that with today.
// It also has approve, which gives the same cautions before it ends a grace.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{
		newPlanCommand(streams, conn),
		newApproveCommand(streams, conn),
	}
}

// exitTooManyDeletes is for --max-deletes. Any other error gives 1.
const exitTooManyDeletes = 2

type planOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	snap    *snapshot.Snapshot

	format        cli.Format
	maxDeletes    int
	files         []string
	allNamespaces bool

	review *review
}

func newPlanCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &planOptions{streams: streams, conn: conn, snap: snapshot.NewPreview(streams, conn)}
	cmd := &cobra.Command{
		Use:   "plan (--config FILE | -f FILE)",
		Short: "Show what a config or a RetentionPolicy would delete, and how that differs from today",
		Long: "Show what a config or a RetentionPolicy would delete from the live cluster, " +
			"and how that differs from today. It deletes nothing.\n" +
			"The config's FILE is as for check, and plan then looks in all namespaces unless -n names one.\n" +
			"With -f alone it looks in the namespaces of the file's policies and CronJobs, which replace those of the same name.",
		Example: `  # Counts by namespace and kind
  kubectl ttl plan --config values.yaml

  # Also name each object whose fate changes
  kubectl ttl plan --config values.yaml -n ci -o wide

  # A team's policy, before it is applied
  kubectl ttl plan -f retention.yaml

  # Fail a CI job, with exit status 2
  kubectl ttl plan --config values.yaml --max-deletes 100`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("max-deletes") && o.maxDeletes < 0 {
				return errors.New("--max-deletes cannot be negative")
			}
			return o.run(cmd.Context(), cmd.Flags().Changed("max-deletes"))
		},
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces, as it does by default")
	cmd.Flags().IntVar(&o.maxDeletes, "max-deletes", 0, "Fail if more than this `number` of objects would be overdue, in grace or not")
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil,
		"Try the RetentionPolicies and CronJobs in this `file` (- for standard input)")
	o.format.AddFlag(cmd, "wide", "json", "yaml")
	return cmd
}

func (o *planOptions) run(ctx context.Context, limited bool) error {
	proposals, err := o.readProposals()
	if err != nil {
		return err
	}
	judges, installedDeletes, err := o.judges(ctx)
	if err != nil {
		return err
	}
	o.review = newReview(judges[0].Config, o.proposedRules(judges[0].Config, proposals))
	scenarios, err := o.read(ctx, judges, proposals)
	if err != nil {
		return err
	}
	proposed := scenarios[0]
	approve := o.howToApprove(proposed.eval, proposed.subjects)
	proposed.foreseeWaits()
	predictions := proposed.predictions()
	result := report{Hash: judges[0].Hash(), Summary: forecast(predictions, o.conn.Now), cautions: o.review.cautions(proposed, predictions)}
	if o.conn.ConfigFile != "" {
		result.addConfig(ctx, o.conn, o.conn.ConfigFile, judges[0].Config)
	}
	switch {
	case len(judges) == 1:
		result.Deletions = compare(predictions, nil, o.conn.Now)
	case installedDeletes:
		result.Changes = compare(predictions, scenarios[1].predictions(), o.conn.Now)
	default:
		result.Changes = compare(predictions, nil, o.conn.Now)
	}
	if o.format.Structured() {
		err = o.format.Write(o.streams.Out, result)
	} else {
		result.unseen = o.conn.Unlistable(ctx, judges[0], o.scopes(proposals)...)
		err = o.print(newScreen(ctx, o.streams, o.conn, judges[0], o.format), result, predictions, approve)
	}
	result.warn(o.streams)
	if total := result.total(); err == nil && limited && total.Now+total.InGrace > o.maxDeletes {
		return cli.WithExitStatus(exitTooManyDeletes, fmt.Errorf("%s would be overdue, and --max-deletes is %d",
			cli.Count(total.Now+total.InGrace, "object"), o.maxDeletes))
	}
	return err
}

// judges returns the proposed config and, if it can be read, the installed one.
// installedDeletes is false if the proposal ends a dry run, so that all its deletions are new.
func (o *planOptions) judges(ctx context.Context) (judges []*verdict.Judge, installedDeletes bool, err error) {
	if o.conn.ConfigFile == "" && len(o.files) == 0 {
		return nil, false, errors.New("name the config to try with --config FILE, or the RetentionPolicy with -f FILE")
	}
	if o.conn.ConfigFile == "" {
		installed, err := o.conn.Config(ctx)
		return []*verdict.Judge{installed, installed}, true, err
	}
	proposed, approved, err := o.conn.LoadFile(o.conn.ConfigFile)
	if err != nil {
		return nil, false, err
	}
	if proposed.DryRun() {
		o.streams.Warnf("%s is a dry run; this is what it would delete without that", o.conn.ConfigFile)
	}
	installed, unread := o.conn.InstalledConfig(ctx)
	var installation grace.Installation
	if o.conn.DaemonFacts != nil {
		installation = o.conn.DaemonFacts.Installation()
	}
	wasDryRun := installation.DryRun || unread == nil && installed.DryRun()
	installation.Approved, installation.DryRun = cmp.Or(approved, installation.Approved), false
	if installation.NoArchive && proposed.Archives() {
		o.streams.Warnf("the daemon runs without --archive; this is what the config would delete once it has one")
	}
	if facts := o.conn.DaemonFacts; facts != nil && facts.Daemon != nil && facts.Daemon.Archive && !proposed.Archives() {
		o.streams.Warnf("the daemon has --archive, but in %s %s", o.conn.ConfigFile, config.UnusedArchive)
	}
	installation.NoArchive = false
	judges = []*verdict.Judge{verdict.InstalledJudge(proposed.Config, installation)}
	if unread != nil {
		o.streams.Warnf("no changes are shown: %v", unread)
		return judges, false, nil
	}
	return append(judges, installed), !wasDryRun || proposed.DryRun(), nil
}

// read returns a scenario for each judge. It lists each kind once, and reduces each object once for each config that watches it. The
// first scenario also has the proposed policies and schedulers.
func (o *planOptions) read(ctx context.Context, judges []*verdict.Judge,
	proposals []*unstructured.Unstructured) (scenarios []*scenario, err error) {
	o.snap.OnNamespace = o.review.noteNamespace
	if err := o.conn.Discover(ctx, judges...); err != nil {
		return nil, err
	}
	var targets []cluster.Target
	watched := make([]map[informers.Resource]cluster.ServedKind, len(judges))
	for i, judge := range judges {
		scenarios, watched[i] = append(scenarios, &scenario{eval: o.snap.NewEvaluator(judge)}), map[informers.Resource]cluster.ServedKind{}
		for _, namespace := range o.scopes(proposals) {
			for _, t := range o.conn.EveryKind(judge, namespace) {
				watched[i][t.API] = t.ServedKind
				sameList := func(other cluster.Target) bool { return other.API == t.API && other.Namespace == t.Namespace }
				if !slices.ContainsFunc(targets, sameList) {
					targets = append(targets, t)
				}
			}
		}
	}
	o.snap.ReadRules(ctx, judges[0].WatchingAll(), targets)
	if err := o.propose(scenarios[0].eval, proposals); err != nil {
		return nil, err
	}
	err = o.snap.Scan(ctx, judges[0], targets, func(t cluster.Target, obj metav1.Object) {
		o.review.noteObject(t, obj)
		for i, one := range scenarios {
			if kind, found := watched[i][t.API]; found {
				one.subjects = append(one.subjects, one.eval.Reduce(kind, obj, true))
			}
		}
	})
	for _, one := range scenarios {
		o.snap.ReadAndRank(ctx, one.eval, one.subjects, targets)
		snapshot.SortSubjects(one.subjects)
	}
	return scenarios, err
}
