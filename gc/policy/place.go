package policy

import (
	"cmp"
	"time"
)

// Rank is where an object stands in its groups. The zero Rank is that of an object with none.
type Rank struct {
	Newest  bool // among those that keepLast spares
	Surplus bool // beyond those that keepAtMost allows
	// OverflowedAt is the finish of the run that pushed out the keepLast group's oldest member. Grace takes it for
	// all that are pushed out, since their own pushers may be gone: else a backlog would unravel run by run.
	OverflowedAt time.Time
	SurplusAt    time.Time // the same for the keepAtMost group
}

// Rankings has a Ranking for each group with members.
type Rankings map[Group]*Ranking

// Place is the rankings that one object is in. It is nil for an object that is in none.
type Place struct{ keepLast, keepAtMost *Ranking }

// Add ranks r in its groups. It also returns the other records whose Rank has changed sides.
func (all Rankings) Add(r *Record, groups Groups) (place *Place, moved []*Record) {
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
	wanted := Place{join(groups.keepLast), join(groups.keepAtMost)}
	first := cmp.Or(wanted.keepLast, wanted.keepAtMost)
	if first.lastPlace == nil || *first.lastPlace != wanted {
		first.lastPlace = new(wanted)
	}
	return first.lastPlace, moved
}

// Remove undoes Add, and likewise returns the records that have changed sides.
func (all Rankings) Remove(r *Record, place *Place) (moved []*Record) {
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

func (p *Place) rankings() [2]*Ranking {
	if p == nil {
		return [2]*Ranking{}
	}
	return [2]*Ranking{p.keepLast, p.keepAtMost}
}

// Groups are those that the place was made for.
func (p *Place) Groups() (groups Groups) {
	if p != nil && p.keepLast != nil {
		groups.keepLast = p.keepLast.group
	}
	if p != nil && p.keepAtMost != nil {
		groups.keepAtMost = p.keepAtMost.group
	}
	return groups
}

// Rank takes the record that the place was made for.
func (p *Place) Rank(r *Record) (rank Rank) {
	if p == nil {
		return Rank{}
	}
	rank.Newest = p.keepLast.Newest(r)
	if p.keepLast.pushedOut(r) {
		rank.OverflowedAt = p.keepLast.overflow.FinishedAt()
	}
	if p.keepAtMost.pushedOut(r) {
		rank.Surplus, rank.SurplusAt = true, p.keepAtMost.overflow.FinishedAt()
	}
	return rank
}

// KeptInstead returns the newest members, up to limit, of each group that has pushed r out.
func (p *Place) KeptInstead(r *Record, limit int) (kept []*Record) {
	for _, ranking := range p.rankings() {
		if !ranking.pushedOut(r) {
			continue
		}
		full := len(kept) + limit
		ranking.newest.Descend(func(member *Record) bool {
			kept = append(kept, member)
			return len(kept) < full
		})
	}
	return kept
}
