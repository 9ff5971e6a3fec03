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
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

type logsOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	choice attempts.Choice
	tail   int

	source records.Source
	record *record.Run // It is nil if the run has no record.
	saved  *records.SavedLogs
}

func newLogsCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &logsOptions{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "logs [KIND[/NAME]]",
		Short: "Print what a job's containers printed, from its Pods or from its record",
		Long: "Print what a job's containers printed: from its Pods while they exist, and otherwise from its record.\n" +
			"It takes a run, a scheduler such as cronjob/NAME, a name that ends in *, or only filters, and then the newest run.\n" +
			"For a descendant, such as pod/NAME, it prints only the logs beneath that.\n" +
			"It prints each container's last attempt, or an earlier one if the last has left nothing.\n" +
			"Several logs get a heading each. On a terminal, control characters are escaped.",
		Example: `  # Every container of every Pod
  kubectl ttl logs job/nightly

  # The last failure of a CronJob, and a Pod that an alert has named
  kubectl ttl logs cronjob/nightly --outcome failed
  kubectl ttl logs pod/nightly-29301120-x7k2p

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
	if o.record != nil {
		o.saved = records.NewSavedLogs(o.source, o.record, o.tail)
		defer o.saved.Close()
		chosen = inSavedOrder(chosen, o.saved.Want)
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
		if o.saved != nil && o.saved.IsBroken() {
			return errors.Join(failures...)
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
	picked, err := o.pick(ctx, search)
	if err != nil {
		return nil, err
	}
	run, part := picked.summary(), archive.Named{Resource: search.Filter.Resource, Name: search.Filter.Name}
	subject, isPart := part.Resource+"/"+part.Name, part.Name != "" && !part.Matches(run.Resource, run.Name)
	if o.sayWhich(search, picked, isPart); !isPart {
		subject, part = run.Resource+"/"+run.Name, archive.Named{}
	}
	var live []liveAttempt
	var hidden error
	if picked.live != nil {
		live, hidden = o.liveAttempts(ctx, search, picked.live, part)
	}
	o.source, o.record = search.Source, picked.record
	switch {
	case o.record == nil && len(live) == 0:
		return nil, errors.Join(fmt.Errorf("%s has no Pods that you can read", subject), hidden, picked.noRecord)
	case o.record == nil && hidden != nil:
		o.streams.Warnf("some Pods may be missing: %v", hidden)
	case o.record != nil && isPart:
		saved, err := o.narrow(ctx, part)
		if err != nil {
			return nil, err
		}
		return mergeLogs(saved, live), nil
	}
	return mergeLogs(o.record, live), nil
}

// narrow gives a copy of the record with only the containers beneath some descendants.
func (o *logsOptions) narrow(ctx context.Context, part archive.Named) (*record.Run, error) {
	pods, err := records.PodsBeneath(ctx, o.source, o.record, part)
	if pods.Unplaced > 0 {
		o.streams.Warnf("the record does not say who owned %s; the logs of the whole run include those", cli.Count(pods.Unplaced, "Pod"))
	}
	saved := *o.record
	saved.Containers = slices.DeleteFunc(slices.Clone(saved.Containers), func(c record.Container) bool { return !pods.Has(c) })
	return &saved, err
}

func (o *logsOptions) nothingChosen(all []containerLogs) error {
	const shown = 20
	if len(all) == 0 && len(o.record.Containers) > 0 {
		return errors.New(strings.Join(append([]string{"the run's record has no containers beneath it"}, o.record.Gaps...), "; "))
	}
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
