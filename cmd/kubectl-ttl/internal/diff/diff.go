// Package diff has the command that compares two runs.
package diff

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

type options struct {
	streams *cli.Streams
	archive *records.Reader
}

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	o := &options{streams: streams, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "diff KIND/NAME[@UID] [KIND/NAME[@UID]]",
		Short: "Compare two runs, or one with the last success before it",
		Long: "Compare two runs, or one with the last success before it.\n\n" +
			"Any two runs differ in something, so the exit status is 0 whenever they could be compared, and 1 otherwise.",
		Example: `  # What had changed when it last failed?
  kubectl ttl diff cronjob/nightly --outcome failed

  # Two runs
  kubectl ttl diff workflow/etl-x7k2p workflow/etl-b4n8q

  # Two runs of one name, by the UIDs that history shows
  kubectl ttl diff job/migrate@1f0c22ab job/migrate@9d41e7c3`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	return []*cobra.Command{cmd}
}

// pair is the two runs, with the words that say how they were chosen.
type pair struct {
	source       records.Source
	old, current *record.Run
	heading      string
}

func (o *options) run(ctx context.Context, args []string) error {
	references, err := cluster.SplitArguments(args)
	if err != nil {
		return err
	}
	var runs pair
	switch {
	case len(references) > 2:
		return errors.New("give one run, or two")
	case len(references) == 2:
		runs, err = o.findBoth(ctx, references[0], references[1])
	case len(references) == 1 && references[0].Name != "":
		runs, err = o.findWithLastSuccess(ctx, references[0])
	default:
		var search *records.Search
		if search, err = o.archive.SearchOne(ctx, args); err == nil {
			runs, err = withLastSuccess(ctx, search)
		}
	}
	if err != nil {
		return err
	}
	return runs.print(ctx, o.streams)
}

// search takes a name that may end in @ and the start of a UID.
func (o *options) search(ctx context.Context, ref cluster.Reference) (*records.Search, error) {
	name, uid, hasUID := strings.Cut(ref.Name, "@")
	if name == "" || hasUID && uid == "" {
		return nil, fmt.Errorf("%q is neither KIND/NAME nor KIND/NAME@UID", strings.TrimSuffix(ref.Kind+"/"+ref.Name, "/"))
	}
	search, err := o.archive.Search(ctx, []string{ref.Kind, name})
	if err != nil || !hasUID {
		return search, err
	}
	if search.Filter.UID != "" {
		return nil, errors.New("give the UID either with --uid or after @")
	}
	search.Filter.UID = strings.ToLower(uid)
	return search, nil
}

func (o *options) findBoth(ctx context.Context, first, second cluster.Reference) (runs pair, _ error) {
	one, err := o.search(ctx, first)
	if err != nil {
		return runs, err
	}
	other, err := o.search(ctx, second)
	if err != nil {
		return runs, err
	}
	if one.Filter.UID != "" && !strings.Contains(first.Name, "@") {
		return runs, errors.New("--uid cannot say which of two runs it is for; write KIND/NAME@UID")
	}
	runs = pair{source: one.Source, heading: "Comparing two runs"}
	if first == second {
		found, _, err := one.List(ctx, 2)
		if err != nil {
			return runs, err
		}
		if len(found) < 2 {
			return runs, fmt.Errorf("%s: the archive has %s of it, and it takes two", one, cli.Count(len(found), "record"))
		}
		runs.heading = "Comparing the two newest runs of " + first.Kind + "/" + first.Name
		if runs.old, err = one.Get(ctx, found[1]); err == nil {
			runs.current, err = one.Get(ctx, found[0])
		}
		return runs, err
	}
	if runs.old, err = one.Newest(ctx); err == nil {
		runs.current, err = other.Newest(ctx)
	}
	switch {
	case err != nil:
	case runs.old.Identity == runs.current.Identity:
		err = fmt.Errorf("both are the same run, %s; KIND/NAME@UID picks another of that name", records.Name(runs.old))
	case runs.old.Resource != runs.current.Resource:
		err = fmt.Errorf("%s and %s are of different kinds", records.Name(runs.old), records.Name(runs.current))
	}
	return runs, err
}

func (o *options) findWithLastSuccess(ctx context.Context, ref cluster.Reference) (pair, error) {
	search, err := o.search(ctx, ref)
	if err != nil {
		return pair{}, err
	}
	return withLastSuccess(ctx, search)
}

// withLastSuccess takes one of the same name if the scheduler has none. The user's filters choose only the run itself.
func withLastSuccess(ctx context.Context, search *records.Search) (runs pair, err error) {
	run, err := search.Newest(ctx)
	if err != nil {
		return runs, err
	}
	runs = pair{source: search.Source, current: run}
	lacking := "no scheduler made it"
	if made := run.Scheduler; made != nil {
		runs.heading = fmt.Sprintf("Comparing %s with the last success of %s before it", records.Name(run), records.SchedulerName(run))
		runs.old, err = lastSuccess(ctx, *search, run, archive.Filter{Scheduler: archive.Named{Resource: made.Resource, Name: made.Name}})
		lacking = "the archive has no earlier success of " + records.SchedulerName(run)
	}
	if err == nil && runs.old == nil {
		runs.heading = fmt.Sprintf("Comparing %s with the last success of that name before it, since %s", records.Name(run), lacking)
		runs.old, err = lastSuccess(ctx, *search, run, archive.Filter{Name: run.Name})
	}
	if err == nil && runs.old == nil {
		err = fmt.Errorf("there is nothing to compare %s with: %s, and no earlier success has its name.\n"+
			"Give two runs, as in `kubectl ttl diff KIND/OTHER KIND/NAME`; `kubectl ttl history` lists them", records.Name(run), lacking)
	}
	return runs, err
}

// lastSuccess returns nil if there is none.
func lastSuccess(ctx context.Context, search records.Search, run *record.Run, filter archive.Filter) (*record.Run, error) {
	filter.Resource, filter.Outcome, filter.Before = run.Resource, string(kinds.Succeeded), run.FinishedAt.Add(time.Second)
	search.Namespace, search.Filter = run.Namespace, filter
	for limit := 2; ; limit *= 4 { // Those that finished in the run's own second count only if they are not younger.
		found, more, err := search.List(ctx, limit)
		for _, other := range found {
			if other.ID != run.ID && (other.FinishedAt.Unix() < run.FinishedAt.Unix() || !other.CreatedAt.After(run.CreatedAt)) {
				return search.Get(ctx, other)
			}
		}
		if err != nil || !more {
			return nil, err
		}
	}
}
