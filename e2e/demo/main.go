// Command demo shows the real daemon and plugin at work on a private control plane. Run `make demo`.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

type demo struct {
	*cluster.Cluster
	daemon  *cluster.Daemon
	started time.Time
	tenant  string // the path of a team's kubeconfig
	shown   int    // deletions printed so far
}

func main() {
	keep := flag.Bool("keep", false, "stay up until interrupted")
	picture := flag.String("picture", "", "save a picture of the report's page in this PNG file")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if err := run(ctx, *keep, *picture); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

func run(ctx context.Context, keep bool, picture string) error {
	heading("Starting etcd, kube-apiserver and kube-controller-manager on loopback")
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	d := &demo{Cluster: c}
	if err := d.survey(ctx, picture); err != nil {
		return err
	}
	if err := d.play(ctx); err != nil {
		return err
	}
	if !keep {
		heading("Done. `make demo KEEP=1` stays up for you to try things.")
		return nil
	}
	heading("Still running; Ctrl-C stops it. In another terminal:")
	fmt.Printf("export KUBECONFIG=%s\nexport PATH=%s:%s:$PATH\n", c.Kubeconfig, cluster.Tool("E2E_BIN"), cluster.Tool("E2E_K8S_BIN"))
	fmt.Printf("kubectl annotate job no-ttl ttlgc.dev/ttl=10s\nkubectl ttl list\nkubectl ttl report -A -o html > report.html\n")
	fmt.Printf("curl %s/metrics\n\n", d.daemon.URL)
	fmt.Printf("As the team, "+
		"with nothing but its own kubeconfig:\nexport KUBECONFIG=%s\nkubectl ttl logs cronjob/nightly\nkubectl get records\n\n", d.tenant)
	for ctx.Err() == nil && !d.daemon.Exited() {
		d.printDeletions()
		time.Sleep(200 * time.Millisecond)
	}
	return fmt.Errorf("the daemon stopped:\n%s", d.daemon.LogTail())
}

func (d *demo) play(ctx context.Context) error {
	connection, err := d.InstallRBAC(ctx)
	if err != nil {
		return err
	}
	scene, err := d.stage(ctx)
	if err != nil {
		return err
	}
	heading("It is tried on a few new jobs, with a rule for the namespace ci. Before it starts: what will it do, and why?")
	if err := d.kubectl(ctx, "ttl list", "ttl list -n ci", "ttl explain job/ci-build -n ci"); err != nil {
		return err
	}
	heading("Starting ttlgc")
	d.started = time.Now()
	flags := append(cluster.Electing(), "--archive="+d.archiveURL(), "--archive-logs")
	if d.daemon, err = d.SpawnDaemon(connection, nil, flags...); err != nil {
		return err
	}
	if err := d.awaitGone(ctx, scene.expiring...); err != nil {
		return err
	}
	if err := d.approveTheBacklog(ctx, scene.backlog); err != nil {
		return err
	}
	heading("A running Job finishes, and someone lets go of the failed one")
	if _, err := d.SetStatus(ctx, scene.running, finishedNow(scene.running)); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "annotate job failed-import ttlgc.dev/ttl=0 --overwrite"); err != nil {
		return err
	}
	if err := d.awaitGone(ctx, scene.running, scene.failed); err != nil {
		return err
	}
	if err := d.mistype(ctx, scene.release); err != nil {
		return err
	}
	if err := d.helpThemselves(ctx); err != nil {
		return err
	}
	if err := d.findOutWhy(ctx); err != nil {
		return err
	}
	heading("What is left of the trial")
	if err := d.kubectl(ctx, "ttl list"); err != nil {
		return err
	}
	return d.printCounters(ctx)
}

func (d *demo) kubectl(ctx context.Context, lines ...string) error {
	return d.kubectlAs(ctx, d.Kubeconfig, lines...)
}

func (d *demo) kubectlAs(ctx context.Context, kubeconfig string, lines ...string) error {
	for _, line := range lines {
		fmt.Println("$ kubectl", line)
		command := d.Kubectl(ctx, append(strings.Fields(line), "--kubeconfig="+kubeconfig)...)
		command.Dir, command.Stdout, command.Stderr = d.Dir, os.Stdout, os.Stderr
		if err := command.Run(); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) awaitGone(ctx context.Context, objects ...*cluster.Object) error {
	defer d.printDeletions()
	return d.daemon.Await(ctx, func() bool {
		d.printDeletions()
		for len(objects) > 0 && !d.Exists(ctx, objects[0]) {
			objects = objects[1:]
		}
		return len(objects) == 0
	})
}

// printDeletions shows the new ones in the daemon's log.
func (d *demo) printDeletions() {
	seen := 0
	for lines := bufio.NewScanner(strings.NewReader(d.daemon.Log())); lines.Scan(); {
		var line struct {
			Time                                                       time.Time `json:"ts"`
			Msg, Resource, Namespace, Name, Outcome, TTL, Source, Rule string
		}
		if json.Unmarshal(lines.Bytes(), &line) != nil || line.Msg != "deleted" {
			continue
		}
		seen++
		if seen > d.shown {
			d.shown = seen
			fmt.Printf("%5.1fs  deleted %s %s/%s: %s, TTL %s from %s\n", line.Time.Sub(d.started).Seconds(),
				line.Resource, line.Namespace, line.Name, line.Outcome, line.TTL, strings.TrimSpace(line.Source+" "+line.Rule))
		}
	}
}

func (d *demo) printCounters(ctx context.Context) error {
	heading("The counters")
	text, err := cluster.Fetch(ctx, d.daemon.URL+"/metrics")
	for line := range strings.Lines(string(text)) {
		if (strings.HasPrefix(line, "ttlgc_expirations_total") || strings.HasPrefix(line, "ttlgc_deletions_total")) &&
			!strings.HasSuffix(line, " 0\n") {
			fmt.Print(line)
		}
	}
	return err
}
