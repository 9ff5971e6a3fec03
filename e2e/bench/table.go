package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

const rowFormat = "%-92s %8s %8s %10s  %s\n"

// table gathers the figures of one scenario over its runs. Each run must report the same measures in the same order.
type table struct {
	rows []row
	next int
}

// row has a value from each run. A peer of 0 was not measured.
type row struct {
	measure             string
	peers, ours, ratios []float64
}

func (t *table) report(peer, ours float64, measure string, args ...any) {
	if t.next == len(t.rows) {
		t.rows = append(t.rows, row{measure: fmt.Sprintf(measure, args...)})
	}
	r := &t.rows[t.next]
	t.next++
	if r.ours = append(r.ours, ours); peer != 0 {
		r.peers, r.ratios = append(r.peers, peer), append(r.ratios, ours/peer)
	}
}

func (t *table) endRun() { t.next = 0 }

// flush prints the medians and empties the table. A ratio is taken within each run, since the machine's speed varies between runs.
func (t *table) flush(w io.Writer) {
	for _, r := range t.rows {
		var each []string
		for _, value := range r.ours {
			each = append(each, number(value))
		}
		if len(each) == 1 {
			each = nil
		}
		fmt.Fprintf(w, rowFormat, r.measure, median(r.peers), median(r.ours), median(r.ratios), strings.Join(each, " "))
	}
	t.rows, t.next = nil, 0
}

func median(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	sorted := slices.Sorted(slices.Values(values))
	return number((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2)
}

func number(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
