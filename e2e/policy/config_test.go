package policy

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestConfigSources(t *testing.T) {
	e := harness.New(t)
	rule := func(ttl string) string { return "rules: [{resources: [jobs], ttl: " + ttl + "}]\n" }

	e.Run("a bad config stops start-up", func() {
		for flag, cause := range map[string]string{
			"--config=" + e.File("bad.yaml", cluster.ConfigText("rule: []")): "line 3: rule: unknown key: did you mean rules?",
			"--config=" + e.File("empty.yaml", ""):                           "the config is empty",
			"--config=missing.yaml":                                          "no such file",
			"--config-map=ttlgc-system/other":                                "ConfigMap ttlgc-system/other",
		} {
			d := e.Spawn(nil, flag)
			e.Equal(1, d.ExitCode())
			e.Contains(d.Log(), cause)
		}
	})
	e.Run("a replica starts on an invalid ConfigMap, and parks", func() {
		startsAndParks := func(name, logged string) *harness.Daemon {
			d := e.Daemon()
			d.Logs(logged)
			d.Reaches(0, "ttlgc_config_valid")
			held := e.Create(workload.Job(name).NativeTTL(86400).Annotate("ttlgc.dev/hold", "x"))
			e.Eventually("it is parked", func() bool { return e.Get(held).GetAnnotations()["ttlgc.dev/spec-ttl"] != "" })
			e.Remove(held)
			return d
		}
		e.Configure(rule("1M"))
		due := e.Create(workload.Job("due").TTL("0"))
		d := startsAndParks("first", "starting paused")
		e.StatusShows("the pause", func(s harness.Status) bool { return s.Alive && s.Paused && !s.ConfigValid })
		e.Untouched(due)
		e.Configure(rule("30m"))
		e.Gone(due)
		e.StatusShows("the good config", func(s harness.Status) bool { return s.Working })

		d.Kill()
		e.Configure(rule("1M"))
		d = startsAndParks("second", "starting on the last good one")
		e.Gone(e.Create(workload.Job("by-the-last-good-config")))
		e.StatusShows("the fault", func(s harness.Status) bool { return s.Alive && !s.Paused && !s.ConfigValid })

		d.Kill()
		e.Remove(harness.ConfigMap())
		due = e.Create(workload.Job("due").TTL("0"))
		d = startsAndParks("third", "starting on the last good one")
		d.Reaches(1, "ttlgc_paused")
		e.Untouched(due)
		e.CreateObject(harness.ConfigMap())
		e.Configure("")
		e.Gone(due)
	})
	e.Run("--approved ends the grace of a file", func() {
		path, job := e.File("approved.yaml", cluster.ConfigText("grace: 1h\n"+rule("30m"))), e.Create(workload.Job("overdue"))
		d := e.Daemon("--config="+path, "--approved=c0123456789abcdef")
		d.Reaches(1, harness.InGrace)
		d.Kill()
		words := strings.Fields(e.Kubectl("ttl check " + path).Out)
		e.Daemon("--config="+path, "--approved="+words[len(words)-1])
		e.Gone(job)
	})
	e.Run("a file is reloaded", func() {
		path := e.File("config.yaml", cluster.ConfigText(rule("1d")))
		d := e.Daemon("--config=" + path)
		job := e.Create(workload.Job("job"))
		d.Reaches(1, harness.Objects, "state=scheduled")
		e.File("config.yaml", cluster.ConfigText(rule("1M")))
		d.Reaches(0, "ttlgc_config_valid")
		e.Gone(e.Create(workload.Job("by-the-last-good-config").At(time.Now().Add(-48 * time.Hour))))
		e.Untouched(job)
		e.File("config.yaml", cluster.ConfigText(rule("30m")))
		e.Gone(job)
		d.Reaches(1, "ttlgc_config_valid")
		if syncs := strings.Count(d.Log(), `"synced","resource":"jobs.batch"`); syncs != 1 {
			e.T.Errorf("listed %d times for a change that no record depends on", syncs)
		}
		e.Must(os.Remove(path))
		d.Reaches(0, "ttlgc_config_valid")
	})
	e.Run("the stop button, in the middle of a drain", func() {
		e.Configure("maxDeletesPerSecond: 1")
		backlog := e.CreateMany(60, workload.Job("backlog").TTL("0"))
		d := e.Daemon()
		d.Exceeds(2, harness.Deletions)
		e.Configure("maxDeletesPerSecond: fast")
		d.Reaches(0, "ttlgc_config_valid")
		e.Kubectl("ttl pause --reason drill")
		d.Reaches(1, "ttlgc_paused")
		// Each new expiration marks some time passing. The first lets deletes under way finish.
		tick := func(n int) int {
			e.Create(workload.Job(fmt.Sprint("tick-", n)).At(time.Now()).TTL("3s"))
			d.Reaches(len(backlog)+n, harness.Expirations)
			return d.Metric(harness.Deletions)
		}
		if before, after := tick(1), tick(2); before != after || after >= len(backlog) {
			e.T.Errorf("%d deleted at the pause, %d later, of %d", before, after, len(backlog))
		}
		e.Configure("")
		e.Kubectl("ttl resume")
		e.Gone(backlog...)

		saved := e.Get(harness.ConfigMap())
		e.Remove(saved)
		d.Reaches(1, "ttlgc_paused")
		job := e.Create(workload.Job("while-it-is-missing").TTL("0"))
		d.Reaches(1, harness.Objects, "state=due")
		d.Exceeds(0, "ttlgc_oldest_due_seconds")
		e.Untouched(job)
		saved.SetResourceVersion("")
		e.CreateObject(saved)
		e.Gone(job)
		d.Reaches(1, "ttlgc_config_valid")
	})
	e.Run("a daemon that starts paused", func() {
		e.Annotate(harness.ConfigMap(), "hold", "")
		job := e.Create(workload.Job("before-the-start").TTL("0"))
		d := e.Daemon()
		e.Create(workload.Job("after-the-start").At(time.Now()).TTL("2s"))
		d.Reaches(2, harness.Objects, "state=due")
		e.Untouched(job)
	})
}
