package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/discovery"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const (
	monthSeconds = 30 * 24 * 3600
	sampleName   = "nightly-report-sample"
)

const ordinaryLabels = `{app.kubernetes.io/name: nightly-report, app.kubernetes.io/instance: reports, team: data}`

const ordinaryPodSpec = `{containers: [{name: main, image: "registry.example.com/data/nightly-report:2.14.3",
  command: [/usr/bin/report], args: [--source=warehouse, --format=parquet, --window=24h],
  env: [{name: LOG_LEVEL, value: info}, {name: BUCKET, value: reports-production}, {name: REGION, value: west-1},
        {name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: warehouse, key: password}}}],
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}},
  volumeMounts: [{name: scratch, mountPath: /scratch}]}], volumes: [{name: scratch, emptyDir: {}}]}`

func ordinaryJob(name string) workload.Builder {
	return workload.Job(name).With("{metadata: {labels: %[1]s}, spec: {template: {metadata: {labels: %[1]s}, spec: %s}}}",
		ordinaryLabels, ordinaryPodSpec)
}

func ordinaryPod(name string) workload.Builder {
	return workload.New("Pod", name).With("{metadata: {labels: %s}, spec: %s}", ordinaryLabels, ordinaryPodSpec)
}

// samples are objects as a real API server stores them, with its defaults and managedFields.
type samples struct {
	version  string
	job, pod []byte
	uids     []string // Each copy gets others.
}

func (b *bench) takeSamples(ctx context.Context) (*samples, error) {
	s := &samples{}
	return s, b.inArena(ctx, cluster.Options{}, false, func(a *arena) error {
		version, err := discovery.NewDiscoveryClient(a.REST).ServerVersion()
		if err != nil {
			return err
		}
		job, err := a.Create(ctx, ordinaryJob(sampleName).NativeTTL(monthSeconds).Object())
		if err != nil {
			return err
		}
		pod, err := a.Create(ctx, ordinaryPod(sampleName).OwnedBy(job).Object())
		if err != nil {
			return err
		}
		job.SetResourceVersion("")
		pod.SetResourceVersion("")
		var jobErr, podErr error
		s.version, s.uids = version.GitVersion, []string{string(job.GetUID()), string(pod.GetUID())}
		s.job, jobErr = job.MarshalJSON()
		s.pod, podErr = pod.MarshalJSON()
		return errors.Join(jobErr, podErr)
	})
}

// workflow returns a finished Workflow whose status holds that many nodes of about 500 bytes.
func (s *samples) workflow(nodes int) ([]byte, error) {
	var status strings.Builder
	for i := range nodes {
		fmt.Fprintf(&status, `step-%[1]d: {id: step-%[1]d, name: pipeline.step-%[1]d, type: Pod, phase: Succeeded, templateName: transform,
  startedAt: $START, finishedAt: $END, outputs: {exitCode: "0", result: %[2]s}},`, i, strings.Repeat("r", 280))
	}
	return workload.New("Workflow", sampleName).TTL("30d").
		With("{metadata: {uid: %s, creationTimestamp: $START}, status: {nodes: {%s}}}", s.uids[0], status.String()).Object().MarshalJSON()
}

// seed writes copies of a sample straight into etcd, which is many times faster than the API.
func (s *samples) seed(resourcePath string, sample []byte, copies int) cluster.Options {
	return s.seedAcross(resourcePath, sample, copies, func(int) string { return metav1.NamespaceDefault })
}

// seedAcross is seed with a namespace for each copy.
func (s *samples) seedAcross(resourcePath string, sample []byte, copies int, namespaceOf func(copy int) string) cluster.Options {
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	return cluster.Options{Seed: func(ctx context.Context, etcdURL string) error {
		perRequest := min(128, (1<<20)/len(sample)) // These are etcd's limits on one transaction.
		for first := 0; first < copies; first += perRequest {
			var puts []map[string]put
			for i := first; i < min(copies, first+perRequest); i++ {
				name := fmt.Sprintf("nightly-report-%08d", i)
				value := bytes.ReplaceAll(sample, []byte(sampleName), []byte(name))
				value = bytes.ReplaceAll(value, []byte(`"namespace":"default"`), []byte(`"namespace":"`+namespaceOf(i)+`"`))
				for _, uid := range s.uids {
					value = bytes.ReplaceAll(value, []byte(uid), []byte(uuid.NewUUID()))
				}
				puts = append(puts,
					map[string]put{"requestPut": {[]byte("/registry/" + resourcePath + "/" + namespaceOf(i) + "/" + name), value}})
			}
			if err := post(ctx, etcdURL+"/v3/kv/txn", map[string][]map[string]put{"success": puts}); err != nil {
				return err
			}
		}
		return nil
	}}
}

func post(ctx context.Context, url string, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err == nil {
		_, err = cluster.Send(request)
	}
	return err
}
