package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const teamNamespace = "data"

const teamPolicy = `apiVersion: ttlgc.dev/v1
kind: RetentionPolicy
metadata: {name: data}
spec:
  rules:
    - {name: etl, resources: [jobs], selector: app=etl, ttl: 7d, keepAtMost: 2}
`

// helpThemselves shows a team with nothing but the admin role in its own namespace.
func (d *demo) helpThemselves(ctx context.Context) (err error) {
	heading("A team caps its runaway pipeline, with only the admin role in its own namespace")
	if _, err := d.Create(ctx, workload.Namespace(teamNamespace, "")); err != nil {
		return err
	}
	if d.tenant, err = d.AddTenant(ctx, teamNamespace); err != nil {
		return err
	}
	runs := make([]*cluster.Object, 5)
	for i := range runs {
		run := workload.Job(fmt.Sprint("etl-", i+1)).In(teamNamespace).Label("app",
			"etl").At(time.Now().Add(time.Duration(i-9) * time.Hour))
		if runs[i], err = d.Create(ctx, run.Object()); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(d.Dir, "retention.yaml"), []byte(teamPolicy), 0o600); err != nil {
		return err
	}
	fmt.Print("$ cat retention.yaml\n", teamPolicy)
	const awaitStatus = "wait --for=jsonpath={.status.inGrace}=3 retentionpolicy/data"
	if err := d.kubectlAs(ctx, d.tenant, "apply -f retention.yaml", awaitStatus); err != nil {
		return err
	}
	if err := d.awaitInGrace(ctx, 3); err != nil {
		return err
	}
	if err := d.kubectlAs(ctx, d.tenant, "get retentionpolicies", "ttl approve -n data --yes"); err != nil {
		return err
	}
	return d.awaitGone(ctx, runs[:3]...)
}
