package harness

import (
	"fmt"
	"strings"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// These are the metrics that tests ask about most, and the label that picks Jobs.
const (
	Objects     = "ttlgc_objects"
	InGrace     = "ttlgc_objects_in_grace"
	Expirations = "ttlgc_expirations_total"
	Deletions   = "ttlgc_deletions_total"
	Averted     = "ttlgc_deletions_averted_total"
	Failures    = "ttlgc_deletion_errors_total"
	Ready       = "ttlgc_resource_ready"
	OfJobs      = "resource=jobs.batch"
)

// Daemon is a running ttlgc, with checks on its metrics and its log. A label is written as name=value.
type Daemon struct {
	*cluster.Daemon
	test *Test
	seen map[string]bool // the queries that have matched a series
}

// Daemon is Spawn, and waits for readiness. With no arguments it uses the installed config.
func (e *Env) Daemon(args ...string) *Daemon {
	e.T.Helper()
	if len(args) == 0 {
		args = []string{cluster.ConfigMapFlag}
	}
	return e.Spawn(nil, args...).ready()
}

// Spawn starts the daemon behind the proxy, with its ServiceAccount's token.
func (e *Env) Spawn(environment []string, args ...string) *Daemon {
	e.T.Helper()
	d, err := e.Cluster.SpawnDaemon(e.Proxy.Route(e.AsDaemon), environment, args...)
	e.Must(err)
	return e.Adopt(d)
}

// Adopt takes a daemon that the test has started in its own way. If that is a process, it ends with the test, and its crash fails the test.
func (t *Test) Adopt(d *cluster.Daemon) *Daemon {
	if owner := t.T; d.Process != nil {
		owner.Cleanup(func() {
			d.Kill()
			if log := d.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:") {
				owner.Errorf("the daemon crashed:\n%s", log)
			} else if owner.Failed() {
				owner.Logf("the daemon's log ends:\n%s", d.LogTail())
			}
		})
	}
	return &Daemon{Daemon: d, test: t, seen: map[string]bool{}}
}

func (d *Daemon) ready() *Daemon {
	d.test.T.Helper()
	d.test.Must(d.AwaitReady(d.test.Ctx))
	return d
}

// Metrics reads all of them once.
func (d *Daemon) Metrics() cluster.Scrape {
	d.test.T.Helper()
	scrape, err := d.Scrape(d.test.Ctx)
	d.test.Must(err)
	return scrape
}

// Metric adds up the matching series, of which there may be none.
func (d *Daemon) Metric(name string, labels ...string) int {
	d.test.T.Helper()
	sum, _ := d.query(name, labels)
	return sum
}

// query also says whether the sum means anything. A gauge of objects has no series for a count of 0, and a wrong name or label
// looks the same. So a missing series means 0 only if the same query has matched before, and on a leader: a standby counts nothing.
func (d *Daemon) query(name string, labels []string) (sum int, known bool) {
	d.test.T.Helper()
	scrape, key := d.Metrics(), fmt.Sprint(name, labels)
	if len(scrape.Series(name, labels...)) == 0 {
		return 0, name == Objects && d.seen[key] && scrape.Sum("ttlgc_leader") == 1
	}
	d.seen[key] = true
	return int(scrape.Sum(name, labels...)), true
}

// Reaches waits until the matching series add up to want. To see a count of Objects fall to 0, first see it above that.
func (d *Daemon) Reaches(want int, name string, labels ...string) {
	d.test.T.Helper()
	var sum int
	var known bool
	err := cluster.Poll(d.test.Ctx, *Patience, func() bool {
		sum, known = d.query(name, labels)
		return known && sum == want
	})
	if err != nil && !known {
		d.test.T.Fatalf("%s%v has no series, want %d", name, labels, want)
	} else if err != nil {
		d.test.T.Fatalf("%s%v is %d, want %d", name, labels, sum, want)
	}
}

// Exceeds waits until the matching series add up to more than floor.
func (d *Daemon) Exceeds(floor int, name string, labels ...string) {
	d.test.T.Helper()
	d.test.Eventually(fmt.Sprintf("%s%v exceeds %d", name, labels, floor), func() bool { return d.Metric(name, labels...) > floor })
}

// Logs waits until the log has that text.
func (d *Daemon) Logs(text string) {
	d.test.T.Helper()
	d.test.Eventually("the daemon logs "+text, func() bool { return strings.Contains(d.Log(), text) })
}
