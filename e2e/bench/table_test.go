package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFiguresAreMediansAndRatiosAreTakenWithinARun(t *testing.T) {
	var figures table
	for _, run := range []struct{ peer, ours float64 }{{10, 90}, {40, 20}, {5, 30}} {
		figures.report(run.peer, run.ours, "rate")
		figures.report(0, run.peer, "alone")
		figures.endRun()
	}
	var out strings.Builder
	figures.flush(&out)
	if diff := cmp.Diff(strings.Fields("rate 10 30 6 90 20 30 alone 10 10 40 5"), strings.Fields(out.String())); diff != "" {
		t.Error(diff)
	}
}
