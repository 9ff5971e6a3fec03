package logs

import (
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

func TestALiveLogStandsInOnlyForItsOwnAttempt(t *testing.T) {
	const first, second = "startedAt: '2030-01-01T01:00:00Z'", "startedAt: '2030-01-01T02:00:00Z'"
	for name, c := range map[string]struct{ saved, live, want string }{
		"the same two": {
			"attempt: 1, previous: true \n attempt: 2, previous: true \n attempt: 3", "attempt: 2, previous: true \n attempt: 3",
			"p/main (attempt 1) saved; p/main (attempt 2) saved live; p/main saved live"},
		"a restart since": {"attempt: 1", "attempt: 1, previous: true \n attempt: 2", "p/main (attempt 1) saved live; p/main live"},
		"one that the record lacks": {"attempt: 1, previous: true \n attempt: 3", "attempt: 2, previous: true \n attempt: 3",
			"p/main (attempt 1) saved; p/main (attempt 2) live; p/main saved live"},
		"another Pod of the name": {"podUID: old, attempt: 1", "podUID: new, attempt: 1",
			"p/main (attempt 1 of Pod old) saved; p/main live"},
		"uncounted, and the same": {"previous: true, exitCode: 1 \n exitCode: 1", "attempt: 1, previous: true \n attempt: 2",
			"p/main (attempt 1) saved live; p/main saved live"},
		"uncounted, and a restart since": {first, "attempt: 1, previous: true, " + first + "\n attempt: 2, " + second,
			"p/main (attempt 1) saved live; p/main live"},
		"uncounted, and in a crash loop": {"previous: true, exitCode: 1, " + first + "\n reason: CrashLoopBackOff", "attempt: 4, " + first,
			"p/main (attempt 4) saved live; p/main saved"},
		"uncounted, and another Pod of the name": {"exitCode: 1", "podUID: new, attempt: 1",
			"p/main (previous of Pod old) saved; p/main live"},
	} {
		saved := &record.Run{Record: record.Record{
			Containers: plugintest.Containers(t, c.saved), Objects: []record.Object{{Resource: "pods", Name: "p", UID: "old"}},
		}}
		var live []liveAttempt
		for _, one := range plugintest.Containers(t, c.live) {
			live = append(live, liveAttempt{Container: one})
			if one.PodUID == "" {
				live[len(live)-1].PodUID = "old"
			}
		}
		var got []string
		for _, l := range mergeLogs(saved, live)[0] {
			got = append(got, l.String()+map[bool]string{true: " saved"}[l.saved != nil]+map[bool]string{true: " live"}[l.live != nil])
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLogsArePrintedInTheOrderOfTheRecord(t *testing.T) {
	saved := &record.Run{Record: record.Record{Containers: plugintest.Containers(t, `
		pod: reborn, previous: true, log: {bytes: 1, file: a}
		pod: empty-at-last, previous: true, log: {bytes: 1, file: b}
		pod: between, log: {bytes: 1, file: c}
		pod: without, log: {state: unavailable}
		pod: reborn, log: {bytes: 1, file: d}
		pod: empty-at-last, log: {file: e}`)}}
	var wanted, pods []string
	for _, logs := range inSavedOrder(mergeLogs(saved, nil), func(c record.Container) int {
		wanted = append(wanted, c.Log.File)
		return int(c.Log.File[0])
	}) {
		pods = append(pods, logs[0].Pod)
	}
	if got := strings.Join(append(wanted, pods...), " "); got != "d b c empty-at-last between without reborn" {
		t.Errorf("got %s", got)
	}
}
