package archive

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

const (
	// MostAttempts are kept of one container: its first, and its last ones.
	MostAttempts = 10
	// logBytesPerRun is shared among a run's logs, unless a single one may be larger. Each gets at least leastLogBytes.
	logBytesPerRun = 64 << 20
	leastLogBytes  = 2 << 10
)

// These say why a log is unavailable.
const (
	PodWasGone = "its Pod was deleted before the log could be read"
	logsAreOff = "ttlgc runs without --archive-logs"
)

// attempts are those of a draft's containers, in the order in which they were first added.
type attempts struct {
	all   []*attempt
	byKey map[attemptKey]*attempt
	// room is what is left of logBytesPerRun. The logs that are yet to come share it: those lacking, and so many expected in parts.
	room              int64
	lacking, expected int
}

type attemptKey struct {
	podUID, name string
	number       int
}

// attempt has what the status said and what the kubelet served apart, since each may come from another source.
type attempt struct {
	status Container
	log    Log
	text   span // It is set if the log has a file, and may start with a margin that is there only for masking.
	limit  int64
	// margin is how many bytes at the text's start may be the rest of a secret that was cut.
	margin int64
	stored bool // The revision before has as much of it.
}

func newAttempts(logBytes int64) attempts {
	return attempts{byKey: map[attemptKey]*attempt{}, room: max(logBytesPerRun, logBytes)}
}

func (c Container) key() attemptKey { return attemptKey{c.PodUID, c.Name, c.Attempt} }

// progress orders what a status can say of one attempt.
func (c Container) progress() int {
	return slices.Index([]bool{c.NeverRan(), !c.HasEnded(), c.ExitCode == nil, true}, true)
}

// worth orders the logs of one attempt. Among equals, the longer is the better.
func (l Log) worth() int {
	return slices.Index([]bool{l.State == "", l.State == Unavailable, l.Bytes == 0, l.Open, true}, true)
}

func (l Log) hasFile() bool { return l.State != "" && l.State != Unavailable }

func (l Log) served() int64 { return cmp.Or(l.ServedBytes, l.Bytes) }

// Betters compares two logs of one attempt.
func (l Log) Betters(other Log) bool {
	return cmp.Or(cmp.Compare(l.worth(), other.worth()), cmp.Compare(l.served(), other.served()), cmp.Compare(l.Bytes, other.Bytes)) > 0
}

// TailLimit is how much of a log's end must be read for a record to keep so many bytes of it.
func TailLimit(logBytes int64) int64 { return logBytes + mask.LongestSecret }

// LogBytes is how much the next log may take: an equal share of what is left, so that the first cannot crowd out the last.
func (d *Draft) LogBytes() int64 {
	a := &d.attempts
	return min(d.contents.LogBytes, max(leastLogBytes, a.room/int64(max(1, a.lacking+a.expected))))
}

// WantsLog is false for an attempt whose log the draft has, as far as the kubelet could give it.
func (d *Draft) WantsLog(c Container) bool {
	if !d.contents.Logs || c.NeverRan() {
		return false
	}
	log := d.attempts.byKey[c.key()].log
	return !log.hasFile() || log.Open || log.Bytes < min(log.served(), d.LogBytes()/2)
}

// AddAttempt adds an attempt with the end of its log, or with nil if c.Log has no file. It does not close the tail.
func (d *Draft) AddAttempt(c Container, end *scratch.Tail) {
	if end == nil {
		d.addAttempt(c, 0, nil)
		return
	}
	limit := d.LogBytes()
	count := min(end.Size(), TailLimit(limit))
	c.Log.Bytes, c.Log.ServedBytes = count, end.Total()
	if a := d.addAttempt(c, limit, end.Last(count)); a != nil && count < end.Total() {
		a.margin = min(mask.LongestSecret, count/2)
	}
}

// addAttempt takes text of c.Log.Bytes. It returns the attempt if it has taken the log.
func (d *Draft) addAttempt(c Container, limit int64, text io.Reader) (taken *attempt) {
	if d.optedOut[c.PodUID] {
		return nil
	}
	list := &d.attempts
	a := list.byKey[c.key()]
	if a == nil {
		a = &attempt{status: c}
		list.all, list.byKey[c.key()] = append(list.all, a), a
		list.lacking++
	}
	known := a.status
	if c.progress() > known.progress() {
		a.status, a.stored = c, false
	}
	a.status.StartedAt = cmp.Or(a.status.StartedAt, known.StartedAt, c.StartedAt)
	a.status.PodReason, a.status.PodMessage = cmp.Or(known.PodReason, c.PodReason), cmp.Or(known.PodMessage, c.PodMessage)
	offered := c.Log
	if offered.Bytes = min(offered.Bytes, limit); c.NeverRan() || !offered.Betters(a.log) {
		return nil
	}
	if offered.hasFile() && !a.log.hasFile() {
		list.lacking--
	}
	if a.log = offered; offered.hasFile() {
		a.text, a.limit, a.margin, a.stored = d.keep(text), limit, 0, false
		list.room -= offered.Bytes
	}
	return a
}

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
