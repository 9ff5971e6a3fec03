package timers

import (
	"testing"
	"testing/synctest"
	"time"
)

// channelLock is a lock at which synctest can see a goroutine wait.
type channelLock chan struct{}

func (l channelLock) Lock()   { l <- struct{}{} }
func (l channelLock) Unlock() { <-l }

func TestAGuardedTimerThatWaitsForTheLockCanStillBeStopped(t *testing.T) {
	for _, stop := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var timer Guarded
			lock, fired := make(channelLock, 1), false
			lock.Lock()
			timer.Start(lock, time.Second, func() { fired = true })
			time.Sleep(time.Minute)
			if stop {
				timer.Stop()
			}
			lock.Unlock()
			if synctest.Wait(); fired == stop || timer.Running() {
				t.Errorf("stopped: %t, fired: %t, running: %t", stop, fired, timer.Running())
			}
		})
	}
}
