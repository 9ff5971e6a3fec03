package verdict

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Foreseen returns a Judge with the waits that the daemon will open once it has examined the same verdicts.
// The examiner must be new, but for the verdicts that this Judge gives in those namespaces.
func (judge *Judge) Foreseen(e *grace.Examiner, namespaces map[string]*team.Namespace, now time.Time) *Judge {
	if !judge.Grace.Applies(now) {
		return judge
	}
	present := grace.Present{State: judge.Grace, Namespaces: namespaces, Listed: map[string]bool{}, Now: now}
	for _, resource := range judge.Kinds().Resources() {
		present.Listed[resource] = true
	}
	installation := judge.installation
	installation.ChangeLog = e.Examine(present)
	return InstalledJudge(judge.Config, installation)
}
