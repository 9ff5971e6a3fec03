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
	// OverflowedAt is the finish of the run that pushed out the keepLast group's oldest member. Grace takes it for
	// all that are pushed out, since their own pushers may be gone: else a backlog would unravel run by run.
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

// Add ranks r in its groups. It also returns the other records whose Rank has changed sides.
func (all Rankings) Add(r *slim.Object, groups Groups) (place *Slot, moved []*slim.Object) {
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
		if demoted := all[group].Add(r); demoted != nil {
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

// Remove undoes Add, and likewise returns the records that have changed sides.
func (all Rankings) Remove(r *slim.Object, place *Slot) (moved []*slim.Object) {
	for _, ranking := range place.rankings() {
		if ranking == nil {
			continue
		}
		if promoted := ranking.Remove(r); promoted != nil {
			moved = append(moved, promoted)
		}
		if ranking.Empty() {
			delete(all, ranking.group)
		}
	}
	return moved
}

func (p *Slot) rankings() [3]*Ranking {
	if p == nil {
		return [3]*Ranking{}
	}
	return [3]*Ranking{p.keepLast, p.keepAtMost, p.alsoLast}
}

// Groups are those that the place was made for.
func (p *Slot) Groups() (groups Groups) {
	if p != nil && p.keepLast != nil {
		groups.KeepLast = p.keepLast.group
	}
	if p != nil && p.keepAtMost != nil {
		groups.KeepAtMost = p.keepAtMost.group
	}
	if p != nil && p.alsoLast != nil {
		groups.AlsoLast = p.alsoLast.group
	}
	return groups
}

// Rank takes the record that the place was made for.
func (p *Slot) Rank(r *slim.Object) (rank Rank) {
	if p == nil {
		return Rank{}
	}
	rank.Newest, rank.AlsoNewest = p.keepLast.Newest(r), p.alsoLast.Newest(r)
	if p.keepLast.pushedOut(r) {
		rank.OverflowedAt = p.keepLast.overflow.FinishedAt()
	}
	if p.alsoLast.pushedOut(r) {
		rank.AlsoOverflowedAt = p.alsoLast.overflow.FinishedAt()
	}
	if p.keepAtMost.pushedOut(r) {
		rank.Surplus, rank.SurplusAt = true, p.keepAtMost.overflow.FinishedAt()
	}
	return rank
}

// PushedOutOf returns the groups in which r is not among the newest.
func (p *Slot) PushedOutOf(r *slim.Object) (groups []Group) {
	for _, ranking := range p.rankings() {
		if ranking.pushedOut(r) {
			groups = append(groups, ranking.group)
		}
	}
	return groups
}
