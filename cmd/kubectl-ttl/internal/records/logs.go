package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive"
)

type logsOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *Reader

	pod, container string
	previous       bool
	tail           int

	source recordSource
	record *archive.Run // It is nil if the run has no record.
}

// containerLog is one that the cluster, the record or both may have.
type containerLog struct {
	archive.Container        // It is taken from the record, if that has it.
	liveIn            string // It is the Pod's namespace, while the Pod exists.
	saved             bool
}

func (l containerLog) String() string {
	if l.Previous {
		return l.Pod + "/" + l.Name + " (previous)"
	}
	return l.Pod + "/" + l.Name
}

func newLogsCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &logsOptions{streams: streams, conn: conn, archive: NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print what a job's containers printed, from its Pods or from its record",
		Long: "Print what a job's containers printed: from its Pods while they exist, and otherwise from its record.\n" +
			"Several logs get a heading each. On a terminal, control characters are escaped.",
		Example: `  # Every container of every Pod
  kubectl ttl logs job/nightly

  # The end of one container's
  kubectl ttl logs workflow/etl --pod etl-load-1234 -c main --tail 50`,
		ValidArgsFunction: conn.CompleteObjects(&cluster.Selection{}),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.archive.AddFlags(cmd)
	cmd.Flags().StringVar(&o.pod, "pod", "", "Only the Pod of this `name`")
	cmd.Flags().StringVarP(&o.container, "container", "c", "", "Only the containers of this `name`")
	cmd.Flags().BoolVarP(&o.previous, "previous", "p", false, "The attempt before each container's last restart")
	cmd.Flags().IntVar(&o.tail, "tail", -1, "Only this `number` of lines from the end of each log")
	return cmd
}

func (o *logsOptions) run(ctx context.Context, args []string) error {
	logs, err := o.gather(ctx, args)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(logs), func(l containerLog) bool {
		return l.Previous != o.previous || o.pod != "" && l.Pod != o.pod || o.container != "" && l.Name != o.container
	})
	if len(chosen) == 0 {
		return o.nothingChosen(logs)
	}
	out := cli.EscapeOnTerminal(o.streams.Out)
	defer out.Close()
	var failures []error
	missing := 0
	for _, l := range chosen {
		switch err := o.print(ctx, out, l, len(chosen) > 1); {
		case errors.Is(err, errNoLog) && len(chosen) > 1:
			missing++
			o.streams.Warnf("%s: %v", l, err)
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", l, err))
		}
	}
	if missing == len(chosen) {
		return errors.New("none of its logs can be had")
	}
	return errors.Join(failures...)
}

// gather lists the containers of the live Pods, and those of the record of the same run.
func (o *logsOptions) gather(ctx context.Context, args []string) ([]containerLog, error) {
	source, judge, archiveErr := o.archive.openSource(ctx)
	if judge == nil {
		return nil, archiveErr
	}
	filter, err := o.archive.recordFilter(judge, args)
	if err == nil && filter.Name == "" {
		err = errOneObject
	}
	if err != nil {
		return nil, err
	}
	namespace := o.archive.recordNamespace(judge, cluster.Selection{}, filter.Resource)
	live, logs := o.liveRun(ctx, judge, namespace, filter)
	if live != nil {
		filter.UID, filter.Since = live.uid, live.finishedAt // This rules out earlier runs of the name, and earlier tries.
	}
	if o.source = source; archiveErr == nil && (live == nil || live.finished) {
		o.record, archiveErr = o.archive.newestRecord(ctx, source, namespace, filter)
	}
	if o.record == nil {
		if len(logs) == 0 && live != nil {
			return nil, errors.Join(fmt.Errorf("%s/%s has no Pods that you can read", filter.Resource, filter.Name), archiveErr)
		}
		if len(logs) == 0 {
			return nil, archiveErr
		}
		return logs, nil
	}
	var all []containerLog
	for _, saved := range o.record.Containers {
		l := containerLog{Container: saved, saved: true}
		if i := slices.IndexFunc(logs, func(other containerLog) bool { return other.String() == l.String() }); i >= 0 {
			l.liveIn = logs[i].liveIn
			logs = slices.Delete(logs, i, i+1)
		}
		all = append(all, l)
	}
	return append(all, logs...), nil
}

func (o *logsOptions) nothingChosen(logs []containerLog) error {
	const shown = 20
	if len(logs) == 0 {
		return errors.New(strings.Join(append([]string{"its record has no containers"}, o.record.Gaps...), "; "))
	}
	var names []string
	for _, l := range logs[:min(shown, len(logs))] {
		names = append(names, l.String())
	}
	return fmt.Errorf("no log matches; it has %s: %s", cli.Count(len(logs), "log"), strings.Join(names, ", "))
}

var errNoLog = errors.New("there is no log")

func (o *logsOptions) print(ctx context.Context, out io.Writer, l containerLog, withHeading bool) error {
	var live io.ReadCloser
	why := l.Log.Why
	if l.liveIn != "" {
		var err error
		if live, err = o.openLive(ctx, l); err == nil {
			defer live.Close()
		} else {
			why = cmp.Or(why, err.Error())
		}
	}
	if live == nil && (!l.saved || l.Log.State == archive.Unavailable) {
		return fmt.Errorf("%w: %s", errNoLog, why)
	}
	if withHeading {
		fmt.Fprintf(out, "==> %s <==\n", escape.Line(l.String()))
	}
	lines := &lastLines{out: out, count: o.tail, endLine: withHeading}
	if live != nil {
		_, err := io.Copy(lines, live)
		return errors.Join(err, lines.Close())
	}
	if l.Log.State == archive.Truncated {
		o.streams.Warnf("%s: %s", l, l.Log.Why)
	}
	return errors.Join(o.source.copyLog(ctx, lines, o.record, l.Container), lines.Close())
}
