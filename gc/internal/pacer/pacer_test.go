package pacer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

// These tests run in synctest's bubble, where time is simulated.

func defaultLimits() Limits { return Limits{Terminating: 20, PerSecond: 300} }

func newPacer() *Pacer { return New(defaultLimits(), zap.NewNop()) }

// admissions counts what a pacer admits within a time, passing each permit to use.
func admissions(p *Pacer, need Demand, within time.Duration, use func(*Permit)) (count int) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer time.AfterFunc(within, cancel).Stop()
	for ctx.Err() == nil {
		if permit := p.Admit(ctx, need); permit != nil {
			use(permit)
			count++
		} else if ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
	return count
}

func neverGone(p *Permit) { p.Accepted(false) }

func goneAtOnce(p *Permit) {
	p.Accepted(false)
	p.Swept()
	p.End()
}

func TestPacerLimits(t *testing.T) {
	foreground := Demand{Foreground: true}
	for name, tc := range map[string]struct {
		need        Demand
		use         func(*Permit)
		within      time.Duration
		least, most int
	}{
		"maxTerminating":            {foreground, neverGone, 3 * time.Second, 20, 20},
		"Pods take slots":           {Demand{Foreground: true, Dependents: Dependents{SweptPods: 10}}, neverGone, 3 * time.Second, 10, 10},
		"so do other children":      {Demand{Foreground: true, Dependents: Dependents{SweptOthers: 3}}, neverGone, 3 * time.Second, 10, 10},
		"more so if not swept":      {Demand{Foreground: true, Dependents: Dependents{Left: 3}}, neverGone, 3 * time.Second, 4, 4},
		"and Pods that are unknown": {Demand{Foreground: true, UnknownPods: true}, neverGone, 3 * time.Second, 4, 4},
		"a huge owner goes alone":   {Demand{Foreground: true, Dependents: Dependents{SweptPods: 5000}}, neverGone, 3 * time.Second, 1, 1},
		"a dead garbage collector":  {foreground, neverGone, 5 * time.Minute, 60, 70},
		"finalizers are not capped": {Demand{HasFinalizer: true, OnlyPods: true}, neverGone, 10 * time.Second, 190, 220},
		"nor is a hanging webhook": {Demand{Foreground: true, Dependents: Dependents{SweptPods: 5000}},
			func(*Permit) {}, 10 * time.Second, 10, 11},
		"maxDeletesPerSecond": {Demand{OnlyPods: true}, goneAtOnce, 10 * time.Second, 2990, 3040},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if got := admissions(newPacer(), tc.need, tc.within, tc.use); got < tc.least || got > tc.most {
					t.Errorf("admitted %d, want %d to %d", got, tc.least, tc.most)
				}
			})
		})
	}
}

func TestOneCompletedCascadeReopensANamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stuck := newPacer(), Demand{Foreground: true, Namespace: "stuck"}
		var last *Permit
		admissions(p, stuck, 30*time.Second, func(permit *Permit) { last = permit; neverGone(permit) })
		for _, other := range []Demand{{Foreground: true}, {Foreground: true, Namespace: "stuck", Resource: "pods"},
			{Namespace: "stuck", OnlyPods: true}} {
			if got := admissions(p, other, time.Second, goneAtOnce); got < 100 {
				t.Errorf("%+v got only %d", other, got)
			}
		}
		if got := admissions(p, stuck, time.Second, neverGone); got != 0 {
			t.Errorf("the stuck namespace got %d", got)
		}
		last.End()
		if got := admissions(p, stuck, time.Second, neverGone); got != 20 {
			t.Errorf("after a completion it got %d, want 20", got)
		}
	})
}

func TestTreesGoInWaves(t *testing.T) {
	tree := Demand{Foreground: true, Dependents: Dependents{SweptOthers: 3, SweptPods: 3}}
	flat := Demand{Foreground: true, Dependents: Dependents{SweptPods: 6}}
	for name, tc := range map[string]struct {
		need       Demand
		gone, want int
		within     time.Duration
	}{
		"an owner of Pods takes each free slot":  {flat, 5, 5, time.Second},
		"a tree waits for most of the last wave": {tree, 5, 0, time.Second},
		"and then fills the slots":               {tree, 6, 6, time.Second},
		"it does not wait for those that hang":   {tree, 5, 5, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPacer()
				for i := range 10 {
					permit := p.Admit(t.Context(), tc.need)
					if neverGone(permit); i < tc.gone {
						time.AfterFunc(time.Duration(i+1)*50*time.Millisecond, permit.End)
					}
				}
				if got := admissions(p, tc.need, tc.within, neverGone); got != tc.want {
					t.Errorf("admitted %d, want %d", got, tc.want)
				}
			})
		})
	}
}

// One dispatcher serves the namespaces in turn, as in the daemon.
func TestAHealthyNamespaceWaitsUnderFiveSeconds(t *testing.T) {
	for arrival := time.Duration(0); arrival < time.Minute; arrival += 700 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			p, due := newPacer(), time.Now().Add(arrival)
			for time.Now().Before(due) {
				for _, namespace := range []string{"a", "b", "c"} {
					if permit := p.Admit(t.Context(), Demand{Foreground: true, Namespace: namespace}); permit != nil {
						neverGone(permit)
					}
				}
				time.Sleep(10 * time.Millisecond)
			}
			if p.Admit(t.Context(), Demand{Foreground: true, Namespace: "healthy"}) == nil || time.Since(due) > 4500*time.Millisecond {
				t.Errorf("due after %s, it waited %s", arrival, time.Since(due))
			}
		})
	}
}

func TestPacerFollowsTheConfigAndTheServer(t *testing.T) {
	slow := Limits{Terminating: 20, PerSecond: 0.001}
	synctest.Test(t, func(t *testing.T) {
		p := New(slow, zap.NewNop())
		time.AfterFunc(time.Second, func() { p.Configure(defaultLimits()) })
		if got := admissions(p, Demand{OnlyPods: true}, 2*time.Second, goneAtOnce); got < 300 {
			t.Errorf("admitted %d: a waiter sat out the old rate", got)
		}
		p.Throttle(3 * time.Second)
		if got := admissions(p, Demand{OnlyPods: true}, 2*time.Second, goneAtOnce); got != 0 {
			t.Errorf("admitted %d during a Retry-After", got)
		}
	})
}
