package report

import (
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// census has every object that may be a part of a run. It follows owner references itself, since a config may not watch both ends of one.
type census struct {
	now   time.Time
	label string // It is the key of --by, or empty.

	objects          []*object
	byUID            map[types.UID]*object
	coOwners         map[*object][]types.UID // It has all the owners of the few objects that have several.
	labelOfNamespace map[string]string
	storage
}

// object is kept small, since there is one for every finished object in the cluster.
type object struct {
	*slim.Object
	// The subjects are nil where a config does not judge the object.
	planned, today *snapshot.Subject
	maker, label   unique.Handle[string]
	bytes          int32
	pruning        pruning

	// The rest is set by settle.
	day     day
	deleted bool
	visited bool
	rule    *findings.Rule // It removes the object on that day.
	run     *object        // It is the topmost owner, or the object itself.
}

// day is the index of a findings.Day.
type day int8

const (
	lastDay  day = 30
	notAhead     = lastDay + 1 // The object goes later, or never.
)

func newCensus(now time.Time, label string) *census {
	return &census{
		now: now, label: label, byUID: map[types.UID]*object{}, coOwners: map[*object][]types.UID{}, labelOfNamespace: map[string]string{},
		storage: newStorage(),
	}
}

func (c *census) add(one *object, obj metav1.Object) {
	c.objects, c.byUID[one.UID()] = append(c.objects, one), one
	if refs := obj.GetOwnerReferences(); len(refs) > 1 {
		c.coOwners[one] = uidsOf(refs)
	}
	if one.Outcome() != "" {
		one.maker, one.label = unique.Make(makerOf(one.Object, obj.GetGenerateName())), unique.Make(obj.GetLabels()[c.label])
	}
}

func uidsOf(refs []metav1.OwnerReference) (uids []types.UID) {
	for _, ref := range refs {
		uids = append(uids, ref.UID)
	}
	return uids
}

func (c *census) ownersOf(one *object) []types.UID {
	if several := c.coOwners[one]; several != nil || one.Owner() == "" {
		return several
	}
	return []types.UID{one.Owner()}
}

// settle finds the object's run and when it goes, after doing so for its owners. A reference that closes a cycle leads nowhere.
func (c *census) settle(one *object, judge func(*object) ownFate, sums *sums) {
	if one.visited {
		return
	}
	one.visited = true
	owners, run := c.ownersOf(one), one
	for _, uid := range owners {
		if owner := c.byUID[uid]; owner != nil {
			c.settle(owner, judge, sums)
		}
		if owner := c.settledOwner(uid, one.Namespace()); owner != nil && (run == one || uid == one.Owner()) {
			run = owner.run
		}
	}
	one.day, one.rule, one.deleted = c.inherit(owners, one.Namespace())
	if one.Outcome() == "" {
		one.run = run
		return
	}
	own := judge(one)
	// What ttlgc deletes from under an owner that is still at work is a run in its own right.
	if run.Outcome() == "" && !own.deadline.IsZero() {
		run = one
	}
	one.run, one.deleted = run, one.deleted || own.deleted
	if ownDay := c.dayOf(own.deadline); ownDay < one.day {
		one.day, one.rule = ownDay, sums.rule(own.rule)
	}
	if run == one {
		sums.addOwnFate(own)
	}
}

func (c *census) settledOwner(uid types.UID, namespace string) *object {
	if owner := c.byUID[uid]; owner != nil && owner.run != nil && owner.Reaches(namespace) {
		return owner
	}
	return nil
}

// inherit gives the fate that owners give their dependent: Kubernetes deletes it once the last of them has gone.
func (c *census) inherit(owners []types.UID, namespace string) (last day, rule *findings.Rule, deleted bool) {
	if len(owners) == 0 {
		return notAhead, nil, false
	}
	last, deleted = -1, true
	for _, uid := range owners {
		owner := c.settledOwner(uid, namespace)
		if owner == nil {
			return notAhead, nil, false
		}
		if deleted = deleted && owner.deleted; owner.day > last {
			last, rule = owner.day, owner.rule
		}
	}
	return last, rule, deleted
}

func (c *census) dayOf(deadline time.Time) day {
	switch left := deadline.Sub(c.now); {
	case deadline.IsZero(), left > time.Duration(lastDay)*ttl.Day:
		return notAhead
	case left <= 0:
		return 0
	default:
		return day((left + ttl.Day - 1) / ttl.Day)
	}
}

// fill gives the report its tallies, its storage and its forecast.
func (c *census) fill(report *findings.Report, judge func(*object) ownFate) {
	sums := newSums(c)
	for _, one := range c.objects {
		if c.settle(one, judge, sums); one.run.Outcome() != "" {
			sums.add(one)
		}
	}
	report.Storage = c.claimsLeft(sums)
	sums.fill(report)
}
