package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/archive/tasks"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// teller tells one record in sentences.
type teller struct {
	streams *cli.Streams
	source  records.Source
	run     *record.Run
	named   archive.Named // It is the descendant that the user asked for, if any.

	tree     tasks.Tree
	failures []record.Failure
	// told has the Pods that were told of at length, so that a shortened list keeps them.
	told map[podID]bool
}

// tell starts with the cause of a failure, and ends with the containers and Events.
func (t *teller) tell(ctx context.Context, now time.Time, presence string) {
	t.told = map[podID]bool{}
	t.tellHeadline(now)
	if succeeded := t.run.Outcome == string(kinds.Succeeded); !succeeded || t.named.Resource != "" {
		err := records.EachObject(ctx, t.source, t.run, func(resource string, manifest map[string]any) { t.tree.Add(resource, manifest) })
		t.failures = t.run.Failures(&t.tree)
		if err != nil {
			t.say("What failed first cannot be told, since the manifests of its descendants cannot be read: %v.", err)
			t.tree, t.failures = tasks.Tree{}, nil
		} else if !succeeded {
			t.tellCause(ctx)
		}
		t.tellNamed(ctx)
		t.streams.Printf("")
	}
	t.tellRun(presence)
	for _, gap := range t.run.Gaps {
		t.say("Note: %s.", gap)
	}
	t.tellPods()
	t.tellEvents()
}

// PrintSummary tells how a run ended and what became of it, and leaves the rest to show.
func PrintSummary(ctx context.Context, streams *cli.Streams, conn *cluster.Connection, search *records.Search, clusterGone error,
	run *record.Run) {
	t := &teller{streams: streams, run: run, named: search.Filter.Descendant}
	t.tellHeadline(conn.Now)
	t.tellRun(askCluster(ctx, conn, search, clusterGone, run))
	t.say("`kubectl ttl show` and `kubectl ttl logs` have the rest.")
}

func (t *teller) say(format string, args ...any) { t.streams.Printf("  "+format, args...) }

func (t *teller) tellHeadline(now time.Time) {
	run, where := t.run, ""
	if run.Namespace != "" {
		where = " in " + run.Namespace
	}
	t.streams.Printf("%s%s: %s %s, at %s", records.Name(run), where, run.Outcome,
		cli.Relative(run.FinishedAt, now), cli.Date(run.FinishedAt))
	if t.named.Resource != "" {
		t.say("This is the run that %s/%s was part of.", t.named.Resource, t.named.Name)
	}
}

func (t *teller) tellRun(presence string) {
	run, made := t.run, "created"
	if run.Scheduler != nil {
		made = "made by " + records.SchedulerName(run)
	}
	if !run.CreatedAt.IsZero() {
		made += " at " + cli.Date(run.CreatedAt)
	}
	if took := records.Took(run); took != "" {
		made += ", and took " + took
	}
	t.say("The %s was %s. Its UID is %s.", cmp.Or(run.Kind, "run"), made, run.UID)
	if account := accountOf(run.Reason, run.Message); account != "" && !t.ledWithAccount() {
		t.say("It said: %s", account)
	}
	t.say("%s", presence)
	revision := ""
	if run.Revision > 1 {
		revision = fmt.Sprintf(" as revision %d", run.Revision)
	}
	t.say("Its record was saved at %s%s, with %s.", cli.Date(run.SavedAt), revision, cli.Count(len(run.Objects), "manifest"))
}

func accountOf(reason, message string) string {
	const longest = 2000
	return shorten(strings.Trim(reason+": "+strings.TrimSpace(message), ": "), longest)
}

// DescribeDeletion says in a sentence when and why ttlgc deleted a run, or that it has not. It is for programs, so its time is in UTC.
func DescribeDeletion(run *record.Run) string {
	if run.Deletion == nil {
		return "ttlgc has noted no deletion of its own."
	}
	return describeNote(run.Deletion, cli.Timestamp)
}

func describeNote(note *record.Deletion, date func(time.Time) string) string {
	from := map[ttl.Source]string{
		ttl.SourceObject: "its own annotation", ttl.SourceSpec: "its spec", ttl.SourceScheduler: "its scheduler's annotation",
		ttl.SourcePolicy: "the RetentionPolicy's rule " + note.Rule, ttl.SourceNamespace: "its Namespace's annotation",
		ttl.SourceRule: fmt.Sprintf("rule %q", note.Rule),
	}[ttl.Source(note.Source)]
	if note.CappedBy != "" {
		from += ", as cut by " + note.CappedBy
	}
	return fmt.Sprintf("ttlgc deleted it at %s, after a TTL of %s from %s.", date(note.At), note.TTL, from)
}
