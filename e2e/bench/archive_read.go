package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// servedArena has the archive's API in front of SeaweedFS.
type servedArena struct {
	*archiveArena
	*seeder
	api *cluster.ArchiveAPI
}

func inServedArena(ctx context.Context, b *bench, play func(*servedArena) error) error {
	return b.inArena(ctx, cluster.Options{}, false, func(plain *arena) (err error) {
		a := &servedArena{}
		if a.archiveArena, err = plain.withArchive(ctx); err != nil {
			return err
		}
		if a.seeder, err = b.samples.newSeeder(a.url); err != nil {
			return err
		}
		if a.api, err = a.InstallArchiveAPI(ctx, a.url); err != nil {
			return err
		}
		return play(a)
	})
}

// timePlugin fails unless the plugin succeeds, and prints so many lines with a text.
func (a *servedArena) timePlugin(ctx context.Context, line string, lines int, text string) (seconds float64, _ error) {
	command, complaint := a.Command(ctx, cluster.Tool("E2E_BIN", "kubectl-ttl"), strings.Fields(line)...), &bytes.Buffer{}
	command.Stderr = complaint
	started := time.Now()
	output, err := command.Output()
	seconds, found := time.Since(started).Seconds(), 0
	for one := range strings.Lines(string(output)) {
		found += min(1, strings.Count(one, text))
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("kubectl ttl %s: %w: %s", line, err, complaint)
	case found != lines:
		return 0, fmt.Errorf("kubectl ttl %s printed %d lines with %q, and not %d: %.1000s%s", line, found, text, lines, output, complaint)
	}
	return seconds, nil
}

// archiveRead times searches among many records in one namespace, and then goes on as archiveLarge does.
func archiveRead(ctx context.Context, b *bench) error {
	const rareRuns, firstPage, needle = 10, 50, "connection-refused"
	records, searched := b.size(100_000), b.size(1000)
	short, long := randomLog(200), randomLog(10_000)
	withNeedle := append(slices.Clone(long), needle+"\n"...)
	describe := func(i int) seededRun {
		run := seededRun{cronJob: fmt.Sprint("report-", i%97), labels: map[string]string{"shard": fmt.Sprint(i % 20)}, pods: 1, log: short}
		if (i+1)%(records/rareRuns) == 0 {
			run.cronJob = "rare"
		}
		if run.name = fmt.Sprint(run.cronJob, "-", 29_000_000-i); i == searched-1 {
			run.log = withNeedle
		} else if i < searched {
			run.log = long
		}
		return run
	}
	return inServedArena(ctx, b, func(a *servedArena) error {
		started := time.Now()
		if err := a.fill(ctx, a.arena, "many", records, describe); err != nil {
			return err
		}
		b.report(0, time.Since(started).Seconds(), "writing %d records into one namespace, s", records)
		for _, search := range []struct {
			line, about string
			lines       int
			text        string
		}{
			{"history", "the first page", min(firstPage, records), "succeeded"},
			{"history cronjob/rare", "10 runs over the whole time", rareRuns, "succeeded"},
			{"history -l shard=7", "one run in twenty", min(firstPage, (records+12)/20), "succeeded"},
			{"history -l shard=none", "no run", 0, "succeeded"},
			{"history pod/never-was", "no run", 0, "succeeded"},
			{fmt.Sprint("grep ", needle, " --limit ", searched), "10 KB logs", 1, needle},
		} {
			var times [3]float64
			for i := range times {
				var err error
				if times[i], err = a.timePlugin(ctx, search.line+" -n many", search.lines, search.text); err != nil {
					return err
				}
			}
			slices.Sort(times[:])
			b.report(0, times[1], "  %s (%s), median of 3, s", search.line, search.about)
		}
		return a.readLarge(ctx, b)
	})
}

// archiveLarge measures what runs with many Pods cost the API's server.
func archiveLarge(ctx context.Context, b *bench) error {
	return inServedArena(ctx, b, func(a *servedArena) error { return a.readLarge(ctx, b) })
}

func (a *servedArena) readLarge(ctx context.Context, b *bench) error {
	const records, lists = 12, 4
	pods, log := b.size(5000), randomLog(200)
	err := a.fill(ctx, a.arena, "large", records, func(i int) seededRun {
		return seededRun{name: fmt.Sprint("large-", i), cronJob: "large", pods: pods, log: log}
	})
	if err != nil {
		return err
	}
	var listing errgroup.Group
	started := time.Now()
	for range lists {
		listing.Go(func() error {
			_, err := a.timePlugin(ctx, "history -n large -o wide", records, fmt.Sprint(pods, " complete"))
			return err
		})
	}
	if err := listing.Wait(); err != nil {
		return err
	}
	peak, err := a.api.PeakMB()
	if err != nil {
		return err
	}
	a.report(0, peak, "the API's peak RSS under %d lists of %d records with %d Pods, MB", lists, records, pods)
	a.report(0, time.Since(started).Seconds(), "  until all have ended, s")
	return a.compareLogs(ctx, []int{b.size(600) / 10, b.size(600)})
}

// compareLogs repeats each reading, since the kernel counts CPU time in hundredths of a second.
func (a *servedArena) compareLogs(ctx context.Context, pods []int) error {
	const repeats, text = 10, "printed"
	log := append(randomLog(10_000), text+"\n"...)
	err := a.fill(ctx, a.arena, "logs", len(pods), func(i int) seededRun {
		return seededRun{name: fmt.Sprint("pods-", i), cronJob: "logs", pods: max(1, pods[i]), log: log}
	})
	for i := 0; i < len(pods) && err == nil; i++ {
		var before, after time.Duration
		before, err = cpuTime(a.api.PID())
		for try := 0; try < repeats && err == nil; try++ {
			_, err = a.timePlugin(ctx, fmt.Sprint("logs -n logs job/pods-", i), max(1, pods[i]), text)
		}
		if err == nil {
			after, err = cpuTime(a.api.PID())
			a.report(0, (after-before).Seconds()*1000/repeats, "the API's CPU time for the 10 KB logs of %d Pods, ms", max(1, pods[i]))
		}
	}
	return err
}

// cpuTime is what a process has used so far, in user and kernel mode.
func cpuTime(pid int) (time.Duration, error) {
	const tick, fieldsBefore = 10 * time.Millisecond, 11
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, fmt.Errorf("measuring CPU time needs Linux: %w", err)
	}
	var user, system int64
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	_, err = fmt.Sscan(strings.Join(afterName[fieldsBefore:], " "), &user, &system)
	return time.Duration(user+system) * tick, err
}
