package tracker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ttlgc/ttlgc/gc/grace"
)

func loseStatus(w *world) {
	w.stop()
	w.changeLog = grace.LostChangeLog()
	w.start()
}

func TestAGraceThatWasDroppedOutlastsTheLossOfTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, inputs{config: rule("ttl: 30d")})
		w.start()
		w.add("old", 0, "")
		w.after(3 * day)
		w.config = "grace: 0, " + rule("ttl: 30m")
		w.after(time.Hour)
		loseStatus(w)
		w.after(almostADay)
		w.after(time.Minute, "old")
	})
}

func TestAUsedHashStaysUsedAfterTheLossOfTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, inputs{config: rule("ttl: 30m")})
		w.approved = w.loadConfig().Hash()
		w.start()
		w.config = rule("ttl: 30d")
		w.after(time.Hour)
		loseStatus(w)
		w.add("old", 0, "")
		w.after(3 * day)
		w.config = rule("ttl: 30m")
		w.after(almostADay)
		w.after(time.Minute, "old")
	})
}
