package policy

import "time"

// Foreseen returns the config with the waits that the daemon will open once it has examined the same verdicts.
// The examiner must be new, but for the verdicts that this config gives in those namespaces.
func (c *Config) Foreseen(e *Examiner, namespaces map[string]*Namespace, now time.Time) *Config {
	if !c.graceApplies(now) {
		return c
	}
	present := Present{Config: c, Namespaces: namespaces, Listed: map[string]bool{}, Now: now}
	for _, resource := range c.kinds.Resources() {
		present.Listed[resource] = true
	}
	installation := c.installation
	installation.History = e.Examine(present)
	return c.InstalledAs(installation)
}
