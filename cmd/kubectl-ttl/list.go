package main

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

	"github.com/ttlgc/ttlgc/gc/verdict"
)

type listCommand struct {
	*invocation
	listFilter
	format    outputFormat
	sortBy    string
	summary   bool
	noHeaders bool
}

func newListCommand(s *invocation) *cobra.Command {
	c := &listCommand{invocation: s}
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
		ValidArgsFunction: s.completeObjects,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	s.addSelectionFlags(cmd)
	c.format.addFlag(cmd, "wide", "json", "yaml", "name")
	c.listFilter.addFlags(cmd)
	cmd.Flags().StringVar(&c.sortBy, "sort-by", "name", "Sort by this `column`: "+strings.Join(sortColumns(), ", "))
	cmd.Flags().BoolVar(&c.summary, "summary", false, "Show counts by namespace and kind")
	cmd.Flags().BoolVar(&c.noHeaders, "no-headers", false, "Leave out the table's header")
	_ = cmd.RegisterFlagCompletionFunc("sort-by", cobra.FixedCompletions(sortColumns(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *listCommand) run(ctx context.Context, args []string) error {
	if err := errors.Join(c.check(), oneOf("--sort-by", sortColumns(), sortColumn(c.sortBy))); err != nil {
		return err
	}
	if c.summary && c.format == "name" {
		return errors.New("a summary has no names: drop --summary or -o name")
	}
	config, err := c.config(ctx)
	if err != nil {
		return err
	}
	j := c.judge(config)
	j.unfollowed = c.facts.unfollowed(config)
	subjects, err := c.read(ctx, j, args)
	if err != nil {
		return err
	}
	subjects = slices.DeleteFunc(subjects, func(one *subject) bool { return !one.selected || !c.passes(j.verdict(one), c.now) })
	// "kept:hold" would promise too much while Kubernetes can still delete the object.
	held := slices.DeleteFunc(slices.Clone(subjects), func(one *subject) bool { return j.verdict(one).Reason != verdict.ReasonHold })
	if parking := j.parkingUnderWay(held); parking != "" {
		c.warnf("%s", parking)
	}
	if !c.format.structured() {
		c.warnOfHistoryLimits(j, subjects)
	}
	sortSubjects(subjects)
	if !c.summary {
		j.sortBy(sortColumn(c.sortBy), subjects)
	}
	out := bufio.NewWriter(c.out)
	return errors.Join(c.print(out, j, subjects), out.Flush())
}

func (c *listCommand) read(ctx context.Context, j *judge, args []string) ([]*subject, error) {
	targets, err := c.targets(ctx, j.config, args)
	if err = errors.Join(err, refuseUnjudged(targets)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(targets, func(t target) bool { return t.name != "" || t.scheduler != nil }) {
		objects, err := c.fetch(ctx, j.config, targets)
		if err != nil {
			return nil, err
		}
		return c.subjectsOrRuns(ctx, j, objects)
	}
	selector, err := c.labelSelector()
	if err != nil {
		return nil, err
	}
	var subjects []*subject
	err = c.survey(ctx, j.config, targets, func(t target, obj metav1.Object) {
		subjects = append(subjects, j.subject(t.servedKind, obj, selector.Matches(labels.Set(obj.GetLabels()))))
	})
	if err != nil {
		return nil, err
	}
	c.readNamespaces(ctx, subjects)
	c.readDependents(ctx, j, subjects, targets)
	j.rank(subjects, c.namespaces)
	return subjects, nil
}

func (c *listCommand) print(out io.Writer, j *judge, subjects []*subject) error {
	switch {
	case c.summary && c.format.structured():
		return c.format.write(out, map[string][]*summaryRow{"summary": summarize(j, subjects)})
	case c.format.structured():
		return j.writeItems(out, c.format, subjects)
	case c.format == "name":
		for _, one := range subjects {
			fmt.Fprintln(out, printable(one.String()))
		}
		return nil
	case len(subjects) == 0:
		fmt.Fprintln(c.errOut, "No objects found.")
		return nil
	case c.summary:
		return c.printSummary(out, summarize(j, subjects))
	}
	return c.printTable(out, j, subjects)
}

func (c *listCommand) printTable(out io.Writer, j *judge, subjects []*subject) error {
	t := newTable(out)
	row := func(cells ...any) {
		if c.format != "wide" {
			cells = cells[:len(cells)-2]
		}
		if !c.allNamespaces {
			cells = cells[1:]
		}
		t.row(cells...)
	}
	if !c.noHeaders {
		row("NAMESPACE", "NAME", "OUTCOME", "FINISHED", "TTL", "SOURCE", "STATE", "EXPIRES", "EXPIRES AT", "WHY")
	}
	for _, one := range subjects {
		v := j.verdict(one)
		ttl, source, state, why := "", string(v.Source), string(v.State), ""
		if v.HasTTL {
			ttl = v.TTL.String()
		}
		if v.Rule != "" {
			source += ":" + v.Rule
		}
		if v.Capped {
			source += ":maxTTL"
		}
		if v.Surplus {
			source += ":keepAtMost"
		}
		if v.Reason != "" {
			state += ":" + string(v.Reason)
		}
		if v.Grace {
			state += ":grace"
		}
		if c.format == "wide" {
			why = j.summary(one)
		}
		row(one.record.Namespace(), one, v.Outcome, relative(v.FinishedAt, j.now), ttl, source, state,
			relative(v.ExpiresAt, j.now), timestamp(v.ExpiresAt), why)
	}
	return t.Flush()
}
