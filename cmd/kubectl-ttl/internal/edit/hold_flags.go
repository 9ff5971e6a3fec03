package edit

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// holdFlags are those that hold and pause share.
type holdFlags struct{ reason, until string }

func (h *holdFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&h.reason, "reason", "", "Hold for this `reason`, until released")
	cmd.Flags().StringVar(&h.until, "until", "", "Hold until this `time`, through this date in UTC, or for a duration such as 7d")
}

func (h *holdFlags) annotations(streams *cli.Streams, now time.Time) (map[string]*string, error) {
	annotations := map[string]*string{}
	if h.reason != "" {
		annotations[marks.HoldAnnotation] = &h.reason
	}
	if h.until != "" {
		until, err := h.holdUntil(streams, now, time.Local)
		if err != nil {
			return nil, err
		}
		annotations[marks.HoldUntilAnnotation] = &until
	}
	if len(annotations) == 2 {
		streams.Warnf("these are two holds, and the one with --reason lasts until it is released")
	}
	return annotations, nil
}

// holdUntil gives the annotation's value for --until. That is a date or a whole RFC 3339 time, which every reader takes alike.
func (h *holdFlags) holdUntil(streams *cli.Streams, now time.Time, local *time.Location) (string, error) {
	if duration, err := ttl.ParseDuration(h.until); err == nil && duration > 0 {
		return cli.Timestamp(now.Add(duration + time.Second)), nil
	}
	moment, err := ttl.ParseMoment(h.until)
	if err != nil {
		return "", fmt.Errorf("--until %q: %w, nor a duration such as 7d; for a hold with no end, give --reason", h.until, err)
	}
	end := moment.End()
	if moment.Zoneless { // A date is in UTC, but whoever types an hour may be looking at their own clock.
		ownClock := time.Date(end.Year(), end.Month(), end.Day(), end.Hour(), end.Minute(), end.Second(), 0, local)
		if !ownClock.Equal(end) {
			end = ttl.AsDeadline(ttl.LaterOf(end, ownClock.UTC()))
			streams.Warnf("--until %q names no time zone, so it means the later of that time in UTC and in yours: %s",
				h.until, cli.Timestamp(end))
		}
	}
	switch {
	case !end.After(now):
		return "", fmt.Errorf("--until %q is already past", h.until)
	case moment.DateOnly:
		return moment.Time.Format(time.DateOnly), nil
	}
	if _, err := time.Parse(time.RFC3339, h.until); err == nil {
		return h.until, nil
	}
	return cli.Timestamp(end), nil
}

func noHolds() map[string]*string {
	return map[string]*string{marks.HoldAnnotation: nil, marks.HoldUntilAnnotation: nil,
		marks.HeldByAnnotation: nil, marks.HeldAtAnnotation: nil}
}

// signHold adds who makes the hold and when. A hold is urgent, so it goes ahead without the name if need be.
func signHold(ctx context.Context, conn *cluster.Connection, annotations map[string]*string) {
	annotations[marks.HeldAtAnnotation], annotations[marks.HeldByAnnotation] = new(cli.Timestamp(conn.Now)), nil
	if user := conn.UserName(ctx); user != "" {
		annotations[marks.HeldByAnnotation] = &user
	}
}
