package recordzip

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// CopyLog writes a whole log. An error from out comes back as it is.
func (f *File) CopyLog(out io.Writer, log record.Log) error {
	if !strings.HasPrefix(log.File, "logs/") { // Otherwise a forged record could pass a manifest off as a log.
		return f.Damaged(fmt.Errorf("%.300q is no log", log.File))
	}
	member, err := f.member(log.File)
	if err != nil {
		return f.Damaged(err)
	}
	defer member.Close()
	source := &watchedReader{Reader: member}
	if err = CopyAll(out, source); source.err != nil {
		return f.Damaged(source.err)
	}
	return err
}

// watchedReader tells a failure to read from one to write.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// CopyEnd writes a log's last bytes. It reads the member to its very end, since only that has its checksum compared.
func (f *File) CopyEnd(out io.Writer, log record.Log, count int64) error {
	member, err := f.member(log.File)
	if err != nil {
		return err
	}
	defer member.Close()
	if f.members[log.File].UncompressedSize64 != uint64(log.Bytes) {
		return fmt.Errorf("its member %.300q has another size than it says", log.File)
	}
	if _, err := io.CopyN(io.Discard, member, log.Bytes-count); err != nil {
		return err
	}
	return CopyAll(out, member)
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// CopyAll is io.Copy without its new buffer for each call, which costs more than a usual member does.
func CopyAll(out io.Writer, in io.Reader) error {
	buffer, _ := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(out, struct{ io.Reader }{in}, buffer[:]) // A MultiReader's WriteTo would make its own.
	return err
}
