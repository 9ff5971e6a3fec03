package verdict

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Judge gives the verdicts of one config. It never changes, and is safe for concurrent use.
type Judge struct {
	*config.Config
	// Grace is nil unless the Judge stands for an installed daemon.
	Grace        *grace.State
	installation grace.Installation
}

// NewJudge returns a Judge for a config that no daemon runs. It applies no grace.
func NewJudge(cfg *config.Config) *Judge { return &Judge{Config: cfg} }

// InstalledJudge returns a Judge whose verdicts are those of that daemon.
func InstalledJudge(cfg *config.Config, installation grace.Installation) *Judge {
	return &Judge{Config: cfg, Grace: grace.NewState(cfg, installation), installation: installation}
}

// WatchingAll returns a copy whose Kinds are all the known ones, for finding objects by name. It gives no true verdicts.
func (judge *Judge) WatchingAll() *Judge {
	all := *judge
	all.Config = judge.Config.WatchingAll()
	return &all
}

// Excludes reports whether ttlgc leaves a namespace alone, by its config or because the daemon does not work there.
func (judge *Judge) Excludes(namespace string) bool {
	return !judge.inScope(namespace) || judge.ExcludesNamespace(namespace)
}

func (judge *Judge) inScope(namespace string) bool {
	return len(judge.installation.Namespaces) == 0 || slices.Contains(judge.installation.Namespaces, namespace)
}

// Case is all that a verdict on one object rests on, beside the Judge.
type Case struct {
	Object *slim.Object
	// Namespace is nil if it could not be read. It is ignored for a cluster-scoped object.
	Namespace *team.Namespace
	Rank      ranking.Rank
	Cascade   Cascade // the zero value is that of an object that owns nothing
	Owners    Owners
	Saving    Saving
	Pruners   Pruners
	// Suspect says that the daemon has found objects newly overdue in the namespace, and has yet to record why.
	Suspect bool
	Now     time.Time
}

// Judgement is the decision on one object at one time. Verdict says what is to happen, and an Explainer says why.
type Judgement struct {
	levels
	ofRun *podOfRun // nil for anything but a Pod whose run is known
}

// levels finds the TTL that applies, among the object's own, the defaults and the counts.
type levels struct {
	inputs
	matched matchedRules
	doubt   candidate  // see defaultsInDoubt
	byTTL   resolution // before keepAtMost
	winner  resolution
}

// inputs is a Case, unpacked.
type inputs struct {
	slim.Facts
	judge          *Judge
	name           string
	uid            types.UID
	finishedAt     time.Time
	labels         slim.KeptLabels
	otherCleaner   marks.OtherCleaner
	run            slim.Parent     // zero unless a scheduler made the object
	scheduler      *team.Scheduler // nil unless that one is known
	ns             team.Namespace  // empty if unread or cluster-scoped
	nsUnread       bool
	rank           ranking.Rank
	saving         Saving
	cascade        Cascade
	pruners        Pruners
	suspect        bool
	ownersUnlisted bool
	now            time.Time
}

// Decide is the one place where it is settled what happens to an object. It is pure.
func (judge *Judge) Decide(one Case) *Judgement {
	j := judge.decide(&one)
	return &j
}

// decide returns a value, so that the callers in this package need no allocation.
func (judge *Judge) decide(one *Case) (j Judgement) {
	object := one.Object
	j.inputs = inputs{
		Facts: object.Facts(), judge: judge, name: object.Name(), uid: object.UID(), finishedAt: object.FinishedAt(),
		rank: one.Rank, saving: one.Saving, pruners: one.Pruners,
		suspect: one.Suspect, ownersUnlisted: one.Owners.mayBeUnlisted, now: one.Now,
	}
	if !j.Fit(judge.Config) {
		j.Facts = j.Unanswered(judge.Config)
		return j
	}
	switch {
	case j.Namespace == "":
	case one.Namespace == nil:
		j.nsUnread = true
	default:
		j.ns = *one.Namespace
	}
	if ref := object.Scheduler(); ref.Kind != nil {
		j.run = object.Parent()
		if s := j.ns.Rules.Scheduler(ref); object.IsRunOf(s) {
			j.scheduler = s
		}
	}
	j.labels, j.otherCleaner, j.cascade = object.Labels, object.OtherCleaner(), one.Cascade
	j.matched, j.doubt = j.matchRules(), j.defaultsInDoubt()
	if j.Outcome != "" {
		j.byTTL = j.resolve(j.Outcome)
		j.winner = j.applyKeepAtMost()
	}
	if len(one.Owners.all) > 0 && j.Outcome != "" && j.isChild() {
		j.applyPodTTL(one)
	}
	return j
}
