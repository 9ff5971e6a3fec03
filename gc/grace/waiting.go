package grace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Waiting is objects that are in grace. An Examiner gives those of one namespace and origin.
type Waiting struct {
	Namespace string
	Origin    Origin
	Objects   int
	// Until is when the first of them go. It is zero if only an approval ends the wait.
	Until      time.Time
	Unapproved Unapproved
	mixed      bool // it is a sum over several origins
}

// Waiting lists them in no order. It takes a function that finds a Namespace.
func (e *Examiner) Waiting(state *State, namespace func(name string) *team.Namespace, now time.Time) (all []Waiting) {
	for name, n := range e.namespaces {
		for origin, sum := range n.overdue.byOrigin {
			if sum.inGrace == 0 {
				continue
			}
			_, wait, unrecorded := state.WaitOf(cmp.Or(namespace(name), &team.Namespace{}), origin.Value(), time.Unix(sum.since, 0), now)
			if wait.Latest() != 0 {
				all = append(all, Waiting{
					Namespace: name, Origin: origin.Value(), Objects: sum.inGrace,
					Until: ttl.ZeroIfEndless(state.End(wait, now)), Unapproved: wait.Unapproved(unrecorded),
				})
			}
		}
	}
	return all
}

// SumOf adds them up. The result has the namespace of the first.
func SumOf(all []Waiting) (sum Waiting) {
	for i, one := range all {
		if i == 0 {
			sum = one
			continue
		}
		sum.Objects, sum.Until = sum.Objects+one.Objects, ttl.EarlierOf(sum.Until, one.Until)
		sum.mixed = sum.mixed || one.Origin != sum.Origin
		sum.Unapproved = Unapproved{
			ttl.LaterOf(sum.Unapproved.Config, one.Unapproved.Config), ttl.LaterOf(sum.Unapproved.Namespace, one.Unapproved.Namespace),
			sum.Unapproved.Unrecorded || one.Unapproved.Unrecorded,
		}
	}
	return sum
}

// WaitingForPolicy sums up those of a namespace that a policy may have made overdue. Beside those under its own rules, these are
// the objects that a change in the namespace has left to a default beneath the policies, as a mistyped selector does.
func WaitingForPolicy(inNamespace []Waiting, p *config.RetentionPolicy) Waiting {
	return SumOf(slices.DeleteFunc(slices.Clone(inNamespace), func(w Waiting) bool {
		beneath := (w.Origin.Source == ttl.SourceRule || w.Origin.Source == ttl.SourceNamespace) && !w.Unapproved.Namespace.IsZero()
		return w.Origin.Policy != p.Name && (!beneath || len(p.Rules) == 0)
	}))
}

// Notice is the text of the Event for one namespace.
func (w Waiting) Notice() marks.Warning {
	objects, them := fmt.Sprintf("%d finished objects", w.Objects), "them"
	by, when := " by "+w.Origin.String(), "once someone approves"
	if w.Objects == 1 {
		objects, them = "1 finished object", "it"
	}
	if w.mixed {
		by = ""
	}
	if !w.Until.IsZero() {
		when = "at " + words.Timestamp(w.Until)
	}
	return marks.Warningf(
		"InGrace",
		"a change of retention has made %s here overdue%s, and ttlgc will delete %s %s unless that is taken back; "+
			"see `kubectl ttl list -n %s --grace`, and end the wait now with `%s`",
		objects,
		by,
		them,
		when,
		w.Namespace,
		w.Unapproved.ApproveCommand(w.Namespace),
	)
}
