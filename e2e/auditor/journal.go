package auditor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Journal lists what one needs to understand the findings: each version of the settings, and of the runs that were reported.
func (a *Auditor) Journal() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	lines := map[step]string{}
	describe(lines, "config", a.config)
	describe(lines, "paused", a.paused)
	describe(lines, "approved", a.approvals.inForce)
	describe(lines, "status", a.status)
	for _, ns := range a.namespaces {
		describe(lines, ns.name, ns.marks)
		for value, at := range ns.approvals.first {
			lines[at] += " " + ns.name + " approved " + value
		}
		for _, p := range ns.policies {
			describe(lines, ns.name+" policy", *p)
		}
		for uid, s := range ns.schedulers {
			describe(lines, fmt.Sprint(ns.name, " ", s.name, " ", uid), s.marks)
		}
	}
	for o := range a.reported {
		for _, one := range append([]*object{o.run()}, o.run().children...) {
			describe(lines, one.key, one.facts)
		}
	}
	var text strings.Builder
	for _, at := range slices.Sorted(maps.Keys(lines)) {
		fmt.Fprintf(&text, "%s step %d:%s\n", a.seen[at].Format(clockFormat), at, lines[at])
	}
	return text.String()
}

const clockFormat = "15:04:05.000"

func describe[T comparable](lines map[step]string, name string, versions timeline[T]) {
	for _, v := range versions {
		lines[v.from] += fmt.Sprintf(" %s %+v", name, v.value)
	}
}
