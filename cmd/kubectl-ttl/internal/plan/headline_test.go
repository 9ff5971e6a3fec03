package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

const childOfOld = "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: old, uid: old, controller: true}]"

func TestTheHeadlineCountsWhatIsOverdueInGrace(t *testing.T) {
	for length, want := range map[string]string{
		"0":     "2 at once, and 1 when it expires in 23h",
		"3h":    "1 at once, 1 overdue one when grace ends in 3h, and 1 when it expires in 23h",
		"never": "1 at once, 1 overdue one on approval, and 1 when it expires in 23h",
	} {
		f := plugintest.New(t, "grace: "+length+"\nrules: [{resources: [jobs], ttl: 30m}]")
		f.Eval.Judge = verdict.InstalledJudge(f.Eval.Judge.Config, grace.Installation{})
		predictions := predict(f, f.Job("old", "Complete", ""), f.Job("child", "Complete", childOfOld), f.Job("running", "", ""),
			f.Job("own", "Complete", plugintest.TTL("0")), f.Job("new", "Complete", plugintest.TTL("1d")),
			f.Job("kept", "Complete", plugintest.TTL("never")))
		if got := when(predictions, plugintest.Now()); got != want {
			t.Errorf("grace %s: got %q", length, got)
		}
		got := howMuch(predictions, []view.VolumeClaim{{Size: "1Gi"}, {Size: "512Mi"}})
		if got != "3 objects, plus 1 child and 1.5Gi of storage, in 1 namespace" {
			t.Errorf("grace %s: got %q", length, got)
		}
	}
}

func TestApproveSumsUpUnlessWide(t *testing.T) {
	f := plugintest.New(t, "rules: [{name: all, resources: [jobs], ttl: 30m}]")
	jobs := []cluster.Fetched{f.Job("child", "Complete", childOfOld), f.Job("unapproved", "Complete", ""), f.Job("old", "Complete", "")}
	for i := range 599 {
		jobs = append(jobs, f.Job(fmt.Sprint("job-", i), "Complete", ""))
	}
	installed := &scenario{f.Eval, f.Subjects(jobs...)}
	going := installed.subjects[2:]
	printed := func(wide bool) string {
		var out strings.Builder
		s := screen{Streams: cli.NewStreams(nil, &out, nil), wide: wide}
		if err := s.printApproval(f.Eval, going, installed.onApproval(going), cautions{}); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = `Approving immediately deletes 600 objects, plus 1 child, in 1 namespace.

NAMESPACE   KIND         OBJECTS   OLDEST    NEWEST    TTL   SOURCE
ci          jobs.batch   600       60m ago   60m ago   30m   rule:all
-o wide names each object.
`
	if got := printed(false); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := strings.Count(printed(true), "\nci "); got != 600 {
		t.Errorf("-o wide has %d rows", got)
	}
}

func TestTheHeadlineGivesTheFirstEndOfGrace(t *testing.T) {
	now := plugintest.Now()
	waiting := func(left time.Duration) prediction {
		return prediction{verdict: verdict.Verdict{Grace: true, OverdueSince: now.Add(-time.Hour), ExpiresAt: now.Add(left)}}
	}
	if got := when([]prediction{waiting(23 * time.Hour), waiting(5 * time.Minute)}, now); !strings.HasSuffix(got, "(the first in 5m)") {
		t.Error(got)
	}
}
