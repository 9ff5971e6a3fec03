package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

var errOneObject = errors.New("say which object: KIND/NAME")

func newShowCommand(s *invocation) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "show KIND/NAME",
		Short: "Say what happened to a job, from its record",
		Example: `  # How it ended, its containers and Events, and when it was deleted
  kubectl ttl show job/nightly

  # Its manifest
  kubectl ttl show job/nightly -o yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := s.recordOf(cmd.Context(), args)
			switch {
			case err != nil:
				return err
			case format == "record":
				return s.writeEscaped("json", run)
			case format.structured():
				return s.writeEscaped(format, run.Manifest)
			}
			s.printRecord(run, true)
			return nil
		},
	}
	s.addArchiveFlags(cmd)
	format.addFlag(cmd, "yaml", "json", "record")
	return cmd
}

func (s *invocation) writeEscaped(format outputFormat, value any) error {
	out := escapeOnTerminal(s.out)
	return errors.Join(format.write(out, value), out.Close())
}

func (s *invocation) recordOf(ctx context.Context, args []string) (*archive.Run, error) {
	source, config, err := s.records(ctx)
	if err != nil {
		return nil, err
	}
	filter, err := s.recordFilter(config, args)
	if err == nil && filter.Name == "" {
		err = errOneObject
	}
	if err != nil {
		return nil, err
	}
	return s.newestRecord(ctx, source, s.recordNamespace(config, filter.Resource), filter)
}

// printRecord tells a record in sentences. With details it goes on to the containers and Events.
func (s *invocation) printRecord(run *archive.Run, details bool) {
	where := ""
	if run.Namespace != "" {
		where = " in " + run.Namespace
	}
	s.printf("%s%s: %s %s", recordName(run), where, run.Outcome, relative(run.FinishedAt, s.now))
	s.printf("  It was created at %s, and %s at %s. Its UID is %s.",
		timestamp(run.CreatedAt), strings.Replace(run.Outcome, string(kinds.Cancelled), "was cancelled", 1),
		timestamp(run.FinishedAt), run.UID)
	if account := strings.Trim(run.Reason+": "+run.Message, ": "); account != "" {
		s.printf("  It said: %s", account)
	}
	s.printf("  %s", describeDeletion(run))
	s.printf("  Its record was saved at %s, with %s.", timestamp(run.SavedAt), count(len(run.Objects), "manifest"))
	if !details {
		s.printf("  `kubectl ttl show` and `kubectl ttl logs` have the rest.")
		return
	}
	for _, gap := range run.Gaps {
		s.printf("  Note: %s.", gap)
	}
	for _, c := range run.Containers {
		s.printf("  %s", describeContainer(c))
	}
	if len(run.Events) > 0 {
		s.printf("  Its Events:")
	}
	for _, event := range run.Events {
		repeats := ""
		if event.Count > 1 {
			repeats = fmt.Sprintf(" (%d times)", event.Count)
		}
		s.printf("    %s %s %s, %s %s: %s%s", timestamp(event.At), event.Type, event.Reason, event.Kind, event.Name, event.Message, repeats)
	}
}

func describeDeletion(run *archive.Run) string {
	note := run.Deletion
	if note == nil {
		return "ttlgc has noted no deletion, so it is still there, or something else has deleted it."
	}
	from := map[ttl.Source]string{
		ttl.SourceObject: "its own annotation", ttl.SourceSpec: "its spec", ttl.SourceScheduler: "its scheduler's annotation",
		ttl.SourcePolicy: "the RetentionPolicy's rule " + note.Rule, ttl.SourceNamespace: "its Namespace's annotation",
		ttl.SourceRule: fmt.Sprintf("rule %q", note.Rule),
	}[ttl.Source(note.Source)]
	if note.CappedBy != "" {
		from += ", as cut by " + note.CappedBy
	}
	return fmt.Sprintf("ttlgc deleted it at %s, after a TTL of %s from %s.", timestamp(note.At), note.TTL, from)
}

func describeContainer(c archive.Container) string {
	who := "Container " + c.Name
	if c.Init {
		who = "Init container " + c.Name
	}
	if c.Previous {
		who += ", in its previous attempt,"
	}
	end := "had not ended"
	if c.ExitCode != nil {
		end = fmt.Sprintf("exited with %d", *c.ExitCode)
	}
	if c.Reason != "" {
		end += " (" + c.Reason + ")"
	}
	return fmt.Sprintf("%s of Pod %s %s. Its log is %s.", who, c.Pod, end, strings.TrimSuffix(string(c.Log.State)+": "+c.Log.Why, ": "))
}

// explainFromRecord is for an object that explain could not read. It returns that error again unless there is a record.
func (c *explainCommand) explainFromRecord(ctx context.Context, args []string, liveErr error) error {
	references, _ := splitArguments(args)
	isGone := apierrors.IsNotFound(liveErr) || errors.Is(liveErr, errNotServed)
	if len(references) != 1 || references[0].name == "" || !isGone && c.archiveURL() == "" {
		return liveErr
	}
	run, err := c.recordOf(ctx, args)
	switch {
	case !isGone && c.archive.clusterGone == nil:
		return liveErr
	case err != nil:
		return fmt.Errorf("%w\n%w", liveErr, err)
	case !isGone:
		c.warnf("the cluster cannot be reached, so this is from the archive alone: %v", c.archive.clusterGone)
	}
	if !c.format.structured() {
		c.printRecord(run, false)
		return nil
	}
	gone := item{
		Resource: run.Resource, Namespace: run.Namespace, Name: run.Name, State: stateGone, Archive: true,
		Outcome: kinds.Outcome(run.Outcome), FinishedAt: timestamp(run.FinishedAt), Message: printable(describeDeletion(run)),
	}
	if note := run.Deletion; note != nil {
		gone.TTL, gone.Source, gone.Rule = note.TTL, ttl.Source(note.Source), note.Rule
	}
	return c.format.write(c.out, map[string][]item{"items": {gone}})
}

// stateGone is that of an object which only the archive still knows.
const stateGone verdict.State = "gone"
