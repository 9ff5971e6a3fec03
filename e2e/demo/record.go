package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const failureLog = `reading 3 files from the landing zone
loading orders-0412.csv: 48,210 rows
loading orders-0413.csv
error: row 17,204 has 11 columns, and the schema has 12
`

func (d *demo) archiveURL() string { return "file://" + filepath.Join(d.Dir, "archive") }

// readARecord has a failed Job deleted, and then shows its log.
func (d *demo) readARecord(ctx context.Context) error {
	heading("A Job fails and is deleted. Where did it go, and what did it print?")
	if err := d.serveArchive(ctx); err != nil {
		return err
	}
	if err := d.StartKubelet(ctx, "node-1", func(w http.ResponseWriter, _ cluster.LogRequest) { fmt.Fprint(w, failureLog) }); err != nil {
		return err
	}
	b := workload.Job("load-orders").In(teamNamespace).TTL("2s").FixedStart()
	job, err := d.Create(ctx, b.State("running").Object())
	if err != nil {
		return err
	}
	pod := workload.New("Pod", "load-orders-k4w9d").In(teamNamespace).State("failed").At(time.Now()).OnNode("node-1").Exited(1, "Error")
	if _, err := d.Create(ctx, pod.OwnedBy(job).Object()); err != nil {
		return err
	}
	if _, err := d.SetStatus(ctx, job, b.State("failed").At(time.Now()).Object()); err != nil {
		return err
	}
	if err := d.awaitGone(ctx, job); err != nil {
		return err
	}
	err = d.daemon.Await(ctx, func() bool {
		shown, _ := d.Kubectl(ctx, "ttl", "show", "job/load-orders", "--kubeconfig="+d.tenant).Output()
		return strings.Contains(string(shown), "ttlgc deleted it")
	})
	if err != nil {
		return err
	}
	return d.kubectlAs(ctx, d.tenant, "ttl history", "ttl show job/load-orders", "ttl logs job/load-orders")
}

// serveArchive installs the chart's API for records, so that the team needs no access to the directory.
func (d *demo) serveArchive(ctx context.Context) error {
	manifests, err := d.Helm(ctx, "template", "ttlgc", cluster.Tool("E2E_ROOT", "deploy", "helm", "ttlgc"),
		"--show-only=templates/archive-api.yaml", "--show-only=templates/archive-api-rbac.yaml",
		`--set-json=config.rules=[{"resources": ["jobs"], "archive": true}]`,
		"--set=archive.api.enabled=true,archive.logs=true,archive.volume.emptyDir.medium=", "--set-literal=archive.url="+d.archiveURL())
	if err != nil {
		return err
	}
	objects, err := cluster.Decode(manifests)
	for _, obj := range objects {
		if err == nil {
			_, err = d.Create(ctx, obj)
		}
	}
	if err == nil {
		_, err = d.RunArchiveAPI(ctx)
	}
	return err
}
