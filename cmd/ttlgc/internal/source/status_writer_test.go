package source

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

func withLease() Daemon {
	return Daemon{Lease: types.NamespacedName{Namespace: "system", Name: "ttlgc"}}
}

func newWriter(t *testing.T, statusMap *memoryMap, daemon Daemon, leaseIsNew bool) *StatusWriter {
	t.Helper()
	source := inConfigMaps(holding(withConfig(firstConfig)), statusMap)
	_, err := source.Load(t.Context())
	expect.NoError(t, err)
	w := source.StatusWriter(daemon)
	w.leaseIsNew = func(context.Context) bool { return leaseIsNew }
	return w
}

// lead returns a writer that has saved a first report in an empty ConfigMap.
func lead(t *testing.T, daemon Daemon) (*StatusWriter, *memoryMap, gc.Report) {
	t.Helper()
	statusMap := holding(nil)
	w := newWriter(t, statusMap, daemon, true)
	_, err := w.LoadChangeLog(t.Context())
	expect.NoError(t, err)
	report := gc.Report{ChangeLog: &grace.ChangeLog{}, Judge: verdict.NewJudge(config.Default())}
	report.ChangeLog.Config = grace.Change{Digest: "c1", At: 7}
	expect.NoError(t, w.Save(t.Context(), report))
	return w, statusMap, report
}

func stored(t *testing.T, statusMap *memoryMap) status.Status {
	t.Helper()
	parsed, err := status.Parse(statusMap.obj)
	expect.NoError(t, err)
	return parsed
}

func isLost(log *grace.ChangeLog) bool { return reflect.DeepEqual(log, grace.LostChangeLog()) }

func TestOnlyANewInstallMayHaveNoChangeLog(t *testing.T) {
	for name, c := range map[string]struct {
		data             map[string]string
		daemon           Daemon
		leaseIsNew, lost bool
	}{
		"a new install":  {nil, withLease(), true, false},
		"a later leader": {nil, withLease(), false, true},
		"damaged":        {map[string]string{"history.json": "{"}, withLease(), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			log, err := newWriter(t, holding(c.data), c.daemon, c.leaseIsNew).LoadChangeLog(t.Context())
			expect.NoError(t, err)
			expect.Equal(t, c.lost, isLost(log))
		})
	}
	t.Run("no Lease to tell by", func(t *testing.T) {
		log, err := newWriter(t, holding(nil), Daemon{}, true).LoadChangeLog(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "0s", log.Grace.String())
		log.Grace = config.DefaultGrace
		expect.Equal(t, true, isLost(log))
	})
	t.Run("the first leader's second term", func(t *testing.T) {
		w, statusMap, _ := lead(t, withLease())
		statusMap.set(nil, nil)
		log, err := w.LoadChangeLog(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, true, isLost(log))
	})
}

func TestAStatusThatCannotBeReadGivesNoChangeLog(t *testing.T) {
	for _, cause := range []error{errMissing, errForbidden, errUnreachable} {
		log, err := newWriter(t, &memoryMap{failure: cause}, withLease(), true).LoadChangeLog(t.Context())
		if log != nil || !errors.Is(err, cause) {
			t.Errorf("%v: got %+v, %v", cause, log, err)
		}
	}
}

func TestTheNextLeaderFindsWhatWasSaved(t *testing.T) {
	_, statusMap, _ := lead(t, withLease())
	log, err := newWriter(t, statusMap, withLease(), false).LoadChangeLog(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, int64(7), log.Config.At)
	expect.Equal(t, firstConfig, string(stored(t, statusMap).LastGoodConfig))
	expect.Equal(t, &status.Daemon{Lease: "system/ttlgc", ConfigHash: config.Default().Hash()}, stored(t, statusMap).Daemon)
}

func TestTheStatusIsWrittenOnlyIfItMayDiffer(t *testing.T) {
	w, statusMap, report := lead(t, withLease())
	saveWrites := func(why string, want int) {
		t.Helper()
		statusMap.patches = 0
		expect.NoError(t, w.Save(t.Context(), report))
		if statusMap.patches != want {
			t.Errorf("%s: %d writes, want %d", why, statusMap.patches, want)
		}
	}
	w.watch.Update(statusMap.obj)
	saveWrites("the watch shows its own write", 0)
	report.ChangeLog = new(*report.ChangeLog)
	saveWrites("the change log is an equal copy", 0)
	report.InGrace++
	saveWrites("the report has changed", 1)

	statusMap.set(nil, nil)
	w.watch.Update(statusMap.obj)
	saveWrites("someone has emptied it", 1)

	_, err := w.LoadChangeLog(t.Context())
	expect.NoError(t, err)
	saveWrites("a new term has begun", 1)

	statusMap.fail(errUnreachable)
	if w.Save(t.Context(), gc.Report{ChangeLog: report.ChangeLog, Judge: report.Judge}) == nil {
		t.Error("a failed write is not reported")
	}
	statusMap.fail(nil)
	saveWrites("a write that failed may have arrived", 1)
}

func TestWithoutALeaseThereIsAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, statusMap, report := lead(t, Daemon{})
		for range 2 * status.HeartbeatInterval / time.Second {
			time.Sleep(time.Second)
			expect.NoError(t, w.Save(t.Context(), report))
		}
		expect.Equal(t, 3, statusMap.patches)
		expect.Equal(t, time.Now(), stored(t, statusMap).Daemon.Heartbeat)
		w.SignOff()
		expect.Equal(t, time.Time{}, stored(t, statusMap).Daemon.Heartbeat)
	})
}

func TestTheArchivesFiguresAreDamped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, statusMap, report := lead(t, withLease())
		w.config.options.Archive = true
		writesIn := func(seconds int, change func()) int {
			statusMap.patches = 0
			for range seconds {
				time.Sleep(time.Second)
				change()
				expect.NoError(t, w.Save(t.Context(), report))
			}
			return statusMap.patches
		}
		expect.Equal(t, 1, writesIn(60, func() {
			report.Archive.Unsaved, report.Archive.OldestSince = report.Archive.Unsaved+1, time.Now()
		}))
		expect.Equal(t, 6, writesIn(60, func() { report.Archive.Unsaved++ }))

		expect.Equal(t, 1, writesIn(1, func() { report.Archive.Failure = "refused" }))
		expect.Equal(t, true, stored(t, statusMap).Daemon.ArchiveFailing)
		expect.Equal(t, &status.Saving{Unsaved: 120, OldestSince: report.Archive.OldestSince, Failure: "refused"},
			stored(t, statusMap).Daemon.Saving)
		expect.Equal(t, 6, writesIn(60, func() { report.Archive.Failure += " again" }))
		expect.Equal(t, 1, writesIn(1, func() { report.Archive.Failure = "" }))
		expect.Equal(t, false, stored(t, statusMap).Daemon.ArchiveFailing)

		expect.Equal(t, 1, writesIn(60, func() { report.Archive.Unsaved = 0 }))
		expect.Equal(t, &status.Saving{}, stored(t, statusMap).Daemon.Saving)
	})
}

func TestTheBacklogIsStored(t *testing.T) {
	w, statusMap, report := lead(t, withLease())
	expect.Equal(t, (*status.Backlog)(nil), stored(t, statusMap).Daemon.Backlog)
	since := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	report.Backlog = &gc.Backlog{}
	report.Backlog.Due.Objects, report.Backlog.Due.Since, report.Backlog.Terminating.Objects = 3, since, 2
	expect.NoError(t, w.Save(t.Context(), report))
	want := &status.Backlog{Due: status.Pile{Objects: 3, Since: since}, Terminating: status.Pile{Objects: 2}}
	expect.Equal(t, want, stored(t, statusMap).Daemon.Backlog)
}
