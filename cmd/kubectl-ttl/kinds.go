package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const onlyIfNamed = "ttlgc watches that kind only once its config names it, in resources or in a rule"

type kindRow struct {
	Resource   string   `json:"resource"`
	Kind       string   `json:"kind"`
	ShortNames []string `json:"shortNames,omitempty"`
	BuiltIn    bool     `json:"builtIn"`
	Optional   bool     `json:"optional,omitempty"` // watched only once the config names it
	Watched    bool     `json:"watched"`
	Served     bool     `json:"served"`
	Version    string   `json:"version,omitempty"`
	Error      string   `json:"error,omitempty"`
}

func newKindsCommand(s *invocation) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "kinds",
		Short:   "List the known kinds, and which of them this cluster serves",
		Example: "  kubectl ttl kinds",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rows, err := s.kindRows(cmd.Context())
			if err != nil {
				return err
			}
			err = s.printKinds(format, rows)
			for _, row := range rows {
				if row.Optional && row.Served && !row.Watched {
					s.warnf("this cluster serves %s, but %s", row.Resource, onlyIfNamed)
				}
			}
			return err
		},
	}
	format.addFlag(cmd, "wide", "json", "yaml", "name")
	return cmd
}

func (s *invocation) kindRows(ctx context.Context) ([]kindRow, error) {
	config, unknown, err := s.configOrDefault(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.discover(ctx, config); err != nil {
		return nil, err
	}
	if unknown != nil {
		s.warnf("these are the built-in kinds alone: %v", unknown)
	}
	var rows []kindRow
	for _, resource := range config.KnownKinds().Resources() {
		definition := config.KnownKinds().Of(resource)[0]
		row := kindRow{
			Resource: resource, Kind: definition.Kind, ShortNames: definition.ShortNames,
			BuiltIn: slices.Contains(kinds.BuiltIn(), definition) || definition.IsOptional(), Optional: definition.IsOptional(),
			Watched: len(config.Kinds().Of(resource)) > 0,
		}
		if served, err := s.serve(config.KnownKinds(), resource); err == nil {
			row.Served, row.Version = true, served.api.Version
		} else if !errors.Is(err, errNotServed) {
			row.Error = err.Error()
			s.warnf("%s: %v", resource, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (s *invocation) printKinds(format outputFormat, rows []kindRow) error {
	if format.structured() {
		return format.write(s.out, map[string][]kindRow{"items": rows})
	}
	t := newTable(s.out)
	if format != "name" {
		t.row("NAME", "KIND", "SHORTNAMES", "BUILT-IN", "WATCHED", "SERVED", "VERSION")
	}
	for _, row := range rows {
		if format == "name" {
			t.row(row.Resource)
		} else {
			t.row(row.Resource, row.Kind, strings.Join(row.ShortNames, ","), row.BuiltIn, row.Watched, row.Served, row.Version)
		}
	}
	return t.Flush()
}
