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
