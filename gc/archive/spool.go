package archive

import (
	"bytes"
	"io"
	"os"
)

// spoolInMemory is how many bytes a spool holds before it moves to a temporary file.
const spoolInMemory = 256 << 10

// spool is scratch space that costs little memory however much it holds. The zero value is empty.
type spool struct {
	memory []byte
	file   *os.File
	size   int64
	// failure is its first error, so that a full disk can be told from a failure of what was being read.
	failure error
}

func (s *spool) Write(data []byte) (int, error) { return s.WriteAt(data, s.size) }

// WriteAt leaves no gap: the offset is at most the size.
func (s *spool) WriteAt(data []byte, offset int64) (int, error) {
	end := offset + int64(len(data))
	if s.file == nil && end > spoolInMemory && s.failure == nil {
		s.failure = s.moveToFile()
	}
	switch {
	case s.failure != nil:
	case s.file != nil:
		_, s.failure = s.file.WriteAt(data, offset)
	default:
		overwritten := copy(s.memory[offset:], data)
		s.memory = append(s.memory, data[overwritten:]...)
	}
	if s.failure != nil {
		return 0, s.failure
	}
	s.size = max(s.size, end)
	return len(data), nil
}

func (s *spool) moveToFile() (err error) {
	if s.file, err = os.CreateTemp("", "ttlgc-spool-"); err != nil {
		return err
	}
	_ = os.Remove(s.file.Name()) // A crash then leaves nothing behind.
	_, err = s.file.Write(s.memory)
	s.memory = nil
	return err
}

func (s *spool) section(from, to int64) *io.SectionReader {
	if s.file != nil {
		return io.NewSectionReader(s.file, from, to-from)
	}
	return io.NewSectionReader(bytes.NewReader(s.memory), from, to-from)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// tail keeps the last limit bytes of all that is written to it, in a ring.
type tail struct {
	ring         spool
	limit, total int64
}

func (t *tail) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		offset := t.total % t.limit
		written, err := t.ring.WriteAt(rest[:min(int64(len(rest)), t.limit-offset)], offset)
		if err != nil {
			return 0, err
		}
		t.total, rest = t.total+int64(written), rest[written:]
	}
	return len(data), nil
}

func (t *tail) reader() io.Reader {
	oldest := t.total % t.limit
	if t.total <= t.limit {
		oldest = 0
	}
	return io.MultiReader(t.ring.section(oldest, t.ring.size), t.ring.section(0, oldest))
}
