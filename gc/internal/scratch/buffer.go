// Package scratch holds bytes on their way to the archive. However many there are, they cost little memory:
// the rest goes to temporary files.
package scratch

import (
	"bytes"
	"io"
	"os"
	"sync/atomic"
)

// A Buffer moves to a temporary file when it alone, or all of them together, would hold more than so many bytes in memory.
const (
	mostForOne = 256 << 10
	mostForAll = 12 << 20
)

var memory = NewRoom(mostForAll)

// Room is a number of bytes that several users share. It is safe for concurrent use.
type Room struct{ free atomic.Int64 }

// NewRoom returns one that is all free.
func NewRoom(size int64) *Room {
	room := &Room{}
	room.free.Store(size)
	return room
}

// Take takes all of that size, or nothing.
func (r *Room) Take(size int64) bool {
	if r.free.Add(-size) < 0 {
		r.Give(size)
		return false
	}
	return true
}

// Give returns what was taken.
func (r *Room) Give(size int64) { r.free.Add(size) }

// Buffer is empty as a zero value, and must be closed. Once it is no longer written to, any number may read it at once.
type Buffer struct {
	memory []byte
	file   *os.File
	size   int64
	err    error
	others atomic.Int32 // It counts the holders beside the first.
}

// Size is in bytes.
func (b *Buffer) Size() int64 { return b.size }

// Err is the first failure to write, by which a full disk can be told from a failure of what was being read.
func (b *Buffer) Err() error { return b.err }

// Write appends.
func (b *Buffer) Write(data []byte) (int, error) { return b.writeAt(data, b.size) }

// writeAt leaves no gap: the offset is at most the size.
func (b *Buffer) writeAt(data []byte, offset int64) (int, error) {
	end := offset + int64(len(data))
	if b.file == nil && b.err == nil && end > b.size && (end > mostForOne || !memory.Take(end-b.size)) {
		b.err = b.moveToFile()
	}
	switch {
	case b.err != nil:
	case b.file != nil:
		_, b.err = b.file.WriteAt(data, offset)
	default:
		overwritten := copy(b.memory[offset:], data)
		b.memory = append(b.memory, data[overwritten:]...)
	}
	if b.err != nil {
		return 0, b.err
	}
	b.size = max(b.size, end)
	return len(data), nil
}

func (b *Buffer) moveToFile() (err error) {
	if b.file, err = os.CreateTemp("", "ttlgc-scratch-"); err != nil {
		return err
	}
	_ = os.Remove(b.file.Name()) // A crash then leaves nothing behind.
	_, err = b.file.Write(b.memory)
	b.freeMemory()
	return err
}

func (b *Buffer) freeMemory() {
	memory.Give(int64(len(b.memory)))
	b.memory = nil
}

// Section reads from one offset up to another.
func (b *Buffer) Section(from, to int64) *io.SectionReader {
	if b.file != nil {
		return io.NewSectionReader(b.file, from, to-from)
	}
	return io.NewSectionReader(bytes.NewReader(b.memory), from, to-from)
}

// Hold keeps the content until one more Close. Only a holder may call it.
func (b *Buffer) Hold() { b.others.Add(1) }

// Close lets go of the content, and reports whether that has freed it.
func (b *Buffer) Close() (freed bool) {
	if b.others.Add(-1) >= 0 {
		return false
	}
	if b.freeMemory(); b.file != nil {
		_ = b.file.Close()
	}
	return true
}
