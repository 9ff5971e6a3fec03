package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// job has finished unless it is running, and has a deadline of its own unless days is 0.
type job struct {
	name, owners string
	days         time.Duration
	running      bool
}

func reportOn(t *testing.T, jobs ...job) *findings.Report {
	t.Helper()
	f, c, fates := plugintest.New(t, ""), newCensus(plugintest.Now(), ""), map[string]ownFate{}
	for _, j := range jobs {
		var refs []string
		for owner := range strings.FieldsSeq(j.owners) {
			refs = append(refs, fmt.Sprintf("{apiVersion: batch/v1, kind: Job, name: %[1]s, uid: %[1]s}", owner))
		}
		condition := map[bool]string{false: "Complete"}[j.running]
		fetched := f.Job(j.name, condition, "ownerReferences: ["+strings.Join(refs, ", ")+"]")
		c.add(&object{Object: slim.Reduce(f.Eval.Judge.Config, fetched.Definition, fetched.Object), bytes: 100}, fetched.Object)
		if fates[j.name] = (ownFate{kept: "no-ttl"}); j.days != 0 {
			fates[j.name] = ownFate{deadline: c.now.Add(j.days * ttl.Day), rule: j.name, deleted: true}
		}
	}
	report := &findings.Report{At: c.now}
	c.fill(report, func(one *object) ownFate { return fates[one.Name()] })
	return report
}

func TestEachObjectCountsOnceAndGoesOnce(t *testing.T) {
	for name, c := range map[string]struct {
		jobs []job
		want string
	}{
		"a tree": {
			[]job{{name: "a", days: -1}, {name: "b", owners: "a"}, {name: "c", owners: "b"}},
			"1+2, never 0+0, a 3 3",
		},
		"a dependent that goes first": {
			[]job{{name: "a", days: 30}, {name: "b", owners: "a", days: -1}, {name: "c", owners: "b"}},
			"1+2, never 0+0, b 2 2, a 0 1",
		},
		"both overdue": {[]job{{name: "a", days: -1}, {name: "b", owners: "a", days: -9}}, "1+1, never 0+0, a 2 2"},
		"two owners, of which one stays": {
			[]job{{name: "a", days: -1}, {name: "b"}, {name: "c", owners: "a b"}},
			"2+1, never 1+1, a 1 1",
		},
		"two owners that go": {
			[]job{{name: "a", days: -1}, {name: "b", days: 2}, {name: "c", owners: "a b"}},
			"2+1, never 0+0, b 0 2, a 1 1",
		},
		"an owner that was not seen": {[]job{{name: "a", owners: "unseen"}}, "1+0, never 1+0"},
		"an owner at work":           {[]job{{name: "a", running: true}, {name: "b", owners: "a"}}, "0+0, never 0+0"},
		"a cycle":                    {[]job{{name: "a", owners: "b"}, {name: "b", owners: "a"}}, "1+1, never 1+1"},
		"beyond the forecast":        {[]job{{name: "a", days: 31}}, "1+0, never 0+0"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				r := reportOn(t, c.jobs...)
				never := r.Total.NeverDeleted
				got, removed := fmt.Sprintf("%d+%d, never %d+%d", r.Total.Runs, r.Total.Dependents, never.Runs, never.Dependents), 0
				for _, rule := range r.Forecast.Rules {
					got += fmt.Sprintf(", %s %d %d", rule.Name, rule.Now.Objects(), rule.In30Days.Objects())
					removed += rule.In30Days.Objects()
				}
				if got != c.want || r.Forecast.Days[lastDay].Objects() != removed || r.Total.Bytes != int64(100*r.Total.Objects()) {
					t.Errorf("got %q, want %q: %+v", got, c.want, r)
				}
				slices.Reverse(c.jobs)
			}
		})
	}
}

func textOf(t *testing.T, report *findings.Report, wide bool) string {
	t.Helper()
	var out strings.Builder
	if err := (printer{Streams: cli.NewStreams(nil, &out, &out), Report: report, wide: wide}).print(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnEmptyClusterGetsOneSentence(t *testing.T) {
	if got := textOf(t, reportOn(t), false); got != "This cluster has no finished runs.\n" {
		t.Error(got)
	}
}

func TestTheTextFitsAScreenAndStaysText(t *testing.T) {
	var jobs []job
	for i := range 40 {
		jobs = append(jobs, job{name: fmt.Sprintf("%s%c-%d", strings.Repeat("long-", 10), 'a'+i/2, i)})
	}
	report := reportOn(t, jobs...)
	report.Stuck.Unfinished = []findings.StuckObject{
		{Resource: "jobs.batch", Namespace: "ci", Name: "stuck", Cause: "image pull", Detail: strings.Repeat("\x1b[2J word ", 20)},
	}
	text := textOf(t, report, false)
	for line := range strings.Lines(text) {
		if utf8.RuneCountInString(line) > cli.Width+1 || strings.Contains(line, "\x1b") {
			t.Errorf("%q", line)
		}
	}
	if !strings.Contains(text, "(15 more in -o wide)") || strings.Count(textOf(t, report, true), strings.Repeat("long-", 10)) != 20 {
		t.Error(text)
	}
}

func TestALimitCountsOnlyIfItWillBeReached(t *testing.T) {
	daily, halted := kinds.SchedulerState{Period: ttl.Day}, kinds.SchedulerState{Period: ttl.Day, Halted: true}
	yearly := kinds.SchedulerState{Period: 366 * ttl.Day}
	expect.Equal(t, []pruning{pruned, prunedAfterAYear, pruned, notPruned, pruned, pruned, pruned}, []pruning{
		pruningOf(daily, 3, 0), pruningOf(daily, 1000, 0), pruningOf(daily, 1000, 900), pruningOf(halted, 3, 2), pruningOf(halted, 3, 3),
		pruningOf(yearly, 1, 0), pruningOf(kinds.SchedulerState{}, 100, 0),
	})
}

func TestTheDaemonDeletesNothingOfAKindThatItCannotWatch(t *testing.T) {
	f := plugintest.New(t, "")
	subject, both := f.Subjects(f.Job("a", "Complete", plugintest.TTL("7d")))[0], &scenario{eval: f.Eval}
	f.Conn.DaemonFacts = &cluster.DaemonFacts{ConfigMap: &metav1.ObjectMeta{}}
	for notReady, deleted := range map[string]bool{"pods": true, "jobs.batch": false} {
		f.Conn.DaemonFacts.Daemon = &status.Daemon{NotReady: []string{notReady}}
		var c configs
		(&options{conn: f.Conn}).readDaemon(&c, f.Eval.Judge)
		plugintest.Says(t, strings.Join(c.unseen, " "), "cannot watch "+notReady)
		s := &survey{snap: f.Snapshot, planned: both, today: both, unwatched: c.unwatched}
		expect.Equal(t, deleted, s.judge(&object{Object: subject.Object, planned: subject, today: subject}).deleted)
	}
}

func TestHealthyLongRunsDoNotHideFaults(t *testing.T) {
	report := reportOn(t)
	report.Stuck.Unfinished = append(slices.Repeat([]findings.StuckObject{{Name: "stream", Cause: "running"}}, 9),
		findings.StuckObject{Name: "broken", Cause: "image pull"})
	plugintest.Says(t, textOf(t, report, false), "image pull")
}
