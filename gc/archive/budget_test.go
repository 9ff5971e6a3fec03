package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

// withLargeRecord has the records small and large. The budget has room for one large one, and the result is its ID.
func withLargeRecord(t *testing.T) (*Archive, *Budget, string) {
	a, budget := inDirectory(t, t.TempDir()), NewBudget()
	save(t, a, identity("small"), nil)
	save(t, a, identity("large"), func(d *Draft) {
		for i := range 1200 {
			addLog(d, Container{Pod: fmt.Sprint("pod-", i), PodUID: fmt.Sprint(i), Name: "main", Attempt: 1, StartedAt: noon}, "text")
		}
	})
	for _, p := range []*pool{&budget.directories, &budget.contents} {
		check(t, p.room.Acquire(t.Context(), p.size-p.small))
		p.size = p.small
	}
	return a, budget, identity("large").Key().id()
}

func TestOnlyLargeRecordsWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, budget, large := withLargeRecord(t)
		scope := identity("").Scope()
		get := func(id string) error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*StarvedAfter)
			defer cancel()
			ctx, share := budget.Share(ctx)
			defer share.Release()
			_, err := a.Get(ctx, scope, id)
			return err
		}
		ctx, holder := budget.Share(t.Context())
		for range 2 { // A request does not wait for itself.
			_, err := a.Get(ctx, scope, large)
			check(t, err)
		}
		check(t, get(identity("small").Key().id()))
		waiting := make(chan error)
		go func() { waiting <- get(large) }()
		time.Sleep(StarvedAfter / 2)
		equal(t, false, holder.IsInTheWay())
		time.Sleep(StarvedAfter)
		equal(t, true, holder.IsInTheWay())
		is(t, <-waiting, context.DeadlineExceeded)
		equal(t, false, holder.IsInTheWay())
		holder.Release()

		o, err := a.openID(ctx, scope, large)
		check(t, err)
		is(t, get(large), context.DeadlineExceeded)
		check(t, o.Close())
		page, err := a.Find(ctx, Query{Scopes: []Scope{scope}, Limit: 10})
		check(t, err)
		equal(t, 1200, page.Runs[0].Logs[Complete])
		check(t, get(large))
	})
}

func TestADamagedRecordGivesItsRoomBack(t *testing.T) {
	a, budget, _ := withLargeRecord(t)
	ctx, share := budget.Share(t.Context())
	// members makes a ZIP with a large directory.
	members := func(count int) []byte {
		var content bytes.Buffer
		out := zip.NewWriter(&content)
		for i := range count {
			_, err := out.CreateRaw(&zip.FileHeader{Name: fmt.Sprint(i), Comment: strings.Repeat("x", 60_000)})
			check(t, err)
		}
		check(t, out.Close())
		return content.Bytes()
	}
	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"no-zip": {make([]byte, 1<<20), ErrDamaged}, "no-record": {members(5), ErrDamaged}, "endless": {members(300), ErrTooLarge},
	} {
		key := identity(name).Key()
		check(t, a.store.Put(ctx, key.recordPath(), store.Bytes(c.content)))
		_, err := a.Get(ctx, key.scope, key.id())
		is(t, err, c.want)
		equal(t, int32(0), share.held.Load())
	}
}
