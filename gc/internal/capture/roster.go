package capture

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// mostInHand is how many objects may have something that is being read or waits for the store. Half is for those that are about to go.
const mostInHand = 4096

// roster knows the runs and their members. The Capturer's lock guards it.
type roster struct {
	members map[types.UID]*member
	runs    map[types.UID]*run
	// departed has the runs that went unsaved, by their own UID and by those of their descendants.
	departed map[types.UID]*run
	// inHand are the members that have their manifest, and undecided those whose run is not known yet.
	inHand, undecided map[*member]struct{}
	// optedOut has the owners that the tracker cannot tell of, since they are gone or are Pods that run, and when each was last seen.
	optedOut map[types.UID]time.Time
}

// run has the members of one run.
type run struct {
	witness.Run
	members map[*member]struct{}
	last    informers.Raw // its own last state, if it has departed
	aliases []types.UID   // its keys in roster.departed
	// secrets is nil until a part needs it. It keeps the run from being dropped with its last member, until a record has the parts.
	secrets *secrets
}

func newRoster() roster {
	return roster{
		members: map[types.UID]*member{}, runs: map[types.UID]*run{}, departed: map[types.UID]*run{},
		inHand: map[*member]struct{}{}, undecided: map[*member]struct{}{}, optedOut: map[types.UID]time.Time{},
	}
}

func (x *roster) runFor(known witness.Run) *run {
	r := x.runs[known.UID()]
	if r == nil {
		r = &run{members: map[*member]struct{}{}}
		x.runs[known.UID()] = r
	}
	if r.aliases == nil {
		r.Run = known
	}
	return r
}

// membersOf is empty for a run that has nothing captured.
func (x *roster) membersOf(uid types.UID) map[*member]struct{} {
	if r := x.runs[uid]; r != nil {
		return r.members
	}
	return nil
}

func (x *roster) addMember(ref witness.Reference) *member {
	m := &member{Reference: ref, seenAt: time.Now(), changed: make(chan struct{})}
	x.members[m.UID], x.undecided[m] = m, struct{}{}
	return m
}

func (x *roster) join(m *member, r *run) {
	if m.run != r {
		x.leaveRun(m)
		m.run, r.members[m] = r, struct{}{}
	}
	delete(x.undecided, m)
}

func (x *roster) leaveRun(m *member) {
	if r := m.run; r != nil {
		delete(r.members, m)
		x.dropIfEmpty(r)
	}
}

func (x *roster) dropIfEmpty(r *run) {
	if len(r.members) == 0 && r.aliases == nil && r.secrets == nil && x.runs[r.UID()] == r {
		delete(x.runs, r.UID())
	}
}

// dropRun leaves the run's parts alone.
func (x *roster) dropRun(r *run) {
	for _, alias := range r.aliases {
		delete(x.departed, alias)
	}
	r.aliases, r.secrets = nil, nil
	for m := range r.members {
		x.drop(m)
	}
	x.dropIfEmpty(r)
}

// drop forgets a member, with all that has not been written of it.
func (x *roster) drop(m *member) {
	if m.dropped {
		return
	}
	m.dropped = true
	m.signal()
	m.freeLogs(m.version)
	x.letGo(m)
	x.leaveRun(m)
	delete(x.members, m.UID)
	delete(x.undecided, m)
}

// markWritten frees what a part or a record now has. It forgets a member that is gone and has nothing more to come.
func (x *roster) markWritten(m *member, version int) {
	m.written = max(m.written, version)
	m.freeLogs(version)
	if m.written < m.version || !m.readingSince().IsZero() {
		return
	}
	if x.letGo(m); m.gone {
		x.drop(m)
	}
}

func (x *roster) isInHand(m *member) bool {
	_, inHand := x.inHand[m]
	return inHand
}

func (x *roster) hasRoomFor(m *member) bool {
	return len(x.inHand) < mostInHand/2 || len(x.inHand) < mostInHand && m.perishable()
}

func (x *roster) letGo(m *member) {
	m.freeManifest()
	delete(x.inHand, m)
}

func (x *roster) optsOut(object *slim.Object) bool {
	return object.Facts().NoArchive || slices.ContainsFunc(object.Owners(), func(uid types.UID) bool { return !x.optedOut[uid].IsZero() })
}

// chainOf gives an object, and then the owners above it that the tracker does not know: those that are gone, and Pods that still run,
// as a Spark driver does.
func (x *roster) chainOf(object *slim.Object) []*slim.Object {
	chain := []*slim.Object{object}
	for len(chain) < verdict.DeepestTree {
		owner := x.members[chain[len(chain)-1].Owner()]
		if owner == nil || owner.object == nil || owner.Finished && !owner.gone {
			break
		}
		chain = append(chain, owner.object)
	}
	return chain
}

// runOf also knows the runs that have departed, whose descendants the cluster then deletes.
func (x *roster) runOf(chain []*slim.Object, lineage witness.Lineage) *run {
	switch lineage.Membership {
	case witness.Member:
		return x.runFor(lineage.Run)
	case witness.Outside:
		return nil
	case witness.Undecided:
	}
	owners := chain[len(chain)-1].Owners()
	for _, ancestor := range lineage.Ancestors {
		owners = append(owners, ancestor.Owners...)
	}
	for _, uid := range owners {
		if r := x.departed[uid]; r != nil {
			return r
		}
	}
	return nil
}

func (x *roster) joinWith(m *member, r *run, chain []*slim.Object, lineage witness.Lineage) {
	x.join(m, r)
	if lineage.Membership != witness.Member { // Its run has departed.
		if m.ancestors == nil {
			m.ancestors = []witness.Reference{{UID: r.UID()}}
		}
		return
	}
	m.ancestors = slices.Clip(lineage.Ancestors)
	for _, above := range chain[1:] {
		if owner := x.members[above.UID()]; owner != nil {
			m.ancestors = append(m.ancestors, owner.Reference)
		}
	}
}
