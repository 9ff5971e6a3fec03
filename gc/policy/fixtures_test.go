package policy

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const header = "apiVersion: ttlgc.dev/v1\nkind: Config\n"

// Jobs in these tests finish at noon, and are judged at one o'clock.
var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	one  = noon.Add(time.Hour)
)

func mustLoad(t testing.TB, body string) *Config {
	t.Helper()
	config, err := Load([]byte(header + body))
	if err != nil {
		t.Fatal(err)
	}
	return config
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

func slimJob(config *Config, job *batchv1.Job) *Record {
	return config.Slim(config.Kinds().Of("jobs.batch")[0], job)
}
