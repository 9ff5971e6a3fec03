package verdict

import (
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// otherKeep is another cleaner's mark, as it bears on one object.
type otherKeep struct {
	mark        string
	until       time.Time
	onNamespace bool
	descendant  *slim.Object // It is nil unless the mark is for a descendant.
}

// otherKeepOf returns the longer of an object's own mark and its Namespace's. The Namespace may be nil.
func otherKeepOf(resource string, own marks.OtherCleaner, finishedAt time.Time, ns *team.Namespace) otherKeep {
	if ns != nil && ns.OtherCleaner.Lasts > own.Lasts && marks.NamespaceMarksCover(resource) {
		return otherKeep{mark: ns.OtherCleaner.Mark, until: ns.OtherCleaner.End(finishedAt), onNamespace: true}
	}
	return otherKeep{mark: own.Mark, until: own.End(finishedAt)}
}

// addOtherKeep notes the mark of a descendant, which a default would otherwise delete with its owner.
func (c *Cascade) addOtherKeep(descendant *slim.Object, known Dependents) {
	var ns *team.Namespace
	if marks.NamespaceMarksCover(descendant.Resource()) {
		ns = known.Namespace(descendant.Namespace())
	}
	keep, longest := otherKeepOf(descendant.Resource(), descendant.OtherCleaner(), descendant.FinishedAt(), ns), c.otherKeep
	if keep.mark == "" || descendant.Outcome() == "" || descendant.Facts().Guards.Lifted&marks.GuardOtherCleaner != 0 {
		return
	}
	if longest == nil || keep.until.After(longest.until) ||
		keep.until.Equal(longest.until) && descendant.Name() < longest.descendant.Name() {
		keep.descendant = descendant
		c.otherKeep = new(keep)
	}
}

// otherKeep returns the mark that puts the object off beyond its deadline, or the zero value.
// No mark stands against the TTL that the object itself asks for, but maxTTL is not the object's wish.
func (j *Judgement) otherKeep() otherKeep {
	w := &j.winner
	if !w.source.IsDefault() && !w.capped || j.lifted(marks.GuardOtherCleaner) {
		return otherKeep{}
	}
	keep := otherKeepOf(j.Resource, j.otherCleaner, j.finishedAt, &j.ns)
	if beneath := j.cascade.otherKeep; beneath != nil && beneath.until.After(keep.until) {
		keep = *beneath
	}
	if keep.mark == "" {
		return otherKeep{}
	}
	if !w.source.IsDefault() {
		keep.until = ttl.EarlierOf(keep.until, j.afterOrNever(w.value))
	}
	// A mark that ends before the deadline changes nothing. A child's deadline does not count from its own finish.
	if !j.isChild() && !j.finishedAt.IsZero() && !keep.until.After(j.afterOrNever(w.lifetime)) {
		return otherKeep{}
	}
	return keep
}

// otherCleanerKeepsUntil is zero if no other cleaner's mark keeps the object, and ttl.EndOfTime if time alone does not end that.
func (j *Judgement) otherCleanerKeepsUntil() time.Time { return j.otherKeep().until }

// OtherCleanersMark names the mark that trips the guard other-cleaner, and says where it is unless that is on the object.
func (j *Judgement) OtherCleanersMark() string {
	switch keep := j.otherKeep(); {
	case keep.onNamespace:
		return keep.mark + " on its Namespace"
	case keep.descendant != nil:
		return keep.mark + " on its descendant " + wording{j}.nameOf(keep.descendant)
	default:
		return keep.mark
	}
}

func (j wording) whyOtherCleaner() string {
	until, scope := "", "-A"
	if end := j.otherCleanerKeepsUntil(); !end.Equal(ttl.EndOfTime) {
		until = " until " + words.Timestamp(end)
	}
	if j.Namespace != "" {
		scope = "-n " + words.ShellWord(j.Namespace)
	}
	return fmt.Sprintf("%s tells another cleaner to keep it, so no default deletes it%s; `kubectl ttl migrate --holds %s` "+
		"carries that over to a hold; to delete it anyway, annotate it %s=other-cleaner, or name that in a rule's ignoreGuards",
		j.OtherCleanersMark(), until, scope, marks.IgnoreGuardsAnnotation)
}
