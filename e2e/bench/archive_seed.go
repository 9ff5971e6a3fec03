package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/archivetest"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// seeder writes the records of deleted Jobs with the daemon's own code, but with no API server in between.
type seeder struct {
	records  *archive.Archive
	job, pod *cluster.Object
	newest   time.Time
}

// seededRun is one Job. Each of its Pods has printed the log.
type seededRun struct {
	name, cronJob string
	labels        map[string]string
	pods          int
	log           []byte
}

func (s *samples) newSeeder(url string) (*seeder, error) {
	for _, variable := range cluster.S3Environment() {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	records, err := archive.Open(url)
	pod := workload.Parse(string(s.pod))
	pod.Object["status"] = ordinaryPod(sampleName).Exited(0, "Completed").Object().Object["status"]
	err = errors.Join(err, unstructured.SetNestedField(pod.Object, "node", "spec", "nodeName"))
	return &seeder{records, workload.Parse(string(s.job)), pod, time.Now().Add(-time.Hour)}, err
}

// fill makes a namespace with so many records, half a minute apart. The first is the newest.
func (s *seeder) fill(ctx context.Context, a *arena, namespace string, count int, describe func(i int) seededRun) error {
	created, err := a.Create(ctx, workload.Namespace(namespace, ""))
	if err != nil {
		return err
	}
	scope := record.Scope{Namespace: namespace, UID: string(created.GetUID())}
	saving, saveCtx := errgroup.WithContext(ctx)
	saving.SetLimit(8)
	for i := 0; i < count && saveCtx.Err() == nil; i++ {
		saving.Go(func() error {
			return s.save(saveCtx, scope, describe(i), s.newest.Add(-time.Duration(i)*30*time.Second))
		})
	}
	if err := saving.Wait(); err != nil {
		return err
	}
	_, err = s.records.Index(ctx, scope, func() bool { return true })
	return err
}

func (s *seeder) save(ctx context.Context, scope record.Scope, run seededRun, finish time.Time) error {
	copyOf := func(sample *cluster.Object, name string, owner *cluster.Object) *cluster.Object {
		obj := sample.DeepCopy()
		obj.SetNamespace(scope.Namespace)
		obj.SetName(name)
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(metav1.NewTime(finish.Add(-time.Minute)))
		obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		return obj
	}
	cronJob := &cluster.Object{Object: map[string]any{"apiVersion": "batch/v1", "kind": "CronJob"}}
	cronJob.SetName(run.cronJob)
	job := copyOf(s.job, run.name, cronJob)
	labels := job.GetLabels()
	maps.Copy(labels, run.labels)
	job.SetLabels(labels)
	id := record.Identity{
		Resource: "jobs.batch", Namespace: scope.Namespace, NamespaceUID: scope.UID, Name: run.name, UID: string(job.GetUID()),
		Outcome: "succeeded", FinishedAt: finish,
	}
	d := draft.New(id, draft.Contents{Logs: true, LogBytes: 1 << 20}, finish)
	defer d.Discard()
	d.AddObject(id.Resource, job, true)
	for i := range run.pods {
		for _, c := range d.AddObject("pods", copyOf(s.pod, fmt.Sprint(run.name, "-", i), job), true) {
			archivetest.AddLog(d, c, run.log)
		}
	}
	d.AddEvents(nil)
	if _, err := s.records.Save(ctx, d); err != nil {
		return err
	}
	note := record.Deletion{At: finish.Add(time.Minute), TTL: "1m", Source: "rule", Rule: "all"}
	return s.records.NoteDeletion(ctx, archive.KeyOf(id), note)
}
