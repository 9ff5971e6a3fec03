package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const archiveRule = "rules: [{resources: [jobs], selector: '!plain', archive: true}]"

// archiveArena has SeaweedFS, and a Node on which every container has printed 10 KB.
type archiveArena struct {
	*arena
	store *cluster.Store
	url   string
}

// randomLog has that many bytes, in whole lines.
func randomLog(size int) (log []byte) {
	for random := rand.New(rand.NewPCG(1, 1)); len(log) < size; {
		log = fmt.Appendf(log, "%d INFO loaded batch %x with %d rows\n", random.Int64(), random.Uint64(), random.IntN(9999))
	}
	return append(log[:size-1], '\n')
}

func (a *arena) withArchive(ctx context.Context) (*archiveArena, error) {
	log := randomLog(10_000)
	store, err := a.StartStore(ctx)
	if err != nil {
		return nil, err
	}
	// SeaweedFS takes up to a quarter of a minute over its first write, which no figure must include.
	_, err = store.Client.PutObject(ctx, cluster.Bucket, "first", bytes.NewReader(log), int64(len(log)), minio.PutObjectOptions{})
	if err != nil {
		return nil, err
	}
	if err := a.StartKubelet(ctx, "node", func(w http.ResponseWriter, r cluster.LogRequest) { r.Answer(w, log) }); err != nil {
		return nil, err
	}
	return &archiveArena{a, store, store.URL("bench", "")}, a.AllowArchiving(ctx)
}

// start runs ttlgc with the archive and its rule, or with neither.
func (a *archiveArena) start(ctx context.Context, archiving bool, env ...string) (*cluster.Daemon, error) {
	config, args := "rules: []", []string{cluster.ConfigMapFlag}
	if archiving {
		config, args = archiveRule, append(args, "--archive="+a.url, "--archive-logs")
	}
	if err := a.Configure(ctx, config); err != nil {
		return nil, err
	}
	daemon, err := a.SpawnDaemon(a.asDaemon, append(cluster.S3Environment(), env...), args...)
	if err != nil {
		return nil, err
	}
	return daemon, daemon.AwaitReady(ctx)
}

// awaitMetric returns how long it took for a metric to pass a test.
func awaitMetric(ctx context.Context, d *cluster.Daemon, name string, every time.Duration,
	holds func(float64) bool) (time.Duration, error) {
	started := time.Now()
	for {
		scrape, err := d.Scrape(ctx)
		if err != nil || holds(scrape.Sum(name)) {
			return time.Since(started), err
		}
		time.Sleep(every)
	}
}

func awaitRecords(ctx context.Context, d *cluster.Daemon, count int, every time.Duration) (time.Duration, error) {
	return awaitMetric(ctx, d, "ttlgc_archive_records_total", every, func(saved float64) bool { return int(saved) >= count })
}

func awaitAllSaved(ctx context.Context, d *cluster.Daemon) (time.Duration, error) {
	return awaitMetric(ctx, d, "ttlgc_archive_unsaved_objects", 200*time.Millisecond, func(left float64) bool { return left == 0 })
}

// finishJob makes a Job with one Pod, and finishes it last.
func (a *archiveArena) finishJob(ctx context.Context, name string) error {
	return a.finish(ctx, ordinaryJob(name), ordinaryPod(name).OnNode("node"))
}

func (a *archiveArena) finish(ctx context.Context, b, pod workload.Builder) error {
	b = b.FixedStart()
	job, err := a.Create(ctx, b.State("running").Object())
	if err == nil {
		_, err = a.Create(ctx, pod.In(job.GetNamespace()).OwnedBy(job).Object())
	}
	if err == nil {
		_, err = a.SetStatus(ctx, job, b.At(time.Now()).Object())
	}
	return err
}

func archiving(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, true, func(plain *arena) error {
		a, err := plain.withArchive(ctx)
		if err == nil {
			err = a.compareDrains(ctx, b.size(400))
		}
		if err == nil {
			err = a.saveSingly(ctx, b.size(20))
		}
		if err == nil {
			err = a.saveLive(ctx, b.size(2000))
		}
		return err
	})
}

// saving switches the archive on over Jobs that have just finished.
func saving(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, false, func(plain *arena) error {
		a, err := plain.withArchive(ctx)
		if err != nil {
			return err
		}
		jobs, shape := b.size(2000), owning(ordinaryJob("").FixedStart().At(time.Now()), 1, tree{object: ordinaryPod("").OnNode("node")})
		if err := a.loadCopies(ctx, "backlog", jobs, shape); err != nil {
			return err
		}
		return a.saveBacklog(ctx, jobs)
	})
}

func (a *archiveArena) saveBacklog(ctx context.Context, jobs int) error {
	without, err := a.peakWithoutArchive(ctx)
	if err != nil {
		return err
	}
	used := a.meter()
	daemon, err := a.start(ctx, true)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	took, err := awaitRecords(ctx, daemon, jobs, 200*time.Millisecond)
	if err != nil {
		return err
	}
	with, err := daemon.PeakMB()
	a.report(0, float64(jobs)/took.Seconds(), "one-Pod Jobs saved per second, with 10 KB logs (%d)", jobs)
	a.report(without, with, "  peak RSS, without and with the archive, MB")
	a.reportUsage(nil, used(jobs))
	return err
}

func (a *archiveArena) saveSingly(ctx context.Context, jobs int) error {
	daemon, err := a.start(ctx, true)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	delays := make([]time.Duration, jobs)
	for i := range jobs {
		if err = a.finishJob(ctx, fmt.Sprint("single-", i)); err == nil {
			delays[i], err = awaitRecords(ctx, daemon, i+1, 20*time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	a.report(0, slices.Max(delays).Seconds(), "longest from a finish to its record, of %d on a quiet cluster, s", jobs)
	return nil
}

func (a *archiveArena) peakWithoutArchive(ctx context.Context) (float64, error) {
	daemon, err := a.start(ctx, false)
	if err != nil {
		return 0, err
	}
	defer daemon.Kill()
	return daemon.PeakMB()
}

// compareDrains lets the records be written while deleting is paused, so that the second drain only looks them up.
func (a *archiveArena) compareDrains(ctx context.Context, jobs int) error {
	without, err := a.drain(ctx, stoppable(a.ttlgc()), "without", jobs, jobOf(1))
	if err != nil {
		return err
	}
	with, err := a.drain(ctx, func() (func(), error) {
		if err := a.Kubectl(ctx, "ttl", "pause", "--reason=saving").Run(); err != nil {
			return nil, err
		}
		daemon, err := a.start(ctx, true)
		if err == nil {
			_, err = awaitRecords(ctx, daemon, jobs, 200*time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
		return daemon.Kill, a.Kubectl(ctx, "ttl", "resume").Run()
	}, "with", jobs, jobOf(1))
	if err == nil {
		a.report(without.runsPerSecond, with.runsPerSecond, "one-Pod Jobs gone per second, foreground, without and with records (%d)", jobs)
	}
	return err
}

// archiveBacklog switches the archive on over many Jobs that have finished long ago, and then reads it.
func archiveBacklog(ctx context.Context, b *bench) error {
	jobs := b.size(100_000)
	return b.inArena(ctx, b.samples.seed("jobs", b.samples.job, jobs), false, func(plain *arena) error {
		a, err := plain.withArchive(ctx)
		if err != nil {
			return err
		}
		w := waiting{plain, "jobs.batch", workload.Job("").NativeTTL(0).Label("plain", "")}
		if _, err := w.createDue(ctx); err != nil { // This waits for the server's cache.
			return err
		}
		without, err := a.peakWithoutArchive(ctx)
		if err == nil {
			err = a.saveAll(ctx, w, jobs, without)
		}
		if err == nil {
			err = a.timeRestart(ctx)
		}
		for _, line := range []string{"history", "logs job/gone"} {
			if err == nil {
				err = a.timeReading(ctx, line, jobs)
			}
		}
		return err
	})
}

func (a *archiveArena) saveAll(ctx context.Context, w waiting, jobs int, peakWithout float64) error {
	daemon, err := a.start(ctx, true)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	started, longest := time.Now(), time.Duration(0)
	for tenth := 1; tenth <= 10; tenth++ {
		due, err := w.createDue(ctx)
		if created := time.Now(); err == nil {
			err = w.awaitDelete(ctx, daemon.Process, due)
			longest = max(longest, time.Since(created))
		}
		if err == nil {
			_, err = awaitRecords(ctx, daemon, jobs*tenth/10, time.Second)
		}
		if err != nil {
			return err
		}
	}
	took := time.Since(started)
	if err := a.finishJob(ctx, "gone"); err != nil {
		return err
	}
	if _, err := awaitRecords(ctx, daemon, jobs+1, 100*time.Millisecond); err != nil {
		return err
	}
	scrape, err := daemon.Scrape(ctx)
	if err != nil {
		return err
	}
	with, err := daemon.PeakMB()
	a.report(0, took.Seconds(), "switching the archive on over %d Jobs without Pods, s", jobs)
	a.report(0, scrape.Sum("rest_client_requests_total")/took.Seconds(), "  requests to the API server per second")
	a.report(0, longest.Seconds(), "  longest of ten deletions outside its rule meanwhile, s")
	a.report(peakWithout, with, "  peak RSS, without and with the archive, MB")
	if err == nil {
		err = a.Kubectl(ctx, "delete", "job", "gone", "--wait=false").Run()
	}
	return err
}

func (a *archiveArena) timeRestart(ctx context.Context) error {
	daemon, err := a.start(ctx, true)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	took, err := awaitAllSaved(ctx, daemon)
	a.report(0, took.Seconds(), "  from ready after a restart until it knows that all are saved, s")
	return err
}

func (a *archiveArena) timeReading(ctx context.Context, line string, records int) error {
	command, started := a.Command(ctx, cluster.Tool("E2E_BIN", "kubectl-ttl"), append(strings.Fields(line), "--archive="+a.url)...),
		time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		_, _ = os.Stderr.Write(output)
		return err
	}
	a.report(0, time.Since(started).Seconds(), "  kubectl ttl %s among %d records, s", line, records)
	return nil
}
