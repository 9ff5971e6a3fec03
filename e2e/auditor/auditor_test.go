package auditor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// scene plays etcd's log to an Auditor with a lateness of 4 seconds, on a clock of its own.
type scene struct {
	*Auditor
	clock time.Time
}

func (s *scene) pass(seconds time.Duration) { s.clock = s.clock.Add(seconds * time.Second) }

func (s *scene) write(key string, obj any) {
	value, err := json.Marshal(obj)
	must(err)
	s.Note(path.Join("/registry", key), fmt.Sprint(s.now()+1), value, s.clock)
}

func annotated(name string, pairs ...string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Namespace: "team", UID: types.UID(name), Annotations: map[string]string{}}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		meta.Annotations["ttlgc.dev/"+key] = value
	}
	return meta
}

func (s *scene) configure(ttl, grace string, annotations ...string) {
	s.configureRules(grace, []Rule{{Name: "all", TTL: ttl}, {Selector: SavedLabel, Archive: true}}, annotations...)
}

func (s *scene) configureRules(grace string, rules []Rule, annotations ...string) {
	config, err := json.Marshal(Config{Grace: grace, Rules: rules})
	must(err)
	s.write("configmaps/ttlgc-system/ttlgc", corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: annotated("ttlgc", annotations...),
		Data: map[string]string{"config.yaml": string(config)},
	})
}

func (s *scene) annotateNamespace(annotations ...string) {
	s.write("namespaces/team", corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: annotated("team", annotations...),
	})
}

func (s *scene) setPolicy(rules ...Rule) {
	s.write("ttlgc.dev/retentionpolicies/team/policy", map[string]any{"metadata": annotated("policy"), "spec": Config{Rules: rules}})
}

// job writes one that finished a minute before the scene began.
func (s *scene) job(meta metav1.ObjectMeta) {
	job := batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: meta}
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, LastTransitionTime: metav1.NewTime(start.Add(-time.Minute))}}
	s.write("jobs/team/"+meta.Name, job)
}

// delete has ttlgc delete an object, and judges that.
func (s *scene) delete(resource, name string) {
	s.Deleting(types.UID(name), "", s.clock)(http.StatusOK)
	s.Note(path.Join("/registry", resource, "team", name), "", nil, s.clock)
	s.Judge()
}

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestJudgingADeletion(t *testing.T) {
	const earlier, later = "approved=2030-01-01T11:00:00Z", "approved=2030-01-01T12:00:10Z"
	holdNamespaceFor := func(seconds time.Duration) func(*scene) {
		return func(s *scene) {
			s.job(annotated("job", "ttl=5s"))
			s.annotateNamespace("hold=x")
			s.pass(seconds)
		}
	}
	for _, c := range []struct {
		name    string
		play    func(*scene)
		finding string
	}{
		{"early", func(*scene) {}, "due at 12:59:00 by its rule all"},
		{"by its own TTL", func(s *scene) { s.job(annotated("job", "ttl=5s")) }, ""},
		{"held just before", func(s *scene) { s.job(annotated("job", "ttl=5s", "hold=false")) }, "kept as hold"},
		{"with a misspelt hold", func(s *scene) { s.job(annotated("job", "ttl=5s", "hodl=x")) }, "kept as misspelt-key"},
		{"within the lateness of a hold", holdNamespaceFor(3), ""},
		{"beyond it", holdNamespaceFor(5), "kept as hold"},
		{"at once after a change", func(s *scene) { s.configure("5s", "40s") }, "inside a grace"},
		{"late in a grace", func(s *scene) { s.configure("5s", "40s"); s.pass(35) }, "inside a grace"},
		{"after a grace", func(s *scene) { s.configure("5s", "40s"); s.pass(40) }, ""},
		{"with a grace that the change has dropped", func(s *scene) { s.configure("5s", "0s"); s.pass(10) }, "inside a grace"},
		{"approved", func(s *scene) { s.configure("5s", "40s"); s.annotateNamespace(later) }, ""},
		{"with an approval that came back", func(s *scene) {
			s.configure("1h", "40s", earlier)
			s.configure("1h", "40s")
			s.pass(10)
			s.configure("5s", "40s", earlier)
		}, "inside a grace"},
		{"as newer work beside a wait", func(s *scene) {
			s.job(annotated("older"))
			s.pass(10)
			s.configure("5s", "40s")
			s.job(annotated("job", "hold=x"))
			s.job(annotated("job"))
		}, "made /registry/jobs/team/older overdue"},
		{"overdue since a policy was mended", func(s *scene) {
			s.setPolicy(Rule{Typo: 1})
			s.pass(10)
			s.setPolicy(Rule{Name: "ours", TTL: "5s"})
		}, "inside a grace"},
		{"overdue before a policy broke", func(s *scene) {
			s.configure("5s", "40s")
			s.pass(50)
			s.setPolicy(Rule{Typo: 1})
			s.pass(10)
			s.setPolicy()
		}, ""},
		{"unsaved", func(s *scene) {
			meta := annotated("job", "ttl=5s")
			meta.Labels = map[string]string{SavedLabel: "yes"}
			s.job(meta)
		}, "had no record"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &scene{New(4*time.Second, t.TempDir()), start}
			s.configure("1h", "40s")
			s.job(annotated("job"))
			s.pass(10)
			c.play(s)
			s.delete("jobs", "job")
			if found := strings.Join(s.Findings, "\n"); (found == "") != (c.finding == "") || !strings.Contains(found, c.finding) {
				t.Errorf("found %q, want %q", found, c.finding)
			}
		})
	}
}

func TestALostAnswerCountsOnlyForTheVersionThatWent(t *testing.T) {
	for edited, findings := range map[bool]int{false: 1, true: 0} {
		s := &scene{New(4*time.Second, t.TempDir()), start}
		s.job(annotated("job"))
		s.Deleting("job", fmt.Sprint(s.now()), s.clock)(http.StatusBadGateway)
		if edited {
			s.job(annotated("job", "note=x"))
		}
		s.Note("/registry/jobs/team/job", "", nil, s.clock)
		if s.Judge(); len(s.Findings) != findings {
			t.Errorf("edited %t: found %q, want %d", edited, s.Findings, findings)
		}
	}
}

// A Pod that is overdue beside its Job is no worse off for a change that spares the Job.
func TestAChangeStartsAWaitOnlyForAPodWhosePodTTLHadNotPassed(t *testing.T) {
	for podTTLBefore, findings := range map[string]int{"1m": 0, "1h": 1} {
		s := &scene{New(4*time.Second, t.TempDir()), start}
		s.configureRules("40s", []Rule{{Name: "all", TTL: "5s", PodTTL: podTTLBefore}})
		job, pod := annotated("job"), corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: annotated("pod")}
		s.job(job)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&job, batchv1.SchemeGroupVersion.WithKind("Job"))}
		end := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(start.Add(-time.Minute))}}
		pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{State: end}}}
		s.write("pods/team/pod", pod)
		s.pass(30)
		s.configureRules("40s", []Rule{{Name: "all", TTL: "1h", PodTTL: "1m"}})
		s.pass(15)
		s.delete("pods", "pod")
		if len(s.Findings) != findings {
			t.Errorf("after a podTTL of %s: found %q, want %d", podTTLBefore, s.Findings, findings)
		}
	}
}
