package tracker

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/internal/passes"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// A change that concerns many entries is in force at once, but only requests a pass over them. Run takes that in slices, and
// gives up the lock in between. Whatever happens meanwhile, these hold:
//
//  1. Nothing is written by an old verdict. A claim and its Confirm each take a new one, whatever queued the entry.
//  2. No verdict rests on a group that is half built. Until a namespace is regrouped, an entry that awaitsRank is not
//     reviewed, claimed or confirmed. The pass comes to it afterwards.
//  3. No default deletes between a change and its examination, since the namespace is suspect for all that time.
//  4. A change is not examined, nor stored as examined, until every entry that it concerns has been judged under it.
//     So neither this leader nor the next takes it for harmless on the strength of a part. See Changes.Examine.

// Costs are in units of about 0.1 µs, so that a slice takes about a millisecond.
const (
	lookCost    = 1
	verdictCost = 32
	noticesCost = 512
	sliceBudget = 8192
)

// changeWork is for a change that can alter any verdict in a namespace.
const changeWork = passes.All | passes.Regroup | passes.Change

func (t *Tracker) request(namespace string, work passes.Work) {
	if work.Has(passes.Change) {
		t.Changes.noteChange(namespace)
		// While a global change awaits its examination, no namespace can be examined as it was last time: its entries may
		// never have been judged under both that state and the change.
		if t.Changes.global = t.Changes.global || work.Has(passes.Global); t.Changes.global {
			work |= passes.Global
		}
	}
	t.passes.Request(namespace, work)
	signal(t.passRequested)
}

// requestAll is for a change that concerns every namespace, and what its team is told.
func (t *Tracker) requestAll(work passes.Work) {
	for namespace := range t.occupied().Insert(t.teams.Names()...) {
		t.request(namespace, work|passes.Notices)
	}
}

// requestForDoubt is for a change in what can be read. What a doubt has hidden from grace must be examined when that ends.
func (t *Tracker) requestForDoubt(namespace string) {
	if t.Changes.examiner.Doubts(namespace) {
		t.request(namespace, passes.All|passes.Change|passes.Global)
	} else if t.size(namespace) > 0 {
		t.request(namespace, passes.All)
	}
}

// occupied are the namespaces that have entries.
func (t *Tracker) occupied() sets.Set[string] {
	namespaces := sets.New[string]()
	for _, kind := range t.kinds {
		for namespace := range kind.partitions {
			namespaces.Insert(namespace)
		}
	}
	return namespaces
}

func (t *Tracker) size(namespace string) (entries int) {
	for _, kind := range t.kinds {
		if p := kind.partitions[namespace]; p != nil {
			entries += p.entries.Len()
		}
	}
	return entries
}

// unsettled is true while some entries of a namespace have yet to be judged under a change.
func (t *Tracker) unsettled(namespace string) bool {
	return t.filling[namespace] > 0 || t.passes.Pending(namespace).Has(passes.Change)
}

// judgingAll is true until a new config, leader or list has been judged in full.
func (t *Tracker) judgingAll() bool {
	return len(t.filling) > 0 || len(t.passes.With(passes.Global)) > 0
}

// awaitsRank is true if the verdict on e rests on a group that is being built, be it its own or an owner's.
func (t *Tracker) awaitsRank(e *entry) bool {
	if t.passes.Idle() && len(t.filling) == 0 {
		return false
	}
	awaits := func(e *entry) bool {
		namespace := e.partition.namespace
		return (t.filling[namespace] > 0 || t.passes.Pending(namespace).Has(passes.Regroup)) &&
			(e.slot != nil || t.judge.GroupsOf(e.object, t.teams.Namespace(namespace)).Any())
	}
	return awaits(e) ||
		slices.ContainsFunc(t.ownersOf(e).Objects(), func(owner *slim.Object) bool { return awaits(t.index.byUID.Get(owner.UID())) })
}

// fill is for a list that changes many entries of those namespaces without ranking them. Apply may yield.
func (t *Tracker) fill(namespaces []string, work passes.Work, apply func()) {
	for _, namespace := range namespaces {
		t.filling[namespace]++
		t.Changes.noteChange(namespace)
	}
	apply()
	for _, namespace := range namespaces {
		if t.filling[namespace]--; t.filling[namespace] == 0 {
			delete(t.filling, namespace)
		}
		t.request(namespace, work)
	}
}

// yield is for a long walk, and gives up the lock once a slice is spent. Anything may have changed when it returns.
// A range over a map can go on across it, and still meets each key once that has stayed in the map throughout. An entry may be gone.
func (t *Tracker) yield(cost int) {
	if t.spent += cost; t.spent >= t.slice {
		t.spent = 0
		t.mu.Unlock()
		t.betweenSlices()
		t.mu.Lock()
	}
}

// reviewRuns takes the verdicts on the runs of some schedulers again. A few are ranked and reviewed in one step.
func (t *Tracker) reviewRuns(namespace string, schedulers []team.SchedulerRef, work passes.Work) {
	const mostSlices = 4
	var runs []*entry
	cost := 0
	for _, scheduler := range schedulers {
		for run := range t.index.runsOf[schedulerKey{namespace, scheduler}].all {
			if cost += verdictCost * (1 + t.index.childrenOf[run.object.UID()].len()); cost > mostSlices*t.slice {
				t.request(namespace, work)
				return
			}
			runs = append(runs, run)
		}
	}
	if work.Has(passes.Change) {
		t.Changes.noteChange(namespace)
		for _, run := range runs {
			for _, moved := range t.rank(run) {
				runs = append(runs, run.partition.entries.Get(moved.Name()))
			}
		}
	}
	for _, run := range runs {
		t.review(run)
	}
}

// forPasses is the tracker as package passes sees it.
type forPasses struct{ tracker *Tracker }

func (f forPasses) Items(namespace string, work passes.Work) (entries []*entry) {
	for _, kind := range f.tracker.kinds {
		if p := kind.partitions[namespace]; p != nil && (work.Has(passes.All) || p.holdable > 0) {
			entries = append(p.entries.All(), entries...)
		}
	}
	return entries
}

func (f forPasses) Rank(e *entry) (cost int) {
	f.tracker.rank(e)
	return verdictCost
}

func (f forPasses) Review(e *entry, work passes.Work) (cost int) {
	t, before := f.tracker, f.tracker.reviews
	if work.Has(passes.All) || e.holdable {
		t.review(e)
	}
	return lookCost + verdictCost*(t.reviews-before)
}

func (f forPasses) Ended(namespace string, work passes.Work) (cost int) {
	t := f.tracker
	if work.Has(passes.Change) {
		t.Changes.noteInput()
	} else if t.passes.Pending(namespace) == 0 && t.Changes.examiner.HasOverdue(namespace) {
		t.Changes.askForExamination() // The report that follows has the new counts.
	}
	if !work.Has(passes.Notices) {
		return lookCost
	}
	t.teams.Notices.Report(namespace)
	return noticesCost
}

// signal does nothing if the last signal has yet to be taken.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
