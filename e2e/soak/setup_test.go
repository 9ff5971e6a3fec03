package soak

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/auditor"
	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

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
		note := func(change cluster.Change) {
			s.auditor.Note(string(change.Key), change.Revision, change.Value, time.Now())
		}
		if err := s.Cluster.FollowChanges(s.Ctx, note); s.Ctx.Err() == nil {
			t.Errorf("the log of changes broke off: %v", err)
		}
	}()
}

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
