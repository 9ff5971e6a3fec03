package source

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func pressed() map[string]string { return map[string]string{marks.HoldAnnotation: "checking"} }

// startButton runs a source on firstConfig. It must be called in a synctest bubble.
func startButton(t *testing.T) (*Config, *memoryMap, *steered) {
	t.Helper()
	own := holding(withConfig(firstConfig))
	source := inConfigMaps(own, holding(nil))
	_, err := source.Load(t.Context())
	expect.NoError(t, err)
	collector := attach(source)
	go source.Run(t.Context())
	return source, own, collector
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestNothingIsDeletedBetweenTheButtonAndTheConfig(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, own, collector := startButton(t)
		own.set(withConfig(secondConfig), pressed())
		expect.NoError(t, source.Refresh(t.Context()))
		collector.took(t, "pause, config")

		own.set(withConfig(firstConfig), map[string]string{marks.ApprovedAnnotation: "c0123456789abcdef"})
		expect.NoError(t, source.Refresh(t.Context()))
		collector.took(t, "config, resume")
		expect.Equal(t, "c0123456789abcdef", collector.approval)
	})
}

func TestWhatStopsDeleting(t *testing.T) {
	for name, change := range map[string]func(*memoryMap){
		"a hold":                      func(m *memoryMap) { m.set(withConfig(firstConfig), pressed()) },
		"a hold on an invalid config": func(m *memoryMap) { m.set(withConfig(invalidConfig), pressed()) },
		"a misspelt hold":             func(m *memoryMap) { m.set(withConfig(firstConfig), map[string]string{"ttlgc.dev/holdd": ""}) },
		"a missing ConfigMap":         func(m *memoryMap) { m.fail(errMissing) },
		"a change that is unread":     func(m *memoryMap) { m.fail(errUnreachable) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source, own, collector := startButton(t)
				change(own)
				source.button.Update(nil)
				pass(time.Minute)
				collector.took(t, "pause")

				own.set(withConfig(secondConfig), nil) // The watch does not show this.
				pass(stoppedPollInterval)
				collector.took(t, "config, resume")
			})
		})
	}
}

func TestAHoldUntilEndsWithoutAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, own, collector := startButton(t)
		own.set(withConfig(firstConfig), map[string]string{marks.HoldUntilAnnotation: time.Now().Add(time.Minute).Format(time.RFC3339)})
		source.button.Replace(nil)
		pass(time.Minute - time.Second)
		collector.took(t, "pause")
		pass(2 * time.Second)
		collector.took(t, "resume")
	})
}

func TestAFailedReadFailsTheCheckBeforeADelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, own, _ := startButton(t)
		own.fail(errForbidden)
		if source.Refresh(t.Context()) == nil {
			t.Error("Refresh succeeded")
		}
	})
}

func TestDeletingPausesWhileTheWatchIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, _, collector := startButton(t)
		source.button.Health(errUnreachable)
		expect.NoError(t, source.Refresh(t.Context()))
		collector.took(t, "pause")
		source.button.Health(nil)
		collector.took(t, "resume")
	})
}

func TestAnIdleButtonMakesNoRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, own, _ := startButton(t)
		pass(time.Minute)
		expect.Equal(t, 1, own.reads) // Load made that one.
	})
}
