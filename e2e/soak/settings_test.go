package soak

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/auditor"
	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// defaultTTL is often long, so that the next one can make much overdue.
func defaultTTL(random *rand.Rand) string {
	return pick(random, "0s", "2s", "5s,failed=30s", "15s", "1h", "1h", "1h,failed=5s", "never")
}

func randomRule(random *rand.Rand, name, selector string) auditor.Rule {
	rule := auditor.Rule{
		Name: name, Resources: []string{"jobs"}, Selector: selector,
		TTL: defaultTTL(random), PodTTL: pick(random, "", "", "1m", "1m,failed=80s", "1h"),
	}
	if selector == auditor.GroupLabel {
		rule.TTL, rule.GroupBy = pick(random, "2s", "15s", "1h"), auditor.GroupLabel
		rule.KeepLast, rule.KeepLastFor, rule.KeepAtMost = 1+random.IntN(2), pick(random, "20s", "90s"), 2+random.IntN(3)
	}
	return rule
}

// writeSettings changes what the teams set for themselves, and approves some of it, until ctx ends.
func (s *soak) writeSettings(ctx context.Context, teams []*team) {
	random, pace := rand.New(rand.NewPCG(*seed, 1)), s.pace(time.Second, 2*time.Second)
	defer pace.Stop()
	var release func() // It ends the hold, or mends the policy, that keeps a team's Jobs at present.
	for ; ctx.Err() == nil; <-pace.C {
		t := pick(random, teams...)
		switch action := random.IntN(24); {
		case action < 3:
			t.annotate(ctx, "namespace", "ttl", pick[any](random, nil, nil, defaultTTL(random), defaultTTL(random)))
		case action < 6:
			t.annotate(ctx, "cronjob", "ttl", pick[any](random, nil, defaultTTL(random), defaultTTL(random)))
		case action < 10:
			t.writePolicy(ctx, random, pick(random, "first", "second"), 0)
		case action < 12:
			policy := workload.Policy(t.namespace, pick(random, "first", "second"), "")
			s.count(s.Cluster.For(policy).Delete(ctx, policy.GetName(), metav1.DeleteOptions{}))
		case action < 13:
			t.replaceCronJob(ctx, random)
		case action < 16:
			s.count(s.Cluster.Kubectl(ctx, "ttl", "approve", "--yes", "-n", t.namespace).Run())
		case action < 20:
		case release != nil:
			release()
			release = nil
		default:
			release = t.keepAll(ctx, random)
		}
	}
}

// keepAll uses one of the ways in which a team can keep its Jobs, and returns the function that undoes it.
func (t *team) keepAll(ctx context.Context, random *rand.Rand) (undo func()) {
	target, key, value := pick(random, "namespace", "cronjob", "policy"), "hold", "audit"
	switch {
	case oneIn(random, 5):
		t.writePolicy(ctx, random, "first", 3)
		return func() { t.writePolicy(ctx, random, "first", 0) }
	case target != "policy" && oneIn(random, 4):
		key, value = "ttl", "1M"
	}
	t.annotate(ctx, target, key, value)
	return func() { t.annotate(ctx, target, key, nil) }
}

// annotate sets one of ttlgc's annotations on the team's namespace, cronjob or first policy, or with nil removes it.
func (t *team) annotate(ctx context.Context, target, key string, value any) {
	patch := asJSON(map[string]map[string]map[string]any{"metadata": {"annotations": {"ttlgc.dev/" + key: value}}})
	obj := workload.Namespace(t.namespace, "")
	switch target {
	case "cronjob":
		t.mu.Lock()
		defer t.mu.Unlock()
		_, err := t.patchCronJob(ctx, patch)
		t.count(err)
		return
	case "policy":
		obj = workload.Policy(t.namespace, "first", "")
	}
	_, err := t.Cluster.For(obj).Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	t.count(err)
}

// writePolicy makes it invalid unless typo is 0.
func (t *team) writePolicy(ctx context.Context, random *rand.Rand, name string, typo int) {
	rule := randomRule(random, "ours", pick(random, "tier=gold", "tier", auditor.GroupLabel, auditor.SavedLabel))
	rule.Typo = typo
	policy := workload.Policy(t.namespace, name, string(asJSON(rule)))
	_, err := t.Cluster.For(policy).Apply(ctx, name, policy, metav1.ApplyOptions{FieldManager: "soak", Force: true})
	t.count(err)
}

// release is what Helm would put back in a rollback.
type release struct {
	config   string
	approved *string
}

func configText(config auditor.Config) string {
	config.APIVersion, config.Kind = "ttlgc.dev/v1", "Config"
	return string(asJSON(config))
}

func (s *soak) install(r release) {
	s.Patch(harness.ConfigMap(), `{"metadata": {"annotations": {"ttlgc.dev/approved": %s}}, "data": {"config.yaml": %s}}`,
		asJSON(r.approved), asJSON(r.config))
	s.count(nil)
}

// noteRelease remembers the installed config, with whatever approval it has by now.
func (s *soak) noteRelease() release {
	configMap, err := s.Typed.CoreV1().ConfigMaps(cluster.HomeNamespace).Get(s.Ctx, "ttlgc", metav1.GetOptions{})
	s.Must(err)
	r := release{config: configMap.Data["config.yaml"]}
	if approved, found := configMap.Annotations["ttlgc.dev/approved"]; found {
		r.approved = &approved
	}
	if strings.Contains(r.config, auditor.SavedLabel) {
		s.releases = append(s.releases, r)
	}
	return r
}

// reload installs a new config. One in eight has no grace, as might come with a typo.
func (s *soak) reload() {
	s.reloadWith(pick(s.random, "0s", "20s", "20s", "20s", "20s", "40s", "40s", "40s"))
}

func (s *soak) reloadWith(grace string) {
	large := randomRule(s.random, "large", "")
	large.When = auditor.WhenLarge
	s.install(release{approved: s.noteRelease().approved, config: configText(auditor.Config{
		Grace: grace, MinTTL: pick(s.random, "0s", "3s"),
		Rules: []auditor.Rule{
			{Name: "saved", Resources: []string{"jobs"}, Selector: auditor.SavedLabel, Archive: true},
			randomRule(s.random, "counted", auditor.GroupLabel), large,
			randomRule(s.random, "gold", "tier=gold"), randomRule(s.random, "the-rest", pick(s.random, "", "", "tier")),
		},
	})})
}

func asJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
