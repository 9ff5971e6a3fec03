package edit

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

type pauseOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	hold holdFlags
}

func newPauseCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &pauseOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Stop all deleting by ttlgc",
		Example: `  kubectl ttl pause --reason "checking the new rules"`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.hold.addFlags(cmd)
	return cmd
}

func (o *pauseOptions) run(ctx context.Context) error {
	annotations, err := o.hold.annotations(o.streams, o.conn.Now)
	if err != nil {
		return err
	}
	if len(annotations) == 0 { // A stop button asks no questions.
		annotations[marks.HoldAnnotation] = new("paused with kubectl ttl pause")
	}
	signHold(ctx, o.conn, annotations)
	if _, err := pressStopButton(ctx, o.conn, annotations); err != nil {
		return err
	}
	o.streams.Printf("ttlgc is paused. The kinds' own TTL fields still fire.")
	return nil
}

// pressStopButton returns the holds that result. It never parses the config, so it works while that is invalid.
func pressStopButton(ctx context.Context, conn *cluster.Connection, annotations map[string]*string) (marks.Holds, error) {
	configMap, err := conn.ReadConfigMap(ctx)
	if err != nil {
		return marks.Holds{}, err
	}
	annotate(configMap, annotations)
	return marks.HoldsOf(configMap), conn.Patch(ctx, cluster.ConfigMapTarget(configMap), verdict.MetadataPatch{Annotations: annotations})
}
