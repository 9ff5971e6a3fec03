package record

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/tasks"
)

// FailureKind is the way in which a Pod or a task came to no good end. At one moment, an earlier kind is the likelier cause.
type FailureKind int

// These are the kinds.
const (
	Disrupted   FailureKind = iota // Something ended the whole Pod, such as an eviction.
	Exited                         // A container ended with an error by itself.
	Blocked                        // A container could not be made, as when its image could not be pulled.
	Reported                       // The operator says that a task failed, and the record shows no Pod that did.
	Waiting                        // The Pod had no Node, or had not started yet.
	Interrupted                    // A container was told to stop, or was still running.
)

// Weight is how well a Failure explains the end of its run.
type Weight int

// These are the weights, the best first.
const (
	Decisive   Weight = iota
	Survivable        // It went wrong, but a run can outlive that.
	Incidental        // It did nothing wrong before the run ended.
	MadeGood          // A retry succeeded, or its task counts as a success all the same.
)

// Failure is what went wrong in one Pod, or in a task without one.
type Failure struct {
	tasks.Task
	Kind   FailureKind
	Weight Weight
	At     time.Time // It is zero if the record does not say.
	// Container is the attempt to look at, and Pod has what its manifest adds. Both are nil if the kind is Reported.
	Container *Container
	Pod       *tasks.Member
	// Witness is the nearest Job, TaskRun, step or the like above it that failed, or nil. It is never the run itself.
	Witness *tasks.Member
	// TimedOut says that it was still at work, or had not begun, when a deadline passed.
	TimedOut bool
}

// Brief gives a failure in a few words, as in "exit 137, OOMKilled". It is empty if nothing names a cause.
func (f Failure) Brief() string {
	switch {
	case f.TimedOut && f.Witness != nil && tasks.IsDeadline(f.Witness.Reason):
		return f.Witness.Reason
	case f.TimedOut:
		return "DeadlineExceeded"
	case f.Kind == Disrupted, f.Kind == Exited:
		return f.Container.Failure()
	case f.Kind == Blocked:
		return f.Container.Reason
	case f.Witness != nil:
		return f.Witness.Reason
	}
	return ""
}

// WasDeleted reports whether its Pod's deletion had been asked for by the time of the failure.
func (f Failure) WasDeleted() bool {
	return f.Pod != nil && !f.Pod.Pod.DeletedAt.IsZero() && !f.Pod.Pod.DeletedAt.After(f.At)
}

// CauseAmong sums up a run from its Failures.
func (r *Record) CauseAmong(failures []Failure) string {
	if len(failures) == 0 || failures[0].Weight == MadeGood || r.Outcome == "succeeded" || tasks.IsDeadline(r.Reason) {
		return r.Reason
	}
	return cmp.Or(failures[0].Brief(), r.Reason)
}

// causeByContainers sums up a run without its manifests.
func (r *Record) causeByContainers() string {
	if r.Outcome == "succeeded" {
		return r.Reason
	}
	return r.CauseAmong(r.Failures(&tasks.Tree{}))
}

// CauseByManifests is empty unless they show another cause than the containers do. A record keeps it, so that lists need no manifests.
func (r *Record) CauseByManifests(tree *tasks.Tree) string {
	if r.Outcome == "succeeded" {
		return ""
	}
	if cause := r.CauseAmong(r.Failures(tree)); cause != r.causeByContainers() {
		const longest = 200 // An operator can give any text as a reason.
		return fmt.Sprintf("%.*s", longest, cmp.Or(cause, r.Outcome))
	}
	return ""
}

// Failures lists all that went wrong, and starts with the likeliest cause of the run's end. The tree has the record's manifests.
// With an empty one it goes by the containers alone, which do not show that another Pod made up for one.
func (r *Record) Failures(tree *tasks.Tree) []Failure {
	pods := podsOf(r, tree)
	var all []Failure
	slots := map[string]*slot{}
	for _, pod := range slices.Backward(pods) {
		later := slots[pod.Pod.Slot]
		if later == nil {
			later = &slot{}
			slots[pod.Pod.Slot] = later
		}
		if f, failed := pod.failure(); failed {
			f.weigh(tree, later)
			all = append(all, f)
			later.failed = later.failed || f.Kind == Exited
		} else if later.success == nil && pod.succeeded() {
			later.success = pod.Member
		}
	}
	slices.Reverse(all)
	sortFailures(all)
	all = addVerdicts(all, tree)
	sortFailures(all)
	return putDeletionFirst(all)
}

// slot is what became of the Pods that took one's place.
type slot struct {
	success *tasks.Member // It is the last.
	failed  bool
}

// weigh judges a Pod's failure by the Pods that followed it and by what it is part of.
func (f *Failure) weigh(tree *tasks.Tree, later *slot) {
	// The Pods of a Job without indexes share a slot while they run side by side, so only one that came after counts.
	madeGood := later.success != nil && (f.Task != tasks.Task{} || !later.success.CreatedAt.Before(cmp.Or(f.Pod.Pod.DeletedAt, f.At)))
	if job := tree.JobOf(f.Pod); job != nil && f.Kind == Exited && job.Ignores(f.Container.Name, *f.Container.ExitCode) {
		madeGood = true
	}
	var stopped *tasks.Member
	var deadline time.Time
	for above := range tree.Above(f.Pod) {
		madeGood = madeGood || above.State == tasks.Succeeded || above.State == tasks.Tolerated
		if stopped == nil && above.State == tasks.Stopped {
			stopped = above
		}
		if f.Witness == nil && stopped == nil && above.Pod == nil && above.State == tasks.Failed {
			f.Witness = above
		}
		deadline = cmp.Or(deadline, above.Deadline)
	}
	if len(tree.Members) > 0 {
		deadline = cmp.Or(deadline, tree.Members[0].Deadline)
	}
	wasBusy := f.Kind >= Waiting || f.Kind == Exited && !f.At.Before(deadline)
	// Exit handlers and the like start after the deadline, and are not bound by it.
	if f.TimedOut = !deadline.IsZero() && wasBusy && !f.Pod.CreatedAt.After(deadline); f.TimedOut {
		f.At = deadline
	}
	if f.Kind == Exited && (f.TimedOut || stopped != nil && !f.At.Before(stopped.EndedAt)) {
		// Its exit code is only its answer to being told to stop.
		f.Kind, f.Weight = Interrupted, Incidental
	}
	switch {
	case madeGood:
		f.Weight = MadeGood
	case f.Pod.Pod.Expendable, f.Kind == Disrupted && later.failed:
		f.Weight = max(f.Weight, Survivable)
	case f.TimedOut:
		f.Weight = Decisive
	}
}

// addVerdicts sees to it that each task which its operator calls failed has a failure that counts. That is the best of its Pods',
// or else one without a Pod. It takes them sorted.
func addVerdicts(all []Failure, tree *tasks.Tree) []Failure {
	explained := map[*tasks.Member]bool{}
	for i := range all {
		f := &all[i]
		if f.Witness != nil && !explained[f.Witness] && f.Weight != MadeGood && f.Weight != Decisive {
			f.Weight, f.At = Decisive, cmp.Or(f.At, f.Witness.EndedAt)
		}
		for above := range tree.Above(f.Pod) {
			explained[above] = explained[above] || f.Weight != MadeGood
		}
	}
	var failed []*tasks.Member
	for _, m := range tree.Members[min(1, len(tree.Members)):] {
		counts := m.Pod == nil && m.State == tasks.Failed
		for above := range tree.Above(m) {
			counts = counts && above.State != tasks.Succeeded && above.State != tasks.Tolerated && above.State != tasks.Stopped
		}
		if counts {
			failed = append(failed, m)
			for above := range tree.Above(m) {
				explained[above] = true
			}
		}
	}
	for _, m := range failed {
		if !explained[m] && !endedByShutdown(m, tree) {
			deadline := cmp.Or(m.Deadline, tree.Members[0].Deadline)
			timedOut := !deadline.IsZero() && !m.EndedAt.Before(deadline)
			at := cmp.Or(m.EndedAt, tree.Members[0].EndedAt)
			all = append(all, Failure{Task: m.Task, Kind: Reported, At: at, Witness: m, TimedOut: timedOut})
		}
	}
	return all
}

// endedByShutdown recognises the groups of a Workflow that was shut down, which Argo calls failed and says nothing of.
func endedByShutdown(m *tasks.Member, tree *tasks.Tree) bool {
	return tree.Members[0].State == tasks.Stopped && !m.EndedAt.Before(tree.Members[0].EndedAt)
}

// sortFailures starts with a run's last restart, since it got over those before. Times are in whole seconds, so ties are common.
func sortFailures(all []Failure) {
	last := 0
	for _, f := range all {
		if f.Pod != nil && f.Weight == Decisive {
			last = max(last, f.Pod.Pod.Restart)
		}
	}
	restart := func(f Failure) int {
		if f.Pod == nil {
			return last
		}
		return f.Pod.Pod.Restart
	}
	slices.SortStableFunc(all, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(restart(b), restart(a)), a.At.Compare(b.At),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.innocence(), b.innocence()))
	})
}

// innocence is higher for an end that a sibling's failure more often brings about.
func (f Failure) innocence() int {
	if f.Kind != Exited {
		return 0
	}
	return slices.Index([]bool{f.Container.Reason == outOfMemory, !f.WasDeleted() && !f.Container.wasSignalled(), true}, true)
}

// putDeletionFirst finds a replica that was deleted before any other failed, and never replaced. Its peers then fail for want of it.
func putDeletionFirst(all []Failure) []Failure {
	if len(all) == 0 || all[0].Weight != Decisive || all[0].Kind != Exited {
		return all
	}
	first, inSlot := all[0], map[string]int{}
	for _, f := range all {
		if f.Pod != nil {
			inSlot[f.Pod.Pod.Slot]++
		}
	}
	for i, f := range all {
		if f.Kind != Interrupted || f.Weight != Incidental || f.Role == "" {
			continue
		}
		if pod := f.Pod.Pod; !pod.DeletedAt.IsZero() && pod.DeletedAt.Before(first.At) && !pod.Expendable &&
			pod.Restart == first.Pod.Pod.Restart && inSlot[pod.Slot] == 1 {
			f.Weight = Decisive
			return slices.Insert(slices.Delete(all, i, i+1), 0, f)
		}
	}
	return all
}
