package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"
)

// Revise makes the draft the next revision of what is stored, and adds all that this has, so that it has no less.
// If that proves to be damaged, the draft takes what it can.
func (d *Draft) Revise(stored *Stored) error {
	if stored.revisions > 0 {
		d.record.Revision = stored.revisions + 1
	}
	damaged := stored.damaged
	if stored.newest != nil {
		s := &salvage{opened: stored.newest, isRevision: true}
		d.record.Scheduler = s.record.Scheduler
		d.addStored(s)
		var events []Event
		if s.members[eventsMember] != nil && s.took(s.decode(eventsMember, &events)) {
			d.AddEvents(events)
		}
		var earlier losses
		if s.members[lossesMember] != nil && s.took(s.decode(lossesMember, &earlier)) {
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

// Improves reports whether the draft has a manifest, an end or a log that the revision before it lacks. One that follows none does.
func (d *Draft) Improves() bool {
	d.dropOptedOut()
	kept, _ := d.keptAttempts()
	return d.improved || slices.ContainsFunc(d.objects, func(obj *draftObject) bool { return !obj.stored }) ||
		slices.ContainsFunc(kept, func(a *attempt) bool { return !a.stored })
}

// salvage is the reading of a part or a revision into a draft. It goes on past a damaged member, but not past a failure of the store.
type salvage struct {
	*opened
	isRevision, isDamaged bool
	failure               error
}

// took notes how the reading of a member went, and reports whether it has succeeded.
func (s *salvage) took(err error) bool {
	switch {
	case err == nil:
	case errors.Is(s.damaged(err), ErrDamaged):
		s.isDamaged = true
	default:
		s.failure = cmp.Or(s.failure, err)
	}
	return err == nil
}

// addStored adds the manifests and attempts of a part, or of a revision, whose logs are never cut again.
func (d *Draft) addStored(s *salvage) {
	var attempts []Container
	unnumbered := map[string][]Container{} // by Pod
	for _, c := range s.record.Containers {
		if c.PodUID == "" {
			unnumbered[c.Pod] = append(unnumbered[c.Pod], c)
		} else {
			attempts = append(attempts, c)
		}
	}
	for _, about := range s.record.Objects {
		obj := &unstructured.Unstructured{}
		text, err := s.read(about.File)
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
		if a := d.attempts.byKey[c.key()]; a != nil && s.failure == nil {
			d.addStoredLog(s, a, c)
		}
	}
}

func (d *Draft) addStoredLog(s *salvage, a *attempt, c Container) {
	hadReason := a.log.State == Unavailable
	switch {
	case c.NeverRan():
	case c.Log.hasFile():
		offer := logOffer{Log: c.Log, limit: d.limitFor(a), masked: true, last: func(out io.Writer, count int64) error {
			return s.copyEnd(out, c.Log, count)
		}}
		if s.isRevision {
			offer.limit = noLimit
		}
		if err := d.offerLog(a, offer); d.raw.Err() != nil { // It was the writing that failed.
			d.fail(d.raw.Err())
		} else if !s.took(err) {
			a.offerReason(Log{State: Unavailable, Why: damagedLog})
		}
	default:
		a.offerReason(c.Log)
	}
	if s.isRevision {
		a.stored = a.status.progress() == c.progress() && (!a.log.hasFile() || !a.log.Betters(c.Log))
		a.oldReason = !hadReason && a.log.State == Unavailable
	}
}

// copyEnd reads a log's member to its very end, since only that has its checksum compared.
func (o *opened) copyEnd(out io.Writer, log Log, count int64) error {
	member, err := o.member(log.File)
	if err != nil {
		return err
	}
	defer member.Close()
	if o.members[log.File].UncompressedSize64 != uint64(log.Bytes) {
		return fmt.Errorf("its member %.300q has another size than it says", log.File)
	}
	if _, err := io.CopyN(io.Discard, member, log.Bytes-count); err != nil {
		return err
	}
	return copyAll(out, member)
}

// withLogsOf is for a record that does not number its attempts, and lists up to two for a container, the previous one first.
// It gives the attempts of a Pod's manifest their logs. A log that fits none of them becomes an attempt of its own.
func withLogsOf(listed, attempts []Container) []Container {
	for _, c := range listed {
		c.Log.Open = c.IsRunning() && c.Log.hasFile()
		i := slices.IndexFunc(attempts, func(known Container) bool {
			sameEnd := c.FinishedAt.Equal(known.FinishedAt) && ptr.Equal(c.ExitCode, known.ExitCode)
			return known.Name == c.Name && known.Log.State == "" && (c.Previous && sameEnd || !c.Previous && !known.Previous)
		})
		switch {
		case i >= 0 && !c.NeverRan():
			attempts[i].Log = c.Log
		case c.Log.hasFile():
			attempts = append(attempts, numberedBeside(c, attempts))
		}
	}
	return attempts
}

// numberedBeside puts an attempt before or after the others of its container.
func numberedBeside(c Container, attempts []Container) Container {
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
	if c.Reason == unknownEnd {
		c.ExitCode = nil // The kubelet has made it up.
	}
	return c
}
