package history

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestHowContainersAreTold(t *testing.T) {
	for name, c := range map[string]struct{ containers, want string }{
		"a record that does not count attempts": {`
			name: setup, init: true, exitCode: 0
			previous: true, exitCode: 1, reason: Error
			exitCode: 137, reason: OOMKilled, log: {state: truncated, why: it was long}
			name: never, reason: ErrImagePull, log: {state: unavailable, why: the container did not start}`, `
Init container setup of Pod p exited with 0. Its log is complete.
Container main, in its previous attempt, of Pod p exited with 1 (Error). Its log is complete.
Container main of Pod p exited with 137 (OOMKilled). Its log is truncated: it was long.
Container never of Pod p did not start (ErrImagePull). Its log is unavailable: the container did not start.`},
		"many attempts": {`
			attempt: 1, previous: true, exitCode: 1
			attempt: 8, previous: true, exitCode: 1
			attempt: 9, previous: true, exitCode: 1
			attempt: 10, previous: true, exitCode: 1
			attempt: 11, previous: true, reason: Running
			attempt: 12, exitCode: 1, log: {state: uncertain, why: it is empty}`, `
Container main of Pod p had 12 attempts, of which the record has 6:
  Attempt 1 exited with 1. Its log is complete.
  Each of attempts 8 to 10 exited with 1. Each log is complete.
  Attempt 11 was last seen running, and left no exit code. Its log is complete.
  Attempt 12 exited with 1. Its log is uncertain: it is empty.`},
		"an eviction, and a Pod of the same name": {`
			podUID: aaaaaaaa-1, attempt: 1, previous: true, reason: ContainerStatusUnknown, podReason: Evicted, podMessage: low on memory
			podUID: bbbbbbbb-2, attempt: 1, exitCode: 0`, `
Pod p (UID aaaaaaaa) was ended as a whole: Evicted: low on memory
Container main of Pod p (UID aaaaaaaa) left no exit code (ContainerStatusUnknown). Its log is complete.
Container main of Pod p (UID bbbbbbbb) exited with 0. Its log is complete.`},
		"an eviction that the status does not detail": {`attempt: 1, podReason: Evicted`, `
Pod p was ended as a whole: Evicted
Container main of Pod p left no exit code. Its log is complete.`},
		"stopped": {`
			name: proxy, init: true, sidecar: true, attempt: 1, exitCode: 143, reason: Stopped
			attempt: 1, exitCode: 137, reason: Stopped`, `
Sidecar proxy of Pod p was stopped with its Pod, as a sidecar is, and exited with 143. Its log is complete.
Container main of Pod p was stopped by its Pod's deletion, and exited with 137. Its log is complete.`},
	} {
		t.Run(name, func(t *testing.T) {
			got := describeContainers(plugintest.Containers(t, c.containers))
			if diff := cmp.Diff(strings.Split(strings.TrimSpace(c.want), "\n"), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
