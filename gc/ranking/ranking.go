// Package ranking orders the members of each group by their finish, for keepLast and keepAtMost.
package ranking

import (
	"github.com/google/btree"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// Ranking knows the newest members of one group. Adding and removing take logarithmic time,
// whatever the size of the group and however many it keeps. It is not safe for concurrent use.
type Ranking struct {
	group         Group
	newest, older *btree.BTreeG[*slim.Object]
	// overflow is the member with exactly as many older ones as the group keeps, or nil.
	// Its finish pushed out the oldest.
	overflow *slim.Object
	// lastSlot is given out again, since the members of a group are as a rule in the same other group too.
	lastSlot *Slot
}

// NewRanking returns an empty ranking.
func NewRanking(group Group) *Ranking {
	const degree = 16
	noReuse := btree.NewFreeListG[*slim.Object](0) // most groups are tiny, and a free list would outweigh them
	return &Ranking{
		group: group, newest: btree.NewWithFreeListG(degree, olderThan, noReuse), older: btree.NewWithFreeListG(degree, olderThan, noReuse),
	}
}

func olderThan(a, b *slim.Object) bool {
	return a.FinishedMicros < b.FinishedMicros || a.FinishedMicros == b.FinishedMicros && a.Name() < b.Name()
}

// Empty reports whether the group has no members.
func (k *Ranking) Empty() bool { return k.newest.Len() == 0 }

// Newest reports whether object is among those that the group keeps. A nil Ranking keeps nothing.
func (k *Ranking) Newest(object *slim.Object) bool { return k != nil && k.newest.Has(object) }

// Kept returns all the members that the group keeps.
func (k *Ranking) Kept() (kept []*slim.Object) {
	k.newest.Descend(func(member *slim.Object) bool {
		kept = append(kept, member)
		return true
	})
	return kept
}

// Add inserts object, and returns the other member that it pushed out of the newest, if any.
func (k *Ranking) Add(object *slim.Object) *slim.Object {
	k.newest.ReplaceOrInsert(object)
	if k.newest.Len() <= k.group.Keep {
		return nil
	}
	demoted, _ := k.newest.DeleteMin()
	k.older.ReplaceOrInsert(demoted)
	if k.overflow == nil {
		k.overflow, _ = k.newest.Max()
	} else if olderThan(object, k.overflow) {
		k.overflow = k.nextOlder(k.overflow)
	}
	if demoted == object {
		return nil
	}
	return demoted
}

// Remove takes object out, and returns the member that moved up among the newest, if any.
func (k *Ranking) Remove(object *slim.Object) *slim.Object {
	_, wasNewest := k.newest.Delete(object)
	_, wasOlder := k.older.Delete(object)
	if (wasNewest || wasOlder) && k.overflow != nil && !olderThan(k.overflow, object) {
		k.overflow = k.nextNewer(k.overflow)
	}
	if !wasNewest {
		return nil
	}
	promoted, found := k.older.DeleteMax()
	if found {
		k.newest.ReplaceOrInsert(promoted)
	}
	return promoted
}

func (k *Ranking) nextOlder(than *slim.Object) (next *slim.Object) {
	take := func(member *slim.Object) bool {
		if next == nil && olderThan(member, than) {
			next = member
		}
		return next == nil
	}
	k.newest.DescendLessOrEqual(than, take)
	k.older.DescendLessOrEqual(than, take)
	return next
}

func (k *Ranking) nextNewer(than *slim.Object) (next *slim.Object) {
	take := func(member *slim.Object) bool {
		if next == nil && olderThan(than, member) {
			next = member
		}
		return next == nil
	}
	k.older.AscendGreaterOrEqual(than, take)
	k.newest.AscendGreaterOrEqual(than, take)
	return next
}

// pushedOut reports whether a member is not among the newest. A nil Ranking has no members.
func (k *Ranking) pushedOut(member *slim.Object) bool {
	if k == nil {
		return false
	}
	oldestKept, _ := k.newest.Min()
	return k.older.Len() > 0 && olderThan(member, oldestKept)
}
