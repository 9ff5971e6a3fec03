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
	config, err := json.Marshal(Config{Grace: grace, Rules: []Rule{{Name: "all", TTL: ttl}, {Selector: SavedLabel, Archive: true}}})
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

// job writes one that finished a minute before the scene began.
func (s *scene) job(meta metav1.ObjectMeta) {
	job := batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: meta}
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, LastTransitionTime: metav1.NewTime(start.Add(-time.Minute))}}
	s.write("jobs/team/"+meta.Name, job)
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
			s.Deleting("job", "", s.clock)(http.StatusOK)
			s.Note("/registry/jobs/team/job", "", nil, s.clock)
			s.Judge()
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
