package soak

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/auditor"
	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// `make test` runs the soak briefly, and `make soak` at length.
var (
	wantedOperations = flag.Int64("operations", 1500, "accepted writes that the soak makes at least")
	seed             = flag.Uint64("seed", 1, "decides the soak's writes and faults, though not their timing")
)

const (
	namespaces = 6
	runWriters = 6
	node       = "node"
	// firstGrace stays over the upgrade, since under the last release a shorter one took effect at once.
	firstGrace = "40s"
)

// everyCase has what a long soak must have judged at least once. The short one is too brief for a grace or a podTTL to matter.
var everyCase = []string{
	"by annotation", "by field", "by CronJob", "by policy", "by Namespace", "by rule", "by when", "by keepAtMost", "by podTTL", "swept",
	"after an approval", "after a grace", "records", "logs", "gaps", "lost records", "restored fields", "by Kubernetes' controllers", "explained",
}

type soak struct {
	*harness.Env
	auditor *auditor.Auditor
	random  *rand.Rand // Only the test's own goroutine uses it.
	// long is set for `make soak`: it writes at full speed, and lets each fault outlast the lateness.
	long bool
	// lateness is how long an edit of another object may go unheeded. The manual allows 2 seconds, and the rest is for a busy machine.
	lateness time.Duration

	program, archive string
	replicas         []*harness.Daemon
	releases         []release

	operations, requests, deletions, overtaken atomic.Int64
	silent, kubeletDown                        atomic.Bool
	hung                                       atomic.Pointer[string] // the namespace in which no DELETE gets an answer
	slowestCascade                             time.Duration
}

func TestSoak(t *testing.T) {
	s := newSoak(t, cluster.Tool("E2E_BIN", "ttlgc"), *wantedOperations > 10_000)
	if findings := s.run(*wantedOperations); len(findings) > 0 {
		t.Fatalf("%d broken promises, with the evidence in %s:\n%s",
			len(findings), s.keepEvidence(), strings.Join(findings[:min(len(findings), 30)], "\n"))
	}
	cases := []string{"by annotation", "swept", "records", "logs", "explained"}
	if s.long {
		cases = everyCase
	}
	for _, name := range cases {
		if s.auditor.Counts[name] == 0 {
			t.Errorf("the soak never came to judge the case %q", name)
		}
	}
}

// keepEvidence copies the auditor's journal and the logs of all replicas to a folder that outlasts the test.
func (s *soak) keepEvidence() (folder string) {
	folder, err := os.MkdirTemp("", "ttlgc-soak-")
	s.Must(err)
	s.Must(os.WriteFile(filepath.Join(folder, "journal.txt"), []byte(s.auditor.Journal()), 0o600))
	logs, err := filepath.Glob(filepath.Join(s.Cluster.Dir, "ttlgc-*.log"))
	s.Must(err)
	for _, log := range logs {
		s.Must(os.Link(log, filepath.Join(folder, filepath.Base(log))))
	}
	return folder
}

// newSoak sets the cluster up as the chart does, with Kubernetes' own controllers for CronJobs and TTLs. Of admission it has only
// the backing of holds, so that the writers can set the malformed values which the rest would refuse.
func newSoak(t *testing.T, program string, long bool) *soak {
	e := harness.BareWith(t, cluster.Options{
		// No controller here would remove a claim's finalizer. The rest leaves more of the cores to the writers.
		APIServerFlags: []string{
			"--disable-admission-plugins=StorageObjectInUseProtection", "--enable-priority-and-fairness=false", "--event-ttl=30s",
		},
		Environment: []string{"GOGC=400"},
	})
	s := &soak{
		Env: e, random: rand.New(rand.NewPCG(*seed, 0)), long: long, lateness: 10 * time.Second,
		program: program, archive: filepath.Join(e.Cluster.Dir, "archive"),
	}
	if long {
		s.lateness = 4 * time.Second
	}
	s.auditor = auditor.New(s.lateness, s.archive)
	s.followChanges()
	e.Cluster.ControllerFlags = append(cluster.TenfoldBudget(), "--use-service-account-credentials")
	e.Controllers = []string{"cronjob", "ttl-after-finished"}
	e.Must(e.Cluster.InstallPolicies(e.Ctx))
	shipped, err := cluster.DecodeFile(cluster.Tool("E2E_ROOT", "deploy", "kustomize", "ttlgc.yaml"))
	e.Must(err)
	for _, obj := range shipped {
		if obj.GetName() == "ttlgc.holds" {
			e.CreateObject(obj)
		}
	}
	e.Prepare()
	e.Must(e.Cluster.AllowArchiving(e.Ctx))
	e.Must(e.Cluster.StartKubelet(e.Ctx, node, func(w http.ResponseWriter, r cluster.LogRequest) {
		if s.kubeletDown.Load() {
			http.Error(w, "the container runtime is down", http.StatusInternalServerError)
		} else {
			r.Answer(w, []byte(auditor.LogOf(r.Pod)))
		}
	}))
	probe := e.Create(workload.Job("probe").Annotate("ttlgc.dev/hold", "probe"))
	e.Eventually("admission backs holds", func() bool { return harness.RefusesDeletion(e, harness.CronJobController, probe) })
	e.Proxy.Intercept(s.intercept)
	return s
}

func (s *soak) followChanges() {
	t, done := s.T, make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		note := func(change cluster.Change) { s.auditor.Note(string(change.Key), change.Value, time.Now()) }
		if err := s.Cluster.FollowChanges(s.Ctx, note); s.Ctx.Err() == nil {
			t.Errorf("the log of changes broke off: %v", err)
		}
	}()
}

// run returns the broken promises, and stops at the first fault after which there is one.
func (s *soak) run(operations int64) []string {
	s.runLastRelease()
	s.reloadWith(firstGrace)
	s.replicas = []*harness.Daemon{s.startReplica(), s.startReplica()}

	var writers sync.WaitGroup
	writing, stopWriting := context.WithCancel(s.Ctx)
	defer writers.Wait()
	defer stopWriting()
	teams, started := s.createTeams(), time.Now()
	for i := range uint64(runWriters) {
		writers.Go(func() { s.newRunWriter(i, teams).write(writing) })
	}
	writers.Go(func() { s.writeSettings(writing, teams) })
	rounds := s.causeFaults(operations)
	stopWriting()
	writers.Wait()
	took := time.Since(started)
	if len(s.auditor.Findings) == 0 {
		s.judgeRemains()
	}
	s.T.Logf("seed %d: %d operations in %s, with each fault %d times; %d deletions, and %d more that a hold overtook; "+
		"an unrelated cascade took %s at most; %d findings in %v",
		*seed, s.operations.Load(), took.Round(time.Second), rounds, s.deletions.Load(), s.overtaken.Load(),
		s.slowestCascade.Round(time.Millisecond), len(s.auditor.Findings), s.auditor.Counts)
	return s.auditor.Findings
}

func namespaceName(i int) string { return fmt.Sprint("soak-", i) }

func (s *soak) startReplica() *harness.Daemon {
	args := append(cluster.Electing(), "--archive=file://"+s.archive, "--archive-logs")
	d, err := s.Cluster.SpawnDaemonAt(s.program, s.Proxy.Route(s.AsDaemon), nil, args...)
	s.Must(err)
	replica := s.Adopt(d)
	s.Must(d.AwaitReady(s.Ctx))
	return replica
}

// runLastRelease makes the soak begin with an upgrade. It leaves Jobs whose TTL that release cannot read, and that are long past it.
func (s *soak) runLastRelease() {
	releases := strings.Fields(os.Getenv("E2E_RELEASES"))
	if len(releases) == 0 {
		harness.Note(s.T, "the soak begins with no upgrade, since the released commits are not in this checkout's history")
		return
	}
	marker := s.Create(workload.ConfigMap(auditor.ReleaseMarker))
	s.install(release{config: configText(auditor.Config{Grace: firstGrace, MinTTL: "0s"})})
	s.Namespace("soak-upgraded", "annotations: {ttlgc.dev/ttl: "+auditor.NewOutcomeName+"1m}")
	s.CreateMany(3, workload.Job("old").In("soak-upgraded").At(time.Now().Add(-3*time.Hour)))
	old, err := s.Cluster.SpawnDaemonAt(filepath.Join(releases[len(releases)-1], "bin", "ttlgc"), s.Proxy.Route(s.AsDaemon), nil,
		cluster.Electing()...)
	s.Must(err)
	s.StatusShows("the last release at work", func(status harness.Status) bool { return status.Working })
	// The auditor expects a wait only for Jobs that were there for its lateness before the change.
	canary := workload.Job("canary").TTL("0s")
	if s.long {
		canary = canary.At(time.Now().Add(s.lateness + time.Second))
	}
	s.Gone(s.Create(canary))
	old.Terminate()
	s.Equal(0, old.ExitCode())
	s.Remove(marker)
}

// judgeRemains approves all, and expects that what is due goes, that each clumsy wish was answered, and that the plugin explains the rest.
func (s *soak) judgeRemains() {
	var complaints []string
	// settle asks again until nothing is amiss, since both ttlgc and the auditor may be behind.
	settle := func(ask func() []string) {
		_ = cluster.Poll(s.Ctx, 2**harness.Patience, func() bool { // The complaints tell of a failure.
			s.catchUp()
			complaints = ask()
			return len(complaints) == 0
		})
		s.auditor.Judge()
		s.auditor.Findings = append(s.auditor.Findings, complaints...)
	}
	end := time.Now()
	settle(func() []string {
		s.Try("ttl approve -A --yes")
		return s.auditor.Neglected(end)
	})
	s.Annotate(harness.ConfigMap(), "hold", "soak")
	settle(func() []string {
		s.Try("ttl approve -A --yes")
		var list struct{ Items []auditor.Listed }
		at := time.Now()
		s.Must(json.Unmarshal([]byte(s.Kubectl("ttl list jobs.batch -A -o json").Out), &list))
		return s.auditor.Misexplained(list.Items, at)
	})
	slices.Sort(s.auditor.Findings)
}

// catchUp waits until the auditor has seen every change so far.
func (s *soak) catchUp() {
	marker := s.Create(workload.Job(fmt.Sprint("marker-", time.Now().UnixNano())).State("running"))
	s.Eventually("the auditor has seen every change", func() bool { return s.auditor.Knows(marker.GetUID()) })
}

// pace is a writer's time between writes, which the short soak stretches to leave the machine to other tests.
func (s *soak) pace(long, short time.Duration) *time.Ticker {
	if s.long {
		return time.NewTicker(long)
	}
	return time.NewTicker(short)
}

// count takes the result of a write. The writers go on after a failure, which the faults make common.
func (s *soak) count(err error) bool {
	if err == nil {
		s.operations.Add(1)
	}
	return err == nil
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func oneIn(random *rand.Rand, n int) bool { return random.IntN(n) == 0 }
