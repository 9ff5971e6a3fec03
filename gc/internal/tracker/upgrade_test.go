package tracker

import (
	"testing"
	"time"
)

// A release may read a value that the one before it could not, and so find objects long overdue that were kept.
func TestWhatAnUpgradeMakesOverdueWaits(t *testing.T) {
	upgradeWith := func(config, annotation string) func(*testing.T) {
		return func(t *testing.T) {
			w := settled(t, inputs{config: config}, "metadata: {"+annotated("hold", "x")+"}")
			w.stop()
			// The stored log of the last release has neither of these times. That release would have kept the Job.
			w.changeLog.ClearedUpTo, w.changeLog.UnexaminedFrom = 0, 0
			w.add("kept", 90*day, "metadata: {"+annotation+"}")
			w.start()
			w.after(almostADay)
			w.after(time.Minute, "kept")
		}
	}
	inBubbles(t, map[string]func(*testing.T){
		"maxTTL caps forever":        upgradeWith("maxTTL: 30d, "+rule("ttl: 7d"), annotated("ttl", "forever")),
		"a hold has ended":           upgradeWith(rule("ttl: 7d"), annotated("hold-until", "2029-12-01 18:00")),
		"a rule has another outcome": upgradeWith(rule("ttl: 7d"), annotated("ttl", "failure=365d")),
	})
}

// An object that is in doubt from the first day keeps the log from ever saying that more has been cleared.
func TestARestartIsNoUpgrade(t *testing.T) {
	inBubbles(t, map[string]func(*testing.T){"after two hours": func(t *testing.T) {
		w := newWorld(t, inputs{config: "rules: [{resources: [jobs], selector: odd, when: self.metadata.name > 1, ttl: 1d}, " +
			"{resources: [jobs], ttl: 3d}]"})
		w.add("odd", 0, "metadata: {labels: {odd: x}}")
		w.add("job", 0, "")
		w.start()
		w.after(3*day - time.Hour)
		w.stop()
		w.after(3 * time.Hour)
		w.start()
		w.after(0, "job")
	}})
}
