package budget_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/archivetest"
	"github.com/ttlgc/ttlgc/gc/archive/budget"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

var scope = record.Scope{Namespace: "ci", UID: "ns-uid"}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func equal[T comparable](t *testing.T, want, got T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// save writes the record of a run with so many Pods, and gives its ID.
func save(t *testing.T, a *archive.Archive, name string, pods int) string {
	now, run := time.Now(), &unstructured.Unstructured{}
	id := record.Identity{
		Resource: "jobs.batch", Namespace: scope.Namespace, NamespaceUID: scope.UID, Name: name, UID: "uid",
		Outcome: "succeeded", FinishedAt: now,
	}
	d := draft.New(id, draft.Contents{Logs: true, LogBytes: 1000}, now)
	defer d.Discard()
	run.SetUID("uid")
	d.AddObject(id.Resource, run, true)
	for i := range pods {
		c := record.Container{Pod: fmt.Sprint("pod-", i), PodUID: fmt.Sprint(i), Name: "main", Attempt: 1, StartedAt: now}
		archivetest.AddLog(d, c, []byte("text"))
	}
	_, err := a.Save(t.Context(), d)
	is(t, err, nil)
	return archive.IDOf(id)
}

func TestOnlyLargeRecordsWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, err := archive.Open("file://" + t.TempDir())
		is(t, err, nil)
		room, small, large := budget.ForOneLargeRecord(), save(t, a, "small", 0), save(t, a, "large", 1200)
		get := func(id string) error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*budget.StarvedAfter)
			defer cancel()
			ctx, share := room.Share(ctx)
			defer share.Release()
			_, err := a.Get(ctx, scope, id)
			return err
		}
		ctx, holder := room.Share(t.Context())
		for range 2 { // A request does not wait for itself.
			_, err := a.Get(ctx, scope, large)
			is(t, err, nil)
		}
		is(t, get(small), nil)
		waiting := make(chan error)
		go func() { waiting <- get(large) }()
		time.Sleep(budget.StarvedAfter / 2)
		equal(t, false, holder.IsInTheWay())
		time.Sleep(budget.StarvedAfter)
		equal(t, true, holder.IsInTheWay())
		is(t, <-waiting, context.DeadlineExceeded)
		equal(t, false, holder.IsInTheWay())
		holder.Release()

		o, err := a.OpenLogs(ctx, scope, large)
		is(t, err, nil)
		is(t, get(large), context.DeadlineExceeded)
		is(t, o.Close(), nil)
		page, err := a.Find(ctx, archive.Query{Scopes: []record.Scope{scope}, Limit: 10})
		is(t, err, nil)
		equal(t, 1200, page.Runs[0].Logs[record.Complete])
		is(t, get(large), nil)
	})
}

func TestADamagedRecordGivesItsRoomBack(t *testing.T) {
	root := t.TempDir()
	a, err := archive.Open("file://" + root)
	is(t, err, nil)
	ctx, share := budget.ForOneLargeRecord().Share(t.Context())
	// members makes a ZIP with a large directory.
	members := func(count int) []byte {
		var content bytes.Buffer
		out := zip.NewWriter(&content)
		for i := range count {
			_, err := out.CreateRaw(&zip.FileHeader{Name: fmt.Sprint(i), Comment: strings.Repeat("x", 60_000)})
			is(t, err, nil)
		}
		is(t, out.Close(), nil)
		return content.Bytes()
	}
	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"no-zip": {make([]byte, 1<<20), archive.ErrDamaged}, "no-record": {members(5), archive.ErrDamaged},
		"endless": {members(300), budget.ErrTooLarge},
	} {
		id := save(t, a, name, 0)
		files, _ := filepath.Glob(root + "/v1/*/*/runs/*/" + name + "_*.zip")
		is(t, os.WriteFile(files[0], c.content, 0o600), nil)
		_, err := a.Get(ctx, scope, id)
		is(t, err, c.want)
		equal(t, int32(0), share.Held())
	}
}
