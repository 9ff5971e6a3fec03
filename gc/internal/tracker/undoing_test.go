package tracker

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// The Namespace hides the config's change from its pass, and is then as it was recorded, so that it shows no change of its own.
func TestAConfigIsNotExaminedWhileAnUndoneEditIsBeingJudged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := settled(t, inputs{config: rule("ttl: 30d")}, "")
		w.config, w.namespace = rule("ttl: 30m"), annotated("ttl", "30d")
		w.apply()
		w.tracker.settle()
		w.namespace = ""
		w.apply()
		w.examine()
		w.after(almostADay)
		w.after(time.Minute, "old")
	})
}

// The Job is kept without the label that the policy in force reads.
func TestAJobThatComesWhileAPolicyIsGoneForAMomentIsJudgedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := settled(t, inputs{config: "grace: 0, " + rule("ttl: 30d")}, "")
		for i := range 100 { // These make the namespace rest.
			w.add(fmt.Sprint("other", i), 0, "")
		}
		policy := teamRule("selector: app=a, ttl: 30m")
		w.policy = policy
		w.after(0)
		w.policy = ""
		w.apply()
		w.add("selected", time.Hour, "metadata: {labels: {app: a}}")
		w.policy = policy
		w.apply()
		elapse(time.Minute)
		w.after(0, "selected")
		time.Sleep(time.Minute) // The last rest ends.
	})
}
