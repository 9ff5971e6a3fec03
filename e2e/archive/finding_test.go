package archive

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// The older records are written by the last release, if that is at hand. Each search is made through the API and on the store.
func testFindingRuns(e *harness.Env, s harness.Store) {
	tenant := e.Tenant("team")
	tenant.AwaitRight("list records")
	ways := []string{tenant.Flag, "--archive=" + s.URL}

	nightly := workload.CronJob("nightly", "", `schedule: "@daily"`)
	nightly.SetNamespace("team")
	nightly = e.CreateObject(nightly)
	today := time.Now().UTC().Truncate(24 * time.Hour)
	run := func(name string, daysAgo int, state, owner string, schedulers ...*cluster.Object) *cluster.Object {
		b := workload.Job(name).In("team").TTL("0").State(state).Label("owner", owner).At(today.AddDate(0, 0, -daysAgo).Add(3 * time.Hour))
		return harness.FinishWithPods(e, b.OwnedBy(schedulers...), harness.PodOnNode(name+"-pod"))
	}
	finds := func(searches map[string]string) {
		e.T.Helper()
		for line, want := range searches {
			for _, way := range ways {
				e.Equal(line+": "+want, line+": "+strings.Join(harness.ArchivedNames(e, "-n team "+line, way), " "))
			}
		}
	}

	old := e.RunRelease(ofLastRelease(e, "ttlgc"))
	e.Gone(run("nightly-1", 9, "succeeded", "data", nightly), run("by-hand", 8, "failed", "data", nightly),
		run("nightly-report", 7, "failed", "web"))
	old.Terminate()
	e.Equal(0, old.ExitCode())
	e.Run("the records of the last release", func() {
		finds(map[string]string{"cronjob/nightly": "by-hand nightly-1", "-l owner=web": "nightly-report", "pod/by-hand-pod": "by-hand"})
	})

	daemon := e.RunInstalled()
	defer func() { // It gives up the Lease, so that the next daemon need not wait for that.
		daemon.Terminate()
		e.Equal(0, daemon.ExitCode())
	}()
	e.Gone(run("nightly-2", 2, "failed", "data", nightly))
	e.Eventually("all are in the index, which says so", func() bool {
		return len(slices.DeleteFunc(s.Keys(), func(key string) bool { return !strings.Contains(key, "/index/") })) == 5
	})
	e.Run("each way of naming runs", func() {
		day := func(ago int) string { return today.AddDate(0, 0, -ago).Format(time.DateOnly + "T15:04Z") }
		finds(map[string]string{
			"cronjob/nightly": "nightly-2 by-hand nightly-1", "cj night* --outcome failed": "nightly-2 by-hand", "cronjob/night": "",
			"job/nightly-*": "nightly-2 nightly-report nightly-1", "pod/nightly-2-pod": "nightly-2", "pod/nightly-r*": "nightly-report",
			"-l owner!=web --before 3d": "by-hand nightly-1", "--since " + day(8) + " --before " + day(7): "by-hand",
		})
	})
	e.Run("the table and the JSON", func() {
		history := e.Cluster.Kubectl(e.Ctx, "ttl", "history", "cronjob/nightly", "-o=wide", ways[0])
		history.Env = append(history.Env, "TZ=UTC")
		e.Contains(harness.Squeezed(e.Exec(history).Succeeds().Out), "SCHEDULER", " cronjob.batch/nightly ",
			"job.batch/by-hand failed "+today.AddDate(0, 0, -8).Format("Mon 2006-01-02")+" 03:00 UTC")
		var list struct{ Items []record.Run }
		e.Must(json.Unmarshal([]byte(e.Kubectl("ttl history cronjob/nightly -o json", ways[0]).Out), &list))
		for _, run := range list.Items {
			e.Equal("data nightly", run.Labels["owner"]+" "+run.Scheduler.Name)
		}
		e.Contains(e.Kubectl("ttl history cronjob/daily", ways[0]).ErrOut, "No records found for cronjobs.batch/daily in team")
	})
	e.Run("history says that there are more only if there are", func() {
		for _, way := range ways {
			e.Equal("", e.Kubectl("ttl history -n team -l owner!=data --limit 1", way).ErrOut)
			e.Contains(e.Kubectl("ttl history -n team -l owner!=web --limit 2", way).ErrOut, "--limit shows more")
		}
	})
	e.Run("the last release's plugin reads today's records", func() {
		for _, way := range ways {
			for line, want := range map[string]string{
				"history --outcome failed --since 3d": "nightly-2", "show job/nightly-2": "nightly-2-pod",
				"logs job/nightly-2": "output of nightly-2-pod", "explain job/nightly-2 -o json": `"gone"`,
			} {
				args := append(strings.Fields(line), "-n=team", way)
				e.Contains(e.Exec(e.Cluster.Command(e.Ctx, ofLastRelease(e, "kubectl-ttl"), args...)).Succeeds().Out, want)
			}
		}
	})
	e.Run("names of deleted runs complete", func() {
		for typed, want := range map[string]string{
			"show job/nightly-": "job/nightly-1 job/nightly-2 job/nightly-report", "logs job by": "by-hand",
			"history cronjob/": "cronjob/nightly", "history cron": "cronjob.batch/",
		} {
			words := strings.Fields(typed)
			args := slices.Concat([]string{"__complete", words[0], ways[0]}, words[1:])
			offers, _, _ := strings.Cut(e.Exec(e.Cluster.Command(e.Ctx, cluster.Tool("E2E_BIN", "kubectl-ttl"), args...)).Out, ":")
			e.Equal(want, strings.Join(strings.Fields(offers), " "))
		}
	})
}

// ofLastRelease gives one of its programs, or else today's.
func ofLastRelease(e *harness.Env, name string) string {
	if releases := strings.Fields(os.Getenv("E2E_RELEASES")); len(releases) > 0 {
		return filepath.Join(releases[len(releases)-1], "bin", name)
	}
	harness.Note(e.T, "did not run the last release, which is not in this checkout's history")
	return cluster.Tool("E2E_BIN", name)
}
