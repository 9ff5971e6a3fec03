package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func (d *demo) approveTheBacklog(ctx context.Context, backlog []*cluster.Object) error {
	heading("What the rules found overdue at the first start waits a day, or for one command")
	if err := d.awaitInGrace(ctx, len(backlog)); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "ttl status", "ttl approve -A --yes"); err != nil {
		return err
	}
	return d.awaitGone(ctx, backlog...)
}

func (d *demo) mistype(ctx context.Context, old *cluster.Object) error {
	configure := func(text string, inGrace int) error {
		if err := d.ConfigureExactly(ctx, text); err != nil {
			return err
		}
		return d.awaitInGrace(ctx, inGrace)
	}
	heading("Someone types failed=30m for failed=30d. That rule now deletes nothing there, not even the work that reaches 30m later")
	if err := configure(strings.Replace(config, "failed=30d", "failed=30m", 1), 1); err != nil {
		return err
	}
	newer, err := d.Create(ctx, workload.Job("ci-test").In("ci").State("failed").At(time.Now().Add(2*time.Second-30*time.Minute)).Object())
	if err != nil {
		return err
	}
	if err := d.awaitInGrace(ctx, 2); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "ttl list -A --grace"); err != nil {
		return err
	}
	heading("The typo is taken back")
	if err := configure(config, 0); err != nil {
		return err
	}
	if !d.Exists(ctx, old) || !d.Exists(ctx, newer) {
		return errors.New("the typo has deleted something")
	}
	fmt.Println("Nothing was lost.")
	return nil
}

func (d *demo) awaitInGrace(ctx context.Context, objects int) error {
	return d.daemon.Await(ctx, func() bool {
		report, _ := d.Kubectl(ctx, "ttl", "status", "-o", "json").Output()
		return strings.Contains(string(report), fmt.Sprintf(`"inGrace": %d`, objects))
	})
}
