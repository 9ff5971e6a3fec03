// Package proposal has the config that report suggests to a cluster that has none.
//
// The lifetimes are fixed, and longer than most teams choose, since nothing in a cluster says how long its results are wanted.
// What is found there decides only which of the rules are worth having, and for which kinds.
package proposal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

type rule struct {
	name string
	// forPods is true of a rule for the Pods that no run owns. Any other is for the kinds of runs.
	forPods bool
	noun    string // It names what the rule removes.
	reason  string
	keys    []string
}

// rules have no bearing on each other but for the first two, of which the first is the shorter. So a rule that removes nothing can be
// left out, and the forecast stays true.
func rules() []rule {
	return []rule{
		{
			name: "evicted-pods", forPods: true, noun: "evicted Pod",
			reason: "An evicted Pod has no logs left, and says only why it was evicted.",
			keys:   []string{`when: self.status.reason == "Evicted"`, "ttl: 3d"},
		},
		{
			name: "other-pods", forPods: true, noun: "Pod",
			reason: "These have finished, and belong to no run.",
			keys:   []string{"ttl: 14d,failed=30d"},
		},
		{
			name: "runs", noun: "run",
			reason: "The newest success and failure stay: for each CronJob or the like, and for the other runs of each kind and namespace.",
			keys:   []string{"ttl: 14d,failed=30d", "keepLast: 1"},
		},
		{
			name: "pods-of-successes", noun: "Pod",
			reason: "The run stays with its status, but its Pods' logs go with them. Leave this out if you read those for longer.",
			keys:   []string{"podTTL: succeeded=7d"},
		},
	}
}

// Candidate has every rule that may be proposed, for one namespace or with "" for all. A report goes by it to find the evidence.
func Candidate(namespace string) (*config.Config, error) {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 { // A rule would take a pattern for many.
		return nil, fmt.Errorf("%q is not the name of a namespace", namespace)
	}
	runs := slices.DeleteFunc(kinds.BuiltIn().Resources(), func(resource string) bool { return resource == kinds.PodResource })
	lines := []string{"apiVersion: ttlgc.dev/v1", "kind: Config", "rules:"}
	for _, r := range rules() {
		lines = append(lines, r.lines(namespace, runs)...)
	}
	return config.Load([]byte(strings.Join(lines, "\n")))
}

func (r rule) lines(namespace string, runs []string) []string {
	if r.forPods {
		runs = []string{kinds.PodResource}
	}
	lines := []string{"- name: " + r.name, "  resources: [" + strings.Join(runs, ", ") + "]"}
	if namespace != "" {
		lines = append(lines, fmt.Sprintf("  namespaces: [%q]", namespace))
	}
	for _, key := range r.keys {
		lines = append(lines, "  "+key)
	}
	return lines
}

// Values writes the proposal as a values file for the chart. The report must have been made under the Candidate.
func Values(report *findings.Report) string {
	var runs, body []string
	for _, kind := range report.Kinds {
		if kind.Name != kinds.PodResource {
			runs = append(runs, kind.Name)
		}
	}
	slices.Sort(runs)
	for _, r := range rules() {
		found := slices.IndexFunc(report.Forecast.Rules, func(forecast findings.Rule) bool { return forecast.Name == r.name })
		if found >= 0 {
			body = append(body, "# "+r.evidence(report.Forecast.Rules[found]), "# "+r.reason)
			body = append(body, r.lines(report.Namespace, runs)...)
		}
	}
	text := strings.Join(heading(report), "\n") + "\nconfig:\n  rules:"
	if len(body) == 0 {
		return text + " [] # No cautious rule would remove anything within 30 days.\n"
	}
	return text + "\n    " + strings.Join(body, "\n    ") + "\n"
}

func heading(report *findings.Report) []string {
	found := fmt.Sprintf("# Proposed by `kubectl ttl report` on %s, for %s", report.At.UTC().Format(time.DateOnly),
		findings.Count(report.Total.Runs, "finished run"))
	if oldest := report.Total.Oldest; !oldest.IsZero() && report.At.Sub(oldest) >= ttl.Day {
		found += fmt.Sprintf(", the oldest from %s ago", findings.Count(int(report.At.Sub(oldest)/ttl.Day), "day"))
	}
	lines := []string{
		found + ".",
		"# Try any change with `kubectl ttl plan --config FILE`. What these rules make overdue waits a day, or for your approval.",
	}
	var others findings.Amount
	for _, source := range report.Forecast.Rules {
		if !slices.ContainsFunc(rules(), func(r rule) bool { return r.name == source.Name }) {
			others = others.Plus(source.In30Days)
		}
	}
	if others.Objects() > 0 {
		lines = append(lines, "# Besides these rules, TTLs that are already set in the cluster remove "+
			findings.Count(others.Objects(), "object")+" within 30 days.")
	}
	if _, last := report.Forecast.Ends(); last.StorageBytes > 0 {
		lines = append(lines,
			"# Volume claims of "+findings.Size(last.StorageBytes)+" go with their runs, and `plan` names them.",
			"# Those of Argo, Tekton and Pods count as scratch space, so hold any run whose volume you need.")
	}
	if len(report.Unseen) > 0 {
		lines = append(lines, "# The report could not see everything, so these rules may remove more than their comments say.")
	}
	return lines
}

func (r rule) evidence(forecast findings.Rule) string {
	count := func(a findings.Amount) int { return a.Runs }
	if forecast.In30Days.Runs == 0 { // A podTTL takes only dependents.
		count = findings.Amount.Objects
	}
	text := fmt.Sprintf("This removes %s now, and %s in all within 30 days",
		findings.Count(count(forecast.Now), r.noun), findings.Number(count(forecast.In30Days)))
	if dependents := forecast.In30Days.Dependents; forecast.In30Days.Runs > 0 && dependents > 0 {
		text += ", with " + findings.Count(dependents, "dependent")
	}
	return fmt.Sprintf("%s: about %s.", text, findings.Size(forecast.In30Days.Bytes))
}
