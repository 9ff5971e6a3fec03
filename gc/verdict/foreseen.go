package verdict

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Foreseen returns a Judge with the waits that the daemon will open once it has examined the same verdicts.
// The examiner must be new, but for the verdicts that this Judge gives in those namespaces.
func (c *Judge) Foreseen(e *grace.Examiner, namespaces map[string]*team.Namespace, now time.Time) *Judge {
	if !c.Grace.Applies(now) {
		return c
	}
	present := grace.Present{State: c.Grace, Namespaces: namespaces, Listed: map[string]bool{}, Now: now}
	for _, resource := range c.Kinds().Resources() {
		present.Listed[resource] = true
	}
	installation := c.installation
	installation.ChangeLog = e.Examine(present)
	return InstalledJudge(c.Config, installation)
}
