package scratch

import "io"

// SureTail is how many bytes a Tail may keep however full its Room is.
const SureTail = 32 << 10

// Tail keeps the end of all that is written to it, in a ring. It must be closed.
type Tail struct {
	ring         Buffer
	limit, total int64
	room         *Room
	taken        int64
}

// NewTail keeps up to limit bytes. With a room, it stops growing when that is full.
func NewTail(limit int64, room *Room) *Tail { return &Tail{limit: max(1, limit), room: room} }

func (t *Tail) Write(data []byte) (int, error) {
	t.grow(min(t.limit, t.total+int64(len(data))))
	for rest := data; len(rest) > 0; {
		offset := t.total % t.limit
		written, err := t.ring.writeAt(rest[:min(int64(len(rest)), t.limit-offset)], offset)
		if err != nil {
			return 0, err
		}
		t.total, rest = t.total+int64(written), rest[written:]
	}
	return len(data), nil
}

// grow lowers the limit if the room cannot give that size. The ring has then not wrapped yet, so its content stays valid.
func (t *Tail) grow(size int64) {
	switch more := size - SureTail - t.taken; {
	case t.room == nil || more <= 0:
	case t.room.Take(more):
		t.taken += more
	default:
		t.limit = SureTail + t.taken
	}
}

// Size is the number of bytes that are kept.
func (t *Tail) Size() int64 { return t.ring.size }

// Total is the number of bytes that were written.
func (t *Tail) Total() int64 { return t.total }

// Err is the first failure to write.
func (t *Tail) Err() error { return t.ring.err }

// Last reads the last so many bytes, or all that is kept.
func (t *Tail) Last(count int64) io.Reader {
	count = min(count, t.ring.size)
	start := (t.total - count) % t.limit
	beforeWrap := min(count, t.ring.size-start)
	return io.MultiReader(t.ring.Section(start, start+beforeWrap), t.ring.Section(0, count-beforeWrap))
}

// Hold keeps the content until one more Close. Like Close, it does nothing to a nil Tail.
func (t *Tail) Hold() {
	if t != nil {
		t.ring.Hold()
	}
}

// Close lets go of the content.
func (t *Tail) Close() {
	if t != nil && t.ring.Close() && t.room != nil {
		t.room.Give(t.taken)
	}
}
