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
	cmd.Flags().StringVar(&h.until, "until", "", "Hold until this RFC 3339 `time`, through this date in UTC, or for a duration such as 7d")
}

func (h *holdFlags) annotations(streams *cli.Streams, now time.Time) (map[string]*string, error) {
	annotations := map[string]*string{}
	if h.reason != "" {
		annotations[marks.HoldAnnotation] = &h.reason
	}
	if h.until != "" {
		if duration, err := ttl.ParseDuration(h.until); err == nil && duration > 0 {
			h.until = cli.Timestamp(now.Add(duration + time.Second))
		}
		until, err := marks.ParseHoldUntil(h.until)
		if err != nil {
			return nil, fmt.Errorf("--until %q: %w, nor a duration such as 7d", h.until, err)
		}
		if !until.After(now) {
			return nil, fmt.Errorf("--until %q is already past", h.until)
		}
		annotations[marks.HoldUntilAnnotation] = &h.until
	}
	if len(annotations) == 2 {
		streams.Warnf("these are two holds, and the one with --reason lasts until it is released")
	}
	return annotations, nil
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
