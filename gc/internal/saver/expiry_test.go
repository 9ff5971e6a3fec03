package saver

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/archive"
)

// roundsWithin runs an expiry, and returns when each round began. Each of them asks once whether it may proceed.
func roundsWithin(t *testing.T, span time.Duration, e expiry) (rounds []time.Duration) {
	started := time.Now()
	e.clock, e.log = clock.RealClock{}, zap.NewNop()
	e.expire = func(_ context.Context, before time.Time, proceed func() bool) (archive.Expired, error) {
		if time.Since(before) != e.keep {
			t.Errorf("it removes what is older than %s, want %s", time.Since(before), e.keep)
		}
		rounds = append(rounds, time.Since(started))
		proceed()
		return archive.Expired{}, nil
	}
	ctx, cancel := context.WithTimeout(t.Context(), span)
	defer cancel()
	e.run(ctx)
	return rounds
}

func TestWhenRecordsExpire(t *testing.T) {
	const s, day = time.Second, 24 * time.Hour
	for name, tc := range map[string]struct {
		keep, leadsAfter, span time.Duration
		buttonErr              error
		want                   []time.Duration
	}{
		"ten times in their life":       {keep: 100 * s, span: 25 * s, want: []time.Duration{s, 11 * s, 21 * s}},
		"at least hourly":               {keep: 90 * day, span: 90 * time.Minute, want: []time.Duration{s, time.Hour + s}},
		"only once it may delete":       {keep: day, leadsAfter: 30 * s, span: time.Minute, want: []time.Duration{30 * s}},
		"soon after a round that stops": {keep: day, buttonErr: errors.New("down"), span: 100 * s, want: []time.Duration{s, 61 * s}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				got := roundsWithin(t, tc.span, expiry{
					keep:           tc.keep,
					mayDelete:      func() bool { return time.Since(started) >= tc.leadsAfter },
					readStopButton: func(context.Context) error { return tc.buttonErr },
				})
				if !slices.Equal(got, tc.want) {
					t.Errorf("rounds at %v, want %v", got, tc.want)
				}
			})
		})
	}
}

// The button is pressed, or cannot be read, only at the second of three steps.
func TestTheStopButtonEndsARoundForGood(t *testing.T) {
	for _, unreadable := range []bool{false, true} {
		var reads atomic.Int32
		var answers []bool
		e := expiry{
			clock: clock.RealClock{}, log: zap.NewNop(),
			mayDelete: func() bool { return unreadable || reads.Load() != 2 },
			readStopButton: func(context.Context) error {
				if reads.Add(1) == 2 && unreadable {
					return errors.New("down")
				}
				return nil
			},
			expire: func(_ context.Context, _ time.Time, proceed func() bool) (archive.Expired, error) {
				answers = []bool{proceed(), proceed(), proceed()}
				return archive.Expired{}, nil
			},
		}
		if stopped := e.round(t.Context()); !stopped || !slices.Equal(answers, []bool{true, false, false}) {
			t.Errorf("unreadable: %t, stopped: %t, answers: %v", unreadable, stopped, answers)
		}
	}
}
