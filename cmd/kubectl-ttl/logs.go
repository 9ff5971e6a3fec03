package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/gc/archive"
)

type logsCommand struct {
	*invocation
	pod, container string
	previous       bool
	tail           int

	source recordSource
	record *archive.Run // nil if there is none
}

// containerLog is one that the cluster, the record or both may have.
type containerLog struct {
	archive.Container        // as in the record, if it is there
	liveIn            string // the Pod's namespace, while the Pod exists
	saved             bool
}

func (l containerLog) String() string {
	if l.Previous {
		return l.Pod + "/" + l.Name + " (previous)"
	}
	return l.Pod + "/" + l.Name
}

func newLogsCommand(s *invocation) *cobra.Command {
	c := &logsCommand{invocation: s}
	cmd := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print what a job's containers printed, from its Pods or from its record",
		Long: "Print what a job's containers printed: from its Pods while they exist, and otherwise from its record.\n" +
			"Several logs get a heading each. On a terminal, control characters are escaped.",
		Example: `  # Every container of every Pod
  kubectl ttl logs job/nightly

  # The end of one container's
  kubectl ttl logs workflow/etl --pod etl-load-1234 -c main --tail 50`,
		ValidArgsFunction: s.completeObjects,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	s.addArchiveFlags(cmd)
	cmd.Flags().StringVar(&c.pod, "pod", "", "Only the Pod of this `name`")
	cmd.Flags().StringVarP(&c.container, "container", "c", "", "Only the containers of this `name`")
	cmd.Flags().BoolVarP(&c.previous, "previous", "p", false, "The attempt before each container's last restart")
	cmd.Flags().IntVar(&c.tail, "tail", -1, "Only this `number` of lines from the end of each log")
	return cmd
}

func (c *logsCommand) run(ctx context.Context, args []string) error {
	logs, err := c.gather(ctx, args)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(logs), func(l containerLog) bool {
		return l.Previous != c.previous || c.pod != "" && l.Pod != c.pod || c.container != "" && l.Name != c.container
	})
	if len(chosen) == 0 {
		return c.nothingChosen(logs)
	}
	out := escapeOnTerminal(c.out)
	defer out.Close()
	var failures []error
	missing := 0
	for _, l := range chosen {
		switch err := c.print(ctx, out, l, len(chosen) > 1); {
		case errors.Is(err, errNoLog) && len(chosen) > 1:
			missing++
			c.warnf("%s: %v", l, err)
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
func (c *logsCommand) gather(ctx context.Context, args []string) ([]containerLog, error) {
	source, config, archiveErr := c.records(ctx)
	if config == nil {
		return nil, archiveErr
	}
	filter, err := c.recordFilter(config, args)
	if err == nil && filter.Name == "" {
		err = errOneObject
	}
	if err != nil {
		return nil, err
	}
	namespace := c.recordNamespace(config, filter.Resource)
	live, logs := c.liveRun(ctx, config, namespace, filter)
	if live != nil {
		filter.UID, filter.Since = live.uid, live.finishedAt // not an earlier run of the name, nor an earlier try of this one
	}
	if c.source = source; archiveErr == nil && (live == nil || live.finished) {
		c.record, archiveErr = c.newestRecord(ctx, source, namespace, filter)
	}
	if c.record == nil {
		if len(logs) == 0 && live != nil {
			return nil, errors.Join(fmt.Errorf("%s/%s has no Pods that you can read", filter.Resource, filter.Name), archiveErr)
		}
		if len(logs) == 0 {
			return nil, archiveErr
		}
		return logs, nil
	}
	var all []containerLog
	for _, saved := range c.record.Containers {
		l := containerLog{Container: saved, saved: true}
		if i := slices.IndexFunc(logs, func(other containerLog) bool { return other.String() == l.String() }); i >= 0 {
			l.liveIn = logs[i].liveIn
			logs = slices.Delete(logs, i, i+1)
		}
		all = append(all, l)
	}
	return append(all, logs...), nil
}

func (c *logsCommand) nothingChosen(logs []containerLog) error {
	const shown = 20
	if len(logs) == 0 {
		return errors.New(strings.Join(append([]string{"its record has no containers"}, c.record.Gaps...), "; "))
	}
	var names []string
	for _, l := range logs[:min(shown, len(logs))] {
		names = append(names, l.String())
	}
	return fmt.Errorf("no log matches; it has %s: %s", count(len(logs), "log"), strings.Join(names, ", "))
}

var errNoLog = errors.New("there is no log")

func (c *logsCommand) print(ctx context.Context, out io.Writer, l containerLog, withHeading bool) error {
	var live io.ReadCloser
	why := l.Log.Why
	if l.liveIn != "" {
		var err error
		if live, err = c.openLive(ctx, l); err == nil {
			defer live.Close()
		} else {
			why = cmp.Or(why, err.Error())
		}
	}
	if live == nil && (!l.saved || l.Log.State == archive.Unavailable) {
		return fmt.Errorf("%w: %s", errNoLog, why)
	}
	if withHeading {
		fmt.Fprintf(out, "==> %s <==\n", printable(l.String()))
	}
	lines := &lastLines{out: out, count: c.tail, endLine: withHeading}
	if live != nil {
		_, err := io.Copy(lines, live)
		return errors.Join(err, lines.Close())
	}
	if l.Log.State == archive.Truncated {
		c.warnf("%s: %s", l, l.Log.Why)
	}
	return errors.Join(c.source.copyLog(ctx, lines, c.record, l.Container), lines.Close())
}
