package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// The exit statuses of wait. Any other error gives 1.
const (
	exitWrongOutcome = 2
	exitTimeout      = 3
	exitDeletedFirst = 4
)

const (
	forFinished = "finished"
	forDeleted  = "deleted"
)

type waitCommand struct {
	*invocation
	goal    string
	timeout time.Duration
	files   []string

	mu       sync.Mutex // guards the watchers and the invocation's output
	watchers []*watcher
	finish   context.CancelCauseFunc
}

var errGoalReached = errors.New("the goal was reached")

func newWaitCommand(s *invocation) *cobra.Command {
	c := &waitCommand{invocation: s}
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
		ValidArgsFunction: s.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := oneOf("--for", goals, c.goal); err != nil {
				return err
			}
			return c.run(cmd.Context(), args)
		},
	}
	s.addSelectionFlags(cmd)
	cmd.Flags().StringVar(&c.goal, "for", forFinished, "What to wait for: "+strings.Join(goals, ", "))
	cmd.Flags().DurationVar(&c.timeout, "timeout", 30*time.Second, "How long to wait; 0 looks once, and a negative value never gives up")
	cmd.Flags().StringArrayVarP(&c.files, "filename", "f", nil, "Wait for the objects in this `file` (- for standard input)")
	_ = cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(goals, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *waitCommand) run(ctx context.Context, args []string) error {
	config, _, err := c.configOrDefault(ctx) // only the kinds matter here
	if err != nil {
		return err
	}
	targets, err := c.awaited(ctx, config.WatchingAll(), args)
	if err != nil {
		return err
	}
	selector, err := c.labelSelector()
	if err != nil {
		return err
	}
	ctx, c.finish = context.WithCancelCause(ctx)
	defer c.finish(nil)
	if c.timeout >= 0 {
		const oneLook = 30 * time.Second // bounds --timeout=0 against a server that does not answer
		defer time.AfterFunc(cmp.Or(c.timeout, oneLook), func() { c.locked(c.timeOut) }).Stop()
	}
	for _, t := range targets {
		c.watchers = append(c.watchers, newWatcher(c, t, selector))
	}
	var following sync.WaitGroup
	for _, w := range c.watchers {
		// The selector is applied here: the server would report a changed label as a deletion.
		query := informers.Query{Resource: w.api, Namespace: w.namespace}
		if w.name != "" {
			query.FieldSelector = fields.OneTermEqualSelector("metadata.name", w.name).String()
		}
		following.Go(func() { w.follow(ctx, query) })
	}
	following.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errGoalReached) {
		return err
	}
	return nil
}

func (c *waitCommand) awaited(ctx context.Context, config *verdict.Judge, args []string) ([]target, error) {
	if len(c.files) == 0 {
		targets, err := c.targets(ctx, config, args)
		if slices.ContainsFunc(targets, func(t target) bool { return t.scheduler != nil }) {
			err = errors.New("a CronJob or the like never finishes: wait for one of its runs")
		}
		return targets, cmp.Or(err, refuseUnjudged(targets), c.requireSelection(targets))
	}
	if len(args) > 0 || c.selector != "" || c.allNamespaces {
		return nil, errors.New("give -f, or names or a selector, not both")
	}
	objects, err := c.readObjects(c.files)
	if err != nil {
		return nil, err
	}
	namespace, err := c.namespace()
	if err = cmp.Or(err, c.discover(ctx, config)); err != nil {
		return nil, err
	}
	var targets []target
	for _, obj := range objects {
		definition := config.Kinds().ForObject(obj.GroupVersionKind())
		if definition == nil {
			continue // a manifest's ConfigMaps and the like
		}
		t := target{name: obj.GetName()}
		if t.name == "" {
			return nil, fmt.Errorf("a %s in the file has no name; for generateName, pipe in `kubectl create -o yaml`", obj.GetKind())
		}
		if t.servedKind, err = c.resolve(config, definition.Resource); err != nil {
			return nil, err
		}
		if t.api.Namespaced {
			t.namespace = cmp.Or(obj.GetNamespace(), namespace)
		}
		targets = append(targets, t)
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("nothing in %s is of a kind that ttlgc knows", strings.Join(c.files, ", "))
	}
	return targets, nil
}

func (c *waitCommand) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// pending names what is still awaited.
func (c *waitCommand) pending() (awaited []string, synced bool) {
	synced, matched := true, false
	for _, w := range c.watchers {
		synced, matched = synced && w.synced, matched || w.seen
		for _, obj := range w.open {
			awaited = append(awaited, displayName(w.api, obj.name))
		}
		if w.name != "" && !w.seen && (c.goal != forDeleted || !w.synced) {
			awaited = append(awaited, w.String()+", which was not found")
		}
	}
	if c.selector != "" && !matched && (c.goal != forDeleted || !synced) {
		awaited = append(awaited, "a match of "+c.selector)
	}
	return awaited, synced
}

func (c *waitCommand) review() {
	switch awaited, synced := c.pending(); {
	case synced && len(awaited) == 0:
		c.finish(errGoalReached)
	case synced && c.timeout == 0:
		c.timeOut()
	}
}

func (c *waitCommand) timeOut() {
	awaited, _ := c.pending()
	c.finish(exitError{exitTimeout, fmt.Errorf("timed out waiting for %s", strings.Join(awaited, "; "))})
}
