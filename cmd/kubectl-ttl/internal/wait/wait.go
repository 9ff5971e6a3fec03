// Package wait has the command wait, which watches objects until they finish or are deleted.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{
		newWaitCommand(streams, conn),
	}
}

// These are the exit statuses of wait. Any other error gives 1.
const (
	exitWrongOutcome = 2
	exitTimeout      = 3
	exitDeletedFirst = 4
)

const (
	forFinished = "finished"
	forDeleted  = "deleted"
)

type waitOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	selection cluster.Selection
	goal      string
	timeout   time.Duration
	files     []string
}

func newWaitCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &waitOptions{streams: streams, conn: conn}
	goals := []string{forFinished, "succeeded", "failed", forDeleted}
	cmd := &cobra.Command{
		Use:   "wait (KIND/NAME... | KIND -l SELECTOR | -f FILE) --for=finished|succeeded|failed|deleted",
		Short: "Wait for jobs of any kind to end",
		Long: `Wait for jobs of any kind to end, and return as soon as the outcome is known.
Objects need not exist yet. With a selector, it waits for one match at least, and for all that there are.

Exit status:
  0  every object got there
  1  an error
  2  an object ended with another outcome
  3  the timeout passed
  4  an object was deleted before it finished`,
		Example: `  # Fails at once if the Job fails
  kubectl ttl wait job/migrate --for=succeeded --timeout=30m

  # Whatever a manifest created
  kubectl apply -f run.yaml && kubectl ttl wait -f run.yaml --for=finished --timeout=2h`,
		ValidArgsFunction: conn.CompleteObjects(&o.selection),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cli.OneOf("--for", goals, o.goal); err != nil {
				return err
			}
			return o.run(cmd.Context(), args)
		},
	}
	o.selection.AddFlags(cmd)
	cmd.Flags().StringVar(&o.goal, "for", forFinished, "What to wait for: "+strings.Join(goals, ", "))
	cmd.Flags().DurationVar(&o.timeout, "timeout", 30*time.Second, "How long to wait; 0 looks once, and a negative value never gives up")
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "Wait for the objects in this `file` (- for standard input)")
	_ = cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(goals, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *waitOptions) run(ctx context.Context, args []string) error {
	judge, _, err := o.conn.ConfigOrDefault(ctx) // Only the kinds matter here.
	if err != nil {
		return err
	}
	targets, err := o.targets(ctx, judge.WatchingAll(), args)
	if err != nil {
		return err
	}
	selector, err := o.selection.LabelSelector()
	if err != nil {
		return err
	}
	w := &waiter{streams: o.streams, client: o.conn.Client, goal: o.goal, timeout: o.timeout, selector: o.selection.Selector}
	return w.wait(ctx, targets, selector)
}

func (o *waitOptions) targets(ctx context.Context, judge *verdict.Judge, args []string) ([]cluster.Target, error) {
	if len(o.files) == 0 {
		targets, err := o.conn.Targets(ctx, judge, o.selection, args)
		if slices.ContainsFunc(targets, func(t cluster.Target) bool { return t.Scheduler != nil }) {
			err = errors.New("a CronJob or the like never finishes: wait for one of its runs")
		}
		return targets, cmp.Or(err, cluster.RequireJudgeable(targets), o.selection.RequireExplicit(targets))
	}
	if len(args) > 0 || o.selection.Selector != "" || o.selection.AllNamespaces {
		return nil, errors.New("give -f, or names or a selector, not both")
	}
	objects, err := o.streams.ReadObjects(o.files)
	if err != nil {
		return nil, err
	}
	namespace, err := o.conn.Namespace(o.selection)
	if err = cmp.Or(err, o.conn.Discover(ctx, judge)); err != nil {
		return nil, err
	}
	var targets []cluster.Target
	for _, obj := range objects {
		definition := judge.Kinds().ForObject(obj.GroupVersionKind())
		if definition == nil {
			continue // A manifest may also have ConfigMaps and the like.
		}
		t := cluster.Target{Name: obj.GetName()}
		if t.Name == "" {
			return nil, fmt.Errorf("a %s in the file has no name; for generateName, pipe in `kubectl create -o yaml`", obj.GetKind())
		}
		if t.ServedKind, err = o.conn.Resolve(judge, definition.Resource); err != nil {
			return nil, err
		}
		if t.API.Namespaced {
			t.Namespace = cmp.Or(obj.GetNamespace(), namespace)
		}
		targets = append(targets, t)
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("nothing in %s is of a kind that ttlgc knows", strings.Join(o.files, ", "))
	}
	return targets, nil
}
