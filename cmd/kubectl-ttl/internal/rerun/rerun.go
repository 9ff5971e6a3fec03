// Package rerun has the command that creates a new run from a record.
package rerun

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
	"github.com/ttlgc/ttlgc/informers"
)

// These are the values of --dry-run, as in kubectl.
const (
	forReal  = "none"
	onClient = "client"
	onServer = "server"
)

type options struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	sets   []string
	dryRun string
	format cli.Format
}

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	o := &options{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "rerun KIND/NAME",
		Short: "Create a new run from a record",
		Long: "Create a new run from a record, under a new name and with your own rights.\n\n" +
			"The status, owners, holds, generated labels and other tools' marks are dropped.\n" +
			"Values that the record has masked are taken from the first run while that is still there.\n" +
			"Otherwise the command names each, and creates nothing until --set gives them all.",
		Example: `  # Run last night's failure again
  kubectl ttl rerun cronjob/nightly --outcome failed

  # Give a masked variable, and change an image
  kubectl ttl rerun job/migrate --set DB_HOST=db.example.com --set 'spec.template.spec.containers[0].image=migrate:2'

  # Only print the new manifest
  kubectl ttl rerun job/migrate --dry-run -o yaml`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	o.format.AddFlag(cmd, "yaml", "json", "name")
	flags := cmd.Flags()
	flags.StringArrayVar(&o.sets, "set", nil, "Give a variable, a parameter or a field by its path, as `KEY=TEXT` or KEY:=JSON; repeatable")
	flags.StringVar(&o.dryRun, "dry-run", forReal, "Create nothing. With the `mode` server, the API server still checks the new run")
	flags.Lookup("dry-run").NoOptDefVal = onClient
	return []*cobra.Command{cmd}
}

func (o *options) run(ctx context.Context, args []string) error {
	if err := cli.OneOf("--dry-run", []string{forReal, onClient, onServer}, o.dryRun); err != nil {
		return err
	}
	settings, err := parseSettings(o.sets)
	if err != nil {
		return err
	}
	search, err := o.archive.SearchOne(ctx, args)
	if err != nil {
		return err
	}
	run, err := search.Newest(ctx)
	if err != nil {
		return err
	}
	if part := search.Filter.Descendant; part.Name != "" {
		return fmt.Errorf("%s/%s was only a part of %s; `kubectl ttl rerun %s --uid %s` runs all of that again",
			part.Resource, part.Name, nameOf(run), target(run, run.Name), escape.Line(words.ShellWord(run.UID)))
	}
	o.sayf("From %s, with the outcome %s at %s (UID %.*s).", nameOf(run), run.Outcome, cli.Date(run.FinishedAt), records.ShortUID, run.UID)
	d, err := newDraft(run, search.Judge.Config)
	if err != nil {
		return fmt.Errorf("%s cannot be run again: %s", nameOf(run), escape.Line(err.Error()))
	}
	api, unreachable := o.resourceOf(d)
	if unreachable != nil && o.dryRun != onClient {
		return fmt.Errorf("cannot create a new run: %w", unreachable)
	}
	var first *unstructured.Unstructured
	if unreachable == nil {
		first = o.readFirstRun(ctx, api, d)
	}
	taken, err := d.fill(settings, first)
	if err != nil {
		return err
	}
	if taken > 0 {
		o.sayf("Took %s from that object, which is still there.", cli.Count(taken, "masked value"))
	}
	for _, warning := range append(d.warnings, d.mentionsOfFirstRun()...) {
		o.streams.Warnf("%s", warning)
	}
	if err := o.checkAdoption(ctx, d, unreachable); err != nil {
		return err
	}
	result := d.object
	if o.dryRun != onClient {
		if result, err = o.create(ctx, api, d); err != nil {
			return err
		}
	}
	return o.report(run, result)
}

// resourceOf insists on the record's version, since the same fields can mean something else in another.
func (o *options) resourceOf(d *draft) (informers.Resource, error) {
	if o.archive.ClusterGone != nil {
		return informers.Resource{}, o.archive.ClusterGone
	}
	version := d.object.GroupVersionKind().Version
	api, served, err := o.conn.Served.Find(d.kind.Resource, version)
	if err == nil && (!served || api.Version != version) {
		err = fmt.Errorf("this cluster does not serve %s at the record's version, %q", d.kind.Resource, version)
	}
	return api, err
}

func (o *options) report(run *record.Run, result *unstructured.Unstructured) error {
	name := records.ObjectName(run.Resource, run.Kind, result.GetName())
	if o.dryRun == forReal {
		o.sayf("%s created", name)
	} else {
		o.sayf("%s would be created (dry run)", name)
	}
	if run.Scheduler != nil {
		o.sayf("It does not belong to %s, which may start a run beside it.", records.SchedulerName(run))
	}
	if created := target(run, result.GetName()); o.dryRun == forReal {
		if run.Resource == kinds.JobResource || run.Resource == kinds.PodResource {
			o.sayf("Follow its log with `kubectl logs -f %s`.", created)
		}
		o.sayf("Wait for its end with `kubectl ttl wait %s --timeout 1h`.", created)
	}
	switch {
	case o.format.Structured():
		out := cli.EscapeOnTerminal(o.streams.Out)
		return errors.Join(o.format.Write(out, result.Object), out.Close())
	case o.format == "name":
		o.streams.Printf("%s", name)
	}
	return nil
}

// sayf leaves standard output to the format, if there is one.
func (o *options) sayf(format string, args ...any) {
	out := o.streams.Out
	if o.format != "" {
		out = o.streams.ErrOut
	}
	fmt.Fprintln(out, escape.Line(fmt.Sprintf(format, args...)))
}

// nameOf and target are escaped, since an error is printed line by line.
func nameOf(run *record.Run) string { return escape.Line(records.Name(run)) }

func target(run *record.Run, name string) string {
	return escape.Line(words.KubectlTarget(run.Resource, run.Namespace, name))
}
