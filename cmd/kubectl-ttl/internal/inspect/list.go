package inspect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

type listOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	snap    *snapshot.Snapshot

	selection cluster.Selection
	filter    listFilter
	format    cli.Format
	sortBy    string
	summary   bool
	noHeaders bool
}

func newListCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &listOptions{streams: streams, conn: conn, snap: snapshot.New(streams, conn)}
	cmd := &cobra.Command{
		Use:     "list [KIND[,KIND] | KIND/NAME...]",
		Aliases: []string{"ls", "get"},
		Short:   "Show when each object expires, or why it is kept",
		Example: `  # Every kind in the current namespace
  kubectl ttl list

  # The runs of one CronJob
  kubectl ttl list cronjob/nightly

  # What will nothing ever clean up?
  kubectl ttl list -A --summary

  # The Jobs and Workflows that go within a day, the next first
  kubectl ttl list jobs,wf -A --within 24h --sort-by expires`,
		ValidArgsFunction: conn.CompleteObjects(&o.selection),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.selection.AddFlags(cmd)
	o.format.AddFlag(cmd, "wide", "json", "yaml", "name")
	o.filter.addFlags(cmd)
	cmd.Flags().StringVar(&o.sortBy, "sort-by", "name", "Sort by this `column`: "+strings.Join(sortColumns(), ", "))
	cmd.Flags().BoolVar(&o.summary, "summary", false, "Show counts by namespace and kind")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's header")
	_ = cmd.RegisterFlagCompletionFunc("sort-by", cobra.FixedCompletions(sortColumns(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *listOptions) run(ctx context.Context, args []string) error {
	if err := errors.Join(o.filter.check(), cli.OneOf("--sort-by", sortColumns(), sortColumn(o.sortBy))); err != nil {
		return err
	}
	if o.summary && o.format == "name" {
		return errors.New("a summary has no names: drop --summary or -o name")
	}
	judge, err := o.conn.Config(ctx)
	if err != nil {
		return err
	}
	eval := o.snap.NewEvaluator(judge)
	eval.Unfollowed = o.conn.DaemonFacts.Unfollowed(judge)
	subjects, err := o.read(ctx, eval, args)
	if err != nil {
		return err
	}
	subjects = slices.DeleteFunc(subjects, func(one *snapshot.Subject) bool {
		return !one.Selected || !o.filter.passes(eval.Verdict(one), o.conn.Now)
	})
	// "kept:hold" would promise too much while Kubernetes can still delete the object.
	held := slices.DeleteFunc(slices.Clone(subjects), func(one *snapshot.Subject) bool {
		return eval.Verdict(one).Reason != verdict.ReasonHold
	})
	if parking := view.ParkingUnderWay(eval, held); parking != "" {
		o.streams.Warnf("%s", parking)
	}
	if !o.format.Structured() {
		view.WarnOfHistoryLimits(o.streams, eval, subjects)
	}
	snapshot.SortSubjects(subjects)
	if !o.summary {
		sortBy(eval, sortColumn(o.sortBy), subjects)
	}
	out := bufio.NewWriter(o.streams.Out)
	return errors.Join(o.print(out, eval, subjects), out.Flush())
}

func (o *listOptions) read(ctx context.Context, eval *snapshot.Evaluator, args []string) ([]*snapshot.Subject, error) {
	targets, err := o.conn.Targets(ctx, eval.Judge, o.selection, args)
	if err = errors.Join(err, cluster.RequireJudgeable(targets)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(targets, func(t cluster.Target) bool { return t.Name != "" || t.Scheduler != nil }) {
		objects, err := o.snap.Fetch(ctx, eval.Judge, targets, o.selection.Selector)
		if err != nil {
			return nil, err
		}
		return o.snap.SubjectsOrRuns(ctx, eval, objects)
	}
	selector, err := o.selection.LabelSelector()
	if err != nil {
		return nil, err
	}
	var subjects []*snapshot.Subject
	err = o.snap.Scan(ctx, eval.Judge, targets, func(t cluster.Target, obj metav1.Object) {
		subjects = append(subjects, eval.Reduce(t.ServedKind, obj, selector.Matches(labels.Set(obj.GetLabels()))))
	})
	if err != nil {
		return nil, err
	}
	o.snap.ReadAndRank(ctx, eval, subjects, targets)
	return subjects, nil
}

func (o *listOptions) print(out io.Writer, eval *snapshot.Evaluator, subjects []*snapshot.Subject) error {
	switch {
	case o.summary && o.format.Structured():
		return o.format.Write(out, map[string][]*summaryRow{"summary": summarize(eval, subjects)})
	case o.format.Structured():
		return view.WriteItems(out, o.format, eval, subjects)
	case o.format == "name":
		for _, one := range subjects {
			fmt.Fprintln(out, escape.Line(one.String()))
		}
		return nil
	case len(subjects) == 0:
		fmt.Fprintln(o.streams.ErrOut, "No objects found.")
		return nil
	case o.summary:
		return o.printSummary(out, summarize(eval, subjects))
	}
	layout := view.TableLayout{Wide: o.format == "wide", Namespaces: o.selection.AllNamespaces, NoHeaders: o.noHeaders}
	return layout.Print(out, eval, subjects)
}
