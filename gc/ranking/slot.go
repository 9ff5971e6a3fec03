package ranking

import (
	"cmp"
	"time"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// Rank is where an object stands in its groups. The zero Rank is that of an object with none.
type Rank struct {
	Newest  bool // among those that keepLast spares
	Surplus bool // beyond those that keepAtMost allows
	// OverflowedAt is the finish of the run that pushed out the oldest member of the keepLast group. Grace uses this one time
	// for every member that is pushed out. The run that pushed out a later member may have been deleted since, and
	// that member would then look newly pushed out, and be deleted in the middle of its grace.
	OverflowedAt time.Time
	SurplusAt    time.Time // the same for the keepAtMost group
	// These are Newest and OverflowedAt in the group of a policy that can only lengthen.
	AlsoNewest       bool
	AlsoOverflowedAt time.Time
}

// Rankings has a Ranking for each group with members.
type Rankings map[Group]*Ranking

// Slot is the rankings that one object is in. It is nil for an object that is in none.
type Slot struct{ keepLast, keepAtMost, alsoLast *Ranking }

// Add ranks an object in its groups. It also returns the other members whose Rank has changed sides.
func (all Rankings) Add(object *slim.Object, groups Groups) (slot *Slot, moved []*slim.Object) {
	if !groups.Any() {
		return nil, nil
	}
	join := func(group Group) *Ranking {
		if group == (Group{}) {
			return nil
		}
		if all[group] == nil {
			all[group] = NewRanking(group)
		}
		if demoted := all[group].Add(object); demoted != nil {
			moved = append(moved, demoted)
		}
		return all[group]
	}
	wanted := Slot{join(groups.KeepLast), join(groups.KeepAtMost), join(groups.AlsoLast)}
	first := cmp.Or(wanted.keepLast, wanted.keepAtMost, wanted.alsoLast)
	if first.lastSlot == nil || *first.lastSlot != wanted {
		first.lastSlot = new(wanted)
	}
	return first.lastSlot, moved
}

// Remove undoes Add, and likewise returns the members that have changed sides.
func (all Rankings) Remove(object *slim.Object, slot *Slot) (moved []*slim.Object) {
	for _, ranking := range slot.rankings() {
		if ranking == nil {
			continue
		}
		if promoted := ranking.Remove(object); promoted != nil {
			moved = append(moved, promoted)
		}
		if ranking.Empty() {
			delete(all, ranking.group)
		}
	}
	return moved
}

func (s *Slot) rankings() [3]*Ranking {
	if s == nil {
		return [3]*Ranking{}
	}
	return [3]*Ranking{s.keepLast, s.keepAtMost, s.alsoLast}
}

// Groups are those that the slot was made for.
func (s *Slot) Groups() (groups Groups) {
	if s != nil && s.keepLast != nil {
		groups.KeepLast = s.keepLast.group
	}
	if s != nil && s.keepAtMost != nil {
		groups.KeepAtMost = s.keepAtMost.group
	}
	if s != nil && s.alsoLast != nil {
		groups.AlsoLast = s.alsoLast.group
	}
	return groups
}

// Rank takes the member that the slot was made for.
func (s *Slot) Rank(object *slim.Object) (rank Rank) {
	if s == nil {
		return Rank{}
	}
	rank.Newest, rank.AlsoNewest = s.keepLast.Newest(object), s.alsoLast.Newest(object)
	if s.keepLast.pushedOut(object) {
		rank.OverflowedAt = s.keepLast.overflow.FinishedAt()
	}
	if s.alsoLast.pushedOut(object) {
		rank.AlsoOverflowedAt = s.alsoLast.overflow.FinishedAt()
	}
	if s.keepAtMost.pushedOut(object) {
		rank.Surplus, rank.SurplusAt = true, s.keepAtMost.overflow.FinishedAt()
	}
	return rank
}

// PushedOutOf returns the groups in which an object is not among the newest.
func (s *Slot) PushedOutOf(object *slim.Object) (groups []Group) {
	for _, ranking := range s.rankings() {
		if ranking.pushedOut(object) {
			groups = append(groups, ranking.group)
		}
	}
	return groups
}
