package policy

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Judge gives the verdicts of one config. It never changes, and is safe for concurrent use.
type Judge struct {
	*Config
	// Grace is nil unless the Judge stands for an installed daemon.
	Grace        *GraceState
	installation Installation
}

// NewJudge returns a Judge for a config that no daemon runs. It applies no grace.
func NewJudge(config *Config) *Judge { return &Judge{Config: config} }

// InstalledJudge returns a Judge whose verdicts are those of that daemon.
func InstalledJudge(config *Config, installation Installation) *Judge {
	return &Judge{Config: config, Grace: NewGraceState(config, installation), installation: installation}
}

// WatchingAll returns a copy whose Kinds are all the known ones, for finding objects by name. It gives no true verdicts.
func (c *Judge) WatchingAll() *Judge {
	all := *c
	all.Config = c.Config.WatchingAll()
	return &all
}

// Excludes reports whether ttlgc leaves a namespace alone, by its config or because the daemon does not work there.
func (c *Judge) Excludes(namespace string) bool {
	return !c.inScope(namespace) || c.ExcludesNamespace(namespace)
}

func (c *Judge) inScope(namespace string) bool {
	return len(c.installation.Namespaces) == 0 || slices.Contains(c.installation.Namespaces, namespace)
}

// Case is all that a verdict on one object rests on, beside the Judge.
type Case struct {
	Record *Record
	// Namespace is nil if it could not be read. It is ignored for a cluster-scoped object.
	Namespace *Namespace
	Rank      Rank
	Cascade   Cascade // the zero value is that of an object that owns nothing
	Saving    Saving
	// Suspect says that the daemon has found objects newly overdue in the namespace, and has yet to record why.
	Suspect bool
	Now     time.Time
}

// Judgement is the decision on one object at one time. Verdict says what is to happen, and an Explainer says why.
type Judgement struct{ levels }

// levels finds the TTL that applies, among the object's own, the defaults and the counts.
type levels struct {
	inputs
	matched matchedRules
	doubt   offer      // see defaultsInDoubt
	byTTL   resolution // before keepAtMost
	winner  resolution
}

// inputs is a Case, unpacked.
type inputs struct {
	facts
	config     *Judge
	name       string
	uid        types.UID
	finishedAt time.Time
	labels     keptLabels
	run        parent     // zero unless a scheduler made the object
	scheduler  *Scheduler // nil unless that one is known
	ns         Namespace  // empty if unread or cluster-scoped
	nsUnread   bool
	rank       Rank
	saving     Saving
	cascade    Cascade
	suspect    bool
	now        time.Time
}

// Decide is the one place where it is settled what happens to an object. It is pure.
func (c *Judge) Decide(one Case) *Judgement {
	j := c.decide(&one)
	return &j
}

// decide returns a value, so that the callers in this package need no allocation.
func (c *Judge) decide(one *Case) (j Judgement) {
	r := one.Record
	j.inputs = inputs{
		facts: r.Facts(), config: c, name: r.Name, uid: r.UID, finishedAt: r.FinishedAt(),
		rank: one.Rank, saving: one.Saving, suspect: one.Suspect, now: one.Now,
	}
	if !j.facts.fit(c.Config) {
		j.facts = j.facts.unanswered(c.Config)
		return j
	}
	switch {
	case j.namespace == "":
	case one.Namespace == nil:
		j.nsUnread = true
	default:
		j.ns = *one.Namespace
	}
	if ref := r.Scheduler(); ref.Kind != nil {
		j.run = r.Parent()
		if s := j.ns.settings.Scheduler(ref); r.IsRunOf(s) {
			j.scheduler = s
		}
	}
	j.labels, j.cascade = r.labels, one.Cascade
	j.matched, j.doubt = j.matchRules(), j.defaultsInDoubt()
	if j.outcome != "" {
		j.byTTL = j.resolve(j.outcome)
		j.winner = j.applyKeepAtMost()
	}
	return j
}

// editor works out the edits that keep other controllers from deleting an object, or that hand it back to them.
type editor struct{ *Judgement }

// wording has the phrases that both warnings and explanations use.
type wording struct{ *Judgement }

// warner finds what an object's owner should hear of.
type warner struct{ wording }

// Explainer tells a Judgement in words.
type Explainer struct{ warner }

// Explainer returns the prose for this Judgement.
func (j *Judgement) Explainer() Explainer { return Explainer{warner{wording{j}}} }
