package archiveapi

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestRoutes(t *testing.T) {
	const id = "jobs.batch_nightly_20300101T120000Z_1a2b3c4d"
	for path, want := range map[string]route{
		"records": {}, "namespaces/a/records": {namespace: "a"}, "records/" + id: {id: id},
		"namespaces/a/records/" + id + "/log": {"a", id, "log"},
	} {
		if got, valid := parseRoute("/apis/archive.ttlgc.dev/v1/" + path); !valid || got != want {
			t.Errorf("%s: got %+v, %t", path, got, valid)
		}
	}
	for _, path := range []string{
		"", "namespaces/a", "namespaces//records", "namespaces/../records", "namespaces/a%2Fb/records", "namespaces/_cluster/records",
		"namespaces/a/records/", "namespaces/a/records/..", "namespaces/a/records/../../b/records", "records/" + id + "/status",
		"records/" + id + "/log/x", "records/..%2F" + id, "records/.._x_20300101T120000Z_a", "records/" + id + "%2Flog", "watch/records",
	} {
		if got, valid := parseRoute("/apis/archive.ttlgc.dev/v1/" + path); valid {
			t.Errorf("%s is taken for %+v", path, got)
		}
	}
}

func TestOneUserCannotTakeEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newSlots(), context.Background()
		var releases []func()
		take := func(user string, wantBusy bool) {
			t.Helper()
			release, err := s.take(ctx, user)
			if apierrors.IsTooManyRequests(err) != wantBusy {
				t.Fatalf("%s, after %d: %v", user, len(releases), err)
			}
			if err == nil {
				releases = append(releases, release)
			}
		}
		for range requestsPerUser {
			take("greedy", false)
		}
		take("greedy", true)
		for i := range requestsAtOnce - requestsPerUser {
			take(fmt.Sprint("other-", i), false)
		}
		take("late", true)
		releases[0]()
		take("late", false)
	})
}
