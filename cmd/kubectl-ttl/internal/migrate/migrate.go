// Package migrate holds the command that translates other cleaners' configs, and carries their exceptions over to holds.
//
// A translation errs towards keeping. What it cannot translate is listed, and a rule with ttl: never takes its place
// wherever a later rule could otherwise delete its objects too soon.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

const statusIncomplete = 2

type options struct {
	streams *cli.Streams
	conn    *cluster.Connection

	withHolds bool
	holds     holdsOptions
}

// Commands returns the command migrate.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	o := &options{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "migrate [FILE...]",
		Short: "Translate another cleaner's config, and carry its exceptions over to holds",
		Long: "Print ttlgc's config for that of kube-janitor or Tekton's pruner, with a comment wherever the meaning differs.\n" +
			"What cannot be translated is listed, and the exit status is then 2. Only --holds needs a cluster.\n\n" +
			"FILE is " + acceptedFiles + ".",
		Example: `  # kube-janitor's rules
  kubectl ttl migrate rules.yaml > config.yaml

  # Tekton's pruner, with what Namespaces override
  kubectl get tektonconfig,namespaces -o yaml | kubectl ttl migrate - > config.yaml

  # Hold what other cleaners were told to keep
  kubectl ttl migrate --holds -A`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.checkLine(cmd, args); err != nil {
				return err
			}
			return o.run(cmd.Context(), args)
		},
	}
	cmd.Flags().BoolVar(&o.withHolds, "holds", false, "Carry the other cleaners' exceptions in the cluster over to holds, after asking")
	o.holds.addFlags(cmd)
	return []*cobra.Command{cmd}
}

func (o *options) checkLine(cmd *cobra.Command, paths []string) (err error) {
	switch {
	case o.withHolds && !o.holds.yes && slices.Contains(paths, "-"):
		return errors.New("--holds reads its answer from standard input, so give a file instead of -, or add --yes")
	case o.withHolds:
		return nil
	case len(paths) == 0:
		return errors.New("give the other cleaner's config as FILE, or --holds")
	}
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "holds" {
			err = fmt.Errorf("--%s needs --holds", flag.Name)
		}
	})
	return err
}

func (o *options) run(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return carryOverHolds(ctx, o.streams, o.conn, o.holds)
	}
	gaps, err := o.printConfig(paths)
	if err != nil {
		return err
	}
	if o.withHolds {
		// Standard output holds the config and nothing else.
		if err := carryOverHolds(ctx, cli.NewStreams(o.streams.In, o.streams.ErrOut, o.streams.ErrOut), o.conn, o.holds); err != nil {
			return err
		}
	}
	if gaps > 0 {
		return cli.WithExitStatus(statusIncomplete, fmt.Errorf("the config is valid, but %s could not be translated",
			cli.Count(gaps, "thing")))
	}
	return nil
}

// printConfig returns how many things it could not translate.
func (o *options) printConfig(paths []string) (gaps int, err error) {
	found, err := readSources(o.streams, paths)
	if err != nil {
		return 0, err
	}
	d, err := found.translate()
	if err != nil {
		return 0, err
	}
	text, err := d.checkedText()
	if err != nil {
		return 0, err
	}
	if _, err := io.WriteString(o.streams.Out, text); err != nil {
		return 0, err
	}
	for _, warning := range d.warnings {
		o.streams.Warnf("%s", warning)
	}
	for _, gap := range d.gaps {
		fmt.Fprintln(o.streams.ErrOut, "Not translated:", escape.Line(gap))
	}
	return len(d.gaps), nil
}
