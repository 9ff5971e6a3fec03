package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const day = 24 * time.Hour

// readme runs the README's commands. Each is known by its comment, so that a new claim needs a new look at its test.
type readme struct {
	*harness.Env
	unrun map[string]string
	store harness.Store
}

// followTheReadme takes a bare control plane, and leaves the chart installed.
func followTheReadme(e *harness.Env) {
	r := readme{e, readmeCommands(e), harness.DirectoryStore(e)}
	e.Must(os.Symlink(cluster.Tool("E2E_ROOT", "deploy"), filepath.Join(e.Cluster.Dir, "deploy")))
	e.Cluster.ControllerFlags = []string{"--use-service-account-credentials"}
	e.Controllers = []string{"cronjob", "ttl-after-finished"}
	e.StartKubeGC()

	r.firstPolicy()
	r.singleJobs()
	r.cronJob()
	r.deletedRuns()
	for _, command := range r.unrun {
		e.T.Errorf("no test runs %s", command)
	}
}

// readmeCommands leaves out those of make, which TestDemo and TestArchivesAndInstall cover.
func readmeCommands(e *harness.Env) map[string]string {
	commands := map[string]string{}
	for _, block := range fencedBlock.FindAllStringSubmatch(string(e.Read(cluster.Tool("E2E_ROOT", "README.md"))), -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
			if block[1] == "sh" && !strings.HasPrefix(line, "make ") {
				command, comment, found := strings.Cut(strings.TrimSpace(line), " # ")
				if !found || commands[comment] != "" {
					e.T.Fatalf("%s needs a comment of its own", command)
				}
				commands[comment] = command
			}
		}
	}
	return commands
}

// run gives the command with that comment to a shell, and answers any question with yes. It returns both streams as one line.
func (r readme) run(comment string) string {
	r.T.Helper()
	line, found := r.unrun[comment]
	if !found {
		r.T.Fatalf("no command in the README has the comment %q", comment)
	}
	delete(r.unrun, comment)
	command := r.Cluster.Command(r.Ctx, "sh", "-c", line)
	// The race build of the plugin takes far longer to start.
	path := []string{cluster.Tool("E2E_ROOT", "bin"), cluster.Tool("E2E_K8S_BIN"), filepath.Dir(cluster.Tool("E2E_HELM"))}
	command.Env = append(command.Env, "PATH="+strings.Join(path, string(os.PathListSeparator)), "TTLGC_ARCHIVE="+r.store.URL)
	command.Dir, command.Stdin = r.Cluster.Dir, strings.NewReader("y\n")
	result := r.Exec(command).Succeeds()
	return strings.Join(strings.Fields(result.Out+result.ErrOut), " ")
}

func ago(age time.Duration) time.Time { return time.Now().Add(-age) }

func (r readme) firstPolicy() {
	old, recent := r.Create(workload.Job("old").At(ago(60*day))), r.Create(workload.Job("recent").At(ago(day)))
	stuck := r.Create(workload.Job("stuck").State("running").FixedStart())
	r.Contains(r.run("shows what has piled up, and what is stuck"), "2 finished runs", "jobs.batch/stuck")
	r.run("proposes cautious rules")
	r.Contains(r.run("counts what they would delete"), "would delete 1 object")
	r.run("installs ttlgc with those rules")
	r.RunInstalled()

	status := r.StatusShows("the old Job in grace", func(s harness.Status) bool { return s.Working && s.InGrace == 1 })
	ends, err := time.Parse(time.RFC3339, status.GraceEndsAt)
	r.Must(err)
	r.Equal(day, time.Until(ends).Round(time.Hour))
	r.Contains(r.run("says how many objects wait, and until when"), "1 object", status.GraceEndsAt)
	r.Spared(old)
	r.Contains(r.run("shows them, asks, and lets them go now"), "old", "[y/N]")
	r.Gone(old)
	r.Untouched(recent, stuck)
}

func (r readme) singleJobs() {
	job := r.Create(workload.Job("import").State("failed").At(ago(6 * day)))
	r.run("keeps it for an hour, or a week if it fails")
	alike := workload.Job("").TTL(r.Get(job).GetAnnotations()["ttlgc.dev/ttl"])
	ended := func(name, state string, age time.Duration) *cluster.Object {
		obj := alike.State(state).At(ago(age)).Object()
		obj.SetName(name)
		return r.CreateObject(obj)
	}
	young := ended("young", "succeeded", 55*time.Minute)
	r.Gone(ended("past-an-hour", "succeeded", 61*time.Minute), ended("past-a-week", "failed", 7*day+time.Minute))
	r.Untouched(job, young)

	held := r.Create(workload.Job("migrate").State("running").FixedStart().NativeTTL(0))
	r.run("keeps it despite its ttlSecondsAfterFinished")
	r.SetStatus(r.Parked(held), workload.Job("").FixedStart().Object())
	r.Gone(r.Create(workload.Job("by-kubernetes").NativeTTL(0).Annotate("argocd.argoproj.io/tracking-id", "guarded")))
	r.Spared(held)

	r.Contains(r.run("shows what goes when, and why the rest stays"), "7d object scheduled in 23h", "0s spec kept:hold")
}

func (r readme) cronJob() {
	cron := r.RealCronJob("backup", "successfulJobsHistoryLimit: null") // The API server fills in its defaults.
	r.run("has room for 30 days of daily runs")
	r.run("keeps each run for 30 days")
	past := func(state string, age time.Duration) *cluster.Object {
		name := fmt.Sprintf("backup-%s-%.0f", state, age.Hours())
		return r.Create(workload.Job(name).State(state).At(ago(age)).OwnedBy(cron.Object))
	}
	var month []*cluster.Object
	for age := 23 * time.Hour; age < 30*day; age += day {
		month = append(month, past("succeeded", age), past("failed", age))
	}
	// The controller prunes in the same pass in which it starts a run, so by the second run it has seen all of these.
	r.FinishRun(cron.StartRun(), "succeeded")
	r.FinishRun(cron.StartRun(), "succeeded")
	r.Spared(month...)
	for _, v := range r.Try("ttl list cronjob/backup -o json").Verdicts() {
		r.Equal([]any{"scheduled", "30d", 0}, []any{v.State, v.TTL, len(v.Warnings)})
	}
	r.Gone(past("succeeded", 30*day+time.Minute), past("failed", 30*day+time.Minute))
	r.Untouched(month...)
}

// deletedRuns reads the store directly, since the archive's API takes seconds to install. TestArchiveAPI covers that way to the records.
func (r readme) deletedRuns() {
	cron := r.CreateObject(workload.CronJob("nightly", "", `schedule: "@daily", suspend: true`))
	for i, outcome := range []string{"succeeded", "failed"} {
		name, finish := "nightly-"+outcome, ago(time.Duration(2-i)*day).UTC().Truncate(time.Second)
		containers := fmt.Sprintf("containers: [{name: main, image: 'report:%d'}]", i+1)
		job := r.Create(workload.Job(name).State(outcome).At(finish).OwnedBy(cron).With("spec: {template: {spec: {%s}}}", containers))
		pod := r.Create(harness.PodOnNode(name+"-pod").State(outcome).Exited(i, "Error").OwnedBy(job).With("spec: {%s}", containers))
		r.store.Seed(r.IdentityOf(job, outcome, finish), job, pod)
		r.Remove(job)
	}
	r.Contains(r.run("shows what failed first, and the end of its log"), "last words of nightly-failed-pod")
	r.Contains(r.run("shows what had changed since the last success"), "nightly-succeeded", "report:1", "report:2")
	r.run("starts that run again")
	images := strings.Fields(r.Kubectl("get jobs -o jsonpath={..containers[*].image}").Out)
	r.Equal(true, slices.Contains(images, "report:2"))
}
