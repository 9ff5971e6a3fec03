package archive

import (
	"errors"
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
	o := stored.newest
	if o == nil {
		return nil
	}
	err := d.addStored(o, true)
	if err == nil && o.members[eventsMember] != nil {
		var events []Event
		err = o.decode(eventsMember, &events)
		d.AddEvents(events)
	}
	switch {
	case err == nil:
	case errors.Is(o.damaged(err), ErrDamaged):
		d.improved = true
		d.AddGap("an earlier revision of the record is damaged, so what only that had is missing")
	default:
		return err
	}
	return nil
}

// Improves reports whether the draft has a manifest, an end or a log that the revision before it lacks. One that follows none does.
func (d *Draft) Improves() bool {
	kept, _ := d.keptAttempts()
	return d.improved || slices.ContainsFunc(d.objects, func(obj *draftObject) bool { return !obj.stored }) ||
		slices.ContainsFunc(kept, func(a *attempt) bool { return !a.stored })
}

// addStored adds the manifests and attempts of a part, or of a revision, whose logs are never cut again.
func (d *Draft) addStored(o *opened, isRevision bool) error {
	var attempts []Container
	unnumbered := map[string][]Container{} // by Pod
	for _, c := range o.record.Containers {
		if c.Attempt == 0 {
			unnumbered[c.Pod] = append(unnumbered[c.Pod], c)
		} else {
			attempts = append(attempts, c)
		}
	}
	for _, about := range o.record.Objects {
		text, err := o.read(about.File)
		obj := &unstructured.Unstructured{}
		if err == nil {
			err = kjson.UnmarshalCaseSensitivePreserveInts(text, &obj.Object)
		}
		if err != nil {
			return err
		}
		if listed := unnumbered[about.Name]; about.Resource == podResource && listed != nil {
			numbered := withLogsOf(listed, attemptsIn(obj))
			attempts, about.Unfinished = append(attempts, numbered...), slices.ContainsFunc(numbered, Container.IsRunning)
		}
		d.addManifest(about, obj)
		if kept := d.byUID[about.UID]; kept != nil && isRevision {
			kept.stored = kept.Unfinished == about.Unfinished
		}
	}
	for _, c := range attempts {
		if err := d.addStoredAttempt(o, c, isRevision); err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) addStoredAttempt(o *opened, c Container, isRevision bool) error {
	limit, log := c.Log.Bytes, c.Log
	if !isRevision {
		limit = d.LogBytes()
	}
	var text io.Reader
	if log.hasFile() {
		member, err := o.member(log.File)
		if err != nil {
			return err
		}
		defer member.Close()
		c.Log.ServedBytes = log.served()
		if _, err := io.CopyN(io.Discard, member, max(0, log.Bytes-limit)); err != nil {
			return err
		}
		text = io.LimitReader(member, limit)
	}
	before := d.err
	d.addAttempt(c, limit, text)
	if failure := d.err; before == nil && failure != nil && d.raw.Err() == nil { // It was the reading that failed.
		d.err, d.attempts.byKey[c.key()].log = nil, Log{}
		return failure
	}
	if a := d.attempts.byKey[c.key()]; a != nil && isRevision {
		a.stored = a.status.progress() == c.progress() && (!a.log.hasFile() || !a.log.Betters(log))
	}
	return nil
}

// withLogsOf is for a record that does not number its attempts. It gives those of a Pod's manifest the logs that the record lists.
func withLogsOf(listed, attempts []Container) []Container {
	for i, known := range attempts {
		for _, c := range listed {
			if c.Name == known.Name && c.FinishedAt.Equal(known.FinishedAt) && ptr.Equal(c.ExitCode, known.ExitCode) && !c.NeverRan() {
				attempts[i].Log = c.Log
				attempts[i].Log.Open = c.IsRunning() && c.Log.hasFile()
			}
		}
	}
	return attempts
}
