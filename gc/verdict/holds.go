package verdict

import (
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// An object is held by its own annotations, or by those of its scheduler, its Namespace or a RetentionPolicy there.

func (j *inputs) anyHold(test func(marks.Holds) bool) bool {
	return test(j.Holds) || j.scheduler != nil && test(j.scheduler.Holds) || j.anyNamespaceHold(test)
}

func (j *inputs) anyNamespaceHold(test func(marks.Holds) bool) bool {
	return test(j.ns.Holds) || slices.ContainsFunc(j.ns.Rules.Holding, func(p *config.RetentionPolicy) bool { return test(p.Holds) })
}

func (j *inputs) held() bool { return j.anyHold(func(h marks.Holds) bool { return h.Active(j.now) }) }

func (j *inputs) heldIndefinitely() bool { return j.anyHold(marks.Holds.Indefinite) }

func (j *inputs) heldUntil() (until time.Time) {
	j.anyHold(func(h marks.Holds) bool {
		until = ttl.LaterOf(until, h.Until)
		return false
	})
	return until
}

// holdsInDoubt is true while something that could carry a hold has not been read.
// The object is then neither deleted nor handed back to another controller.
func (j *inputs) holdsInDoubt() bool {
	return j.nsUnread || j.ns.Rules.Unread[config.PolicyResource] != "" || j.schedulerUnread() != ""
}

// keptByAHold also counts the holds of descendants, which a scheduler would delete with the run.
func (j *inputs) keptByAHold() bool { return j.held() || j.descendantHeld() }

// keepsOwner reports whether a child's own hold trips the guard descendant.
func (j *inputs) keepsOwner() bool { return j.Holds.Active(j.now) && !j.IsRunningPod() }
