package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/edit"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// holdsOptions are the flags that only --holds reads.
type holdsOptions struct {
	allNamespaces, yes bool
}

func (o *holdsOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "With --holds, look in all namespaces")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "With --holds, do not ask")
}

func carryOverHolds(ctx context.Context, streams *cli.Streams, conn *cluster.Connection, o holdsOptions) error {
	judge, unknown, err := conn.ConfigOrDefault(ctx)
	if err != nil {
		return err
	}
	if unknown != nil {
		streams.Warnf("only the built-in kinds are searched, unless --config names your config: %v", unknown)
	}
	namespace, err := conn.Namespace(cluster.Selection{AllNamespaces: o.allNamespaces})
	if err != nil {
		return err
	}
	if err := conn.Discover(ctx, judge); err != nil {
		return err
	}
	found := newSurvey(judge, conn.Now)
	unseen := found.read(ctx, conn, namespace)
	todo := found.proposal()
	where := "in the cluster"
	if namespace != "" {
		where = fmt.Sprintf("in the namespace %s (-A looks in all)", namespace)
	}
	if unseen != nil {
		where = "among what could be read " + where
	}
	if len(todo.holds) == 0 {
		streams.Paragraphf(cli.Plain, "No mark of another cleaner needs a hold %s.", where)
		todo.printNotes(streams)
		return unseen
	}
	streams.Paragraphf(cli.Plain, "Other cleaners were told to keep these %s:", where)
	if err := todo.print(streams, view.NamesIn(ctx, conn, judge.KnownKinds())); err != nil {
		return err
	}
	if !o.yes && !streams.Confirm(fmt.Sprintf("Hold %s?", cli.Count(len(todo.holds), "object"))) {
		return errors.Join(unseen, errors.New("nothing was held; add --yes to go ahead without being asked"))
	}
	made, err := edit.CarryOver(ctx, streams, conn, judge, todo.holds)
	streams.Printf("Held %s. `kubectl ttl release` ends a hold.", cli.Count(made, "object"))
	return errors.Join(unseen, err)
}

func (p proposal) print(streams *cli.Streams, names *view.Names) error {
	layout := cli.Layout{Columns: []cli.Column{
		{Heading: "NAMESPACE"}, {Heading: "NAME"}, {Heading: "HOLD"}, {Heading: "MARK", Wraps: true},
	}}
	err := layout.Print(streams.Out, cli.Rows(p.holds, func(hold edit.CarriedHold) []any {
		lasts := "until released"
		if !hold.Until.Equal(ttl.EndOfTime) {
			lasts = "until " + cli.Timestamp(hold.Until)
		}
		return []any{hold.Namespace, names.Object(hold.API.GroupResource().String(), hold.String()), lasts, hold.Mark}
	}))
	p.printNotes(streams)
	return err
}

func (p proposal) printNotes(streams *cli.Streams) {
	for _, note := range slices.Sorted(maps.Keys(p.notes)) {
		streams.Paragraphf(cli.Plain, "%s: %s.", cli.Count(p.notes[note], "object"), note)
	}
	for _, advice := range p.advice {
		streams.Paragraphf(cli.Plain, "%s", advice)
	}
}
