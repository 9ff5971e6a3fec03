package fresh

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// sharedReadLifetime is how old a read may be that a worker did not make itself.
const sharedReadLifetime = time.Second

// sharedReads lets one read serve all the workers that need it within a second of its start. The zero value is ready for use.
type sharedReads[K comparable, V any] struct {
	mu    sync.Mutex
	reads map[K]sharedRead[V]
}

type sharedRead[V any] struct {
	started time.Time
	result  func() (V, error)
}

func (r sharedRead[V]) stale() bool { return time.Since(r.started) >= sharedReadLifetime }

// start begins a read unless a recent one will do, and returns the function that waits for the result.
func (s *sharedReads[K, V]) start(key K, read func() (V, error)) func() (V, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if shared, found := s.reads[key]; found && !shared.stale() {
		return shared.result
	}
	if s.reads == nil {
		s.reads = map[K]sharedRead[V]{}
	}
	maps.DeleteFunc(s.reads, func(_ K, other sharedRead[V]) bool { return other.stale() })
	result := sync.OnceValues(read)
	s.reads[key] = sharedRead[V]{started: time.Now(), result: result}
	go func() { _, _ = result() }()
	return result
}

// forget ends the sharing of a read that a watch has overtaken, or that is not recent enough.
func (s *sharedReads[K, V]) forget(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reads, key)
}

// sharedChecks is sharedReads for the question whether the tracker has missed a change of some objects.
// An answer holds only for the very copies that were checked: a watch that is catching up can put older ones in their place.
type sharedChecks[K comparable] struct{ reads sharedReads[K, checked] }

type checked struct {
	copies []*slim.Object
	missed bool
}

func (s *sharedChecks[K]) start(key K, copies []*slim.Object, check func() (missed bool, err error)) func() (missed bool, err error) {
	read := func() (checked, error) {
		missed, err := check()
		return checked{copies, missed}, err
	}
	await := s.reads.start(key, read)
	return func() (bool, error) {
		result, err := await()
		if err == nil && !slices.Equal(result.copies, copies) {
			s.reads.forget(key)
			result, err = s.reads.start(key, read)()
		}
		return result.missed || !slices.Equal(result.copies, copies), err
	}
}
