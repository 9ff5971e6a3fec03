// Package forget has the command that removes a record.
package forget

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
)

type options struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	all, yes, force bool

	search *records.Search
}

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	o := &options{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "forget KIND/NAME",
		Short: "Remove a run's record for good, as when it has printed a secret",
		Long: "Remove a run's record for good, with all its revisions and parts, as when it has printed a secret.\n\n" +
			"It shows what will go, and asks. An object that still exists is first annotated so that it is not saved again.",
		Example: `  # One run
  kubectl ttl forget job/load-orders

  # The run that a Pod belonged to
  kubectl ttl forget pod/load-orders-x7k2p

  # Each run of a CronJob since Tuesday
  kubectl ttl forget cronjob/nightly --since tuesday --all`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	flags := cmd.Flags()
	flags.Lookup("archive").Usage = "Remove records directly from the store at this `URL` (default $TTLGC_ARCHIVE)"
	flags.Lookup("uid").Usage = "Only the run with this `UID`, or its start"
	flags.BoolVar(&o.all, "all", false, "Forget every run that matches, if there are several")
	flags.BoolVarP(&o.yes, "yes", "y", false, "Do not ask")
	flags.BoolVar(&o.force, "force", false, "Go ahead even if the object cannot be read or annotated, as when its cluster is gone")
	return []*cobra.Command{cmd}
}

func (o *options) run(ctx context.Context, args []string) (err error) {
	if o.search, err = o.archive.SearchOne(ctx, args); err != nil {
		return err
	}
	if err := o.search.RequireForget(ctx); err != nil {
		return err
	}
	subjects, err := o.choose(ctx)
	if err != nil {
		return err
	}
	if err := o.prepare(ctx, subjects); err != nil {
		return err
	}
	if err := o.confirm(subjects); err != nil {
		return err
	}
	// The named runs go last, so that after a failure the same command finds all that is left.
	for i, one := range slices.Backward(subjects) {
		if err := o.forget(ctx, one); err != nil {
			if i > 0 {
				err = fmt.Errorf("%w\nit stopped there, with %s to go", err, cli.Count(i, "more run"))
			}
			return fmt.Errorf("%s: %w", one, err)
		}
	}
	o.advise(subjects)
	return nil
}

// prepare changes nothing. An object that is opted out can be deleted with no record, so none is while any removal is bound to fail.
func (o *options) prepare(ctx context.Context, subjects []*subject) (err error) {
	progress := o.streams.StartProgress()
	defer progress.Clear()
	for i, one := range subjects {
		progress.Showf("Checking run %d of %d", i+1, len(subjects))
		if one.removal, err = o.search.Forget(ctx, &one.Run, true); err != nil {
			return fmt.Errorf("%s: %w", one, err)
		}
		if one.live, one.doubt = o.findObject(ctx, &one.Run); one.doubt != nil && !o.mayDoWithoutOptOut(one) {
			return fmt.Errorf("%s: cannot tell whether it still exists, and must be opted out first: %w\n%s", one, one.doubt, forceAdvice)
		}
	}
	return nil
}

const forceAdvice = "nothing of it was removed; add --force to go ahead without opting it out"

func (o *options) mayDoWithoutOptOut(one *subject) bool { return o.force || one.Deletion != nil }

func (o *options) confirm(subjects []*subject) error {
	o.streams.Printf("This will be removed from the archive for good:")
	if err := o.list(subjects); err != nil {
		return err
	}
	for _, one := range subjects {
		if one.why != "" {
			o.streams.Printf("%s", one.why)
		}
		if times := len(one.removal.Records); times > 1 {
			o.streams.Printf("%s has finished %d times. All those records go, since they can hold the same logs.", one, times)
		}
		if one.needsOptOut() {
			o.streams.Printf("%s still exists. It gets %s=false, and can then be deleted with no record.", one, marks.ArchiveAnnotation)
		}
	}
	switch {
	case o.yes:
	case !o.streams.CanAsk():
		return errors.New("nothing was removed, since there is no terminal to ask on; add --yes to go ahead")
	case !o.streams.Confirm("Forget " + cli.Count(len(subjects), "run") + "?"):
		return errors.New("nothing was removed")
	}
	return nil
}

// list has a row for each record, and one for the parts of a run.
func (o *options) list(subjects []*subject) error {
	var rows [][]any
	names := view.NamesOf(kinds.BuiltIn())
	for _, one := range subjects {
		add := func(finished any, outcome, holds string) {
			rows = append(rows, []any{one.Namespace, names.Object(one.Resource, one.String()), one.shortUID(), finished, outcome, holds})
		}
		for _, record := range one.removal.Records {
			add(cli.DateCell(record.FinishedAt), one.outcomes[record.ID], cli.Count(record.Revisions, "revision"))
		}
		if one.removal.Parts > 0 {
			add("", "", cli.Count(one.removal.Parts, "part")+" of a record to come")
		} else if len(one.removal.Records) == 0 {
			add("", "", "nothing yet")
		}
	}
	return cli.Layout{Columns: []cli.Column{
		{Heading: "NAMESPACE"}, {Heading: "NAME"}, {Heading: "UID"}, {Heading: "FINISHED"}, {Heading: "OUTCOME", Spare: 1},
		{Heading: "HOLDS"},
	}}.Print(o.streams.Out, slices.Values(rows))
}

func (o *options) forget(ctx context.Context, one *subject) error {
	if one.needsOptOut() {
		switch one.doubt = o.optOut(ctx, one); {
		case one.doubt != nil && !o.mayDoWithoutOptOut(one):
			return fmt.Errorf("cannot opt it out: %w\n%s", one.doubt, forceAdvice)
		case one.doubt == nil && one.live != nil:
			o.streams.Printf("%s opted out of the archive", one)
		}
	}
	removal, err := o.search.Forget(ctx, &one.Run, false)
	switch {
	case err != nil:
		return err
	case len(removal.Records)+removal.Parts == 0:
		o.streams.Printf("%s (UID %s) has no record in this archive, and will get none", one, one.shortUID())
	default:
		o.streams.Printf("%s (UID %s) forgotten", one, one.shortUID())
	}
	if one.doubt != nil && one.Deletion == nil {
		o.streams.Warnf("%s was not opted out. If it still exists, a daemon that is older than this plugin may save it again", one)
	}
	return nil
}

func (o *options) advise(subjects []*subject) {
	if slices.ContainsFunc(subjects, func(one *subject) bool { return one.live != nil || one.doubt != nil && one.Deletion == nil }) {
		o.streams.Warnf("the cluster keeps a run's manifests and its Pods' logs, with any secret in them, until the run is deleted")
	}
	if !o.looksInCluster() {
		o.streams.Warnf("a run that has no record yet was not looked for; only its name, with no filter, finds such a one in the cluster")
	}
	o.streams.Printf("If a secret was printed, rotate it: it may have been read already, and log collectors and backups keep their copies.")
}
