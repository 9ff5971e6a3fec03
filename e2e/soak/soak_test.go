package soak

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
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
	"after an approval", "after a grace", "records", "logs", "gaps", "lost records", "restored fields", "explained",
	"by Kubernetes' controllers",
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
