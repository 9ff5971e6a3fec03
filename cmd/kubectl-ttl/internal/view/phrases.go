package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Headline gives a verdict in a few words, as in "kept (hold)".
func Headline(v verdict.Verdict, now time.Time) string {
	text := string(v.State)
	if v.Reason != "" {
		text += fmt.Sprintf(" (%s)", v.Reason)
	}
	if v.Grace {
		text += " (in grace)"
	}
	if expiry(v).After(now) {
		text += ", expires " + When(v.ExpiresAt, now)
	}
	return text
}

// expiry is zero for what is being deleted already, to which its TTL no longer matters.
func expiry(v verdict.Verdict) time.Time {
	if v.State == verdict.Terminating {
		return time.Time{}
	}
	return v.ExpiresAt
}

// When gives a time both ways, as in "in 2h (2030-01-31T12:00:00Z)".
func When(t, now time.Time) string {
	return fmt.Sprintf("%s (%s)", cli.Relative(t, now), cli.Timestamp(t))
}

// ParkingUnderWay says how many of the subjects Kubernetes can still delete by their own TTL, or is empty.
func ParkingUnderWay(eval *snapshot.Evaluator, subjects []*snapshot.Subject) string {
	var deadlines []time.Time
	for _, one := range subjects {
		if v := eval.Verdict(one); v.Edit == verdict.Park {
			deadlines = append(deadlines, v.ParkBy)
		}
	}
	if len(deadlines) == 0 {
		return ""
	}
	return fmt.Sprintf("spec.ttlSecondsAfterFinished still applies to %s until the ttlgc daemon has parked it, "+
		"which it does soonest first; "+
		"the first can fire %s. `kubectl ttl list` warns for as long as a held one is not parked",
		cli.Count(len(deadlines), "object"), When(slices.MinFunc(deadlines, time.Time.Compare), eval.Now))
}

// WarnOfHistoryLimits says once for each scheduler that the expiry shown for its runs will not be reached.
func WarnOfHistoryLimits(streams *cli.Streams, eval *snapshot.Evaluator, subjects []*snapshot.Subject) {
	const shown = 5
	var messages []string
	seen := map[string]bool{}
	for _, one := range subjects {
		if one.Object.Scheduler().Kind == nil {
			continue
		}
		for _, warning := range eval.Verdict(one).Warnings {
			if message := fmt.Sprintf("in %s, %s", one.Object.Namespace(), warning.Message); warning.Reason == verdict.HistoryLimit &&
				!seen[message] {
				seen[message], messages = true, append(messages, message)
			}
		}
	}
	slices.Sort(messages)
	for _, message := range messages[:min(shown, len(messages))] {
		streams.Warnf("%s", message)
	}
	if len(messages) > shown {
		streams.Warnf("the same goes for %s; -o yaml has them all", cli.Count(len(messages)-shown, "more history limit"))
	}
}

// ConfigWarnings returns the warnings of a config, each after the name by which the user knows it.
func ConfigWarnings(name string, cfg *config.Config) (warnings []string) {
	for _, warning := range cfg.Warnings() {
		warnings = append(warnings, name+": "+warning)
	}
	return warnings
}

// WarnOfConfig prints the warnings of the config that is in a file.
func WarnOfConfig(streams *cli.Streams, path string, cfg *config.Config) {
	for _, warning := range ConfigWarnings(path, cfg) {
		streams.Warnf("%s", warning)
	}
}
