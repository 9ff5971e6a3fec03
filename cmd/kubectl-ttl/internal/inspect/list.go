package inspect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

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
	children  bool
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

  # With the Pods and other children that go with their owners
  kubectl ttl list --children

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
	cmd.Flags().BoolVar(&o.children, "children", false, "Give a row to what goes with its owner too, such as a Job's Pods")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Print for a script: no header or total, every object, and fixed columns")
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
	subjects, held, uncounted := o.choose(eval, subjects, o.hidesChildren(args))
	// "kept:hold" would promise too much while Kubernetes can still delete the object.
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
	err = o.print(view.NamesIn(ctx, o.conn, judge.KnownKinds()), eval, subjects)
	if uncounted > 0 {
		fmt.Fprintf(o.streams.ErrOut, "--children shows %d more, whose owners the filter leaves out.\n", uncounted)
	}
	return err
}

// hidesChildren is false for what scripts read, and where a kind, an object or a reason is named.
func (o *listOptions) hidesChildren(args []string) bool {
	forPeople := (o.format == "" || o.format == "wide") && !o.noHeaders
	return forPeople && !o.summary && !o.children && len(args) == 0 && len(o.filter.reasons) == 0
}

// choose returns the subjects to show, all that match and are held, and the number of hidden children that no row counts.
func (o *listOptions) choose(eval *snapshot.Evaluator, all []*snapshot.Subject,
	hide bool) (shown, held []*snapshot.Subject, uncounted int) {
	var owners map[types.UID]*snapshot.Subject
	if hide {
		owners = ownersByUID(all)
	}
	shown = slices.DeleteFunc(all, func(one *snapshot.Subject) bool {
		if !one.Selected {
			return true
		}
		v := eval.Verdict(one)
		if !o.filter.passes(v, o.conn.Now) {
			return true
		}
		if v.Reason == verdict.ReasonHold {
			held = append(held, one)
		}
		hidden := hide && ownerSpeaksFor(eval, one, v, owners)
		if hidden && !o.filter.passes(eval.Verdict(eval.TopOwner(one, owners)), o.conn.Now) {
			uncounted++
		}
		return hidden
	})
	return shown, held, uncounted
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

func (o *listOptions) print(names *view.Names, eval *snapshot.Evaluator, subjects []*snapshot.Subject) error {
	out := bufio.NewWriter(o.streams.Out)
	switch {
	case o.summary && o.format.Structured():
		return o.format.Write(o.streams.Out, map[string][]*summaryRow{"summary": summarize(eval, subjects)})
	case o.format.Structured():
		return errors.Join(view.WriteItems(out, o.format, eval, subjects), out.Flush())
	case o.format == "name":
		for _, one := range subjects {
			fmt.Fprintln(out, escape.Line(one.String()))
		}
		return out.Flush()
	case len(subjects) == 0:
		fmt.Fprintln(o.streams.ErrOut, "No objects found.")
		return nil
	case o.summary:
		return o.printSummary(names, summarize(eval, subjects))
	}
	layout := view.TableLayout{Wide: o.format == "wide", Namespaces: o.selection.AllNamespaces, NoHeaders: o.noHeaders, Names: names}
	return layout.Print(o.streams.Out, eval, subjects)
}
