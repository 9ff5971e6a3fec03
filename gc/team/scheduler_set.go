package team

import (
	"slices"
	"sync"

	"github.com/google/btree"

	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
)

// schedulerSet never changes once made. A changed copy shares most of its tree, so an edit takes logarithmic time. Nil is empty.
type schedulerSet struct {
	cloning sync.Mutex // Clone writes to its tree, though to no part that a reader uses.
	tree    *btree.BTreeG[member]
	// digest has to read every scheduler, so it waits until someone needs it. A burst of edits then costs one.
	digest func() string
}

type member struct {
	SchedulerRef
	scheduler *Scheduler
	digest    string
}

func (m member) before(other member) bool {
	return m.Name < other.Name || m.Name == other.Name && m.Kind.Resource < other.Kind.Resource
}

func (s *schedulerSet) get(ref SchedulerRef) *Scheduler {
	if s == nil || ref.Kind == nil {
		return nil
	}
	found, _ := s.tree.Get(member{SchedulerRef: ref})
	return found.scheduler
}

func (s *schedulerSet) all(yield func(*Scheduler) bool) {
	if s != nil {
		s.tree.Ascend(func(m member) bool { return yield(m.scheduler) })
	}
}

// with returns a copy in which those schedulers are replaced, or with nil removed.
func (s *schedulerSet) with(edits map[SchedulerRef]*Scheduler) *schedulerSet {
	const degree = 4
	next := &schedulerSet{}
	if s == nil {
		next.tree = btree.NewWithFreeListG(degree, member.before, btree.NewFreeListG[member](0))
	} else {
		s.cloning.Lock()
		next.tree, next.digest = s.tree.Clone(), s.digest
		s.cloning.Unlock()
	}
	for ref, scheduler := range edits {
		is, was := member{ref, scheduler, scheduler.digest()}, member{}
		if scheduler == nil {
			was, _ = next.tree.Delete(is)
		} else {
			was, _ = next.tree.ReplaceOrInsert(is)
		}
		if was.digest != is.digest {
			next.digest = nil
		}
	}
	if next.tree.Len() == 0 {
		return nil
	}
	if next.digest == nil {
		next.digest = sync.OnceValue(next.digestAll)
	}
	return next
}

func (s *schedulerSet) digestAll() string {
	var digests []string
	s.tree.Ascend(func(m member) bool {
		if m.digest != "" {
			digests = append(digests, m.digest)
		}
		return true
	})
	slices.Sort(digests)
	return shorthash.OfAll(digests)
}
