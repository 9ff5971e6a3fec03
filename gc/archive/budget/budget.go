// Package budget bounds the memory of the records that a server has open at once.
package budget

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// ErrTooLarge says that a record is sound, but that no Budget has room for it.
var ErrTooLarge = errors.New("the record is too large for the API; read it with --archive, or with unzip")

// StarvedAfter is how long a reader waits for room before those who hold it are in the way.
const StarvedAfter = 3 * time.Second

// Budget bounds the memory of the large records that are open at once. Small ones never wait, so their number must be bounded otherwise.
type Budget struct {
	// A record takes of the first and then of the second, and of each only once, so no two records wait for each other.
	directories, contents pool
	starved               atomic.Int32
}

// pool counts bytes of memory. A record that needs more than all of it is opened alone.
type pool struct {
	room        *semaphore.Weighted
	size, small int64
}

// New returns one that suits a process with 256 MiB.
func New() *Budget {
	newPool := func(size, small int64) pool { return pool{semaphore.NewWeighted(size), size, small} }
	return &Budget{directories: newPool(24<<20, 128<<10), contents: newPool(40<<20, 384<<10)}
}

// Share is one request's use of a Budget. A goroutine of that request must close a record before it opens the next.
type Share struct {
	budget *Budget
	held   atomic.Int32
	// kept is for what Archive.Get has returned, which outlasts its record's closing.
	kept atomic.Pointer[Lease]
}

type shareKey struct{}

// Share returns a context under which records are opened within the budget. Release must follow.
func (b *Budget) Share(ctx context.Context) (context.Context, *Share) {
	s := &Share{budget: b}
	return context.WithValue(ctx, shareKey{}, s), s
}

// ShareOf gives nil for a context that is under no Budget.
func ShareOf(ctx context.Context) *Share {
	s, _ := ctx.Value(shareKey{}).(*Share)
	return s
}

// Release says that the last result of Archive.Get is no longer in use. Opening another record says so too.
func (s *Share) Release() { s.kept.Swap(nil).End() }

// IsInTheWay reports whether the request holds room while some reader has long been waiting.
func (s *Share) IsInTheWay() bool { return s.held.Load() > 0 && s.budget.starved.Load() > 0 }

// Lease is room that a record has taken. It is nil for none.
type Lease struct {
	share *Share
	from  pool
	bytes int64
}

// TakeForDirectory waits for so many bytes of memory for a ZIP's directory.
func (s *Share) TakeForDirectory(ctx context.Context, bytes int64) (*Lease, error) {
	return s.take(ctx, s.budget.directories, bytes)
}

// TakeForContents waits for so many bytes of memory for what is decoded of a record. It must follow TakeForDirectory.
func (s *Share) TakeForContents(ctx context.Context, bytes int64) (*Lease, error) {
	return s.take(ctx, s.budget.contents, bytes)
}

func (s *Share) take(ctx context.Context, from pool, bytes int64) (*Lease, error) {
	if bytes <= from.small {
		return nil, nil
	}
	s.Release()
	starving := time.AfterFunc(StarvedAfter, func() { s.budget.starved.Add(1) })
	bytes = min(bytes, from.size)
	err := from.room.Acquire(ctx, bytes)
	if !starving.Stop() {
		s.budget.starved.Add(-1)
	}
	if err != nil {
		return nil, err
	}
	s.held.Add(1)
	return &Lease{s, from, bytes}, nil
}

// Keep leaves the room to the Share, until its Release. It takes the place of End.
func (l *Lease) Keep() { l.share.kept.Swap(l).End() }

// End gives the room back.
func (l *Lease) End() {
	if l != nil {
		l.share.held.Add(-1)
		l.from.room.Release(l.bytes)
	}
}
