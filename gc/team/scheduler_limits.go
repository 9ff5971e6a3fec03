package team

import (
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Span is about how long a run stays if all the later ones end alike. It is forever if the schedule is unknown.
func (s *Scheduler) Span(limit int64) ttl.Lifetime {
	period := s.State.Period
	if limit > 0 && (period == 0 || limit > int64(ttl.Longest/period)) {
		return ttl.Forever
	}
	return ttl.Lifetime((time.Duration(limit) * period).Round(time.Second))
}

// DescribeLimit says what a history limit keeps, as a phrase whose subject is the scheduler.
func (s *Scheduler) DescribeLimit(outcome kinds.Outcome, limit int64) string {
	switch span := s.Span(limit); {
	case limit == 0:
		return fmt.Sprintf("keeps no %s runs", outcome)
	case span == ttl.Forever:
		return fmt.Sprintf("keeps its newest %d %s", limit, words.Plural(limit, string(outcome)+" run"))
	default:
		return fmt.Sprintf("keeps its newest %d %s, which can be as little as %s", limit, words.Plural(limit, string(outcome)+" run"), span)
	}
}

// RaiseLimit is the advice to raise a scheduler's history limit. The extent is empty, or starts with a space.
func RaiseLimit(kind *kinds.Scheduler, outcome kinds.Outcome, extent string) string {
	advice := "raise its " + kind.Limits[outcome].Field + extent
	if kind.EditCaution != "" {
		advice += ", and " + kind.EditCaution
	}
	return advice
}

// Explanation says what the scheduler asks for its runs, as sentences.
func (s *Scheduler) Explanation(now time.Time) (steps []string) {
	switch {
	case !s.TTL.Present:
		steps = append(steps, fmt.Sprintf("It has no annotation %s, so its runs take their TTL from elsewhere.", marks.TTLAnnotation))
	case s.TTL.Problem != "":
		steps = append(steps, fmt.Sprintf("Its TTL %q is invalid, so ttlgc keeps the runs that have none of their own: %s.",
			s.TTL.Text, s.TTL.Problem))
	default:
		steps = append(steps, fmt.Sprintf("Its annotation %s=%q gives the TTL of each run that has none of its own.",
			marks.TTLAnnotation, s.TTL.Text))
		if s.Kind.Runs == kinds.JobResource {
			steps = append(steps, "It also comes before a shorter spec.ttlSecondsAfterFinished, which ttlgc parks.")
		}
		for _, warning := range s.TTL.UnitWarnings() {
			steps = append(steps, "Warning: "+warning.Message+".")
		}
	}
	if hold := s.Holds.Describe(now); hold != "" {
		steps = append(steps, fmt.Sprintf("It is held by %s, so ttlgc deletes none of its runs.", hold))
	}
	return append(append(steps, s.Limits()...), "ttlgc never deletes the "+s.Kind.Kind+" itself.")
}

// Limits says which runs the scheduler deletes by itself, as sentences.
func (s *Scheduler) Limits() (steps []string) {
	for _, outcome := range kinds.Outcomes() {
		if limit, prunes := s.State.Limits[outcome]; prunes {
			steps = append(steps, fmt.Sprintf("It %s, and deletes the others itself, by %s.",
				s.DescribeLimit(outcome, limit), s.Kind.Limits[outcome].Field))
		}
	}
	return steps
}
