package soak

import (
	"maps"
	"os"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/auditor"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

// causeFaults goes through every fault in random order, again and again until the writes are done, and returns how often.
// Before each, ttlgc must show that it has recovered from the last, and the garbage collector that it keeps up.
func (s *soak) causeFaults(operations int64) (rounds int) {
	faults := map[string]func(){
		"API restart": s.restartAPIServer, "cut watches": s.cutWatches, "silent watches": s.silenceWatches, "lost rights": s.loseRights,
		"killed leader": s.killLeader, "wiped status": s.wipeStatus, "hung namespace": s.hangNamespace,
		"failing store": s.failStore, "lost records": s.loseRecords, "failing kubelet": s.failKubelet,
		"reload": s.reload, "approved reload": s.reloadAndApprove, "rollback": s.rollBack,
	}
	for names := slices.Sorted(maps.Keys(faults)); rounds == 0 || s.operations.Load() < operations; rounds++ {
		s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			s.awaitDeletions("before the next " + name)
			s.letWritesPass(2000)
			took, err := s.Cluster.TimeCascade(s.Ctx, metav1.DeletePropagationBackground)
			s.Must(err)
			if s.slowestCascade = max(s.slowestCascade, took); s.long {
				s.T.Logf("%s %s, after %d operations", time.Now().Format(time.TimeOnly), name, s.operations.Load())
			}
			faults[name]()
			if s.auditor.Judge(); len(s.auditor.Findings) > 0 {
				return rounds
			}
		}
	}
	return rounds
}

func (s *soak) awaitDeletions(when string) {
	before := s.deletions.Load()
	s.Eventually("deleting goes on "+when, func() bool { return s.deletions.Load() > before+5 })
}

// letWritesPass waits for that many, or in the short form for a twentieth.
func (s *soak) letWritesPass(writes int64) {
	if !s.long {
		writes /= 20
	}
	until := s.operations.Load() + writes
	s.Eventually("the writes go on", func() bool { return s.operations.Load() >= until })
}

// letFaultLast waits until the auditor would no longer excuse a deletion as under way, and then some more.
func (s *soak) letFaultLast() {
	if s.long {
		s.letTimePass(s.lateness)
	}
	s.letWritesPass(2000)
}

func (s *soak) letTimePass(atLeast time.Duration) {
	for started := time.Now(); time.Since(started) < atLeast; {
		s.letWritesPass(200)
	}
}

// outage tells the auditor of one that lasts while cause runs, and until ttlgc deletes again.
func (s *soak) outage(kind auditor.Outage, cause func()) {
	end := s.auditor.Begin(kind, time.Now())
	cause()
	s.awaitDeletions("after an outage")
	end(time.Now())
}

func (s *soak) restartAPIServer() {
	s.outage(auditor.Cut, func() {
		s.Cluster.KillAPIServer()
		s.KubeGC.Kill() // It would otherwise sit out a long back-off.
		s.Must(s.Cluster.StartAPIServer(s.Ctx))
		s.StartKubeGC()
	})
}

func (s *soak) cutWatches() { s.outage(auditor.Cut, s.Proxy.CutWatches) }

func (s *soak) silenceWatches() {
	s.outage(auditor.Silent, func() {
		s.silent.Store(true)
		s.letFaultLast()
		s.silent.Store(false)
		s.Proxy.CutWatches()
	})
}

// loseRights takes away those on one of the resources that a verdict or a record rests on.
func (s *soak) loseRights() {
	lost := pick(s.random, "retentionpolicies", "cronjobs", "namespaces", "persistentvolumeclaims", "pods", "pods/log")
	roles := s.Typed.RbacV1().ClusterRoles()
	role, err := roles.Get(s.Ctx, "ttlgc", metav1.GetOptions{})
	s.Must(err)
	allow := func(rules []rbacv1.PolicyRule) {
		role.Rules = rules
		role, err = roles.Update(s.Ctx, role, metav1.UpdateOptions{})
		s.Must(err)
	}
	s.outage(auditor.Cut, func() {
		all := role.Rules
		allow(slices.DeleteFunc(slices.Clone(all), func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, lost) }))
		s.letWritesPass(200)
		s.Proxy.CutWatches() // An open watch outlasts its right.
		s.letFaultLast()
		allow(all)
	})
}

func (s *soak) killLeader() {
	leader := -1
	s.Eventually("a replica leads", func() bool {
		leader = slices.IndexFunc(s.replicas, func(d *harness.Daemon) bool { return d.Metric("ttlgc_leader") == 1 })
		return leader >= 0
	})
	s.outage(auditor.Cut, func() {
		s.replicas[leader].Kill()
		s.freeLease()
		s.replicas[leader] = s.startReplica()
	})
}

// freeLease saves the wait for its expiry, which TestTwoReplicas covers.
func (s *soak) freeLease() {
	s.Kubectl("-n ttlgc-system patch lease ttlgc --type=merge -p", `{"spec": {"holderIdentity": ""}}`)
}

// wipeStatus empties or damages it. Half the time no replica runs meanwhile, so that none knows what it said.
func (s *soak) wipeStatus() {
	wipe := func() {
		s.Kubectl("-n ttlgc-system patch configmap ttlgc-status --type=merge -p",
			pick(s.random, `{"data": null}`, `{"data": {"history.json": "{\"config\": "}}`))
	}
	if oneIn(s.random, 2) {
		wipe()
		return
	}
	s.outage(auditor.Cut, func() {
		for _, replica := range s.replicas {
			replica.Kill()
		}
		wipe()
		s.freeLease()
		s.replicas = []*harness.Daemon{s.startReplica(), s.startReplica()}
	})
}

// hangNamespace stands for an admission webhook that never answers there. The other namespaces must go on.
func (s *soak) hangNamespace() {
	s.hung.Store(new(namespaceName(s.random.IntN(namespaces))))
	s.letFaultLast()
	s.awaitDeletions("beside a namespace that hangs")
	s.hung.Store(nil)
}

// failStore takes the archive's directory away, as when its volume is unmounted. What needs no record must go on.
func (s *soak) failStore() {
	s.Must(os.Rename(s.archive, s.archive+"-away"))
	s.letFaultLast()
	s.awaitDeletions("while the store fails")
	s.Must(os.Rename(s.archive+"-away", s.archive))
}

// recordTrustedFor is how long, by the manual, ttlgc does not look again for a record that it has written or found.
const recordTrustedFor = 10 * time.Second

// loseRecords presses the stop button meanwhile, since nobody could notice a loss between the last look and the DELETE.
func (s *soak) loseRecords() {
	s.Annotate(harness.ConfigMap(), "hold", "soak")
	s.letFaultLast()
	if s.catchUp(); s.long {
		s.auditor.LoseRecords(namespaceName(s.random.IntN(namespaces)), func(path string) { s.Must(os.Remove(path)) })
		s.letTimePass(recordTrustedFor + s.lateness)
	}
	s.Annotate(harness.ConfigMap(), "hold", nil)
}

func (s *soak) failKubelet() {
	s.kubeletDown.Store(true)
	s.letFaultLast()
	s.kubeletDown.Store(false)
}

// reloadAndApprove approves either the config by its hash, or all changes so far.
func (s *soak) reloadAndApprove() {
	s.reload()
	s.letFaultLast()
	s.count(s.Cluster.Kubectl(s.Ctx, "ttl", "approve", "--yes", pick(s.random, "-A", "-A=false", "-A=false")).Run())
}

// rollBack brings back one of the last few configs, with the approval that it had.
func (s *soak) rollBack() {
	if earlier := s.releases[max(0, len(s.releases)-3):]; len(earlier) > 0 {
		s.noteRelease()
		s.install(pick(s.random, earlier...))
	}
}
