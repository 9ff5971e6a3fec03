package draft

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

// MostAttempts are kept of one container: its first, and its last ones.
const MostAttempts = 10

// attempts are those of a draft's containers, in the order in which they were first added.
type attempts struct {
	all   []*attempt
	byKey map[attemptKey]*attempt
	// room is what is left of logBytesPerRun. The logs that are yet to come share it: those lacking, and so many expected in parts.
	room              int64
	lacking, expected int
	longestOpen       int64 // It is the most bytes that are kept of a log which may yet be read again.
}

type attemptKey struct {
	podUID, name string
	number       int
}

// attempt has what the status said and what the kubelet served apart, since each may come from another source.
type attempt struct {
	status record.Container
	log    record.Log
	text   span // It is set if the log has a file, and may start with a margin that is there only for masking.
	limit  int64
	// margin is how many bytes at the text's start may be the rest of a secret that was cut.
	margin int64
	stored bool // The revision before has as much of it.
	// oldReason says that it was the revision before which said why there is no log.
	oldReason bool
}

func newAttempts(logBytes int64) attempts {
	return attempts{byKey: map[attemptKey]*attempt{}, room: max(logBytesPerRun, logBytes)}
}

func keyOf(c record.Container) attemptKey { return attemptKey{c.PodUID, c.Name, c.Attempt} }

// progressOf orders what a status can say of one attempt.
func progressOf(c record.Container) int {
	return slices.Index([]bool{c.NeverRan(), !c.HasEnded(), c.ExitCode == nil, true}, true)
}

// AddAttempt adds an attempt with the end of its log, or with nil if c.Log has no file. It does not close the tail.
func (d *Draft) AddAttempt(c record.Container, end *scratch.Tail) {
	switch a := d.addStatus(c); {
	case a == nil || c.NeverRan():
	case end == nil:
		a.offerReason(c.Log)
	default:
		c.Log.Bytes, c.Log.ServedBytes = end.Size(), end.Total()
		d.fail(d.offerLog(a, logOffer{Log: c.Log, limit: d.limitFor(a), last: func(out io.Writer, count int64) error {
			return recordzip.CopyAll(out, end.Last(count))
		}}))
	}
}

// addStatus keeps the most advanced of an attempt's statuses. It returns nil for a Pod that opts out.
func (d *Draft) addStatus(c record.Container) *attempt {
	if d.optedOut[c.PodUID] {
		return nil
	}
	list := &d.attempts
	a := list.byKey[keyOf(c)]
	if a == nil {
		a = &attempt{status: c}
		list.all, list.byKey[keyOf(c)] = append(list.all, a), a
	} else if a.lacksLog() {
		list.lacking--
	}
	known := a.status
	if progressOf(c) > progressOf(known) {
		a.status, a.stored = c, false
	}
	a.status.StartedAt = cmp.Or(a.status.StartedAt, known.StartedAt, c.StartedAt)
	a.status.PodReason, a.status.PodMessage = cmp.Or(known.PodReason, c.PodReason), cmp.Or(known.PodMessage, c.PodMessage)
	if a.lacksLog() {
		list.lacking++
	}
	return a
}

func (a *attempt) lacksLog() bool { return !a.status.NeverRan() && !a.log.HasFile() }

// keptAttempts leaves out the attempts in the middle of a container that has too many, and counts all that the record lacks.
// The attempts of one container come together and in order, and Pods in the order in which they were made.
func (d *Draft) keptAttempts() (kept []*attempt, missing int) {
	type container struct{ podUID, name string }
	var order []container
	byContainer := map[container][]*attempt{}
	for _, a := range d.attempts.all {
		key := container{a.status.PodUID, a.status.Name}
		if byContainer[key] == nil {
			order = append(order, key)
		}
		byContainer[key] = append(byContainer[key], a)
	}
	created := func(c container) time.Time { return cmp.Or(d.byUID[c.podUID], &draftObject{}).created }
	slices.SortStableFunc(order, func(a, b container) int { return created(a).Compare(created(b)) })
	for _, key := range order {
		all := byContainer[key]
		slices.SortFunc(all, func(a, b *attempt) int { return cmp.Compare(a.status.Attempt, b.status.Attempt) })
		if len(all) > MostAttempts {
			all = slices.Delete(all, 1, len(all)-MostAttempts+1)
		}
		kept, missing = append(kept, all...), missing+max(0, all[len(all)-1].status.Attempt-len(all))
	}
	return kept, missing
}
