package policy

import (
	"cmp"

	"github.com/google/btree"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Group identifies the objects that keepLast or keepAtMost compares. The zero Group is no group.
type Group struct {
	resource  string
	namespace string
	outcome   kinds.Outcome
	policy    string // empty for a rule of the config
	rule      string
	value     string
	keep      int
	atMost    bool // keep is the rule's keepAtMost, and not its keepLast
	// policies is the digest of the namespace's. They decide who else is a member, so a rank holds under these alone.
	policies string
}

// Ranking knows the newest members of one group. Adding and removing take logarithmic time,
// whatever the size of the group and however many it keeps. It is not safe for concurrent use.
type Ranking struct {
	group         Group
	newest, older *btree.BTreeG[*Record]
	// overflow is the member with exactly as many older ones as the group keeps, or nil.
	// Its finish pushed out the oldest.
	overflow *Record
	// lastPlace is given out again, since the members of a group are as a rule in the same other group too.
	lastPlace *Place
}

// NewRanking returns an empty ranking.
func NewRanking(group Group) *Ranking {
	const degree = 16
	noReuse := btree.NewFreeListG[*Record](0) // most groups are tiny, and a free list would outweigh them
	return &Ranking{
		group: group, newest: btree.NewWithFreeListG(degree, olderThan, noReuse), older: btree.NewWithFreeListG(degree, olderThan, noReuse),
	}
}

func olderThan(a, b *Record) bool {
	return cmp.Or(cmp.Compare(a.finishedMicros, b.finishedMicros), cmp.Compare(a.Name, b.Name)) < 0
}

// Empty reports whether the group has no members.
func (k *Ranking) Empty() bool { return k.newest.Len() == 0 }

// Newest reports whether r is among those that the group keeps. A nil Ranking keeps nothing.
func (k *Ranking) Newest(r *Record) bool { return k != nil && k.newest.Has(r) }

// Kept returns all the members that the group keeps.
func (k *Ranking) Kept() (kept []*Record) {
	k.newest.Descend(func(member *Record) bool {
		kept = append(kept, member)
		return true
	})
	return kept
}

// Add inserts r, and returns the other record that it pushed out of the newest, if any.
func (k *Ranking) Add(r *Record) *Record {
	k.newest.ReplaceOrInsert(r)
	if k.newest.Len() <= k.group.keep {
		return nil
	}
	demoted, _ := k.newest.DeleteMin()
	k.older.ReplaceOrInsert(demoted)
	if k.overflow == nil {
		k.overflow, _ = k.newest.Max()
	} else if olderThan(r, k.overflow) {
		k.overflow = k.nextOlder(k.overflow)
	}
	if demoted == r {
		return nil
	}
	return demoted
}

// Remove takes r out, and returns the record that moved up among the newest, if any.
func (k *Ranking) Remove(r *Record) *Record {
	_, wasNewest := k.newest.Delete(r)
	_, wasOlder := k.older.Delete(r)
	if (wasNewest || wasOlder) && k.overflow != nil && !olderThan(k.overflow, r) {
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

func (k *Ranking) nextOlder(than *Record) (next *Record) {
	take := func(member *Record) bool {
		if next == nil && olderThan(member, than) {
			next = member
		}
		return next == nil
	}
	k.newest.DescendLessOrEqual(than, take)
	k.older.DescendLessOrEqual(than, take)
	return next
}

func (k *Ranking) nextNewer(than *Record) (next *Record) {
	take := func(member *Record) bool {
		if next == nil && olderThan(than, member) {
			next = member
		}
		return next == nil
	}
	k.older.AscendGreaterOrEqual(than, take)
	k.newest.AscendGreaterOrEqual(than, take)
	return next
}

// pushedOut reports whether r is a member, but not among the newest. A nil Ranking has no members.
func (k *Ranking) pushedOut(r *Record) bool { return k != nil && k.older.Has(r) }
