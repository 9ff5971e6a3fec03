package gc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/policy"
)

// These tests run in synctest's bubble, where time is simulated.

// admissions counts what a pacer admits within a time, passing each slot to use.
func admissions(p *pacer, gate *cascadeGate, need demand, within time.Duration, use func(*slot)) (count int) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer time.AfterFunc(within, cancel).Stop()
	for admitted := p.admit(ctx, gate, need); admitted != nil; admitted = p.admit(ctx, gate, need) {
		use(admitted)
		count++
	}
	return count
}

func neverGone(s *slot) { s.hold(false) }

func TestPacerLimits(t *testing.T) {
	foreground := demand{foreground: true}
	for name, tc := range map[string]struct {
		need        demand
		use         func(*slot)
		within      time.Duration
		least, most int
	}{
		"maxTerminating":            {foreground, neverGone, 4 * time.Second, 20, 20},
		"Pods take slots":           {demand{foreground: true, pods: 10}, neverGone, 4 * time.Second, 10, 10},
		"so do other children":      {demand{foreground: true, otherChildren: 2}, neverGone, 4 * time.Second, 4, 4},
		"and Pods that are unknown": {demand{foreground: true, unknownPods: true}, neverGone, 4 * time.Second, 4, 4},
		"a huge owner goes alone":   {demand{foreground: true, pods: 5000}, neverGone, 4 * time.Second, 1, 1},
		"a dead collector":          {foreground, neverGone, 5 * time.Minute, 60, 70},
		"finalizers are not capped": {demand{}, func(s *slot) { s.hold(true) }, 10 * time.Second, 190, 220},
		"maxDeletesPerSecond":       {demand{}, (*slot).release, 10 * time.Second, 2990, 3040},
		"unseen cascades":           {demand{blind: true}, (*slot).release, 10 * time.Second, 99, 101},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := admissions(newPacer(clock.RealClock{}, policy.Default()), newCascadeGate(), tc.need, tc.within, tc.use)
				if got < tc.least || got > tc.most {
					t.Errorf("admitted %d, want %d to %d", got, tc.least, tc.most)
				}
			})
		})
	}
}

func TestOneCompletedCascadeReopensAKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stuck, need := newPacer(clock.RealClock{}, policy.Default()), newCascadeGate(), demand{foreground: true}
		var last *slot
		admissions(p, stuck, need, 40*time.Second, func(s *slot) { last = s; neverGone(s) })
		if got := admissions(p, newCascadeGate(), need, time.Second, (*slot).complete); got < 100 {
			t.Errorf("another kind got only %d", got)
		}
		if got := admissions(p, stuck, need, time.Second, neverGone); got != 0 {
			t.Errorf("the stuck kind got %d", got)
		}
		last.complete()
		if got := admissions(p, stuck, need, time.Second, neverGone); got != 20 {
			t.Errorf("after a completion it got %d, want 20", got)
		}
	})
}

func TestPacerFollowsTheConfigAndTheServer(t *testing.T) {
	slow, err := policy.Load([]byte("{apiVersion: ttlgc.dev/v1, kind: Config, maxDeletesPerSecond: 0.001}"))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(clock.RealClock{}, slow)
		time.AfterFunc(time.Second, func() { p.configure(policy.Default()) })
		if got := admissions(p, nil, demand{}, 2*time.Second, (*slot).release); got < 300 {
			t.Errorf("admitted %d: a waiter sat out the old rate", got)
		}
		p.holdOff(3 * time.Second)
		if got := admissions(p, nil, demand{}, 2*time.Second, (*slot).release); got != 0 {
			t.Errorf("admitted %d during a Retry-After", got)
		}
	})
}
