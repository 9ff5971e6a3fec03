package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/internal/attempts"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
)

type logsOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	choice attempts.Choice
	tail   int

	source records.Source
	record *archive.Run // It is nil if the run has no record.
}

func newLogsCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &logsOptions{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print what a job's containers printed, from its Pods or from its record",
		Long: "Print what a job's containers printed: from its Pods while they exist, and otherwise from its record.\n" +
			"It prints each container's last attempt, or an earlier one if the last has left nothing.\n" +
			"Several logs get a heading each. On a terminal, control characters are escaped.",
		Example: `  # Every container of every Pod
  kubectl ttl logs job/nightly

  # The end of one container's
  kubectl ttl logs workflow/etl --pod etl-load-1234 -c main --tail 50

  # The first try of a container that was restarted
  kubectl ttl logs job/nightly --attempt 1`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("attempt") && (o.choice.Attempt < 1 || o.choice.Previous) {
				return errors.New("--attempt takes a number from 1 on, and does not go with --previous")
			}
			logs, err := o.gather(cmd.Context(), args)
			if err != nil {
				return err
			}
			return o.printChosen(cmd.Context(), logs)
		},
	}
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	cmd.Flags().StringVar(&o.choice.Pod, "pod", "", "Only the Pod of this `name`, or of this UID or its first eight characters")
	cmd.Flags().StringVarP(&o.choice.Container, "container", "c", "", "Only the containers of this `name`")
	cmd.Flags().BoolVarP(&o.choice.Previous, "previous", "p", false, "The attempt before each container's last")
	cmd.Flags().IntVar(&o.choice.Attempt, "attempt", 0, "The attempt of this `number`, which counts from 1 in each Pod")
	cmd.Flags().IntVar(&o.tail, "tail", -1, "Only this `number` of lines from the end of each log")
	return cmd
}

func (o *logsOptions) printChosen(ctx context.Context, all []containerLogs) error {
	chosen := o.choose(all)
	if len(chosen) == 0 {
		return o.nothingChosen(all)
	}
	out := cli.EscapeOnTerminal(o.streams.Out)
	defer out.Close()
	var failures []error
	missing := 0
	for _, logs := range chosen {
		switch err := o.print(ctx, out, logs, len(chosen) > 1); {
		case errors.Is(err, errNoLog) && len(chosen) > 1:
			missing++
			o.streams.Warnf("%s: %v", logs[len(logs)-1], err)
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", logs[len(logs)-1], err))
		}
	}
	o.mentionEarlier(chosen)
	if missing == len(chosen) {
		return errors.New("none of its logs can be had")
	}
	return errors.Join(failures...)
}

// choose returns a list for each log to print. That ends with the chosen attempt, after those that may stand in for it.
func (o *logsOptions) choose(all []containerLogs) (chosen []containerLogs) {
	choice := o.choice
	named := slices.ContainsFunc(all, func(logs containerLogs) bool { return logs[0].Pod == choice.Pod })
	if !named && len(choice.Pod) >= records.ShortUID {
		choice.Pod, choice.PodUID = "", choice.Pod
	}
	for _, logs := range all {
		logs = slices.DeleteFunc(slices.Clone(logs), func(l attemptLog) bool { return !choice.Covers(l.Container) })
		for _, i := range choice.Among(logs.containers()) {
			if choice.Attempt == 0 && !choice.Previous {
				chosen = append(chosen, logs)
				continue
			}
			chosen = append(chosen, logs[i:i+1])
			if last := logs[len(logs)-1]; choice.Previous && last.Attempt > 1 && logs[i].Attempt != last.Attempt-1 && logs[i].Attempt != 0 {
				o.streams.Warnf("%s: attempt %d was not kept; in its place comes %s", last, last.Attempt-1, logs[i])
			}
		}
	}
	return chosen
}

// mentionEarlier takes one line, however many containers were restarted.
func (o *logsOptions) mentionEarlier(chosen []containerLogs) {
	restarted := slices.DeleteFunc(slices.Clone(chosen), func(logs containerLogs) bool { return len(logs) == 1 })
	if len(restarted) == 0 {
		return
	}
	logs, others, flags := restarted[0], "", "--previous"
	if len(restarted) > 1 {
		others = ", and so did " + cli.Count(len(restarted)-1, "other container")
	}
	if logs[0].Attempt != 0 {
		flags += " or --attempt"
	}
	o.streams.Warnf("%s/%s ran more than once (%s)%s; choose with %s", logs[0].Pod, logs[0].Name, logs.earlier(), others, flags)
}

// gather lists the containers of the live Pods, and those of the record of the same run.
func (o *logsOptions) gather(ctx context.Context, args []string) ([]containerLogs, error) {
	search, err := o.archive.SearchOne(ctx, args)
	if err != nil {
		return nil, err
	}
	filter := &search.Filter
	var live *liveObject
	var logs []liveAttempt
	if search.NamesOne() {
		live, logs = o.liveRun(ctx, search.Judge, search.Namespace, *filter)
	}
	if live != nil {
		filter.UID, filter.Since = live.uid, live.finishedAt // This rules out earlier runs of the name, and earlier tries.
	}
	var archiveErr error
	if o.source = search.Source; live == nil || live.finished {
		o.record, archiveErr = search.Newest(ctx)
	}
	if o.record == nil {
		if len(logs) == 0 && live != nil {
			return nil, errors.Join(fmt.Errorf("%s/%s has no Pods that you can read", filter.Resource, filter.Name), archiveErr)
		}
		if len(logs) == 0 {
			return nil, archiveErr
		}
	}
	return mergeLogs(o.record, logs), nil
}

func (o *logsOptions) nothingChosen(all []containerLogs) error {
	const shown = 20
	if len(all) == 0 {
		return errors.New(strings.Join(append([]string{"its record has no containers"}, o.record.Gaps...), "; "))
	}
	var names []string
	for _, logs := range all {
		for _, l := range logs {
			if l.which == "" && l.Attempt > 1 {
				l.which = fmt.Sprint("attempt ", l.Attempt)
			}
			names = append(names, l.String())
		}
	}
	return fmt.Errorf("no log matches; it has %s: %s", cli.Count(len(names), "log"), strings.Join(names[:min(shown, len(names))], ", "))
}
