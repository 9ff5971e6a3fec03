package draft

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Revise makes the draft follow so many revisions, and adds all that the newest has, which is nil if none can be read.
// Damaged says that something of them is known to be lost. If the newest proves to be damaged, the draft takes what it can.
func (d *Draft) Revise(revisions int, newest *recordzip.File, damaged bool) error {
	if revisions > 0 {
		d.record.Revision = revisions + 1
	}
	if newest != nil {
		s := &salvage{File: newest, isRevision: true}
		d.record.Scheduler = s.Record.Scheduler
		d.addStored(s)
		var events []record.Event
		if s.Has(recordzip.EventsMember) && s.took(s.Decode(recordzip.EventsMember, &events)) {
			d.AddEvents(events)
		}
		var earlier recordzip.Losses
		if s.Has(recordzip.LossesMember) && s.took(s.Decode(recordzip.LossesMember, &earlier)) {
			for words, count := range earlier.Gaps {
				d.AddLoss(count, words)
			}
			d.lostBefore = earlier.Pods
		}
		if s.failure != nil {
			return s.failure
		}
		damaged = damaged || s.isDamaged
	}
	if damaged {
		d.improved = true
		d.AddLoss(0, "an earlier revision of the record is damaged, so what only that had is missing")
	}
	return nil
}

// AddParts adds what was captured of some objects. It takes the UID of each part's object, and then the parts in that order.
// One that is nil or damaged becomes a gap.
func (d *Draft) AddParts(objectUIDs []string, parts iter.Seq2[*recordzip.File, error]) error {
	// Each stands for a log that is yet to come, but the draft has already counted one for each object that it has.
	isExpected, seen := make([]bool, len(objectUIDs)), map[string]bool{}
	for i, uid := range objectUIDs {
		if isExpected[i] = seen[uid] || !d.Has(uid); isExpected[i] {
			d.attempts.expected++
		}
		seen[uid] = true
	}
	defer func() { d.attempts.expected = 0 }()
	unread := 0
	for part, err := range parts {
		if isExpected[0] {
			d.attempts.expected--
		}
		s := &salvage{File: part, failure: err}
		if isExpected = isExpected[1:]; part != nil {
			d.addStored(s)
		}
		if s.failure != nil {
			return fmt.Errorf("reading what was captured of the run: %w", s.failure)
		}
		if part == nil || s.isDamaged {
			unread++
		}
	}
	if unread > 0 {
		d.AddLoss(unread, "files with what was captured of its Pods could not be read back")
	}
	return nil
}

// Improves reports whether the draft has a manifest, an end or a log that the revision before it lacks. One that follows none does.
func (d *Draft) Improves() bool {
	d.dropOptedOut()
	kept, _ := d.keptAttempts()
	return d.improved || slices.ContainsFunc(d.objects, func(obj *draftObject) bool { return !obj.stored }) ||
		slices.ContainsFunc(kept, func(a *attempt) bool { return !a.stored })
}

// salvage is the reading of a part or a revision into a draft. It goes on past a damaged member, but not past a failure of the store.
type salvage struct {
	*recordzip.File
	isRevision, isDamaged bool
	failure               error
}

// took notes how the reading of a member went, and reports whether it has succeeded.
func (s *salvage) took(err error) bool {
	switch {
	case err == nil:
	case errors.Is(s.Damaged(err), store.ErrDamaged):
		s.isDamaged = true
	default:
		s.failure = cmp.Or(s.failure, err)
	}
	return err == nil
}

// addStored adds the manifests and attempts of a part, or of a revision, whose logs are never cut again.
func (d *Draft) addStored(s *salvage) {
	var attempts []record.Container
	unnumbered := map[string][]record.Container{} // by Pod
	for _, c := range s.Record.Containers {
		if c.PodUID == "" {
			unnumbered[c.Pod] = append(unnumbered[c.Pod], c)
		} else {
			attempts = append(attempts, c)
		}
	}
	for _, about := range s.Record.Objects {
		obj := &unstructured.Unstructured{}
		text, err := s.ReadJSON(about.File)
		if err == nil {
			err = kjson.UnmarshalCaseSensitivePreserveInts(text, &obj.Object)
		}
		if s.took(err); s.failure != nil {
			return
		}
		if listed := unnumbered[about.Name]; about.Resource == podResource && listed != nil {
			for _, c := range withLogsOf(listed, attemptsIn(obj)) {
				c.PodUID = about.UID
				attempts, about.Unfinished = append(attempts, c), about.Unfinished || c.IsRunning()
			}
		}
		if err != nil {
			continue
		}
		d.addManifest(about, obj)
		if kept := d.byUID[about.UID]; kept != nil && s.isRevision {
			kept.stored = kept.Unfinished == about.Unfinished
		}
	}
	for _, c := range attempts { // All must be known before the first log takes its share.
		d.addStatus(c)
	}
	for _, c := range attempts {
		if a := d.attempts.byKey[keyOf(c)]; a != nil && s.failure == nil {
			d.addStoredLog(s, a, c)
		}
	}
}

func (d *Draft) addStoredLog(s *salvage, a *attempt, c record.Container) {
	hadReason := a.log.State == record.Unavailable
	switch {
	case c.NeverRan():
	case c.Log.HasFile():
		offer := logOffer{Log: c.Log, limit: d.limitFor(a), masked: true, last: func(out io.Writer, count int64) error {
			return s.CopyEnd(out, c.Log, count)
		}}
		if s.isRevision {
			offer.limit = noLimit
		}
		if err := d.offerLog(a, offer); d.raw.Err() != nil { // It was the writing that failed.
			d.fail(d.raw.Err())
		} else if !s.took(err) {
			a.offerReason(record.Log{State: record.Unavailable, Why: damagedLog})
		}
	default:
		a.offerReason(c.Log)
	}
	if s.isRevision {
		a.stored = progressOf(a.status) == progressOf(c) && (!a.log.HasFile() || !a.log.Betters(c.Log))
		a.oldReason = !hadReason && a.log.State == record.Unavailable
	}
}

// withLogsOf is for a record that does not number its attempts, and lists up to two for a container, the previous one first.
// It gives the attempts of a Pod's manifest their logs. A log that fits none of them becomes an attempt of its own.
func withLogsOf(listed, attempts []record.Container) []record.Container {
	for _, c := range listed {
		c.Log.Open = c.IsRunning() && c.Log.HasFile()
		i := slices.IndexFunc(attempts, func(known record.Container) bool {
			sameEnd := c.FinishedAt.Equal(known.FinishedAt) && ptr.Equal(c.ExitCode, known.ExitCode)
			return known.Name == c.Name && known.Log.State == "" && (c.Previous && sameEnd || !c.Previous && !known.Previous)
		})
		switch {
		case i >= 0 && !c.NeverRan():
			attempts[i].Log = c.Log
		case c.Log.HasFile():
			attempts = append(attempts, numberedBeside(c, attempts))
		}
	}
	return attempts
}

// numberedBeside puts an attempt before or after the others of its container.
func numberedBeside(c record.Container, attempts []record.Container) record.Container {
	var numbers []int
	for _, known := range attempts {
		if known.Name == c.Name {
			numbers = append(numbers, known.Attempt)
		}
	}
	switch {
	case numbers == nil:
		c.Attempt = 1
	case c.Previous:
		c.Attempt = slices.Min(numbers) - 1
	default:
		c.Attempt = slices.Max(numbers) + 1
	}
	if c.Reason == record.UnknownEnd {
		c.ExitCode = nil // The kubelet has made it up.
	}
	return c
}
