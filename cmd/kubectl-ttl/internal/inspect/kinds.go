package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

type kindRow struct {
	Resource   string   `json:"resource"`
	Kind       string   `json:"kind"`
	ShortNames []string `json:"shortNames,omitempty"`
	BuiltIn    bool     `json:"builtIn"`
	Optional   bool     `json:"optional,omitempty"` // It is watched only once the config names it.
	Watched    bool     `json:"watched"`
	Served     bool     `json:"served"`
	Version    string   `json:"version,omitempty"`
	Error      string   `json:"error,omitempty"`
}

type kindsOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	format cli.Format
}

func newKindsCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &kindsOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:     "kinds",
		Short:   "List the known kinds, and which of them this cluster serves",
		Example: "  kubectl ttl kinds",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.format.AddFlag(cmd, "wide", "json", "yaml", "name")
	return cmd
}

func (o *kindsOptions) run(ctx context.Context) error {
	rows, err := o.rows(ctx)
	if err != nil {
		return err
	}
	err = o.print(rows)
	for _, row := range rows {
		if row.Optional && row.Served && !row.Watched {
			o.streams.Warnf("this cluster serves %s, but %s", row.Resource, cluster.OptionalKindNote)
		}
	}
	return err
}

func (o *kindsOptions) rows(ctx context.Context) ([]kindRow, error) {
	judge, unknown, err := o.conn.ConfigOrDefault(ctx)
	if err != nil {
		return nil, err
	}
	if err := o.conn.Discover(ctx, judge); err != nil {
		return nil, err
	}
	if unknown != nil {
		o.streams.Warnf("these are the built-in kinds alone: %v", unknown)
	}
	var rows []kindRow
	for _, resource := range judge.KnownKinds().Resources() {
		definition := judge.KnownKinds().Of(resource)[0]
		row := kindRow{
			Resource: resource, Kind: definition.Kind, ShortNames: definition.ShortNames,
			BuiltIn: slices.Contains(kinds.BuiltIn(), definition) || definition.IsOptional(), Optional: definition.IsOptional(),
			Watched: len(judge.Kinds().Of(resource)) > 0,
		}
		if served, err := o.conn.ServedKind(judge.KnownKinds(), resource); err == nil {
			row.Served, row.Version = true, served.API.Version
		} else if !errors.Is(err, cluster.ErrNotServed) {
			row.Error = err.Error()
			o.streams.Warnf("%s: %v", resource, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (o *kindsOptions) print(rows []kindRow) error {
	if o.format.Structured() {
		return o.format.Write(o.streams.Out, map[string][]kindRow{"items": rows})
	}
	if o.format == "name" {
		for _, row := range rows {
			o.streams.Printf("%s", row.Resource)
		}
		return nil
	}
	layout := cli.Layout{Whole: o.format == "wide", Columns: []cli.Column{
		{Heading: "NAME"}, {Heading: "KIND", Spare: 1}, {Heading: "SHORTNAMES", Spare: 2}, {Heading: "BUILT-IN", Spare: 4},
		{Heading: "WATCHED"}, {Heading: "SERVED"}, {Heading: "VERSION", Spare: 3},
	}}
	return layout.Print(o.streams.Out, cli.Rows(rows, func(row kindRow) []any {
		return []any{row.Resource, row.Kind, strings.Join(row.ShortNames, ","), row.BuiltIn, row.Watched, row.Served, row.Version}
	}))
}
