package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// PrintRecord tells a record in sentences. With details it goes on to the containers and Events.
func PrintRecord(streams *cli.Streams, run *archive.Run, now time.Time, details bool) {
	where := ""
	if run.Namespace != "" {
		where = " in " + run.Namespace
	}
	streams.Printf("%s%s: %s %s", records.Name(run), where, run.Outcome, cli.Relative(run.FinishedAt, now))
	streams.Printf("  It was created at %s, and %s at %s. Its UID is %s.",
		cli.Timestamp(run.CreatedAt), strings.Replace(run.Outcome, string(kinds.Cancelled), "was cancelled", 1),
		cli.Timestamp(run.FinishedAt), run.UID)
	if account := strings.Trim(run.Reason+": "+run.Message, ": "); account != "" {
		streams.Printf("  It said: %s", account)
	}
	streams.Printf("  %s", DescribeDeletion(run))
	revision := ""
	if run.Revision > 1 {
		revision = fmt.Sprintf(" as revision %d", run.Revision)
	}
	streams.Printf("  Its record was saved at %s%s, with %s.",
		cli.Timestamp(run.SavedAt), revision, cli.Count(len(run.Objects), "manifest"))
	if !details {
		streams.Printf("  `kubectl ttl show` and `kubectl ttl logs` have the rest.")
		return
	}
	for _, gap := range run.Gaps {
		streams.Printf("  Note: %s.", gap)
	}
	for _, line := range describeContainers(run.Containers) {
		streams.Printf("  %s", line)
	}
	if len(run.Events) > 0 {
		streams.Printf("  Its Events:")
	}
	for _, event := range run.Events {
		repeats := ""
		if event.Count > 1 {
			repeats = fmt.Sprintf(" (%d times)", event.Count)
		}
		streams.Printf("    %s %s %s, %s %s: %s%s",
			cli.Timestamp(event.At), event.Type, event.Reason, event.Kind, event.Name, event.Message, repeats)
	}
}

// DescribeDeletion says in a sentence when and why ttlgc deleted a run, or that it has not.
func DescribeDeletion(run *archive.Run) string {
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
	return fmt.Sprintf("ttlgc deleted it at %s, after a TTL of %s from %s.", cli.Timestamp(note.At), note.TTL, from)
}
