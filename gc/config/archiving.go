package config

// UnusedArchive is what is wrong with a store beside a config for which Archives is false.
const UnusedArchive = "no rule has archive: true, so jobs are deleted with no record"

// ArchivingRules lists the rules that ask for records, each under the name that RuleNames gives it.
func (c *Config) ArchivingRules() (rules []RuleSpec) {
	for i, name := range c.RuleNames() {
		if spec := c.file.Rules[i]; spec.Archive {
			spec.Name = name
			rules = append(rules, spec)
		}
	}
	return rules
}
