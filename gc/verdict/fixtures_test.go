package verdict

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

const header = "apiVersion: ttlgc.dev/v1\nkind: Config\n"

// Jobs in these tests finish at noon, and are judged at one o'clock.
var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	one  = noon.Add(time.Hour)
)

func mustLoad(t testing.TB, body string) *config.Config {
	t.Helper()
	cfg, err := config.Load([]byte(header + body))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func metadata(t testing.TB, fields string) metav1.ObjectMeta {
	t.Helper()
	meta := metav1.ObjectMeta{Name: "x", Namespace: "ci"}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &meta); err != nil {
		t.Fatal(err)
	}
	return meta
}

func finishedJob(meta metav1.ObjectMeta, condition batchv1.JobConditionType, at time.Time) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: meta, Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{
		{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)},
	}}}
}

func loadJudge(t testing.TB, body string) *Judge {
	t.Helper()
	return NewJudge(mustLoad(t, body))
}

func defaultJudge() *Judge { return NewJudge(config.Default()) }

func verdictOn(judge *Judge, object *slim.Object, ns *team.Namespace, now time.Time) Verdict {
	return judge.Decide(Case{Object: object, Namespace: ns, Now: now}).Verdict()
}

func slimJob(cfg *Judge, job *batchv1.Job) *slim.Object {
	return slim.Reduce(cfg.Config, cfg.Kinds().Of("jobs.batch")[0], job)
}

func object(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

// policyFrom takes rules for Jobs, with semicolons between them, or else the policy's metadata.
func policyFrom(t testing.TB, name, text string) *config.RetentionPolicy {
	t.Helper()
	if strings.HasPrefix(text, "annotations:") {
		return config.SlimPolicy(object(t, fmt.Sprintf("metadata: {name: %s, %s}", name, text)))
	}
	var entries []string
	for i, entry := range strings.Split(text, ";") {
		if !strings.Contains(entry, "resources:") {
			entry += ", resources: [jobs]"
		}
		entries = append(entries, fmt.Sprintf("{name: r%d, %s}", i+1, entry))
	}
	return config.SlimPolicy(object(t, fmt.Sprintf("{metadata: {name: %s}, spec: {rules: [%s]}}", name, strings.Join(entries, ", "))))
}

// settingsFrom names the policies a, b and so on.
func settingsFrom(t testing.TB, cronJob string, policies ...string) (settings team.Rules) {
	t.Helper()
	for i, text := range policies {
		if name := string(rune('a' + i)); text == "unread" {
			settings = settings.WithUnread(config.PolicyResource, "no answer")
		} else {
			settings = settings.WithPolicy(name, policyFrom(t, name, text))
		}
	}
	switch cronJob {
	case "":
		return settings
	case "unread":
		return settings.WithUnread(kinds.CronJobResource, "no answer")
	}
	obj := object(t, "{"+cronJob+"}")
	obj.SetName("o")
	obj.SetUID(cmp.Or(obj.GetUID(), "o"))
	scheduler := team.SlimScheduler(kinds.SchedulerNamed("cronjob"), obj)
	return settings.WithScheduler(scheduler.SchedulerRef, scheduler)
}
