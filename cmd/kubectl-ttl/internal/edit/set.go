package edit

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

type setOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	selection     cluster.Selection
	remove, force bool
}

func newSetCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &setOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "set (KIND/NAME... | KIND -l SELECTOR | namespace/NAME) (TTL | --clear)",
		Short: "Set or clear the TTL of objects, or the default of a CronJob or a Namespace",
		Example: `  # Keep this Job for a week after it finished
  kubectl ttl set job/nightly 7d

  # Every run of a CronJob, old and new
  kubectl ttl set cronjob/nightly 1d,failed=14d

  # A default for a whole Namespace
  kubectl ttl set namespace/ci 1h,failed=2d

  # Back to what the spec, the Namespace or the rules say
  kubectl ttl set jobs -l app=etl --clear`,
		ValidArgsFunction: conn.CompleteObjects(&o.selection),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.selection.AddFlags(cmd)
	cmd.Flags().BoolVar(&o.remove, "clear", false, "Remove the annotation")
	cmd.Flags().BoolVar(&o.force, "force", false, "Go ahead even if something is then deleted at once")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if match := negativeNumberAsFlag.FindStringSubmatch(err.Error()); match != nil {
			return checkTTL(match[1])
		}
		return cmd.Parent().FlagErrorFunc()(cmd, err)
	})
	return cmd
}

func (o *setOptions) run(ctx context.Context, args []string) error {
	change := annotationChange{annotations: map[string]*string{marks.TTLAnnotation: nil}, done: "TTL cleared", refusePast: !o.force}
	if !o.remove {
		if len(args) == 0 || len(args) == 1 && o.selection.Selector == "" {
			return errors.New("give the objects, then a TTL such as 7d or --clear")
		}
		value := strings.TrimSpace(args[len(args)-1])
		if err := checkTTL(value); err != nil {
			return err
		}
		args, change.annotations[marks.TTLAnnotation], change.done = args[:len(args)-1], &value, "TTL set"
	}
	return newEditor(o.streams, o.conn, o.selection, change).apply(ctx, args)
}

func checkTTL(value string) error {
	if err := ttl.Check(value); err != nil {
		return fmt.Errorf("%q is not a TTL: %w", value, err)
	}
	return nil
}

var negativeNumberAsFlag = regexp.MustCompile(`unknown shorthand flag: '[0-9]' in (\S+)`)
