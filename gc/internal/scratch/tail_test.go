package scratch

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestATailKeepsTheEndWithinItsRoom(t *testing.T) {
	random, text := rand.New(rand.NewPCG(33, 34)), make([]byte, 3*mostForOne)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for range 200 {
		scale := []int64{20, int64(len(text))}[random.IntN(2)]
		log, limit, size := text[:random.Int64N(scale)], 1+random.Int64N(scale), random.Int64N(2*scale)
		room := NewRoom(size)
		end := NewTail(limit, room)
		for chunk := range slices.Chunk(log, 1+int(random.Int64N(scale))) {
			if _, err := end.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		wanted := min(limit, int64(len(log)))
		if kept := end.Size(); kept > SureTail+size || kept < min(wanted, SureTail) || kept != wanted && wanted <= SureTail+size {
			t.Fatalf("it keeps %d of %d bytes, with a limit of %d and room for %d", kept, len(log), limit, size)
		}
		end.Hold()
		end.Close()
		count := random.Int64N(end.Size() + 1)
		if got, err := io.ReadAll(end.Last(count)); err != nil || !bytes.Equal(got, log[int64(len(log))-count:]) {
			t.Fatalf("the last %d of %d bytes are wrong: %v", count, len(log), err)
		}
		if end.Close(); room.free.Load() != size || memory.free.Load() != mostForAll {
			t.Fatalf("it has not given back all that it took: %d of %d", room.free.Load(), size)
		}
	}
}

func TestManyBuffersShareLittleMemory(t *testing.T) {
	inMemory := 0
	for range 2 * mostForAll / mostForOne {
		b := &Buffer{}
		t.Cleanup(func() { b.Close() })
		if _, err := b.Write(make([]byte, mostForOne)); err != nil {
			t.Fatal(err)
		}
		inMemory += len(b.memory)
	}
	if inMemory != mostForAll {
		t.Errorf("they hold %d bytes in memory, want %d", inMemory, mostForAll)
	}
}
