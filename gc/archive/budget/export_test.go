package budget

import "golang.org/x/sync/semaphore"

// ForOneLargeRecord gives a Budget that any record fills which is not small.
func ForOneLargeRecord() *Budget {
	b := New()
	for _, p := range []*pool{&b.directories, &b.contents} {
		p.room, p.size = semaphore.NewWeighted(p.small), p.small
	}
	return b
}

// Held counts the leases that have not ended.
func (s *Share) Held() int32 { return s.held.Load() }
