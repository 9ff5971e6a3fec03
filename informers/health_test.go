package informers

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestHealth(t *testing.T) {
	failure := errors.New("refused")
	for name, c := range map[string]struct {
		steps func(*health)
		want  []error
	}{
		"up is said once":      {func(h *health) { h.up() }, nil},
		"each failure is said": {func(h *health) { h.down(failure); h.down(failure) }, []error{failure, failure}},
		"reopened in time":     {func(h *health) { h.downUnlessUpWithin(time.Second); h.up() }, nil},
		"not reopened":         {func(h *health) { h.downUnlessUpWithin(time.Second) }, []error{errWatchEnded}},
		"the first limit holds": {func(h *health) {
			h.downUnlessUpWithin(time.Second)
			h.downUnlessUpWithin(time.Hour)
		}, []error{errWatchEnded}},
		"a cause is not hidden": {func(h *health) { h.down(failure); h.downUnlessUpWithin(time.Second) }, []error{failure}},
		"silent once closed":    {func(h *health) { h.downUnlessUpWithin(time.Second); h.close(); h.down(failure) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []error
				h := &health{report: func(err error) { got = append(got, err) }, healthy: true}
				c.steps(h)
				time.Sleep(time.Minute)
				if h.close(); !slices.Equal(got, c.want) {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		})
	}
}
