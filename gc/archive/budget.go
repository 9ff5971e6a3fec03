package archive

import (
	"archive/zip"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// ErrTooLarge says that a record is sound, but that no Budget has room for it.
var ErrTooLarge = errors.New("the record is too large for the API; read it with --archive, or with unzip")

// These are the most bytes that are read under a Budget, of a ZIP's directory and of its further lists. Some 70,000 Pods reach them.
const (
	largestDirectory = 16 << 20
	largestUnlisted  = 32 << 20
)

// A byte of a ZIP's directory, or of JSON, takes up to so many bytes of memory once it is decoded.
const (
	directoryCost = 5
	jsonCost      = 2
)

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

// NewBudget returns one that suits a process with 256 MiB.
func NewBudget() *Budget {
	newPool := func(size, small int64) pool { return pool{semaphore.NewWeighted(size), size, small} }
	return &Budget{directories: newPool(24<<20, 128<<10), contents: newPool(40<<20, 384<<10)}
}

// Share is one request's use of a Budget. A goroutine of that request must close a record before it opens the next.
type Share struct {
	budget *Budget
	held   atomic.Int32
	// kept is for what Get has returned, which outlasts its record's closing.
	kept atomic.Pointer[lease]
}

type shareKey struct{}

// Share returns a context under which records are opened within the budget. Release must follow.
func (b *Budget) Share(ctx context.Context) (context.Context, *Share) {
	s := &Share{budget: b}
	return context.WithValue(ctx, shareKey{}, s), s
}

// Release says that the last result of Get is no longer in use. Opening another record says so too.
func (s *Share) Release() { s.kept.Swap(nil).end() }

// IsInTheWay reports whether the request holds room while some reader has long been waiting.
func (s *Share) IsInTheWay() bool { return s.held.Load() > 0 && s.budget.starved.Load() > 0 }

// lease is room that a record has taken. It is nil for none.
type lease struct {
	share *Share
	from  pool
	bytes int64
}

func (s *Share) take(ctx context.Context, from pool, bytes int64) (*lease, error) {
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
	return &lease{s, from, bytes}, nil
}

func (l *lease) end() {
	if l != nil {
		l.share.held.Add(-1)
		l.from.room.Release(l.bytes)
	}
}

// readDirectory first waits for room for the directory, and then for all that a reader may decode and hold at one time.
func (o *opened) readDirectory(ctx context.Context) (directory *zip.Reader, err error) {
	if o.share, _ = ctx.Value(shareKey{}).(*Share); o.share == nil {
		if directory, err = zip.NewReader(o.File, o.Size()); err != nil {
			return nil, o.damaged(err)
		}
		return directory, nil
	}
	const searchForEnd = 128 << 10
	size := min(directorySize(o.File, o.Size()), largestDirectory)
	if o.directoryRoom, err = o.share.take(ctx, o.share.budget.directories, size*directoryCost); err != nil {
		return nil, err
	}
	metered := &meteredReader{ReaderAt: o.File, left: size + searchForEnd} // The ZIP's own word for its size binds no parser.
	directory, err = zip.NewReader(metered, o.Size())
	if metered.isFree = true; metered.left < 0 {
		return nil, ErrTooLarge
	} else if err != nil {
		return nil, o.damaged(err)
	}
	var lists, largest int64
	for _, member := range directory.File {
		switch size := int64(min(member.UncompressedSize64, largestJSON)); {
		case member.Name == recordMember, member.Name == eventsMember, strings.HasPrefix(member.Name, "unlisted/"):
			lists += size
		case !strings.HasPrefix(member.Name, "logs/"):
			largest = max(largest, size)
		}
	}
	o.contentRoom, err = o.share.take(ctx, o.share.budget.contents, (lists+largest)*jsonCost)
	return directory, err
}

// directorySize is what the ZIP's last bytes say of it. If they are not the usual ones, it may be all of the file.
func directorySize(file io.ReaderAt, fileSize int64) int64 {
	const signature, sizeAt = "PK\x05\x06", 12
	var end [22]byte
	if n, _ := file.ReadAt(end[:], max(0, fileSize-int64(len(end)))); n < len(end) || string(end[:len(signature)]) != signature {
		return fileSize
	}
	return min(fileSize, int64(binary.LittleEndian.Uint32(end[sizeAt:])))
}

type meteredReader struct {
	io.ReaderAt
	left   int64
	isFree bool
}

func (r *meteredReader) ReadAt(data []byte, offset int64) (int, error) {
	if r.left -= int64(len(data)); r.left < 0 && !r.isFree {
		return 0, ErrTooLarge
	}
	return r.ReaderAt.ReadAt(data, offset)
}

// keepContents leaves the room for what has been decoded to the Share.
func (o *opened) keepContents() {
	if o.contentRoom != nil {
		o.share.kept.Swap(o.contentRoom).end()
		o.contentRoom = nil
	}
}

// Close gives the record's room back too.
func (o *opened) Close() error {
	o.directoryRoom.end()
	o.contentRoom.end()
	o.directoryRoom, o.contentRoom = nil, nil
	return o.File.Close()
}
